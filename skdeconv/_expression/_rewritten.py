"""Match sample names that a program rewrote: R's dots, a path, a file's ending, a longer barcode."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from skdeconv._expression._names import listing

ABSENT, AMBIGUOUS = -1, -2

# R puts an X before a name that begins with no letter, a spreadsheet drops the zeros of 007, STAR joins its
# endings to the name, and Illumina's own number of the sample, before the lane, may look like another's name.
_GLUE = re.compile(r"^X?0+(?=\d+$)|^X(?=[\d._])|(?=Aligned\.)|_S\d+(?=_L\d{3})")
_WORD = re.compile(r"[^\W_]+")
_TCGA_PATIENT = re.compile(r"TCGA\W\w\w\W\w{4}", re.I)

_Words = tuple[str, ...]


def match_samples(names: Sequence[str], listed: Sequence[str]) -> np.ndarray:
    """For each name, its position among the distinct names ``listed``, or else ABSENT or AMBIGUOUS.

    Equal names are paired first. Of the rest, names pair if they have the same words in any letter case, and
    then if the words of one stand within the other. Only a TCGA patient is paired with several names.
    """
    found = np.full(len(names), ABSENT)
    for pair_up in (_equal, _same_words, _within, _around):
        taken = set(found.tolist())
        ours = {i: names[i] for i in np.flatnonzero(found == ABSENT).tolist()}
        theirs = {j: name for j, name in enumerate(listed) if j not in taken}
        if not (ours and theirs):
            break
        options = {i: rivals for i, rivals in pair_up(ours, theirs).items() if rivals}
        # A program rewrites all names. One alone that lies within another may be a group's mean, or a rerun.
        if pair_up in (_within, _around) and len(options) == 1 and len(ours) < len(names):
            continue
        claims = Counter(j for rivals in options.values() for j in rivals)
        for i, (j, *others) in options.items():
            is_shared = claims[j] > 1 and not _TCGA_PATIENT.fullmatch(listed[j])
            found[i] = AMBIGUOUS if others or is_shared else j
    return found


def rewritten(names: Iterable[str], listed: Iterable[str]) -> str:
    """A sentence on the paired names that differ, or "" if none does."""
    pairs = [(name, other) for name, other in zip(names, listed, strict=True) if name != other]
    if not pairs:
        return ""
    return (
        f"The samples {listing((p[0] for p in pairs), 3)} were taken for {listing((p[1] for p in pairs), 3)}."
    )


def _words(name: str) -> _Words:
    return tuple(_WORD.findall(_GLUE.sub(" ", name).casefold()))


def _by_key(names: dict[int, str], key: Callable[[str], object]) -> defaultdict[object, list[int]]:
    groups = defaultdict(list)
    for position, name in names.items():
        groups[key(name)].append(position)
    return groups


def _equal(ours: dict[int, str], theirs: dict[int, str]) -> dict[int, list[int]]:
    groups = _by_key(theirs, str)
    return {i: groups[name] for i, name in ours.items()}


def _same_words(ours: dict[int, str], theirs: dict[int, str]) -> dict[int, list[int]]:
    groups = _by_key(theirs, _words)
    return {
        i: [j for j in groups[_words(name)] if not _are_opposite(name, theirs[j])] for i, name in ours.items()
    }


def _are_opposite(name: str, other: str) -> bool:
    """Whether names differ as CD4+ and CD4- do."""
    return any({a, b} == {"+", "-"} for a, b in zip(name, other, strict=False))


def _within(long: dict[int, str], short: dict[int, str]) -> dict[int, list[int]]:
    """The short names in each long one, less those that are only part of another: s1 of s1_b."""
    groups, options = _by_key(short, _words), {}
    for i, name in long.items():
        words = _words(name)
        spans = [(a, b) for b in range(len(words) + 1) for a in range(b) if words[a:b] in groups]
        spans = [(a, b) for a, b in spans if sum(c <= a and b <= d for c, d in spans) == 1]
        inside = {j for a, b in spans for j in groups[words[a:b]]}
        options[i] = [j for j in inside if not _are_opposite(name, short[j])]
    return options


def _around(ours: dict[int, str], theirs: dict[int, str]) -> dict[int, list[int]]:
    options = defaultdict(list)
    for j, inside in _within(theirs, ours).items():
        for i in inside:
            options[i].append(j)
    return options

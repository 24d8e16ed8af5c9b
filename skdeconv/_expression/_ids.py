"""Which gene a name stands for, from each species' bundled table of symbols, aliases and ids."""

import re
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

Species = Literal["human", "mouse", "rat"]

# The kinds of name, the surest first.
SYMBOL, ENSEMBL, ENTREZ, ALIAS, UNKNOWN = range(5)

# With fewer names than this, a share of them says little about the list.
ENOUGH_NAMES = 30
# Of the known names in a human table, even an old one, under a fifth are aliases.
_MOST_ALIASES = 0.35
# A list of Entrez ids has few withdrawn ones. No long stretch of plain numbers holds more than 85% ids.
_FEW_WITHDRAWN = 0.1
_BEYOND_CHANCE = 5  # standard errors

_ENSEMBL_ID = re.compile(r"ENS(?:MUS|RNO)?G\d{11}")
_SEPARATOR = re.compile(r"\s*[|()]\s*")


class _NameTable(NamedTuple):
    """Every name of every gene. The last entry of each array stands for an unknown name."""

    species: Species
    entry_of: dict[str, int]  # by the name in capitals
    symbols: np.ndarray
    orthologs: np.ndarray
    kinds: np.ndarray


class Identity(NamedTuple):
    """What each name of a list stands for."""

    symbols: np.ndarray  # the current symbol, or None
    kinds: np.ndarray  # the kind of name that told it
    orthologs: np.ndarray  # the human ortholog's symbol, or else the gene's own in small letters


@cache
def _name_table(species: Species) -> _NameTable:
    with (files(__package__) / f"data/{species}_genes.tsv.gz").open("rb") as file:
        genes = pd.read_csv(file, sep="\t", compression="gzip", dtype=object, na_filter=False)
    names, rows, kinds = [], [], []
    for kind, column in {SYMBOL: "symbol", ENSEMBL: "ensembl", ENTREZ: "entrez", ALIAS: "aliases"}.items():
        cells = genes[column].tolist()
        counts = [cell.count(" ") + 1 if cell else 0 for cell in cells]
        names += " ".join(cells).upper().split()
        rows.append(np.repeat(np.arange(len(genes)), counts))
        kinds.append(np.full(sum(counts), kind))
    symbols = orthologs = genes["symbol"].to_numpy()
    if "human" in genes:
        orthologs = genes["human"].mask(genes["human"] == "", genes["symbol"].str.lower()).to_numpy()
    row = np.concatenate(rows)
    return _NameTable(
        species,
        dict(zip(names, range(len(names)), strict=True)),
        np.concatenate([symbols[row], [None]]),
        np.concatenate([orthologs[row], [None]]),
        np.concatenate([*kinds, [UNKNOWN]]),
    )


def identify(names: list[str], species: Species = "human") -> Identity:
    """The list is judged as a whole, because a number is an Entrez id only in the company of others."""
    table = _name_table(species)
    entries = np.array([table.entry_of.get(name, -1) for name in names], dtype=int)
    numbers = [name for name in names if is_entrez_id(name)]
    compounds = {}
    for position in np.flatnonzero(entries < 0).tolist():
        fields = split_fields(names[position])
        if len(fields) == 1:
            entries[position] = _look_up(fields[0], table)
        elif "_PAR_Y" not in names[position]:
            compounds[position] = [_look_up(field, table) for field in fields]
            numbers += filter(is_entrez_id, fields)

    trusted = [ENSEMBL, SYMBOL, ENTREZ, ALIAS]  # an Ensembl id first, as the symbol beside it may be outdated
    if not are_entrez_ids(numbers, species):
        trusted.remove(ENTREZ)
        entries[table.kinds[entries] == ENTREZ] = -1
    for position, candidates in compounds.items():
        entries[position] = _deciding_entry(candidates, trusted, table)
    return Identity(table.symbols[entries], table.kinds[entries], table.orthologs[entries])


def split_fields(name: str) -> list[str]:
    """The names within a compound one, such as "MS4A1|931" or "MS4A1 (931)"."""
    return _SEPARATOR.split(name) if "|" in name or "(" in name else [name]


def is_entrez_id(name: str) -> bool:
    return name.isdigit() and name.isascii()


def are_entrez_ids(numbers: list[str], species: Species) -> bool:
    """Whether numbers are this species' Entrez ids, rather than column numbers, probe ids or another's ids.

    Four in five small numbers are Entrez ids by chance. Real ids are known far more often than the numbers
    next to them are, and other numbers are not.
    """
    values = {int(number) for number in numbers}
    if not values or (len(values) > 1 and max(values) <= len(values)):
        return False
    ids = _name_table(species).entry_of
    known, next_known = (np.array([str(value + step) in ids for value in values]) for step in (0, 1))
    if len(values) < ENOUGH_NAMES:
        return bool(known.mean() >= 0.5)
    # McNemar's test serves long lists, of which the tables of rodents know only the genes with orthologs.
    if known.sum() - next_known.sum() > _BEYOND_CHANCE * np.sqrt((known != next_known).sum()):
        return True
    return bool((~known).mean() <= max(_FEW_WITHDRAWN, (~next_known).mean() / 2))


def too_many_aliases(kinds: np.ndarray) -> bool:
    """Whether most names are unknown and many of the rest are aliases, as is so by chance for yeast."""
    known = kinds[kinds != UNKNOWN]
    mostly_unknown = len(kinds) >= ENOUGH_NAMES and 2 * len(known) < len(kinds)
    return bool(mostly_unknown and (known == ALIAS).sum() > _MOST_ALIASES * len(known))


def _look_up(name: str, table: _NameTable) -> int:
    """The table's entry for one name, however it is spelled, or -1."""
    key = name.upper()
    if "ENS" in key and (ids := _ENSEMBL_ID.findall(key)):
        # GENCODE repeats some genes of the X chromosome under "_PAR_Y", with no reads.
        return table.entry_of.get(ids[0], -1) if len(ids) == 1 and "_PAR_Y" not in key else -1
    entry = table.entry_of.get(key, -1)
    if entry < 0 and "." in key:
        entry = table.entry_of.get(key.replace(".", "-"), -1)  # R writes HLA-DRA as HLA.DRA
        return entry if table.kinds[entry] == SYMBOL else -1
    # Other species' symbols mix the cases, and many are aliases of unrelated human genes.
    one_case = name.replace("orf", "").isupper() or name.islower()
    if table.kinds[entry] == ALIAS and table.species == "human" and not one_case:
        return -1
    return entry


def _deciding_entry(entries: list[int], trusted: list[int], table: _NameTable) -> int:
    """Of a compound name's entries, that of the most trusted kind, or -1 if two such name different genes."""
    for kind in trusted:
        by_gene = {table.symbols[entry]: entry for entry in entries if table.kinds[entry] == kind}
        if by_gene:
            return by_gene.popitem()[1] if len(by_gene) == 1 else -1
    return -1

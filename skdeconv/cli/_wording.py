"""The library's messages, with the remedies that they name in Python spelled as options."""

import re
from argparse import Namespace
from pathlib import Path

from skdeconv.cli._parser import READING

_OF_ANY_FILE = (*READING, "samples_in", "percent", "column")
_OF_THE_ANALYSIS = ("control", "case", "subjects", "method", "min_genes")
_PHRASES = {
    r"Convert it with \S+unlog\(X, base=\S+\), or read it with": "Pass",
    r"with \S+unlog\(X, base=2\)": "with log_base=2",
    r"with \S+unlog before": "to linear values before",
    r"numpy\.e\b": "e",
    r"Estimators undo a declared log.*": "It is undone unasked, so leave out log_base=.",
    r"intensities at 0\.": "intensities at 0, or pass clip=.",
    r"start from unscaled values\.": "start from unscaled values, or pick those of an h5ad with layer=.",
    r"check_scale=False": "--no-check-scale",
    r"skdeconv\.preprocessing\.collapse_probes": "--probes",
    r"Transpose it with \.T": "Say where they are in the file with --genes-in",
    r"those of X\b": "those at hand",
    r" See coverage_\.": "",
    r"diagnose\(X\) gives the figures.*": "The table of fit quality gives the figures.",
    r"with states, as in states=\{.*?\}": "with --states, as in --states T 'CD4 T' 'CD8 T'",
    r"in states, as in states=\{.*?\}": "with --states",
    r"lower min_genes": "lower --min-genes",
    r", or lower min_detected": "",
    r"groups in y\b": "groups",
    r"^y (?=holds|looks)": "The column of groups ",
    r"^proportions ": "The fractions ",
    r"Merge (cell|these|rare) types": r"\g<0> with --merge",
    r"^merge sums": "--merge sums",
    r"Drop columns that overlap": "With --skip-types, drop columns that overlap",
    r"(Fill it in|Correct them), or drop (?:them|these samples)": r"\1, or leave their group blank",
    r"(under the same names), or drop them": r"\1; the rest of such a row may be blank",
}


def as_flags(message: str, options: Namespace) -> str:
    """Options for reading apply to one file each, so those of other files are not offered."""
    for phrase, wording in _PHRASES.items():
        message = re.sub(phrase, wording, message)
    flags = _reading_flags(message, options) | {name: _flag(name) for name in _OF_THE_ANALYSIS}
    lacking = "|".join(name for name in (*_OF_ANY_FILE, "clip") if name not in flags)
    message = re.sub(rf", or (?:(?!, or |\. ).)*\b(?:{lacking})=.*?(?=\.(?: |$))", "", message)
    message = re.sub(
        rf"\b({'|'.join(flags)})=(?:\[([^]]*)\])?",
        lambda found: f"{flags[found[1]]} {found[2] or ''}",
        message,
    )
    return re.sub(r"(--[a-z-]+) (?=[ .,](?:\s|$)| )", r"\1", message)


def _reading_flags(message: str, options: Namespace) -> dict[str, str]:
    """The options of the file that a message starts by naming."""

    def names(path: Path | None) -> bool:
        return path is not None and bool(re.match(rf"{re.escape(str(path))}[:, ]", message))

    given = vars(options)
    if names(given.get("bulk")):
        return {name: _flag(name) for name in READING} | {"clip": "--clip-negative"}
    if any(names(reference.get("expression")) for reference in given.get("references", [])):
        return {"log_base": "--reference-log-base", "layer": "--reference-layer"}
    if names(given.get("signature")):
        return {"log_base": "--signature-log-base"}
    return {"column": "--target-column"} if names(given.get("targets")) else {}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"

"""Numbers and missing values as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

from skdeconv.exceptions import Remedy
from skdeconv.io._table import Table

_DASHES = "- -- --- . ? \N{EN DASH} \N{EM DASH}"
_WORDS = "na n/a n.a. <na> nan -nan null none missing nd n.d. #n/a #na #nv #div/0! #value! #num! #ref!"
_MISSING = {"", *_DASHES.split(), *_WORDS.split()}
MISSING_SPELLINGS = {spell(word) for word in _MISSING for spell in (str, str.upper, str.title)} | {"NaN"}

# What may stand between thousands, for each decimal mark.
_GROUPING = {".": ", '\u2019", ",": ". '\u2019"}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?"
        r"|[-+]?inf(?:inity)?",
        re.I,
    )
    for mark, group in _GROUPING.items()
}
_DIRTY_NUMBER = re.compile(r"[<>~'=]? ?-?\d[\d.,]*(?:\*+| [^\W\d]{1,6})?")
_TO_ASCII = {0x2212: "-"} | {0xFEE0 + ord(sign): sign for sign in "0123456789.,-%"}  # minus, and full width
_TO_PYTHON = {mark: str.maketrans(mark, ".", group) for mark, group in _GROUPING.items()}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_nameless(cell: str) -> bool:
    """Whether a gene's name is missing. Flies have the genes ``na`` and ``nan``."""
    return is_missing(cell) and cell not in ("na", "nan")


def parse(cell: str, decimal: str) -> float | None:
    """The value of a cleaned cell: NaN if it is missing, None if it is no number."""
    cell = cell.translate(_TO_ASCII)
    if _NUMBER[decimal].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[decimal]))
    return math.nan if is_missing(cell) else None


def is_number(cell: str) -> bool:
    """Whether a cell is a number or a percentage, with either decimal mark."""
    cell = cell.translate(_TO_ASCII).rstrip("% ")
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number, or was meant as one: "<5", "12 TPM", "1.2.3"."""
    return is_number(cell) or bool(_DIRTY_NUMBER.fullmatch(cell))


def decimal_mark(table: Table, cells: Iterable[str]) -> str:
    """The decimal mark that some cells of a table use. It is an error if 1,234 could be read both ways."""
    votes, unsure, n_whole = {".": 0, ",": 0}, [], 0
    for cell in cells:
        cell = cell.rstrip("% ")
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and ("." in cell or "," in cell):
            unsure.append(cell)
        elif marks and cell != "0":
            n_whole += 1
    if any(votes.values()) or not unsure:
        return "," if votes[","] > votes["."] else "."
    mark = "." if "." in unsure[0] else ","
    # Values that all have three digits after the mark were rounded; thousands would leave small ones bare.
    if not n_whole and (mark == "." or len(unsure) >= 100):
        return mark
    if mark == "." and (table.sep == "," or (table.sep != ";" and len(unsure) < 5)):
        return "."
    if min(n_whole, len(unsure)) >= 50:  # of so many decimals, some would be shorter or begin with 0
        return "," if mark == "." else "."
    raise table.error(
        f"{unsure[0]!r} may be {unsure[0].replace(mark, '')} or have three decimals, and no other value "
        "tells. Save the numbers without thousands separators.",
        Remedy("Or name the decimal mark, as in {}.", "decimal", "."),
    )

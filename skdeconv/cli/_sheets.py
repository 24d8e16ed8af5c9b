"""Sample sheets, and the columns and labels of them that the options name."""

import re
from argparse import Namespace
from collections.abc import Iterable

import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.exceptions import InputError

_PEOPLE = re.compile(
    r"(?i)(donor|subject|patient|participant|volunteer|individual|person|record|mrn|mouse|rat|animal)"
    r"(.?(id|no|number))?|case.?id"
)


def names_people(column: object) -> bool:
    """Whether a column's name says that it tells whom each sample came from."""
    return bool(_PEOPLE.fullmatch(str(column)))


def pick_column(table: pd.DataFrame, name: str | None, flag: str, usual: str = "") -> pd.Series:
    """The column that is named, in any letter case; else the only one, or the one with a usual name."""
    if name in table.columns:
        return table[name]
    pattern = usual if name is None else re.escape(name)
    found = [column for column in table.columns if re.fullmatch(pattern, str(column), re.IGNORECASE)]
    if name is None and table.shape[1] == 1:
        found = list(table.columns)
    if len(found) != 1:
        cause = "It is not clear which column to use" if name is None else f"There is no column {name!r}"
        raise InputError(f"{cause}; the columns are {listing(table.columns, 20) or 'none'}. Use {flag}.")
    return table[found[0]]


def text_labels(column: pd.Series) -> pd.Series:
    """Labels as text, as they are typed in options, with NaN for blanks."""
    labels = pd.Series(as_names(column), column.index, dtype=object, name=column.name)
    return labels.mask(labels == "")


def skipped(options: Namespace, types: Iterable[str]) -> list[str]:
    """The types to leave out, which must be among ``types``."""
    unknown = [name for name in options.skip_types if name not in set(types)]
    if unknown:
        raise InputError(f"--skip-types names {listing(unknown)}, but the types are {listing(types, 30)}.")
    return options.skip_types

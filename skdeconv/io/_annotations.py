"""Turn cells of text into annotations: indexed by sample, with numbers as numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import pandas as pd

from skdeconv._expression import listing
from skdeconv.io._header import find_header
from skdeconv.io._labels import distinct, is_row_numbers
from skdeconv.io._numbers import decimal_mark, is_missing, is_number, parse
from skdeconv.io._table import Table
from skdeconv.io._words import is_summary, names_ids

# In a column of labels these are answers, not gaps: a treatment can be "None", and a marker "-".
_LABELS = {"none", "null", "nd", "-"}
# As numbers these would lose a leading zero, their last digits or a percent sign.
_CODE = re.compile(r"0\d|\d{16}|.*%|(?i:inf)")


def sheet_cells(table: Table, known: Collection[str]) -> tuple[pd.DataFrame, Table]:
    """The cells under the header, and the table of those rows."""
    header, body = find_header(table, is_matrix=False, known=known)
    names = [name.lstrip("# ") or name for name in header]
    return pd.DataFrame(map(body.cells, range(len(body))), columns=names, dtype=object), body


def by_sample(text: pd.DataFrame, column: int, table: Table) -> tuple[pd.DataFrame, pd.Index]:
    """The other columns, indexed by the one that names the samples, and the rows kept: all but totals."""
    ids = text.iloc[:, column]
    is_total = text.iloc[:, 0].map(is_summary) | ids.map(is_summary)
    # Totals stand at the end; elsewhere "Total" or "SD" may be a sample.
    kept = ~is_total[::-1].cummin()[::-1] | is_total.all()
    text, ids = text[kept], ids[kept]
    if (ids == "").any():
        cause = f"This row has no sample name in the column {ids.name!r}. Name it or remove it."
        raise table.error(cause, row=ids.index[ids == ""][0])
    index = pd.Index(ids.tolist(), dtype=object)
    table.refuse_repeats(index, "sample")
    others = [j for j, name in enumerate(text.columns) if j != column and (name or any(text.iloc[:, j]))]
    others = [j for j in others if j or not is_row_numbers(text.columns[j], text.iloc[:, j].tolist())]
    obs = text.iloc[:, others].set_axis(index)
    return obs.set_axis(distinct([name or "id" for name in obs.columns]), axis=1), text.index


def typed(text: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Annotations with numbers as numbers, gaps as NaN, and one spelling for each label."""
    columns = {name: _typed_column(str(name), cells.tolist(), table) for name, cells in text.items()}
    return pd.DataFrame(columns, index=range(len(text))).set_axis(text.index)


def _typed_column(name: str, cells: list[str], table: Table) -> pd.Series:
    filled = {cell for cell in cells if not is_missing(cell)}
    are_numbers = all(is_number(cell) and not _CODE.match(cell) for cell in filled)
    is_numeric = (are_numbers and not names_ids(name)) if filled else not any(cells)
    if is_numeric:
        try:
            decimal = decimal_mark(table, filled)
            numbers = [parse(cell, decimal) for cell in cells]
        except ValueError:  # 1,234 could be either, so it stays as it was written
            numbers = [None]
        if None not in numbers:
            series = pd.Series(numbers, dtype=float)
            return series.astype("int64") if ((series % 1 == 0) & (series.abs() < 2**53)).all() else series
    spelling = _spellings(name, cells, table)
    labels = [None if is_missing(cell) and cell.lower() not in _LABELS else spelling[cell] for cell in cells]
    series = pd.Series(labels, dtype=object)
    return series.where(series.notna())


def _spellings(name: str, cells: list[str], table: Table) -> dict[str, str]:
    """The commonest spelling of each label, where several differ only in letter case or a final stop."""
    commonest: dict[str, str] = {}
    spelling, counts = {}, Counter(cells)
    for cell in sorted(counts, key=lambda c: (-counts[c], not c.isascii(), c.endswith("."), c.isupper())):
        # In genotypes such as Aa and aa, and in ids, the case carries meaning.
        keeps_case = names_ids(name) or is_missing(cell) or re.fullmatch(r"(?:([a-z])/?\1)+", cell.lower())
        key = unicodedata.normalize("NFKC", cell).casefold().removesuffix(".")
        spelling[cell] = cell if keeps_case else commonest.setdefault(key, cell)
    changed = [cell for cell in spelling if spelling[cell] != cell]
    if changed:
        table.warn(
            f"In the column {name!r}, {listing(changed)} were read as {listing(map(spelling.get, changed))}. "
            "Labels that differ must differ in more than letter case."
        )
    return spelling

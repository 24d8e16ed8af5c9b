"""Parse a table of numbers that also has columns of names and annotations."""

import io
import re
from collections.abc import Iterable, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.exceptions import InputError
from skdeconv.io._columns import LIST_THEM
from skdeconv.io._numbers import MISSING_SPELLINGS, decimal_mark, is_missing, is_number, looks_numeric, parse
from skdeconv.io._table import MOST_NAMED, Table, clean, spread
from skdeconv.io._text import MAX_VALUES, too_large
from skdeconv.io._words import is_summary, squeeze

MAX_COLUMNS = 500_000

_BLOCK_VALUES = 2**18  # small enough for the processor's cache
_FEWEST_BLOCK_ROWS = 200  # each call of the parser has a cost for each column
_SAMPLED_CELLS = 10_000  # by which the columns are judged, in 5 to 500 rows
_PLAINLY_NO_SAMPLE = re.compile("len|chr|start|end|id|entrez|gene|samples?$|pval|correlation|rmse|detection")


class Matrix:
    """A header and rows of its width, with some rows split in order to judge the columns."""

    def __init__(self, header: list[str], body: Table) -> None:
        if len(header) > MAX_COLUMNS or len(header) * len(body) > MAX_VALUES:
            raise too_large(body.path, f"{MAX_VALUES:,} values and {MAX_COLUMNS:,} columns")
        self.header, self.body = header, body
        rows = spread(range(len(body)), max(5, min(500, _SAMPLED_CELLS // len(header))))
        self._sample = list(zip(*map(body.cells, rows), strict=False))
        if len(self._sample) != len(header):
            raise body.error("Some rows have too few cells. Write NA for each missing value.")
        self.text = {j for j, cells in enumerate(self._sample) if _is_text(cells)}
        self.sampled_names = [cell for j in {0, *self.text} for cell in self._sample[j]]

    def value_columns(
        self, wanted: Iterable[str] | None, annotations: set[int], *, name_all: bool = False
    ) -> dict[int, str]:
        """The names, by position, of the ``wanted`` columns, or else of those with no text or annotations."""
        if wanted is not None:
            wanted = set(as_names([wanted] if isinstance(wanted, str) else wanted))
            absent = sorted(wanted - set(self.header))
            if absent:
                raise self.body.error(f"There is no column {absent[0]!r}, only {listing(self.header, 10)}.")
            return {j: name for j, name in enumerate(self.header) if name in wanted}
        others = annotations | self.text
        columns = {j: name for j, name in enumerate(self.header) if name and j not in others}
        dropped = [self.header[j] for j in sorted(annotations - self.text) if j and any(self._sample[j])]
        dropped = [name for name in dropped if name_all or not _PLAINLY_NO_SAMPLE.search(squeeze(name))]
        if dropped:
            self.body.warn(
                f"{listing(dropped, MOST_NAMED)} were taken for annotations. If not, rename them.", LIST_THEM
            )
        for j in (j for j, name in enumerate(self.header) if not name and j not in self.text):
            numbers = [cell for cell in self._sample[j] if is_number(cell)]
            # Row names, or an earlier export's row numbers, stand to the left of the values.
            are_names = j == 0 and len(set(numbers)) == len(numbers)
            are_counted = j <= min(columns, default=0) and all(map(str.isdigit, numbers))
            if numbers and not are_names and not are_counted:
                raise self.body.error(
                    f"Column {j + 1} holds numbers, such as {numbers[0]!r}, but has no name. Name or remove "
                    "it. Decimal commas in a comma-separated file also cause this: save it with tabs."
                )
        return columns

    def read(
        self, names: dict[int, str], decimal: str | None = None, *, percent: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The numbers in the columns that ``names`` names, and the others as text. "12%" may be 0.12."""
        if decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", not {decimal!r}.')
        columns = list(names)
        if not columns:
            cause = f"None of the columns {listing(self.header)} holds measurements. If some do, rename them."
            raise self.body.error(cause, LIST_THEM)
        sampled = (cell for j in spread(columns, 2000) for cell in self._sample[j])
        decimal = decimal or decimal_mark(self.body, sampled)
        others = sorted(set(range(len(self.header))) - set(columns))
        values, notes = np.empty((len(self.body), len(columns))), []
        step = max(_FEWEST_BLOCK_ROWS, _BLOCK_VALUES // len(self.header))
        for start in range(0, len(self.body), step):
            block = self._parse(self.body.rows[start : start + step], others, decimal)
            notes += [list(map(clean, cells)) for cells in block[others].to_numpy(dtype=object).tolist()]
            values[start : start + step] = self._as_numbers(block[columns], start, decimal, percent)
        text = pd.DataFrame(notes, columns=[self.header[j] for j in others], dtype=object)
        frame = pd.DataFrame(values, columns=pd.Index(names.values(), dtype=object), copy=False)
        return _without_totals(frame), text

    def _parse(self, rows: list[str], text: list[int], decimal: str) -> pd.DataFrame:
        try:
            block = pd.read_csv(
                io.BytesIO("\n".join(rows).encode()),
                sep=self.body.sep,
                header=None,
                skipinitialspace=True,
                decimal=decimal,
                keep_default_na=False,
                na_values=MISSING_SPELLINGS,
                converters=dict.fromkeys(text, " {}".format),  # the space keeps the name "NA"
                low_memory=False,
            )
        except (pd.errors.ParserError, IndexError):
            block = pd.DataFrame()
        if block.shape != (len(rows), len(self.header)):
            raise self.body.error("Stray quotes run cells together. Remove them, or export the file again.")
        return block

    def _as_numbers(self, block: pd.DataFrame, start: int, decimal: str, percent: bool) -> np.ndarray:
        """Values that pandas could not read are read one by one."""
        is_read = np.array([dtype.kind in "iuf" for dtype in block.dtypes])
        if is_read.all():
            return block.to_numpy(dtype=float)
        values, read = np.empty(block.shape), cache(partial(_read_cell, decimal, percent))
        values[:, is_read] = block.loc[:, is_read].to_numpy(dtype=float)
        for k in np.flatnonzero(~is_read):
            cells = block.iloc[:, k].tolist()
            numbers = [read(str(cell)) for cell in cells]
            if None in numbers:
                row = numbers.index(None)
                raise self.body.error(
                    f"{clean(str(cells[row]))[:40]!r} in the column {self.header[block.columns[k]]!r} is "
                    f"not a number with {decimal!r} as its decimal mark. Correct it, write NA if it is "
                    "missing, or remove the row or column if it holds no measurements.",
                    row=start + row,
                )
            values[:, k] = numbers
        return values


def _read_cell(decimal: str, percent: bool, cell: str) -> float | None:
    if cell.lstrip() == "-   ":  # Excel's accounting and comma styles show a zero so
        return 0.0
    cell = clean(cell)
    if percent and cell.endswith("%"):
        value = parse(cell[:-1].rstrip(), decimal)
        return value and value / 100
    return parse(cell, decimal)


def _is_text(cells: Sequence[str]) -> bool:
    """Whether a column holds words. Dirty numbers do not count, so that they are refused later."""
    if all(map(is_number, cells[:5])):
        return False
    filled = [cell for cell in cells if not is_missing(cell)]
    return 4 * sum(map(looks_numeric, filled)) < len(filled)


def _without_totals(values: pd.DataFrame) -> pd.DataFrame:
    """Drop a column that is named like a total and is the sum of the others: "Total" may also be a sample."""
    for name in filter(is_summary, values.columns):
        others = values.loc[:, values.columns != name]
        is_sum = np.allclose(values[[name]].iloc[:, 0], others.sum(axis=1), rtol=0.02, atol=0.01)
        if is_sum and others.shape[1] > 1:
            return others
    return values

"""A text file or a worksheet as rows of cells."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Self, TypeVar

import pandas as pd

from skdeconv._expression import listing
from skdeconv.exceptions import DataWarning, FileFormatError, Remedy
from skdeconv.io._frames import PARQUET, R_DATA, parquet_lines, r_lines
from skdeconv.io._text import decoded, too_large, unpacked
from skdeconv.io._workbook import worksheet_lines

MAX_LINES = 20_000_000
MAX_LINE_LENGTH = 50_000_000
MOST_NAMED = 30  # of the files, columns or rows that a warning says were left out

StrPath = str | PathLike[str]
_T = TypeVar("_T")

_INVISIBLE = re.compile("[\u200b\u2060\ufeff\x1a]|\x1b\\[[\\d;]*m")
_SPACE = re.compile(r"\s")
_CONTENT = re.compile(r'[^\s",;|\x1a-]')


@dataclass(frozen=True)
class Table:
    """The rows of a file that are not empty, still unsplit, and the line on which each starts."""

    path: Path
    sep: str
    rows: list[str]
    lines: list[int]

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Sequence[int]) -> Self:
        return replace(self, rows=[self.rows[i] for i in rows], lines=[self.lines[i] for i in rows])

    def cells(self, row: int) -> list[str]:
        return [clean(cell) for cell in self.split(row)]

    def split(self, row: int) -> list[str]:
        line = self.rows[row]
        if '"' not in line and self.sep != " ":
            return line.split(self.sep)
        try:
            return next(csv.reader([line], delimiter=self.sep, skipinitialspace=True))
        except csv.Error as error:
            raise self.error(f"A cell cannot be read ({error}). Check its quotes.", row=row) from None

    def join(self, cells: list[str]) -> str:
        return self.sep.join('"' + cell.replace('"', '""') + '"' for cell in cells)

    def has_gap_under(self, row: int) -> bool:
        return self.lines[row] + 1 not in self.lines[row + 1 : row + 2]

    def error(self, cause: str, *remedies: Remedy, row: int | None = None) -> FileFormatError:
        line = "" if row is None else f", line {self.lines[row]}"
        return FileFormatError(f"{self.path}{line}: {cause}", *remedies)

    def warn(self, cause: str, *remedies: Remedy) -> None:
        warnings.warn(DataWarning(f"{self.path}: {cause}", *remedies), stacklevel=3)

    def refuse_repeats(self, names: pd.Index, what: str, *remedies: Remedy) -> None:
        if names.has_duplicates:
            cause = f"More than one {what} is named {listing(names[names.duplicated()].unique())}."
            raise self.error(f"{cause} Give each a name of its own.", *remedies)


def existing(path: StrPath) -> Path:
    if not isinstance(path, str | PathLike):
        raise TypeError(f"The path of a file is needed, not a {type(path).__name__}.")
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    return path


def read_table(
    path: StrPath, *, encoding: str | None = None, sheet: str | None = None, topic: str | None = None
) -> Table:
    """Read text, a workbook, R data or Parquet, told apart by content. ``topic`` helps to choose a sheet."""
    path = existing(path)
    if path.is_dir():
        raise FileFormatError(f"{path} is a folder. Give the path of one table.")
    lines, sep = _lines_and_separator(path, encoding, sheet, topic)
    table = Table(path, sep, [], [])
    for number, row in _rows(table, lines):
        table.lines.append(number)
        table.rows.append(row.strip() if sep == " " else row)
    if not table:
        raise FileFormatError(f"{path} is empty. Export or download it again.")
    return table


def clean(cell: str) -> str:
    """A cell without invisible marks, spaces at its ends, or the apostrophe that keeps it from being run."""
    cell = (cell if cell.isprintable() else _SPACE.sub(" ", _INVISIBLE.sub("", cell))).strip()
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def spread(items: Sequence[_T], count: int) -> Sequence[_T]:
    """About ``count`` items, evenly spaced."""
    return items[:: max(1, len(items) // count)]


def _lines_and_separator(
    path: Path, encoding: str | None, sheet: str | None, topic: str | None
) -> tuple[list[str], str]:
    with path.open("rb") if path.is_file() else BytesIO() as file:  # a pipe can be read only once
        if file.read(4) == b"PK\x03\x04":
            return worksheet_lines(path, sheet, topic), "\t"
    data = unpacked(path)
    if data.startswith(R_DATA):
        return r_lines(path, data, sheet, topic), "\t"
    if data.startswith(PARQUET):
        return parquet_lines(path, data), "\t"
    text = decoded(path, data, encoding)
    del data  # a large file would be in memory three times
    lines = _lines(path, text)
    declared = re.fullmatch(r'"?sep=(.)"?[,;\s]*', lines[0], re.I)  # Excel's hint
    return (["", *lines[1:]], declared[1]) if declared else (lines, _separator(lines))


def _lines(path: Path, text: str) -> list[str]:
    if text.startswith("!Series_"):
        # Above its table, each line of a series matrix begins with "!". Other breaks are submitters' text.
        notes, mark, values = text.partition("!series_matrix_table_begin")
        text = re.sub(r'\n+(?![\n!]|"!|$)', " ", notes) + mark + values
    lines = text.split("\n", MAX_LINES)
    if len(lines) > MAX_LINES or max(map(len, lines)) > MAX_LINE_LENGTH:
        raise too_large(path, f"{MAX_LINES:,} lines of {MAX_LINE_LENGTH:,} characters")
    return lines


def _separator(lines: list[str]) -> str:
    filled = [line for line in lines if _CONTENT.search(line)]
    rows = [line for line in filled if not line.startswith(("#", "```"))] or filled
    # Quoted text is hidden, so that the separators in it do not count.
    rows = [re.sub(r'"[^"]*"', "_", row) for row in spread(rows, 100)]
    most = [sep for sep in "\t;,| " if 2 * sum(sep in row.strip(" ") for row in rows) > len(rows)]
    marks = ["\t"] if "\t" in most else [sep for sep in most if sep != " "]
    if marks:
        # The evenest wins. On a tie, the commas are decimal marks between semicolons.
        return max(marks, key=lambda sep: max(Counter(row.count(sep) for row in rows if sep in row).values()))
    # Under a long title the table's rows may be the fewer.
    return next((sep for sep in "\t;," if sum(sep in row for row in rows) > 1), " " if most else "\t")


def _rows(table: Table, lines: list[str]) -> Iterator[tuple[int, str]]:
    """Lines with content. Those that a quoted line break divides are joined."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if '"' in line and line.count('"') % 2 and not line.startswith(("#", "!")):
            rest = chain([line], (" " + later for _, later in numbered))
            try:
                cells = next(csv.reader(rest, delimiter=table.sep, skipinitialspace=True, strict=True))
            except csv.Error:
                raise FileFormatError(
                    f"{table.path}, line {number}: A quote is opened and never closed, in {line[:60]!r}. "
                    "Remove it, or export the file again if it is truncated."
                ) from None
            line = table.join(cells)
        if _CONTENT.search(line) and not line.startswith("```"):
            yield number, line

"""A text file or a worksheet as rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Self, TypeVar

from skdeconv.io._text import read_lines
from skdeconv.io._workbook import read_sheet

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
        try:
            return _split(self.rows[row], self.sep)
        except csv.Error as error:
            raise self.error(f"A cell cannot be read ({error}). Check its quotes.", row) from None

    def join(self, cells: list[str]) -> str:
        return _join(cells, self.sep)

    def error(self, message: str, row: int | None = None) -> ValueError:
        return ValueError(f"{self.path}{'' if row is None else f', line {self.lines[row]}'}: {message}")


def existing(path: StrPath) -> Path:
    if not isinstance(path, str | PathLike):
        raise TypeError(f"The path of a file is needed, not a {type(path).__name__}.")
    if not (path := Path(path).expanduser()).exists():
        raise FileNotFoundError(f"There is no file {path}.")
    return path


def starts_with(path: Path, magic: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def read_table(
    path: StrPath, *, encoding: str | None = None, sheet: str | None = None, topic: str | None = None
) -> Table:
    """Read a delimited text file or a workbook, told apart by content. See `read_sheet` for ``topic``."""
    if (path := existing(path)).is_dir():
        raise ValueError(f"{path} is a folder. Give the path of one table.")
    if starts_with(path, b"PK\x03\x04"):
        lines, sep = read_sheet(path, sheet, topic), "\t"
    else:
        lines = read_lines(path, encoding)
        if declared := re.fullmatch(r'"?sep=(.)"?[,;\s]*', lines[0], re.I):
            lines[0] = ""
        sep = declared[1] if declared else _separator(lines)
    table = Table(path, sep, [], [])
    for number, row in _rows(path, lines, sep):
        table.lines.append(number)
        table.rows.append(row.strip() if sep == " " else row)
    if not table:
        raise ValueError(f"{path} is empty. Export or download it again.")
    return table


def clean(cell: str) -> str:
    """A cell without invisible marks, and with only plain spaces, none at its ends."""
    return (cell if cell.isprintable() else _SPACE.sub(" ", _INVISIBLE.sub("", cell))).strip()


def spread(items: Sequence[_T], count: int) -> Sequence[_T]:
    """About ``count`` items, evenly spaced."""
    return items[:: max(1, len(items) // count)]


def _split(row: str, sep: str) -> list[str]:
    if '"' not in row and sep != " ":
        return row.split(sep)
    return next(csv.reader([row], delimiter=sep, skipinitialspace=True))


def _join(cells: list[str], sep: str) -> str:
    return sep.join('"' + cell.replace('"', '""') + '"' for cell in cells)


def _separator(lines: list[str]) -> str:
    filled = [line for line in lines if _CONTENT.search(line)]
    rows = [line for line in filled if not line.startswith(("#", "```"))] or filled
    # Quoted text is hidden, so that the separators in it do not count.
    rows = [re.sub(r'"[^"]*"', "_", row) for row in spread(rows, 100)]
    most = [sep for sep in "\t;,| " if 2 * sum(sep in row.strip(" ") for row in rows) > len(rows)]
    if "\t" in most:
        return "\t"

    def evenness(sep: str) -> int:
        return max(Counter(row.count(sep) for row in rows if sep in row).values())

    if marks := [sep for sep in most if sep != " "]:
        return max(marks, key=evenness)  # on a tie, the commas are decimal marks between semicolons
    # Under a long title the table's rows may be the fewer.
    return next((sep for sep in "\t;," if sum(sep in row for row in rows) > 1), " " if most else "\t")


def _rows(path: Path, lines: list[str], sep: str) -> Iterator[tuple[int, str]]:
    """Lines with content. Those that a quoted line break divides are joined."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if '"' in line and line.count('"') % 2 and not line.startswith(("#", "!")):
            rest = (" " + later for _, later in numbered)
            try:
                cells = next(
                    csv.reader(chain([line], rest), delimiter=sep, skipinitialspace=True, strict=True)
                )
            except csv.Error:
                raise ValueError(
                    f"{path}, line {number}: A quote is opened and never closed, in {line[:60]!r}. Remove "
                    "it, or export the file again if it is truncated."
                ) from None
            line = _join(cells, sep)
        if _CONTENT.search(line) and not line.startswith("```"):
            yield number, line

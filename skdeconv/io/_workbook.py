"""Turn one sheet of an Excel workbook into lines of tab-separated text."""

import re
import unicodedata
import warnings
import zlib
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from skdeconv._expression import listing
from skdeconv.io._text import too_large

MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_WORKBOOK_CELLS = 100_000_000

_NOTES = re.compile(r"notes?|read ?me|legend|about|cover|contents|instructions", re.I)


@dataclass
class _Sheet:
    lines: list[str] = field(default_factory=list)
    n_rows: int = 0  # with two cells or more
    n_numbers: int = 0


def read_sheet(path: Path, sheet: str | None, topic: str | None) -> list[str]:
    """The named sheet, or else the only one that can be the table.

    ``topic`` is a pattern for the title of the wanted sheet. Without one, a large matrix is wanted.
    """
    import openpyxl  # slow to import

    try:
        _check_archive(path)
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                titles = book.sheetnames
                sheets = {
                    page.title: _convert(path, page)
                    for page in book.worksheets
                    if (page.title.casefold() == sheet.casefold() if sheet else page.sheet_state == "visible")
                }
    except (BadZipFile, EOFError, KeyError, OSError, SyntaxError, zlib.error) as error:
        raise ValueError(f"{path} is truncated or damaged ({error}). Save or download it again.") from None
    if not sheets:
        raise ValueError(f"{path} has no sheet {sheet!r}. Its sheets are {listing(titles, 10)}.")
    return sheets[_choose(path, sheets, topic)].lines


def _check_archive(path: Path) -> None:
    with ZipFile(path) as archive:
        names, size = archive.namelist(), sum(member.file_size for member in archive.infolist())
    if not any(re.fullmatch(r"xl/workbook\w*\.xml", name) for name in names):
        raise ValueError(
            f"{path} is a zip archive of {listing(names)}, not an .xlsx workbook. Unpack it, or save the "
            "table as .xlsx or CSV."
        )
    if size > MAX_WORKBOOK_BYTES:
        raise too_large(path, f"{MAX_WORKBOOK_BYTES / 2**30:g} GiB for an unpacked workbook")


def _convert(path: Path, page: Any) -> _Sheet:
    page.reset_dimensions()  # some programs declare a wrong size, which would cut the table
    sheet, widths, widest = _Sheet(), [], 0
    for row in page.iter_rows(values_only=True):
        line = "\t".join(map(_as_text, row)).rstrip("\t")
        widest = max(widest, len(row))
        if line:
            sheet.n_rows += "\t" in line.lstrip("\t")
            sheet.n_numbers += sum(isinstance(value, int | float) for value in row)
        sheet.lines.append(line)
        widths.append(line.count("\t"))
        if len(widths) * widest > MAX_WORKBOOK_CELLS and line:
            raise too_large(path, f"{MAX_WORKBOOK_CELLS:,} cells in a sheet")
    widest = max(widths, default=0)
    sheet.lines = [line and line + "\t" * (widest - n) for line, n in zip(sheet.lines, widths, strict=True)]
    return sheet


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 might be thousands
    if isinstance(value, int):
        return str(value)
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    text = "" if value is None else re.sub(r"[\t\r\n]", " ", unicodedata.normalize("NFC", str(value)))
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def _choose(path: Path, sheets: dict[str, _Sheet], topic: str | None) -> str:
    most = max(sheet.n_numbers for sheet in sheets.values())
    titles = list(sheets)
    for test in (
        lambda title: any(sheets[title].lines),
        lambda title: not _NOTES.fullmatch(title.strip()),
        lambda title: sheets[title].n_rows > 1,
        lambda title: re.search(topic, title, re.I) if topic else 20 * sheets[title].n_numbers >= most,
    ):
        titles = [title for title in titles if test(title)] or titles
    if len(titles) > 1 and any(sheets[titles[0]].lines):
        raise ValueError(
            f"{path} has tables on several sheets: {listing(titles, 10)}. Save one as a file of its "
            f"own, or name it, as in sheet={titles[0]!r}."
        )
    return titles[0]

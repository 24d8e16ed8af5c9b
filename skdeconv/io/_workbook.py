"""Turn one sheet of an Excel workbook into lines of tab-separated text."""

import re
import unicodedata
import warnings
import zlib
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from skdeconv._expression import listing
from skdeconv.exceptions import FileFormatError, Remedy
from skdeconv.io._text import damaged, too_large

MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_WORKBOOK_CELLS = 100_000_000

_NOTES = re.compile(r"notes?|read ?me|legend|about|cover|contents|instructions", re.I)


def worksheet_lines(path: Path, sheet: str | None, topic: str | None) -> list[str]:
    """The named sheet, or else the only one that can be the table.

    ``topic`` is a pattern for the title of the wanted sheet. Without one, a large matrix is wanted.
    """
    import openpyxl  # slow to import

    try:
        with ZipFile(path) as archive:
            names, size = archive.namelist(), sum(member.file_size for member in archive.infolist())
        if not any(name.startswith("xl/workbook") and name.endswith(".xml") for name in names):
            raise FileFormatError(f"{path} is a zip archive of {listing(names)}, not an .xlsx. Unpack it.")
        if size > MAX_WORKBOOK_BYTES:
            raise too_large(path, f"{MAX_WORKBOOK_BYTES / 2**30:g} GiB for an unpacked workbook")
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                sheets = {
                    page.title: _as_lines(path, page)
                    for page in book.worksheets
                    if (page.title.casefold() == sheet.casefold() if sheet else page.sheet_state == "visible")
                }
    except (BadZipFile, EOFError, KeyError, OSError, SyntaxError, zlib.error) as error:
        raise damaged(path, error) from None
    if not sheets:
        raise FileFormatError(f"{path} has no sheet {sheet!r}, only {listing(book.sheetnames, 10)}.")
    return sheets[choose_sheet(path, sheets, topic)]


def _as_lines(path: Path, page: Any) -> list[str]:
    page.reset_dimensions()  # some programs declare a wrong size, which would cut the table
    lines, widest = [], 0
    for row in page.iter_rows(values_only=True):
        lines.append("\t".join(map(_as_cell, row)).rstrip("\t"))
        widest = max(widest, lines[-1].count("\t"))
        if lines[-1] and len(lines) * (widest + 1) > MAX_WORKBOOK_CELLS:
            raise too_large(path, f"{MAX_WORKBOOK_CELLS:,} cells in a sheet")
    return [line and line + "\t" * (widest - line.count("\t")) for line in lines]


def _as_cell(value: Any) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 might be thousands
    text = "" if value is None else unicodedata.normalize("NFC", str(value)).removesuffix(" 00:00:00")
    text = re.sub(r"[\t\r\n]", " ", text)
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def choose_sheet(path: Path, sheets: dict[str, list[str]], topic: str | None) -> str:
    numbers = {title: sum(len(re.findall(r"\t-?\d", line)) for line in sheets[title]) for title in sheets}
    titles, most = list(sheets), max(numbers.values())
    for test in (
        lambda title: any(sheets[title]),
        lambda title: not _NOTES.fullmatch(title.strip()),
        lambda title: sum("\t" in line.strip("\t") for line in sheets[title]) > 1,
        lambda title: re.search(topic, title, re.I) if topic else 20 * numbers[title] >= most,
    ):
        titles = [title for title in titles if test(title)] or titles
    if len(titles) > 1 and any(sheets[titles[0]]):
        raise FileFormatError(
            f"{path} holds several tables: {listing(titles, 10)}. Save one as a file of its own.",
            Remedy("Or name it, as in {}.", "sheet", titles[0]),
        )
    return titles[0]

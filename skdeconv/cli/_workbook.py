"""Write tables for people, as a workbook whose first sheet says what the others leave out."""

import math
from collections.abc import Mapping
from io import BytesIO
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

_MOST_CELLS = 1_000_000  # in a sheet; more are slow to write and to open
_MOST_COLUMNS = 16_384  # Excel's limit
_MOST_CHARACTERS = 16_000  # Excel allows 32,767 in a cell, and counts some characters twice
_COLUMN_WIDTH = 16


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path, fdr: float | None = None) -> None:
    """A sheet for each table. Of a table that tests every gene, it shows the rows at or below ``fdr``."""
    sheets, contents = {}, []
    for name, table in tables.items():
        sheets[name], holds = _shown(table, fdr)
        contents.append((name, len(sheets[name]), len(table), holds, f"{name}.tsv"))
    header = ["sheet", "rows here", "rows in all", "what is here", "whole table"]
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as workbook:
        _write_sheet(workbook, "contents", pd.DataFrame(contents, columns=header))
        for name, table in sheets.items():
            _write_sheet(workbook, name, table)
    path.write_bytes(content.getbuffer())


def _shown(table: pd.DataFrame, fdr: float | None) -> tuple[pd.DataFrame, str]:
    """The part of a table that its sheet holds, and that part in words."""
    holds = "every row"
    if fdr is not None and {"gene", "fdr"} <= set(table.columns):
        table = table[table.filter(["fdr", "bulk_fdr"]).le(fdr).any(axis=1)]
        holds = f"the genes called at an FDR of {fdr:g}"
    n_columns = min(table.shape[1], _MOST_COLUMNS)
    shown = table.iloc[: _MOST_CELLS // n_columns, :n_columns]
    if shown.shape != table.shape:
        holds = f"{holds}, cut to the first {len(shown):,} rows and {n_columns:,} columns"
    return shown, holds


def _write_sheet(workbook: Workbook, name: str, table: pd.DataFrame) -> None:
    sheet = workbook.add_worksheet(name)
    sheet.freeze_panes(1, 1)
    sheet.set_row(0, None, workbook.add_format({"bold": True}))
    columns = [part for title, column in table.items() for part in _sheet_columns(str(title), column)]
    sheet.set_column(0, len(columns) - 1, _COLUMN_WIDTH)
    for j, cells in enumerate(columns):
        for i, cell in enumerate(cells):
            if isinstance(cell, str):
                _write_text(sheet, i, j, cell)
            elif math.isfinite(cell):
                sheet.write_number(i, j, cell)
            elif math.isinf(cell):
                sheet.write_string(i, j, str(cell))


def _sheet_columns(title: str, column: pd.Series) -> list[list[Any]]:
    """A column's title and cells. Text that is too long for a cell runs on in further columns."""
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        return [[title, *column.to_numpy(dtype=float, na_value=math.nan).tolist()]]
    texts = column.astype(object).where(column.notna(), "").map(str).tolist()
    parts = list(zip_longest(*map(_pieces, texts), fillvalue="")) or [()]
    return [[f"{title} (continued)" if number else title, *part] for number, part in enumerate(parts)]


def _pieces(text: str) -> list[str]:
    """Pieces that fit a cell. A list of genes is broken after one of its semicolons."""
    pieces = []
    while len(text) > _MOST_CHARACTERS:
        end = text.rfind(";", 0, _MOST_CHARACTERS) + 1 or _MOST_CHARACTERS
        pieces.append(text[:end])
        text = text[end:]
    return [*pieces, text]


def _write_text(sheet: Worksheet, row: int, column: int, text: str) -> None:
    if text.startswith("<r>"):  # XlsxWriter would take it for its own markup, and not escape it
        sheet.write_rich_string(row, column, "<", "r", text[2:])
    elif text:
        sheet.write_string(row, column, text)

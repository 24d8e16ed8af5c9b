"""Write tables so that names stay text: TSV for programs, a workbook for people, and h5ad."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_MOST_SHEET_ROWS, _MOST_SHEET_COLUMNS = 200_000, 16_000


def write_tables(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    """Each table as a TSV file, and all of them as the sheets of results.xlsx. A named index is a column."""
    with Workbook(folder / "results.xlsx", {"constant_memory": True, "tmpdir": folder}) as workbook:
        for name, table in tables.items():
            flat = table.reset_index(drop=table.index.name is None, allow_duplicates=True)
            _write_text(flat, folder / f"{name}.tsv")
            _write_sheet(flat, name, workbook)


def _write_text(table: pd.DataFrame, path: Path) -> None:
    columns = [column if _is_numeric(column) else column.map(_defused) for _, column in table.items()]
    header = [_defused(str(name)) for name in table.columns]
    pd.concat(columns, axis=1).to_csv(path, sep="\t", index=False, header=header, float_format="%.8g")


def _defused(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, but not behind an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_sheet(table: pd.DataFrame, name: str, workbook: Workbook) -> None:
    shown = table.iloc[:_MOST_SHEET_ROWS, :_MOST_SHEET_COLUMNS]
    sheet = workbook.add_worksheet(name if shown.shape == table.shape else f"{name} (first part)")
    sheet.freeze_panes(1, 1)
    sheet.set_column(0, shown.shape[1] - 1, 16)
    bold = workbook.add_format({"bold": True})
    for j, title in enumerate(shown.columns):
        sheet.write_string(0, j, str(title), bold)
    for i, row in enumerate(shown.itertuples(index=False, name=None), start=1):
        for j, cell in enumerate(row):
            if (
                isinstance(cell, float | int | np.number)
                and not isinstance(cell, bool)
                and math.isfinite(cell)
            ):
                sheet.write_number(i, j, cell)
            elif not pd.isna(cell):
                sheet.write_string(i, j, str(cell))


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """A table that ``write_h5ad`` accepts: text as categories, and no slash in a column's name."""
    names = [str(name).replace("/", "\N{DIVISION SLASH}") for name in table.columns]
    columns = [
        c if _is_numeric(c) else c.astype(object).map(str, "ignore").astype("category")
        for _, c in table.items()
    ]
    stored = pd.DataFrame(
        dict(zip(names, (column.array for column in columns), strict=True)), index=range(len(table))
    )
    return stored.set_axis(pd.Index([str(label) for label in table.index], dtype=object))


def _is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column)

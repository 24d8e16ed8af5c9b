"""Write tables so that names stay text: TSV for programs, a workbook for people, and h5ad."""

import re
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import write_elem
from pandas.api.types import is_float_dtype, is_numeric_dtype

from skdeconv._progress import tracked
from skdeconv._results import hdf5_name
from skdeconv.cli._workbook import write_workbook

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NEEDS_QUOTES = re.compile(r'["\t\r\n]')
_ROWS_AT_ONCE = 20_000


def write_tables(tables: dict[str, pd.DataFrame], folder: Path, fdr: float | None = None) -> None:
    """Each table as a TSV file, and all of them as the sheets of results.xlsx. A named index is a column."""
    flat = {
        name: table.reset_index(drop=table.index.name is None, allow_duplicates=True)
        for name, table in tables.items()
    }
    for name, table in flat.items():
        write_tsv(table, folder / f"{name}.tsv")
    write_workbook(flat, folder / "results.xlsx", fdr)


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """Numbers get eight digits, and missing values an empty cell. ``to_csv`` is far slower at this."""
    starts = range(0, len(table), _ROWS_AT_ONCE)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("\t".join(_quoted(str(name)) for name in table.columns) + "\n")
        for start in tracked(starts, len(starts), f"parts of {path.name}"):
            part = table.iloc[start : start + _ROWS_AT_ONCE]
            formats, cells = zip(*(_as_tsv_cells(column) for _, column in part.items()), strict=True)
            file.writelines(map(("\t".join(formats) + "\n").__mod__, zip(*cells, strict=True)))


def _as_tsv_cells(column: pd.Series) -> tuple[str, list[Any]]:
    """A format, and the values for it. A row is formatted at once, which is twice as fast as cell by cell."""
    if is_float_dtype(column) and not column.hasnans:
        return "%.8g", column.tolist()
    codes, values = pd.factorize(column)
    if is_float_dtype(column):
        texts = [f"{value:.8g}" for value in values.tolist()]
    else:
        texts = [_quoted(value) if isinstance(value, str) else str(value) for value in values]
    return "%s", np.array([*texts, ""], dtype=object)[codes].tolist()  # a missing value has the code -1


@lru_cache(maxsize=2**17)  # a long table names each gene once for each type
def _quoted(text: str) -> str:
    text = _defused(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _defused(text: str) -> str:
    """A spreadsheet would run text that starts like a formula, but not behind an apostrophe."""
    return f"'{text}" if _FORMULA.match(text) else text


def write_h5ad(adata: AnnData, path: Path) -> None:
    """Build the file in memory, because HDF5 crashes the process if the disk fills under it."""
    content = BytesIO()
    with h5py.File(content, "w") as file:
        write_elem(file, "/", adata)
    path.write_bytes(content.getbuffer())


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """A table that h5ad accepts: text as categories, and no slash in a column's name."""
    columns = {hdf5_name(name): _storable_column(column) for name, column in table.items()}
    if isinstance(table.index, pd.RangeIndex):  # as text, a long table's row numbers are slow to write
        return pd.DataFrame(columns, index=table.index)
    labels = pd.Index([str(label) for label in table.index.tolist()], dtype=object)
    return pd.DataFrame(columns, index=labels)


def _storable_column(column: pd.Series) -> pd.api.extensions.ExtensionArray:
    if is_numeric_dtype(column):
        return column.array
    codes, values = pd.factorize(column)  # so that each name is made text once
    texts = pd.Categorical([str(value) for value in values])
    return texts.take(codes, allow_fill=True)

"""Read tables that say what each probe, id or module stands for."""

import re
from collections.abc import Iterable

import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.exceptions import Remedy
from skdeconv.io._annotations import sheet_cells
from skdeconv.io._dates import undo_dates
from skdeconv.io._genes import count_symbols
from skdeconv.io._labels import count_shared, find_column, is_row_numbers
from skdeconv.io._numbers import is_nameless
from skdeconv.io._table import StrPath, read_table
from skdeconv.io._words import squeeze

_SYMBOLS = re.compile(r"(?:official|external|hgnc|mgi)?(?:gene)?(?:symbol|name)s?|genes?|geneassignment")
_TYPES = re.compile(r"targets?(?:cell)?(?:type)?|celltypes?")


def read_mapping(
    path: StrPath,
    keys: Iterable[object],
    *,
    column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.Series:
    """Read the gene of each probe or id, or the cell type of each module.

    Parameters
    ----------
    path : str or path
        Delimited text or .xlsx, such as a GEO platform table or an export from BioMart.
    keys : list of str
        The probes, ids or modules at hand. The column that has most of them becomes the index.
    column : str, optional
        The column of values. By default the only other one, or else the one named like ``Gene Symbol``,
        ``gene_assignment``, ``target`` or ``cell_type``.
    sheet, encoding : str, optional
        As in `read_anndata`.

    Returns
    -------
    Series
        Text, without the rows that lack a key or a value. A key that has several values is repeated.

    Examples
    --------
    >>> genes = read_mapping("GPL570-55999.txt", bulk.columns)  # doctest: +SKIP
    """
    wanted = as_names(keys)
    table = read_table(path, sheet=sheet, encoding=encoding, topic="probe|platform|annot|target|module")
    # GEO describes a platform, and then each column, on lines above the table.
    rows = [i for i, row in enumerate(table.rows) if not re.match(r"[!^]|#.* = ", row)]
    text, _ = sheet_cells(table.take(rows or range(len(table))), set(wanted))
    found = count_shared(text, wanted)
    if not max(found):
        cause = f"No column has any of {listing(wanted, 3)}; the first has {listing(text.iloc[:, 0], 3)}."
        raise table.error(f"{cause} Use a table that lists them under the same names.")
    index = found.index(max(found))
    others = [j for j, (name, cells) in enumerate(text.items()) if not is_row_numbers(name, cells.tolist())]
    others = [j for j in others if j != index]
    chosen = _usual(text, others) if column is None else [find_column(text, column, table.path)]
    if len(chosen) != 1:
        cause = f"It is not clear which of {listing(text.columns, 20)} holds the genes or cell types."
        raise table.error(f"{cause} Name it 'symbol' or 'cell_type'.", Remedy("Or use {} for it.", "column"))
    pairs = text.iloc[:, [index, *chosen]].map(_assigned_genes)
    pairs = pairs[~pairs.map(is_nameless).any(axis=1)].drop_duplicates()
    values = undo_dates(pairs.iloc[:, 1].tolist(), table.path)
    return pd.Series(values, pd.Index(pairs.iloc[:, 0].tolist(), dtype=object), dtype=object)


def _assigned_genes(cell: str) -> str:
    """The symbols in Affymetrix's "NM_001770 // CD19 // ... /// ...", or else the cell as it is."""
    symbols = [part.split(" // ")[1].strip() for part in cell.split(" /// ") if " // " in part]
    return " /// ".join(dict.fromkeys(name for name in symbols if not is_nameless(name))) if symbols else cell


def _usual(text: pd.DataFrame, columns: list[int]) -> list[int]:
    """The columns with the most telling header. Beside a symbol, a gene's "name" is its description."""
    headers = {j: squeeze(text.columns[j]) for j in columns}
    genes = [j for j, header in headers.items() if _SYMBOLS.fullmatch(header)]
    symbols = [j for j in genes if "symbol" in headers[j]]
    types = [j for j, header in headers.items() if _TYPES.fullmatch(header)]
    return symbols or types or genes or [j for j in columns if count_symbols(text.iloc[:, j])] or columns

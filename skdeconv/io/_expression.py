"""Read expression and signature matrices."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv._expression import Expression, listing, merge_duplicates, to_dense, unlog
from skdeconv.io._genes import count_genes, undo_dates
from skdeconv.io._header import find_header
from skdeconv.io._labels import gene_names, sample_column
from skdeconv.io._layouts import gct_parts, is_gct, is_series_matrix, series_samples, series_values
from skdeconv.io._matrix import MAX_VALUES, Matrix, refuse_repeats
from skdeconv.io._samples import by_sample, typed
from skdeconv.io._stores import is_store, open_store
from skdeconv.io._table import StrPath, Table, existing, read_table
from skdeconv.io._text import too_large
from skdeconv.io._words import (
    annotations,
    annotations_among_genes,
    is_summary,
    names_genes,
    names_samples,
    units,
)

Axis = Literal["rows", "columns"]


@dataclass(frozen=True)
class _Options:
    genes_in: Axis | None
    gene_column: str | None
    columns: Sequence[str] | None
    decimal: str | None


def read_anndata(
    path: StrPath,
    *,
    log_base: float | None = None,
    log_offset: float | None = None,
    genes_in: Axis | None = None,
    gene_column: str | None = None,
    columns: Sequence[str] | None = None,
    layer: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> AnnData:
    """Read expression with its sample annotations, leaving an h5ad or zarr matrix on disk.

    The formats and parameters are those of `read_expression`.

    Returns
    -------
    AnnData of shape (n_samples, n_genes)
        ``obs`` holds the annotations of a series matrix, a GCT 1.3 file, a table with samples in rows, or
        an h5ad or zarr store. Of a store, ``X`` is the stored matrix, which estimators read in blocks: they
        undo a declared log and merge duplicate genes as they go. ``log_base`` loads it into memory.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "bulk.csv").write_text("id,group,CD3E,MS4A1\\ns1,case,5,80\\ns2,control,7,20")
    ...     adata = read_anndata(Path(folder, "bulk.csv"))
    >>> adata.var_names.tolist(), adata.obs["group"].tolist()
    (['CD3E', 'MS4A1'], ['case', 'control'])
    """
    if log_offset is not None and log_base is None:
        raise ValueError("log_offset needs log_base: for log2(x + 1), pass log_base=2, log_offset=1.")
    if genes_in not in (None, "rows", "columns"):
        raise ValueError(f'genes_in must be "rows" or "columns", not {genes_in!r}.')
    if is_store(path := existing(path)):
        if columns is not None or genes_in == "rows":
            raise ValueError(
                f"{path} is AnnData, so columns= and genes_in= do not apply. Slice or transpose it."
            )
        adata = open_store(path, layer, gene_column)
    elif layer is not None:
        raise ValueError(f"{path} is a table, and only h5ad and zarr have layers. Leave out layer=.")
    else:
        table = read_table(path, sheet=sheet, encoding=encoding)
        values, obs = _from_table(table, _Options(genes_in, gene_column, columns, decimal))
        obs = typed(obs, table)
        obs.columns = [name.replace("/", "_") for name in obs.columns]  # h5ad cannot store a slash
        adata = AnnData(values.to_numpy(), obs, pd.DataFrame(index=values.columns))
    if log_base is None:
        return adata
    if layer is not None:
        adata.uns.pop("log1p", None)  # the note may be about another matrix, and the user knows better
    return unlog(adata, log_base, offset=log_offset)


def read_expression(
    path: StrPath,
    *,
    log_base: float | None = None,
    log_offset: float | None = None,
    genes_in: Axis | None = None,
    gene_column: str | None = None,
    columns: Sequence[str] | None = None,
    layer: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read expression as samples x genes.

    Titles, footers, totals and annotation columns are left out. Rows with the same gene become one, which
    has their largest value in each sample. Missing values are NaN. What could be read in two ways raises a
    ValueError that names the option to pass.

    Parameters
    ----------
    path : str or path
        Delimited text (compressed too), .xlsx, GCT 1.2 or 1.3, a GEO series matrix, featureCounts output,
        h5ad or zarr. The content tells the format, not the name.
    log_base : float, optional
        The base of the logs in the file, to get linear values. A log that AnnData declares is undone unasked.
    log_offset : float, optional
        What was added before the log. By default 1 if the smallest value is exactly 0, and otherwise 0.
    genes_in : {"rows", "columns"}, optional
        By default the names tell.
    gene_column : str, optional
        The column that names the genes. By default the one with symbols, or else the first with ids.
    columns : list of str, optional
        The file's columns that hold values. By default all that hold numbers and are not annotations.
    layer : str, optional
        In h5ad or zarr, the layer to read instead of ``X``, or ``"raw"``.
    sheet : str, optional
        The sheet of a workbook that has several tables.
    decimal : {".", ","}, optional
        Needed only when every number could be read both ways, as 1,234 can.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    DataFrame of shape (n_samples, n_genes)

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "bulk.csv").write_text("gene;Length;s1;s2\\nCD3E;1361;5,5;7\\nMS4A1;3331;80;20")
    ...     read_expression(Path(folder, "bulk.csv"))
        CD3E  MS4A1
    s1   5.5   80.0
    s2   7.0   20.0
    """
    adata = read_anndata(
        path,
        log_base=log_base,
        log_offset=log_offset,
        genes_in=genes_in,
        gene_column=gene_column,
        columns=columns,
        layer=layer,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
    )
    if adata.n_obs * adata.n_vars > MAX_VALUES:
        raise too_large(Path(path), f"{MAX_VALUES:,} values in a DataFrame")
    if "log1p" in adata.uns:
        expression = Expression(adata)
        return expression.wrap(
            expression.dense(), adata.var_names if expression.genes is None else expression.genes
        )
    values = np.asarray(to_dense(adata.X[:]), dtype=float)
    return _merged(pd.DataFrame(values, adata.obs_names, adata.var_names, copy=False))


def read_signature(
    path: StrPath,
    *,
    log_base: float | None = None,
    log_offset: float | None = None,
    genes_in: Axis | None = None,
    gene_column: str | None = None,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a signature matrix in CIBERSORT's layout: a row for each gene, a column for each cell type.

    The formats and parameters are those of `read_expression`.

    Returns
    -------
    DataFrame of shape (n_genes, n_types)
        Ready for ``QPDeconvolver(basis=...)``.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "basis.txt").write_text("Gene symbol\\tB\\tT\\nCD3E\\t2\\t900\\nMS4A1\\t700\\t3")
    ...     read_signature(Path(folder, "basis.txt"))
               B      T
    CD3E     2.0  900.0
    MS4A1  700.0    3.0
    """
    profiles = read_expression(
        path,
        log_base=log_base,
        log_offset=log_offset,
        genes_in=genes_in,
        gene_column=gene_column,
        columns=columns,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
    )
    if len(profiles) < 2:
        raise ValueError(
            f"{path} has only the cell type {listing(profiles.index)}. A signature needs two or more."
        )
    return profiles.T


def _merged(frame: pd.DataFrame) -> pd.DataFrame:
    return merge_duplicates(frame.drop(columns="") if "" in frame.columns else frame)


def _from_table(table: Table, options: _Options) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Samples x genes, and the annotations of the same samples as text."""
    if is_gct(table):
        matrix, columns, obs = gct_parts(table)
        values = _genes_in_rows(matrix, columns, options)
        refuse_repeats(obs.index, "sample", table)
    elif is_series_matrix(table):
        matrix, obs = series_values(table), series_samples(table)
        values = _genes_in_rows(matrix, [j for j, name in enumerate(matrix.header) if j and name], options)
    else:
        matrix = Matrix(*find_header(table))
        if (options.genes_in or _gene_axis(matrix)) == "columns":
            values, obs = _genes_in_columns(matrix, options)
        else:
            values = _genes_in_rows(matrix, _sample_columns(matrix, options), options)
            obs = pd.DataFrame()
            if options.columns is None:
                _refuse_ids_as_samples(values, table)
    refuse_repeats(values.index, "sample", table)
    genes = ["" if is_summary(name) else name for name in values.columns]
    for row in annotations_among_genes(genes[:20]):  # such as "group" or "Age" under the header
        genes[row] = ""
    values.columns = pd.Index(undo_dates(genes, table.path), dtype=object)
    if (values := _merged(values)).empty:
        raise table.error("No row has the name of a gene. Add a first column of names.")
    return values, obs.reindex(values.index, fill_value="")


def _gene_axis(matrix: Matrix) -> Axis:
    header, n_rows = matrix.header, len(matrix.body)
    names = [name for j, name in enumerate(header) if j not in matrix.text and j]
    rows = matrix.sampled_names()
    above, beside, is_wide = count_genes(names), count_genes(rows), len(names) > n_rows
    if above > beside and (is_wide or above > 2 or n_rows < 1000):
        return "columns"
    if beside or any(map(names_genes, header[:3])):
        return "rows"
    if names_samples(header[0]) and is_wide:
        return "columns"
    if n_rows >= 1000 or not (names_samples(header[0]) or (is_wide and len(names) >= 20)):
        return "rows"
    raise matrix.body.error(
        f"The genes may be the rows ({listing(rows, 2)}) or the columns ({listing(names, 2)}). Write "
        "'gene' in the first cell above rows of genes and 'sample' above rows of samples, or pass "
        'genes_in="rows" or genes_in="columns".'
    )


def _sample_columns(matrix: Matrix, options: _Options) -> list[int]:
    if options.columns is not None:
        return matrix.find(options.columns)
    named = {j for j, name in enumerate(matrix.header) if name == options.gene_column}
    columns = matrix.value_columns(annotations(matrix.header) | named)
    if len(found := units(matrix.header)) > 1:
        raise matrix.body.error(
            f"The columns {listing(found)} are measures of one sample, not samples. Make one table with "
            f"a column for each sample, or pick a measure, as in columns=[{found[0]!r}]."
        )
    return columns


def _genes_in_rows(matrix: Matrix, columns: list[int], options: _Options) -> pd.DataFrame:
    values, text = matrix.read(
        columns if options.columns is None else matrix.find(options.columns), options.decimal
    )
    values.index = pd.Index(gene_names(text, options.gene_column, matrix.body.path), dtype=object)
    _refuse_long_table(values.index, text, matrix.body)
    return values.T


def _refuse_long_table(genes: pd.Index, text: pd.DataFrame, table: Table) -> None:
    """Each gene once for each level of another column is a stack of samples, not duplicates to merge."""
    if 1.5 * (n_genes := genes.nunique()) > len(genes):
        return
    for name, levels in text.items():
        pairs = pd.MultiIndex.from_arrays([genes, levels]).nunique()
        if (
            pairs > 1.5 * n_genes
            and 2 * pairs > n_genes * levels.nunique()
            and (n_genes > 3 or names_samples(name))
        ):
            raise table.error(
                f"Each gene has a row for each of {listing(levels.unique(), 3)} in the column {name!r}. "
                "Pivot this long table so that it has a row for each gene and a column for each sample."
            )


def _genes_in_columns(matrix: Matrix, options: _Options) -> tuple[pd.DataFrame, pd.DataFrame]:
    if options.columns is None:
        columns = matrix.value_columns(annotations_among_genes(matrix.header))
    else:
        columns = matrix.find(options.columns)
    values, text = matrix.read(columns, options.decimal)
    obs, rows = by_sample(text, sample_column(text, None, None, matrix.body.path), matrix.body)
    return values.loc[rows].set_axis(obs.index), obs


def _refuse_ids_as_samples(values: pd.DataFrame, table: Table) -> None:
    """Counts tie and have zeros, and other units have fractions. Ids, lengths and positions do not."""
    head = values.to_numpy()[:, :: max(1, values.shape[1] // 2000)]
    if head.shape[1] < 200:
        return
    have_zeros = np.median((head == 0).mean(axis=1)) > 0.05

    def is_annotation(row: np.ndarray) -> bool:
        row = row[np.isfinite(row)]
        if row.size < 100 or (row % 1).any():
            return False
        return np.unique(row).size > 0.98 * row.size or bool(have_zeros and row.all())

    if 0 < 2 * (found := np.array([is_annotation(row) for row in head])).sum() < found.size:
        raise table.error(
            f"Unlike the other columns, {listing(values.index[found])} holds whole numbers that look like "
            "ids or lengths. Remove it, or list the samples in columns=."
        )

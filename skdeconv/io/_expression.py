"""Read expression and signature matrices."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv._expression import Expression, as_names, merge_duplicates, to_dense, unlog
from skdeconv.exceptions import FileFormatError, InputError, Remedy
from skdeconv.io._folder import read_folder
from skdeconv.io._from_table import Axis, TableOptions, from_table
from skdeconv.io._samples import listed_samples
from skdeconv.io._stores import is_store, open_store
from skdeconv.io._table import StrPath, existing, read_table
from skdeconv.io._text import MAX_VALUES, too_large

# The first cell of a run's basis.tsv. That table only shows the markers, so alone it gives other fractions.
MARKERS_HEADER = "gene (marker of basis.h5ad)"


def read_anndata(
    path: StrPath,
    *,
    samples: StrPath | None = None,
    log_base: float | None = None,
    log_offset: float | None = None,
    genes_in: Axis | None = None,
    gene_column: str | None = None,
    genes: Iterable[object] | None = None,
    columns: Sequence[str] | None = None,
    labels_in_header: bool = False,
    layer: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> AnnData:
    """Read expression with its sample annotations, leaving an h5ad or zarr matrix on disk.

    Titles, footers, totals, statistics and annotation columns are left out. The rows of one gene become one:
    transcripts and counts are added up, and array probes give their largest value. What could be read in two
    ways raises a `skdeconv.exceptions.FileFormatError` that names the option to pass.

    Parameters
    ----------
    path : str or path
        Delimited text (compressed too), .xlsx, .rds, .RData, Parquet, GCT, a GEO series matrix, h5ad, zarr,
        a 10x folder or .h5, or a folder with a file for each sample.
    samples : str or path, optional
        A sample sheet, which says which columns are samples and becomes ``obs``. Columns that it lacks, and
        rows that the file lacks, are named in a warning.
    log_base : float, optional
        The base of the logs in the file, to get linear values. A log that AnnData declares is undone unasked.
    log_offset : float, optional
        What was added before the log. By default the values tell, as in `skdeconv.preprocessing.unlog`.
    genes_in : {"rows", "columns"}, optional
        By default the names tell.
    gene_column : str, optional
        The column that names the genes. By default the one with symbols, or else the first with ids.
    genes : list of str, optional
        The genes of the data that this file will be matched to. The column with most of them names the genes.
    columns : list of str, optional
        The file's columns that hold values. By default all that hold samples, in one unit.
    labels_in_header : bool, default=False
        Whether repeated names over the columns are cell types, as in CIBERSORTx's single-cell reference. They
        go to ``obs["cell_type"]``. Otherwise a repeated name is an error.
    layer : str, optional
        In h5ad or zarr, the layer to read instead of ``X``, or ``"raw"``.
    sheet : str, optional
        The sheet of a workbook, or the object of an R file, that has several tables.
    decimal : {".", ","}, optional
        Needed only when every number could be read both ways, as 1,234 can.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    AnnData of shape (n_samples, n_genes)
        ``obs`` holds the file's sample annotations, and missing values are NaN. Of a store, ``X`` is the
        stored matrix, which estimators read in blocks, unless ``log_base`` is given or samples are left out.

    Examples
    --------
    >>> adata = read_anndata("GSE20300_series_matrix.txt.gz", log_base=2)  # doctest: +SKIP
    """
    if log_offset is not None and log_base is None:
        raise InputError("An offset is part of a log.", Remedy("Give its base too, as in {}.", "log_base", 2))
    if genes_in not in (None, "rows", "columns"):
        raise InputError(f'genes_in must be "rows" or "columns", not {genes_in!r}.')
    path, genes = existing(path), None if genes is None else list(genes)
    listed = None if samples is None else existing(samples)
    if is_store(path):
        if columns is not None or genes_in == "rows":
            raise InputError(f"{path} is AnnData, to which the options for a table's layout do not apply.")
        adata = _as_listed(open_store(path, layer, gene_column, genes), listed, path)
        if log_base is not None and layer is not None:
            adata.uns.pop("log1p", None)  # the note may be about another matrix, and the user knows better
        return adata if log_base is None else unlog(adata, log_base, offset=log_offset)
    if layer is not None:
        raise InputError(f"{path} is a table, and only h5ad and zarr have layers.")
    options = TableOptions(
        log_base, log_offset, genes_in, gene_column, genes, columns, labels_in_header, decimal
    )

    def read(file: Path, listed: Path | None = None) -> AnnData:
        return from_table(read_table(file, sheet=sheet, encoding=encoding), options, listed)

    return _as_listed(read_folder(path, read), listed, path) if path.is_dir() else read(path, listed)


def _as_listed(adata: AnnData, sheet: Path | None, path: Path) -> AnnData:
    if sheet is None:
        return adata
    obs = listed_samples(sheet, as_names(adata.obs_names), path)
    kept = np.flatnonzero(as_names(adata.obs_names).isin(obs.index))
    return AnnData(adata.X if len(kept) == adata.n_obs else adata.X[kept, :], obs, adata.var, adata.uns)


def read_expression(path: StrPath, **options: Any) -> pd.DataFrame:
    """Read expression as samples x genes.

    Parameters
    ----------
    path : str or path
        Any file or folder that `read_anndata` takes.
    **options
        Those of `read_anndata`, such as ``log_base``, ``genes_in``, ``columns`` and ``layer``.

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
    adata = read_anndata(path, **options)
    if adata.n_obs * adata.n_vars > MAX_VALUES:
        raise too_large(Path(path), f"{MAX_VALUES:,} values in a DataFrame")
    if "log1p" in adata.uns:
        linear = Expression(adata)
        return linear.wrap(linear.dense(), adata.var_names if linear.genes is None else linear.genes)
    values = np.asarray(to_dense(adata.X[:]), dtype=float)
    return merge_duplicates(pd.DataFrame(values, adata.obs_names, adata.var_names, copy=False))


def read_signature(path: StrPath, **options: Any) -> pd.DataFrame:
    """Read a signature matrix in CIBERSORT's layout: a row for each gene, a column for each cell type.

    Parameters
    ----------
    path : str or path
        Any file that `read_anndata` takes.
    **options
        Those of `read_anndata`, such as ``log_base`` and ``columns``.

    Returns
    -------
    DataFrame of shape (n_genes, n_types)
        Ready for ``QPDeconvolver(basis=...)``.

    Examples
    --------
    >>> basis = read_signature("LM22.txt")  # doctest: +SKIP
    """
    if shows_markers(existing(path)):
        raise FileFormatError(
            f"{path} only shows the markers of a run's basis, and would give other fractions than that run. "
            "To fit this table all the same, write 'gene' in its first cell.",
            Remedy("For the same fractions, use that run's basis.h5ad with {}.", "basis"),
            Remedy("skdeconv.basis.read_basis opens it."),
        )
    profiles = read_expression(path, **options)
    if len(profiles) < 2:
        raise FileFormatError(f"{path} has only the type {profiles.index[0]!r}, but two or more are needed.")
    return profiles.T


def shows_markers(path: Path) -> bool:
    """Whether a file is the basis.tsv of a run, also after a spreadsheet has put its cells in quotes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MARKERS_HEADER.encode() in file.read(2 * len(MARKERS_HEADER))

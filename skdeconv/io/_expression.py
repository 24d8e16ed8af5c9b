"""Read expression and signature matrices."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv._expression import Expression, listing, merge_duplicates, to_dense, unlog
from skdeconv.exceptions import FileFormatError, InputError, Remedy
from skdeconv.io._columns import in_one_unit, only_samples
from skdeconv.io._folder import read_folder, sample_name
from skdeconv.io._genes import count_genes, undo_dates
from skdeconv.io._header import find_header
from skdeconv.io._labels import distinct, gene_names, sample_column, without_numbering
from skdeconv.io._layouts import gct_parts, is_gct, is_series_matrix, series_parts, unwritten_header
from skdeconv.io._matrix import MAX_VALUES, Matrix
from skdeconv.io._samples import by_sample, typed
from skdeconv.io._stores import is_store, open_store
from skdeconv.io._table import StrPath, Table, existing, read_table
from skdeconv.io._text import too_large
from skdeconv.io._words import annotations, annotations_among_genes, is_summary, names_genes, names_samples

Axis = Literal["rows", "columns"]
# The first cell of a run's basis.tsv. That table only shows the markers, so alone it gives other fractions.
MARKERS_HEADER = "gene (marker of basis.h5ad)"
_ROWS_OF_A_GENOME = 1000  # no study in a text file has so many samples and so few genes


@dataclass(frozen=True)
class _Options:
    log_base: float | None
    log_offset: float | None
    genes_in: Axis | None
    gene_column: str | None
    genes: Iterable[object] | None
    columns: Sequence[str] | None
    labels_in_header: bool
    decimal: str | None


def read_anndata(
    path: StrPath,
    *,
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
        Delimited text (compressed too), .xlsx, GCT, a GEO series matrix, h5ad, zarr, or a folder with a file
        for each sample from STAR, htseq-count, featureCounts, salmon, kallisto or RSEM.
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
        The sheet of a workbook that has several tables.
    decimal : {".", ","}, optional
        Needed only when every number could be read both ways, as 1,234 can.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    AnnData of shape (n_samples, n_genes)
        ``obs`` holds the file's sample annotations, and missing values are NaN. Of a store, ``X`` is the
        stored matrix, which estimators read in blocks, unless ``log_base`` loads it into memory.

    Examples
    --------
    >>> adata = read_anndata("GSE20300_series_matrix.txt.gz", log_base=2)  # doctest: +SKIP
    """
    if log_offset is not None and log_base is None:
        raise InputError("An offset is part of a log.", Remedy("Give its base too, as in {}.", "log_base", 2))
    if genes_in not in (None, "rows", "columns"):
        raise InputError(f'genes_in must be "rows" or "columns", not {genes_in!r}.')
    path, genes = existing(path), None if genes is None else list(genes)
    if is_store(path):
        if columns is not None or genes_in == "rows":
            raise InputError(f"{path} is AnnData, to which the options for a table's layout do not apply.")
        adata = open_store(path, layer, gene_column, genes)
        if log_base is not None and layer is not None:
            adata.uns.pop("log1p", None)  # the note may be about another matrix, and the user knows better
        return adata if log_base is None else unlog(adata, log_base, offset=log_offset)
    if layer is not None:
        raise InputError(f"{path} is a table, and only h5ad and zarr have layers.")
    options = _Options(log_base, log_offset, genes_in, gene_column, genes, columns, labels_in_header, decimal)

    def read(file: Path) -> AnnData:
        return _from_table(read_table(file, sheet=sheet, encoding=encoding), options)

    return read_folder(path, read) if path.is_dir() else read(path)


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


def _from_table(table: Table, options: _Options) -> AnnData:
    if is_gct(table) or is_series_matrix(table):
        matrix, samples, obs = gct_parts(table) if is_gct(table) else series_parts(table)
        values, ids = _genes_in_rows(matrix, samples, options)
    else:
        values, ids, obs = _from_plain_table(table, options)
    genes = ["" if is_summary(name) else name for name in values.columns]
    for row in annotations_among_genes(genes[:20]):  # such as "group" or "Age" under the header
        genes[row] = ""
    values.columns = pd.Index(undo_dates(genes, table.path), dtype=object)
    named = values.columns != ""
    if not named.any():
        raise table.error("No row has the name of a gene. Add a first column of names.")
    values = values if named.all() else values.loc[:, named]
    if options.log_base is not None:  # first, since logs cannot be added up
        values = unlog(values, options.log_base, offset=options.log_offset)
    values = merge_duplicates(values, list(compress(ids, named)))
    obs = typed(obs.reindex(values.index, fill_value=""), table)
    obs.columns = [name.replace("/", "_") for name in obs.columns]  # h5ad cannot store a slash
    return AnnData(values.to_numpy(), obs, pd.DataFrame(index=values.columns))


def _from_plain_table(table: Table, options: _Options) -> tuple[pd.DataFrame, list[str], pd.DataFrame]:
    """Samples x rows, the id of each row's probe or transcript, and the samples' annotations."""
    header, body = find_header(table, is_matrix=True)
    matrix, obs = Matrix(header if any(header) else unwritten_header(body), body), pd.DataFrame()
    if (options.genes_in or _gene_axis(matrix)) == "columns":
        genes = matrix.value_columns(options.columns, annotations_among_genes(matrix.header))
        values, text = matrix.read(genes, options.decimal)
        obs, rows = by_sample(text, sample_column(text, None, None, table.path), body)
        return only_samples(values.loc[rows].set_axis(obs.index), table), list(values.columns), obs
    others = annotations(matrix.header) | {j for j, name in enumerate(header) if name == options.gene_column}
    samples = matrix.value_columns(options.columns, others)
    labels = without_numbering(list(samples.values()))
    if options.labels_in_header and len(set(labels)) < len(labels):
        obs = pd.DataFrame({"cell_type": labels}, distinct(labels))
        samples = dict(zip(samples, obs.index, strict=True))
    elif options.columns is None:
        values, ids = _genes_in_rows(matrix, in_one_unit(samples, sample_name(table.path), table), options)
        return only_samples(values, table), ids, obs
    return *_genes_in_rows(matrix, samples, options), obs


def _gene_axis(matrix: Matrix) -> Axis:
    header, rows, is_long = matrix.header, matrix.sampled_names, len(matrix.body) >= _ROWS_OF_A_GENOME
    names = [name for j, name in enumerate(header) if j not in matrix.text and j]
    above, beside, is_wide = count_genes(names), count_genes(rows), len(names) > len(matrix.body)
    if above > beside and (is_wide or above > 2 or not is_long):
        return "columns"
    if beside or any(map(names_genes, header[:3])):
        return "rows"
    if names_samples(header[0]) and is_wide:
        return "columns"
    if is_long or not (names_samples(header[0]) or (is_wide and len(names) >= 20)):
        return "rows"
    raise matrix.body.error(
        f"The genes may be the rows ({listing(rows, 2)}) or the columns ({listing(names, 2)}). Write "
        "'gene' in the first cell above rows of genes, and 'sample' above rows of samples.",
        Remedy("Or say which, as in {}.", "genes_in", "rows"),
    )


def _genes_in_rows(matrix: Matrix, names: dict[int, str], options: _Options) -> tuple[pd.DataFrame, list]:
    if options.columns is not None:
        names = {j: names.get(j, name) for j, name in matrix.value_columns(options.columns, set()).items()}
    values, text = matrix.read(names, options.decimal)
    as_labels = Remedy("If they are cell types, use {}.", "labels_in_header", True)
    matrix.body.refuse_repeats(values.columns, "sample", as_labels)
    genes, ids = gene_names(text, options.gene_column, options.genes, matrix.body.path)
    values.index = pd.Index(genes, dtype=object)
    _refuse_long_table(values.index, text, matrix.body)
    return values.T, ids


def _refuse_long_table(genes: pd.Index, text: pd.DataFrame, table: Table) -> None:
    """Each gene once for each level of another column is a stack of samples, not parts to add up."""
    n_genes = genes.nunique()
    if 1.5 * n_genes > len(genes):
        return
    for name, levels in text.items():
        pairs = pd.MultiIndex.from_arrays([genes, levels]).nunique()
        is_crossed = pairs > 1.5 * n_genes and 2 * pairs > n_genes * levels.nunique()
        if is_crossed and (n_genes > 3 or names_samples(name)):
            raise table.error(
                f"Each gene has a row for each of {listing(levels.unique(), 3)} in the column {name!r}. "
                "Pivot this long table so that it has a row for each gene and a column for each sample."
            )

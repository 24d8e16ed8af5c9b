"""From a table of text to samples x genes: which way round it is, and what its rows are."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Literal

import pandas as pd
from anndata import AnnData

from skdeconv._expression import listing, merge_duplicates, unlog
from skdeconv.exceptions import Remedy
from skdeconv.io._annotations import by_sample, typed
from skdeconv.io._columns import in_one_unit, only_samples
from skdeconv.io._dates import undo_dates
from skdeconv.io._folder import sample_name
from skdeconv.io._genes import count_genes
from skdeconv.io._header import find_header
from skdeconv.io._labels import distinct, gene_names, sample_column, without_numbering
from skdeconv.io._layouts import (
    gct_parts,
    is_gct,
    is_series_matrix,
    series_parts,
    unwritten_header,
    without_controls,
)
from skdeconv.io._matrix import Matrix
from skdeconv.io._samples import listed_samples, names_in_sheet
from skdeconv.io._table import Table
from skdeconv.io._words import (
    annotations,
    annotations_among_genes,
    is_summary,
    names_genes,
    names_ids,
    names_samples,
)

Axis = Literal["rows", "columns"]

_ROWS_OF_A_GENOME = 1000  # no study in a text file has so many samples and so few genes
_ROWS_OF_NOTES = 20  # under the header, which may hold annotations such as "group" or "Age"
_MANY_COLUMNS = 20  # a table with so many, and fewer rows, may have its genes in either


@dataclass(frozen=True)
class TableOptions:
    """The options of ``read_anndata`` that bear on a table."""

    log_base: float | None
    log_offset: float | None
    genes_in: Axis | None
    gene_column: str | None
    genes: Iterable[object] | None
    columns: Sequence[str] | None
    labels_in_header: bool
    decimal: str | None


def from_table(table: Table, options: TableOptions, sheet: Path | None) -> AnnData:
    """The expression in a table, with one column for each gene, and the annotations of its samples."""
    if is_gct(table) or is_series_matrix(table):
        matrix, samples, obs = gct_parts(table) if is_gct(table) else series_parts(table)
        values, ids = _genes_in_rows(matrix, samples, options)
    else:
        listed = None if sheet is None else names_in_sheet(sheet, table.path)
        values, ids, obs = _from_plain_table(without_controls(table), options, listed)
    if sheet is None:
        obs = typed(obs.reindex(values.index, fill_value=""), table)
        obs.columns = [name.replace("/", "_") for name in obs.columns]  # h5ad cannot store a slash
    else:
        obs = listed_samples(sheet, values.index, table.path)
        values = values if len(obs) == len(values) else values.loc[obs.index]
    genes = ["" if is_summary(name) else name for name in values.columns]
    for row in annotations_among_genes(genes[:_ROWS_OF_NOTES]):
        genes[row] = ""
    values.columns = pd.Index(undo_dates(genes, table.path), dtype=object)
    named = values.columns != ""
    if not named.any():
        raise table.error("No row has the name of a gene. Add a first column of names.")
    values = values if named.all() else values.loc[:, named]
    if options.log_base is not None:  # first, since logs cannot be added up
        values = unlog(values, options.log_base, offset=options.log_offset)
    values = merge_duplicates(values, list(compress(ids, named)))
    return AnnData(values.to_numpy(), obs, pd.DataFrame(index=values.columns))


def _from_plain_table(
    table: Table, options: TableOptions, listed: Collection[str] | None
) -> tuple[pd.DataFrame, list[str], pd.DataFrame]:
    """Samples x rows, the id of each row's probe or transcript, and the samples' annotations.

    ``listed`` holds the names in a sheet. With one, the values are not asked which columns are samples.
    """
    header, body = find_header(table, is_matrix=True)
    matrix = Matrix(header if any(header) else unwritten_header(body), body)
    if (options.genes_in or _gene_axis(matrix)) == "columns":
        genes = matrix.value_columns(options.columns, annotations_among_genes(matrix.header))
        values, text = matrix.read(genes, options.decimal)
        obs, rows = by_sample(text, sample_column(text, None, None, table.path), body)
        values = values.loc[rows].set_axis(obs.index)
        return values if listed else only_samples(values, table), list(values.columns), obs
    others = {j for j in annotations(matrix.header) if not (listed and _is_listed(matrix.header, j, listed))}
    others |= {j for j, name in enumerate(header) if name == options.gene_column}
    samples = matrix.value_columns(options.columns, others, name_all=bool(listed))
    labels = without_numbering(list(samples.values()))
    obs = pd.DataFrame()
    if options.labels_in_header and len(set(labels)) < len(labels):
        obs = pd.DataFrame({"cell_type": labels}, distinct(labels))
        samples = dict(zip(samples, obs.index, strict=True))
    elif options.columns is None:
        values, ids = _genes_in_rows(matrix, in_one_unit(samples, sample_name(table.path), table), options)
        return values if listed else only_samples(values, table), ids, obs
    return *_genes_in_rows(matrix, samples, options), obs


def _is_listed(header: list[str], column: int, listed: Collection[str]) -> bool:
    """A word such as "id" heads a column of both files."""
    return column > 0 and header[column] in listed and not names_ids(header[column])


def _gene_axis(matrix: Matrix) -> Axis:
    """Where the genes are: by well-known names, or else by the first header, or else by the shape."""
    header, rows = matrix.header, matrix.sampled_names
    names = [name for j, name in enumerate(header) if j not in matrix.text and j]
    genes_above, genes_beside = count_genes(names), count_genes(rows)
    is_long = len(matrix.body) >= _ROWS_OF_A_GENOME
    is_wide = len(names) > len(matrix.body)
    # A sample or two of a long table may be named after a gene that was knocked out.
    if genes_above > genes_beside and (is_wide or genes_above > 2 or not is_long):
        return "columns"
    if genes_beside or any(map(names_genes, header[:3])):
        return "rows"
    rows_are_samples = names_samples(header[0])
    if rows_are_samples and is_wide:
        return "columns"
    is_doubtful = rows_are_samples or (is_wide and len(names) >= _MANY_COLUMNS)
    if is_long or not is_doubtful:
        return "rows"
    raise matrix.body.error(
        f"The genes may be the rows ({listing(rows, 2)}) or the columns ({listing(names, 2)}). Write "
        "'gene' in the first cell above rows of genes, and 'sample' above rows of samples.",
        Remedy("Or say which, as in {}.", "genes_in", "rows"),
    )


def _genes_in_rows(matrix: Matrix, names: dict[int, str], options: TableOptions) -> tuple[pd.DataFrame, list]:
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

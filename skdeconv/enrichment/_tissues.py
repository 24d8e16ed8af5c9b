"""Tissue specificity of gene lists, from a matrix of enrichment scores."""

from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import as_names, listing, match_genes
from skdeconv._results import gene_lists, key_columns, read_results
from skdeconv.exceptions import GeneError, InputError


def tissue_sets(matrix: pd.DataFrame, *, percentile: float = 99) -> dict[str, list[str]]:
    """Cut a gene set for each tissue: the genes whose score there is above a percentile of the whole matrix.

    Parameters
    ----------
    matrix : DataFrame of shape (n_genes, n_tissues)
        How specific each gene is to each tissue. A repeated gene counts once, with its largest scores.
    percentile : float, default=99

    Returns
    -------
    dict of lists
        Each tissue's genes, highest first, for :func:`over_representation`. Sets differ in size, since
        there is one threshold for all.

    Examples
    --------
    >>> matrix = pd.DataFrame({"liver": [9, 0, 1], "brain": [0, 7, 1]}, index=["ALB", "GFAP", "ACTB"])
    >>> tissue_sets(matrix, percentile=75)
    {'liver': ['ALB'], 'brain': ['GFAP']}
    """
    if not 1 <= percentile < 100:
        raise ValueError(f"percentile must be from 1 to under 100, such as 99, not {percentile!r}.")
    scores = _checked(matrix)
    threshold = np.nanpercentile(scores.to_numpy(), percentile)
    return {
        tissue: column[column > threshold].sort_values(ascending=False, kind="stable").index.tolist()
        for tissue, column in scores.items()
    }


def median_enrichment(results: Any, matrix: pd.DataFrame, *, fdr: float = 0.1) -> pd.DataFrame:
    """The median score, in each tissue, of the up and the down genes of each cell type.

    Parameters
    ----------
    results : DataFrame or fitted CellTypeSpecificDE
    matrix : DataFrame of shape (n_genes, n_tissues)
        As for :func:`tissue_sets`.
    fdr : float, default=0.1
        Genes at or below this FDR make up the lists.

    Returns
    -------
    DataFrame
        A row for each list and tissue: ``cell_type`` (and ``time`` and ``contrast`` where the results have
        them), ``direction``, ``tissue``, ``n_genes`` (those with a score) and ``median_enrichment``.

    Examples
    --------
    >>> results = pd.DataFrame({"gene": ["CD19", "CD22"], "cell_type": "B", "statistic": 4.0, "fdr": 0.01})
    >>> median_enrichment(results, pd.DataFrame({"spleen": [8, 6]}, index=["CD19", "CD22"]))
      cell_type direction  tissue  n_genes  median_enrichment
    0         B        up  spleen        2                7.0
    """
    table, scores = read_results(results), _checked(matrix)
    genes = pd.Index(table["gene"]).unique()
    positions = pd.Series(match_genes(genes, scores.index), genes)
    if len(genes) and (positions < 0).all():
        raise GeneError(
            f"The tested genes are named {listing(genes, 3)}, but the rows of the matrix "
            f"{listing(scores.index, 3)}. It must be genes x tissues, with the same kind of gene id."
        )
    rows = []
    for called in gene_lists(table, fdr):
        found = positions.loc[called.genes]
        for tissue, column in scores.iloc[found[found >= 0]].items():
            known = column.dropna()
            rows.append((*called.key.values(), tissue, len(known), known.median()))
    return pd.DataFrame(
        rows, columns=[*key_columns(table), "direction", "tissue", "n_genes", "median_enrichment"]
    )


def _checked(matrix: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(matrix, pd.DataFrame):
        raise TypeError(f"matrix must be a DataFrame of genes x tissues, not {type(matrix).__name__}.")
    text = [name for name, dtype in matrix.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]
    if text:
        raise InputError(f"The columns {listing(text)} are not scores. Move gene names to the index.")
    if matrix.columns.has_duplicates:
        repeated = matrix.columns[matrix.columns.duplicated()].unique()
        raise InputError(f"The tissues {listing(repeated)} have several columns. Average or rename them.")
    if len(matrix) < matrix.shape[1] or not matrix.notna().to_numpy().any():
        raise InputError(
            f"The matrix must hold scores as genes x tissues, but has {len(matrix)} rows, {matrix.shape[1]} "
            f"columns and {matrix.count().sum()} values. If genes are in the columns, transpose it."
        )
    return matrix.astype(float).groupby(as_names(matrix.index)).max().drop(index="", errors="ignore")

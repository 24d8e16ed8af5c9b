"""Check a basis, and find its genes in the samples."""

from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import Expression, listing, no_shared_genes
from skdeconv.deconvolution._markers import markers_needed
from skdeconv.deconvolution._reference import MOST_TYPES


def read_basis(basis: Any, check_scale: bool) -> pd.DataFrame:
    """A user's genes x types table, under the rules for expression. Unnamed genes are numbered."""
    if not isinstance(basis, pd.DataFrame | np.ndarray | list) or np.ndim(basis) != 2:
        raise ValueError(
            f'basis must be None, "blood" or a genes x cell types DataFrame, not {basis!r:.60}. '
            "Read a file with skdeconv.io.read_signature."
        )
    table = pd.DataFrame(basis)
    if not 2 <= table.shape[1] <= len(table):
        raise ValueError(
            f"The basis has {len(table):,} rows and {table.shape[1]:,} columns, but it must be genes x cell "
            "types, with at least two types and as many genes. If the types are in the rows, transpose it."
        )
    if len(repeated := table.columns[table.columns.duplicated()].unique()):
        raise ValueError(
            f"The basis has several columns for {listing(repeated)}. "
            "Average them, or leave basis=None and pass the samples with their labels to fit."
        )
    if text := [name for name in table if not pd.api.types.is_numeric_dtype(table[name].infer_objects())]:
        raise ValueError(f"The basis columns {listing(text)} are not numbers. Move the genes to the index.")
    try:
        profiles = Expression(table.astype(float).T, check_scale=check_scale)
    except ValueError as error:
        raise ValueError(f"The basis cannot be used. {error}") from error
    return pd.DataFrame(profiles.dense().T, index=profiles.genes, columns=table.columns)


def complete_rows(basis: pd.DataFrame) -> pd.DataFrame:
    """The genes that are measured in every type."""
    if basis.shape[1] > MOST_TYPES:
        raise ValueError(
            f"There are {basis.shape[1]:,} cell types, and at most {MOST_TYPES} can be fitted. "
            "Check that the columns are cell types, not samples, or merge close types."
        )
    if (complete := basis.dropna()).empty:
        raise ValueError(
            f"No gene has a value in every cell type; {listing([basis.isna().sum().idxmax()])} lacks the "
            "most. Drop that type, or use one kind of gene id throughout."
        )
    return complete


def check_coverage(found: np.ndarray, marks: np.ndarray, basis: pd.DataFrame, expression: Expression) -> None:
    """Refuse samples that lack too many of some type's markers. ``found`` masks the rows of ``basis``."""
    have, total = marks[found].sum(axis=0), marks.sum(axis=0)
    short = have < markers_needed(total)
    if not found.any() or (short.all() and found.mean() < 0.01 and expression.shape[1] > 10 * found.sum()):
        raise ValueError(no_shared_genes(basis.index, expression))
    if short.any():
        counts = (
            f"{t!r} ({n} of {m})"
            for t, n, m in zip(basis.columns[short], have[short], total[short], strict=True)
        )
        raise ValueError(
            f"Too few markers were measured for {', '.join(list(counts)[:20])}; among the absent ones are "
            f"{listing(basis.index[~found & marks[:, short].any(axis=1)])}. Pass all genes, unfiltered, "
            "under the same kind of id. For a gene panel, limit the basis to the panel's genes."
        )

"""Whether a study has enough samples, and which of its genes can be tested."""

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv.differential._design import Contrast
from skdeconv.differential._fractions import check_distinct
from skdeconv.differential._prepare import FEWEST_GENES_FOR_DEPTH

_MOST_MISSING = 0.25


def check_design(contrast: Contrast, fractions: pd.DataFrame, *, cssam: bool) -> None:
    """Refuse a contrast whose samples cannot tell the types in ``fractions`` apart."""
    n_types, sizes = fractions.shape[1], contrast.sizes
    each, total = n_types + 1 if cssam else 3, 2 * n_types + contrast.covariates.shape[1] + 2
    if min(sizes) < each or sum(sizes) < total:
        repeats = " (a subject's repeats in a group count once)" if sum(sizes) < contrast.rows.size else ""
        raise ValueError(
            f"Too few samples for {n_types} cell types: at least {each} are needed in each group and {total} "
            f"in all, but {contrast.name!r} has {sizes[1]} and {sizes[0]}{repeats}. Merge cell types, or "
            "add samples."
        )
    check_distinct(fractions, f"in {contrast.name!r}")
    if cssam:
        check_distinct(fractions[contrast.case], f"among the cases of {contrast.name!r}")
        check_distinct(fractions[~contrast.case], f"among the controls of {contrast.name!r}")


def check_samples(X: np.ndarray, samples: pd.Index) -> None:
    """Refuse samples that hold no expression."""
    if X.shape[1] >= FEWEST_GENES_FOR_DEPTH and (empty := ~(X > 0).any(axis=1)).any():
        raise ValueError(f"The samples {listing(samples[empty])} hold only zeros or NaN. Drop them.")


def untestable_genes(X: np.ndarray, contrasts: list[Contrast], *, cssam: bool) -> np.ndarray:
    """For each gene, why it cannot be tested in every contrast, or an empty text."""
    reasons = np.full(X.shape[1], "", dtype=object)
    missing = np.isnan(X)
    for contrast in contrasts:
        part = take_rows(X, contrast.rows)
        varied = np.minimum((part > np.fmin.reduce(part)).sum(0), (part < np.fmax.reduce(part)).sum(0))
        if not cssam:
            reasons[varied < max(2, min(contrast.sizes) // 4)] = "zero or the same in all but a few samples"
        reasons[varied == 0] = "the same in every sample"
        for rows in contrast.rows[contrast.case], contrast.rows[~contrast.case]:
            reasons[missing[rows].mean(axis=0) > _MOST_MISSING] = "NaN in too many samples"
    if (reasons != "").all():
        raise ValueError(f"No gene can be tested: each is {' or '.join(sorted(set(reasons)))}.")
    return reasons


def take_rows(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Rows at rising positions, without a copy if they are all of them."""
    return X if rows.size == len(X) else X[rows]

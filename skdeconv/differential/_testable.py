"""Whether a study has enough samples, and which of its genes can be tested."""

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv.differential._depth import FEWEST_GENES_FOR_DEPTH
from skdeconv.differential._design import FEWEST_IN_A_GROUP, Contrast
from skdeconv.differential._fractions import check_distinct
from skdeconv.exceptions import DesignError, InputError

_MOST_MISSING = 0.25


def check_sizes(contrast: Contrast, each: int = FEWEST_IN_A_GROUP, *, continuous: bool = False) -> None:
    """Refuse a contrast with fewer than ``each`` subjects on a side, or too few for its covariates."""
    sizes, total = contrast.sizes, 2 * each + contrast.covariates.shape[1]
    if min(sizes) < each or sum(sizes) < total:
        where = "on each side of the mean outcome" if continuous else "in each group"
        repeats = " (a subject's repeats in a group count once)" if sum(sizes) < contrast.rows.size else ""
        remedy = "Add samples." if each == FEWEST_IN_A_GROUP else "Merge cell types, or add samples."
        raise DesignError(
            f"Too few samples: at least {each} are needed {where} and {total} in all, but {contrast.name!r} "
            f"has {sizes[1]} and {sizes[0]}{repeats}. {remedy}"
        )


def check_types(contrast: Contrast, fractions: pd.DataFrame, *, cssam: bool) -> None:
    """Refuse a contrast whose samples, with no basis to help, cannot tell these types apart."""
    if cssam:
        check_sizes(contrast, max(fractions.shape[1] + 1, FEWEST_IN_A_GROUP))
    if len(fractions) > 2 * fractions.shape[1]:  # among fewer samples, some types are collinear by chance
        check_distinct(fractions, f"in {contrast.name!r}")
    if cssam:
        check_distinct(fractions[contrast.case], f"among the cases of {contrast.name!r}")
        check_distinct(fractions[~contrast.case], f"among the controls of {contrast.name!r}")


def check_samples(X: np.ndarray, samples: pd.Index) -> None:
    """Refuse samples that hold no expression."""
    empty = ~(X > 0).any(axis=1)
    if X.shape[1] >= FEWEST_GENES_FOR_DEPTH and empty.any():
        raise InputError(f"The samples {listing(samples[empty])} hold only zeros or NaN. Drop them.")


def untestable_genes(X: np.ndarray, contrasts: list[Contrast], *, cssam: bool) -> np.ndarray:
    """For each gene, why it cannot be tested in every contrast, or an empty text."""
    reasons = np.full(X.shape[1], "", dtype=object)
    missing = np.isnan(X)
    for contrast in contrasts:
        part = rows_of(X, contrast.rows)
        varied = np.minimum((part > np.fmin.reduce(part)).sum(0), (part < np.fmax.reduce(part)).sum(0))
        if not cssam:
            reasons[varied < max(2, min(contrast.sizes) // 4)] = "zero or the same in all but a few samples"
        reasons[varied == 0] = "the same in every sample"
        for rows in contrast.rows[contrast.case], contrast.rows[~contrast.case]:
            reasons[missing[rows].mean(axis=0) > _MOST_MISSING] = "NaN in too many samples"
    if (reasons != "").all():
        raise InputError(f"No gene can be tested: each is {' or '.join(sorted(set(reasons)))}.")
    return reasons


def rows_of(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Rows at rising positions, without a copy if they are all of them."""
    return X if rows.size == len(X) else X[rows]

"""When to trust a fraction: samples that cannot be fitted, samples that fit badly, and intervals."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import ndtri

from skdeconv._expression import listing
from skdeconv.deconvolution._calibration import to_cells
from skdeconv.deconvolution._markers import TOY_GENES, markers_needed

LEAST_R = {"blood": 0.6, "other": 0.3}
MOST_UNEXPLAINED = 0.7
FEWEST_TO_JUDGE = 50  # genes; a correlation over fewer is too noisy to condemn a sample
_SHARED_ERROR = 0.6  # log error of a type's level, for each unit of the genes' own scatter


def check_fitted(fits: np.ndarray, marks: np.ndarray, samples: pd.Index, types: pd.Index) -> None:
    """Name the samples that could not be fitted at all."""
    failed = ~fits["shares"].any(axis=1)
    if not failed.any():
        return
    short = fits["markers"] < markers_needed(marks.sum(axis=0))
    if short.any():
        problem = (
            f"Too few markers of {listing(types[short.any(axis=0)], 20)} were measured in the samples "
            f"{listing(samples[short.any(axis=1)])}. NaN means not measured: if it stands for no reads, fill "
            "it with 0; otherwise drop those samples."
        )
    else:
        problem = f"The samples {listing(samples[failed])} are zero on all markers of the basis. Drop them."
    if len(marks) >= TOY_GENES:
        raise ValueError(problem)
    warnings.warn(f"{problem} Their fractions are NaN.", stacklevel=4)
    fits["shares"][failed] = np.nan


def is_explained(fits: np.ndarray, blood: bool, partly: bool) -> np.ndarray:
    """Whether each sample looks like a mixture of the basis's types or, if ``partly``, holds one."""
    fitting = fits["r"] >= LEAST_R["blood" if blood and not partly else "other"]
    if blood and not partly:
        return fitting & ~(fits["unexplained"] > MOST_UNEXPLAINED)
    return fitting | (fits["n_genes"] < FEWEST_TO_JUDGE)


def warn_of_unexplained(samples: pd.Index, blanked: bool) -> None:
    warnings.warn(
        f"The basis does not explain the samples {listing(samples)}, so their fractions "
        f"{'are NaN' if blanked else 'are not to be trusted'}. They may be another tissue, failed, or "
        "labelled with other gene ids. diagnose(X) gives the figures"
        + (', and on_unexplained="warn" the fractions regardless.' if blanked else "."),
        stacklevel=4,
    )


def interval(fits: np.ndarray, mrna: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper ends for each share of the cells, given the RNA per cell.

    The error has two parts: what the genes' scatter implies if they err independently, and an error in
    each type's level that its markers share, taken to grow with that scatter.
    """
    cells = to_cells(fits["shares"], mrna)
    moves = np.eye(len(mrna)) - cells[:, :, None]  # of the shares, as cells of one type are added
    slopes = moves / mrna / (fits["shares"] / mrna).sum(axis=1)[:, None, None]
    independent = np.einsum("nij,njk,nik->ni", slopes, fits["covariance"], slopes)
    shared = ((moves * cells[:, None]) ** 2).sum(axis=2) * (_SHARED_ERROR * fits["residual"][:, None]) ** 2
    half = ndtri(0.5 + level / 2) * np.sqrt(np.maximum(independent, 0) + shared)
    return np.maximum(cells - half, 0), np.minimum(cells + half, 1)

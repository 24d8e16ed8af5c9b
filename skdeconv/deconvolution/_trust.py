"""When to trust a fraction: samples that cannot be fitted, samples that fit badly, and intervals."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import ndtri

from skdeconv._expression import Expression, listing
from skdeconv.deconvolution._calibration import to_cells
from skdeconv.deconvolution._markers import TOY_GENES, markers_needed

# Limits between what real blood and other cells give; docs/accuracy.md has the margins.
_LEAST_SUPPORT = 0.3
_BLOOD_LEAST_R, _BLOOD_MOST_UNEXPLAINED, _BLOOD_MOST_FOREIGN = 0.3, 0.6, 0.45
_THIN_COVERAGE = 0.35
_LEAST_SHARED_ERROR = 0.15  # in a type's log level, however well its markers agree
_SHARED_ERROR = 0.6  # and more, for each unit of the genes' own scatter


def check_fitted(fits: np.ndarray, marks: np.ndarray, expression: Expression, types: pd.Index) -> None:
    """Name the samples that could not be fitted, or not in their units."""
    failed, samples = ~fits["shares"].any(axis=1), expression.index
    if (off := fits["off_scale"] & ~failed).any():
        warnings.warn(
            f'The samples {listing(samples[off])} are not in the units of the basis, which method="linear" '
            'needs, so their fractions are wrong. Normalise both alike, or use method="robust".',
            stacklevel=4,
        )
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
        problem = (
            f"The samples {listing(samples[failed])} are zero on all markers of the basis: they failed, or "
            "are too sparse to fit. Drop them."
        )
    # scikit-learn's tools feed tiny dense arrays, with rows of zeros, to every estimator.
    if len(marks) >= TOY_GENES or expression.is_sparse:
        raise ValueError(problem)
    warnings.warn(f"{problem} Their fractions are NaN.", stacklevel=4)
    fits["shares"][failed] = np.nan


def warn_of_filtering(found: np.ndarray, marks: np.ndarray, types: pd.Index) -> None:
    """Markers that survive a filter on expression are those that run high, and so does their type."""
    if (thin := marks[found].sum(axis=0) < _THIN_COVERAGE * marks.sum(axis=0)).any():
        warnings.warn(
            f"Most markers of {listing(types[thin], 20)} are absent, which can bias the fractions. If genes "
            "were filtered by their expression or variance, pass the unfiltered table.",
            stacklevel=4,
        )


def is_explained(fits: np.ndarray, blood: bool, partly: bool) -> np.ndarray:
    """Whether each sample looks like a mixture of the basis's types or, if ``partly``, holds one."""
    doubtful = fits["support"] < _LEAST_SUPPORT
    if blood:
        doubtful |= fits["r"] < _BLOOD_LEAST_R
    if blood and not partly:
        doubtful |= (fits["unexplained"] > _BLOOD_MOST_UNEXPLAINED) | (fits["foreign"] > _BLOOD_MOST_FOREIGN)
    return ~doubtful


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
    rest = (cells**2).sum(axis=1, keepdims=True) - cells**2
    level_variance = _LEAST_SHARED_ERROR**2 + (_SHARED_ERROR * fits["residual"][:, None]) ** 2
    z = ndtri(0.5 + level / 2)
    # The shared error multiplies a type's odds against the rest, so it is lopsided.
    factor = np.exp(z * np.sqrt(level_variance * (1 + np.clip(rest / ((1 - cells) ** 2 + 1e-12), 0, 1))))
    down, up = (cells * f / (cells * f + 1 - cells) - cells for f in (1 / factor, factor))
    spread = z * np.sqrt(np.maximum(independent, 0))
    return np.maximum(cells - np.hypot(down, spread), 0), np.minimum(cells + np.hypot(up, spread), 1)

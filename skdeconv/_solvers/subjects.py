"""Least squares for genes whose samples are correlated within subjects. Arrays have genes first."""

import numpy as np

from skdeconv._solvers.guards import NEGLIGIBLE

TYPICAL_CORRELATION = 0.4  # between the samples of one subject
_GREATEST_CORRELATION = 0.98
_PRIOR_SUBJECTS = 4.0  # the weight of the typical correlation against a gene's own


def normal_equations(
    design: np.ndarray,
    response: np.ndarray,
    weights: np.ndarray,
    subjects: np.ndarray,
    correlation: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's Gram matrix and right-hand side, for generalised least squares."""
    roots = np.sqrt(weights)[:, None]
    design = decorrelate(design * roots, subjects, correlation)
    response = decorrelate(response[:, None] * roots, subjects, correlation)
    return design @ design.swapaxes(1, 2), (design @ response.swapaxes(1, 2))[..., 0]


def decorrelate(columns: np.ndarray, subjects: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """Whiten (n_genes, n_columns, n_samples), where the samples of a subject are equally correlated."""
    sizes = np.bincount(subjects)
    if sizes.max() == 1:
        return columns
    rho = correlation[:, None, None]
    pull = 1 - np.sqrt((1 - rho) / (1 + (sizes - 1) * rho))
    means = np.add.reduceat(columns, np.cumsum(sizes) - sizes, axis=2) / sizes
    return (columns - (pull * means)[..., subjects]) / np.sqrt(1 - rho)


def subject_correlations(residuals: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Each gene's correlation between the samples of a subject, drawn a little towards a typical one."""
    sizes = np.bincount(subjects)
    repeated = sizes > 1
    starts = np.cumsum(sizes) - sizes
    sums, squares = (np.add.reduceat(a, starts, axis=1)[:, repeated] for a in (residuals, residuals**2))
    products = ((sums**2 - squares) / (sizes[repeated] - 1)).sum(axis=1)
    own = (products / (squares.sum(axis=1) + NEGLIGIBLE)).clip(0, _GREATEST_CORRELATION)
    trust = repeated.sum() / (repeated.sum() + _PRIOR_SUBJECTS)
    return np.tanh(trust * np.arctanh(own) + (1 - trust) * np.arctanh(TYPICAL_CORRELATION))

"""Correct rough fractions from the expression: with a reference by its markers, or else by smoothing."""

import numpy as np

from skdeconv._solvers.guards import NEGLIGIBLE, TINY
from skdeconv._solvers.linear import weighted_products

_STEPS, _TAIL_DF = 6, 4.0
_WORTH = 0.25  # genes vary together, so each counts as this part of a witness
_LEAST_SHARE, _STEADY_SHARE = 0.05, 0.3  # of a type's mean fraction
_MOST_COMPONENTS, _WILD = 150, 5.0  # a value is drawn in to this many standard deviations
_GAINS = np.geomspace(1e-2, 1e8, 60)  # the ridge's choices: the signal of the first component, over the noise
_COUNTING_ERROR = 0.3  # the greatest relative error of a given fraction


def fit_amounts(
    logs: np.ndarray,
    profiles: np.ndarray,
    noise: np.ndarray,
    rough: np.ndarray,
    doubt: np.ndarray,
) -> np.ndarray:
    """The amounts near ``rough`` whose mixture best gives each sample's ``logs``. Their scale is free.

    Parameters
    ----------
    logs : ndarray of shape (n_samples, n_genes)
        NaN is left out.
    profiles : ndarray of shape (n_genes, n_sources)
    noise : ndarray of shape (n_genes,)
        The variance of each gene's misses, which follow a t distribution.
    rough : ndarray of shape (n_samples, n_sources)
    doubt : ndarray of shape (n_sources,)
        The standard deviation of the log of each rough amount.
    """
    measured, logs, moved = ~np.isnan(logs), np.nan_to_num(logs), np.zeros(rough.shape)
    weights = measured / noise
    for _ in range(_STEPS):
        amounts = rough * np.exp(moved)
        mixed = amounts @ profiles.T
        misses = logs - np.log(mixed)
        scale = (weights * misses).sum(axis=1, keepdims=True) / (weights.sum(axis=1, keepdims=True) + TINY)
        misses -= scale
        weights = measured * (_WORTH * (_TAIL_DF + 1)) / (_TAIL_DF * noise + misses**2)
        # The equations for the log amounts, less what the scale can take up.
        gram = weighted_products(weights / mixed**2, profiles) * amounts[:, None] * amounts[..., None]
        pull, sums = ((part / mixed) @ profiles * amounts for part in (weights * misses, weights))
        means = sums / (weights.sum(axis=1, keepdims=True) + TINY)
        gram += np.diag(1 / doubt**2) - sums[:, None] * means[..., None]
        pull -= means * pull.sum(axis=1, keepdims=True) + moved / doubt**2
        moved += np.linalg.solve(gram, pull[..., None])[..., 0].clip(-1, 1)
    return rough * np.exp(moved + scale)


def smooth_fractions(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The part of each given fraction that expression bears out, from (n_genes, n_samples) at equal depth.

    An error of counting leaves no trace in expression. So a ridge regression on the principal components
    above the noise, with the penalty of greatest marginal likelihood, keeps the fraction and drops its error.
    """
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    scaled = (centred / (centred.std(axis=1, keepdims=True) + NEGLIGIBLE)).clip(-_WILD, _WILD)
    components, sizes, _ = np.linalg.svd(scaled.T, full_matrices=False)
    kept = slice(min(3 * sizes.size // 4, _MOST_COMPONENTS))
    components = components[:, kept] * np.sqrt(np.maximum(sizes[kept] ** 2 - sizes[kept.stop] ** 2, 0))
    columns = []
    for target in given.T:
        fitted = np.full(target.size, target.mean())
        for _ in range(2):  # errors are relative, but for the smallest fractions
            fitted = _ridge(components, target, 1 / (fitted + _STEADY_SHARE * target.mean()) ** 2)
            fitted = np.maximum(fitted, _LEAST_SHARE * target.mean())
        # Where expression says little, more is left over than counting could have added, and that part stays.
        left = np.mean((target - fitted) ** 2) / np.mean(target**2)
        columns.append(target + (fitted - target) * _COUNTING_ERROR**2 / max(left, _COUNTING_ERROR**2))
    smooth = np.column_stack(columns)
    return smooth / smooth.sum(axis=1, keepdims=True)


def _ridge(columns: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    mean, roots = np.average(target, weights=weights), np.sqrt(weights)
    centred = (target - mean) * roots
    columns = columns - np.average(columns, axis=0, weights=weights)
    axes, sizes, _ = np.linalg.svd(columns * roots[:, None], full_matrices=False)
    along = centred @ axes
    gains = np.outer(_GAINS, (sizes / (sizes[0] + TINY)) ** 2)
    squares = centred @ centred - (gains / (1 + gains)) @ along**2
    deviance = (target.size - 1) * np.log(np.maximum(squares, TINY)) + np.log1p(gains).sum(axis=1)
    best = gains[deviance.argmin()]
    return mean + axes @ (along * best / (1 + best)) / roots

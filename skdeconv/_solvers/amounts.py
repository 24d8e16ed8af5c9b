"""Correct rough fractions from the expression: with a reference by its markers, or else by smoothing."""

import numpy as np

from skdeconv._solvers.guards import NEGLIGIBLE, TINY
from skdeconv._solvers.jacobian import weighted_products
from skdeconv._solvers.mixture import Genes, contrast_precision, log_misfit

_ROUNDS = 15
_UNSHIFTED_ROUNDS = 4  # in these, the amounts get the first try at explaining a difference between groups
_SHIFT_SCALE, _SHIFT_DF = 0.12, 2.0  # of the t distribution of a marker's own change in the cases
_LONGEST_STEP = 1.0
_FIRST_VARIANCE = 0.1  # of a marker's log, until its own is measured
_PRIOR_DF = 4.0  # the weight of the typical marker's variance against a marker's own
_TAIL_DF = 4.0  # of the t distribution that weighs each value
_BACKGROUND_VARIANCE = 0.01  # of its log between samples: it follows the depth
_GENE_ERROR = 0.01  # a variance that even the steadiest gene has as a witness of the fractions
_INDEPENDENCE = 0.5  # genes vary together, so each counts as part of a witness
_MEAN_INDEPENDENCE = 0.1  # and a platform misjudges whole classes of genes
_LEAST_VARIANCE = 1e-4
_LEAST_SHARE, _STEADY_SHARE = 0.05, 0.3  # of a type's mean fraction
_MOST_COMPONENTS, _WILD = 150, 5.0  # a value is drawn in to this many standard deviations
_GAINS = np.geomspace(1e-2, 1e8, 60)  # the ridge's choices: the signal of the first component, over the noise
_COUNTING_ERROR = 0.3  # the greatest relative error of a given fraction


def fit_fractions(
    markers: Genes, marks: np.ndarray, rough: np.ndarray, doubt: np.ndarray, side: np.ndarray
) -> np.ndarray:
    """Fit the markers' profiles and the samples' amounts of each source in turn.

    Each marker may have a change of its own in the cases, under a prior by which most have little. One that
    fits badly even so loses its say.

    Parameters
    ----------
    markers : Genes
        At equal depth.
    marks : ndarray of bool, of shape (n_markers, n_sources)
        Only its own markers move a source. A rare one would otherwise come to follow whatever the others'
        markers have in common, such as the disease.
    rough : ndarray of shape (n_samples, n_sources)
    doubt : ndarray of shape (n_sources,)
        The standard deviation of the log of each rough fraction.
    side : ndarray of shape (n_samples,)
        0 for a control, and 1 for a case.

    Returns
    -------
    ndarray of shape (n_samples, n_sources)
        Shares of the RNA.
    """
    start, side = np.column_stack([rough, np.ones(len(rough))]), side - side.mean()
    marks = np.column_stack([marks, np.zeros(len(marks))])
    amount_precision = contrast_precision(np.append(doubt**2, _BACKGROUND_VARIANCE))
    # A marker's coefficients are its log profile less the prior's, and last its change.
    marker_precision = np.pad(contrast_precision(markers.prior_variance), [(0, 0), (0, 1), (0, 1)])
    prior = markers.prior - np.log(np.exp(markers.prior) @ start.mean(axis=0))[:, None]
    coefficients, amount_logs = np.zeros(marker_precision.shape[:2]), np.zeros(start.shape)
    profile, amounts, shifted = np.exp(prior), start, np.ones(markers.values.shape)
    variance = np.full((len(marks), 1), _FIRST_VARIANCE)

    for done in range(_ROUNDS):
        misfit, weights = _robust_misfit(markers, profile @ amounts.T * shifted, variance)
        shift_variance = (_SHIFT_DF * _SHIFT_SCALE**2 + coefficients[:, -1] ** 2) / (_SHIFT_DF + 1)
        marker_precision[:, -1, -1] = 1 / (shift_variance if done >= _UNSHIFTED_ROUNDS else _LEAST_VARIANCE)
        equations = _marker_equations(profile, amounts, side, misfit, weights / variance)
        coefficients += _step(*equations, coefficients, marker_precision)
        profile, shifted = np.exp(prior + coefficients[:, :-1]), np.exp(coefficients[:, -1:] * side)

        misfit, weights = _robust_misfit(markers, profile @ amounts.T * shifted, variance)
        own = (weights * misfit**2).mean(axis=1, keepdims=True) + _LEAST_VARIANCE
        variance = (side.size * own + _PRIOR_DF * np.median(own)) / (side.size + _PRIOR_DF)
        weights *= _INDEPENDENCE / (variance + _GENE_ERROR * weights)
        equations = _mixture_equations(amounts, profile, misfit.T, weights.T, heard=marks)
        amount_logs += _step(*equations, amount_logs, amount_precision)
        amounts = start * np.exp(amount_logs)
    return amounts[:, :-1] / amounts[:, :-1].sum(axis=1, keepdims=True)


def _robust_misfit(markers: Genes, means: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    misfit, weights = log_misfit(markers.values, means, markers.pseudocount)
    return misfit, weights * (_TAIL_DF + 1) / (_TAIL_DF + weights * misfit**2 / variance)


def _mixture_equations(
    free: np.ndarray, fixed: np.ndarray, misfit: np.ndarray, weights: np.ndarray, heard: np.ndarray | int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Newton equations for the logs of each row of ``free``, where the means are ``free @ fixed.T``.

    ``heard`` is a mask of ``fixed``: the values that have a say in each column.
    """
    means = free @ fixed.T
    gram = weighted_products(weights / means**2, fixed * heard, fixed) * free[:, None] * free[..., None]
    return gram, (weights * misfit / means) @ (fixed * heard) * free


def _marker_equations(
    profile: np.ndarray, amounts: np.ndarray, side: np.ndarray, misfit: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The equations for each marker's log profile, with one more for its change."""
    gram, right = _mixture_equations(profile, amounts, misfit, weights)
    gram = np.pad(gram, [(0, 0), (0, 1), (0, 1)])
    gram[:, -1, :-1] = gram[:, :-1, -1] = (weights * side / (profile @ amounts.T)) @ amounts * profile
    gram[:, -1, -1] = weights @ side**2
    return gram, np.column_stack([right, (weights * misfit) @ side])


def _step(gram: np.ndarray, right: np.ndarray, moved: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Solve the equations under a normal prior, from whose mean the coefficients have ``moved``."""
    step = np.linalg.solve(gram + precision, right[..., None] - precision @ moved[..., None])
    return step[..., 0].clip(-_LONGEST_STEP, _LONGEST_STEP)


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


def mean_fractions(level: np.ndarray, profiles: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The shares of the RNA, near ``start``, with which a reference best gives a bulk's mean ``level``.

    ``profiles`` is (n_genes, n_types), and positive. The fit is robust, on the log scale.
    """
    logs = np.zeros(start.size)
    for _ in range(_ROUNDS):
        parts = profiles * start * np.exp(logs)
        mixed = parts.sum(axis=1)
        residuals = np.log(level / mixed)
        residuals -= np.median(residuals)
        weights = _MEAN_INDEPENDENCE / (2 * np.median(residuals**2) + residuals**2 + _LEAST_VARIANCE)
        shares = parts / mixed[:, None]
        shares -= np.average(shares, axis=0, weights=weights)
        weighted = shares.T * weights
        logs += _step(weighted @ shares, weighted @ residuals, logs, np.eye(start.size))
    fractions = start * np.exp(logs)
    return fractions / fractions.sum()

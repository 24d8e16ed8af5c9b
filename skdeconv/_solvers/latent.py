"""Learn from many genes what the samples do not say: their true fractions, depth and noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skdeconv._solvers.mixture import Fits, Genes, Samples, contrast_precision, mean_shares
from skdeconv._solvers.moderation import shrink_variances

Fitter = Callable[[Genes, Samples, float, int], Fits]

FIRST_VARIANCE = 0.05  # of a typical gene's log, until one is measured
_LEAST_VARIANCE = 1e-4
_ROUNDS, _STEPS = 3, 3
_LONGEST_STEP = 1.5
_BACKGROUND_VARIANCE = 0.01  # of its log between samples: it follows the depth
_GENE_ERROR = 0.01  # a variance that even the steadiest gene has as a witness of the fractions
_INDEPENDENCE = 0.5  # genes vary together, so each counts as part of a witness
_CHANGED_MARKER = (
    0.2  # the say of a marker that looks changed, as all do while their type's fraction is wrong
)
_PLAIN_GENE = 0.1  # the say that a gene which marks no type has in the depth
_GROUP_ERROR = 0.5  # the prior's standard deviation for a type's log fraction in all cases at once
_GROUP_INDEPENDENCE = 0.1  # a disease moves whole programmes of genes
_NOISY = 2.0  # a sample with more than this times the usual variance loses weight
_LEAST_SHARE, _STEADY_SHARE = 0.05, 0.3  # of a type's mean fraction
_MOST_COMPONENTS, _WILD = 150, 5.0  # a value is drawn in to this many standard deviations
_COUNTING_ERROR = 0.3  # the greatest relative error of a given fraction


def learn_samples(
    genes: Genes, samples: Samples, doubt: np.ndarray, markers: np.ndarray, fit: Fitter
) -> tuple[Samples, float]:
    """Alternate between fitting the genes to the samples, and the samples to the genes.

    Parameters
    ----------
    genes : Genes
    samples : Samples
        With the fractions as given.
    doubt : ndarray of shape (n_types,)
        The standard deviation of the log of each given fraction.
    markers : ndarray of bool, of shape (n_genes,)
        The genes that a reference ties to one type. Only these move the fractions, lest a type's fraction
        come to follow some cell that the reference lacks. All genes have a say in the depth.
    fit : callable
        ``fit_genes``, or the same in blocks.

    Returns
    -------
    samples : Samples
    typical_variance : float
        Of a gene's log residuals.
    """
    if not markers.any():
        smooth = smooth_fractions(genes.values / samples.depth, samples.fractions)
        samples = replace(samples, fractions=smooth)
    n_rounds = _ROUNDS if markers.any() else 1
    given, typical = samples.fractions, FIRST_VARIANCE
    for done in range(n_rounds + 1):
        fits = fit(genes, samples, typical, _STEPS)
        variances = shrink_variances(fits.squares, fits.df)[0] + _LEAST_VARIANCE
        typical = float(np.median(variances))
        samples = replace(samples, weights=_sample_weights(fits, variances, samples))
        if done == n_rounds:
            break
        samples = _refit_samples(fits, variances, samples, given, doubt, markers)
    return _centre_groups(fits, variances, samples), typical


def _sample_weights(fits: Fits, variances: np.ndarray, samples: Samples) -> np.ndarray:
    squares = fits.residuals**2 * fits.weights / variances[:, None]
    noise = squares.sum(axis=0) / np.maximum((fits.weights > 0).sum(axis=0), 1) / samples.weights + 1e-9
    return np.minimum(1, _NOISY * np.median(noise) / noise)


def _refit_samples(
    fits: Fits,
    variances: np.ndarray,
    samples: Samples,
    given: np.ndarray,
    doubt: np.ndarray,
    markers: np.ndarray,
) -> Samples:
    """One robust Gauss-Newton step on the log of each sample's amounts, mostly from the unchanged genes."""
    shift, spread = fits.shift()
    evidence = shift**2 / (spread * variances)
    unchanged = 1 / (1 + (evidence / (2 * max(np.median(evidence), 1))) ** 2)
    weights = fits.weights / (variances[:, None] + _GENE_ERROR * fits.weights)
    weights *= (
        _INDEPENDENCE
        * (unchanged + _CHANGED_MARKER * markers)[:, None]
        / (1 + weights * fits.null_residuals**2 / 4)
    )
    profile, amounts = np.where(markers[:, None], fits.profile, 1), samples.amounts
    profile[~markers, -1] = 0
    weights[~markers] *= _PLAIN_GENE

    # A share is amount * profile / mixed, so the sums over genes are two matrix products.
    mixed = profile @ amounts.T
    pairs = (profile[:, :, None] * profile[:, None]).reshape(len(profile), -1)
    gram = (
        ((weights / mixed**2).T @ pairs).reshape(*amounts.shape, -1) * amounts[:, None] * amounts[..., None]
    )
    right = (weights * fits.null_residuals / mixed).T @ profile * amounts
    precision = contrast_precision(np.append(doubt**2, _BACKGROUND_VARIANCE))
    moved = np.log(samples.fractions / given)
    moved = np.column_stack([moved, (moved * samples.fractions).sum(axis=1)])
    step = np.linalg.solve(gram + precision, (right - moved @ precision)[..., None])[..., 0]
    return _scale_amounts(samples, step[:, :-1].clip(-_LONGEST_STEP, _LONGEST_STEP))


def _scale_amounts(samples: Samples, logs: np.ndarray) -> Samples:
    amounts = samples.fractions * np.exp(logs)
    totals = amounts.sum(axis=1)
    depth = samples.depth * totals
    return replace(samples, fractions=amounts / totals[:, None], depth=depth / depth.mean())


def smooth_fractions(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The part of each given fraction that expression bears out, from (n_genes, n_samples) at equal depth.

    An error of counting leaves no trace in expression. So a ridge regression on the principal components
    above the noise, with the penalty of greatest marginal likelihood, keeps the fraction and drops its error.
    """
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    scaled = (centred / (centred.std(axis=1, keepdims=True) + 1e-12)).clip(-_WILD, _WILD)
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
    gains = np.outer(np.geomspace(1e-2, 1e8, 60), (sizes / (sizes[0] + 1e-300)) ** 2)
    squares = centred @ centred - (gains / (1 + gains)) @ along**2
    deviance = (target.size - 1) * np.log(np.maximum(squares, 1e-300)) + np.log1p(gains).sum(axis=1)
    best = gains[deviance.argmin()]
    return mean + axes @ (along * best / (1 + best)) / roots


def _centre_groups(fits: Fits, variances: np.ndarray, samples: Samples) -> Samples:
    """Take a change that most of a type's genes share for an error in the cases' fraction of that type."""
    shift, spread = fits.shift()
    shares = mean_shares(fits.profile, samples.amounts, samples.groups.mean(axis=0))
    precision = contrast_precision(np.full(shares.shape[1], _GROUP_ERROR**2))
    errors = np.full(shares.shape[1], np.median(shift))
    for _ in range(20):
        squares = (shift - shares @ errors) ** 2
        weighted = shares.T * _GROUP_INDEPENDENCE / (spread * variances + np.median(squares) + squares / 2)
        errors = np.linalg.solve(weighted @ shares + precision, weighted @ shift)
    return _scale_amounts(samples, np.outer(samples.side - samples.side.mean(), errors[:-1]))


def mean_fractions(level: np.ndarray, profiles: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The shares of the RNA, near ``start``, with which a reference best gives a bulk's mean ``level``.

    ``profiles`` is (n_genes, n_types), and positive. The fit is robust, on the log scale.
    """
    logs = np.zeros(start.size)
    for _ in range(15):
        parts = profiles * start * np.exp(logs)
        mixed = parts.sum(axis=1)
        residuals = np.log(level / mixed)
        residuals -= np.median(residuals)
        weights = _GROUP_INDEPENDENCE / (2 * np.median(residuals**2) + residuals**2 + _LEAST_VARIANCE)
        shares = parts / mixed[:, None]
        shares -= np.average(shares, axis=0, weights=weights)
        weighted = shares.T * weights
        logs += np.linalg.solve(weighted @ shares + np.eye(start.size), weighted @ residuals - logs).clip(
            -1, 1
        )
    fractions = start * np.exp(logs)
    return fractions / fractions.sum()

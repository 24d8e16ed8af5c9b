"""Learn from many genes what the samples do not say: their depth, their noise, and a bias between groups."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skdeconv._solvers.guards import NEGLIGIBLE
from skdeconv._solvers.mixture import Fits, Genes, Residuals, Samples, contrast_precision, mean_shares
from skdeconv._solvers.moderation import shrink_variances

Fitter = Callable[[Genes, Samples, float, int], tuple[Fits, Residuals]]

FIRST_VARIANCE = 0.05  # of a typical gene's log, until one is measured
_LEAST_VARIANCE = 1e-4
_ROUNDS, _STEPS, _CENTRING_STEPS = 2, 3, 20
_GENE_ERROR = 0.01  # a variance that even the steadiest gene has as a witness of the depth
_GROUP_ERROR = 0.5  # the prior's standard deviation for a type's log fraction in all cases at once
_MARKER_ERROR = 2.0  # the same for a fraction from markers, in units of the typical gene's shift
_GROUP_INDEPENDENCE = 0.1  # a disease moves whole programmes of genes
_NOISY = 2.0  # a sample with more than this times the usual variance loses weight


def learn_samples(
    genes: Genes, samples: Samples, fit: Fitter, *, from_markers: bool
) -> tuple[Samples, float]:
    """Fit the genes to the samples, and the samples to the genes.

    Parameters
    ----------
    genes : Genes
    samples : Samples
    fit : callable
        ``fit_genes``, or the same in blocks.
    from_markers : bool
        Whether the fractions were fitted to markers.

    Returns
    -------
    samples : Samples
    typical_variance : float
        Of a gene's log residuals.
    """
    typical = FIRST_VARIANCE
    for _ in range(_ROUNDS):
        fits, residuals = fit(genes, samples, typical, _STEPS)
        variances = shrink_variances(fits.squares, fits.df)[0] + _LEAST_VARIANCE
        typical = float(np.median(variances))
        depth = samples.depth * _depth_errors(residuals, variances)
        weights = _sample_weights(residuals, variances, samples)
        samples = replace(samples, depth=depth / depth.mean(), weights=weights)
    return _centre_groups(fits, variances, samples, from_markers), typical


def _depth_errors(residuals: Residuals, variances: np.ndarray) -> np.ndarray:
    weights = residuals.weights / (variances[:, None] + _GENE_ERROR * residuals.weights) + NEGLIGIBLE
    return np.exp(np.average(residuals.values, axis=0, weights=weights))


def _sample_weights(residuals: Residuals, variances: np.ndarray, samples: Samples) -> np.ndarray:
    squares = residuals.values**2 * residuals.weights / variances[:, None]
    n_measured = np.maximum((residuals.weights > 0).sum(axis=0), 1)
    noise = squares.sum(axis=0) / n_measured / samples.weights + 1e-9
    return np.minimum(1, _NOISY * np.median(noise) / noise)


def _centre_groups(fits: Fits, variances: np.ndarray, samples: Samples, from_markers: bool) -> Samples:
    """Take a change that most of a type's genes share for an error in the cases' fraction of that type."""
    shift, spread = fits.shift()
    shares = mean_shares(fits.profile, samples.amounts, samples.groups.mean(axis=0))
    errors = np.full(shares.shape[1], np.median(shift))
    for _ in range(_CENTRING_STEPS):
        squares = (shift - shares @ errors) ** 2
        # Markers are genes too, so they mislead about a group's fractions only as far as genes change.
        typical = np.median(squares)
        doubt = _MARKER_ERROR**2 * (typical + _LEAST_VARIANCE) if from_markers else _GROUP_ERROR**2
        precision = contrast_precision(np.full(errors.size, doubt))
        weighted = shares.T * _GROUP_INDEPENDENCE / (spread * variances + typical + squares / 2)
        errors = np.linalg.solve(weighted @ shares + precision, weighted @ shift)
    amounts = samples.fractions * np.exp(np.outer(samples.side - samples.side.mean(), errors[:-1]))
    totals = amounts.sum(axis=1)
    depth = samples.depth * totals
    return replace(samples, fractions=amounts / totals[:, None], depth=depth / depth.mean())

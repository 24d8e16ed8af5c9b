"""Average over the patterns of which cell types changed, with weights learned from all genes.

A pattern is a normal prior on the changes d: none; one type by one of a grid of folds; two types; any number
of types; or none of the counted types. Arrays have genes on their last axis.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr

_LOG_FOLDS = np.array([0.04, 0.09, 0.2, 0.4, 0.7, 1.1, 1.7, 3.0, 1.1, 3.0])
# The last two are for a gene that comes almost wholly from the type, whatever its estimated profile says.
_AS_MARKER = np.arange(_LOG_FOLDS.size) >= 8
NEGLIGIBLE = 0.1  # a change of less than a tenth is modelled, but counts as none
_BROAD = np.array([(0.05, 0.5), (0.3, 0.0), (0.3, 0.95), (1.0, 0.0), (1.0, 0.95)])  # size, correlation
_ODDS_IN_BROAD = 3.0
_ELSEWHERE = np.array([0.15, 0.4, 1.0])  # sizes, relative to the gene's level
_NULL_GENES, _EM_STEPS = 10.0, 100


class Evidence(NamedTuple):
    """What the data say of each gene's d: a t likelihood in ``2 score'd - d' information d``.

    Attributes
    ----------
    information : ndarray of shape (n_types, n_types, n_genes)
    score, profile, profile_variance : ndarray of shape (n_types, n_genes)
    explained, df : ndarray of shape (n_genes,)
        The largest value of that quadratic, and the degrees of freedom.
    shares : ndarray of shape (n_types,)
        The mean fractions.
    case_share : float
    """

    information: np.ndarray
    score: np.ndarray
    profile: np.ndarray
    profile_variance: np.ndarray
    explained: np.ndarray
    df: np.ndarray
    shares: np.ndarray
    case_share: float

    def take(self, genes: slice) -> "Evidence":
        by_gene: dict[str, Any] = {name: getattr(self, name)[..., genes].copy() for name in self._fields[:-2]}
        return self._replace(**by_gene)


class _Family(NamedTuple):
    """Patterns of one size: their types (size, n_patterns), and the posterior of d in those types."""

    types: np.ndarray
    log_likelihood: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    changed: np.ndarray | float


def likelihoods(evidence: Evidence) -> np.ndarray:
    """Patterns x genes, each gene's scaled to a largest value of 1. The first pattern is no change."""
    return _scaled(evidence, _families(evidence))


def _scaled(evidence: Evidence, families: list[_Family]) -> np.ndarray:
    logs = np.vstack([_log_t(evidence, 0.0), *(f.log_likelihood for f in families), _elsewhere(evidence)])
    return np.exp(logs - logs.max(axis=0))


def learn_weights(likelihoods: np.ndarray, n_types: int) -> np.ndarray:
    """Each pattern's prior weight, by EM. Up and down weigh alike; the types share half their folds."""
    n_singles = n_types * _LOG_FOLDS.size
    singles = slice(1, 1 + n_singles)
    down, up = likelihoods[1 : 1 + 2 * n_singles].reshape(2, n_singles, -1)
    merged = np.vstack([likelihoods[:1], (down + up) / 2, likelihoods[1 + 2 * n_singles :]])
    sizes = [1, n_singles, n_types * (n_types - 1) // 2, len(_BROAD), _ELSEWHERE.size]
    weights = np.repeat(np.array([0.8, 0.1, 0.045, 0.045, 0.01]) / np.maximum(sizes, 1), sizes)
    pseudocounts = np.repeat([_NULL_GENES, 1 / _LOG_FOLDS.size, 1 / n_types, 0.2, 0.2], sizes)
    for _ in range(_EM_STEPS):
        counts = weights * (merged @ (1 / (weights @ merged)))
        own = counts[singles].reshape(n_types, -1)
        pooled = own.sum(axis=0) + 0.5
        counts[singles] = (own + np.outer(own.sum(axis=1), pooled / pooled.sum())).ravel() / 2
        weights = counts + pseudocounts
    halves = weights[singles] / 2
    return np.concatenate([weights[:1], halves, halves, weights[singles.stop :]]) / weights.sum()


def posterior(evidence: Evidence, weights: np.ndarray) -> np.ndarray:
    """(4, n_types, n_genes): the probabilities of a rise and of a fall, and the mean and variance of d."""
    families = _families(evidence)
    odds = _scaled(evidence, families) * weights[:, None]
    odds /= odds.sum(axis=0)
    totals, start = np.zeros((4, *evidence.score.shape)), 1
    for types, _, mean, variance, changed in families:
        probability = odds[start : (start := start + types.shape[1])]
        counted = probability * changed
        rises = counted * ndtr(mean / np.sqrt(variance))
        owners = (types.ravel() == np.arange(len(evidence.score))[:, None]).astype(float)
        parts = rises, counted - rises, probability * mean, probability * (mean**2 + variance)
        for total, part in zip(totals, parts, strict=True):
            total += owners @ part.reshape(types.size, odds.shape[1])
    totals[3] = np.maximum(totals[3] - totals[2] ** 2, 0)
    return totals


def _families(evidence: Evidence) -> list[_Family]:
    return [_singles(evidence), _pairs(evidence), _broad(evidence)]


def _singles(evidence: Evidence) -> _Family:
    """d is the type's expression times a ratio that the fold sets, give or take the step of the grid."""
    n_types, n_genes = evidence.score.shape
    log_folds = np.outer([-1, 1], _LOG_FOLDS)[:, None, :, None]
    folds = np.exp(log_folds)
    pooled = 1 + evidence.case_share * (folds - 1)
    ratio = (folds - 1) / pooled
    width = np.minimum(
        0.3 * np.abs(ratio), 0.35 * np.abs(log_folds) * folds / pooled**2 + 0.05 * np.abs(ratio)
    )
    profile, uncertainty = evidence.profile[:, None], evidence.profile_variance[:, None]
    profile = np.where(_AS_MARKER[:, None], 0.85 / evidence.shares[:, None, None], profile)
    centre, spread = profile * ratio, uncertainty * ratio**2 + (profile**2 + uncertainty) * width**2

    information, score = evidence.information.diagonal().T[:, None], evidence.score[:, None]
    rest, shrinkage = score - information * centre, 1 + information * spread
    variance = spread / shrinkage
    gain = centre * (score + rest) + rest**2 * variance
    types = np.broadcast_to(np.arange(n_types)[:, None], gain.shape[:3])
    counts = np.broadcast_to(np.abs(log_folds) > NEGLIGIBLE, (*gain.shape[:3], 1))
    return _Family(
        types.reshape(1, -1),
        (_log_t(evidence, gain) - np.log(shrinkage) / 2).reshape(-1, n_genes),
        (centre + rest * variance).reshape(1, -1, n_genes),
        variance.reshape(1, -1, n_genes),
        counts.reshape(1, -1, 1),
    )


def _pairs(evidence: Evidence) -> _Family:
    types = np.array(np.triu_indices(len(evidence.score), 1))
    spread = (evidence.profile**2 + evidence.profile_variance)[types]
    precision = evidence.information[types[:, None], types]
    precision[[0, 1], [0, 1]] += 1 / spread
    return _Family(
        types, *_condition(evidence, precision, evidence.score[types], np.log(spread).sum(axis=0)), 1.0
    )


def _broad(evidence: Evidence) -> _Family:
    """Every type changes, by independent or by nearly equal folds.

    It stands for all larger sets of types too, so a type counts as changed only as far as the data refute the
    same pattern without it.
    """
    n_types = len(evidence.score)
    size, correlation = _BROAD.T[..., None]
    profile, uncertainty = evidence.profile[:, None], evidence.profile_variance[:, None]
    own = size**2 * ((1 - correlation) * profile**2 + uncertainty)
    common = size * np.sqrt(correlation) * profile
    pull = common / own
    overlap = 1 + (common * pull).sum(axis=0)
    precision = evidence.information[:, :, None] - pull[:, None] * (pull / overlap)
    precision[range(n_types), range(n_types)] += 1 / own
    log_volume = np.log(own).sum(axis=0) + np.log(overlap)
    log_likelihood, mean, variance = _condition(evidence, precision, evidence.score[:, None], log_volume)

    # d = common * a + noise. The Bayes factor for leaving a type out needs the posterior of a given d_k = 0.
    covariance = np.einsum("jk...,k...->j...", precision, pull / overlap)
    a_mean = (pull * mean).sum(axis=0) / overlap - covariance * mean / variance
    a_variance = (1 + (pull * covariance).sum(axis=0)) / overlap - covariance**2 / variance
    slack = np.maximum(1 - common * pull * a_variance, 1e-9)
    against = mean**2 / variance + np.log(variance * slack / own) - common * pull * a_mean**2 / slack
    changed = expit(against / 2 + np.log(_ODDS_IN_BROAD))
    types = np.repeat(np.arange(n_types)[:, None], len(_BROAD), axis=1)
    return _Family(types, log_likelihood, mean, variance, changed * (size > NEGLIGIBLE))


def _elsewhere(evidence: Evidence) -> np.ndarray:
    """A change that follows no fraction, as in cells that were not counted. It is credited to no type."""
    information, score = evidence.information.sum(axis=(0, 1)), evidence.score.sum(axis=0)
    spread = _ELSEWHERE[:, None] ** 2
    shrinkage = 1 + information * spread
    return _log_t(evidence, score**2 * spread / shrinkage) - np.log(shrinkage) / 2


def _condition(
    evidence: Evidence, precision: np.ndarray, score: np.ndarray, log_volume: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Log-likelihood, posterior mean and variance, from the prior's log-determinant.

    The posterior ``precision`` is overwritten with its inverse.
    """
    for k in range(len(precision)):  # Gauss-Jordan inversion in place, of all patterns and genes at once
        pivot = np.maximum(precision[k, k], 1e-12)
        log_volume = log_volume + np.log(pivot)
        precision[k, k] = 1
        precision[k] /= pivot
        for j in range(len(precision)):
            if j != k:
                factor = precision[j, k].copy()
                precision[j, k] = 0
                precision[j] -= factor * precision[k]
    mean = np.einsum("jk...,k...->j...", precision, score)
    variance = np.einsum("kk...->k...", precision)
    return _log_t(evidence, (mean * score).sum(axis=0)) - log_volume / 2, mean, variance


def _log_t(evidence: Evidence, gain: np.ndarray | float) -> np.ndarray:
    misfit = np.maximum(evidence.explained - gain, 0)
    return -(evidence.df + len(evidence.score)) / 2 * np.log1p(misfit / evidence.df)

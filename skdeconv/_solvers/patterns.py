"""Weigh the patterns of which sources changed a gene, with prior weights that are learned from all genes.

A pattern is a set of sources that change by one fold. If they give the share s of a gene, a fold f moves its
log by ``log(1 + s (f - 1))``. So a source that gives little of a gene needs a huge fold to move it, and the
change is greater in the samples that are rich in the source. Arrays have genes first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skdeconv._solvers.guards import NEGLIGIBLE, TINY

_SIZES = np.array([0.15, 0.3, 0.5, 0.8, 1.2, 1.8, 2.6, 3.6, 5.0, 7.0])
LOG_FOLDS = np.concatenate([-_SIZES[::-1], _SIZES])
_FOLD_PRIOR = 1 / (1 + LOG_FOLDS**2) / (1 / (1 + LOG_FOLDS**2)).sum()
_GRID_VARIANCE = 0.3**2  # a change is this uncertain, relatively, around its point on the grid
_CLEAR = 2.5  # the t of a shift from which a gene's slopes are about a change, and not about misfit
_PRIOR_GENES, _EM_STEPS = 10.0, 200
_LEAST_UNCHANGED = 0.5  # this many genes are taken to be unchanged, even where a disease moves all a little
_HARDLY_EXPRESSED = 0.25  # below this, no slope is reason enough for a call: it may be another cell's
_IN_BROAD = 0.98  # the prior probability that a broad change takes in a given type
_TELLING_SHARE = 0.09  # of a shared change: with much less, a type's part in it cannot be vouched for


@dataclass(frozen=True)
class Patterns:
    """The sets of sources that may change, as masks.

    Attributes
    ----------
    narrow : ndarray of shape (n_narrow, n_sources)
        Single sources, lineages and pairs. One more pattern, the broad one, holds all sources but at most one
        of the ``units``.
    units : ndarray of shape (n_units, n_sources)
        The types for which changes are reported.
    prior : ndarray of shape (n_narrow + 1,)
        The weights before any gene is seen. The broad pattern's is last.
    """

    narrow: np.ndarray
    units: np.ndarray
    prior: np.ndarray

    @property
    def masks(self) -> np.ndarray:
        """The narrow sets, then all sources, then all but each unit."""
        return np.vstack([self.narrow, np.ones(self.narrow.shape[1]), ~self.units]).astype(float)


class Evidence(NamedTuple):
    """What is known of each gene's change d: a t likelihood in ``2 score . d - d . information . d``.

    Attributes
    ----------
    information : ndarray of shape (n_genes, n_sources, n_sources)
    score : ndarray of shape (n_genes, n_sources)
    df : ndarray of shape (n_genes,)
    origin : ndarray of shape (n_genes,)
        The side, 0 or 1, that the change is measured from.
    shares : ndarray of shape (n_genes, n_sources)
        The shares that the other side would show if nothing had changed.
    profile_covariance : ndarray of shape (n_genes, n_sources, n_sources)
    expressed : ndarray of shape (n_genes, n_sources)
        From 0 to 1: how far the source has the gene switched on, and so is able to change it.
    unexplained : ndarray of shape (n_genes,)
        The share of the gene that may come from cells which the model lacks.
    """

    information: np.ndarray
    score: np.ndarray
    df: np.ndarray
    origin: np.ndarray
    shares: np.ndarray
    profile_covariance: np.ndarray
    expressed: np.ndarray
    unexplained: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Evidence":
        return Evidence(*(field[rows] for field in self))

    def with_slopes(self, kept: np.ndarray | float) -> "Evidence":
        """Keep the evidence of a shift, and the part ``kept`` of that on how it follows the fractions."""
        towards = self.information.sum(axis=2)
        total = np.maximum(towards.sum(axis=1, keepdims=True), NEGLIGIBLE)
        information = towards[:, :, None] * (towards / total)[:, None]
        score = towards * self.score.sum(axis=1, keepdims=True) / total
        kept = np.reshape(kept, (-1, 1))
        return self._replace(
            information=information + kept[..., None] * (self.information - information),
            score=score + kept * (self.score - score),
        )


class Placement(NamedTuple):
    """Where the genes changed.

    Attributes
    ----------
    rise, fall : ndarray of shape (n_genes, n_units)
        The probability of each in each unit.
    portion, portion_variance : ndarray of shape (n_genes, n_sources)
        The part of the gene's change that each source holds. An unchanged gene's is its share.
    """

    rise: np.ndarray
    fall: np.ndarray
    portion: np.ndarray
    portion_variance: np.ndarray


def log_likelihoods(evidence: Evidence, masks: np.ndarray) -> np.ndarray:
    """(n_genes, n_masks, n_folds): the log-likelihood of each pattern, less that of no change."""
    information, score, shares = evidence.information, evidence.score, evidence.shares
    held = (shares @ masks.T).clip(1e-6, 1)
    gradient = shares[:, None] * (masks / held[..., None] - 1)
    share_variance = ((gradient @ evidence.profile_covariance) * gradient).sum(axis=2).clip(0, 1)
    slack = _GRID_VARIANCE + share_variance / 2
    background = (masks[:, -1] == 1) & (masks.sum(axis=1) == 1)
    held[:, background] = np.maximum(held[:, background], evidence.unexplained[:, None])

    # To first order in the shares, a pattern's d is `level` in all sources plus `slope` in its own.
    all_all = information.sum(axis=(1, 2))[:, None]
    all_own = information.sum(axis=2) @ masks.T
    own_own = ((masks @ information) * masks).sum(axis=2)
    all_score, own_score = score.sum(axis=1, keepdims=True), score @ masks.T
    steadied = information + 0.01 * np.eye(score.shape[1])
    best = (score * np.linalg.solve(steadied, score[..., None])[..., 0]).sum(axis=1, keepdims=True)
    df = evidence.df[:, None]
    direction = 1 - 2 * evidence.origin[:, None]
    exponent = (df + score.shape[1]) / 2

    logs = np.empty((*held.shape, LOG_FOLDS.size), dtype=np.float32)
    for column, log_fold in enumerate(LOG_FOLDS):
        growth = np.expm1(direction * log_fold)
        slope = direction * growth / (1 + held * growth)
        level = direction * np.log1p(held * growth) - slope * held
        size = np.maximum(level**2 * all_all + 2 * level * slope * all_own + slope**2 * own_own, 0)
        pull = level * all_score + slope * own_score
        gain = 2 * pull - size + (pull - size) ** 2 * slack / (1 + slack * size)
        misfit = np.maximum(best - gain, 0)
        logs[..., column] = exponent * np.log((df + best) / (df + misfit)) - np.log1p(slack * size) / 2
    return logs


class _Likelihoods:
    """The likelihoods of a block of genes, each gene's scaled to a largest value of 1."""

    def __init__(self, evidence: Evidence, patterns: Patterns) -> None:
        logs = log_likelihoods(evidence, patterns.masks)
        top = np.maximum(logs.max(axis=(1, 2)), 0)
        values = np.exp(logs - top[:, None, None])
        n_narrow = len(patterns.narrow)
        self.null = np.exp(-top.astype(float))
        self.whole, self.without = values[:, n_narrow], values[:, n_narrow + 1 :]

        # A pattern can act on a gene that its sources express: both of a pair, or any of a lineage.
        expressed = evidence.expressed
        able = [
            expressed[:, own].min(axis=1) if own.sum() <= 2 else expressed[:, own].max(axis=1)
            for own in patterns.narrow
        ]
        self.able = np.column_stack([*able, np.ones(len(top))])
        broad = (self.whole + self.without.mean(axis=1)) / 2
        self.changed = np.concatenate([values[:, :n_narrow], broad[:, None]], axis=1) * self.able[..., None]

    def of_no_change(self, weights: np.ndarray) -> np.ndarray:
        """The weighted likelihood of no change, which takes in the patterns that cannot act on the gene."""
        return self.null * (1 - self.able @ weights.sum(axis=1))


def learn_weights(evidence: Evidence, patterns: Patterns, caution: float) -> np.ndarray:
    """(n_patterns, n_folds): prior weights by EM, as a product of the set's and the fold's.

    What they leave of 1 is for no change. ``caution`` is the weight of ``patterns.prior`` in the sets'
    weights, against 1 for what the genes show. Rises and falls weigh alike.
    """
    moved = evidence.score.sum(axis=1) ** 2 >= _CLEAR**2 * evidence.information.sum(axis=(1, 2))
    likelihoods = _Likelihoods(evidence.with_slopes(moved), patterns)
    # Single precision halves the time of the two products in each step.
    flat = likelihoods.changed.reshape(len(evidence.df), -1).astype(np.float32)
    weights = np.outer(patterns.prior, _FOLD_PRIOR) * (1 - _LEAST_UNCHANGED)
    for _ in range(_EM_STEPS):
        if_changed = flat @ weights.ravel().astype(np.float32)
        inverse = 1 / (if_changed + likelihoods.of_no_change(weights) + 1e-30)
        unable = (likelihoods.null * inverse) @ (1 - likelihoods.able)
        able = (inverse.astype(np.float32) @ flat).reshape(weights.shape)
        counts = weights * (able + unable[:, None])
        n_changed = counts.sum()
        n_prior = _PRIOR_GENES + caution * n_changed
        sets = counts.sum(axis=1) + patterns.prior * n_prior
        folds = counts.sum(axis=0) + _FOLD_PRIOR * n_prior
        weights = np.outer(sets, folds + folds[::-1])
        weights *= (n_changed + 1) / (len(flat) + _PRIOR_GENES + 1) / weights.sum()
    return weights * min(1, (1 - _LEAST_UNCHANGED) / weights.sum())


def place(evidence: Evidence, patterns: Patterns, weights: np.ndarray, trusted: bool) -> Placement:
    """Average over the patterns. A broad change counts for a type only if the shares are ``trusted``."""
    likelihoods = _Likelihoods(evidence, patterns)
    posterior = likelihoods.changed * weights
    posterior /= (posterior.sum(axis=(1, 2)) + likelihoods.of_no_change(weights) + TINY)[:, None, None]

    sets = np.vstack([patterns.narrow, np.ones(patterns.narrow.shape[1], dtype=bool)])
    portions = evidence.shares[:, None] * sets
    portions /= portions.sum(axis=2, keepdims=True)
    expressed = np.column_stack([evidence.expressed[:, own].max(axis=1) for own in patterns.units])
    credit = -np.expm1(-(portions @ patterns.units.T) / _TELLING_SHARE) * expressed[:, None]
    within = ~(sets[:, None] & ~patterns.units).any(axis=2)
    credit = np.where(within, np.minimum(expressed[:, None] / _HARDLY_EXPRESSED, 1), credit)

    chances = []
    for direction in LOG_FOLDS > 0, LOG_FOLDS < 0:
        by_set = posterior[..., direction].sum(axis=2)
        folds = weights[-1, direction]
        inside = _IN_BROAD * (likelihoods.whole[:, direction] @ folds)[:, None]
        outside = (1 - _IN_BROAD) * likelihoods.without[..., direction] @ folds
        broad = trusted * by_set[:, -1:] * credit[:, -1] * inside / (inside + outside + TINY)
        chances.append((by_set[:, :-1, None] * credit[:, :-1]).sum(axis=1) + broad)

    # What a narrow pattern lays on a source that hardly expresses the gene goes to the background instead.
    portions[:, :-1] *= np.minimum(evidence.expressed / _HARDLY_EXPRESSED, 1)[:, None]
    portions[..., -1] += 1 - portions.sum(axis=2)
    by_set = posterior.sum(axis=2)
    by_set[:, -1] += 1 - by_set.sum(axis=1)
    portion = (by_set[..., None] * portions).sum(axis=1)
    variance = (by_set[..., None] * (portions - portion[:, None]) ** 2).sum(axis=1)
    return Placement(chances[0], chances[1], portion, np.maximum(variance, 0))

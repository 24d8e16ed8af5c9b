"""The modular discrimination index, and its sampling error."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

_BATCH_VALUES = 2**22  # bootstrap weights that are held at once
_UPPER_END = 0.975  # quantile, of a 95% interval


@dataclass(frozen=True)
class Dataset:
    """Module scores of one study's sorted samples, by label. A module that it lacks has NaN means."""

    labels: pd.Index
    scores: list[np.ndarray]  # samples x modules, for each label
    counts: np.ndarray  # labels x modules: samples with a score
    means: np.ndarray  # labels x modules

    @classmethod
    def from_samples(cls, scores: np.ndarray, labels: pd.Index) -> "Dataset":
        codes, names = pd.factorize(labels, sort=True)
        groups = [scores[codes == code] for code in range(len(names))]
        counts = np.array([(~np.isnan(group)).sum(axis=0) for group in groups])
        sums = np.array([np.nansum(group, axis=0) for group in groups])
        return cls(names, groups, counts, _ratio(sums, counts))


class TargetContrast:
    """Each module's target against the other labels of one dataset.

    ``is_target``, labels x modules, marks the labels that count as the target. Results are
    NaN for a module that is not ``usable`` here, for want of its target, another type or a score.
    """

    def __init__(self, dataset: Dataset, is_target: np.ndarray) -> None:
        self.dataset = dataset
        scored, means = dataset.counts > 0, np.nan_to_num(dataset.means)
        own, others = scored & is_target, scored & ~is_target
        self.n_comparators = others.sum(axis=0)
        self.labelled = is_target.any(axis=0) & ~is_target.all(axis=0)
        self.usable = own.any(axis=0) & others.any(axis=0)
        self.replicated = self.usable & ~(own & (dataset.counts < 2)).any(axis=0)
        self._own, self._others = (part / np.maximum(part.sum(axis=0), 1) for part in (own, others))
        self.target = np.where(self.usable, (self._own * means).sum(axis=0), np.nan)
        self.other = np.where(self.usable, (self._others * means).sum(axis=0), np.nan)
        rivals = np.where(others, means, -1)
        self.rival = dataset.labels[rivals.argmax(axis=0)]
        self.mdi = _ratio(self.target - self.other, self.target)
        self.max_diff = _ratio(self.target - rivals.max(axis=0), self.target)

    def resample(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Draws x modules: MDI with each label's samples drawn with replacement; -inf for a target of 0."""
        target, other = np.zeros((2, n_draws, len(self.usable)))
        for label, scores in enumerate(self.dataset.scores):
            means = _resampled_means(scores, n_draws, rng)
            means = np.where(np.isnan(means), np.nan_to_num(self.dataset.means[label]), means)
            target += self._own[label] * means
            other += self._others[label] * means
        mdi = np.where(target > 0, 1 - _ratio(other, target), -np.inf)
        return np.where(self.usable, mdi, np.nan)

    def variance_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Labels x modules: each label's part in the variance of MDI, and its degrees of freedom."""
        data, freedom = self.dataset, self.dataset.counts - 1
        squares = [
            np.nansum((s - mean) ** 2, axis=0) for s, mean in zip(data.scores, data.means, strict=True)
        ]
        slopes = _ratio(self._own * self.other - self._others * self.target, self.target**2)
        return np.nan_to_num(slopes**2 * _ratio(np.array(squares), freedom * data.counts)), freedom


def average(contrasts: list[TargetContrast], values: list[np.ndarray]) -> np.ndarray:
    """The mean of some values, one array for each contrast, over the contrasts usable for each module."""
    total = sum(np.where(c.usable, v, 0) for c, v in zip(contrasts, values, strict=True))
    return _ratio(total, sum(c.usable for c in contrasts))


def half_width(contrasts: list[TargetContrast], draws: np.ndarray) -> np.ndarray:
    """Half the width of a 95% interval: the bootstrap's standard error times Student's t.

    The percentiles of the draws would be far too close together with the two to five replicates that
    sorted samples usually have. The degrees of freedom are Satterthwaite's.
    """
    terms, freedom = (np.vstack(part) for part in zip(*(c.variance_terms() for c in contrasts), strict=True))
    pooled = _ratio(terms.sum(axis=0) ** 2, (terms**2 / np.maximum(freedom, 1)).sum(axis=0))
    bounded = np.isfinite(draws).all(axis=0)
    error = np.where(bounded, np.where(bounded, draws, 0).std(axis=0, ddof=1), np.inf)
    return error * stats.t.ppf(_UPPER_END, np.nan_to_num(pooled, nan=1))


def _resampled_means(scores: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    n = len(scores)
    if n == 1:
        return scores
    missing, batch, means = np.isnan(scores), max(1, _BATCH_VALUES // n), []
    known, partial = np.where(missing, 0, scores), missing.any(axis=0)
    for start in range(0, n_draws, batch):
        size = min(batch, n_draws - start)
        # Drawing n - 1 of the n makes the variance of the mean unbiased.
        picks = rng.integers(n, size=(size, n - 1)) + n * np.arange(size)[:, None]
        weights = np.bincount(picks.ravel(), minlength=size * n).reshape(size, n).astype(float)
        counts = np.full((size, scores.shape[1]), n - 1.0)
        counts[:, partial] -= weights @ missing[:, partial]
        means.append(_ratio(weights @ known, counts))
    return np.vstack(means)


def _ratio(top: np.ndarray | int, bottom: np.ndarray | int) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)

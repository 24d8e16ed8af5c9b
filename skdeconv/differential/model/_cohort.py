"""A cohort as the model reads it: at equal depth, with each gene in units of its own level."""

import numpy as np
from scipy.optimize import isotonic_regression

FEWEST_GENES_FOR_DEPTH = 10
_MOST_GUIDES = 2000
_MOST_RATIO = 4  # to its level, with which a gene counts towards a sample's depth
_LEAST_OFFSET = 1e-3  # of a gene's level, if the table has zeros
_OFTEN_ZERO, _READS_THEN = 0.1, 3  # a count is zero this often at about this mean


class Cohort:
    """Takes over the values of (n_samples, n_genes), which may hold NaN, and scales them in place.

    ``step`` is as `one_read` gives it, before any gene is dropped.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_genes)
    depth : ndarray of shape (n_samples,)
        With a mean of 1.
    level : ndarray of shape (n_genes,)
        Each gene's mean at a depth of 1.
    offset : ndarray of shape (n_genes,)
        What is added to the values before a log: half a count, as in limma's voom.
    guides : ndarray
        Genes that are often expressed, spread evenly over their levels. Samples are judged by them.
    """

    def __init__(self, values: np.ndarray, step: float) -> None:
        positive = values > 0
        often = positive.mean(axis=0)
        candidates = np.flatnonzero((often > 0) & (often >= min(0.5, np.quantile(often, 0.75))))
        # Genes that tie are taken together, and counts hardly ever tie in the sums of their roots.
        size = sum(np.sqrt(np.nan_to_num(row[candidates])) for row in values)
        picks = np.linspace(0, candidates.size - 1, min(candidates.size, _MOST_GUIDES)).round().astype(int)
        self.guides = candidates[np.isin(size, np.sort(size)[picks])]

        self.depth, guides = np.ones(len(values)), values[:, self.guides]
        for _ in range(2):
            self.depth = depths(guides / np.nanmean(guides / self.depth[:, None], axis=0))
        self.depth /= self.depth.mean()

        values /= self.depth[:, None]
        self.level = values.sum(axis=0, where=~np.isnan(values)) / (~np.isnan(values)).sum(axis=0)
        values /= self.level
        self.values = values
        self.offset = np.maximum(step / 2 / self.level, _LEAST_OFFSET * (step > 0))

    def logs(self, genes: np.ndarray | slice) -> np.ndarray:
        """The logs of some genes, as (n_genes, n_samples)."""
        return np.log(self.values[:, genes].T + self.offset[genes, None], order="C")


def one_read(values: np.ndarray) -> float:
    """What a read is worth in a table, or 0 if it has no zeros.

    In counts it is the least value. The least TPM is far less, so there it goes by where zeros are common.
    """
    n_zeros, n_positive = (values == 0).sum(axis=0), (values > 0).sum(axis=0)
    if not (n_zeros.any() and n_positive.any()):
        return 0.0
    least, seen = np.min(values, where=values > 0, initial=np.inf), n_positive > 0
    if all(
        np.allclose(row, np.round(row / least) * least, rtol=0, atol=least / 100, equal_nan=True)
        for row in values
    ):
        return float(least)
    means = values.sum(axis=0, where=values > 0)[seen] / n_positive[seen]
    levels, which = np.unique(means, return_inverse=True)
    zeros, totals = (np.bincount(which, counts[seen]) for counts in (n_zeros, n_zeros + n_positive))
    often = isotonic_regression(zeros / totals, weights=totals, increasing=False).x >= _OFTEN_ZERO
    # Zeros among the highest genes stand for values that are missing, and say nothing of reads.
    return float(max(min(levels[often].max(initial=0), np.quantile(means, 0.75)) / _READS_THEN, least))


def depths(ratios: np.ndarray) -> np.ndarray:
    """Each sample's mean ratio to some genes' levels, with a bound on what one gene can add."""
    depth, n_measured = np.ones(len(ratios)), np.isfinite(ratios).sum(axis=1).clip(1)
    for limit in (np.inf, _MOST_RATIO, _MOST_RATIO) if ratios.shape[1] >= FEWEST_GENES_FOR_DEPTH else ():
        depth *= np.maximum(np.nansum(np.minimum(ratios / depth[:, None], limit), axis=1) / n_measured, 1e-6)
    return depth

"""A cohort as the model reads it: at equal depth, with each gene in units of its own level."""

import numpy as np

FEWEST_GENES_FOR_DEPTH = 10
_MOST_GUIDES = 2000
_MOST_RATIO = 4  # to its level, with which a gene counts towards a sample's depth
_LEAST_OFFSET = 1e-3  # of a gene's level, if the table has zeros


class Cohort:
    """Takes over the values of (n_samples, n_genes), which may hold NaN, and scales them in place.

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

    def __init__(self, values: np.ndarray) -> None:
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

        step = np.min(values, where=positive, initial=np.inf) if (values == 0).any() else 0.0
        values /= self.depth[:, None]
        self.level = values.sum(axis=0, where=~np.isnan(values)) / (~np.isnan(values)).sum(axis=0)
        values /= self.level
        self.values = values
        self.offset = np.maximum(step / 2 / self.level, _LEAST_OFFSET * (step > 0))

    def logs(self, genes: np.ndarray | slice) -> np.ndarray:
        """The logs of some genes, as (n_genes, n_samples)."""
        return np.log(self.values[:, genes].T + self.offset[genes, None], order="C")


def depths(ratios: np.ndarray) -> np.ndarray:
    """Each sample's mean ratio to some genes' levels, with a bound on what one gene can add."""
    depth, n_measured = np.ones(len(ratios)), np.isfinite(ratios).sum(axis=1).clip(1)
    for limit in (np.inf, _MOST_RATIO, _MOST_RATIO) if ratios.shape[1] >= FEWEST_GENES_FOR_DEPTH else ():
        depth *= np.maximum(np.nansum(np.minimum(ratios / depth[:, None], limit), axis=1) / n_measured, 1e-6)
    return depth

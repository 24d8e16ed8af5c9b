"""A first look at a cohort: each sample's depth, each gene's level, and how noise falls with the level."""

import numpy as np
from scipy.optimize import nnls

from skdeconv._solvers.guards import NEGLIGIBLE

FEWEST_GENES_FOR_DEPTH = 10
_LEAST_PSEUDOCOUNT = 0.02  # of the gene's level
_MOST_GUIDES = 2000
_GENES_AT_ONCE = 1000
_HIGH, _MOST_OVER_HIGH = 0.9, 3  # a value counts for at most three times the gene's ninth decile
_MOST_RATIO = 4  # to its level, with which a gene counts towards a sample's depth


def gene_blocks(n_genes: int) -> list[slice]:
    """Work on these in turn makes no copy of a whole cohort."""
    return [slice(start, start + _GENES_AT_ONCE) for start in range(0, n_genes, _GENES_AT_ONCE)]


def choose_guides(X: np.ndarray) -> np.ndarray:
    """Genes that are often expressed, spread evenly over their levels. Their order in X plays no part."""
    expressed = (X > 0).mean(axis=0)
    candidates = np.flatnonzero((expressed > 0) & (expressed >= min(0.5, np.quantile(expressed, 0.75))))
    # Counts tie often in their sums, and hardly ever in the sums of their roots.
    size = sum(np.sqrt(np.nan_to_num(row[candidates])) for row in X)
    picks = np.linspace(0, candidates.size - 1, min(candidates.size, _MOST_GUIDES)).round().astype(int)
    return candidates[np.argsort(size)[picks]]


def levels(X: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Each gene's mean at a depth of 1, with values far above its highest tenth drawn in."""
    means = []
    for genes in gene_blocks(X.shape[1]):
        block = X[:, genes] / depth[:, None]
        ordered, n_measured = np.sort(block, axis=0), (~np.isnan(block)).sum(axis=0)
        limit = _MOST_OVER_HIGH * ordered[(_HIGH * (n_measured - 1)).astype(int), np.arange(block.shape[1])]
        means.append(np.nanmean(np.minimum(block, np.where(limit > 0, limit, np.inf)), axis=0))
    return np.concatenate(means)


def weighted_means(X: np.ndarray, depth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each gene's mean at a depth of 1, where it is measured, for each row of ``weights``."""
    means = []
    for genes in gene_blocks(X.shape[1]):
        measured = ~np.isnan(X[:, genes])
        means.append(
            (weights / depth) @ np.where(measured, X[:, genes], 0) / (weights @ measured + NEGLIGIBLE)
        )
    return np.concatenate(means, axis=-1)


def depths(X: np.ndarray) -> np.ndarray:
    """Each sample's mean ratio to the genes' levels; the second pass bounds what one gene can add."""
    X, depth = X[:, choose_guides(X)], np.ones(len(X))
    if X.shape[1] < FEWEST_GENES_FOR_DEPTH:
        return depth
    for limit in np.inf, _MOST_RATIO:
        ratios = np.minimum(X / depth[:, None] / levels(X, depth), limit)
        depth *= np.maximum(np.nansum(ratios, axis=1) / np.maximum(np.isfinite(ratios).sum(axis=1), 1), 1e-6)
    return depth / depth.mean()


def pseudocounts(X: np.ndarray, depth: np.ndarray, level: np.ndarray, guides: np.ndarray) -> np.ndarray:
    """For each gene, in units of its ``level``, the expression below which its noise is mostly counting."""
    return _counting_level(X[:, guides] / depth[:, None], level[guides]) / level + _LEAST_PSEUDOCOUNT


def _counting_level(X: np.ndarray, level: np.ndarray) -> float:
    """The expression at which counting noise equals proportional noise, from samples of equal depth.

    It is b / a, where ``a + b / level`` fits the squared coefficient of variation of the quieter genes.
    """
    variation = np.nanvar(X / level, axis=0) + 1e-9
    bins = np.array_split(np.argsort(level), min(max(level.size // 10, 1), 10))
    inverse_levels = np.median(level) / np.array([np.median(level[own]) for own in bins])
    quiet = np.array([np.quantile(variation[own], 0.25) for own in bins])
    columns = np.column_stack([1 / quiet, inverse_levels / quiet])
    proportional, counting = nnls(columns, np.ones(len(bins)))[0]
    return float(counting * np.median(level) / max(proportional, 0.01))

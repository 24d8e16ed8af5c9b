"""Put a contrast's expression in the form that the default model reads."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from skdeconv._solvers.anchor import content_in
from skdeconv._solvers.mixture import FLOOR, Genes, Samples
from skdeconv.differential._design import Contrast

FEWEST_GENES_FOR_DEPTH = 10
_MOST_GUIDES = 2000
_GENES_AT_ONCE = 1000


@dataclass(frozen=True)
class Prepared:
    """One row for each subject and group.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_genes)
    samples : Samples
    level : ndarray of shape (n_genes,)
        Each gene's mean at the average depth.
    guides : ndarray
        The genes from which the samples are learned.
    pseudocount : float
        The expression at which counting noise equals proportional noise.
    correlation : ndarray of shape (n_genes,)
        Between the two samples of a subject.
    """

    X: np.ndarray
    samples: Samples
    level: np.ndarray
    guides: np.ndarray
    pseudocount: float
    correlation: np.ndarray

    def genes(self, which: np.ndarray | slice) -> Genes:
        level, samples = self.level[which], self.samples
        flat = np.zeros((level.size, samples.terms.shape[1] + 2 * samples.fractions.shape[1]))
        values = np.divide(self.X[:, which].T, level[:, None], order="C")
        return Genes(values, self.pseudocount / level + FLOOR, self.correlation[which], flat)


def prepare(X: np.ndarray, W: np.ndarray, contrast: Contrast) -> Prepared:
    """Estimate depth and counting noise roughly, and average the repeats of a subject within a group."""
    guides = _choose_guides(X)
    depth = _depths(X[:, guides]) if guides.size >= FEWEST_GENES_FOR_DEPTH else np.ones(len(X))
    W = np.maximum(W, 1e-9)  # a type may be absent from one contrast of several
    W, covariates = W / W.sum(axis=1, keepdims=True), contrast.covariates
    depth /= (W @ content_in(depth, W, contrast.case - contrast.case.mean())).clip(0.2, 5)
    units, unit_of = np.unique(2 * contrast.subjects + contrast.case, return_inverse=True)
    if units.size < len(X):
        # A mean of mixtures is the mixture at the mean fractions, and subjects are independent.
        adder = sparse.csr_array((np.ones(len(X)), (unit_of, np.arange(len(X)))))
        repeats, total = adder.sum(axis=1)[:, None], adder @ depth
        with np.errstate(invalid="ignore"):
            X = adder.multiply(1 / depth) @ np.nan_to_num(X) / (adder @ ~np.isnan(X))
        depth = total / total.mean()
        X, W, covariates = X * depth[:, None], adder @ W / repeats, adder @ covariates / repeats
        row_of = np.arange(units.size)
    else:
        row_of = np.argsort(unit_of)
    case = np.empty(units.size)
    case[row_of] = units % 2
    paired = np.flatnonzero(np.diff(units // 2) == 0)
    pairs = np.column_stack([row_of[paired], row_of[paired + 1]])

    blocks = np.array_split(X, -(-X.shape[1] // _GENES_AT_ONCE), axis=1)
    level = np.concatenate([_levels(block / depth[:, None]) for block in blocks])
    flat = np.full(covariates.shape[1], 1e-3)
    samples = Samples(W, case - case.mean(), depth, covariates, flat, np.ones((2, units.size)), pairs)
    pseudocount = _pseudocount(X[:, guides] / depth[:, None], level[guides])
    return Prepared(X, samples, level, guides, pseudocount, np.zeros(level.size))


def _choose_guides(X: np.ndarray) -> np.ndarray:
    """Genes that are often expressed, spread evenly over their levels. Their order in X plays no part."""
    expressed = (X > 0).mean(axis=0)
    candidates = np.flatnonzero(expressed >= min(0.5, np.quantile(expressed, 0.75)))
    # Counts tie often in their sums, and hardly ever in the sums of their roots.
    size = sum(np.sqrt(np.nan_to_num(row[candidates])) for row in X)
    picks = np.linspace(0, candidates.size - 1, min(candidates.size, _MOST_GUIDES)).round().astype(int)
    return candidates[np.argsort(size)[picks]]


def _levels(X: np.ndarray) -> np.ndarray:
    """Each gene's mean, with values far above its highest tenth drawn in."""
    ordered, n_measured = np.sort(X, axis=0), (~np.isnan(X)).sum(axis=0)
    limit = 3 * ordered[(0.9 * (n_measured - 1)).astype(int), np.arange(X.shape[1])]
    return np.nanmean(np.minimum(X, np.where(limit > 0, limit, np.inf)), axis=0)


def _depths(X: np.ndarray) -> np.ndarray:
    """Each sample's mean ratio to the genes' levels; the second pass bounds what one gene can add."""
    depth = np.ones(len(X))
    for limit in np.inf, 4:
        ratios = np.minimum(X / depth[:, None] / _levels(X / depth[:, None]), limit)
        depth *= np.maximum(np.nansum(ratios, axis=1) / np.maximum(np.isfinite(ratios).sum(axis=1), 1), 1e-6)
    return depth / depth.mean()


def _pseudocount(X: np.ndarray, level: np.ndarray) -> float:
    """Fit the quieter genes' squared coefficient of variation by ``a + b / level``, and return b / a."""
    variation = np.nanvar(X / level, axis=0) + 1e-9
    bins = np.array_split(np.argsort(level), min(max(level.size // 10, 1), 10))
    columns = np.array(
        [
            np.array([1, np.median(level) / np.median(level[b])]) / np.quantile(variation[b], 0.25)
            for b in bins
        ]
    )
    proportional, counting = nnls(columns, np.ones(len(bins)))[0]
    return float(counting * np.median(level) / max(proportional, 0.01))

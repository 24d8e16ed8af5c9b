"""Fit the default model: first the samples, from the guide genes, and then every gene."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skdeconv._solvers.amounts import smooth_fractions
from skdeconv._solvers.guards import TINY
from skdeconv._solvers.latent import FIRST_VARIANCE, learn_samples
from skdeconv._solvers.mixture import Fits, Genes, Samples, fit_genes, mean_shares
from skdeconv.differential._blocks import in_blocks
from skdeconv.differential._prepare import Prepared
from skdeconv.differential._sources import Sources
from skdeconv.exceptions import DataWarning

_FEWEST_GENES, _GENES_FOR_A_TYPE = 50, 5  # from which to correct the fractions
_STEPS = 4
_CLEAR, _FEWEST_CLEAR = 4.0, 5  # the t of a clear change, and how many are needed to judge their dependence


class Scatter(NamedTuple):
    """What is kept of the genes' samples once they have been fitted.

    Attributes
    ----------
    deciding : ndarray of shape (n_genes,)
        The variance of the samples that decide its shift, over that of all.
    means : ndarray of shape (n_genes, 2)
        Its bulk in the controls and in the cases, at equal depth and equal covariates.
    shares : ndarray of shape (n_genes, 2, n_sources + 1)
        Each source's share of it in the controls and in the cases, had nothing changed.
    n_clear : ndarray of shape (n_blocks,)
        The genes that clearly moved.
    shared : ndarray of shape (n_blocks, n_samples)
        The sum of their residuals, each scaled to a length of 1 and turned to the sign of its shift.
    """

    deciding: np.ndarray
    means: np.ndarray
    shares: np.ndarray
    n_clear: np.ndarray
    shared: np.ndarray

    def dependence(self) -> float:
        """The mean correlation between the residuals of the genes that moved.

        It is near 0 if each gene is a witness of its own. It is high if they all follow one thing that the
        model lacks, such as how sick each patient is, or the number of some unknown cell.
        """
        n, total = self.n_clear.sum(), self.shared.sum(axis=0)
        return max(float(total @ total - n) / (n * (n - 1)), 0) if n >= _FEWEST_CLEAR else 0.0


def fit_all(data: Prepared, sources: Sources, n_jobs: int | None) -> tuple[Prepared, Fits, Scatter]:
    """The data with its samples corrected, and the fits of all its genes."""
    samples, typical = data.samples, FIRST_VARIANCE
    needed = max(_FEWEST_GENES, _GENES_FOR_A_TYPE * sources.given.sum())
    if data.guides.size >= needed:
        guides, from_markers = data.genes.take(data.guides), sources.profiles is not None
        if not from_markers:
            smooth = smooth_fractions(guides.values / samples.depth, samples.fractions)
            samples = replace(samples, fractions=smooth)
        fit = partial(_fit_blocks, fit_genes, n_jobs)
        samples, typical = learn_samples(guides, samples, fit, from_markers=from_markers)
    else:
        cause = (
            f"Only {data.guides.size} genes are well expressed, and {needed} are needed to correct the "
            "fractions, so their errors can pass for changes. Give all the genes that were measured."
        )
        warnings.warn(DataWarning(cause), stacklevel=5)
    fits, scatter = _fit_blocks(_fit_and_summarise, n_jobs, data.genes, samples, typical, _STEPS)
    return replace(data, samples=samples), fits, scatter


def _fit_blocks(
    fit: Callable[..., Any], n_jobs: int | None, genes: Genes, samples: Samples, typical: float, n_steps: int
) -> Any:
    """What ``fit`` gives, which is a pair of tuples of arrays, joined over the blocks."""
    n_columns = 2 * genes.prior.shape[1] + samples.covariates.shape[1]
    per_sample = n_columns if samples.repeated else 1  # only pairing needs the derivatives written out
    width = max(samples.side.size * per_sample, n_columns**2)
    work = partial(fit, samples=samples, typical_variance=typical, n_steps=n_steps)
    blocks = in_blocks(work, genes.take, len(genes.values), width, n_jobs)
    return [
        type(parts[0])(*map(np.concatenate, zip(*parts, strict=True))) for parts in zip(*blocks, strict=True)
    ]


def _fit_and_summarise(
    genes: Genes, samples: Samples, typical_variance: float, n_steps: int
) -> tuple[Fits, Scatter]:
    fits, residuals = fit_genes(genes, samples, typical_variance, n_steps)
    scaled = np.sqrt(residuals.weights) * residuals.values
    deciding = scaled**2 @ samples.leverage / ((scaled**2).mean(axis=1) + TINY)

    even = np.nan_to_num(genes.values) / samples.depth / np.exp(fits.offsets @ samples.covariates.T)
    means = even @ samples.groups.T / np.maximum(~np.isnan(genes.values) @ samples.groups.T, 1e-9)
    shares = np.stack([mean_shares(fits.profile, samples.amounts, each) for each in samples.groups], axis=1)

    shift, spread = fits.shift()
    clear = shift**2 > _CLEAR**2 * spread * fits.squares / fits.df
    turns = np.sign(shift[clear]) / (np.linalg.norm(scaled[clear], axis=1) + TINY)
    return fits, Scatter(deciding, means, shares, np.array([clear.sum()]), (turns @ scaled[clear])[None])

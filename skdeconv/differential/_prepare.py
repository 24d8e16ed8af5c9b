"""Put a contrast's expression, and what the basis expects of it, in the form that the default model reads."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skdeconv._solvers.mixture import Genes, Samples
from skdeconv.differential._depth import (
    choose_guides,
    depths,
    gene_blocks,
    levels,
    pseudocounts,
    weighted_means,
)
from skdeconv.differential._design import Contrast
from skdeconv.differential._expectation import Expectation, expect, expect_nothing
from skdeconv.differential._shares import closed, lifted
from skdeconv.differential._sources import Sources


@dataclass(frozen=True)
class Prepared:
    """A contrast, with one sample for each subject and outcome.

    Attributes
    ----------
    genes : Genes
    samples : Samples
    level : ndarray of shape (n_genes,)
        The unit of each gene: its mean at the average depth.
    resolution : float
        The step to which the expression is rounded, if it has zeros; else 0.
    guides : ndarray
        The genes from which the samples are learned.
    expected : Expectation
    """

    genes: Genes
    samples: Samples
    level: np.ndarray
    resolution: float
    guides: np.ndarray
    expected: Expectation


def prepare(X: np.ndarray, sources: Sources, contrast: Contrast) -> Prepared:
    """X is (n_samples, n_genes), and ``sources`` has the fractions of the same samples."""
    resolution = float(np.min(X, where=X > 0, initial=np.inf)) if (X == 0).any() else 0.0
    X, samples = _average_repeats(X, closed(lifted(sources.fractions)), contrast)
    level, guides = levels(X, samples.depth), choose_guides(X)
    pseudocount = pseudocounts(X, samples.depth, level, guides)
    in_controls, in_cases = weighted_means(X, samples.depth, samples.groups)
    if sources.profiles is None:
        expected = expect_nothing(level.size, len(sources.names))
    else:
        usual = samples.groups[0] @ samples.fractions
        expected = expect(sources.profiles, in_controls, usual, sources.given, sources.remainder)
    # With no reference, a change is measured from the lower side: any source can cause a rise of any size.
    origin = (in_cases < in_controls) & ~expected.known

    X /= level
    genes = Genes(X.T, pseudocount, origin.astype(float), expected.prior, expected.prior_variance)
    return Prepared(genes, samples, level, resolution, guides, expected)


def _average_repeats(X: np.ndarray, fractions: np.ndarray, contrast: Contrast) -> tuple[np.ndarray, Samples]:
    """A mean of mixtures is the mixture at the mean fractions, and repeats are no independent evidence."""
    keys, row_of = np.unique(np.column_stack([contrast.subjects, contrast.side]), axis=0, return_inverse=True)
    adder = sparse.csr_array((np.ones(len(X)), (row_of.ravel(), np.arange(len(X)))))
    repeats, own_depth = adder.sum(axis=1)[:, None], depths(X)
    depth = adder @ own_depth
    depth /= depth.mean()
    means = np.empty((len(keys), X.shape[1]), order="F")  # each gene's values then lie together
    for genes in gene_blocks(X.shape[1]):
        measured = ~np.isnan(X[:, genes])
        even = np.where(measured, X[:, genes] / own_depth[:, None], 0)
        with np.errstate(invalid="ignore"):
            means[:, genes] = adder @ even / (adder @ measured) * depth[:, None]
    fractions, covariates = adder @ fractions / repeats, adder @ contrast.covariates / repeats
    subjects, side = keys.T
    return means, Samples(fractions, depth, side, covariates, np.ones(depth.size), subjects.astype(int))

"""Put a contrast's expression, and what the basis expects of it, in the form that the default model reads."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from skdeconv._solvers.mixture import Genes, Samples
from skdeconv.differential._depth import choose_guides, counting_level, depths, levels
from skdeconv.differential._design import Contrast
from skdeconv.differential._sources import Sources, top_markers

_LEAST_FRACTION = 0.05  # of the type's mean: a count of 0 does not mean that there are no such cells
_LEAST_PSEUDOCOUNT = 0.02  # of the gene's level
# Standard deviations of a source's log expression: around a reference's, and around the gene's mean.
_REFERENCE_DOUBT, _UNGIVEN_DOUBT, _BLIND_DOUBT = 0.5, 1.0, 1.2
_AMBIENT = 0.02  # of a gene's bulk level: a reference cannot show that a type has less
_BACKGROUND_SHARE = 0.05
# Of the reference's mean expression: about half a transcript in a million, and about five.
_DETECTION_LIMIT, _SURELY_DETECTED = 0.012, 0.15
_PLATFORM_RATIO = 4.5  # a gene can be this much higher on another platform; any more is from other cells
_SWITCHED_ON = 0.15  # of the highest counted type's level
_NOISY_GENES = 0.7  # the quantile of the pseudo-counts above which a gene is too noisy for a marker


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
    markers : ndarray of bool, of shape (n_guides,)
    known : ndarray of bool, of shape (n_genes,)
        Whether the basis has the gene.
    expressed : ndarray of shape (n_genes, n_sources + 1)
        From 0 to 1, how far each source and the background have the gene switched on. It is 1 if unknown.
    unexplained : ndarray of shape (n_genes,)
        The share of the controls' bulk that the basis does not account for.
    """

    genes: Genes
    samples: Samples
    level: np.ndarray
    resolution: float
    guides: np.ndarray
    markers: np.ndarray
    known: np.ndarray
    expressed: np.ndarray
    unexplained: np.ndarray


def prepare(X: np.ndarray, sources: Sources, contrast: Contrast) -> Prepared:
    """X is (n_samples, n_genes), and ``sources`` has the fractions of the same samples."""
    resolution = float(np.min(X, where=X > 0, initial=np.inf)) if (X == 0).any() else 0.0
    fractions = np.hypot(sources.fractions, _LEAST_FRACTION * sources.fractions.mean(axis=0))
    X, samples = _average_repeats(X, fractions / fractions.sum(axis=1, keepdims=True), contrast)
    level, guides = levels(X, samples.depth), choose_guides(X)
    pseudocount = counting_level(X[:, guides] / samples.depth[:, None], level[guides]) / level

    n_genes, n_sources = level.size, len(sources.names)
    prior = np.tile(np.log(np.append(np.ones(n_sources), _BACKGROUND_SHARE)), (n_genes, 1))
    values = np.divide(X.T, level[:, None], order="C")
    # With no reference, a change is measured from the lower side: any source can cause a rise of any size.
    low, high = samples.groups @ np.sqrt(np.nan_to_num(values / samples.depth, nan=1)).T
    genes = Genes(
        values,
        pseudocount + _LEAST_PSEUDOCOUNT,
        (high < low).astype(float),
        prior,
        np.full(prior.shape, _BLIND_DOUBT**2),
    )
    nothing = np.zeros(n_genes, dtype=bool), np.ones(prior.shape), np.zeros(n_genes)
    blind = Prepared(genes, samples, level, resolution, guides, np.zeros(guides.size, dtype=bool), *nothing)
    return (
        blind
        if sources.profiles is None
        else _inform(blind, sources.profiles, sources.given, sources.remainder)
    )


def _average_repeats(X: np.ndarray, fractions: np.ndarray, contrast: Contrast) -> tuple[np.ndarray, Samples]:
    """A mean of mixtures is the mixture at the mean fractions, and repeats are no independent evidence."""
    keys, row_of = np.unique(np.column_stack([contrast.subjects, contrast.side]), axis=0, return_inverse=True)
    adder = sparse.csr_array((np.ones(len(X)), (row_of.ravel(), np.arange(len(X)))))
    repeats, own_depth = adder.sum(axis=1)[:, None], depths(X)
    depth = adder @ own_depth
    depth /= depth.mean()
    with np.errstate(invalid="ignore"):
        X = adder @ np.nan_to_num(X / own_depth[:, None]) / (adder @ ~np.isnan(X))
    X *= depth[:, None]
    fractions, covariates = adder @ fractions / repeats, adder @ contrast.covariates / repeats
    return X, Samples(fractions, depth, keys[:, 1], covariates, np.ones(depth.size), keys[:, 0].astype(int))


def _inform(data: Prepared, profiles: np.ndarray, given: np.ndarray, remainder: int | None) -> Prepared:
    """Centre the prior of the genes that the basis has on its profiles."""
    genes, samples = data.genes, data.samples
    known = ~np.isnan(profiles).any(axis=1)
    reference = profiles[known] / profiles[known].mean()
    controls = samples.groups[0]
    fractions = controls @ samples.fractions
    expected = reference @ fractions + _DETECTION_LIMIT / 50
    observed = data.level[known] * (
        np.nan_to_num(genes.values[known], nan=1) @ (controls / samples.depth) + 1e-6
    )
    high = expected >= np.median(expected)
    observed /= np.exp(np.median(np.log(observed / expected)[high]))

    # What the types cannot account for goes to the background: other cells, or an array's own signal.
    excess = np.maximum(observed - _PLATFORM_RATIO * expected, 0)
    doubt = np.where(np.append(given, False), _REFERENCE_DOUBT, _UNGIVEN_DOUBT)
    if remainder is not None:  # it has no true profile, so it takes up whatever the others leave
        left = np.maximum(observed - expected, 0)
        reference[:, remainder] += left / fractions[remainder]
        expected, excess, doubt[remainder] = expected + left, 0 * excess, _BLIND_DOUBT
    background = _BACKGROUND_SHARE * expected + _DETECTION_LIMIT + excess
    prior = np.column_stack([reference + _AMBIENT * expected[:, None], background])
    genes.prior[known] = np.log(prior / expected[:, None])
    genes.prior_variance[known] = doubt**2
    genes.origin[known] = 0
    enough = np.maximum(_SWITCHED_ON * reference[:, given].max(axis=1, keepdims=True), _SURELY_DETECTED)
    data.expressed[known, :-1] = np.minimum(reference / enough, 1) ** 2
    data.unexplained[known] = 1 - np.minimum(expected / observed, 0.9)

    quiet = genes.pseudocount[known] <= np.quantile(genes.pseudocount[known], _NOISY_GENES)
    shares = prior[:, :-1] * fractions / (prior @ np.append(fractions, 1))[:, None]
    markers = np.flatnonzero(known)[quiet][top_markers(shares[quiet]).any(axis=1)]
    guides = np.union1d(data.guides, markers)
    return replace(data, guides=guides, markers=np.isin(guides, markers), known=known)

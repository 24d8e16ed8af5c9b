"""Fit genes to a mixture of cell types whose expression differs between two groups.

The mean of gene g in sample i is ``depth_i * exp(terms_i . b_g) * sum_k W_ik (h_gk + side_i d_gk)``, in units
of the gene's level. Arrays are genes x samples.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skdeconv._solvers.ridge import RidgeFits, fit_ridges

FLOOR = 0.02  # of the gene's level: the least mean, and the least pseudo-count
_OUTLIER = 3.0  # standard deviations
_BIOLOGICAL = 0.7  # the share of the variance that is taken to arise within the types
_PROFILE_VARIANCE, _CHANGE_VARIANCE = 2.0, 16.0  # vague priors, each over the type's mean fraction
_WORKING_CHANGE_VARIANCE = 0.15  # a tight prior while weights are set, so that they do not follow noise
_BEND_VARIANCE = 0.5
_SETTLED, _MOST_STEPS = 0.3, 8


@dataclass(frozen=True)
class Samples:
    """What all genes share.

    Attributes
    ----------
    fractions : ndarray of shape (n_samples, n_types)
    side : ndarray of shape (n_samples,)
        1 for a case and 0 for a control, less the mean of that.
    depth : ndarray of shape (n_samples,)
    terms : ndarray of shape (n_samples, n_terms)
        Covariates, then hidden factors.
    penalties : ndarray of shape (n_terms,)
    noise : ndarray of shape (2, n_samples)
        Multipliers of each sample's proportional variance and of its counting variance.
    pairs : ndarray of shape (n_pairs, 2)
        The two samples of each subject who is in both groups.
    """

    fractions: np.ndarray
    side: np.ndarray
    depth: np.ndarray
    terms: np.ndarray
    penalties: np.ndarray
    noise: np.ndarray
    pairs: np.ndarray

    @property
    def mixing(self) -> np.ndarray:
        """The columns that multiply h and d."""
        return np.hstack([self.fractions, self.side[:, None] * self.fractions])


class Genes(NamedTuple):
    """Genes in units of their level, and the state of their fits.

    Attributes
    ----------
    values : ndarray of shape (n_genes, n_samples)
        NaN where not measured.
    pseudocount : ndarray of shape (n_genes,)
        The mean at which counting noise equals proportional noise.
    correlation : ndarray of shape (n_genes,)
        Between the two samples of a subject.
    coefficients : ndarray of shape (n_genes, n_terms + 2 * n_types)
        b, h - 1 and d.
    """

    values: np.ndarray
    pseudocount: np.ndarray
    correlation: np.ndarray
    coefficients: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Genes":
        return Genes(*(field[rows] for field in self))


class Linearised:
    """The model around the genes' present coefficients: one Gauss-Newton step is a ridge regression."""

    def __init__(self, genes: Genes, samples: Samples, *, robust: bool = True) -> None:
        self.genes, self.samples = genes, samples
        W, n_terms = samples.fractions, samples.terms.shape[1]
        offsets = genes.coefficients[:, :n_terms] @ samples.terms.T
        mixed = np.maximum(1 + genes.coefficients[:, n_terms:] @ samples.mixing.T, FLOOR)
        self.scales = 1 / mixed
        means = mixed * np.exp(offsets.clip(-5, 5)) * samples.depth
        pseudocount = genes.pseudocount[:, None]
        counting = pseudocount / means
        # With this pseudo-count the log's bias is the same at any depth, to second order.
        residuals = (1 + counting) * np.log((genes.values + pseudocount) / (means + pseudocount))
        self.measured = ~np.isnan(residuals)
        residuals[~self.measured] = 0
        self.responses = residuals + offsets + 1 - self.scales

        # Types vary independently, so a sample is noisiest where one type gives most of the gene.
        profiles = np.maximum(1 + genes.coefficients[:, n_terms : n_terms + W.shape[1]], 0) + 0.2
        unchanged = profiles @ W.T
        dominance = profiles**2 @ W.T**2 / unchanged**2
        dominance *= _BIOLOGICAL / dominance.mean(axis=1, keepdims=True)
        # Arrays saturate, and a bent response would pass for a change wherever composition differs.
        self.bend = np.log(unchanged / unchanged.mean(axis=1, keepdims=True)) ** 2
        self.counting = counting * samples.noise[1]
        self.variances = (dominance + (1 - _BIOLOGICAL)) * samples.noise[0] + self.counting
        self.weights = self.measured / self.variances

        squares, self.n_measured = self.weights * residuals**2, self.measured.sum(axis=1)
        spread = squares.sum(axis=1) / self.n_measured
        if robust:
            for _ in range(2):
                spread = np.minimum(squares, _OUTLIER**2 * spread[:, None]).sum(axis=1) / self.n_measured
            spread = 1.3 * spread  # for the degrees of freedom that the fit has used
            self.weights /= np.maximum(squares / (_OUTLIER**2 * spread[:, None] + 1e-8), 1)
        self.spread = spread + 1e-8

    def solve(self, *, working: bool) -> tuple[RidgeFits, np.ndarray]:
        """The fits and their penalties, with the working or the vague prior on d. The bend comes first."""
        samples, shares = self.samples, self.samples.fractions.mean(axis=0)
        changes = np.full(shares.size, 1 / _WORKING_CHANGE_VARIANCE) if working else shares / _CHANGE_VARIANCE
        penalties = np.outer(
            self.spread, np.concatenate([samples.penalties, shares / _PROFILE_VARIANCE, changes])
        )
        penalties[:, : samples.penalties.size] = samples.penalties
        penalties = np.column_stack([self.spread / _BEND_VARIANCE, penalties])
        design = self.bend, samples.terms, samples.mixing, self.scales
        pairing = samples.pairs, self.genes.correlation
        return fit_ridges(self.responses, self.weights, *design, penalties, shares.size, *pairing), penalties

    def residuals(self, coefficients: np.ndarray) -> np.ndarray:
        bend, terms, mixing = np.hsplit(coefficients, [1, 1 + self.samples.terms.shape[1]])
        fitted = (
            bend * self.bend + terms @ self.samples.terms.T + (mixing @ self.samples.mixing.T) * self.scales
        )
        return self.responses - fitted


class Fits(NamedTuple):
    """What the tests need of each gene. Sums of squares and information are in units of its variance.

    Attributes
    ----------
    profile, profile_variance : ndarray of shape (n_genes, n_types)
        h, and its variance.
    information, score : ndarray
        Of d, as in ``RidgeFits``.
    explained, unexplained : ndarray of shape (n_genes,)
        The sum of squares that d can remove, and the rest.
    df : ndarray of shape (n_genes,)
    """

    profile: np.ndarray
    profile_variance: np.ndarray
    information: np.ndarray
    score: np.ndarray
    explained: np.ndarray
    unexplained: np.ndarray
    df: np.ndarray


def improve(genes: Genes, samples: Samples, *, robust: bool = True) -> Genes:
    """One Gauss-Newton step."""
    return genes._replace(
        coefficients=Linearised(genes, samples, robust=robust).solve(working=True)[0].full[:, 1:]
    )


def _settle(genes: Genes, samples: Samples) -> Genes:
    """Fit from a flat start, until a step changes no mean by much."""
    n_terms = samples.terms.shape[1]
    flat = np.zeros((len(genes.values), n_terms + samples.mixing.shape[1]))
    genes = improve(genes._replace(coefficients=flat), samples, robust=False)
    moving = np.arange(len(flat))
    for _ in range(_MOST_STEPS):
        before, after = genes.coefficients[moving], improve(genes.take(moving), samples).coefficients
        genes.coefficients[moving] = after
        old, new = (np.maximum(1 + c[:, n_terms:] @ samples.mixing.T, FLOOR) for c in (before, after))
        moving = moving[np.abs(np.log(new / old)).max(axis=1) > _SETTLED]
        if not moving.size:
            break
    return genes


def summarise(model: Linearised) -> tuple[Fits, RidgeFits, np.ndarray]:
    """The fit under vague priors: its summary, its coefficients, and its weighted residuals."""
    ridges, penalties = model.solve(working=False)
    n_types = ridges.score.shape[1]
    residuals = model.residuals(ridges.full) * np.sqrt(model.weights)
    first, second = (residuals[:, column] for column in model.samples.pairs.T)
    rho = model.genes.correlation[:, None] * (first * second != 0)
    whitening = ((second - rho * first) ** 2 / (1 - rho**2) - second**2).sum(axis=1)
    used = (1 - ridges.variances * penalties).sum(axis=1)
    fits = Fits(
        1 + ridges.full[:, -2 * n_types : -n_types],
        ridges.variances[:, -2 * n_types : -n_types],
        ridges.information,
        ridges.score,
        (ridges.score * ridges.full[:, -n_types:]).sum(axis=1),
        (residuals**2).sum(axis=1) + whitening,
        np.maximum(model.n_measured - used, 0.5),
    )
    return fits, ridges, residuals


def fits_of(genes: Genes, samples: Samples) -> Fits:
    """Fit the genes from a flat start."""
    return summarise(Linearised(_settle(genes, samples), samples))[0]


def residuals_of(genes: Genes, samples: Samples) -> np.ndarray:
    """The weighted residuals of that fit."""
    return summarise(Linearised(_settle(genes, samples), samples))[2]

"""Fit each gene as a mixture of sources, whose expression may change with an outcome.

The sources are the cell types and, last, a background that is the same in every sample. With the amounts w,
the profile h and the shares ``s_ik = w_ik h_k / (w_i . h)``, the mean of a gene in sample i is
``depth_i * (w_i . h) * exp((side_i - origin) * (s_i . change) + covariates_i . b)``.
Arrays have genes first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skdeconv._solvers.guards import NEGLIGIBLE
from skdeconv._solvers.jacobian import Jacobian
from skdeconv._solvers.subjects import (
    TYPICAL_CORRELATION,
    decorrelate,
    normal_equations,
    subject_correlations,
)

_VAGUE = 1e-2  # the precision of a coefficient that the data alone should decide
_CHANGE_VARIANCE = 1.0  # of one source's change around that of all, while the profile is fitted
_LEAST_DF = 0.5
_OUTLIER = 2.0  # standard deviations past which a residual loses weight, as in Huber's loss
_PRIOR_DF = 4.0  # the weight of the typical variance against a gene's own
_LONGEST_STEP, _LARGEST_LOG = 1.5, 8.0  # bounds that keep the first steps from overshooting


@dataclass(frozen=True)
class Samples:
    """What all genes share.

    Attributes
    ----------
    fractions : ndarray of shape (n_samples, n_types)
        Shares of the RNA.
    depth : ndarray of shape (n_samples,)
    side : ndarray of shape (n_samples,)
        The outcome: 0 for a control and 1 for a case.
    covariates : ndarray of shape (n_samples, n_columns)
    weights : ndarray of shape (n_samples,)
        Under 1 for a noisy sample.
    subjects : ndarray of shape (n_samples,)
        Numbered from 0, in rising order.
    """

    fractions: np.ndarray
    depth: np.ndarray
    side: np.ndarray
    covariates: np.ndarray
    weights: np.ndarray
    subjects: np.ndarray

    @property
    def amounts(self) -> np.ndarray:
        """The fractions, and a column of ones for the background."""
        return np.column_stack([self.fractions, np.ones(len(self.side))])

    @property
    def groups(self) -> np.ndarray:
        return group_weights(self.side)

    @property
    def leverage(self) -> np.ndarray:
        """Each sample's part in the estimate of a change. They sum to 1."""
        squares = (self.side - self.side.mean()) ** 2
        return squares / squares.sum()

    @property
    def repeated(self) -> float:
        """The share of the samples that come from a subject who has an earlier one."""
        return 1 - (self.subjects[-1] + 1) / self.subjects.size


class Genes(NamedTuple):
    """Genes, each in units of its mean.

    Attributes
    ----------
    values : ndarray of shape (n_genes, n_samples)
        NaN where not measured.
    pseudocount : ndarray of shape (n_genes,)
        The mean at which counting noise equals proportional noise.
    origin : ndarray of shape (n_genes,)
        The side, 0 or 1, on which the profile holds.
    prior, prior_variance : ndarray of shape (n_genes, n_sources)
        Of the log profile, whose overall level is left to the data.
    """

    values: np.ndarray
    pseudocount: np.ndarray
    origin: np.ndarray
    prior: np.ndarray
    prior_variance: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Genes":
        return Genes(*(field[rows] for field in self))


class Fits(NamedTuple):
    """The genes' fits. Information and score are for a noise variance of 1.

    Attributes
    ----------
    profile : ndarray of shape (n_genes, n_sources)
    profile_covariance : ndarray of shape (n_genes, n_sources, n_sources)
        Of its log.
    information : ndarray of shape (n_genes, n_sources, n_sources)
    score : ndarray of shape (n_genes, n_sources)
        With all else integrated out, twice the log-likelihood of a change d is
        ``2 score . d - d . information . d``.
    offsets : ndarray of shape (n_genes, n_columns)
        The covariates' coefficients.
    squares, df : ndarray of shape (n_genes,)
    """

    profile: np.ndarray
    profile_covariance: np.ndarray
    information: np.ndarray
    score: np.ndarray
    offsets: np.ndarray
    squares: np.ndarray
    df: np.ndarray

    def shift(self) -> tuple[np.ndarray, np.ndarray]:
        """The log change of all sources together, and its variance for a noise variance of 1."""
        information = np.maximum(self.information.sum(axis=(1, 2)), 1e-9)
        return self.score.sum(axis=1) / information, 1 / information


class Residuals(NamedTuple):
    """Arrays of shape (n_genes, n_samples): the log residuals, and the weights that they had in the fit."""

    values: np.ndarray
    weights: np.ndarray


def group_weights(side: np.ndarray) -> np.ndarray:
    """Two rows that sum to 1, and average the controls and the cases, or the low and the high outcomes."""
    centred = side - side.mean()
    weights = np.maximum([-centred, centred], 0)
    return weights / weights.sum(axis=1, keepdims=True)


def mean_shares(profile: np.ndarray, amounts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each source's share of each gene, averaged over the samples with ``weights``."""
    return profile * ((weights / (profile @ amounts.T)) @ amounts)


def contrast_precision(variances: np.ndarray) -> np.ndarray:
    """The precision of independent normals with these variances (last axis), plus a vague common level."""
    own = 1 / variances
    shared = own[..., :, None] * own[..., None, :] / (own.sum(axis=-1) + _VAGUE)[..., None, None]
    return own[..., None] * np.eye(own.shape[-1]) - shared


def fit_genes(
    genes: Genes, samples: Samples, typical_variance: float, n_steps: int
) -> tuple[Fits, Residuals]:
    """Take Gauss-Newton steps from the prior. Each is a weighted ridge regression for every gene."""
    n_samples, n_sources = samples.amounts.shape
    changes = slice(n_sources, 2 * n_sources)
    precision = _prior_precision(genes.prior_variance, samples.covariates.shape[1])
    coefficients = _start(genes, samples, precision.shape[1])
    variance = np.full(len(coefficients), typical_variance)
    correlation = np.full(len(coefficients), TYPICAL_CORRELATION)
    n_measured = np.isfinite(genes.values).sum(axis=1)

    for step in range(n_steps):
        jacobian, misfit, weights = _linearise(genes, samples, coefficients)
        if step:
            weights *= np.minimum(
                1, _OUTLIER * np.sqrt(variance[:, None] / (weights * misfit**2 + NEGLIGIBLE))
            )
        response = misfit + jacobian.times(coefficients)
        if samples.repeated:
            gram, right = normal_equations(
                jacobian.columns(), response, weights, samples.subjects, correlation
            )
        else:
            gram, right = jacobian.gram(weights), jacobian.project(weights * response)
        penalised = gram + precision * variance[:, None, None]
        solution = np.linalg.solve(penalised, right[..., None])[..., 0]
        coefficients += (solution - coefficients).clip(-_LONGEST_STEP, _LONGEST_STEP)

        residuals = response - jacobian.times(solution)
        scaled = residuals * np.sqrt(weights)
        squares = (decorrelate(scaled[:, None], samples.subjects, correlation) ** 2).sum(axis=(1, 2))
        if step < n_steps - 1:
            rough_df = np.maximum(n_measured - samples.covariates.shape[1] - min(n_sources, n_samples / 2), 1)
            variance = (squares + _PRIOR_DF * typical_variance) / (rough_df + _PRIOR_DF)
            if samples.repeated:
                correlation = subject_correlations(scaled, samples.subjects)

    inverse = np.linalg.inv(penalised)
    hat = inverse @ gram
    used = 2 * np.trace(hat, axis1=1, axis2=2) - (hat * hat.swapaxes(1, 2)).sum(axis=(1, 2))
    # The profile and the covariates are integrated out, which leaves the evidence on the changes.
    rest = np.r_[:n_sources, changes.stop : gram.shape[1]]
    crossed = gram[:, rest, changes]
    solved = np.linalg.solve(penalised[:, rest[:, None], rest], np.dstack([crossed, right[:, rest]]))
    removed = crossed.swapaxes(1, 2) @ solved
    fits = Fits(
        profile=np.exp(genes.prior + coefficients[:, :n_sources]),
        profile_covariance=inverse[:, :n_sources, :n_sources] * variance[:, None, None],
        information=gram[:, changes, changes] - removed[..., :-1],
        score=right[:, changes] - removed[..., -1],
        offsets=coefficients[:, changes.stop :],
        squares=squares,
        df=np.maximum(n_measured - used, _LEAST_DF),
    )
    return fits, Residuals(residuals, weights)


def _prior_precision(profile_variance: np.ndarray, n_covariates: int) -> np.ndarray:
    """Of the log profile less its prior, the sources' changes, and the covariates' effects."""
    n_genes, n_sources = profile_variance.shape
    changes = slice(n_sources, 2 * n_sources)
    precision = np.tile(_VAGUE * np.eye(2 * n_sources + n_covariates), (n_genes, 1, 1))
    precision[:, :n_sources, :n_sources] = contrast_precision(profile_variance)
    precision[:, changes, changes] = contrast_precision(np.full(n_sources, _CHANGE_VARIANCE))
    return precision


def _start(genes: Genes, samples: Samples, n_coefficients: int) -> np.ndarray:
    """The prior profile, with the level and the common change that a line through the log ratios gives."""
    n_sources = genes.prior.shape[1]
    floor = genes.pseudocount[:, None] / 3
    expected = np.exp(genes.prior) @ samples.amounts.T * samples.depth
    ratios = np.log((genes.values + floor) / (expected + floor))
    ratios[np.isnan(ratios)] = 0
    level, change = np.linalg.pinv(np.vander(samples.side, 2, increasing=True)) @ ratios.T
    coefficients = np.zeros((len(ratios), n_coefficients))
    coefficients[:, :n_sources] = (level + change * genes.origin)[:, None]
    coefficients[:, n_sources : 2 * n_sources] = change[:, None]
    return coefficients


def _linearise(
    genes: Genes, samples: Samples, coefficients: np.ndarray
) -> tuple[Jacobian, np.ndarray, np.ndarray]:
    """The jacobian, the log residuals and their weights."""
    amounts = samples.amounts
    n_sources = amounts.shape[1]
    profile = np.exp(genes.prior + coefficients[:, :n_sources])
    mixed = profile @ amounts.T
    jacobian = Jacobian(profile, mixed, samples.side - genes.origin[:, None], amounts, samples.covariates)

    beyond_profile = np.arange(coefficients.shape[1]) >= n_sources
    offsets = jacobian.times(coefficients * beyond_profile)
    means = mixed * np.exp(offsets.clip(-_LARGEST_LOG, _LARGEST_LOG)) * samples.depth
    misfit, weights = log_misfit(genes.values, means, genes.pseudocount)
    return jacobian, misfit, weights * samples.weights


def log_misfit(
    values: np.ndarray, means: np.ndarray, pseudocount: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Log residuals and their weights, which are lower where counts are few and 0 where values are NaN."""
    pseudocount = pseudocount[:, None]
    noise = 1 + pseudocount / means
    # With this pseudo-count, the bias of the log is the same at any depth, to second order.
    misfit = noise * np.log((values + pseudocount) / (means + pseudocount))
    measured = np.isfinite(misfit)
    return np.where(measured, misfit.clip(-_LARGEST_LOG, _LARGEST_LOG), 0), measured / noise

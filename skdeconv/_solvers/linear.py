"""One linear model for many genes, whose samples may repeat subjects. Arrays have genes first."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from skdeconv._solvers.guards import NEGLIGIBLE, TINY
from skdeconv._solvers.moderation import shrink_variances

_LEAST_LEFT = 0.05  # of the degrees of freedom, or of a variance


class Solution(NamedTuple):
    """A fit of several responses for each gene. The first of them is the gene's own.

    Attributes
    ----------
    effects, variances : ndarray of shape (n_genes, n_tested)
    between : ndarray of shape (n_genes, n_tested)
        The part of each variance that comes from differences between subjects.
    slopes : ndarray of shape (n_genes, n_penalised)
    spent : ndarray of shape (n_genes, 2)
        The degrees of freedom that the slopes and the missing values took from the mean of the squares below,
        and from their variance. These differ, since a ridge takes only a part of each direction.
    residuals : ndarray of shape (n_genes, n_samples)
        They are 0 where a value is missing.
    squares : ndarray of shape (n_genes, 2)
        Their sums of squares, within subjects and between them.
    deciding : ndarray of shape (n_genes, n_tested)
        Their mean square in the samples that decide each effect, over that in all.
    products : ndarray of shape (n_genes, n_responses, n_responses)
        Of what the model leaves of each response, in units of the noise.
    """

    effects: np.ndarray
    variances: np.ndarray
    between: np.ndarray
    slopes: np.ndarray
    spent: np.ndarray
    residuals: np.ndarray
    squares: np.ndarray
    deciding: np.ndarray
    products: np.ndarray


class LinearModel:
    """Generalised least squares with a random level for each subject.

    A gene's ``noise`` is a row of four: its variance within subjects, that of their means, and the degrees of
    freedom of each. So pairs get limma's paired test, and subjects with one sample its plain one.

    Parameters
    ----------
    tested : ndarray of shape (n_samples, n_tested)
    nuisance : ndarray of shape (n_samples, n_others)
        Orthonormal columns, which span the intercept.
    subjects : ndarray of shape (n_samples,)
        Numbered from 0, in the order in which they first appear.
    """

    def __init__(self, tested: np.ndarray, nuisance: np.ndarray, subjects: np.ndarray) -> None:
        self.tested, self.nuisance, self.subjects = tested, nuisance, subjects
        self.design = np.hstack([tested, nuisance])
        self.influence = np.linalg.pinv(self.design)[: tested.shape[1]]  # of each sample on each effect
        self.deciders = self.influence**2 / (self.influence**2).sum(axis=1, keepdims=True)
        self._left_of_samples = np.maximum(1 - (orth(self.design) ** 2).sum(axis=1), _LEAST_LEFT)
        self.sizes = np.bincount(subjects)
        self.repeated = self.sizes.max() > 1
        self._members = sparse.csr_array((np.ones(subjects.size), (np.arange(subjects.size), subjects)))
        # A column of ones sets the scale, below which a stratum counts as having none of the design.
        within, between = self.strata(self.design.T)
        self._spans = orth(np.column_stack([within.T, np.ones(subjects.size)]), 1e-9), orth(between.T, 1e-9)
        self.df_within = subjects.size - self.sizes.size - self._spans[0].shape[1] + 1
        self.df_between = self.sizes.size - self._spans[1].shape[1]

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return (values.reshape(-1, values.shape[-1]) @ self._members).reshape(*values.shape[:-1], -1)

    def strata(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How each sample differs from its subject's mean, and those means."""
        if not self.repeated:
            return np.zeros(values.shape), values
        means = self._sums(values) / self.sizes
        return values - means[..., self.subjects], means

    def unexplained(self, values: np.ndarray) -> np.ndarray:
        """What plain least squares on the design leaves of (n_samples, n_columns)."""
        return values - self.design @ np.linalg.lstsq(self.design, values)[0]

    def squares(self, residuals: np.ndarray) -> np.ndarray:
        """(n_genes, 2): the sums of squares that the design leaves within subjects, and between them."""
        strata = zip(self.strata(residuals), self._spans, strict=True)
        return np.transpose([((part - part @ span @ span.T) ** 2).sum(axis=1) for part, span in strata])

    def noise(self, squares: np.ndarray, spent: np.ndarray, level: np.ndarray | None = None) -> np.ndarray:
        """Each gene's noise, moderated by that of the genes near its ``level``, as in `shrink_variances`."""
        of_mean, of_variance = 1 - spent.T / (self.df_within + self.df_between)
        left = np.maximum(of_mean, _LEAST_LEFT)
        # Satterthwaite's scaling. Without it all genes seem to share one variance in a small study.
        scale = left / np.maximum(of_variance, left**2)
        strata = zip(squares.T, (self.df_within, self.df_between), strict=True)
        found = [shrink_variances(own * scale, df * left * scale, level) for own, df in strata if df > 0]
        (within, df_within), (between, df_between) = found[0], found[-1]
        return np.column_stack([within + NEGLIGIBLE, between + NEGLIGIBLE, df_within, df_between])

    def whiten(
        self, columns: np.ndarray, noise: np.ndarray, measured: np.ndarray | None = None
    ) -> np.ndarray:
        """Make the samples of (n_genes, n_columns, n_samples) independent, with a variance of 1."""
        within, between = noise[:, 0, None, None], noise[:, 1, None, None]
        if measured is None:
            measured = np.ones((1, self.subjects.size), dtype=bool)
        if not self.repeated:
            return columns * (measured[:, None] / np.sqrt(between))
        sizes = np.maximum(self._sums(measured[:, None].astype(float)), 1)
        of_means = np.maximum(between + within * (1 / sizes - np.mean(1 / self.sizes)), _LEAST_LEFT * between)
        pull = (1 / np.sqrt(sizes * of_means) - 1 / np.sqrt(within)) / sizes
        white = (self._sums(columns * measured[:, None]) * pull)[..., self.subjects]
        return (white + columns / np.sqrt(within)) * measured[:, None]

    def solve(self, blocks: list[np.ndarray], precision: np.ndarray, noise: np.ndarray) -> Solution:
        """Fit the design, and each gene's first columns under a ridge, to its other columns.

        ``blocks`` hold the columns, as (n_genes, n_columns, n_samples). ``precision`` is that of the ridge,
        of shape (n_genes, n_penalised). NaN in the first response marks a value that is missing.
        """
        (n_genes, n_penalised), n_tested = precision.shape, self.tested.shape[1]
        columns = np.hstack(blocks)
        measured, design = ~np.isnan(columns[:, n_penalised]), self.design
        if not measured.all():
            columns = np.nan_to_num(columns)
        elif not self.repeated:  # all genes then share one projection, however many covariates there are
            design = self.tested - self.nuisance @ (self.nuisance.T @ self.tested)
            flat = columns.reshape(-1, len(design))
            flat -= (flat @ self.nuisance).dot(self.nuisance.T)
            columns = flat.reshape(columns.shape)
        columns = np.hstack([np.broadcast_to(design.T, (n_genes, *design.T.shape)), columns])
        white, size = self.whiten(columns, noise, measured), design.shape[1] + n_penalised
        gram, ridge = white @ white.swapaxes(1, 2), slice(design.shape[1], size)
        diagonal = np.einsum("gii->gi", gram)  # a view
        diagonal[:, :size] += NEGLIGIBLE * (diagonal[:, :size] + 1)
        diagonal[:, ridge] += precision
        covariance = np.linalg.inv(gram[:, :size, :size])
        fitted, variances = covariance @ gram[:, :size, size:], np.einsum("gii->gi", covariance)

        between = np.ones((n_genes, n_tested))
        if self.repeated:
            pulls = covariance[:, :n_tested] @ white[:, :size]
            between = (self._sums(pulls) ** 2 / self.sizes).sum(axis=2) / (pulls**2).sum(axis=2)
        residuals = (columns[:, size] - (fitted[:, None, :, 0] @ columns[:, :size])[:, 0]) * measured
        unbiased = residuals**2 / self._left_of_samples
        kept = covariance[:, ridge, ridge] * precision[:, None]  # of each ridge's direction, in the residuals
        traces = np.column_stack([np.einsum("gii->g", kept), np.einsum("gij,gji->g", kept, kept)])
        return Solution(
            fitted[:, :n_tested, 0],
            variances[:, :n_tested],
            between,
            fitted[:, ridge, 0],
            (~measured).sum(axis=1, keepdims=True) + n_penalised - traces,
            residuals,
            self.squares(residuals),
            unbiased @ self.deciders.T / (unbiased.mean(axis=1, keepdims=True) + TINY),
            gram[:, size:, size:] - gram[:, size:, :size] @ fitted,
        )


def errors(found: Solution, assumed: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The effects' variances under ``noise`` in place of the ``assumed`` one, and Satterthwaite's df."""
    weights = np.stack([1 - found.between, found.between], axis=2) * (noise / assumed)[:, None, :2]
    total = weights.sum(axis=2)
    return found.variances * total, total**2 / (weights**2 / noise[:, None, 2:]).sum(axis=2)


def robust_slopes(
    values: np.ndarray, columns: np.ndarray, noise: np.ndarray, ridge: np.ndarray
) -> np.ndarray:
    """Regress each row of ``values`` across the genes, on (n_genes, n_columns), so that most genes fit.

    ``noise`` is each gene's variance. ``ridge`` is each column's penalty, with the typical miss as its unit.
    """
    slopes = np.zeros((len(values), columns.shape[1]))
    for _ in range(6):
        squares = (values - slopes @ columns.T) ** 2
        typical = np.median(squares, axis=1, keepdims=True) + NEGLIGIBLE
        weights = 1 / (noise + typical + squares / 2)
        penalty = np.eye(len(ridge)) * (ridge / typical + 1e-6)[:, None]
        gram = weighted_products(weights, columns) + penalty
        slopes = np.linalg.solve(gram, ((weights * values) @ columns)[..., None])[..., 0]
    return slopes


def weighted_products(weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """``columns.T @ diag(w) @ columns`` for each row w of ``weights``."""
    if len(weights) < columns.shape[1]:  # too few to repay the products of all pairs of columns
        return np.array([(columns.T * row) @ columns for row in weights])
    products = (columns[:, :, None] * columns[:, None]).reshape(len(columns), -1)
    return (weights @ products).reshape(len(weights), columns.shape[1], -1)

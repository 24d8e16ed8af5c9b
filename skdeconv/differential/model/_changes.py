"""Whether each gene changed: in the tissue as it is, and beyond what its composition explains."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.special import stdtr

from skdeconv._progress import tracked
from skdeconv._solvers.guards import TINY
from skdeconv._solvers.linear import LinearModel, Solution, errors, robust_slopes
from skdeconv.differential.model._cohort import Cohort
from skdeconv.differential.model._mixture import FEWEST_GUIDES, Mixture, closed

_VALUES_IN_A_BLOCK = 2**18  # its arrays then stay in the processor's cache
_LEAST_KEPT = 0.2  # of a source's expression, in one step
_POOLED_SAMPLES = 12.0  # the weight of all genes, in how noisy one gene is in the deciding samples
_CENTRING = 2.5  # the genes' worth of belief that the sources' amounts are right in both groups
# What counts as no change, as standard deviations of a log: ...
_LEAK = 0.1  # ... this part of the change in a source's amount, ...
_TREND_LEAK = 0.6  # ... and this part of a technical trend, since a gene's traits are known only roughly.


class Shifts(NamedTuple):
    """Log changes, their variances and the degrees of freedom of those, for each gene and contrast."""

    estimate: np.ndarray
    variance: np.ndarray
    df: np.ndarray

    @property
    def t(self) -> np.ndarray:
        return self.estimate / np.sqrt(self.variance)

    def p_values(self) -> np.ndarray:
        """Two-sided, of a rise and of a fall, along a new first axis."""
        tail, risen = stdtr(self.df, -np.abs(self.t)), self.estimate > 0
        return np.stack([2 * tail, np.where(risen, tail, 1 - tail), np.where(risen, 1 - tail, tail)])


class GeneFit:
    """Fits ``log x = log(amounts @ profile) + design + technical trends`` to each gene.

    Attributes
    ----------
    tissue, beyond : Shifts
        In the tissue, and beyond composition. The variance of the second includes what counts as no change.
    sampling : ndarray of shape (n_genes, n_contrasts)
        That variance without it.
    technical : ndarray of shape (n_genes, n_contrasts)
        The part of the change in the tissue that the trends account for.
    profiles : ndarray of shape (n_genes, n_sources + 1)
    trends : Shifts
        For each trait and contrast, the change that goes with one standard deviation of the trait.
    """

    def __init__(
        self,
        model: LinearModel,
        cohort: Cohort,
        mixture: Mixture,
        amounts: np.ndarray,
        traits: np.ndarray,
        n_jobs: int | None,
    ) -> None:
        self.model, self.cohort, self.amounts, self._n_jobs = model, cohort, amounts, n_jobs
        self.genes, self.noise = np.arange(cohort.level.size), np.ones((cohort.level.size, 4))
        self._prior = self.profiles = mixture.profiles(cohort.offset, slice(None))
        self._precision = 1 / mixture.doubt**2
        self._precision[:, -1] *= (self._prior[:, -1] / mixture.parts[:, -1]) ** 2  # the offset is known
        # A trend cannot act on the offset. Counting noise lowers the logs of values near it, by their depth.
        real = 1 / (1 + cohort.offset)
        counting = real * (1 - real) - np.median(real * (1 - real))
        self._traits = np.column_stack([np.ones(real.size), counting, np.nan_to_num(traits) * real[:, None]])
        self._sample_trends = np.zeros((len(amounts), self._traits.shape[1]))

        for _ in range(1 + model.repeated):  # the first round finds how alike a subject's samples are
            self.tissue = self._step(self._in_tissue)[0]
        self._step(self.regress)
        enough = cohort.guides.size >= FEWEST_GUIDES
        if enough:
            residuals = self.solve(self.regress, cohort.guides).residuals.T
            self._sample_trends = self._common(residuals, cohort.guides, residuals.var(axis=0))[0]
        shifts, deciding = self._step(self.regress)
        self.sampling = shifts.variance * _welch_factor(model.deciders, deciding)

        # A shift that most of a source's genes share is an error in its amount, as one of all genes is depth.
        estimate, slopes = shifts.estimate.T, np.zeros((len(model.influence), self._traits.shape[1]))
        if enough:
            estimate = estimate - np.median(estimate, axis=1, keepdims=True)
            slopes, common = self._common(estimate, self.genes, self.sampling.T)
            estimate = estimate - common
        self.technical = self._traits[:, 1:] @ slopes[:, 1:].T
        self.trends = self._test_trends(slopes[:, 2:].T)
        null = self._null_variance(np.isnan(traits[:, 0]))
        self.beyond = Shifts(estimate.T, self.sampling + null, shifts.df)

    def solve(self, work: Callable[[np.ndarray], Solution], genes: np.ndarray) -> Solution:
        """``work`` on blocks of the genes, so that memory does not grow with their number."""
        width = len(self.amounts) * (self.amounts.shape[1] + self.model.design.shape[1])
        blocks = np.array_split(genes, min(genes.size * width // _VALUES_IN_A_BLOCK + 1, genes.size))
        found = Parallel(self._n_jobs, prefer="threads", return_as="generator")(map(delayed(work), blocks))
        parts = zip(*tracked(found, len(blocks), "blocks of genes"), strict=True)
        return Solution(*map(np.concatenate, parts))

    def shares(self, genes: np.ndarray) -> np.ndarray:
        """Each source's share of some genes in each sample, as (n_genes, n_sources + 1, n_samples)."""
        profiles, amounts = self.profiles[genes], np.ascontiguousarray(self.amounts.T)
        return np.einsum("gk,ki,gi->gki", profiles, amounts, 1 / (profiles @ amounts))

    def regress(self, genes: np.ndarray, *more: np.ndarray) -> Solution:
        """A Gauss-Newton step for some genes, with any ``more`` responses beside their own."""
        shares, profiles = self.shares(genes), self.profiles[genes]
        expected = np.log(profiles @ self.amounts.T) + self._traits[genes] @ self._sample_trends.T
        # The ridge pulls towards the prior, so the steps so far are added back.
        so_far = np.log(profiles / self._prior[genes])[:, None] @ shares
        own = (self.cohort.logs(genes) - expected)[:, None] + so_far
        return self.model.solve([shares, own, *more], self._precision[genes], self.noise[genes])

    def _in_tissue(self, genes: np.ndarray) -> Solution:
        no_ridge = np.empty((genes.size, 0))
        return self.model.solve([self.cohort.logs(genes)[:, None]], no_ridge, self.noise[genes])

    def _step(self, work: Callable[[np.ndarray], Solution]) -> tuple[Shifts, np.ndarray]:
        """Solve all genes, and update their noise and profiles. Their residuals are too large to keep."""
        found = self.solve(lambda genes: work(genes)._replace(residuals=np.empty(0)), self.genes)
        assumed = self.noise
        self.noise = self.model.noise(found.squares, found.spent, self.cohort.level)
        if found.slopes.size:
            step = found.slopes - np.log(self.profiles / self._prior)
            self.profiles = self.profiles * np.maximum(1 + step, _LEAST_KEPT)  # the mixture is linear in them
        return Shifts(found.effects, *errors(found, assumed, self.noise)), found.deciding

    def _common(
        self, values: np.ndarray, genes: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row of values, the slopes along the traits, and all that traits and shares account for."""
        columns = np.hstack([self._traits[genes], closed(self.profiles[genes] * self.amounts.mean(axis=0))])
        n_traits = self._traits.shape[1]
        ridge = np.where(np.arange(columns.shape[1]) < n_traits, 0, _CENTRING)
        slopes = robust_slopes(values, columns, noise, ridge)
        return slopes[:, :n_traits], slopes @ columns.T

    def _test_trends(self, slopes: np.ndarray) -> Shifts:
        """Judge the contrasts' trends by how much those of single samples vary."""
        df = len(self.amounts) - self.model.design.shape[1]
        between_samples = (self._sample_trends[:, 2:] ** 2).sum(axis=0) / df
        variance = np.outer(between_samples, (self.model.influence**2).sum(axis=1)) + TINY
        return Shifts(slopes, variance, np.full(slopes.shape, df))

    def _null_variance(self, untraited: np.ndarray) -> np.ndarray:
        """How far an unchanged gene may seem to move, however many samples there are."""
        usual = self.amounts.mean(axis=0)
        # An error in an amount moves the gene by its own share, and the depth by the source's usual one.
        squares = closed(self.profiles * usual) ** 2 + usual**2
        composition = squares @ (self.model.influence @ np.log(self.amounts)).T ** 2
        trend = np.maximum(self.trends.estimate**2 - self.trends.variance, 0).sum(axis=0)
        technical = np.outer(np.where(untraited, 1, _TREND_LEAK**2), trend)
        return _LEAK**2 * composition + technical


def _welch_factor(deciders: np.ndarray, deciding: np.ndarray) -> np.ndarray:
    """As in Welch's test, a small group that is noisier than the rest is judged by its own noise."""
    n_deciding = 1 / (deciders**2).sum(axis=1)
    own = n_deciding / (n_deciding + _POOLED_SAMPLES)
    return np.maximum(own * deciding + (1 - own) * deciding.mean(axis=0), 1)

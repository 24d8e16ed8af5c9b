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
_LONGEST_STEP, _BLIND_STEPS = 1.5, 2
_POOLED_SAMPLES = (
    12.0  # the weight of a gene's overall variance in that of the samples which decide its shift
)
_CENTRING = 2.5  # the genes' worth of belief that the sources' amounts are right in both groups
# What counts as no change, as standard deviations of a log: ...
_NEGLIGIBLE = 0.015
_ROUNDING = 0.6  # ... this part of the offset, ...
_LEAK, _UNTESTED_LEAK = 0.07, 0.6  # ... this part of the change in a source's amount, or in a rare one's, ...
_TREND_LEAK = 0.6  # ... and this part of a technical trend, since a gene's traits are known only roughly.


class Shifts(NamedTuple):
    """Log changes, their variances and the degrees of freedom of those, for each gene and contrast."""

    estimate: np.ndarray
    variance: np.ndarray
    df: np.ndarray

    def p_values(self) -> np.ndarray:
        """Two-sided, of a rise and of a fall, along a new first axis."""
        tail = stdtr(self.df, -np.abs(self.estimate) / np.sqrt(self.variance))
        rise = np.where(self.estimate > 0, tail, 1 - tail)
        return np.stack([2 * tail, rise, np.where(self.estimate > 0, 1 - tail, tail)])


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
        tested = mixture.sources.units[: mixture.sources.n_tested].any()
        self._leak = np.append(np.where(tested, _LEAK, _UNTESTED_LEAK), 0)
        self._obscure = (mixture.parts[:, -1] * mixture.known) ** 2
        # A trend cannot act on the offset. Counting noise lowers the logs of values near it, by their depth.
        real = 1 / (1 + cohort.offset)
        counting = real * (1 - real) - np.median(real * (1 - real))
        self._traits = np.column_stack([np.ones(real.size), counting, np.nan_to_num(traits) * real[:, None]])
        self._sample_trends = np.zeros((len(amounts), self._traits.shape[1]))

        for _ in range(1 + model.repeated):  # the first round finds how alike a subject's samples are
            self.tissue = self._step(self._in_tissue)
        for _ in range(1 if mixture.known.any() else _BLIND_STEPS):
            self._step(self.regress)
        enough = cohort.guides.size >= FEWEST_GUIDES
        if enough:
            self._sample_trends = self._trends(self.residuals[cohort.guides].T, cohort.guides)[0]
        self.beyond, self.trends = self._judge(self._step(self.regress), np.isnan(traits[:, 0]), enough)

    def solve(self, work: Callable[[np.ndarray], Solution], genes: np.ndarray) -> Solution:
        """``work`` on blocks of the genes, so that memory does not grow with their number."""
        width = len(self.amounts) * (self.amounts.shape[1] + self.model.design.shape[1])
        blocks = np.array_split(genes, min(genes.size * width // _VALUES_IN_A_BLOCK + 1, genes.size))
        found = Parallel(self._n_jobs, prefer="threads", return_as="generator")(map(delayed(work), blocks))
        parts = zip(*tracked(found, len(blocks), "blocks of genes"), strict=True)
        return Solution(*map(np.concatenate, parts))

    def shares(self, genes: np.ndarray) -> np.ndarray:
        """Each source's share of some genes in each sample, as (n_genes, n_sources + 1, n_samples)."""
        profiles = self.profiles[genes]
        return profiles[..., None] * self.amounts.T / (profiles @ self.amounts.T)[:, None]

    def regress(self, genes: np.ndarray, *more: np.ndarray) -> Solution:
        """A Gauss-Newton step for some genes, with any ``more`` responses beside their own."""
        shares, profiles = self.shares(genes), self.profiles[genes]
        own = (
            self.cohort.logs(genes)
            - np.log(profiles @ self.amounts.T)
            - self._traits[genes] @ self._sample_trends.T
        )
        own = own[:, None] + np.log(profiles / self._prior[genes])[:, None] @ shares
        return self.model.solve(np.hstack([shares, own, *more]), self._precision[genes], self.noise[genes])

    def _in_tissue(self, genes: np.ndarray) -> Solution:
        return self.model.solve(
            self.cohort.logs(genes)[:, None], np.empty((genes.size, 0)), self.noise[genes]
        )

    def _step(self, work: Callable[[np.ndarray], Solution]) -> Shifts:
        self.residuals = np.empty(0)  # the last step's are as large as the study
        found, assumed = self.solve(work, self.genes), self.noise
        self.residuals, self.noise = (
            found.residuals,
            self.model.noise(found.residuals, found.spent, self.cohort.level),
        )
        if found.slopes.size:
            step = found.slopes - np.log(self.profiles / self._prior)
            self.profiles = self.profiles * np.exp(step.clip(-_LONGEST_STEP, _LONGEST_STEP))
        return Shifts(found.effects, *errors(found, assumed, self.noise))

    def _trends(
        self, values: np.ndarray, genes: np.ndarray, noise: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row of values, the slopes along the traits, and all that traits and shares account for."""
        columns = np.hstack([self._traits[genes], closed(self.profiles[genes] * self.amounts.mean(axis=0))])
        n_traits = self._traits.shape[1]
        ridge = np.where(np.arange(columns.shape[1]) < n_traits, 0, _CENTRING)
        slopes = robust_slopes(values, columns, values.var(axis=0) if noise is None else noise, ridge)
        return slopes[:, :n_traits], slopes @ columns.T

    def _judge(self, shifts: Shifts, untraited: np.ndarray, centre: bool) -> tuple[Shifts, Shifts]:
        """Take out what most genes share, and add to the variances what counts as no change."""
        influence, squares = self.model.influence, self.residuals**2
        # As in Welch's test, a small group that is noisier than the rest is judged by its own noise.
        leverage = closed(influence**2)
        n_deciding, ratio = (
            1 / (leverage**2).sum(axis=1),
            squares @ leverage.T / (squares.mean(axis=1)[:, None] + TINY),
        )
        self.sampling = shifts.variance * np.maximum(
            (n_deciding * ratio + _POOLED_SAMPLES) / (n_deciding + _POOLED_SAMPLES), 1
        )

        # A shift that most of a source's genes share is an error in its amount, as one of all genes is depth.
        estimate, slopes = shifts.estimate, np.zeros((len(influence), self._traits.shape[1]))
        if centre:
            estimate = estimate - np.median(estimate, axis=0)
            slopes, common = self._trends(estimate.T, self.genes, self.sampling.T)
            estimate = estimate - common.T
        self.technical = self._traits[:, 1:] @ slopes[:, 1:].T
        df = len(self.amounts) - self.model.design.shape[1]
        chance = np.outer((self._sample_trends[:, 2:] ** 2).sum(axis=0) / df, (influence**2).sum(axis=1))
        trends = Shifts(slopes[:, 2:].T, chance + TINY, np.full(chance.shape, df))

        shares = closed(self.profiles * self.amounts.mean(axis=0))
        null = _NEGLIGIBLE**2 + (_ROUNDING * self.cohort.offset[:, None]) ** 2
        null = null + (_TREND_LEAK * np.outer(self._traits[:, 1], slopes[:, 1])) ** 2
        moved = influence @ np.log(self.amounts)
        null += shares**2 @ (self._leak * moved).T ** 2
        # A gene that is mostly background to the basis may in truth follow any source.
        null += np.outer(self._obscure**2, _UNTESTED_LEAK**2 * (moved**2).mean(axis=1))
        null += np.outer(
            np.where(untraited, 1, _TREND_LEAK**2), np.maximum(trends.estimate**2 - chance, 0).sum(axis=0)
        )
        return Shifts(estimate, self.sampling + null, shifts.df), trends

"""csSAM (Shen-Orr et al. 2010): a regression on the fractions in each group, and permuted statistics."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skdeconv._solvers.compilation import compiled
from skdeconv._solvers.guards import TINY

_TILE = 256  # genes whose intermediate values stay in the fastest cache
# The rows of one matrix product: few enough to stay in the cache, but each product costs a pass over the
# residuals, so more where there are many samples.
_FEWEST_ROWS, _SAMPLES_PER_ROW = 48, 8


class GroupFits(NamedTuple):
    """Each field has the shape (n_types, n_genes)."""

    control: np.ndarray
    case: np.ndarray
    se: np.ndarray
    statistic: np.ndarray


class Regressions:
    """Least squares of X (n_samples, n_genes) on W (n_samples, n_types) in both halves of any split.

    The fit to all samples is taken out first. What is left is orthogonal to W, so the two halves have
    opposite cross-products with W, and one matrix product serves both. A NaN is filled in from that fit,
    which knows no labels, so permutations stay valid.
    """

    def __init__(self, X: np.ndarray, W: np.ndarray) -> None:
        self.W = W
        self.pooled = np.linalg.pinv(W) @ X
        for gene in np.flatnonzero(np.isnan(self.pooled[0])):
            measured = ~np.isnan(X[:, gene])
            self.pooled[:, gene] = np.linalg.lstsq(W[measured], X[measured, gene])[0]
        self.residuals = X - W @ self.pooled
        self.residuals[np.isnan(X)] = 0
        self.squares = self.residuals**2
        self.total = self.squares.sum(axis=0)

    def _fits(self, case: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each split (row of ``case``): the halves' inverse Gram matrices, the effects and their errors.

        The arrays are used again for the next split, since fresh memory costs more than the arithmetic.
        """
        n_samples, n_types = self.W.shape
        halves = np.stack([~case, case], axis=1)
        rows = halves[:, :, None, :] * self.W.T
        inverses = np.linalg.pinv(rows @ self.W, hermitian=True)
        sizes = halves[0].sum(axis=1)
        scales = inverses.diagonal(axis1=2, axis2=3) * (sizes / (sizes - n_types) / n_samples)[:, None]
        case_squares = case.astype(float) @ self.squares
        n_rows = max(_FEWEST_ROWS, n_samples // _SAMPLES_PER_ROW)
        step = min(n_rows // n_types + 1, len(case))
        buffer = np.empty((step * n_types, self.total.size))
        effects, se = np.empty((2, *self.pooled.shape))
        for start in range(0, len(case), step):
            chunk = rows[start : start + step, 1].reshape(-1, n_samples)
            products = np.matmul(chunk, self.residuals, out=buffer[: len(chunk)])
            for s, product in enumerate(products.reshape(-1, *self.pooled.shape), start):
                _effects(
                    self.pooled, product, inverses[s], scales[s], case_squares[s], self.total, effects, se
                )
                yield inverses[s], effects, se

    def observed(self, case: np.ndarray) -> GroupFits:
        """The fits for the real labels."""
        inverses, statistic, se = next(self._fits(case[None]))
        statistic -= _standardise(statistic, se, np.empty_like(se))[:, None]
        down, up = inverses @ (self.W[case].T @ self.residuals[case])
        return GroupFits((self.pooled - down).clip(0), (self.pooled + up).clip(0), se, statistic)

    def count_beyond(self, cutoffs: np.ndarray, case: np.ndarray) -> np.ndarray:
        """(2, n_types, n_cutoffs): over all splits, the statistics above each cut-off and below minus it."""
        bins = np.zeros((cutoffs.shape[0], 2, cutoffs.shape[1] + 1), dtype=np.int64)
        steps, scratch = cutoffs[:, 1].copy(), np.empty_like(self.pooled)
        for _, statistics, se in self._fits(case):
            _histogram(statistics, _standardise(statistics, se, scratch), steps, bins)
        from_the_top = bins[:, :, :0:-1].cumsum(axis=2)  # bin 0 holds those that passed no cut-off
        return from_the_top[:, :, ::-1].swapaxes(0, 1)


def _standardise(effects: np.ndarray, se: np.ndarray, scratch: np.ndarray) -> np.ndarray:
    """Divide the effects, in place, by their errors plus the type's median error; return their medians."""
    scratch[:] = se
    _divide(effects, se, _medians(scratch), scratch)
    return _medians(scratch)


def _medians(values: np.ndarray) -> np.ndarray:
    """Medians along the last axis, which is reordered. NumPy vectorises a partition at one place only."""
    half, odd = divmod(values.shape[-1], 2)
    values.partition(half)
    if odd:
        return values[..., half].copy()
    return (values[..., half] + values[..., :half].max(axis=-1)) / 2


@compiled()
def _effects(
    pooled: np.ndarray,
    products: np.ndarray,
    inverses: np.ndarray,
    scales: np.ndarray,
    case_squares: np.ndarray,
    total: np.ndarray,
    effects: np.ndarray,
    se: np.ndarray,
) -> None:
    """Fill ``effects`` with the differences of the clipped profiles, and ``se`` with their errors."""
    n_types, n_genes = products.shape
    down, up, left, right = np.empty(_TILE), np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    for start in range(0, n_genes, _TILE):
        stop = min(start + _TILE, n_genes)
        size, of_cases, of_all = stop - start, case_squares[start:stop], total[start:stop]
        for g in range(size):
            left[g], right[g] = of_all[g] - of_cases[g], of_cases[g]
        for k in range(n_types):
            for g in range(size):
                down[g] = up[g] = 0.0
            for j in range(n_types):
                a, b, product = inverses[0, k, j], inverses[1, k, j], products[j, start:stop]
                for g in range(size):
                    down[g] += a * product[g]
                    up[g] += b * product[g]
            product, mean, effect = products[k, start:stop], pooled[k, start:stop], effects[k, start:stop]
            for g in range(size):
                left[g] -= down[g] * product[g]
                right[g] -= up[g] * product[g]
                effect[g] = max(mean[g] + up[g], 0.0) - max(mean[g] - down[g], 0.0)
        for k in range(n_types):
            a, b, error = scales[0, k], scales[1, k], se[k, start:stop]
            for g in range(size):
                error[g] = np.sqrt(max(a * left[g] + b * right[g], 0.0))


@compiled()
def _divide(effects: np.ndarray, se: np.ndarray, offsets: np.ndarray, copy: np.ndarray) -> None:
    for k in range(effects.shape[0]):
        offset = max(offsets[k], TINY)
        for g in range(effects.shape[1]):
            effects[k, g] = copy[k, g] = effects[k, g] / (se[k, g] + offset)


@compiled()
def _histogram(statistics: np.ndarray, centres: np.ndarray, steps: np.ndarray, bins: np.ndarray) -> None:
    """Add to ``bins[type, is negative, number of evenly spaced cut-offs passed]``."""
    width = bins.shape[2]
    places = np.empty(statistics.shape[1], dtype=np.uint32)
    for k in range(statistics.shape[0]):
        centre, scale, counts = centres[k], 1 / max(steps[k], TINY), bins[k].reshape(-1)
        for g in range(places.size):
            value = statistics[k, g] - centre
            places[g] = np.int32(min(np.ceil(abs(value) * scale), width - 1.0) + width * (value < 0))
        for g in range(places.size):
            counts[places[g]] += 1

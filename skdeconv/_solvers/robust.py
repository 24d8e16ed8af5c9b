"""Fit mixtures under one model of the noise, from deep bulk to a few hundred counts."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from skdeconv._solvers.guards import NEGLIGIBLE

PSEUDO_READS = 2  # at this count, a gene's counting noise equals the usual error of its profile
FLOOR = 0.007  # share of a gene's highest level, under which a profile is not to be trusted
OUTLYING = 4.0  # standard deviations at which a gene's weight is halved
_LEAST_SCATTER = 0.01  # so that a near-perfect fit does not make outliers of all genes
_PLAIN_STEPS = 2  # the first steps, where the fit is too rough to tell outliers
_SHRINK = 0.1  # the least that one step leaves of an amount, which keeps it positive
_TOLERANCE = 1e-3  # a step in the shares, over the genes' scatter, that is far below their error
_SETTLED = 0.9  # share of the last step's variance; while it falls faster, so does the prior's pull
_MOST_STEPS = 60
_MOST_PRODUCTS = 2**22  # of pairs of columns; more cost more in memory traffic than they save


class LogFit(NamedTuple):
    """The result of `LogSolver`, with a row for each sample."""

    amounts: np.ndarray  # samples x types, in the sample's units over those of the profiles
    background: np.ndarray  # in the sample's units
    residuals: np.ndarray  # samples x genes, natural log; NaN where not measured
    variance: np.ndarray  # of the log of a gene of weight 1, without its counting noise
    covariance: np.ndarray  # samples x types x types, of the amounts


class LogSolver:
    """Fit ``m = exp(U z) * (H a) + b`` to each sample x, for amounts a > 0 and a background b.

    A gene's variance is ``s2 * m * (m + c) / weight``, where c is `PSEUDO_READS` reads. So a high gene has a
    constant relative error, and a low one a Poisson error. The residual ``log((x + c) / (m + c))`` suits
    both. Each amount has the prior ``a ** prior``, which keeps it above 0 by about its own standard error.

    The steps are Gauss-Newton steps of a primal-dual interior-point method. Samples are solved side by side,
    but each stops on its own, so none affects another.

    Parameters
    ----------
    H : ndarray of shape (n_genes, n_types)
        Every gene must be expressed in some type.
    weights : ndarray of shape (n_genes,)
    directions : ndarray of shape (n_genes, n_directions)
        U, the ways in which platforms differ, scaled so that z has a standard normal prior.
    prior : ndarray of shape (n_types,)
    """

    def __init__(self, H: np.ndarray, weights: np.ndarray, directions: np.ndarray, prior: np.ndarray) -> None:
        self.unit = np.sqrt(H.mean(axis=1)).mean() ** 2
        self.H, self.U, self.weights = H / self.unit, directions, weights
        self.floor = FLOOR * self.H.max(axis=1)
        self.prior = np.append(prior, prior.min())  # the background is one more amount
        self.design = _Design(self.H, np.ones((len(H), 1)), directions)

    def __call__(self, X: np.ndarray, read: np.ndarray, most_background: np.ndarray) -> LogFit:
        """Fit samples x genes, with NaN for a gap. ``read`` is the value of one read in each sample."""
        (n, k), measured = (len(X), self.H.shape[1]), ~np.isnan(X)
        weights, X = measured * self.weights, np.where(measured, X, 0)
        units = (_dot(weights, np.sqrt(X)) / (weights @ np.sqrt(self.H.mean(axis=1)))) ** 2
        X, pseudo = X / units[:, None], (PSEUDO_READS * read / units)[:, None]
        cap = most_background / units + NEGLIGIBLE

        a, z = np.column_stack([np.full((n, k), 1 / k), cap / 2]), np.zeros((n, self.U.shape[1]))
        dual, variance, counts = self.prior / a, np.ones(n), measured.sum(axis=1)
        fit = LogFit(np.empty((n, k)), np.empty(n), np.empty(X.shape), np.empty(n), np.empty((n, k, k)))
        rows = np.arange(n)
        for step in range(_MOST_STEPS):
            total = a[:, :k].sum(axis=1, keepdims=True)
            gain = np.exp(z @ self.U.T) if z.size else np.ones((len(a), 1))
            signal, floor = gain * (a[:, :k] @ self.H.T), gain * total * self.floor
            mean = signal + floor + a[:, k:]
            padded = mean + pseudo
            residuals = np.log((X + floor + pseudo) / padded)

            squares = weights * residuals**2
            standardised = squares * padded / mean
            if step < _PLAIN_STEPS:
                variance = standardised.sum(axis=1) / counts
            trust = 1 / (1 + (squares / (OUTLYING**2 * (variance[:, None] + _LEAST_SCATTER**2))) ** 2)
            last, variance = variance, _dot(trust, standardised) / _dot(trust, weights > 0) + NEGLIGIBLE**2

            pull = trust * weights / mean
            P, g = self.design.normal_equations((gain, 1.0, signal), pull / padded, pull * residuals)
            barrier = variance[:, None] * self.prior
            g += np.hstack([barrier / a, -z])
            curvature = np.hstack([dual / a + NEGLIGIBLE, np.ones_like(z)])
            curvature[:, k] += ((a[:, k] >= cap) & (g[:, k] > 0)) / NEGLIGIBLE  # held at its cap
            np.einsum("nii->ni", P)[:] += curvature
            da, dz = np.hsplit(np.linalg.solve(P, g[..., None])[..., 0], [k + 1])

            dual = np.maximum((barrier - dual * da) / a, _SHRINK * dual)
            before, a = a[:, :k] / total, np.maximum(a + da, _SHRINK * a)
            a[:, k] = np.minimum(a[:, k], cap)
            z += dz / np.abs(dz).max(axis=1, initial=1, keepdims=True)  # it is linear for short steps only

            moved = np.abs(a[:, :k] / a[:, :k].sum(axis=1, keepdims=True) - before).max(axis=1)
            settled = (moved < _TOLERANCE * np.sqrt(variance) + NEGLIGIBLE) & (variance > _SETTLED * last)
            done = settled & (step >= _PLAIN_STEPS) | (step == _MOST_STEPS - 1)
            if done.any():
                covariance = np.linalg.inv(P[done])[:, :k, :k] * variance[done, None, None]
                found = a[done, :k], a[done, k], residuals[done], variance[done], covariance
                for of_all, of_done in zip(fit, found, strict=True):
                    of_all[rows[done]] = of_done
                rows, X, weights, counts, pseudo, cap, a, z, dual, variance = (
                    values[~done] for values in (rows, X, weights, counts, pseudo, cap, a, z, dual, variance)
                )
            if not rows.size:
                break

        scale = (units / self.unit)[:, None]
        return LogFit(
            fit.amounts * scale,
            fit.background * units,
            np.where(measured, fit.residuals, np.nan),
            fit.variance,
            fit.covariance * scale[..., None] ** 2,
        )


class _Design:
    """A Jacobian whose blocks of columns are fixed matrices, each times a factor for each sample and gene.

    With the products of its columns at hand, the normal equations of all samples take a few matrix products.
    """

    def __init__(self, *blocks: np.ndarray) -> None:
        self.blocks, self.columns = blocks, np.hstack(blocks)
        self.owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        i, j = np.triu_indices(len(self.owners))
        self.pairs: dict[tuple[int, int], np.ndarray] = {}  # for two blocks, the products of their columns
        self.places = np.empty((len(self.owners),) * 2, dtype=int)
        if len(self.columns) * len(i) <= _MOST_PRODUCTS:
            start = 0
            for pair in combinations_with_replacement(np.unique(self.owners).tolist(), 2):
                own = (self.owners[i] == pair[0]) & (self.owners[j] == pair[1])
                self.pairs[pair] = self.columns[:, i[own]] * self.columns[:, j[own]]
                self.places[i[own], j[own]] = self.places[j[own], i[own]] = start + np.arange(own.sum())
                start += own.sum()

    def normal_equations(
        self, factors: tuple, weights: np.ndarray, pull: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """``J.T @ diag(weights) @ J`` and ``J.T @ pull`` for each sample."""
        pulls = [(pull * factor) @ block for factor, block in zip(factors, self.blocks, strict=True)]
        if self.pairs:
            once = [weights * factor for factor in factors]
            sums = [(once[i] * factors[j]) @ products for (i, j), products in self.pairs.items()]
            return np.hstack(sums).take(self.places, axis=1), np.hstack(pulls)
        scaled = np.stack(np.broadcast_arrays(*factors), axis=2) * np.sqrt(weights)[..., None]
        jacobians = (self.columns * row[:, self.owners] for row in scaled)
        return np.array([J.T @ J for J in jacobians]), np.hstack(pulls)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ng,ng->n", a, b)

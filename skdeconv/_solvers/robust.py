"""Fit mixtures by their log residuals, with outlying genes weighed down."""

from typing import NamedTuple

import numpy as np

from skdeconv._solvers.simplex import solve_simplex

FLOOR = 0.007  # share of a gene's highest expression below which differences stop counting
_OUTLYING = 4.0  # standard deviations at which a gene's weight is halved
_LEAST_VARIANCE = 1e-4  # errors of 1%, so that a near-perfect fit does not make outliers of all genes
_TOLERANCE = 1e-6  # a step in the shares that is far below any digit reported
_MOST_STEPS = 100  # a guard against a sample that never settles
_PLAIN_STEPS = 2  # the first steps, where the fit is too rough to leave outliers out of the variance
_MOST_PRODUCTS = 2**20  # of pairs of columns; more cost more in memory traffic than they save
_RIDGE = 1e-9  # keeps a step defined where the genes leave it open
_SWING = -0.6  # a step that undoes more than this share of the last one is a swing
_DAMPING = 0.6  # the factor by which each swing shortens the steps after it
_LONGEST_STEP = 2  # in log units or along a direction; the linearisation holds no further
_ZERO_LEVEL = 2  # typical genes; times the share of zeros, the level that a zero may hide


class LogFit(NamedTuple):
    """The result of `LogSolver`, with a row for each sample."""

    shares: np.ndarray  # samples x types, on the simplex
    scale: np.ndarray  # the sample's units over the basis's
    residuals: np.ndarray  # samples x genes, natural log; 0 where not measured
    variance: np.ndarray  # of the residual of a gene of weight 1
    information: np.ndarray  # samples x types x types; over `variance`, the precision of the shares

    def covariance(self) -> np.ndarray:
        """Samples x types x types: that of the shares, which move only in ways that keep their sum."""
        k = self.shares.shape[1]
        centre = np.eye(k) - 1 / k
        inverse = np.linalg.inv(centre @ self.information @ centre + 1 / k) - 1 / k
        return inverse * self.variance[:, None, None]


class LogSolver:
    """Solve ``log(x + e) = log(a * (H w) + b + e) + error`` for w on the simplex.

    ``a = exp(z0 + U z)`` holds the sample's units, z0, and its position z along known platform directions,
    b is its background and e a small floor. Each Gauss-Newton step is a small quadratic programme.
    Samples are solved side by side, but each stops on its own, so none affects another.

    Parameters
    ----------
    H : ndarray of shape (n_genes, n_types)
        Every gene must be expressed in some type.
    weights : ndarray of shape (n_genes,)
    directions : ndarray of shape (n_genes, n_directions)
        U, scaled so that z has a standard normal prior beside these weights.
    solver : str, optional
        A qpsolvers back end for the steps.
    """

    def __init__(
        self, H: np.ndarray, weights: np.ndarray, directions: np.ndarray, solver: str | None
    ) -> None:
        self.top, self.weights, self.solver = H.max(axis=1), weights, solver
        self.H = H = H / self.top[:, None]
        self.U = U = np.column_stack([np.ones(len(H)), directions])
        self.prior = np.r_[0, np.ones(directions.shape[1])]  # the precision of z; the units are free
        self.prior_curvature = np.diag(np.maximum(self.prior, _RIDGE))
        # With these products, the normal equations of all samples take one matrix product each.
        self.HH, self.UU = _Gram(H), _Gram(U)
        self.HU = (H[:, :, None] * U[:, None]).reshape(len(H), -1)

    def __call__(self, X: np.ndarray, background: np.ndarray) -> LogFit:
        """Fit samples x genes, each with some value above its background; NaN means not measured."""
        (n, n_genes), k = X.shape, self.H.shape[1]
        weights = np.where(np.isnan(X), 0, self.weights)
        least = self._resolution(X)
        observed, base = np.nan_to_num(X) / self.top + least, background[:, None] / self.top + least
        signal = np.sqrt(np.maximum(observed - base, 0))

        w, z = np.full((n, k), 1 / k), np.zeros((n, self.U.shape[1]))
        z[:, 0] = 2 * np.log((weights * signal).sum(axis=1) / (weights @ np.sqrt(self.H.mean(axis=1))))
        fit = LogFit(w, np.empty(n), np.empty((n, n_genes)), np.ones(n), np.empty((n, k, k)))
        rows, previous, rate = np.arange(n), np.zeros((n, k + 1)), np.ones((n, 1))
        counts = (weights > 0).sum(axis=1)
        for step in range(_MOST_STEPS):
            gain = np.exp(z[rows] @ self.U.T) if z.shape[1] > 1 else np.exp(z[rows])
            mixed = w[rows] @ self.H.T
            slope = gain / (gain * (mixed + FLOOR) + base)
            residuals = np.log((observed / gain + FLOOR) * slope)
            squares = weights * residuals**2
            if step < _PLAIN_STEPS:
                variance = squares.sum(axis=1) / counts + _LEAST_VARIANCE
            else:
                variance = fit.variance[rows]
            trust = 1 / (1 + (squares / (_OUTLYING**2 * variance[:, None])) ** 2)
            trusted = np.einsum("ng,ng->n", trust, squares) / np.einsum("ng,ng->n", trust, weights > 0)
            fit.variance[rows] = trusted + _LEAST_VARIANCE

            P, dw, dz = self._step(w[rows], z[rows], trust * weights, residuals, slope, mixed, variance)
            move = np.column_stack([dw, dz[:, 0]])
            # A sample that swings back and forth takes shorter steps from then on.
            undone = np.einsum("ni,ni->n", move, previous)
            swings = undone < _SWING * np.einsum("ni,ni->n", previous, previous)
            rate[swings] *= _DAMPING
            w[rows] += rate * dw
            z[rows] += rate * np.clip(dz, -_LONGEST_STEP, _LONGEST_STEP)

            done = (np.abs(move).max(axis=1) < _TOLERANCE) | (step == _MOST_STEPS - 1)
            if done.any():
                w[rows[done]] += ((1 - rate) * dw)[done]  # so that an absent type is exactly 0
                fit.residuals[rows[done]] = np.where(weights[done] > 0, residuals[done], 0)
                fit.information[rows[done]] = P[done]
                rows, move, rate, counts, weights, observed, base = (
                    values[~done] for values in (rows, move, rate, counts, weights, observed, base)
                )
            if not rows.size:
                break
            previous = move
        np.maximum(w, 0, out=w)
        np.exp(z[:, 0], out=fit.scale)
        return fit

    def _resolution(self, X: np.ndarray) -> np.ndarray:
        """The least that each sample resolves of each gene, over the gene's highest level in the basis.

        That is half a read, for which the smallest value stands in any units, and more in a sample with
        many zeros, whose logs would otherwise drag their cell types down.
        """
        measured = ~np.isnan(X)
        half_read = 0.5 * np.where(X > 0, X, np.inf).min(axis=1, keepdims=True)
        typical = np.sqrt(X / self.top).mean(axis=1, where=measured, keepdims=True) ** 2
        zeros = np.mean(X == 0, axis=1, where=measured, keepdims=True)
        return half_read / self.top + _ZERO_LEVEL * typical * zeros

    def _step(
        self,
        w: np.ndarray,
        z: np.ndarray,
        weights: np.ndarray,
        residuals: np.ndarray,
        slope: np.ndarray,
        mixed: np.ndarray,
        variance: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The linearised problem's matrix with z eliminated, and its steps in w and z."""
        n, k = w.shape
        pull, curve = weights * slope * residuals, weights * slope**2
        P = self.HH(curve)
        curve *= mixed
        cross = (curve @ self.HU).reshape(n, k, -1)
        curve *= mixed
        inverse = np.linalg.inv(self.UU(curve) + self.prior_curvature)
        pull_z = (pull * mixed) @ self.U - self.prior * z
        reach = cross @ inverse
        P -= np.einsum("niq,njq->nij", reach, cross) if z.shape[1] == 1 else reach @ cross.transpose(0, 2, 1)
        P += _RIDGE * np.eye(k)
        q = pull @ self.H - np.einsum("niq,nq->ni", reach, pull_z) + np.einsum("nij,nj->ni", P, w)
        dw = self._move_shares(P, q, w, variance)
        return P, dw, np.einsum("npq,nq->np", inverse, pull_z) - np.einsum("niq,ni->nq", reach, dw)

    def _move_shares(self, P: np.ndarray, q: np.ndarray, w: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The step from w to the minimum of ``w P w / 2 - q w``. The variance is for solvers with a prior."""
        return solve_simplex(P, q, start=w, solver=self.solver) - w


class _Gram:
    """``A.T @ diag(weights) @ A`` for each row of weights."""

    def __init__(self, A: np.ndarray) -> None:
        self.A, (i, j) = A, np.triu_indices(A.shape[1])
        self.products = A[:, i] * A[:, j] if len(A) * len(i) <= _MOST_PRODUCTS else None
        self.places = np.empty((A.shape[1], A.shape[1]), dtype=int)
        self.places[i, j] = self.places[j, i] = np.arange(len(i))

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        if self.products is None:
            return (self.A.T * weights[:, None]) @ self.A
        return np.take(weights @ self.products, self.places, axis=1)

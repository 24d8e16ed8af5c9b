"""Fit blocks of samples to a basis, and say how well they fit. Arrays in, arrays out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skdeconv._solvers.robust import LogFit, LogSolver
from skdeconv._solvers.simplex import solve_simplex
from skdeconv.deconvolution import _misfit
from skdeconv.deconvolution._markers import choose_even, choose_markers, markers_needed, marks
from skdeconv.preprocessing import QuantileNormalizer

FIGURES = ("r", "support", "residual", "unexplained", "foreign")
_BATCH_VALUES = 40_000  # the robust fit's arrays then stay in the processor's cache
_OFF_SCALE = 2
_SLOPES, _POWERS = (0.5, 0.8), (2, 1)  # the power that restores the range of a compressed sample
_CLOSE_FIT = 0.5  # a log distance that needs no other support, even where the genes hardly vary
_FEWEST_TO_JUDGE = 50  # genes


@dataclass(frozen=True)
class Mixture:
    """A basis, the part that each of its genes plays, and a way to fit it. Small enough to send to workers.

    Attributes
    ----------
    H : ndarray of shape (n_genes, n_types)
    weights : ndarray of shape (n_genes,)
        Positive for the genes that are fitted. The others are controls.
    even, silent : ndarray of shape (n_genes,)
        Masks of the genes that every type expresses alike, and that none expresses.
    directions : ndarray of shape (n_genes, n_directions)
        Ways in which platforms are known to differ.
    whole : bool
        Whether H holds all genes, to find the unexplained share of their total.
    offsets : ndarray of shape (n_genes,), optional
        The log factor by which the samples' platform shows each gene too high.
    """

    H: np.ndarray
    weights: np.ndarray
    even: np.ndarray
    silent: np.ndarray
    directions: np.ndarray
    method: str
    solver: str | None
    whole: bool = False
    offsets: np.ndarray | None = None

    @classmethod
    def from_table(
        cls, H: np.ndarray, method: str, solver: str | None, whole: bool
    ) -> tuple[Self, np.ndarray]:
        """The mixture for any genes x types table, and the rows of the table that it reads."""
        markers = choose_markers(H) if method == "robust" else np.ones(len(H), dtype=bool)
        even = choose_even(H) & ~(markers & (method == "robust"))
        rows = np.flatnonzero(markers | even | whole)
        silent, directions = np.zeros(len(rows), dtype=bool), np.empty((len(rows), 0))
        return cls(H[rows], markers[rows] * 1.0, even[rows], silent, directions, method, solver, whole), rows

    @property
    def bundled(self) -> bool:
        """Whether this is the blood basis, which has no units and alone knows silent genes."""
        return bool(self.silent.any())

    @cached_property
    def marks(self) -> np.ndarray:
        """Genes x types: the fitted genes that are clearly highest in each type."""
        return marks(self.H) & (self.weights > 0)[:, None]

    def dtype(self, depth: str) -> np.dtype:
        """What `fit` tells of each sample, at the depth "shares", "quality" or "errors"."""
        k = self.H.shape[1]
        fields: list[tuple] = [("shares", float, k), ("markers", float, k), ("off_scale", bool)]
        if depth != "shares":
            fields += [(name, float) for name in FIGURES]
        if depth == "errors":
            fields += [("covariance", float, (k, k))]
        return np.dtype(fields)

    def fit(self, depth: str, X: np.ndarray) -> np.ndarray:
        """A record for each sample. One that is empty or lacks markers is left at zero."""
        result = np.zeros(len(X), self.dtype(depth))
        fitted, marking = self.weights > 0, self.marks
        values = X if fitted.all() else X[:, fitted]
        totals = values @ np.ones(values.shape[1])
        gappy = np.flatnonzero(np.isnan(totals))
        totals[gappy] = np.nansum(values[gappy], axis=1)
        result["markers"] = marking.sum(axis=0)
        result["markers"][gappy] -= np.isnan(X[gappy]) @ marking.astype(float)
        if self.method == "linear" and not self.bundled:
            # Any mixture's total lies between those of the pure types.
            pure = np.tile(self.H.sum(axis=0), (len(X), 1))
            pure[gappy] = ~np.isnan(X[gappy]) @ self.H
            result["off_scale"] = (totals * _OFF_SCALE < pure.min(axis=1)) | (
                totals > _OFF_SCALE * pure.max(axis=1)
            )
        usable = (totals > 0) & (result["markers"] >= markers_needed(marking.sum(axis=0))).all(axis=1)
        rows = np.flatnonzero(usable)

        if self.method != "robust":
            result["shares"][rows] = self._least_squares(
                values if usable.all() else values[rows], gappy.size > 0
            )
        if self.method == "robust" or depth != "shares":
            solver, size = self._log_solver(), max(_BATCH_VALUES // X.shape[1], 1)
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                result[batch] = self._fit_logs(solver, X[batch], result[batch])
        return result

    def residuals(self, X: np.ndarray) -> np.ndarray:
        """Samples x genes: the log residuals of the fitted genes, else NaN."""
        residuals, solver = np.full(X.shape, np.nan), self._log_solver()
        residuals[:, self._in_logs] = self._solve_logs(solver, X)[0].residuals
        return np.where(np.isnan(X), np.nan, residuals)

    @cached_property
    def _in_logs(self) -> np.ndarray:
        return (self.weights > 0) & self.H.any(axis=1)

    def _log_solver(self) -> LogSolver:
        genes = self._in_logs
        H = self.H if self.offsets is None else self.H * np.exp(self.offsets)[:, None]
        return LogSolver(H[genes], self.weights[genes], self.directions[genes], self.solver)

    def _solve_logs(self, solver: LogSolver, X: np.ndarray) -> tuple[LogFit, np.ndarray]:
        """The fit, and the samples as it saw them: at their full range, and less their background."""
        genes = self._in_logs
        if not self.bundled:
            return solver(X[:, genes], np.zeros(len(X))), X
        background = self._background(X)
        fit = solver(X[:, genes], background)
        slope = _misfit.compression(X[:, genes], fit, self.H[genes], self.weights[genes], background)
        if (flat := slope < _SLOPES[-1]).any():
            X = X.copy()
            X[flat] **= np.interp(slope[flat, None], _SLOPES, _POWERS)
            background[flat] = self._background(X[flat])
            for whole, part in zip(fit, solver(X[flat][:, genes], background[flat]), strict=True):
                whole[flat] = part
        return fit, X - background[:, None]

    def _background(self, X: np.ndarray) -> np.ndarray:
        background = _misfit.background(X, self.silent)
        return background * (background < np.nanmax(X[:, self._in_logs], axis=1))

    def _fit_logs(self, solver: LogSolver, X: np.ndarray, result: np.ndarray) -> np.ndarray:
        fit, X = self._solve_logs(solver, X)
        if self.method == "robust":
            result["shares"] = fit.shares
        fields = result.dtype.names or ()
        if "r" in fields:
            self._measure_misfit(X, fit, result)
        if "covariance" in fields:
            k = self.H.shape[1]
            centre = np.eye(k) - 1 / k  # shares move only in ways that keep their sum
            inverse = np.linalg.inv(centre @ fit.information @ centre + 1 / k) - 1 / k
            result["covariance"] = inverse * fit.variance[:, None, None]
        return result

    def _measure_misfit(self, X: np.ndarray, fit: LogFit, result: np.ndarray) -> None:
        observed, expected = np.maximum(X, 0) / fit.scale[:, None], fit.shares @ self.H.T
        telling = (self.weights > 0) | self.even | self.silent
        telling = slice(None) if telling.all() else telling
        x, fitted = observed[:, telling], expected[:, telling]
        result["r"], distance = _misfit.log_agreement(x, fitted)
        judged = (distance > _CLOSE_FIT) & ((~np.isnan(x)).sum(axis=1) >= _FEWEST_TO_JUDGE)
        result["support"] = np.nan
        if judged.any():
            result["support"][judged] = _misfit.support(
                x[judged], fitted[judged], self.H[telling].min(axis=1)
            )
        result["residual"] = np.sqrt(fit.variance)
        result["foreign"] = _misfit.foreign_level(observed[:, self.silent], expected[:, self.even])
        result["unexplained"] = _misfit.least_unexplained(observed[:, self.even], expected[:, self.even])
        if self.whole:
            residuals = np.where(np.isnan(X[:, self._in_logs]), np.nan, fit.residuals)
            factors, trust = _misfit.envelope(residuals, self.marks[self._in_logs])
            shares = fit.shares * factors
            known = (shares @ self.H.T).sum(axis=1, where=~np.isnan(X)) / np.nansum(observed, axis=1)
            result["unexplained"] += trust * (np.maximum(1 - known, 0) - result["unexplained"])
            result["shares"] = shares / shares.sum(axis=1, keepdims=True)

    def _least_squares(self, X: np.ndarray, has_gaps: bool) -> np.ndarray:
        """The linear or log2 fit, once for each set of measured genes."""
        H = self.H[self.weights > 0]
        if not has_gaps:
            return self._least_squares_whole(X, H)
        shares, measured = np.empty((len(X), H.shape[1])), ~np.isnan(X)
        groups: dict[bytes, list[int]] = {}
        for row, pattern in enumerate(np.packbits(measured, axis=1)):
            groups.setdefault(pattern.tobytes(), []).append(row)
        for rows in groups.values():
            genes = measured[rows[0]]
            shares[rows] = self._least_squares_whole(X[np.ix_(rows, genes)], H[genes])
        return shares

    def _least_squares_whole(self, X: np.ndarray, H: np.ndarray) -> np.ndarray:
        if not len(X):
            return np.empty((0, H.shape[1]))
        if self.method == "log2":
            normalizer = QuantileNormalizer(check_scale=False)
            H, X = normalizer.fit_transform(np.log2(H.T + 1)).T, normalizer.transform(X)
        elif self.bundled:
            # The bundled basis has no units, so both sides are taken as shares of their totals.
            totals = H.sum(axis=0)
            H, X = H / totals, X / X.sum(axis=1, keepdims=True)
            shares = solve_simplex(H.T @ H, X @ H, solver=self.solver) / totals
            return shares / shares.sum(axis=1, keepdims=True)
        return solve_simplex(H.T @ H, X @ H, solver=self.solver)

"""The published fits: least squares on the linear scale, or on quantile-normalised logs."""

import numpy as np

from skdeconv._solvers.simplex import solve_simplex
from skdeconv.basis._level import Level
from skdeconv.preprocessing import QuantileNormalizer

_OFF_SCALE = 2  # times the total of any pure type


class LeastSquares:
    """Fits the counted types to their markers on the finest ``level``.

    Parameters
    ----------
    level : Level
    H : ndarray of shape (n_genes, n_types)
    counted : ndarray of shape (n_types,)
        A mask of the types that are no compartments.
    method : {"linear", "log2"}
    is_pooled : bool
        Whether the basis is from several platforms, and so has no units.
    """

    def __init__(
        self, level: Level, H: np.ndarray, counted: np.ndarray, method: str, is_pooled: bool
    ) -> None:
        self.level, self.H, self.counted = level, H[:, counted], counted
        # Least squares follows the largest values, which in whole blood would be haemoglobin alone.
        self.of_counted = counted[level.H.argmax(axis=1)]
        self.needs_units = method == "linear" and not is_pooled
        if method == "log2":
            self.solve = _fit_log2
        else:
            self.solve = _fit_linear if self.needs_units else _fit_unitless

    def fit(self, X: np.ndarray, sums: np.ndarray, enough: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shares, and whether each sample is not in the units that the fit needs.

        ``sums`` are those of the rows of X, and NaN for a row with gaps. Such a row is fitted only if it has
        ``enough`` markers.
        """
        shares, off_scale = np.zeros((len(X), len(self.counted))), np.zeros(len(X), dtype=bool)
        for rows in _rows_with_same_genes(X, np.isnan(sums), enough):
            picked = self.level.pick(~np.isnan(X[rows[:1]][:, self.level.columns]))[0]
            columns = np.sort(self.level.columns[picked & self.of_counted])
            if (len(rows), len(columns)) == X.shape:  # a copy would take longer than the fit
                values, totals = X, sums
            else:
                values = X[np.ix_(rows, columns)]
                totals = values.sum(axis=1)
            expressed = totals > 0
            if not expressed.all():
                rows, values, totals = rows[expressed], values[expressed], totals[expressed]
            if not len(rows):
                continue
            shares[np.ix_(rows, self.counted)] = self.solve(values, self.H[columns], self.level.solver)
            if self.needs_units:
                off_scale[rows] = _is_off_scale(totals, self.H[columns])
        return shares, off_scale


def _rows_with_same_genes(X: np.ndarray, gappy: np.ndarray, enough: np.ndarray) -> list[np.ndarray]:
    """The complete rows, and the others that have ``enough`` markers, grouped by the genes they lack."""
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(gappy & enough).tolist():
        patterns.setdefault(np.packbits(np.isnan(X[row])).tobytes(), []).append(row)
    groups = [np.flatnonzero(~gappy), *map(np.array, patterns.values())]
    return [rows for rows in groups if len(rows)]


def _fit_log2(X: np.ndarray, H: np.ndarray, solver: str | None) -> np.ndarray:
    """Samples x types, from samples x genes and genes x types, as Shannon et al. fit them."""
    normalizer = QuantileNormalizer(check_scale=False)
    H = normalizer.fit_transform(np.log2(H.T + 1)).T
    return _fit_linear(normalizer.transform(X), H, solver)


def _fit_linear(X: np.ndarray, H: np.ndarray, solver: str | None) -> np.ndarray:
    """The same on the linear scale, for samples in the units of H."""
    return solve_simplex(H.T @ H, X @ H, solver=solver)


def _fit_unitless(X: np.ndarray, H: np.ndarray, solver: str | None) -> np.ndarray:
    """The linear fit with both sides taken as shares of their totals."""
    totals = H.sum(axis=0)
    shares = _fit_linear(X / X.sum(axis=1, keepdims=True), H / totals, solver) / totals
    return shares / shares.sum(axis=1, keepdims=True)


def _is_off_scale(totals: np.ndarray, H: np.ndarray) -> np.ndarray:
    """Whether samples are not in the units of H. Any mixture's total lies between those of the pure types."""
    pure = H.sum(axis=0)
    return (totals * _OFF_SCALE < pure.min()) | (totals > _OFF_SCALE * pure.max())

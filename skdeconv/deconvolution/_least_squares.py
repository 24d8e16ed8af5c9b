"""The published fits: least squares on the linear scale, or on quantile-normalised logs."""

import numpy as np

from skdeconv.basis import Basis
from skdeconv.deconvolution._markers import Markers
from skdeconv.preprocessing import QuantileNormalizer

_OFF_SCALE = 2  # times the total of any pure type


class LeastSquares:
    """Fits the counted types of a basis to their markers, by the ``method`` "linear" or "log2"."""

    def __init__(self, basis: Basis, markers: Markers, method: str, solver: str | None) -> None:
        self.markers, self.solver = markers, solver
        self.counted = basis.profiles.columns.isin(basis.types)
        # Least squares follows the largest values, which in whole blood would be haemoglobin alone.
        self.of_counted = self.counted[markers.H.argmax(axis=1)]
        is_pooled = basis.directions.shape[1] > 0  # from several platforms, so that it has no units
        self.needs_units = method == "linear" and not is_pooled
        if method == "log2":
            self.solve = _fit_log2
        else:
            self.solve = _fit_linear if self.needs_units else _fit_unitless

    def fill(self, records: np.ndarray, X: np.ndarray, count: bool) -> None:
        """Write each sample's shares and whether it is off scale, and with ``count`` its markers too."""
        sums = X @ np.ones(X.shape[1])
        records["shares"] = np.nan
        for rows in _rows_with_same_genes(X, np.isnan(sums)):
            picked = self.markers.pick(~np.isnan(X[rows[:1]][:, self.markers.columns]))
            if count:
                records["markers"][rows], records["enough"][rows] = self.markers.count(picked)
            genes = np.flatnonzero(picked[0] & self.of_counted)
            genes = genes[np.argsort(self.markers.columns[genes])]
            if (len(rows), len(genes)) == X.shape:  # a copy would take longer than the fit
                values, totals = X, sums
            else:
                values = X[np.ix_(rows, self.markers.columns[genes])]
                totals = values.sum(axis=1)
            usable = (totals > 0) & records["enough"][rows]
            if not usable.all():
                rows, values, totals = rows[usable], values[usable], totals[usable]
            if len(rows):
                H, shares = self.markers.H[genes][:, self.counted], np.zeros((len(rows), len(self.counted)))
                shares[:, self.counted] = self.solve(values, H, self.solver)
                records["shares"][rows] = shares
                records["off_scale"][rows] = self.needs_units and _is_off_scale(totals, H)


def _rows_with_same_genes(X: np.ndarray, gappy: np.ndarray) -> list[np.ndarray]:
    """The complete rows, and the others grouped by the genes that they lack."""
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(gappy).tolist():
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
    from skdeconv._solvers.simplex import solve_simplex  # numba is slow to import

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

"""The published fits: least squares on the linear scale, or on quantile-normalised logs."""

from collections.abc import Callable

import numpy as np

from skdeconv._solvers.simplex import solve_simplex
from skdeconv.preprocessing import QuantileNormalizer

_OFF_SCALE = 2  # times the total of any pure type


def choose(method: str, has_units: bool) -> Callable[[np.ndarray, np.ndarray, str | None], np.ndarray]:
    """The fit for a method. A basis that pools several platforms has no units."""
    if method == "log2":
        return fit_log2
    return fit_linear if has_units else fit_unitless


def fit_log2(X: np.ndarray, H: np.ndarray, solver: str | None) -> np.ndarray:
    """Samples x types, from samples x genes and genes x types, as Shannon et al. fit them."""
    normalizer = QuantileNormalizer(check_scale=False)
    H, X = normalizer.fit_transform(np.log2(H.T + 1)).T, normalizer.transform(X)
    return solve_simplex(H.T @ H, X @ H, solver=solver)


def fit_linear(X: np.ndarray, H: np.ndarray, solver: str | None) -> np.ndarray:
    """The same on the linear scale, for samples in the units of H."""
    return solve_simplex(H.T @ H, X @ H, solver=solver)


def fit_unitless(X: np.ndarray, H: np.ndarray, solver: str | None) -> np.ndarray:
    """The linear fit with both sides taken as shares of their totals."""
    totals = H.sum(axis=0)
    shares = fit_linear(X / X.sum(axis=1, keepdims=True), H / totals, solver) / totals
    return shares / shares.sum(axis=1, keepdims=True)


def is_off_scale(totals: np.ndarray, H: np.ndarray) -> np.ndarray:
    """Whether samples are not in the units of H. Any mixture's total lies between those of the pure types."""
    pure = H.sum(axis=0)
    return (totals * _OFF_SCALE < pure.min()) | (totals > _OFF_SCALE * pure.max())

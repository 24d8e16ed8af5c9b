"""Correlation from sums, which add up over blocks of samples."""

import numpy as np

_ROUNDING = 1e-11  # a spread below this share of the sum of squares is rounding error


def pearson(
    n: np.ndarray, x: np.ndarray, y: np.ndarray, xx: np.ndarray, yy: np.ndarray, xy: np.ndarray
) -> np.ndarray:
    """Pearson's r from the number of pairs and their sums; NaN for under three pairs or no variation."""
    spread_x, spread_y = n * xx - x * x, n * yy - y * y
    defined = (n >= 3) & (spread_x > _ROUNDING * n * xx) & (spread_y > _ROUNDING * n * yy)
    return (n * xy - x * y) / np.sqrt(np.where(defined, spread_x * spread_y, np.nan))

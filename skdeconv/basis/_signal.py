"""What a sample's values hold besides the basis's types: background, compression and other cells.

Each function takes samples x genes, with NaN where a gene was not measured.
"""

import numpy as np

from skdeconv._solvers.guards import NEGLIGIBLE, TINY
from skdeconv._solvers.robust import FLOOR, LogFit
from skdeconv.basis._evidence import FEWEST_CONTROLS

_LOWEST_MARKERS = 0.05  # quantile of a sample's markers, some of which are off in any sample
_UNFILTERED = 0.4  # share of the silent genes that a table without a filter on expression has
_LOWEST_FILTERED = 0.02  # quantile of the markers, which bounds the background of any other table
_LOW_SILENT = 0.25  # quantile of the silent genes
_ENVELOPE = 0.1  # quantile of a type's markers, which other cells are taken not to express
_LOWER_TAIL = 0.05, 0.25  # quantiles of a type's residuals, between which their spread is measured
_SAME_PLATFORM, _OTHER_PLATFORM = 0.3, 0.6  # spread of the markers' lowest log residuals
_SPREAD_FROM_CELLS = 0.08  # this much of that spread is put down to other cells, and the rest to noise
_NOISE_REACH = 1.32  # how far normal noise lowers the envelope, for each unit of spread


def background(markers: np.ndarray, silent: np.ndarray, silent_at_most: np.ndarray) -> np.ndarray:
    """What each sample shows for an unexpressed gene; 0 where such genes have been filtered out."""
    excess = quantile(silent - silent_at_most, _LOW_SILENT, FEWEST_CONTROLS)
    found = np.nan_to_num(np.minimum(quantile(markers, _LOWEST_MARKERS), excess))
    return np.where(found < np.fmax.reduce(markers, axis=1), np.maximum(found, 0), 0)


def typical_background(markers: np.ndarray, silent: np.ndarray) -> np.ndarray:
    """What each sample shows for the typical unexpressed gene, and not the lowest.

    Beside a large remainder the types are rare, and their markers' usual background would pass for them.
    ``silent`` holds what the silent genes show beyond their trace in the remainder.
    """
    is_unfiltered = (~np.isnan(silent)).sum(axis=1) >= _UNFILTERED * silent.shape[1]
    # The silent genes that survive a filter on expression are those that some remainder does express.
    bound = np.where(is_unfiltered, np.inf, quantile(markers, _LOWEST_FILTERED))
    typical = np.minimum(quantile(silent, 0.5, FEWEST_CONTROLS), bound)
    return np.where(typical < np.fmax.reduce(markers, axis=1), np.maximum(typical, 0), 0)


def compression(
    X: np.ndarray, fit: LogFit, H: np.ndarray, weights: np.ndarray, floor: np.ndarray
) -> np.ndarray:
    """The slope of observed on fitted log expression above a background; under 1 if X is compressed."""
    signal = fit.scale[:, None] * (fit.shares @ H.T + FLOOR * H.max(axis=1))
    clear = signal / (signal + floor[:, None])
    weights, level = weights * clear * ~np.isnan(X), np.log(signal)
    level -= np.average(level, axis=1, weights=weights * clear, keepdims=True)
    spread = (weights * clear * level**2).sum(axis=1)
    return 1 + (weights * level * fit.residuals).sum(axis=1) / (spread + NEGLIGIBLE)


def least_unexplained(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The share of the evenly expressed genes' signal that the markers do not account for.

    It holds across platforms, but runs low, because other cells express some of the markers too.
    """
    return 1 - 1 / np.maximum(quantile(observed / (expected + TINY), 0.5, FEWEST_CONTROLS), 1)


def envelope(residuals: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The factor that brings each type down to its lowest markers, and how far that can be trusted.

    Other cells can only add to a marker, so the lowest ones show a type's true level, unless it is
    a difference between platforms that makes them low. They then scatter widely, and the trust is 0.
    """
    lowest, low, quartile = (
        np.nan_to_num(np.column_stack([quantile(residuals[:, genes], q) for genes in marks.T]))
        for q in (_LOWER_TAIL[0], _ENVELOPE, _LOWER_TAIL[1])
    )
    trust = np.interp((quartile - lowest).mean(axis=1), [_SAME_PLATFORM, _OTHER_PLATFORM], [1, 0])
    low += _NOISE_REACH * np.maximum(quartile - lowest - _SPREAD_FROM_CELLS, 0)
    return np.exp(np.minimum(low, 0) * trust[:, None]), trust


def quantile(values: np.ndarray, q: float, fewest: int = 1) -> np.ndarray:
    """A quantile of each row's measured values, or NaN if they are too few. Far faster than nanquantile."""
    if values.shape[1] < fewest:
        return np.full(len(values), np.nan)
    n = (~np.isnan(values)).sum(axis=1)
    found = np.sort(values, axis=1)[np.arange(len(values)), (q * n).astype(int)]  # NaN is sorted last
    return np.where(n >= fewest, found, np.nan)

"""Measures of how far samples are from their fitted mixtures.

Each takes samples x genes, with NaN where a gene was not measured.
"""

import numpy as np
from scipy.stats import rankdata

from skdeconv._solvers.robust import FLOOR, LogFit

FEWEST_CONTROLS = 20
_BACKGROUND = 0.05  # quantile of a sample's values, which falls among the silent genes
_ENVELOPE = 0.1  # quantile of a type's markers, which other cells are taken not to express
_SAME_PLATFORM, _OTHER_PLATFORM = 0.3, 0.6  # spread of the markers' lowest log residuals
_SPREAD_FROM_CELLS = 0.08  # this much of that spread is put down to other cells, and the rest to noise
_NOISE_REACH = 1.32  # how far normal noise lowers the envelope, for each unit of spread


def log_agreement(observed: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On the log scale, each sample's Pearson r (0 where either side is constant) and RMS difference."""
    measured = ~np.isnan(observed)
    floor = 0.05 * np.sqrt(expected).mean(axis=1, where=measured, keepdims=True) ** 2 + 1e-300
    x, y = np.log(observed + floor), np.log(expected + floor)
    distance = np.sqrt(np.mean((x - y) ** 2, axis=1, where=measured))
    return _dot(_standardised(x, measured), _standardised(y, measured)), distance


def support(observed: np.ndarray, expected: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """How far the genes follow the fitted mixture, beyond the ``baseline`` that all types share.

    Genes that are high in every type are high in most tissues, which alone makes any sample correlate
    with its fit. This is the fit's standardised coefficient in a regression of ranks on both, plus two
    standard errors, so it is low only where the genes show that the sample is something else.
    """
    measured = ~np.isnan(observed)
    x, fit, shared = (
        _standardised(ranks, measured)
        for ranks in (
            rankdata(np.where(measured, observed, np.inf), axis=1),
            rankdata(np.where(measured, expected, np.inf), axis=1),
            rankdata(baseline),
        )
    )
    x, fit = (v - shared * _dot(v, shared)[:, None] for v in (x, fit))
    size = _dot(fit, fit) + 1e-12
    slope = _dot(x, fit) / size
    left = np.maximum(_dot(x, x) - slope**2 * size, 0)
    return np.minimum(slope + 2 * np.sqrt(left / size / measured.sum(axis=1)), 1)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ng,ng->n", a, b)


def _standardised(values: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Rows of mean 0 and length 1, whose products are correlations; 0 where constant or not measured."""
    values = np.where(measured, values, 0)
    values = (values - values.mean(axis=1, where=measured, keepdims=True)) * measured
    return values / np.sqrt(_dot(values, values) + 1e-18)[:, None]


def compression(
    X: np.ndarray, fit: LogFit, H: np.ndarray, weights: np.ndarray, background: np.ndarray
) -> np.ndarray:
    """The slope of observed on fitted log expression, above the background; under 1 if X is compressed."""
    signal = fit.scale[:, None] * (fit.shares @ H.T + FLOOR * H.max(axis=1))
    clear = signal / (signal + background[:, None])
    weights, level = weights * clear * ~np.isnan(X), np.log(signal)
    level -= np.average(level, axis=1, weights=weights * clear, keepdims=True)
    return 1 + _dot(weights * level, fit.residuals) / (_dot(weights * clear, level**2) + 1e-12)


def least_unexplained(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The share of the evenly expressed genes' signal that the markers do not account for.

    It holds across platforms, but runs low, because other cells express some of the markers too.
    """
    return 1 - 1 / np.maximum(quantile(observed / expected, 0.5, FEWEST_CONTROLS), 1)


def foreign_level(silent: np.ndarray, even: np.ndarray) -> np.ndarray:
    """How high the genes that no type expresses stand, beside the fitted level of those that all do."""
    typical = quantile(even, 0.5, FEWEST_CONTROLS)
    return quantile(silent, 0.75, FEWEST_CONTROLS) / np.where(typical > 0, typical, np.nan)


def background(X: np.ndarray, silent: np.ndarray) -> np.ndarray:
    """What each sample shows for an unexpressed gene; 0 where such genes have been filtered out."""
    return np.nan_to_num(np.minimum(quantile(X, _BACKGROUND), quantile(X[:, silent], 0.5, FEWEST_CONTROLS)))


def envelope(residuals: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The factor that brings each type down to its lowest markers, and how far that can be trusted.

    Other cells can only add to a marker, so the lowest ones show a type's true level, unless it is
    a difference between platforms that makes them low. They then scatter widely, and the trust is 0.
    """
    lowest, low, quartile = (
        np.nan_to_num(np.column_stack([quantile(residuals[:, genes], q) for genes in marks.T]))
        for q in (0.05, _ENVELOPE, 0.25)
    )
    trust = np.interp((quartile - lowest).mean(axis=1), [_SAME_PLATFORM, _OTHER_PLATFORM], [1, 0])
    low += _NOISE_REACH * np.maximum(quartile - lowest - _SPREAD_FROM_CELLS, 0)
    return np.exp(np.minimum(low, 0) * trust[:, None]), trust


def quantile(values: np.ndarray, q: float, fewest: int = 1) -> np.ndarray:
    """A quantile of each row's measured values, or NaN if they are too few. Far faster than nanquantile."""
    if values.shape[1] < fewest:
        return np.full(len(values), np.nan)
    n = (~np.isnan(values)).sum(axis=1)
    return np.where(n >= fewest, np.sort(values, axis=1)[np.arange(len(values)), (q * n).astype(int)], np.nan)

"""Measure how far samples are from their fitted mixtures. `_diagnosis` judges them by these figures.

Platforms differ in range and background, but keep the rough order of the genes. So each gene of a sample is
first given the level that has its rank in the fitted mixture. What is still many times too low or too high
is then down to the cells.
"""

import numpy as np
import pandas as pd

from skdeconv._solvers.guards import NEGLIGIBLE
from skdeconv.basis import WHOLE_TRANSCRIPTOME, Basis, typical_level
from skdeconv.deconvolution._fit import Fit, quantile
from skdeconv.deconvolution._known import N_BETRAYING, KnownTypes

FEWEST_CONTROLS = 20  # genes; a figure that rests on fewer is NaN
_FLOOR, _HIGH = 0.05, 2.5  # of the typical gene: added before a ratio is taken, and well expressed
_ABSENT, _FOREIGN = 10, 30  # times too low, and times too high
_UNKNOWN_PLATFORM = 0.05  # share of such errors on a usual one, for a sample without even genes to show it
_TYPICAL_MARKER = 8  # times the typical gene; real references give 3 to 17
_FOREIGN_MARKER = 12  # times too high, in a table that has no silent genes to stand out further
_SURE_READS = 4  # fewer may be chance
_RANKS = np.geomspace(1, 1e-3, 32)  # shares of the genes, from the top, at which the two scales are tied
_FEWEST_FOR_RANGE = 1000  # genes; the top of a shorter table is one or two markers
_RANGE = 10, 27  # the ranks, about the top 10% and 0.2%, between which the ranges are compared


class Examiner:
    """Gathers the evidence on samples that hold ``genes``.

    A table of markers alone has no even genes to tell a platform's absent genes from a tissue's, so it is
    judged by its foreign genes only.
    """

    def __init__(self, basis: Basis, genes: pd.Index) -> None:
        has_controls = (basis.roles == "even").sum() >= FEWEST_CONTROLS
        self.markers_alone = not has_controls and len(basis.profiles) < WHOLE_TRANSCRIPTOME
        self.unit = typical_level(basis.profiles.to_numpy()) / (_TYPICAL_MARKER if self.markers_alone else 1)
        self.H = (basis.profiles.loc[genes].to_numpy().T / self.unit).astype(np.float32)
        self.even = np.flatnonzero(basis.roles.reindex(genes) == "even")
        self.known = KnownTypes(basis, genes, self.unit)
        self.is_open = basis.remainder is not None

    def examine(self, X: np.ndarray, fit: Fit) -> dict[str, np.ndarray]:
        """The figures of samples that could all be fitted."""
        # Single precision halves the time of the sorts, and these are counts of gross errors.
        scale = fit.scale[:, None] * self.unit
        values = np.multiply(X, 1 / scale, out=np.empty(X.shape, np.float32), casting="unsafe")
        expected = fit.shares.astype(np.float32) @ self.H
        gaps = np.isnan(values)
        np.copyto(expected, np.nan, where=gaps)
        n_genes = np.count_nonzero(~gaps, axis=1, keepdims=True)
        ranks = (n_genes - 1) * (1 - _RANKS)
        ours, theirs = (
            np.take_along_axis(np.sort(v), ranks.astype(int), axis=1).astype(float)
            for v in (values, expected)
        )
        background, read = ((part[:, None] / scale).astype(np.float32) for part in (fit.background, fit.read))

        markers = fit.columns[0]
        telling = np.concatenate([markers, self.even])
        seen, wanted = values.take(telling, axis=1), expected.take(telling, axis=1)
        seen[:, : len(markers)][np.isnan(fit.residuals)] = np.nan
        absent = _ABSENT * (_levels(seen, ours, theirs) + _FLOOR) < wanted + _FLOOR
        is_marker, measured = np.arange(len(telling)) < len(markers), ~np.isnan(seen)
        missed = _share(absent, measured & is_marker & (wanted > _HIGH))
        # The genes that every type expresses show how often the platform itself errs so far.
        dead = np.nan_to_num(_share(absent, measured & ~is_marker), nan=_UNKNOWN_PLATFORM)
        fold = _FOREIGN
        if self.markers_alone:
            missed[:], dead[:], fold = np.nan, 0, _FOREIGN_MARKER

        signal = np.maximum(seen - background, 0)
        ratio = quantile(
            signal[:, len(markers) :] / (wanted[:, len(markers) :] + NEGLIGIBLE), 0.5, FEWEST_CONTROLS
        )
        figures = {
            "r": _correlation(np.log(signal + read + _FLOOR), np.log(wanted + read + _FLOOR), measured),
            "support": np.minimum(1 - missed + dead, 1),
            "unexplained": np.where(np.isnan(fit.unknown), 1 - 1 / np.maximum(ratio, 1), fit.unknown),
            "range": np.where(n_genes[:, 0] >= _FEWEST_FOR_RANGE, _relative_range(ours, theirs), np.nan),
        }
        if self.is_open:  # no gene or type is foreign to a remainder
            return figures | {"foreign": np.zeros(len(X)), "unexplained": np.zeros(len(X))}

        sure = (_SURE_READS - 0.5) * read
        of_known = values.take(self.known.genes, axis=1)
        levels = np.where(of_known < sure, 0, _levels(of_known, ours, theirs))
        figures["known"], figures["known_genes"] = self.known.find(
            levels, expected.take(self.known.genes, axis=1)
        )
        foreign, figures["foreign_genes"] = _foreign(values, expected, ours, theirs, sure[:, 0], fold)
        figures["foreign"] = np.maximum(foreign - dead, 0)
        return figures


def _levels(values: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Each sample's values on the scale of its fit. Ties, such as zeros, get the highest of their ranks."""
    return np.array([np.interp(*row) for row in zip(values, ours, theirs, strict=True)])


def _relative_range(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """How far each sample's high genes span in logs, as a share of what they span in its fit."""
    low, high = _RANGE
    with np.errstate(divide="ignore", invalid="ignore"):
        seen, fitted = (np.log(levels[:, high] / levels[:, low]) for levels in (ours, theirs))
        return np.where(np.isfinite(fitted) & (fitted > 1), seen / fitted, np.nan)


def _foreign(
    values: np.ndarray,
    expected: np.ndarray,
    ours: np.ndarray,
    theirs: np.ndarray,
    sure: np.ndarray,
    fold: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The share of each sample's high genes that are ``fold`` times their fit, and where the worst are."""
    least = np.maximum(_levels(np.full(len(values), _HIGH), theirs, ours), sure)[:, None]
    high = values > least.astype(np.float32)
    # Only the few genes that the steepest part of a sample's scale could make foreign are looked up.
    steepest = (theirs / np.maximum(ours, least)).max(axis=1, keepdims=True) / fold
    suspects = high & (values * steepest.astype(np.float32) > expected + np.float32(_FLOOR))
    counts, worst = np.zeros(len(values)), np.full((len(values), N_BETRAYING), -1)
    for row in np.flatnonzero(suspects.any(axis=1)):
        genes = np.flatnonzero(suspects[row])
        excess = np.interp(values[row, genes], ours[row], theirs[row]) / (expected[row, genes] + _FLOOR)
        foreign = genes[np.argsort(-excess)[: (excess > fold).sum()]]
        counts[row], worst[row, : len(foreign)] = len(foreign), foreign[:N_BETRAYING]
    n_high = np.count_nonzero(high, axis=1)
    return counts / np.where(n_high >= FEWEST_CONTROLS, n_high, np.nan), worst


def _share(flags: np.ndarray, among: np.ndarray) -> np.ndarray:
    n = among.sum(axis=1)
    return np.where(n >= FEWEST_CONTROLS, (flags & among).sum(axis=1) / np.maximum(n, 1), np.nan)


def _correlation(x: np.ndarray, y: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Pearson's r for each sample, over its measured genes. A flat sample agrees with a flat fit."""
    n = measured.sum(axis=1)
    x, y = (np.where(measured, v - (np.where(measured, v, 0).sum(axis=1) / n)[:, None], 0) for v in (x, y))
    xx, yy, xy = (np.einsum("ng,ng->n", *pair) / n + _FLOOR**2 for pair in ((x, x), (y, y), (x, y)))
    return xy / np.sqrt(xx * yy)

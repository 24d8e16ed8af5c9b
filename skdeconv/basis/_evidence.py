"""Measure how far samples are from their fitted mixtures. `_verdict` judges by these figures.

Platforms differ in range and background, but keep the rough order of the genes. So each gene of a sample is
first given the value that has its rank in the fitted mixture. What is still many times too low or too high
is then down to the cells.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from skdeconv._solvers.guards import NEGLIGIBLE, TINY
from skdeconv._solvers.ranks import count_below
from skdeconv.basis._basis import Basis
from skdeconv.basis._known import find_known, known_markers, known_types
from skdeconv.basis._markers import robust_total, typical_level
from skdeconv.basis._verdict import LARGE_TYPE, misfit

N_BETRAYING = 8  # genes that are named as the sign of a missing type
FEWEST_CONTROLS = 20  # genes; a figure that rests on fewer is NaN
_CLEAR_MARKER = 2  # its highest level over its lowest
_CLOSE_FIT = 0.5  # a residual that needs no support from the markers' pattern, even where they hardly vary
_FEWEST_FOR_PATTERN = 50  # markers
_USUALLY_DEAD, _STRAY_PER_DEAD = 0.05, 0.2  # a share of the even genes, and foreign genes for each one more
_FOREIGN_GAP, _SCATTERS = 0.5, 1.5  # a foreign gene exceeds every type by this log ratio and so many scatters
_FEWEST_FOREIGN = 5  # genes; fewer are stray values
_FEWEST_KNOWN = 6  # markers of a known type
# Levels, in units of the typical gene.
_FLOOR = 0.05  # added before a ratio is taken
_EXPRESSED = 0.75  # that a known type's marker must reach to stand out
_EXPECTED = 2.0  # in the fit, for a marker to be missed if the sample lacks it
_HIGH = 2.5  # in the sample, for a gene to be tried as foreign
_LEAST_GAP, _WIDEST_GAP = 0.7, 2.5  # log ratios, between which the platform's scatter sets what is absent
_SCATTER_QUANTILE = 0.05  # the scatter is the shortfall that this share of the even genes exceed
_LEAST_VARIANCE = 0.01  # of log expression
_REPRESENTED = 0.2  # a type of the basis has a known type's markers at this share of their level, or more
_KNOWN_RATIO = 3.0  # a known type's markers must stand this far above the fit


class _Ranked:
    """One sample, whose genes can be given the fitted value that has the same rank."""

    def __init__(self, values: np.ndarray, fitted: np.ndarray) -> None:
        self.values, self.fitted, self.measured = values, fitted, ~np.isnan(values)
        self._ours, self._theirs = values[self.measured], fitted[self.measured]
        self._ours.sort()
        self._theirs.sort()

    def at_least(self, genes: np.ndarray) -> np.ndarray:
        """Their levels, with ties at the lowest of their ranks."""
        return self._theirs[count_below(self._ours, self.values[genes], False)]

    def shortfall(self, genes: np.ndarray) -> np.ndarray:
        """How far they are below the fit, in logs. Ties, such as zeros, get the benefit of the doubt."""
        at_most = self._theirs[count_below(self._ours, self.values[genes], True) - 1]
        return np.log((self.fitted[genes] + _FLOOR) / (at_most + _FLOOR))

    def above(self, level: float) -> np.ndarray:
        """The positions of the genes that reach a level."""
        rank = self._theirs.searchsorted(level)
        return np.flatnonzero(self.values >= (self._ours[rank] if rank < len(self._ours) else np.inf))


class SampleFigures(NamedTuple):
    """What one sample shows."""

    support: float  # share of the expected markers that are there
    foreign: float  # share of the high genes that no type expresses
    betraying: np.ndarray  # the positions of the genes that show a missing type best, padded with -1
    known: np.ndarray  # share of the RNA from each known type, beyond what the fit accounts for


class Examiner:
    """Gathers the evidence on samples that hold the genes ``read`` of a basis."""

    def __init__(self, basis: Basis, read: np.ndarray) -> None:
        everything, genes = basis.profiles.to_numpy(), basis.profiles.index[read]
        self.unit = typical_level(everything)
        self.total = robust_total(everything) / self.unit
        self.top = everything[read].max(axis=1) / self.unit
        self.lowest = everything[read].min(axis=1) / self.unit
        self.even = (basis.roles.reindex(genes) == "even").to_numpy()
        positions = find_known(genes) if len(basis.roles) else np.full(len(known_markers()), -1)
        found = known_markers()[positions >= 0]
        self.known_genes, self.known_shares = positions[positions >= 0], found["share"].to_numpy()
        self.known_numbers = known_types().get_indexer(found["cell_type"])
        self.known_groups = [np.flatnonzero(self.known_numbers == k) for k in range(len(known_types()))]
        # A known type is watched for only if no type of the basis has its markers at a like level.
        likeness = everything[read][self.known_genes] / (self.known_shares[:, None] * self.total * self.unit)
        for number, group in enumerate(self.known_groups):
            if group.size and np.median(likeness[group], axis=0).max() > _REPRESENTED:
                self.known_groups[number] = group[:0]

    def examine(
        self,
        X: np.ndarray,
        observed: np.ndarray,
        expected: np.ndarray,
        markers: np.ndarray,
        result: np.ndarray,
    ) -> None:
        """Fill in the figures of ``result``, which has the samples' residuals already.

        All other arguments are samples x genes: the values, the same without background and in the unit of
        the basis, the fitted mixtures, and a mask of the genes that each sample was fitted on.
        """
        telling = np.flatnonzero(markers.any(axis=0) | self.even)
        seen = np.where((markers | self.even).take(telling, axis=1), observed.take(telling, axis=1), np.nan)
        result["r"] = _correlation(seen, expected.take(telling, axis=1))

        result["support"] = result["foreign"] = result["misfit"] = np.nan
        clear_markers = markers & (self.top > _CLEAR_MARKER * self.lowest)
        has_controls = (~np.isnan(X) & self.even).sum(axis=1) >= FEWEST_CONTROLS
        for row in np.flatnonzero(has_controls):
            evidence = self._evidence(_Ranked(X[row], expected[row] / self.unit), clear_markers[row])
            for name, figure in evidence._asdict().items():
                result[name][row] = figure
        result["misfit"][has_controls] = misfit(result["support"], result["foreign"])[has_controls]

        enough = (~np.isnan(seen)).sum(axis=1) >= _FEWEST_FOR_PATTERN
        rows = ~has_controls & enough & (result["residual"] > _CLOSE_FIT)
        if rows.any():
            pattern = seen[rows], expected[rows][:, telling], self.lowest[telling]
            result["support"][rows] = _support_without_controls(*pattern)

    def _evidence(self, sample: _Ranked, markers: np.ndarray) -> SampleFigures:
        even = np.sort(sample.shortfall(np.flatnonzero(self.even & sample.measured)))
        scatter = even[int((1 - _SCATTER_QUANTILE) * even.size)]
        expected = sample.shortfall(np.flatnonzero(markers & (sample.fitted > _EXPECTED)))
        absent = expected > min(_LEAST_GAP + scatter, _WIDEST_GAP)
        support = 1 - absent.mean() if expected.size >= FEWEST_CONTROLS else np.nan

        high = sample.above(_HIGH)
        excess = np.log(sample.at_least(high) / (self.top[high] + _FLOOR) + NEGLIGIBLE)
        is_foreign = excess > _FOREIGN_GAP + _SCATTERS * scatter
        is_foreign &= is_foreign.sum() >= _FEWEST_FOREIGN
        # A platform with many dead probes has others that bind the wrong gene.
        stray = _STRAY_PER_DEAD * max((even > _WIDEST_GAP).mean() - _USUALLY_DEAD, 0)
        foreign = max(is_foreign.mean() - stray, 0) if high.size >= FEWEST_CONTROLS else np.nan

        known, known_genes = self._known(sample)
        most_foreign = high[is_foreign][np.argsort(-excess[is_foreign])]
        worst = known_genes if known.max() > LARGE_TYPE else most_foreign
        betraying = np.concatenate([worst, np.full(N_BETRAYING, -1)])[:N_BETRAYING]
        return SampleFigures(support, foreign, betraying, known)

    def _known(self, sample: _Ranked) -> tuple[np.ndarray, np.ndarray]:
        """Each known type's share of the RNA beyond the fit, and the largest one's markers that stand out."""
        genes, shares = self.known_genes, np.zeros(len(self.known_groups))
        seen, fitted, measured = sample.at_least(genes), sample.fitted[genes], sample.measured[genes]
        stands_out = measured & (seen > np.maximum(_KNOWN_RATIO * fitted, _EXPRESSED))
        if not stands_out.any():
            return shares, genes[:0]
        implied = np.where(stands_out, (seen - fitted) / (self.known_shares * self.total), 0)
        for number in np.unique(self.known_numbers[stands_out]):
            group = self.known_groups[number]
            found = np.sort(implied[group[measured[group]]])
            if found.size >= _FEWEST_KNOWN:
                shares[number] = found[found.size // 2]
        largest = self.known_groups[shares.argmax()]
        return shares, genes[largest[stands_out[largest]]]


def _correlation(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Each sample's Pearson r on the log scale, over its measured genes."""
    measured = ~np.isnan(observed)
    floor = _FLOOR * np.sqrt(expected).mean(axis=1, where=measured, keepdims=True) ** 2 + TINY
    x, y = (_centred(np.log(values + floor), measured) for values in (observed, expected))
    least = _LEAST_VARIANCE * measured.sum(axis=1)  # so that a flat sample agrees with a flat fit
    xx, yy, xy = (_dot(*pair) + least for pair in ((x, x), (y, y), (x, y)))
    return xy / np.sqrt(xx * yy)


def _support_without_controls(observed: np.ndarray, expected: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """How far some markers follow the fitted mixture, beyond the ``baseline`` that all types share.

    Markers alone have no level to be absent from, so only their pattern can be judged. This is the fit's
    standardised coefficient in a regression of ranks on both, plus two standard errors, so it is low only
    where the genes show that the sample is something else.
    """
    measured = ~np.isnan(observed)
    ranks = (
        rankdata(np.where(measured, values, np.inf), axis=1) for values in (observed, expected, baseline)
    )
    x, fit, shared = (_centred(values, measured) for values in ranks)
    x, fit, shared = (values / np.sqrt(_dot(values, values) + TINY)[:, None] for values in (x, fit, shared))
    x, fit = (values - shared * _dot(values, shared)[:, None] for values in (x, fit))
    size = _dot(fit, fit) + NEGLIGIBLE
    slope = _dot(x, fit) / size
    left = np.maximum(_dot(x, x) - slope**2 * size, 0)
    return np.minimum(slope + 2 * np.sqrt(left / size / measured.sum(axis=1)), 1)


def _centred(values: np.ndarray, measured: np.ndarray) -> np.ndarray:
    return np.where(measured, values - values.mean(axis=1, where=measured, keepdims=True), 0)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ng,ng->n", a, b)

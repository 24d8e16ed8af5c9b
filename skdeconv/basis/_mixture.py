"""Fit blocks of samples to a basis, and say how well they fit. This is where fractions are made.

`Mixture` fits an ordinary basis. `OpenMixture` and `RefinedMixture` hold what differs for a basis with a
remainder and for one of subtypes, and `make_mixture` chooses among the three.
"""

from typing import NamedTuple

import numpy as np

from skdeconv._solvers.guards import TINY
from skdeconv._solvers.robust import LogFit
from skdeconv.basis import _signal, _verdict
from skdeconv.basis._basis import Basis
from skdeconv.basis._evidence import FEWEST_CONTROLS, N_BETRAYING, Examiner
from skdeconv.basis._known import known_types
from skdeconv.basis._least_squares import LeastSquares
from skdeconv.basis._level import Level
from skdeconv.basis._markers import markers_needed
from skdeconv.basis._split import Split
from skdeconv.basis._tree import cut_levels
from skdeconv.exceptions import InputError, Remedy

FIGURES = ("r", "support", "foreign", "misfit", "residual", "unexplained")
_EVIDENCE = (*FIGURES, "known", "betraying", "elsewhere")
_BATCH_VALUES = 80_000  # the robust fit's arrays then stay in the processor's cache
_SLOPES, _POWERS = (0.5, 0.8), (2, 1)  # the power that restores the range of a compressed sample
_FEWEST_MARKERS = 50  # in all, or half of those of a shorter basis


def make_mixture(
    basis: Basis, method: str = "robust", solver: str | None = None, whole: bool = False
) -> "Mixture":
    """The mixture for this kind of basis. The parameters are those of `Mixture`."""
    if basis.coarse is not None:
        return RefinedMixture(basis, method, solver, whole)
    if basis.remainder is None:
        return Mixture(basis, method, solver, whole)
    if method != "robust":
        raise InputError(
            "A basis with an open remainder relies on its gene weights, which least squares ignores.",
            Remedy("Use {}.", "method", "robust"),
        )
    return OpenMixture(basis, method, solver, whole)


class _TypeFit(NamedTuple):
    """The robust fit of some samples on the finest level, where each type is a branch of its own."""

    fit: LogFit
    ranked: np.ndarray  # the level's genes that any sample was fitted on
    unused: np.ndarray  # samples x those genes: whether the sample was fitted without the gene
    X: np.ndarray  # the samples, with a compressed range restored
    background: np.ndarray

    @property
    def residuals(self) -> np.ndarray:
        return np.where(self.unused, np.nan, self.fit.residuals)


class Mixture:
    """A basis as arrays, and a way to fit it. Small enough to send to workers.

    Parameters
    ----------
    basis : Basis
    method : {"robust", "linear", "log2"}
    solver : str or None
    whole : bool
        Whether to read all genes, to find the unexplained share of their total.
    read : ndarray, optional
        More genes than the basis uses, where another basis is fitted to the same blocks.

    Attributes
    ----------
    read : ndarray of shape (n_basis_genes,)
        A mask of the genes that a block of samples must hold, with NaN for those not measured.
    levels : list of Level
        From the widest lineages down to the types.
    counted : ndarray of shape (n_types,)
        A mask of the types that are no compartments.
    n_markers : ndarray of shape (n_types,)
        The markers that each type has in a sample with all genes.
    """

    follows_tree = True  # or else all types are fitted on one level

    def __init__(
        self, basis: Basis, method: str, solver: str | None, whole: bool, read: np.ndarray | None = None
    ) -> None:
        self.whole = whole
        self.read = basis.used | whole if read is None else read
        genes = basis.profiles.index[self.read]
        self.H = basis.profiles.to_numpy()[self.read]
        roles = basis.roles.reindex(genes).to_numpy()
        self.even, self.silent = np.flatnonzero(roles == "even"), np.flatnonzero(roles == "silent")
        self.is_pooled = basis.directions.shape[1] > 0  # from several platforms, so that it has no units
        self.counted = ~basis.profiles.columns.isin(basis.compartments)

        cuts = cut_levels(basis.profiles.columns, basis.parents if self.follows_tree else {})
        self.levels = [Level(basis, number, cut, genes, solver) for number, cut in enumerate(cuts)]
        self.finest = self.levels[-1]
        self.n_markers = self.finest.marks[self.finest.chosen].sum(axis=0)
        self.examiner = Examiner(basis, self.read)
        self.least_squares = None
        if method != "robust":
            self.least_squares = LeastSquares(self.finest, self.H, self.counted, method, self.is_pooled)

    def fit(self, X: np.ndarray, *, figures: bool = True, covariance: bool = False) -> np.ndarray:
        """A record for each sample. One that is empty or lacks markers keeps shares of zero.

        The ``figures`` behind the verdict, and the ``covariance`` of the shares, come from the robust fit
        whatever the method. Only least squares can do without the figures.
        """
        result = np.zeros(len(X), self._dtype(figures, covariance))
        sums = X @ np.ones(X.shape[1])
        gappy = np.isnan(sums)
        result["markers"], result["enough"] = self.count_markers(np.ones((1, X.shape[1]), dtype=bool))
        if gappy.any():
            result["markers"][gappy], result["enough"][gappy] = self.count_markers(~np.isnan(X)[gappy])
        if figures:
            self._fit_robustly(X, result, covariance)
        if self.least_squares is not None:
            result["shares"], result["off_scale"] = self.least_squares.fit(X, sums, result["enough"])
        return result

    def count_markers(self, measured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a mask of samples x genes: the markers that each type has, and whether they are enough."""
        picked = self.finest.pick(measured.take(self.finest.columns, axis=1))
        counts = (picked @ self.finest.marks.astype(float)).astype(int)
        enough_of_each = (counts >= markers_needed(self.n_markers))[:, self.counted].all(axis=1)
        enough_in_all = picked.sum(axis=1) >= min(_FEWEST_MARKERS, self.finest.chosen.sum() / 2)
        return counts, enough_of_each & enough_in_all

    def residuals(self, X: np.ndarray) -> np.ndarray:
        """Samples x genes: the log residuals of the genes that the types were fitted on, else NaN."""
        types = self._fit_types(X)
        residuals = np.full(X.shape, np.nan)
        residuals[:, self.finest.columns[types.ranked]] = types.residuals
        return residuals

    def _dtype(self, figures: bool, covariance: bool) -> np.dtype:
        k = self.H.shape[1]
        fields: list[tuple] = [
            ("shares", float, k),  # of the RNA
            ("markers", int, k),
            ("enough", bool),
            ("off_scale", bool),  # not in the units of the basis, where the fit needs that
        ]
        if figures:
            fields += [(name, float) for name in FIGURES]
            fields += [("known", float, len(known_types())), ("betraying", int, N_BETRAYING)]
            fields += [("elsewhere", bool)]
        if covariance:
            fields += [("covariance", float, (k, k))]
        return np.dtype(fields)

    def _fit_robustly(self, X: np.ndarray, result: np.ndarray, covariance: bool) -> None:
        expressed = (X > 0)[:, self.finest.columns].any(axis=1)
        rows = np.flatnonzero(result["enough"] & expressed)
        size = max(_BATCH_VALUES // self.finest.chosen.sum(), 1)
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            records = result[batch]
            shares, fit = self._fit_batch(X[batch], records)
            records["shares"] = shares / shares.sum(axis=1, keepdims=True)
            if covariance:
                records["covariance"] = fit.covariance()
            result[batch] = records

    def _fit_batch(self, X: np.ndarray, result: np.ndarray) -> tuple[np.ndarray, LogFit]:
        """The shares, in any unit, and the finest level's fit. The evidence is written into ``result``."""
        types = self._fit_types(X)
        shares = self._fit_lineages(types)
        observed = np.maximum(types.X - types.background[:, None], 0) / types.fit.scale[:, None]
        self._examine(types, observed, shares, result)
        if self.whole:
            factors, trust = _signal.envelope(types.residuals, self.finest.marks[types.ranked])
            shares = shares * factors
            known = (shares @ self.H.T).sum(axis=1, where=~np.isnan(X)) / np.nansum(observed, axis=1)
            result["unexplained"] += trust * (np.maximum(1 - known, 0) - result["unexplained"])
        return shares, types.fit

    def _fit_types(self, X: np.ndarray) -> _TypeFit:
        """Fit the finest level, and once more the samples whose range turns out to be compressed."""
        level = self.finest
        ranked, values = level.values(X)
        background = self._background(X, values)
        fit = level.solve(ranked, values, background)
        if self.is_pooled:  # the errors of a single study would pass for compression
            slope = _signal.compression(values, fit, level.H[ranked], level.weights[ranked], background)
            flat = slope < _SLOPES[-1]
            if flat.any():
                power = np.interp(slope[flat, None], _SLOPES, _POWERS)
                X = X.copy()
                X[flat] **= power
                values[flat] **= power
                background[flat] = self._background(X[flat], values[flat])
                refit = level.solve(ranked, values[flat], background[flat])
                for of_all, of_flat in zip(fit, refit, strict=True):
                    of_all[flat] = of_flat
        return _TypeFit(fit, ranked, np.isnan(values), X, background)

    def _fit_lineages(self, types: _TypeFit) -> np.ndarray:
        """The types' shares, once each wider level has set the totals of its branches."""
        shares, background = types.fit.shares.copy(), types.background
        for level in reversed(self.levels[:-1]):
            ranked, values = level.values(types.X)
            rows = (values > background[:, None]).any(axis=1)
            if rows.any():
                found = level.solve(ranked, values[rows], background[rows]).shares
                shares[rows] = level.regroup(shares[rows], found)
        return shares

    def _background(self, X: np.ndarray, markers: np.ndarray) -> np.ndarray:
        if not self.is_pooled:  # the errors of a single study would pass for background
            return np.zeros(len(X))
        # No mixture has less of an even gene than the lowest type, or more of a silent one than the highest.
        lowest = self.H[self.even].min(axis=1) + TINY
        units = _signal.quantile(X.take(self.even, axis=1) / lowest, 0.5, FEWEST_CONTROLS)
        silent_at_most = np.outer(units, self.H[self.silent].max(axis=1))
        return _signal.background(markers, X.take(self.silent, axis=1), silent_at_most)

    def _examine(self, types: _TypeFit, observed: np.ndarray, shares: np.ndarray, result: np.ndarray) -> None:
        """Write the evidence into ``result``. ``observed`` is X less its background, in the basis's unit."""
        expected = shares @ self.H.T
        markers = np.zeros(observed.shape, dtype=bool)
        markers[:, self.finest.columns[types.ranked]] = ~types.unused
        result["residual"] = np.sqrt(types.fit.variance)
        self.examiner.examine(types.X, observed, expected, markers, result)
        result["unexplained"] = _signal.least_unexplained(
            observed.take(self.even, axis=1), expected.take(self.even, axis=1)
        )


class OpenMixture(Mixture):
    """The mixture for a basis with an open remainder, which is its last type."""

    follows_tree = False

    def __init__(self, basis: Basis, method: str, solver: str | None, whole: bool) -> None:
        super().__init__(basis, method, solver, whole)
        roles = basis.roles.reindex(basis.profiles.index[self.read])
        self.of_remainder = np.flatnonzero(roles == "remainder")

    def _background(self, X: np.ndarray, markers: np.ndarray) -> np.ndarray:
        units = self._remainder_level(X, self.even)
        expected = np.outer(np.nan_to_num(units), self.H[self.silent, -1])
        return _signal.typical_background(markers, X.take(self.silent, axis=1) - expected)

    def _examine(self, types: _TypeFit, observed: np.ndarray, shares: np.ndarray, result: np.ndarray) -> None:
        """No gene or type is foreign to an open remainder. Its absence may be."""
        super()._examine(types, observed, shares, result)
        result["foreign"] = result["known"] = result["unexplained"] = 0
        result["misfit"] = np.where(np.isnan(result["misfit"]), np.nan, 1 - result["support"])
        common = self._remainder_level(observed, self.of_remainder)
        compartments = shares[:, ~self.counted].sum(axis=1)
        result["elsewhere"] = _verdict.is_elsewhere(common, shares[:, -1], compartments)

    def _remainder_level(self, X: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Each sample's median ratio of some genes to their level in the remainder."""
        return _signal.quantile(X.take(genes, axis=1) / self.H[genes, -1], 0.5, FEWEST_CONTROLS)


class RefinedMixture(Mixture):
    """The mixture for a basis of subtypes, whose coarse basis gives the lineages' totals and the verdict."""

    follows_tree = False

    def __init__(self, basis: Basis, method: str, solver: str | None, whole: bool) -> None:
        assert basis.coarse is not None
        super().__init__(basis, method, solver, whole)
        self.coarse = Mixture(basis.coarse, "robust", solver, whole, self.read)
        self.split = Split(basis, basis.coarse)

    def count_markers(self, measured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts, enough = super().count_markers(measured)
        return counts, enough & self.coarse.count_markers(measured)[1]

    def residuals(self, X: np.ndarray) -> np.ndarray:
        of_lineages = self.coarse.residuals(X)
        return np.where(np.isnan(of_lineages), super().residuals(X), of_lineages)

    def _fit_batch(self, X: np.ndarray, result: np.ndarray) -> tuple[np.ndarray, LogFit]:
        lineages = self.coarse.fit(X)
        for name in _EVIDENCE:
            result[name] = lineages[name]
        subtypes = self._fit_types(X).fit
        return self.split(lineages["shares"], subtypes.shares), subtypes

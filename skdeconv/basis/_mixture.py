"""Fit blocks of samples to a basis, and say how well they fit. This is where fractions are made."""

import numpy as np

from skdeconv._solvers.robust import LogFit
from skdeconv.basis import _least_squares, _signal, _verdict
from skdeconv.basis._basis import Basis
from skdeconv.basis._evidence import FEWEST_CONTROLS, N_BETRAYING, Examiner
from skdeconv.basis._known import known_types
from skdeconv.basis._level import Level
from skdeconv.basis._markers import markers_needed
from skdeconv.basis._split import Split
from skdeconv.basis._tree import cut_levels
from skdeconv.exceptions import InputError, Remedy

FIGURES = ("r", "support", "foreign", "misfit", "residual", "unexplained")
_EVIDENCE = (*FIGURES, "known", "betraying", "elsewhere")
_BATCH_VALUES = 40_000  # the robust fit's arrays then stay in the processor's cache
_SLOPES, _POWERS = (0.5, 0.8), (2, 1)  # the power that restores the range of a compressed sample
_FEWEST_MARKERS = 50  # in all, or half of those of a shorter basis


class Mixture:
    """A basis as arrays, and a way to fit it. Small enough to send to workers.

    Parameters
    ----------
    basis : Basis
    method : {"robust", "linear", "log2"}
    solver : str, optional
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
    n_markers : ndarray of shape (n_types,)
        The markers that each type has in a sample with all genes.
    """

    def __init__(
        self,
        basis: Basis,
        method: str = "robust",
        solver: str | None = None,
        whole: bool = False,
        read: np.ndarray | None = None,
    ) -> None:
        self.method, self.solver, self.whole = method, solver, whole
        self.read = basis.used | whole if read is None else read
        genes = basis.profiles.index[self.read]
        self.H = basis.profiles.to_numpy()[self.read]
        self.even, self.silent, self.of_remainder = (
            (basis.roles.reindex(genes) == role).to_numpy() for role in ("even", "silent", "remainder")
        )
        self.is_pooled = basis.directions.shape[1] > 0  # from several platforms, so that it has no units
        self.is_open = basis.remainder is not None
        if self.is_open and method != "robust":
            raise InputError(
                "A basis with an open remainder relies on its gene weights, which least squares ignores.",
                Remedy("Use {}.", "method", "robust"),
            )
        self.coarse = None
        if basis.coarse is not None:
            self.coarse = Mixture(basis.coarse, method, solver, whole, self.read)
            self.split = Split(basis, basis.coarse)
        cuts = cut_levels(basis.profiles.columns, {} if self.is_open or self.coarse else basis.parents)
        self.levels = [Level(basis, number, cut, genes, solver) for number, cut in enumerate(cuts)]
        self.finest = self.levels[-1]
        self.counted = ~basis.profiles.columns.isin(basis.compartments)
        self.n_markers = self.finest.marks[self.finest.chosen].sum(axis=0)
        self.examiner = Examiner(basis, self.read)
        self._least_squares = _least_squares.choose(method, has_units=not self.is_pooled)

    def dtype(self, depth: str) -> np.dtype:
        """What `fit` tells of each sample, at the depth "shares", "quality" or "errors"."""
        k = self.H.shape[1]
        fields: list[tuple] = [
            ("shares", float, k),
            ("markers", int, k),
            ("enough", bool),
            ("off_scale", bool),
        ]
        if depth != "shares":
            fields += [(name, float) for name in FIGURES]
            fields += [("known", float, len(known_types())), ("betraying", int, N_BETRAYING)]
            fields += [("elsewhere", bool)]
        if depth == "errors":
            fields += [("covariance", float, (k, k))]
        return np.dtype(fields)

    def count_markers(self, measured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a mask of samples x genes: the markers that each type has, and whether they are enough."""
        picked = self.finest.pick(measured[:, self.finest.columns])
        counts = (picked @ self.finest.marks.astype(float)).astype(int)
        enough = (counts >= markers_needed(self.n_markers))[:, self.counted].all(axis=1)
        if self.coarse:
            enough &= self.coarse.count_markers(measured)[1]
        return counts, enough & (picked.sum(axis=1) >= min(_FEWEST_MARKERS, self.finest.chosen.sum() / 2))

    def fit(self, depth: str, X: np.ndarray) -> np.ndarray:
        """A record for each sample. One that is empty or lacks markers keeps shares of zero."""
        result = np.zeros(len(X), self.dtype(depth))
        sums = X @ np.ones(X.shape[1])
        gappy = np.isnan(sums)
        result["markers"], result["enough"] = self.count_markers(np.ones((1, X.shape[1]), dtype=bool))
        if gappy.any():
            result["markers"][gappy], result["enough"][gappy] = self.count_markers(~np.isnan(X[gappy]))
        if self.method != "robust":
            self._fit_least_squares(X, sums, result)
        if self.method == "robust" or depth != "shares":
            expressed = (X > 0)[:, self.finest.columns].any(axis=1)
            rows = np.flatnonzero(result["enough"] & expressed)
            size = max(_BATCH_VALUES // self.finest.chosen.sum(), 1)
            fit_batch = self._fit_subtypes if self.coarse else self._fit_logs
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                result[batch] = fit_batch(depth, X[batch], result[batch])
        return result

    def residuals(self, X: np.ndarray) -> np.ndarray:
        """Samples x genes: the log residuals of the genes that the types were fitted on, else NaN."""
        fit, ranked, values, _, _ = self._fit_types(X)
        residuals = np.full(X.shape, np.nan)
        residuals[:, self.finest.columns[ranked]] = np.where(np.isnan(values), np.nan, fit.residuals)
        if self.coarse:
            of_lineages = self.coarse.residuals(X)
            return np.where(np.isnan(of_lineages), residuals, of_lineages)
        return residuals

    def _fit_logs(self, depth: str, X: np.ndarray, result: np.ndarray) -> np.ndarray:
        fit, ranked, values, X, background = self._fit_types(X)
        shares = fit.shares
        for level in self.levels[-2::-1]:
            genes, seen = level.values(X)
            rows = (seen > background[:, None]).any(axis=1)
            if rows.any():
                found = level.solve(genes, seen[rows], background[rows]).shares
                shares = shares.copy()
                shares[rows] = level.regroup(shares[rows], found)

        if depth != "shares":
            observed = np.maximum(X - background[:, None], 0) / fit.scale[:, None]
            expected = shares @ self.H.T
            result["residual"] = np.sqrt(fit.variance)
            markers = np.zeros(X.shape, dtype=bool)
            markers[:, self.finest.columns[ranked]] = ~np.isnan(values)
            self.examiner.examine(X, observed, expected, markers, result)
            result["unexplained"] = _signal.least_unexplained(observed[:, self.even], expected[:, self.even])
            if self.is_open:
                self._allow_for_remainder(observed, shares, result)
            if self.whole:
                residuals = np.where(np.isnan(values), np.nan, fit.residuals)
                factors, trust = _signal.envelope(residuals, self.finest.marks[ranked])
                shares = shares * factors
                known = (shares @ self.H.T).sum(axis=1, where=~np.isnan(X)) / np.nansum(observed, axis=1)
                result["unexplained"] += trust * (np.maximum(1 - known, 0) - result["unexplained"])
        return self._finish(depth, shares, fit, result)

    def _fit_subtypes(self, depth: str, X: np.ndarray, result: np.ndarray) -> np.ndarray:
        """Take the lineages' totals and the verdict from the coarse basis, and their split from this one."""
        assert self.coarse is not None
        lineages, fit = self.coarse.fit(depth, X), self._fit_types(X)[0]
        for name in _EVIDENCE if depth != "shares" else ():
            result[name] = lineages[name]
        return self._finish(depth, self.split(lineages["shares"], fit.shares), fit, result)

    def _finish(self, depth: str, shares: np.ndarray, fit: LogFit, result: np.ndarray) -> np.ndarray:
        if depth == "errors":
            k = self.H.shape[1]
            centre = np.eye(k) - 1 / k  # shares move only in ways that keep their sum
            inverse = np.linalg.inv(centre @ fit.information @ centre + 1 / k) - 1 / k
            result["covariance"] = inverse * fit.variance[:, None, None]
        if self.method == "robust":
            result["shares"] = shares / shares.sum(axis=1, keepdims=True)
        return result

    def _fit_types(self, X: np.ndarray) -> tuple[LogFit, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The finest level's fit, its genes and their values; X at its full range, and its background."""
        level = self.finest
        ranked, values = level.values(X)
        # The errors of a single study would pass for background and compression.
        background = self._background(X, values) if self.is_pooled or self.is_open else np.zeros(len(X))
        fit = level.solve(ranked, values, background)
        if not self.is_pooled:
            return fit, ranked, values, X, background
        slope = _signal.compression(values, fit, level.H[ranked], level.weights[ranked], background)
        flat = slope < _SLOPES[-1]
        if flat.any():
            power, X = np.interp(slope[flat, None], _SLOPES, _POWERS), X.copy()
            X[flat] **= power
            values[flat] **= power
            background[flat] = self._background(X[flat], values[flat])
            for whole, part in zip(fit, level.solve(ranked, values[flat], background[flat]), strict=True):
                whole[flat] = part
        return fit, ranked, values, X, background

    def _background(self, X: np.ndarray, markers: np.ndarray) -> np.ndarray:
        if self.is_open:
            units = _signal.quantile(X[:, self.even] / self.H[self.even, -1], 0.5, FEWEST_CONTROLS)
            expected = np.outer(np.nan_to_num(units), self.H[self.silent, -1])
            return _signal.typical_background(markers, X[:, self.silent] - expected)
        # No mixture has less of an even gene than the lowest type, or more of a silent one than the highest.
        lowest = self.H[self.even].min(axis=1) + 1e-300
        units = _signal.quantile(X[:, self.even] / lowest, 0.5, FEWEST_CONTROLS)
        return _signal.background(
            markers, X[:, self.silent], np.outer(units, self.H[self.silent].max(axis=1))
        )

    def _allow_for_remainder(self, observed: np.ndarray, shares: np.ndarray, result: np.ndarray) -> None:
        """No gene or type is foreign to an open remainder, which is the last type. Its absence may be."""
        result["foreign"], result["known"], result["unexplained"] = 0, 0, 0
        result["misfit"] = np.where(np.isnan(result["misfit"]), np.nan, 1 - result["support"])
        levels = observed[:, self.of_remainder] / self.H[self.of_remainder, -1]
        common = _signal.quantile(levels, 0.5, FEWEST_CONTROLS)
        compartments = shares[:, ~self.counted].sum(axis=1)
        result["elsewhere"] = _verdict.is_elsewhere(common, shares[:, -1], compartments)

    def _fit_least_squares(self, X: np.ndarray, sums: np.ndarray, result: np.ndarray) -> None:
        """The linear or log2 fit, once for each set of measured genes."""
        level, gappy = self.finest, np.isnan(sums)
        patterns: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(gappy & result["enough"]).tolist():
            patterns.setdefault(np.packbits(np.isnan(X[row])).tobytes(), []).append(row)
        for rows in filter(len, [np.flatnonzero(~gappy), *map(np.array, patterns.values())]):
            picked = level.pick(~np.isnan(X[rows[:1]][:, level.columns]))[0]
            # Least squares follows the largest values, which in whole blood would be haemoglobin alone.
            columns = np.sort(level.columns[picked & self.counted[level.H.argmax(axis=1)]])
            values = X if (len(rows), len(columns)) == X.shape else X[np.ix_(rows, columns)]
            totals = sums if values is X else values @ np.ones(len(columns))
            if not (totals > 0).all():
                rows, values, totals = rows[totals > 0], values[totals > 0], totals[totals > 0]
            if not len(rows):
                continue
            H = self.H[np.ix_(columns, self.counted)]
            result["shares"][np.ix_(rows, self.counted)] = self._least_squares(values, H, self.solver)
            if self._least_squares is _least_squares.fit_linear:
                result["off_scale"][rows] = _least_squares.is_off_scale(totals, H)

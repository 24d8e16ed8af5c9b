"""The way of a block of samples: fit them, and gather what the verdict needs."""

from typing import Any

import numpy as np

from skdeconv.basis import Basis, known_types
from skdeconv.deconvolution._evidence import Examiner
from skdeconv.deconvolution._fit import Fit, Mixture, Subtypes, WithUnknown
from skdeconv.deconvolution._known import N_BETRAYING
from skdeconv.deconvolution._least_squares import LeastSquares
from skdeconv.exceptions import InputError, Remedy

_FIGURES = ("r", "support", "foreign", "residual", "unexplained", "range")
_BATCH = 48  # samples, whose arrays then stay in the processor's cache


class Model:
    """All that is needed to turn blocks of samples into records. It is small enough to send to workers.

    With ``partly``, the samples are fitted with an unknown type beside those of the basis.

    Attributes
    ----------
    read : ndarray of shape (n_basis_genes,)
        A mask of the genes that a block must hold, with NaN for those not measured.
    genes : Index
        Those genes.
    markers : Markers
    counted : ndarray of shape (n_types,)
        A mask of the types that are no compartments.
    """

    def __init__(
        self, basis: Basis, method: str = "robust", solver: str | None = None, partly: bool = False
    ) -> None:
        if basis.remainder is not None and method != "robust":
            raise InputError(
                "A basis with an open remainder relies on its gene weights, which least squares ignores.",
                Remedy("Use {}.", "method", "robust"),
            )
        self.read = basis.used
        self.genes = basis.profiles.index[self.read]
        self.counted = basis.profiles.columns.isin(basis.types)
        self.mixture = (WithUnknown if partly else Mixture)(basis.coarse or basis, self.genes)
        self.examiner = Examiner(basis.coarse or basis, self.genes)
        self.subtypes = None if basis.coarse is None else Subtypes(basis, self.genes)
        self.markers = (self.subtypes or self.mixture).markers
        self.least_squares = None if method == "robust" else LeastSquares(basis, self.markers, method, solver)

    def __call__(self, X: np.ndarray, *, figures: bool = True, covariance: bool = False) -> np.ndarray:
        """A record for each sample, with NaN shares for one that cannot be fitted.

        The ``figures`` and the ``covariance`` come from the default fit whatever the method. Only least
        squares can do without the figures.
        """
        records = self._blank(len(X), figures, covariance)
        if figures:
            for start in range(0, len(X), _BATCH):
                rows = slice(start, start + _BATCH)
                self._fill(records[rows], np.ascontiguousarray(X[rows]))
        if self.least_squares is not None:
            self.least_squares.fill(records, X, count=not figures)
        return records

    def residuals(self, X: np.ndarray) -> np.ndarray:
        """Samples x genes: the log residuals of the genes that were fitted, else NaN."""
        residuals = np.full(X.shape, np.nan)
        for mixture in filter(None, (self.subtypes, self.mixture)):
            fit = mixture.fit(X)
            found, columns = fit.residuals, fit.columns[0]
            residuals[:, columns] = np.where(np.isnan(found), residuals[:, columns], found)
        return residuals

    def _fill(self, records: np.ndarray, X: np.ndarray) -> None:
        fit = self.mixture.fit(X)
        fitted = ~np.isnan(fit.scale)
        if fitted.any():
            rows = slice(None) if fitted.all() else fitted
            for name, figure in self.examiner.examine(X[rows], Fit(*(part[rows] for part in fit))).items():
                records[name][rows] = figure
        records["residual"], records["detected"], records["shallow"] = fit.scatter, fit.detected, fit.shallow
        if self.subtypes is not None:
            fit = self.subtypes.split(X, fit)
        for name in {"shares", "markers", "enough", "covariance"}.intersection(records.dtype.names or ()):
            records[name] = getattr(fit, name)

    def _blank(self, n: int, figures: bool, covariance: bool) -> np.ndarray:
        k = len(self.counted)
        fields: dict[str, Any] = {
            "shares": np.full(k, np.nan),
            "markers": np.zeros(k),
            "enough": False,
            "off_scale": False,
        }
        if figures:
            fields |= dict.fromkeys(_FIGURES, np.nan) | {"detected": 0.0, "shallow": False}
            fields |= {"known": np.zeros(len(known_types()))}
            fields |= dict.fromkeys(("known_genes", "foreign_genes"), np.full(N_BETRAYING, -1))
        if covariance:
            fields |= {"covariance": np.zeros((k, k))}
        dtype = [(name, np.asarray(value).dtype, np.shape(value)) for name, value in fields.items()]
        return np.full(n, np.array(tuple(fields.values()), dtype))

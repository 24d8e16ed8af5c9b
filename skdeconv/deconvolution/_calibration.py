"""RNA shares to cell shares, and the factors between them from measured samples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from skdeconv._expression import listing
from skdeconv._solvers.guards import NEGLIGIBLE
from skdeconv.basis import Basis
from skdeconv.exceptions import InputError, Remedy
from skdeconv.metrics import Merge, as_fractions, merge_types

_LIKELY_CHANGE = 1.0  # in a type's log factor
_LEAST_RESTRAINT = 1e-4  # keeps the factors that no measurement bears on at their start
_MINOR = 0.15  # unmeasured types that hold less than this in all were not among the cells counted


def to_cells(shares: np.ndarray, mrna: np.ndarray) -> np.ndarray:
    """Samples x types: shares of the cells, from shares of the RNA and the RNA per cell."""
    cells = shares / mrna
    return cells / cells.sum(axis=1, keepdims=True)


def measured_lineages(basis: Basis, measured: pd.DataFrame) -> Merge:
    """The counted types of each lineage that is a column of ``measured``."""
    lineages = [name for name in measured.columns if name in basis.parents.values()]
    return {name: [part for part in basis.members(name) if part in basis.types] for name in lineages}


def fit_mrna(
    cohorts: Sequence[tuple[pd.DataFrame, pd.DataFrame]], start: pd.Series, merge: Merge | None
) -> pd.Series:
    """The RNA per cell, near ``start``, that best turns RNA shares into the measured fractions.

    Each cohort is a pair of tables with the same rows, RNA shares and measured fractions, and each
    weighs the same.
    """
    types = start.index
    members = merge_types(pd.DataFrame(np.eye(len(types)), columns=types), merge)
    parts = [_Cohort(shares[types].to_numpy(), measured, members, start) for shares, measured in cohorts]

    def errors(change: np.ndarray, restraint: float) -> np.ndarray:
        mrna = start.to_numpy() * np.exp(change)
        return np.concatenate([restraint * change, *(part.errors(mrna) for part in parts)])

    # The first fit shows how noisy the measurements are; the second trusts them accordingly.
    free = least_squares(errors, np.zeros(len(types)), args=(_LEAST_RESTRAINT,))
    noise = np.sqrt(2 * free.cost / sum(len(part.shares) for part in parts))
    restraint = _LEAST_RESTRAINT + noise / _LIKELY_CHANGE
    return start * np.exp(least_squares(errors, free.x, args=(restraint,)).x)


class _Cohort:
    """Measured fractions of all the cells, or of the measured types where these are nearly all."""

    def __init__(
        self, shares: np.ndarray, measured: pd.DataFrame, members: pd.DataFrame, start: pd.Series
    ) -> None:
        unknown = [name for name in measured.columns if name not in members.columns]
        if unknown:
            raise InputError(
                f"{listing(unknown)} were measured but are not estimated; the estimated types are "
                f"{listing(members.columns, 30)}. Drop or rename those columns.",
                Remedy("If they are sums of types, name their members with {}.", "merge"),
            )
        self.members = members[measured.columns].to_numpy()
        twice = self.members.sum(axis=1) > 1
        if twice.any():
            raise InputError(
                f"{listing(start.index[twice])} belong to more than one measured column. Keep columns that "
                "do not overlap."
            )
        values = as_fractions(measured.astype(float)).to_numpy()
        rows = (np.nansum(values, axis=1) > 0) & ~np.isnan(shares).any(axis=1)
        if not rows.any():
            raise InputError("No sample has both measured fractions and an estimate to calibrate.")
        self.shares, self.known = shares[rows], ~np.isnan(values[rows])
        counted = (to_cells(self.shares, start.to_numpy()) @ self.members * self.known).sum(axis=1)
        complete = self.known.all(axis=1) & (self.known.shape[1] > 1)
        self.relative = complete & (complete.any() and counted[complete].mean() > 1 - _MINOR)
        self.measured = self._comparable(np.nan_to_num(values[rows]))

    def _comparable(self, fractions: np.ndarray) -> np.ndarray:
        return fractions / np.where(self.relative, fractions.sum(axis=1) + NEGLIGIBLE, 1)[:, None]

    def errors(self, mrna: np.ndarray) -> np.ndarray:
        estimated = self._comparable(to_cells(self.shares, mrna) @ self.members)
        return (estimated - self.measured)[self.known] / np.sqrt(self.known.sum())

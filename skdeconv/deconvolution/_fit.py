"""From samples to shares of their RNA. This is the one place where the default fit is made."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from skdeconv._solvers.robust import LogFit, LogSolver
from skdeconv.basis import Basis, lineage_among
from skdeconv.deconvolution._markers import Markers

PRIOR = 0.5  # the power of each share in its prior; it is worth about half a read
SPLIT_PRIOR = 8.0  # and that which the subtypes of a lineage divide among them, by their usual shares
SHALLOW = 2000  # reads on the markers, under which a sample is fitted on all their reserves too
LOWEST_MARKERS = 0.02  # quantile of a sample's markers, which its background cannot exceed


class Fit(NamedTuple):
    """What `Mixture.fit` finds, with a row for each sample. One that cannot be fitted has NaN."""

    shares: np.ndarray  # samples x types, of the RNA
    covariance: np.ndarray  # samples x types x types, of the amounts over their sum
    scale: np.ndarray  # the sample's units over those of the basis
    background: np.ndarray  # in the sample's units
    read: np.ndarray  # the value of one read
    scatter: np.ndarray  # of the log of a typical marker
    residuals: np.ndarray  # samples x fitted genes, natural log; NaN where a sample was fitted without one
    columns: np.ndarray  # the positions of those genes, the same in each row
    shallow: np.ndarray
    detected: np.ndarray  # how many of the fitted genes are above 0
    markers: np.ndarray  # samples x types, as `Markers.count` gives them
    enough: np.ndarray
    unknown: np.ndarray  # share of the RNA from other cells, where they were fitted


class Mixture:
    """A basis as arrays, for samples that hold ``genes``. It is small enough to send to workers."""

    def __init__(self, basis: Basis, genes: pd.Index) -> None:
        self.markers = Markers(basis, genes)
        self.H, self.prior = self.markers.H, np.full(basis.profiles.shape[1], PRIOR)
        self._expressed = self.H.any(axis=1)
        self._last_solver: tuple[bytes, LogSolver] | None = None

    def fit(self, X: np.ndarray) -> Fit:
        """Fit samples x genes, with NaN for a gene that was not measured."""
        measured = ~np.isnan(X).take(self.markers.columns, axis=1)
        picked = self.markers.pick(measured)
        markers, enough = self.markers.count(picked)
        genes, values = self._values(X, picked)
        read = one_read(values)
        shallow = np.nansum(values, axis=1) <= SHALLOW * read  # or nothing at all
        if shallow.any():
            genes, values = self._values(X, np.where(shallow[:, None], measured, picked))
            read = np.where(shallow, one_read(values), read)
        detected = np.count_nonzero(values > 0, axis=1)

        n, k = len(X), len(self.prior)
        found = LogFit(*(np.full(shape, np.nan) for shape in ((n, k), n, values.shape, n, (n, k, k))))
        rows = enough & (detected > 0)
        if rows.any():
            part = self._solver(genes)(values[rows], read[rows], quantile(values[rows], LOWEST_MARKERS))
            for of_all, of_part in zip(found, part, strict=True):
                of_all[rows] = of_part

        scale = found.amounts.sum(axis=1)
        return Fit(
            found.amounts / scale[:, None],
            found.covariance / scale[:, None, None] ** 2,
            scale,
            found.background,
            read,
            np.sqrt(found.variance),
            found.residuals,
            np.broadcast_to(self.markers.columns[genes], values.shape),
            shallow,
            detected,
            markers,
            enough,
            np.full(n, np.nan),
        )

    def _values(self, X: np.ndarray, picked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ranked genes that any sample is fitted on, and their values: NaN where a sample is not."""
        genes = np.flatnonzero(picked.any(axis=0) & self._expressed)
        values = X.take(self.markers.columns[genes], axis=1)
        return genes, np.where(picked.take(genes, axis=1), values, np.nan)

    def _solver(self, genes: np.ndarray) -> LogSolver:
        """One batch after another mostly has the same genes, so the last solver is kept."""
        last = self._last_solver
        if last is None or last[0] != genes.tobytes():
            solver = LogSolver(
                self.H[genes], self.markers.weights[genes], self.markers.directions[genes], self.prior
            )
            last = self._last_solver = genes.tobytes(), solver
        return last[1]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last_solver": None}


class WithUnknown(Mixture):
    """The mixture of a basis's types and one more, for the cells that it lacks.

    Those are taken to express the even genes as all types do, and the markers as the lowest type does.
    """

    def __init__(self, basis: Basis, genes: pd.Index) -> None:
        even = basis.roles.index[basis.roles == "even"]
        new_group = basis.ranking["group"].max() + basis.profiles.shape[1]  # it marks none of the types
        own = pd.DataFrame({"group": new_group, "weight": 1.0, "chosen": True}, even)
        ranking = pd.concat([basis.ranking.drop(even, errors="ignore"), own])
        directions = basis.directions.reindex(ranking.index, fill_value=0.0)
        super().__init__(replace(basis, ranking=ranking, directions=directions), genes)
        is_even = genes[self.markers.columns].isin(even)
        self.H = np.column_stack([self.H, np.where(is_even, self.H.mean(axis=1), self.H.min(axis=1))])
        self.prior = np.append(self.prior, PRIOR)

    def fit(self, X: np.ndarray) -> Fit:
        fit = super().fit(X)
        known = fit.shares[:, :-1].sum(axis=1)
        return fit._replace(
            shares=fit.shares[:, :-1] / known[:, None],
            covariance=fit.covariance[:, :-1, :-1] / known[:, None, None] ** 2,
            scale=fit.scale * known,
            unknown=fit.shares[:, -1],
        )


class Subtypes(Mixture):
    """The mixture for a refined basis, which only splits the lineages that its coarse basis has found.

    Close subtypes have few markers, and a platform's bias in them would push one subtype out of every sample.
    So their prior draws them towards the usual split.
    """

    def __init__(self, basis: Basis, genes: pd.Index) -> None:
        assert basis.coarse is not None and basis.usual is not None
        super().__init__(basis, genes)
        types, columns = basis.profiles.columns, basis.coarse.profiles.columns
        names = [lineage_among(name, basis.parents, columns) for name in types]
        self.lineages = columns.get_indexer(names)  # -1 for a type outside them
        self.inside = self.lineages >= 0
        same_lineage = (self.lineages[:, None] == self.lineages) & self.inside
        self.siblings = same_lineage | np.eye(len(types), dtype=bool)
        usual = basis.usual.to_numpy()
        self.prior += SPLIT_PRIOR * usual / (usual @ self.siblings) * (self.siblings.sum(axis=0) > 1)
        self.cells_per_rna = np.ones(len(types))  # of a subtype, over those of its lineage
        if basis.coarse.rna_per_cell is not None and basis.rna_per_cell is not None:
            ratios = basis.coarse.rna_per_cell.reindex(names).to_numpy() / basis.rna_per_cell.reindex(types)
            self.cells_per_rna = ratios.fillna(1).to_numpy()

    def split(self, X: np.ndarray, coarse: Fit) -> Fit:
        """A lineage keeps its number of cells, since its markers may miss a subtype's extra RNA."""
        fine = self.fit(X)
        within = fine.shares / ((fine.shares * self.cells_per_rna) @ self.siblings)
        in_lineages = fine.shares[:, self.inside].sum(axis=1, keepdims=True)
        shares = np.where(self.inside, in_lineages * coarse.shares[:, self.lineages] * within, fine.shares)
        return fine._replace(
            shares=shares / shares.sum(axis=1, keepdims=True), enough=fine.enough & coarse.enough
        )


def one_read(X: np.ndarray) -> np.ndarray:
    """One read in each sample's units: the step up from its lowest value, if several genes have that."""
    lowest = np.fmin.reduce(X, axis=1, keepdims=True, initial=np.inf)
    following = np.where(lowest < X, X, np.inf).min(axis=1, initial=np.inf)
    step = np.subtract(following, lowest[:, 0], out=np.zeros(len(X)), where=np.isfinite(following))
    return step * ((lowest == X).sum(axis=1) > 1)


def quantile(values: np.ndarray, q: float, fewest: int = 1) -> np.ndarray:
    """A quantile of the measured values on the last axis, or NaN if too few. Far faster than nanquantile."""
    n = (~np.isnan(values)).sum(axis=-1, keepdims=True)
    if values.shape[-1] < fewest:
        return np.full(n.shape[:-1], np.nan)
    found = np.take_along_axis(np.sort(values), (q * n).astype(int), axis=-1)  # NaN is sorted last
    return np.where(n >= fewest, found, np.nan)[..., 0]

"""The fit on one level of the tree of types."""

import numpy as np
import pandas as pd

from skdeconv._solvers.restrained import RestrainedSolver
from skdeconv._solvers.robust import LogFit, LogSolver
from skdeconv.basis._basis import Basis
from skdeconv.basis._split import Split


class Level:
    """The ranked genes of one level, as positions among ``genes``, and the fit of samples to them.

    Every level fits the profiles of all types. It differs from the others in its markers, which tell its own
    branches apart, and it decides only how each branch of the level above is split.

    Attributes
    ----------
    branches : ndarray of shape (n_types,)
        The branch that each type is on.
    """

    def __init__(
        self, basis: Basis, number: int, branches: np.ndarray, genes: pd.Index, solver: str | None
    ) -> None:
        ranking = basis.ranking[basis.ranking["level"] == number]
        ranking = ranking.sort_values(["group", "chosen"], ascending=[True, False])
        self.branches, self.solver = branches, solver
        self.columns = genes.get_indexer(ranking.index)
        self.H = basis.profiles.loc[ranking.index].to_numpy()
        self.directions = basis.directions.loc[ranking.index].to_numpy()
        self.weights, self.groups = ranking["weight"].to_numpy(), ranking["group"].to_numpy()
        self.chosen = ranking["chosen"].to_numpy()
        self._group_starts = np.searchsorted(self.groups, self.groups)
        self._quotas = np.bincount(self.groups, self.chosen)[self.groups]
        self._expressed = self.H.any(axis=1)
        self._usual = None
        if basis.coarse is not None and basis.usual is not None:
            self._usual = basis.usual.to_numpy(), Split(basis, basis.coarse).lineages
        self._last_solver: tuple[bytes, LogSolver] | None = None

    @property
    def marks(self) -> np.ndarray:
        """Ranked genes x branches: whether the gene marks that branch alone."""
        return self.groups[:, None] == np.arange(self.branches.max() + 1)

    def pick(self, measured: np.ndarray) -> np.ndarray:
        """Samples x ranked genes: the chosen genes that were measured, and the next best for the others."""
        # As a rule, all samples lack the same genes.
        if len(measured) > 1 and (measured == measured[0]).all():
            return np.broadcast_to(self.pick(measured[:1]), measured.shape)
        counts = measured.cumsum(axis=1)
        before_group = (counts - measured)[:, self._group_starts]
        return measured & (counts - before_group <= self._quotas)

    def values(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ranked genes that any sample is fitted on, and their values: NaN where a sample is not."""
        # `take` keeps each sample's values together in memory, which indexing by columns does not.
        picked = self.pick(~np.isnan(X).take(self.columns, axis=1))
        ranked = np.flatnonzero(picked.any(axis=0) & self._expressed)
        values = X.take(self.columns[ranked], axis=1)
        return ranked, np.where(picked.take(ranked, axis=1), values, np.nan)

    def solve(self, ranked: np.ndarray, values: np.ndarray, background: np.ndarray) -> LogFit:
        """Fit what `values` returned."""
        last = self._last_solver  # one batch after another mostly has the same genes
        if last is None or last[0] != ranked.tobytes():
            genes = self.H[ranked], self.weights[ranked], self.directions[ranked]
            if self._usual is None:
                solver = LogSolver(*genes, self.solver)
            else:  # a refined basis
                solver = RestrainedSolver(*genes, *self._usual)
            last = self._last_solver = ranked.tobytes(), solver
        return last[1](values, background)

    def regroup(self, shares: np.ndarray, found: np.ndarray) -> np.ndarray:
        """``shares`` of the types, scaled so that each branch has the total that this level ``found``."""
        same_branch = self.branches[:, None] == self.branches
        # Where the finer fit left a branch empty, this level's own split is all there is.
        split = np.where(shares @ same_branch > 0, shares, found)
        totals = split @ same_branch
        return np.divide(split, totals, out=np.zeros_like(split), where=totals > 0) * (found @ same_branch)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last_solver": None}

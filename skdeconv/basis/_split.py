"""Share out the lineages of a coarse basis among the subtypes of a refined one."""

import numpy as np

from skdeconv._solvers.guards import TINY
from skdeconv.basis._basis import Basis
from skdeconv.basis._tree import lineage_among


class Split:
    """How the types of ``basis`` lie within those of ``coarse``.

    Attributes
    ----------
    lineages : ndarray of shape (n_types,)
        The column of ``coarse`` that each type is part of. Other types are numbered after those columns.
    """

    def __init__(self, basis: Basis, coarse: Basis) -> None:
        types, columns = basis.profiles.columns, coarse.profiles.columns
        names = [lineage_among(name, basis.parents, columns) for name in types]
        numbers = columns.get_indexer(names)
        self.inside = numbers >= 0
        self.lineages = np.where(self.inside, numbers, len(columns) + np.arange(len(types)))
        self.cells_per_rna = np.ones(len(types))  # of a subtype, over those of its lineage
        if coarse.rna_per_cell is not None and basis.rna_per_cell is not None:
            ratios = coarse.rna_per_cell.reindex(names).to_numpy() / basis.rna_per_cell.reindex(types)
            self.cells_per_rna = ratios.fillna(1).to_numpy()

    def __call__(self, totals: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """RNA shares of the types, from the lineages' ``totals`` and the ``shares`` of a fit to the subtypes.

        A lineage keeps its number of cells, since its markers may miss a subtype's extra RNA.
        """
        same_lineage = self.lineages[:, None] == self.lineages
        within = shares / ((shares * self.cells_per_rna) @ same_lineage + TINY)
        all_lineages = shares[:, self.inside].sum(axis=1, keepdims=True)
        result = shares.copy()
        result[:, self.inside] = all_lineages * totals[:, self.lineages[self.inside]] * within[:, self.inside]
        return result

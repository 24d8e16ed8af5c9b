"""Which of a basis's ranked genes a sample is fitted on, and whether they are enough."""

import numpy as np
import pandas as pd

from skdeconv.basis import N_MARKERS, Basis

_FEWEST_OF_TYPE = 3  # markers, so that one wrong gene cannot set a share
_FEWEST_IN_ALL = 50
_WORTHY = 0.25  # a late reserve counts as a marker if it has this share of the weakest one's weight


class Markers:
    """The ranked genes of a basis, as positions among ``genes``.

    Attributes
    ----------
    columns, weights, groups, chosen : ndarray of shape (n_ranked,)
    H : ndarray of shape (n_ranked, n_types)
    n_markers : ndarray of shape (n_types,)
        The markers that each type has in a sample with all genes.
    needed : ndarray of shape (n_types,)
        Three of those, or half where a type has under six. A compartment needs none.
    """

    def __init__(self, basis: Basis, genes: pd.Index) -> None:
        ranking = basis.ranking.sort_values(["group", "chosen"], ascending=[True, False])
        types = basis.profiles.columns
        self.columns = genes.get_indexer(ranking.index)
        self.H = basis.profiles.loc[ranking.index].to_numpy()
        self.directions = basis.directions.loc[ranking.index].to_numpy()
        self.weights, self.groups, self.chosen = (
            ranking[name].to_numpy() for name in ("weight", "group", "chosen")
        )
        self._group_starts = np.searchsorted(self.groups, self.groups)
        self._quotas = np.bincount(self.groups, self.chosen)[self.groups]

        marks = self.groups[:, None] == np.arange(len(types))
        self.n_markers = marks[self.chosen].sum(axis=0)
        self.needed = np.minimum(np.ceil(self.n_markers / 2), _FEWEST_OF_TYPE) * types.isin(basis.types)
        weakest = np.where(marks & self.chosen[:, None], self.weights[:, None], np.inf).min(axis=0)
        is_early = np.arange(len(ranking)) - self._group_starts < N_MARKERS
        is_worthy = is_early[:, None] | (self.weights[:, None] >= _WORTHY * weakest)
        self._counts = (marks & is_worthy).astype(float)

    def pick(self, measured: np.ndarray) -> np.ndarray:
        """Samples x ranked genes: the chosen genes that were measured, and the next best for the others."""
        if len(measured) > 1 and (measured == measured[0]).all():  # as a rule, all lack the same genes
            return np.broadcast_to(self.pick(measured[:1]), measured.shape)
        counts = measured.cumsum(axis=1)
        before_group = (counts - measured)[:, self._group_starts]
        return measured & (counts - before_group <= self._quotas)

    def count(self, picked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many markers each type has among the picked genes, and whether that is enough."""
        genes = picked.any(axis=0)
        counts = picked[:, genes] @ self._counts[genes]
        enough_in_all = np.count_nonzero(picked, axis=1) >= min(_FEWEST_IN_ALL, self.chosen.sum() / 2)
        return counts, (counts >= self.needed).all(axis=1) & enough_in_all

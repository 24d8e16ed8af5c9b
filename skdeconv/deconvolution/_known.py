"""Find well-known human cell types that a sample holds and its basis lacks."""

import re

import numpy as np
import pandas as pd

from skdeconv.basis import Basis, find_known, known_markers, known_types, robust_total
from skdeconv.deconvolution._fit import quantile

N_BETRAYING = 8  # genes that are named as the sign of a missing type
_FEWEST_MARKERS = 6
_REPRESENTED = 0.2  # a type of the basis has a known type's markers at this share of their level, or more
_EXCESS, _EXPRESSED = 3.0, 0.75  # a marker stands out at so many times the fit, and so many typical genes


class KnownTypes:
    """The markers among ``genes`` of the known types that a basis lacks. Levels are in its ``unit``.

    Attributes
    ----------
    genes : ndarray of shape (n_markers,)
        Their positions.
    """

    def __init__(self, basis: Basis, genes: pd.Index, unit: float) -> None:
        positions = find_known(genes) if len(basis.roles) else np.full(len(known_markers()), -1)
        markers = known_markers().assign(position=positions)[positions >= 0]
        markers["level"] = markers["share"] * robust_total(basis.profiles.to_numpy()) / unit
        H = basis.profiles.loc[genes[markers["position"]]].to_numpy() / unit
        ratios = pd.DataFrame(H / markers[["level"]].to_numpy(), markers["cell_type"].to_numpy())
        as_one = ratios.groupby(level=0).median().max(axis=1) > _REPRESENTED
        as_several = ratios.max(axis=1).groupby(level=0).median() > 1  # as a kidney's tubule is, by segment
        had = as_one.index[as_one | as_several].union(_named_in(basis))
        markers = markers[~markers["cell_type"].isin(had)]
        self.genes, self.levels = markers["position"].to_numpy(), markers["level"].to_numpy()
        numbers = known_types().get_indexer(markers["cell_type"])
        self.places = numbers, markers.groupby("cell_type").cumcount().to_numpy()
        self.table = np.full((len(known_types()), self.places[1].max(initial=N_BETRAYING) + 1), -1)
        self.table[self.places] = self.genes

    def find(self, seen: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each known type's share of the RNA beyond the fit, and the largest one's markers that stand out.

        The arguments are samples x `genes`. A type's share is that of its median marker.
        """
        stands_out = seen > np.maximum(_EXCESS * expected, _EXPRESSED)
        implied = np.full((len(seen), *self.table.shape), np.nan)
        implied[:, *self.places] = stands_out * (seen - expected) / self.levels
        shares = np.nan_to_num(quantile(implied, 0.5, _FEWEST_MARKERS))
        largest = shares.argmax(axis=1)
        genes = np.where(implied[np.arange(len(seen)), largest] > 0, self.table[largest], -1)
        best = np.argsort(genes < 0, axis=1, kind="stable")[:, :N_BETRAYING]
        return shares, np.take_along_axis(genes, best, axis=1)


def _named_in(basis: Basis) -> list[str]:
    """The known types whose name a type or lineage bears, as "Rods" and "CD4 T" bear "Rod" and "T"."""
    names = " ".join(map(str, [*basis.profiles.columns, *basis.parents.values()])).replace("_", " ")
    stems = known_types().str.removesuffix(" cell")
    return [
        name
        for name, stem in zip(known_types(), stems, strict=True)
        if re.search(rf"\b{stem}(s|cells?)?\b", names, re.IGNORECASE)
    ]

"""What a sample's RNA is taken to come from: the types that were given, and what else a basis knows."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import listing, match_genes
from skdeconv.basis import Basis
from skdeconv.exceptions import DesignError, GeneError, Remedy

_GENES_FOR_A_SOURCE = 3  # the fewest that the basis and the bulk must share


@dataclass(frozen=True)
class Sources:
    """The sources of RNA, and the units in which the results name them.

    Attributes
    ----------
    units : DataFrame of bool, of shape (n_units, n_sources)
        The given types come first, each with one source or more. Then each other source is a unit.
    n_given : int
    n_tested : int
        The given types and the compartments. Genes are not called in the units after them.
    rna_per_cell : ndarray of shape (n_sources,)
    rare : ndarray of bool, of shape (n_sources,)
    profiles : ndarray of shape (n_genes, n_sources), or None
        The basis's, with NaN for a gene that it lacks.
    remainder : int or None
        The source that stands for all other cells, such as a tumour's, and so may express any gene.
    """

    units: pd.DataFrame
    n_given: int
    n_tested: int
    rna_per_cell: np.ndarray
    rare: np.ndarray
    profiles: np.ndarray | None = None
    remainder: int | None = None

    @property
    def owners(self) -> np.ndarray:
        """A mask of (n_given, n_sources): the sources that each given type stands for."""
        return self.units.to_numpy()[: self.n_given]

    @property
    def counted(self) -> np.ndarray:
        """A new mask of the sources that are part of a given fraction."""
        return self.owners.sum(axis=0) > 0


def make_sources(
    basis: Basis | None, meanings: Mapping[Any, list[Any]], genes: pd.Index, unit: Any
) -> Sources:
    """Every source of the basis or, without one, the given types.

    ``meanings`` is as for `match_types`. Fractions are of cells unless a deconvolver named another ``unit``.
    """
    n_given = len(meanings)
    if basis is None:
        units = pd.DataFrame(np.eye(n_given, dtype=bool), list(meanings), list(meanings))
        return Sources(units, n_given, n_given, np.ones(n_given), np.zeros(n_given, dtype=bool))
    given = match_types(basis, meanings)
    names = given.columns
    compartments = basis.compartments.drop(names[given.any()], errors="ignore")
    others = compartments.append(names[~given.any()].drop(compartments))
    units = pd.concat([given, pd.DataFrame(others.to_numpy()[:, None] == names.to_numpy(), others, names)])
    per_cell = (
        basis.rna_per_cell
        if unit != "RNA share" and basis.rna_per_cell is not None
        else pd.Series(dtype=float)
    )
    return Sources(
        units,
        n_given,
        n_given + len(compartments),
        per_cell.reindex(names, fill_value=1).to_numpy(),
        names.isin(basis.uncounted.columns),
        _profiles_of(basis, genes),
        None if basis.remainder is None else names.get_loc(basis.remainder),
    )


def match_types(basis: Basis, meanings: Mapping[Any, list[Any]]) -> pd.DataFrame:
    """Given types x the basis's sources: which of these each stands for. ``meanings`` lists its nodes."""
    names = basis.profiles.columns.append(basis.uncounted.columns)
    nodes = list(dict.fromkeys([*names, *basis.parents.values()]))
    unknown = [node for own in meanings.values() for node in own if node not in nodes]
    if unknown:
        example = {name: [_most_alike(name, nodes)] for name in unknown[:3]}
        raise DesignError(
            f"The basis does not know the cell types {listing(unknown)}. It has {listing(nodes, 40)}. Give "
            "each column the name of one of these, or drop it.",
            Remedy("Or say what each stands for, as in {}.", "merge", example),
        )
    rows = [
        names.isin([leaf for node in own for leaf in ([node] if node in names else basis.members(node))])
        for own in meanings.values()
    ]
    members = pd.DataFrame(rows, pd.Index(list(meanings)), names)
    shared = members.loc[:, members.sum() > 1]
    if shared.shape[1]:
        raise DesignError(
            f"The cell types {listing(members.index[shared.any(axis=1)])} overlap: several of them take "
            f"in {listing(shared.columns)}. Drop the wider type or its parts."
        )
    return members


def _most_alike(name: Any, nodes: list[Any]) -> Any:
    """The node that the name starts with, as "B cells" does with "B", or else the one spelled most alike."""
    words = str(name).lower()

    def likeness(node: Any) -> tuple[bool, float]:
        text = str(node).lower()
        return words.startswith(f"{text} "), SequenceMatcher(None, words, text).ratio()

    return max(nodes, key=likeness)


def _profiles_of(basis: Basis, genes: pd.Index) -> np.ndarray:
    table = pd.concat([basis.profiles, basis.uncounted], axis=1)
    unnamed = genes.dtype.kind == "i" or not basis.has_gene_names
    positions = (
        np.arange(len(genes)) if unnamed and len(genes) == len(table) else match_genes(genes, table.index)
    )
    n_shared, needed = (positions >= 0).sum(), min(_GENES_FOR_A_SOURCE * table.shape[1], len(table))
    if n_shared < needed:
        raise GeneError(
            f"Only {n_shared} genes are shared with the basis, and {needed} are needed. The samples have "
            f"{listing(genes, 3)}, and the basis has {listing(table.index, 3)}. Use the same kind of gene id "
            "and species for both."
        )
    return np.where(positions[:, None] >= 0, table.to_numpy()[positions], np.nan)

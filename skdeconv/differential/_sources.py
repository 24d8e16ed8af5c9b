"""What a sample's RNA is taken to come from: the types that were given, and what else a basis knows."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import listing, match_genes
from skdeconv._solvers.patterns import Patterns
from skdeconv.basis import Basis
from skdeconv.differential._shares import closed, rna_shares
from skdeconv.exceptions import DesignError, GeneError, Remedy

_BACKGROUND, _NOISE = "unknown", "technical noise"
_GENES_FOR_A_SOURCE = 3  # the fewest that the basis and the bulk must share
_MOST_PAIRED = 8  # of the commonest types, which keeps the number of patterns in proportion to theirs
_SINGLE, _PAIR, _BROAD = 0.6, 0.1, 0.3  # prior weights of the kinds of pattern


@dataclass(frozen=True)
class Sources:
    """The columns of the model. A unit is one or more of them that the results name as one type.

    Attributes
    ----------
    names : Index of shape (n_sources,)
    fractions : ndarray of shape (n_samples, n_sources)
        Shares of the RNA.
    given : ndarray of bool, of shape (n_sources,)
        Whether a given fraction takes in the source.
    units : DataFrame of bool, of shape (n_units, n_sources)
    lineages : list of ndarray of bool
    profiles : ndarray of shape (n_genes, n_sources), or None
        The basis's, with NaN for a gene that it lacks.
    remainder : int or None
        The source that stands for all other cells, such as a tumour's, and so may express any gene.
    """

    names: pd.Index
    fractions: np.ndarray
    given: np.ndarray
    units: pd.DataFrame
    lineages: list[np.ndarray]
    profiles: np.ndarray | None
    remainder: int | None = None

    @property
    def untested(self) -> np.ndarray:
        """A mask of the sources that are in no unit."""
        return ~self.units.any().to_numpy()

    def by_name(self, parts: np.ndarray) -> pd.DataFrame:
        """Sum columns for the sources and the background into the units. A source in none keeps its own."""
        alone = self.untested
        columns = [parts[:, :-1] @ self.units.to_numpy().T, parts[:, :-1][:, alone], parts[:, -1:]]
        table = pd.DataFrame(np.hstack(columns), columns=[*self.units.index, *self.names[alone], _BACKGROUND])
        return table.T.rename({_NOISE: _BACKGROUND}).groupby(level=0, sort=False).sum().T

    def patterns(self, unknown: float) -> Patterns:
        """The sets of sources that may change.

        The background is one more source, the last. It stands for cells that the basis lacks, and ``unknown``
        is added to its prior weight.
        """
        each = np.eye(len(self.names) + 1, dtype=bool)
        units = np.pad(self.units.to_numpy(), [(0, 0), (0, 1)])
        groups = [*each, *(np.append(lineage, False) for lineage in self.lineages), *units]
        singles = list(dict.fromkeys(map(tuple, groups)))
        n_paired = min(self.given.sum(), _MOST_PAIRED)
        commonest = np.argsort(-self.fractions.mean(axis=0) * self.given)[:n_paired]
        pairs = [tuple(each[a] | each[b]) for a, b in combinations(sorted(commonest), 2)]
        pairs = [pair for pair in pairs if pair not in singles]
        prior = np.array(
            [_SINGLE / len(singles) for _ in singles] + [_PAIR / len(pairs) for _ in pairs] + [_BROAD]
        )
        prior[len(self.names)] += unknown
        return Patterns(np.array(singles + pairs), units, prior / prior.sum())


def plain_sources(fractions: pd.DataFrame) -> Sources:
    """The given types and nothing else, for want of a basis."""
    names = fractions.columns
    units = pd.DataFrame(np.eye(len(names), dtype=bool), names, names)
    return Sources(names, closed(fractions.to_numpy()), np.ones(len(names), dtype=bool), units, [], None)


def basis_sources(
    basis: Basis,
    members: pd.DataFrame,
    fractions: pd.DataFrame,
    X: np.ndarray,
    genes: pd.Index,
    controls: np.ndarray,
) -> Sources:
    """Every source of the basis, with shares of the RNA that follow the given fractions where there are any.

    Parameters
    ----------
    basis : Basis
    members : DataFrame of bool, of shape (n_given, n_sources)
        From :func:`match_types`.
    fractions : DataFrame of shape (n_samples, n_given)
    X : ndarray of shape (n_samples, n_genes)
    genes : Index
    controls : ndarray of bool, of shape (n_samples,)
        The samples that the basis should fit best.
    """
    names, profiles = members.columns, _profiles_of(basis, genes)
    owners = members.to_numpy()
    remainder = None if basis.remainder is None else names.get_loc(basis.remainder)
    rough = closed(fractions.to_numpy()) / owners.sum(axis=1) @ owners
    if basis.rna_per_cell is not None:
        rough *= basis.rna_per_cell.reindex(names, fill_value=1).to_numpy()
    rare = names.isin(basis.uncounted.columns)
    shares = rna_shares(X, controls, profiles, rough, owners, rare, remainder)

    compartments = pd.DataFrame(
        basis.compartments.to_numpy()[:, None] == names.to_numpy(), basis.compartments, names
    )
    units = pd.concat([members, compartments])
    lineages = [names.isin(basis.members(node)) for node in dict.fromkeys(basis.parents.values())]
    return Sources(names, shares, owners.any(axis=0), units, lineages, profiles, remainder)


def with_compartments(
    fractions: pd.DataFrame, usable: np.ndarray, sources: Sources, names: pd.Index
) -> pd.DataFrame:
    """Add each compartment's RNA, on the scale on which the given types' RNA is their summed fractions."""
    counted = sources.fractions[:, sources.given].sum(axis=1) / fractions[usable].sum(axis=1).to_numpy()
    amounts = np.full((len(fractions), len(names)), np.nan)
    amounts[usable] = sources.fractions[:, sources.names.get_indexer(names)] / counted[:, None]
    columns = pd.Index([*fractions.columns, *names], name=fractions.columns.name)
    return pd.DataFrame(np.hstack([fractions.to_numpy(), amounts]), fractions.index, columns)


def match_types(basis: Basis, meanings: Mapping[Any, list[Any]]) -> pd.DataFrame:
    """Given types x the basis's sources: which of these each stands for. ``meanings`` lists its nodes."""
    names = _all_profiles(basis).columns
    nodes = list(dict.fromkeys([*names.drop(_NOISE), *basis.parents.values()]))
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


def _all_profiles(basis: Basis) -> pd.DataFrame:
    """With a last source that is equal in all genes: the noise of a library or an array."""
    table = pd.concat([basis.profiles, basis.uncounted], axis=1)
    table.insert(table.shape[1], _NOISE, table.to_numpy().mean())
    return table


def _profiles_of(basis: Basis, genes: pd.Index) -> np.ndarray:
    table = _all_profiles(basis)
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

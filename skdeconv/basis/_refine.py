"""Split the types of a basis into subtypes, without changing their totals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import listing, match_genes
from skdeconv._solvers.guards import NEGLIGIBLE
from skdeconv.basis._basis import Basis
from skdeconv.basis._markers import robust_total, typical_level
from skdeconv.basis._tree import lineage_among
from skdeconv.exceptions import GeneError, InputError

_N_MARKERS, _N_RANKED = 25, 100  # for each subtype, without and with the reserves
_FLOOR = 0.2  # of the typical gene
_LEAST_SHARED = 0.1  # of the coarse basis's genes, which the fine one must have
_BEST = 10  # a type's best markers, whose mean weight is 1
_OUTSIDE_SHARE = 0.1  # of a lineage's share; the usual share of a type outside them all, if none is given


def refine_basis(coarse: Basis, fine: Basis, *, usual: Mapping[Any, float] | None = None) -> Basis:
    """A basis of subtypes that add up to the types of a coarser one.

    Few references have fine subtypes, and a fit to them alone gets the lineages wrong. Here ``coarse`` gives
    each lineage's total and the verdict, and ``fine`` only splits the totals.

    Parameters
    ----------
    coarse : Basis
    fine : Basis
        Its ``parents`` lead from each subtype to a type of ``coarse``. A type that both have is not split,
        and one that belongs to no type of ``coarse`` is counted beside them.
    usual : dict, optional
        The usual share of the RNA that each type of ``fine`` gives, in any unit. A split is drawn towards it
        where the genes are unclear. By default, the subtypes of a lineage are taken to be equally common.

    Returns
    -------
    Basis
        With the genes of ``coarse``. A subtype has the RNA per cell of its lineage, and a type outside the
        lineages that of the average one.

    See Also
    --------
    learn_basis : Learns either of the two.
    """
    columns, lineages = fine.profiles.columns, _lineages(coarse, fine)
    shares = _usual_shares(usual, lineages)
    profiles, measured = _over_genes_of(coarse, fine, lineages)
    ranking = _rank_splitters(profiles[measured], shares.to_numpy(), lineages)
    directions = fine.directions.set_axis(fine.profiles.index.get_indexer(fine.directions.index))
    directions = directions.reindex(match_genes(ranking.index, fine.profiles.index), fill_value=0.0)
    sizes = coarse.rna_per_cell
    if sizes is not None:
        sizes = lineages[fine.types].map(sizes).astype(float).fillna(sizes.mean()).rename(sizes.name)
    parents = {name: lineage for name, lineage in lineages.dropna().items() if name != lineage}
    return Basis(
        profiles,
        ranking,
        coarse.roles,
        directions.set_axis(ranking.index),
        coarse.misfit_limit,
        compartments=columns[columns.isin(fine.compartments) | lineages.isin(coarse.compartments)],
        parents={**coarse.parents, **parents},
        coarse=replace(coarse, uncounted=pd.DataFrame()),
        usual=shares,
        rna_per_cell=sizes,
        share=coarse.share,
        foreign=coarse.foreign,
        parenchyma={
            tuple(columns[lineages.isin(types)]): least for types, least in coarse.parenchyma.items()
        },
        species=coarse.species,
        lone=(*coarse.lone, *fine.lone),
        sources=(*coarse.sources, *fine.sources),
    )


def _over_genes_of(coarse: Basis, fine: Basis, lineages: pd.Series) -> tuple[pd.DataFrame, np.ndarray]:
    """The fine profiles over the coarse basis's genes and in its unit, and a mask of the measured genes.

    A gene that ``fine`` lacks has its lineage's level, or the median level in a type outside the lineages.
    """
    rows = match_genes(coarse.profiles.index, fine.profiles.index)
    measured = rows >= 0
    if measured.mean() < _LEAST_SHARED:
        raise GeneError("The two bases have too few genes in common. Learn both from all genes.")
    H, own = coarse.profiles.to_numpy(), fine.profiles.to_numpy()[rows[measured]]
    columns = coarse.profiles.columns.get_indexer(lineages)
    profiles = np.where(columns >= 0, H[:, columns], np.median(H, axis=1, keepdims=True))
    profiles[measured] = own * robust_total(H[measured]) / robust_total(own)
    return pd.DataFrame(profiles, coarse.profiles.index, fine.profiles.columns), measured


def _lineages(coarse: Basis, fine: Basis) -> pd.Series:
    """For each fine type, the coarse type that it is part of, or None."""
    columns = fine.profiles.columns
    names = [lineage_among(name, fine.parents, coarse.profiles.columns) for name in columns]
    lineages = pd.Series(names, columns, dtype=object)
    unsplit = coarse.profiles.columns.difference(lineages.dropna())
    if len(unsplit):
        raise InputError(
            f"The fine basis has no type for {listing(unsplit)}. Give it those types or their subtypes, and "
            "name each subtype's lineage as the coarse basis does."
        )
    if coarse.coarse is not None or coarse.remainder is not None:
        raise InputError("A basis that is refined already, or has an open remainder, cannot be refined.")
    return lineages


def _usual_shares(usual: Mapping[Any, float] | None, lineages: pd.Series) -> pd.Series:
    if usual is None:
        shares = (1 / lineages.map(lineages.value_counts()).astype(float)).fillna(_OUTSIDE_SHARE)
    else:
        shares = pd.Series(usual, dtype=float).reindex(lineages.index)
    if not (shares > 0).all():
        raise InputError(f"The usual share must be positive for {listing(shares.index[~(shares > 0)])} too.")
    return shares / shares.sum()


def _rank_splitters(profiles: pd.DataFrame, usual: np.ndarray, lineages: pd.Series) -> pd.DataFrame:
    """The genes that rise most, in a usual sample, when a subtype takes the place of its siblings.

    Unlike a marker, such a gene may be high in another lineage too, as CCR7 is in naive CD4 and CD8 T cells.
    """
    H = profiles.to_numpy()
    named = lineages.notna().to_numpy()
    siblings = (lineages.to_numpy()[:, None] == lineages.to_numpy()) & named & ~np.eye(len(usual), dtype=bool)
    blend = siblings * usual[:, None] / np.maximum(usual @ siblings, NEGLIGIBLE)
    rise = usual * (H - H @ blend) / (H @ usual + _FLOOR * typical_level(H))[:, None]
    rise /= np.maximum(np.sort(rise, axis=0)[-_BEST:].mean(axis=0), NEGLIGIBLE)

    long = pd.DataFrame(rise, profiles.index).melt(var_name="group", value_name="weight", ignore_index=False)
    long = long[long["weight"] > 0].sort_index().sort_values("weight", ascending=False, kind="stable")
    place = long.groupby("group").cumcount().to_numpy()
    long = long.assign(chosen=place < _N_MARKERS)[place < _N_RANKED]
    # A gene is listed once: for the subtype that chose it, or else for the one in which it rises most.
    long = long.sort_values("chosen", ascending=False, kind="stable")
    long = long[~long.index.duplicated()].sort_values("group", kind="stable")
    long["weight"] /= long["weight"][long["chosen"]].mean()
    return long.astype({"group": int})[["group", "weight", "chosen"]]

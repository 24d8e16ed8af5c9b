"""Make a basis from labelled samples or cells, or from a table of profiles."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from skdeconv._expression import Expression, listing, species_of
from skdeconv.basis import _known
from skdeconv.basis._basis import Basis
from skdeconv.basis._depth import WHOLE_TRANSCRIPTOME
from skdeconv.basis._markers import (
    N_MARKERS,
    choose_even,
    choose_silent,
    log_levels,
    rank_markers,
    why_indistinct,
)
from skdeconv.basis._parenchyma import find_parenchyma
from skdeconv.basis._reference import MOST_TYPES, Reference, as_list
from skdeconv.basis._remainder import merge_remainder, opened
from skdeconv.basis._studies import Disagreement
from skdeconv.basis._tree import checked_parents, find_parents
from skdeconv.basis._twins import warn_of_twins
from skdeconv.exceptions import GeneError, InputError, Remedy


def learn_basis(
    X: Any,
    labels: Any,
    *,
    donors: Any = None,
    studies: Any = None,
    arrays: Iterable[Any] | bool = False,
    parents: Mapping[Any, Any] | None = None,
    compartments: Iterable[Any] = (),
    remainder: Iterable[Any] = (),
    foreign: Iterable[str] = (),
    rna_per_cell: Any = None,
    n_markers: int = N_MARKERS,
    check_scale: bool = True,
) -> Basis:
    """Learn a basis from sorted samples, single cells or nuclei.

    Parameters
    ----------
    X : array, sparse matrix, DataFrame or AnnData of shape (n_samples, n_genes)
        All genes, on the linear scale. It is read in blocks, so it may be on disk.
    labels : array-like of shape (n_samples,)
        The cell type of each row. Rows without one are left out. The types are sorted, so an ordered
        categorical sets their order.
    donors : array-like of shape (n_samples,), optional
        Each donor then weighs about the same, however many rows they have.
    studies : array-like of shape (n_samples,), optional
        Studies may differ in platform, genes and types. They are pooled, and the basis learns from their
        differences which genes to trust and how platforms differ.
    arrays : list or bool, default=False
        The studies that used microarrays, or True for all. Their background is subtracted.
    parents : dict, optional
        The lineage of each type, as in ``{"Naive B": "B", "Memory B": "B"}``. A lineage may have a parent
        too. Lineages can be summed, scored and tested as one. By default, types that are much alike form a
        lineage; ``{}`` means no tree.
    compartments : list, optional
        Labels that give RNA but are not to be counted among the cells, such as platelets.
    remainder : list, optional
        Labels of cells whose profile differs from sample to sample, such as malignant cells. They serve only
        as examples, so give many kinds. The other types are read from genes that none of them expresses, and
        the rest of each sample is called ``"Other"``.
    foreign : list of str, optional
        Well-known human cell types that the tissue never holds, such as ``"Fibroblast"`` in blood. Samples
        with their genes are not explained.
    rna_per_cell : dict or Series, optional
        The RNA in one cell of each type, in any unit. Fractions are then shares of cells by default. Without
        it, UMI counts of cells give a figure that ``QPDeconvolver(share="cell")`` uses.
    n_markers : int, default=60
        The most markers that a type gets.
    check_scale : bool, default=True
        Whether to refuse values that look logged.

    Returns
    -------
    Basis

    See Also
    --------
    correct_platform : Adapts a basis to bulk samples of the same tissue pieces.
    skdeconv.BasisMatrixSelector : Learns a basis as a step of a pipeline, and can be tuned.

    Examples
    --------
    >>> from skdeconv.datasets import make_reference
    >>> basis = learn_basis(*make_reference(), parents={"CD4 T": "T", "CD8 T": "T"})
    >>> basis.members("T")
    ['CD4 T', 'CD8 T']
    """
    check_scalar(n_markers, "n_markers", Integral, min_val=1)
    expression = Expression(X, check_scale=check_scale)
    reference = Reference(expression, labels, donors=donors, studies=studies, arrays=arrays)
    examples = as_list(remainder)
    merged = merge_remainder(reference, examples) if examples else reference
    basis = from_reference(merged, parents=parents, compartments=compartments, n_markers=n_markers)
    if examples:
        basis = opened(basis, merged, reference.table[examples], n_markers)
    problem = why_indistinct(basis.profiles.loc[basis.markers].to_numpy(), basis.profiles.columns)
    if problem:
        raise InputError(problem)
    basis = replace(basis, foreign=_known.checked_foreign(as_list(foreign)))
    if rna_per_cell is None:
        return basis
    return replace(basis, rna_per_cell=checked_rna_per_cell(rna_per_cell, basis.types), share="cell")


def from_reference(
    reference: Reference,
    *,
    parents: Mapping[Any, Any] | None = None,
    compartments: Iterable[Any] = (),
    n_markers: int = N_MARKERS,
    allowed: np.ndarray | None = None,
    only: np.ndarray | None = None,
) -> Basis:
    """The basis of a reference.

    The masks run over the reference's genes. Markers are chosen among the ``allowed`` ones. With ``only``,
    just those genes are fitted, all of them, and there are no lineages or controls: the published methods.
    """
    not_cells = pd.Index(as_list(compartments)).unique()
    if not not_cells.isin(reference.types).all() or len(reference.types) - len(not_cells) < 2:
        raise InputError(
            f"The compartments {listing(not_cells)} must be among the labels "
            f"{listing(reference.types, 40)}, and leave at least two cell types."
        )
    table = reference.table.fillna(dict.fromkeys(not_cells, 0.0))
    kept = _complete_genes(table)
    eligible = reference.well_measured(kept if allowed is None else kept & allowed)[kept]
    profiles = table[kept]
    sure = profiles.to_numpy() * np.nan_to_num(reference.certainty[kept])
    counted = ~reference.types.isin(not_cells)
    studies = None
    if len(reference.means) > 1:
        studies = Disagreement(reference.means[:, counted][..., kept], profiles.to_numpy()[:, counted])
    if only is None:
        warn_of_twins(reference.profiles[:, kept], reference.codes, reference.types)
        basis = _assemble(profiles, sure, eligible, counted, parents, n_markers, studies)
    else:
        basis = _every_gene(profiles, only[kept])
    sizes = reference.rna_per_cell
    sizes = None if sizes is None else sizes.drop(not_cells)
    lone = tuple(reference.types[np.bincount(reference.codes) == 1])
    return replace(basis, compartments=not_cells, rna_per_cell=sizes, lone=lone)


def from_table(table: pd.DataFrame, *, every_gene: bool = False) -> Basis:
    """The basis of a checked genes x types table. With ``every_gene`` it is fitted whole, as it is."""
    if table.shape[1] > MOST_TYPES:
        raise InputError(
            f"There are {table.shape[1]:,} cell types, and at most {MOST_TYPES} can be fitted. "
            "Check that the columns are cell types, not samples, or merge close types."
        )
    profiles = table[_complete_genes(table)]
    everywhere = np.ones(len(profiles), dtype=bool)
    if every_gene:
        return _every_gene(profiles, everywhere)
    totals = profiles.sum()
    if len(profiles) >= WHOLE_TRANSCRIPTOME and (totals > 0).all():
        profiles = profiles * (totals.mean() / totals)
    counted = np.ones(table.shape[1], dtype=bool)
    return _assemble(profiles, profiles.to_numpy(), everywhere, counted, None, N_MARKERS, None)


def with_markers(basis: Basis, genes: pd.Index) -> Basis:
    """The basis with those of ``genes`` that were only reserves chosen too."""
    ranking = basis.ranking
    return replace(basis, ranking=ranking.assign(chosen=ranking["chosen"] | ranking.index.isin(genes)))


def checked_rna_per_cell(given: Any, types: pd.Index) -> pd.Series:
    """A user's RNA per cell, as one positive number for each type."""
    if isinstance(given, Mapping | pd.Series):
        given = pd.Series(given)
        lacking = ~types.isin(given.index)
        if lacking.any():
            raise InputError(
                f"The RNA per cell has no value for {listing(types[lacking])}. Give one for each type."
            )
        given = given[types]
    values = np.asarray(given, dtype=float)
    if values.shape != types.shape or not (np.isfinite(values) & (values > 0)).all():
        raise InputError(f"The RNA per cell must be one positive number for each of {listing(types, 30)}.")
    return pd.Series(values, index=types, name="mrna_per_cell")


def _complete_genes(table: pd.DataFrame) -> np.ndarray:
    complete = table.notna().all(axis=1).to_numpy()
    if not complete.any():
        raise GeneError(
            f"No gene has a value in every cell type; {listing([table.isna().sum().idxmax()])} lacks the "
            "most. Drop that type, or use one kind of gene id throughout."
        )
    if not table[complete].any(axis=None):
        raise InputError("The basis holds no expression.", Remedy("Check that it is not all zeros."))
    return complete


def _assemble(
    profiles: pd.DataFrame,
    sure: np.ndarray,
    eligible: np.ndarray,
    counted: np.ndarray,
    parents: Mapping[Any, Any] | None,
    n_markers: int,
    studies: Disagreement | None,
) -> Basis:
    """Choose the markers, the controls and the tree. ``sure`` is as in `rank_markers`."""
    H, genes, types = profiles.to_numpy(), profiles.index, profiles.columns
    ranked = _rank_sources(H[eligible], sure[eligible], counted, n_markers).set_axis(genes[eligible])
    if studies is not None:
        ranked["weight"] *= studies.reliability[eligible]
    ranking = _as_ranking(ranked)

    markers = genes.isin(ranking.index[ranking["chosen"]])
    directions = np.empty((len(H), 0)) if studies is None else studies.directions(markers)
    controls = [choose_even(H, eligible & ~markers), choose_silent(H) & ~markers, _known.watched(genes)]
    roles = pd.Series(np.select(controls, ["even", "silent", "watched"], ""), genes, dtype=object)
    parents = find_parents(log_levels(H)[markers], types) if parents is None else parents
    return Basis(
        profiles,
        ranking,
        roles[roles != ""],
        pd.DataFrame(directions, genes)[genes.isin(ranking.index)],
        parents=checked_parents(parents, types),
        parenchyma=find_parenchyma(profiles),
        species=_species(genes),
    )


def _rank_sources(H: np.ndarray, sure: np.ndarray, counted: np.ndarray, n_markers: int) -> pd.DataFrame:
    """The counted types' markers, as if there were no compartments, and the compartments' own.

    A compartment's profile is seldom well known, and it must not take the markers that tell types apart.
    """
    ranked = rank_markers(H, sure, n_markers)
    if counted.all():
        return ranked
    own = ranked["group"].isin(np.flatnonzero(~counted)) & (ranked["place"] <= n_markers)
    types = rank_markers(H[:, counted], sure[:, counted], n_markers)
    numbers = np.append(np.flatnonzero(counted), len(counted) + np.arange(len(H)))
    return pd.concat([ranked[own], types.assign(group=numbers[types["group"]])[~own]]).sort_index()


def _every_gene(profiles: pd.DataFrame, fitted: np.ndarray) -> Basis:
    H, genes = profiles.to_numpy()[fitted], profiles.index[fitted]
    ranking = _as_ranking(rank_markers(H, H, N_MARKERS).assign(chosen=True).set_axis(genes))
    no_roles = pd.Series(index=genes[:0], dtype=object)
    return Basis(profiles, ranking, no_roles, pd.DataFrame(index=genes))


def _as_ranking(ranked: pd.DataFrame) -> pd.DataFrame:
    """`Basis.ranking`. Ties go by name, so the order of the genes is immaterial."""
    ranked = ranked[ranked["chosen"] | ranked["reserve"]].sort_index().sort_values(["group", "place"])
    weight = ranked["weight"] / ranked["weight"][ranked["chosen"]].mean()
    return ranked.assign(weight=weight)[["group", "weight", "chosen"]]


def _species(genes: pd.Index) -> str | None:
    return None if genes.dtype.kind == "i" else species_of(genes)

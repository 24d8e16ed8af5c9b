"""Adapt a basis to the platform of the bulk samples."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import Expression, as_names, listing, match_genes, match_samples, rewritten
from skdeconv.basis._basis import Basis
from skdeconv.basis._bundled import as_basis
from skdeconv.basis._markers import typical_level
from skdeconv.basis._reference import label_column
from skdeconv.exceptions import DataWarning, GeneError, InputError

_FLOOR = 0.05  # of the typical gene; the ratio of two barely detected values says nothing
_FEWEST_MARKERS = 0.25  # share of the markers that the pairs must measure
_UNPAIRED_WEIGHT = 0.1  # for a marker that the pairs lack, whose error is as large as before


def correct_platform(
    basis: Any, bulk: Any, cells: Any, samples: Any = None, *, check_scale: bool = True
) -> Basis:
    """Correct a basis by samples that were measured both in bulk and as single cells or nuclei.

    Dissociation and isolated nuclei show some genes many times higher or lower than whole tissue does. The
    pairs measure that factor for each gene. A few are enough, and they need no measured fractions.

    Parameters
    ----------
    basis : Basis, str or DataFrame
        Learned from cells or nuclei of the same protocol as ``cells``.
    bulk : DataFrame or AnnData of shape (n_pairs, n_genes)
    cells : DataFrame or AnnData of shape (n_rows, n_genes)
        Single cells, or their sum for each sample under the names that ``bulk`` has.
    samples : array-like of shape (n_rows,), optional
        The bulk sample that each cell belongs to. Cells of other samples are left out, and bulk samples
        without cells are named in a warning.
    check_scale : bool, default=True
        Whether to refuse values that look logged.

    Returns
    -------
    Basis
        For bulk samples of the same protocol as ``bulk``.
    """
    basis = as_basis(basis, check_scale=check_scale)
    whole, single = (Expression(X, check_scale=check_scale) for X in (bulk, cells))
    if whole.genes is None or single.genes is None:
        raise GeneError("The pairs are matched by name. Give both as a DataFrame or AnnData with gene names.")
    owners = as_names(single.index if samples is None else label_column(single, samples, "samples"))
    paired, partners = _pairs(as_names(whole.index), owners.unique())
    genes = basis.profiles.index
    in_bulk = whole.dense(match_genes(genes, whole.genes))[paired]
    in_cells = single.mean_by(partners.get_indexer(owners), match_genes(genes, single.genes))
    measured = ~np.isnan(in_bulk + in_cells).any(axis=0)
    if basis.markers.isin(genes[measured]).mean() < _FEWEST_MARKERS:
        raise GeneError("The pairs measure too few of the basis's markers. Give all genes, unfiltered.")

    in_bulk, in_cells = (_logs(values[:, measured]) for values in (in_bulk, in_cells))
    offsets = pd.Series((in_bulk - in_cells).mean(axis=0), genes[measured])
    weights = basis.ranking["weight"] * np.where(basis.ranking.index.isin(offsets.index), 1, _UNPAIRED_WEIGHT)
    ranking = basis.ranking.assign(weight=weights.to_numpy())
    # What was measured or checked before the correction says nothing of the corrected basis.
    return replace(shifted(basis, offsets), ranking=ranking, name=None, agreement=pd.DataFrame(), checks={})


def _pairs(names: pd.Index, owners: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Which bulk samples have cells, and what the cells call each of those."""
    found = match_samples(names, owners)
    paired = found >= 0
    partners = owners[found[paired]]
    if not paired.any() or not names.is_unique or not partners.is_unique:
        raise InputError(
            f"The bulk samples are named {listing(names, 3)} and those of the cells "
            f"{listing(owners, 3)}. Give each pair a name of its own, the same on both sides."
        )
    cause = rewritten(names[paired], partners)
    if not paired.all():
        cause += (
            f" The bulk samples {listing(names[~paired], 30)} have no cells, so the correction rests "
            f"on the other {paired.sum()}. The cells are from {listing(owners)}."
        )
    if cause:
        warnings.warn(DataWarning(cause.strip()), stacklevel=3)
    return paired, partners


def shifted(basis: Basis, offsets: pd.Series) -> Basis:
    """The basis with some genes multiplied by ``exp(offsets)``."""
    factors = np.exp(offsets.reindex(basis.profiles.index, fill_value=0))
    coarse = None if basis.coarse is None else shifted(basis.coarse, offsets)
    profiles, uncounted = (table.mul(factors, axis=0) for table in (basis.profiles, basis.uncounted))
    return replace(basis, profiles=profiles, uncounted=uncounted, coarse=coarse)


def _logs(values: np.ndarray) -> np.ndarray:
    units = np.array([typical_level(sample[:, None]) for sample in values])
    if not (units > 0).all():
        raise InputError("Some paired samples hold no expression. Drop them.")
    return np.log(values / units[:, None] + _FLOOR)

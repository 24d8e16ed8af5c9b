"""From labelled samples or single cells to one expression profile for each cell type."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skdeconv._expression import Expression, listing
from skdeconv.deconvolution._depth import FEWEST_GENES, depths, needs_common_depth, row_summary

MOST_TYPES = 200
_MOST_STUDIES = 200
_MOST_REPLICATES = 50  # rows of one type in one study, beyond which they are pooled
_POOLS = 10
_MOST_DONOR_POOLS = 20
_HALF_WEIGHT_CELLS = 10  # a donor with this many cells counts half as much as one with thousands
_FLOOR = 0.02  # share of a study's mean expression that is added before taking logs


def build_basis(
    expression: Expression, labels: Any, *, donors: Any = None, studies: Any = None, log: bool = False
) -> pd.DataFrame:
    """The mean profile of each cell type, as genes x types on the linear scale. See `Reference`."""
    reference = Reference(expression, labels, donors=donors, studies=studies, log=log)
    return pd.DataFrame(reference.basis, index=expression.genes, columns=reference.types)


class Reference:
    """Labelled samples or cells, reduced to a few profiles of each type on one depth and platform.

    Parameters
    ----------
    expression : Expression
    labels : array-like of shape (n_samples,)
        The cell type of each row. Rows without one are left out.
    donors, studies : array-like of shape (n_samples,), optional
        Each donor of a study weighs about the same, and so does each study.
    log : bool
        Whether to average ``log(x + 1)`` instead of x.
    complete : bool
        Whether the genes are known to be all that were measured, and not chosen markers.

    Attributes
    ----------
    types : Index of shape (n_types,)
    pools : ndarray of shape (n_samples,)
        The profile that each row went into, or -1 for a row without a label or without expression.
    profiles : ndarray of shape (n_profiles, n_genes)
        The rows, or pools of rows where donors are given or a type has many.
    codes : ndarray of shape (n_profiles,)
        The type of each profile, as a position in ``types``.
    basis : ndarray of shape (n_genes, n_types)
        NaN where no sample of a type measures a gene.
    coverage : ndarray of shape (n_genes,)
        The number of studies that measure each gene.
    adjusted : bool
        False if the basis is the plain mean of each type's rows.
    """

    def __init__(
        self,
        expression: Expression,
        labels: Any,
        *,
        donors: Any = None,
        studies: Any = None,
        log: bool = False,
        complete: bool = False,
    ) -> None:
        totals, whole = expression.apply(row_summary, keep_sparse=True).T
        row_codes, self.types = _type_codes(expression, labels, totals)
        row_studies, study_names = _group_codes(expression, studies, "studies", row_codes)
        if len(study_names) > _MOST_STUDIES:
            raise ValueError(
                f"There are {len(study_names):,} studies, and at most {_MOST_STUDIES} can be joined. "
                "Pass people as donors, and only platforms or laboratories as studies."
            )
        row_donors = None if donors is None else _group_codes(expression, donors, "donors", row_codes)[0]

        self.pools, weights = _pools(row_codes, row_studies, row_donors)
        first = self.first_rows
        self.codes, profile_studies = row_codes[first], row_studies[first]
        self.profiles = expression.mean_by(self.pools)
        self.adjusted = donors is not None or len(study_names) > 1

        means = np.empty((len(study_names), len(self.types), expression.shape[1]))
        for study in range(len(study_names)):
            rows, members = row_studies == study, profile_studies == study
            profiles, codes = self.profiles[members], self.codes[members]
            if needs_common_depth(totals[rows], whole[rows], row_codes[rows], expression.shape[1], complete):
                depth = depths(profiles, mean_by_type(profiles, codes, len(self.types)), codes)
                self.profiles[members] = profiles = profiles * (depth.mean() / depth)[:, None]
                self.adjusted = True
            mean = mean_by_type(
                np.log1p(profiles) if log else profiles, codes, len(self.types), weights[members]
            )
            means[study] = np.expm1(mean) if log else mean

        self.coverage = (~np.isnan(means)).any(axis=1).sum(axis=0)
        if len(study_names) == 1:
            self.basis = means[0].T
        else:
            _warn_of_unlinked(means, study_names)
            self.basis, self.profiles = _join_studies(means, self.profiles, profile_studies)

    @property
    def first_rows(self) -> np.ndarray:
        """The first row of each profile."""
        pools, rows = np.unique(self.pools, return_index=True)
        return rows[pools >= 0]

    @property
    def pooled(self) -> bool:
        """Whether some profile stands for several rows."""
        return len(self.profiles) < (self.pools >= 0).sum()


def mean_by_type(values: np.ndarray, codes: np.ndarray, n_types: int, weights: Any = 1.0) -> np.ndarray:
    """Types x genes: the weighted mean of the measured values, else NaN."""
    members = (codes == np.arange(n_types)[:, None]) * np.asarray(weights, dtype=float)
    measured = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return members @ np.where(measured, values, 0) / (members @ measured)


def label_column(expression: Expression, values: Any, what: str) -> pd.Series:
    column = expression.align(values, what)
    if column.ndim == 2:
        if column.shape[1] != 1:
            raise ValueError(
                f"{what} has {column.shape[1]} columns, but one label for each reference sample is needed. "
                "To fit on mixtures with measured fractions, use WithReference."
            )
        column = column.iloc[:, 0]
    return column.astype(object)


def _type_codes(expression: Expression, labels: Any, totals: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    labels = label_column(expression, labels, "y").infer_objects()
    if labels.dtype.kind == "f" and (labels.dropna() % 1 != 0).any():
        raise ValueError(
            "Unknown label type: y is continuous, but it must name the cell type of each reference sample. "
            "To fit on mixtures with measured fractions, use WithReference."
        )
    codes, types = pd.factorize(labels, sort=True)
    if len(types) < 2:
        raise ValueError(
            f"The labels hold {len(types)} class ({listing(types)}), but at least two cell types are needed."
        )
    if len(types) > MOST_TYPES:
        raise ValueError(
            f"The labels hold {len(types):,} cell types, such as {listing(types, 3)}, and at most "
            f"{MOST_TYPES} can be fitted. Check that they name cell types and not samples."
        )
    empty = np.setdiff1d(np.arange(len(types)), codes[totals > 0])
    if empty.size and expression.shape[1] >= FEWEST_GENES:
        raise ValueError(f"The samples of {listing(types[empty])} hold no expression. Drop them.")
    codes[(totals == 0) & ~np.isin(codes, empty)] = -1
    return codes, types


def _group_codes(
    expression: Expression, groups: Any, what: str, types: np.ndarray
) -> tuple[np.ndarray, pd.Index]:
    """Numbers for the donors or studies of the rows that have a type, and -1 for the rest."""
    if groups is None:
        return np.where(types < 0, -1, 0), pd.Index([None])
    codes, names = pd.factorize(label_column(expression, groups, what).where(types >= 0), sort=True)
    if (lacking := (codes < 0) & (types >= 0)).any():
        raise ValueError(f"{what} has no value for {listing(expression.index[lacking])}. Fill them in.")
    return codes, names


def _pools(
    types: np.ndarray, studies: np.ndarray, donors: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The profile that each row goes into (-1 for none), and each profile's weight within its type."""
    rows = pd.DataFrame({"study": studies, "type": types, "donor": 0 if donors is None else donors})[
        types >= 0
    ]
    groups = rows.groupby(["study", "type"])["donor"]
    if donors is not None:
        rows["pool"] = (groups.rank(method="dense") - 1) % _MOST_DONOR_POOLS
    else:
        many = groups.transform("size").groupby(rows["study"]).transform("max") > _MOST_REPLICATES
        rows["pool"] = groups.cumcount() % np.where(many, _POOLS, _MOST_REPLICATES)
    pools = np.full(len(types), -1)
    pools[types >= 0] = rows.groupby(["study", "type", "pool"], sort=False).ngroup()
    sizes = np.bincount(pools[types >= 0])
    return pools, sizes if donors is None else sizes / (sizes + _HALF_WEIGHT_CELLS)


def _warn_of_unlinked(means: np.ndarray, names: pd.Index) -> None:
    has_type = (~np.isnan(means).all(axis=2)).astype(int)
    n_parts, part = connected_components(sparse.csr_array(has_type @ has_type.T))
    if n_parts > 1:
        warnings.warn(
            f"The studies {listing(names[part == 0])} share no cell type with {listing(names[part != 0])}, "
            "so differences between their platforms will pass for differences between cell types. Add "
            "samples of a type that both have, and spell its label alike.",
            stacklevel=2,
        )


def _join_studies(
    means: np.ndarray, profiles: np.ndarray, studies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit log mean = type effect + study effect to each gene; return the basis and the corrected profiles."""
    measured = ~np.isnan(means)
    genes = measured.any(axis=1)
    shared = genes.all(axis=0)
    scale = np.array([np.nanmean(m[:, shared] if shared.any() else m) for m in means])
    unit = np.exp(np.log(scale).mean())
    logs = np.log(np.nan_to_num(means) / scale[:, None, None] + _FLOOR)

    # Alternating means reach the least-squares fit, and leave at zero the offsets that no shared type fixes.
    offsets = np.zeros(genes.shape)
    n_studies, n_types = np.maximum(measured.sum(axis=0), 1), np.maximum(measured.sum(axis=1), 1)
    for _ in range(200):
        effects = ((logs - offsets[:, None]) * measured).sum(axis=0) / n_studies
        previous, offsets = offsets, ((logs - effects) * measured).sum(axis=1) / n_types
        if np.abs(offsets - previous).max() < 1e-4:
            break
    basis = np.where(measured.any(axis=0), np.exp(effects), np.nan)
    profiles = (profiles / scale[studies, None] + _FLOOR) * np.exp(-offsets[studies])
    return unit * np.maximum(basis - _FLOOR, 0).T, unit * np.maximum(profiles - _FLOOR, 0)

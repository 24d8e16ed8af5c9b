"""From labelled samples or single cells to one expression profile for each cell type."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import Expression, as_names, listing
from skdeconv.basis._depth import (
    FEWEST_GENES,
    counts_molecules,
    needs_common_depth,
    profile_totals,
    row_summary,
)
from skdeconv.basis._studies import join_studies, warn_of_unlinked
from skdeconv.exceptions import InputError, Remedy

MOST_TYPES = 200
_MOST_STUDIES = 200
_MOST_REPLICATES = 50  # rows of one type in one study, beyond which they are pooled
_POOLS = 10  # for each type; enough to show how sure its mean is
_MOST_DONOR_POOLS = 20  # further donors share them
_HALF_WEIGHT_CELLS = 10  # a donor with this many cells counts half as much as one with thousands
_ARRAY_BACKGROUND = 0.35  # quantile of an array's intensities; about this many genes are off in a cell
_LEAST_COVERAGE = 2 / 3  # of the studies
_MIXTURES = Remedy("To fit on mixtures with measured fractions, use WithReference.")


class Reference:
    """Labelled samples or cells, reduced to a few profiles of each type on one depth and platform.

    The parameters are those of `learn_basis`. With ``log``, a type's mean is that of ``log(x + 1)``.

    Attributes
    ----------
    types : Index of shape (n_types,)
    pools : ndarray of shape (n_samples,)
        The profile that each row went into, or -1 for a row without a label or without expression.
    profiles : ndarray of shape (n_profiles, n_genes)
        The rows, or pools of rows where donors are given or a type has many.
    codes : ndarray of shape (n_profiles,)
        The type of each profile, as a position in ``types``.
    means : ndarray of shape (n_studies, n_types, n_genes)
    table : DataFrame of shape (n_genes, n_types)
        The studies' means, pooled. NaN where no sample of a type measures a gene.
    coverage : ndarray of shape (n_genes,)
        The number of studies that measure each gene.
    is_as_given : bool
        Whether the profiles are the rows themselves, neither pooled nor scaled.
    rna_per_cell : Series or None
        Relative to the average type. It is known where UMI counts of cells cover every type.
    """

    def __init__(
        self,
        expression: Expression,
        labels: Any,
        *,
        donors: Any = None,
        studies: Any = None,
        arrays: Iterable[Any] | bool = False,
        log: bool = False,
    ) -> None:
        totals, whole = expression.apply(row_summary, keep_sparse=True).T
        row_codes, self.types = _type_codes(expression, labels, totals)
        row_studies, study_names = _group_codes(expression, studies, "studies", row_codes)
        if len(study_names) > _MOST_STUDIES:
            raise InputError(
                f"There are {len(study_names):,} studies, and at most {_MOST_STUDIES} can be joined. "
                "Give people as donors, and only platforms or laboratories as studies."
            )
        row_donors = None if donors is None else _group_codes(expression, donors, "donors", row_codes)[0]

        self.pools, weights = _pools(row_codes, row_studies, row_donors)
        pools, first_rows = np.unique(self.pools, return_index=True)
        first_rows = first_rows[pools >= 0]
        self.codes, profile_studies = row_codes[first_rows], row_studies[first_rows]
        self.profiles = expression.mean_by(self.pools)
        self.is_as_given = len(self.profiles) == (self.pools >= 0).sum()

        n_types = len(self.types)
        self.means = np.empty((len(study_names), n_types, expression.shape[1]))
        sizes = np.full((len(study_names), n_types, 1), np.nan)
        for study, is_array in enumerate(_which_arrays(arrays, study_names)):
            rows, members = row_studies == study, profile_studies == study
            profiles, codes = self.profiles[members], self.codes[members]
            n_genes = (~np.isnan(profiles)).any(axis=0).sum()
            summary = totals[rows], whole[rows], row_codes[rows], n_genes
            if counts_molecules(*summary):
                sizes[study] = mean_by_type(totals[rows, None], row_codes[rows], n_types)
            if is_array:
                profiles = np.maximum(profiles - np.nanquantile(profiles, _ARRAY_BACKGROUND), 0)
            if needs_common_depth(*summary):
                depth = profile_totals(profiles, mean_by_type(profiles, codes, n_types), codes)
                profiles = profiles * (depth.mean() / depth)[:, None]
                self.is_as_given = False
            self.profiles[members] = profiles
            mean = mean_by_type(np.log1p(profiles) if log else profiles, codes, n_types, weights[members])
            self.means[study] = np.expm1(mean) if log else mean

        self.coverage = (~np.isnan(self.means)).any(axis=1).sum(axis=0)
        self.rna_per_cell = _pooled_sizes(sizes, self.types)
        pooled = self.means[0].T
        if len(study_names) > 1:
            warn_of_unlinked(self.means, study_names)
            pooled, self.profiles = join_studies(self.means, self.profiles, profile_studies)
        self.table = pd.DataFrame(pooled, index=expression.genes, columns=self.types)

    def well_measured(self, genes: np.ndarray) -> np.ndarray:
        """Those in a mask of genes that most studies have. In the others, gaps would look like agreement."""
        return genes & (self.coverage >= _LEAST_COVERAGE * self.coverage[genes].max())

    @property
    def certainty(self) -> np.ndarray:
        """Genes x types: 1 less the squared relative error of the mean, or 0 if one profile gives it all."""
        n_types, sizes = len(self.types), np.bincount(self.codes)
        means = mean_by_type(self.profiles, self.codes, n_types)[self.codes]
        errors = np.divide(self.profiles - means, means, out=np.zeros_like(means), where=means > 0)
        variances = mean_by_type(errors**2, self.codes, n_types) / np.maximum(sizes - 1, 1)[:, None]
        return np.maximum(1 - variances, 0).T


def _which_arrays(arrays: Iterable[Any] | bool, studies: pd.Index) -> np.ndarray:
    if isinstance(arrays, bool):
        return np.full(len(studies), arrays)
    named = pd.Index(as_list(arrays))
    if not named.isin(studies).all():
        raise InputError(f"The arrays {listing(named)} are not all among the studies {listing(studies, 30)}.")
    return studies.isin(named)


def _pooled_sizes(sizes: np.ndarray, types: pd.Index) -> pd.Series | None:
    """The mean totals of the studies' cells are pooled like one more gene."""
    if np.isnan(sizes).all(axis=0).any():
        return None
    sizes = sizes[~np.isnan(sizes).all(axis=(1, 2))]
    pooled = join_studies(sizes, np.empty((0, 1)), np.empty(0, dtype=int))[0][0]
    return pd.Series(pooled / pooled.mean(), types, name="mrna_per_cell")


def mean_by_type(values: np.ndarray, codes: np.ndarray, n_types: int, weights: Any = 1.0) -> np.ndarray:
    """Types x genes: the weighted mean of the measured values, else NaN."""
    members = (codes == np.arange(n_types)[:, None]) * np.asarray(weights, dtype=float)
    measured = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return members @ np.where(measured, values, 0) / (members @ measured)


def as_list(names: Iterable[Any]) -> list[Any]:
    """One name, or several, as a list."""
    return [names] if isinstance(names, str) else list(names)


def check_type_names(names: pd.Index | pd.Series) -> None:
    """Refuse names of several parts, such as the tuples of a MultiIndex."""
    if pd.api.types.infer_dtype(names) != "mixed":
        return
    compound = [name for name in names if pd.api.types.is_list_like(name)]
    if compound:
        raise InputError(
            f"A cell type must be named by one text or number, unlike {compound[0]!r}. Join the parts of "
            "each name into one text."
        )


def label_column(expression: Expression, values: Any, what: str) -> pd.Series:
    """One label for each row. ``what`` names them in an error."""
    column = expression.align(values, what)
    if column.ndim == 2:
        if column.shape[1] != 1:
            raise InputError(
                f"{what} has {column.shape[1]} columns, but one label for each reference sample is needed.",
                _MIXTURES,
            )
        column = column.iloc[:, 0]
    column = column.astype(object)
    return column.mask(as_names(column) == "")  # a blank cell of a table is no label


def _type_codes(expression: Expression, labels: Any, totals: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    """The number of each row's type, or -1 for a row without a label or expression, and the types."""
    dtype = getattr(labels, "dtype", None)
    labels = label_column(expression, labels, "y").infer_objects()
    check_type_names(labels)
    if labels.dtype.kind == "f" and (labels.dropna() % 1 != 0).any():
        raise InputError(
            "Unknown label type: the labels are continuous, but they must name cell types.",
            _MIXTURES,
        )
    is_ordered = getattr(dtype, "ordered", False)
    codes, types = pd.factorize(labels.astype(dtype) if is_ordered else labels, sort=True)
    types = pd.Index(types.tolist())
    if len(types) < 2:
        raise InputError(
            f"The labels hold {len(types)} class ({listing(types)}), but at least two cell types are needed."
        )
    if len(types) > MOST_TYPES:
        raise InputError(
            f"The labels hold {len(types):,} cell types, such as {listing(types, 3)}, and at most "
            f"{MOST_TYPES} can be fitted. Check that they name cell types and not samples."
        )
    empty = np.setdiff1d(np.arange(len(types)), codes[totals > 0])
    if empty.size and expression.shape[1] >= FEWEST_GENES:
        raise InputError(f"The samples of {listing(types[empty])} hold no expression. Drop them.")
    codes[(totals == 0) & ~np.isin(codes, empty)] = -1
    return codes, types


def _group_codes(
    expression: Expression, groups: Any, what: str, types: np.ndarray
) -> tuple[np.ndarray, pd.Index]:
    """Numbers for the donors or studies of the rows that have a type, and -1 for the rest."""
    if groups is None:
        return np.where(types < 0, -1, 0), pd.Index([None])
    codes, names = pd.factorize(label_column(expression, groups, what).where(types >= 0), sort=True)
    lacking = (codes < 0) & (types >= 0)
    if lacking.any():
        raise InputError(f"{what} has no value for {listing(expression.index[lacking])}. Fill them in.")
    return codes, names


def _pools(
    types: np.ndarray, studies: np.ndarray, donors: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The profile that each row goes into (-1 for none), and each profile's weight within its type."""
    rows = pd.DataFrame({"study": studies, "type": types, "donor": 0 if donors is None else donors})
    rows = rows[types >= 0]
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

"""Obtain cell fractions, refuse impossible ones, and choose the types that can be tested."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from skdeconv._expression import Expression, listing
from skdeconv.basis import Basis, as_basis
from skdeconv.deconvolution import QPDeconvolver, deconvolve
from skdeconv.exceptions import DesignError, Remedy
from skdeconv.metrics import merge_types

DETECTED, _DETECTED_ESTIMATE = 1e-6, 0.005  # the estimate of an absent type is small, but never 0
_LEAST_SUM, _GREATEST_SUM, _GREATEST_USUAL_SUM = 0.5, 1.5, 1.1
_ROUNDING = 2e-3

CHAINING = (
    "CellTypeSpecificDE needs the expression as well as the fractions, so it cannot follow a deconvolver in "
    "a Pipeline. Pass fit(X, y, proportions=fractions), or CellTypeSpecificDE(deconvolver=...)."
)
# The merged fractions, what each of their columns stands for, and the basis.
Fractions = tuple[pd.DataFrame, dict[Any, list[Any]], Basis | None]


class FractionsMixin:
    """How an estimator comes by its fractions: as they are given, from a deconvolver, or from its basis."""

    deconvolver: Any
    deconvolver_: Any
    basis: Any
    merge: Mapping[Any, Any] | None
    check_scale: bool

    def _fit_fractions(self, X: Any, expression: Expression, proportions: Any) -> Fractions:
        """Set ``deconvolver_`` and ``basis_``."""
        if self.deconvolver is not None and proportions is not None:
            raise ValueError("Both a deconvolver and proportions were given. Choose one source of fractions.")
        self.deconvolver_ = None if self.deconvolver is None else fit_deconvolver(self.deconvolver, X)
        if self.deconvolver is None and proportions is None:
            self.deconvolver_ = QPDeconvolver(basis=self.basis, check_scale=self.check_scale).fit(X)
        found = self._fractions(X, expression, proportions)
        self.basis_ = found[2]
        return found

    def _fractions(self, X: Any, expression: Expression, proportions: Any) -> Fractions:
        modelled = getattr(self, "method", None) != "cssam"
        basis, predicted = None, proportions is None
        if predicted:
            if self.deconvolver_ is None:
                raise ValueError(
                    "There is no deconvolver, so pass the fractions of these samples as proportions=."
                )
            proportions, basis = predict_fractions(self.deconvolver_, X)
        table = table_of_types(expression.align(proportions, "proportions"))
        if self.basis is not None and (basis is None or self.deconvolver is not None):
            basis = as_basis(self.basis, check_scale=self.check_scale)
        elif basis is not None and modelled:
            table = table[basis.types]  # without any column for what the basis leaves unexplained
        if basis is not None and modelled:
            table = table.drop(columns=basis.compartments, errors="ignore")  # the model estimates these
        fractions, meanings = apply_merge(checked_fractions(table, allow_empty_rows=predicted), self.merge)
        return fractions.rename_axis(columns=table.columns.name), meanings, basis


def fit_deconvolver(deconvolver: Any, X: Any) -> Any:
    """A clone, fitted without labels: the groups must never be learned as cell types."""
    if not hasattr(deconvolver, "predict"):
        raise TypeError(
            f"deconvolver must be an estimator whose predict gives fractions, not {type(deconvolver)}. "
            "Pass a table of fractions to fit, as proportions=."
        )
    fitted = clone(deconvolver)
    try:
        fitted.fit(X, None)
    except ValueError as error:
        raise DesignError(
            f"The deconvolver could not be fitted on the bulk samples alone: {error} If it learns from a "
            "reference, fit it first and pass deconvolver=sklearn.frozen.FrozenEstimator(fitted)."
        ) from error
    return fitted


def predict_fractions(deconvolver: Any, X: Any) -> tuple[Any, Basis | None]:
    """A fitted deconvolver's fractions, and its basis if it has one."""
    try:
        found = deconvolve(deconvolver, X)
    except (TypeError, NotFittedError):  # some other estimator, which need only predict
        return deconvolver.predict(X), None
    if isinstance(found.fractions, pd.DataFrame):
        return found.fractions, found.basis
    types = found.basis.types
    return pd.DataFrame(found.fractions[:, : len(types)], columns=types), found.basis


def table_of_types(proportions: Any) -> pd.DataFrame:
    """Proportions as a table with one column of numbers for each type."""
    table = pd.DataFrame(proportions).infer_objects()
    text = [name for name, dtype in table.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]
    if text:
        raise DesignError(f"The columns {listing(text)} of the fractions do not hold numbers. Drop them.")
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()]
        raise DesignError(f"The fractions have the types {listing(repeated)} twice. Sum or rename them.")
    return table


def checked_fractions(table: pd.DataFrame, *, allow_empty_rows: bool = False) -> pd.DataFrame:
    """A table of samples x types as shares of 1. Rows are not renormalised."""
    if table.shape[1] < 2:
        raise DesignError("The fractions must have a column for each of two cell types or more.")
    table = pd.DataFrame(table.to_numpy(dtype=float, na_value=np.nan), table.index, table.columns)
    known = table.dropna(how="all") if allow_empty_rows else table
    if known.empty:
        raise DesignError("The deconvolver gave no fractions for any sample. Use a basis of this tissue.")
    for fault, rows in [("NaN or infinite", ~np.isfinite(known)), ("negative", known < -DETECTED)]:
        if rows.any(axis=None):
            raise DesignError(
                f"The fractions are {fault} for the samples {listing(known.index[rows.any(axis=1)])}, in "
                f"{listing(known.columns[rows.any()])}. Correct them, or leave these samples out."
            )
    unit = 100 if known.sum(axis=1).median() > 10 else 1
    refuse_overlap(known.sum(axis=1) / unit, unit)
    low = known.sum(axis=1) / unit < _LEAST_SUM
    if low.any():
        raise DesignError(
            f"The fractions sum to as little as {known.sum(axis=1).min():.3g}, not {unit}, in the samples "
            f"{listing(known.index[low])}. Use one unit for all samples, and give the cells that were not "
            "counted a column of their own."
        )
    return table.clip(lower=0) / unit


def refuse_overlap(sums: pd.Series, unit: int = 1) -> None:
    """Refuse fractions whose ``sums``, as shares of 1, are too high. ``unit`` is 100 for percentages."""
    limit = _GREATEST_USUAL_SUM if sums.median() > _GREATEST_USUAL_SUM else _GREATEST_SUM
    high = sums > limit
    if high.any():
        raise DesignError(
            f"The fractions sum to as much as {sums.max() * unit:.3g}, not {unit}, in the samples "
            f"{listing(sums.index[high])}. Drop columns that overlap (such as T cells beside CD4 T cells), "
            "and divide cell counts or scores by each sample's total."
        )


def apply_merge(
    fractions: pd.DataFrame, merge: Mapping[Any, Any] | None
) -> tuple[pd.DataFrame, dict[Any, list[Any]]]:
    """The fractions with each merged type in the place of its members, and what each column stands for."""
    meanings = {name: [name] for name in fractions.columns}
    for name, listed in (merge or {}).items():
        members = [listed] if isinstance(listed, str) else list(dict.fromkeys(listed))
        if name in fractions.columns and not fractions.columns.isin(members).any():
            meanings[name] = members  # a column that was measured under a name of its own
            continue
        fractions = merge_types(fractions, {name: members}).drop(columns=[m for m in members if m != name])
        meanings[name] = [node for member in members for node in meanings[member]]
    return fractions, {name: meanings[name] for name in fractions.columns}


def untestable_types(fractions: pd.DataFrame, groups: pd.Series, min_detected: float) -> dict[Any, str]:
    """The types to leave out, with the reason."""
    estimated = fractions.columns.name in ("cell share", "RNA share")
    detected, reasons = fractions > (_DETECTED_ESTIMATE if estimated else DETECTED), {}
    by_group = detected.groupby(groups.to_numpy(), sort=False).mean()
    for name, count in detected.sum().items():
        if count <= min_detected * len(fractions):
            reasons[name] = (
                f"detected in {count} of {len(fractions)} samples; more than {min_detected:.0%} are needed"
            )
        elif by_group[name].min() == 0:
            reasons[name] = f"not detected in the group {by_group[name].idxmin()}"
    if len(reasons) == fractions.shape[1]:
        raise DesignError(
            f"No cell type is detected in every group and in more than {min_detected:.0%} of the samples.",
            Remedy("Merge rare types with {}.", "merge"),
            Remedy("Or lower {}.", "min_detected"),
        )
    return reasons


def check_distinct(fractions: pd.DataFrame, where: str) -> None:
    """Refuse types whose fractions follow from those of others, to within rounding."""
    values = fractions.to_numpy()
    constant = fractions.columns[np.ptp(values, axis=0) <= DETECTED]
    values = values / np.maximum(np.linalg.norm(values, axis=0), DETECTED)
    _, singular, directions = np.linalg.svd(values, full_matrices=False)
    if singular[-1] > _ROUNDING:
        return
    if len(constant):
        raise DesignError(
            f"The fractions of {listing(constant)} are constant {where}, but a type's expression is learned "
            "from how its fraction varies between samples. Give each sample its own fractions."
        )
    weights = np.abs(directions[-1])
    raise DesignError(
        f"The fractions of {listing(fractions.columns[weights > 0.05 * weights.max()])} are collinear "
        f"{where}: one follows from the others, so their expression cannot be told apart. Merge these "
        "types, or drop the one that is a sum of others."
    )

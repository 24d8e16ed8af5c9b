"""Both stages of the analysis at each time point."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from skdeconv._expression import Expression
from skdeconv.differential._composition import compare_composition, in_order
from skdeconv.differential._estimator import CellTypeSpecificDE
from skdeconv.differential._fractions import fit_deconvolver
from skdeconv.differential._groups import choose_groups, one_column
from skdeconv.exceptions import InputError


@dataclass(frozen=True, repr=False)
class TimeCourse:
    """What :func:`fit_time_course` found. It goes wherever a fitted :class:`CellTypeSpecificDE` is read.

    Attributes
    ----------
    results_, cell_types_, fdr_curves_ : DataFrame
        Those of every time point, with a ``time`` column first.
    genes_ : DataFrame or None
        The same for the verdicts. It is None for csSAM.
    proportions_ : DataFrame of shape (n_samples, n_types)
    composition_ : DataFrame
        From :func:`compare_composition`, within each time point.
    estimators_ : dict
        The fitted estimator of each time point, in order of time.
    """

    results_: pd.DataFrame
    cell_types_: pd.DataFrame
    fdr_curves_: pd.DataFrame
    proportions_: pd.DataFrame
    composition_: pd.DataFrame
    estimators_: dict[Any, CellTypeSpecificDE]
    genes_: pd.DataFrame | None = None


def fit_time_course(
    de: CellTypeSpecificDE,
    X: Any,
    y: Any,
    time: Any,
    *,
    proportions: Any = None,
    covariates: Any = None,
    subjects: Any = None,
) -> TimeCourse:
    """Compare the groups at each time point, in composition and within each cell type.

    Time points are analysed apart: this does not test whether an effect changes over time.
    :func:`skdeconv.enrichment.list_overlap` compares their gene lists.

    Parameters
    ----------
    de : CellTypeSpecificDE
        A clone is fitted at each time point. Its deconvolver, if it has one, is fitted once on all samples.
    X : array, DataFrame or AnnData of shape (n_samples, n_genes)
    y : array-like of shape (n_samples,)
        Each sample's group.
    time : array-like of shape (n_samples,)
        Numbers and categoricals keep their order, labels such as "day 7" go by their number, and other
        text by its first appearance.
    proportions, covariates, subjects : optional
        As for :meth:`CellTypeSpecificDE.fit`, for all samples.

    Returns
    -------
    TimeCourse

    Examples
    --------
    >>> from skdeconv.datasets import make_cohort
    >>> cohort = make_cohort(n_per_group=40, n_changed=20)
    >>> de = CellTypeSpecificDE(method="cssam", n_permutations=20, random_state=0)
    >>> days = [0, 7] * 40
    >>> course = fit_time_course(de, cohort.expression, cohort.groups, days, proportions=cohort.fractions)
    >>> list(course.estimators_)
    [0, 7]
    """
    if not isinstance(de, CellTypeSpecificDE):
        raise TypeError(f"de must be a CellTypeSpecificDE, not {type(de).__name__}.")
    if de.design is not None:
        raise InputError("A time course compares groups at each time, and takes no design. Pass covariates.")
    expression = Expression(X, check_scale=de.check_scale)
    groups, times = one_column(expression.align(y), "The group"), in_order(expression.align(time, "time"))
    control, cases = choose_groups(groups, de.control, de.case)
    given = {"proportions": proportions, "covariates": covariates, "subjects": subjects}
    given = {name: expression.align(values, name) for name, values in given.items() if values is not None}
    template = clone(de).set_params(outcome="groups", control=control, case=cases, check_scale=False)
    if de.deconvolver is not None:
        template.set_params(deconvolver=FrozenEstimator(fit_deconvolver(de.deconvolver, X)))

    everything = pd.DataFrame(expression.dense(), expression.index, expression.genes, copy=False)
    estimators, positions = {}, []
    for when in times.drop_duplicates().sort_values():
        rows = np.flatnonzero(times == when)
        part = everything.iloc[rows] if expression.samples is not None else everything.to_numpy()[rows]
        try:
            params = {name: values.iloc[rows] for name, values in given.items()}
            estimators[when] = clone(template).fit(part, groups.iloc[rows], **params)
        except InputError as error:
            raise type(error)(f"At the time point {when!r}: {error.cause}", *error.remedies) from error
        positions.append(rows)

    fractions = pd.concat(
        fitted.proportions_.drop(columns=fitted.compartments_) for fitted in estimators.values()
    )
    fractions = fractions.iloc[np.argsort(np.concatenate(positions))].set_axis(expression.index)
    composition = compare_composition(
        fractions,
        groups,
        control=control,
        case=cases,
        time=times,
        subjects=given.get("subjects"),
        covariates=given.get("covariates"),
    )
    results, cell_types, curves = (
        _stacked(estimators, name, times.dtype) for name in ("results_", "cell_types_", "fdr_curves_")
    )
    genes = None if de.method == "cssam" else _stacked(estimators, "genes_", times.dtype)
    return TimeCourse(results, cell_types, curves, fractions, composition, estimators, genes)


def _stacked(estimators: dict[Any, CellTypeSpecificDE], attribute: str, dtype: Any) -> pd.DataFrame:
    table = pd.concat(
        {when: getattr(fitted, attribute) for when, fitted in estimators.items()}, names=["time"]
    )
    return table.reset_index("time").reset_index(drop=True).astype({"time": dtype})

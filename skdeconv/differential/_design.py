"""Every study as one design matrix, with a column for each contrast that is tested."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import orth

from skdeconv._expression import as_names, listing
from skdeconv._solvers.linear import LinearModel
from skdeconv.differential._groups import (
    HALVES,
    as_covariate,
    choose_groups,
    contrast_name,
    halves,
    is_continuous,
    one_column,
)
from skdeconv.exceptions import DesignError

_RANK = 1e-8


class Contrast(NamedTuple):
    """One tested column: its name, the two groups that show it, and the units of the outcome between them."""

    name: str
    control: Any
    case: Any
    span: float = 1.0


class Terms(NamedTuple):
    """What is compared, before the covariates and the subjects join it.

    Attributes
    ----------
    compared : DataFrame
        The columns of the sheet that tell the groups apart, for the samples that take part. Each is a
        categorical that starts with its control, or a quantity.
    kept : ndarray of bool
        Those samples among all.
    contrasts : list of Contrast
    tested : ndarray of shape (n_kept, n_contrasts)
    others : dict of ndarray
        The columns of each other term.
    """

    compared: pd.DataFrame
    kept: np.ndarray
    contrasts: list[Contrast]
    tested: np.ndarray
    others: dict[str, np.ndarray]


@dataclass(frozen=True)
class Plan:
    """The samples that take part in a study, and all its comparisons.

    Attributes
    ----------
    terms : Terms
    labels : Series
        Each sample's group: its half of a quantity, or its cell of several factors.
    groups : list
        The labels, starting with the control.
    subjects : ndarray
        Numbered from 0.
    others : dict of ndarray
        Those of the terms, and the covariates.
    """

    terms: Terms
    labels: pd.Series
    groups: list[Any]
    subjects: np.ndarray
    others: dict[str, np.ndarray]

    @property
    def contrasts(self) -> list[Contrast]:
        return self.terms.contrasts

    @property
    def continuous(self) -> bool:
        return not all(isinstance(kind, pd.CategoricalDtype) for kind in self.terms.compared.dtypes)

    def of(self, *groups: Any) -> np.ndarray:
        """A mask of the samples in these groups."""
        return self.labels.isin(groups).to_numpy()

    def sizes(self) -> dict[Any, int]:
        """The number of subjects in each group."""
        return {group: np.unique(self.subjects[self.of(group)]).size for group in self.groups}

    def model(self, among: np.ndarray | slice = slice(None)) -> tuple[LinearModel, sparse.csr_array]:
        """The model ``among`` some samples, and the averaging of a subject's repeats into its rows.

        Samples of one subject that the design does not tell apart are no independent evidence.
        """
        table = np.column_stack([self.subjects, self.terms.tested, *self.others.values()])[among]
        rows, row_of, counts = np.unique(table, axis=0, return_inverse=True, return_counts=True)
        if len(rows) == len(table):
            rows, row_of = table, np.arange(len(table))
        merging = sparse.csr_array((1 / counts[row_of], (row_of, np.arange(len(table)))))
        subjects, tested, others = np.split(rows, [1, 1 + len(self.contrasts)], axis=1)
        return LinearModel(tested, _span(others), pd.factorize(subjects[:, 0])[0]), merging

    def check_estimable(self) -> None:
        """Refuse a contrast that follows from other columns, and name those that it takes."""
        for number, contrast in enumerate(self.contrasts):
            column = self.terms.tested[:, number]
            rivals = {other.name: self.terms.tested[:, [i]] for i, other in enumerate(self.contrasts)}
            rivals = {name: block for name, block in rivals.items() if name != contrast.name} | self.others
            if not _follows(column, rivals):
                continue
            for name in list(rivals):
                fewer = {other: block for other, block in rivals.items() if other != name}
                rivals = fewer if _follows(column, fewer) else rivals
            if not rivals:
                raise DesignError(
                    f"No samples show {contrast.name!r}: its column is the same in all of them."
                )
            raise DesignError(
                f"The columns of {listing(rivals)} are completely confounded with {contrast.name!r}, so no "
                "method can tell their effects apart. Drop one only if you trust that it has no effect. If "
                "it names people, give it as the subjects."
            )


def make_plan(terms: Terms, covariates: Any, subjects: Any) -> Plan:
    """Covariates and subjects have an entry for each sample, also those that take no part, or are None."""
    others, numbers = dict(terms.others), np.arange(len(terms.compared))
    if subjects is not None:
        numbers = pd.factorize(one_column(subjects[terms.kept], "The subject"))[0]
    for name, column in () if covariates is None else pd.DataFrame(covariates)[terms.kept].items():
        others[str(name)] = pd.get_dummies(as_covariate(column, name, guess=True).to_frame()).to_numpy(float)
    levels = [getattr(kind, "categories", HALVES) for kind in terms.compared.dtypes]
    return Plan(terms, label_samples(terms.compared), list(map(cell_name, product(*levels))), numbers, others)


def outcome_terms(y: Any, outcome: str, control: Any, case: Any) -> Terms:
    """Groups, each against the control, or a quantity."""
    y = one_column(y, "The outcome")
    if is_continuous(y, outcome, control, case):
        values, everyone = y.astype(float).to_frame(), np.ones(len(y), dtype=bool)
        span = 2 * values.to_numpy().std()  # as far as two equal groups lie apart
        contrast = Contrast("outcome" if y.name is None else str(y.name), HALVES[0], HALVES[1], span)
        return Terms(values, everyone, [contrast], values.to_numpy() / span, {})
    control, cases = choose_groups(y, control, case)
    kept = y.isin([control, *cases]).to_numpy()
    groups = y[kept].astype(object).astype(pd.CategoricalDtype([control, *cases]))
    contrasts = [Contrast(contrast_name(group, control), control, group) for group in cases]
    return Terms(groups.to_frame(), kept, contrasts, pd.get_dummies(groups).to_numpy(float)[:, 1:], {})


def label_samples(compared: pd.DataFrame) -> pd.Series:
    """Each sample's group, from categoricals and from the halves of quantities."""
    columns = [c if isinstance(c.dtype, pd.CategoricalDtype) else halves(c) for _, c in compared.items()]
    return pd.Series(list(map(cell_name, zip(*columns, strict=True))), compared.index, dtype=object)


def cell_name(levels: Any) -> Any:
    """The label of the group that has one level of each factor."""
    return levels[0] if len(levels) == 1 else ", ".join(as_names(levels))


def _span(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis of some columns and the intercept, whatever their units."""
    varied = columns[:, np.ptp(columns, axis=0) > 0]
    return orth(np.column_stack([np.ones(len(columns)), (varied - varied.mean(0)) / varied.std(0)]), _RANK)


def _follows(column: np.ndarray, blocks: dict[str, np.ndarray]) -> bool:
    span = _span(np.column_stack([np.zeros(column.size), *blocks.values()]))
    return bool(np.ptp(column) == 0 or np.var(column - span @ (span.T @ column)) < _RANK * column.var())

"""Whether a study has enough samples, and which of its genes can be tested."""

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv._solvers.guards import TINY
from skdeconv.differential._design import Plan
from skdeconv.differential._fractions import check_distinct
from skdeconv.differential._groups import FEWEST_IN_A_GROUP
from skdeconv.differential.model import FEWEST_GENES_FOR_DEPTH
from skdeconv.exceptions import DesignError, InputError

_MOST_MISSING = 0.25
_FEWEST_DF, _FEWEST_READS = 2, 3


def check_sizes(plan: Plan, each: int = FEWEST_IN_A_GROUP) -> None:
    """Refuse a group of fewer than ``each`` subjects, and a design that leaves too little to judge by."""
    sizes, several = plan.sizes(), plan.terms.compared.shape[1] > 1
    smallest = min(sizes, key=sizes.__getitem__)
    if sizes[smallest] < each and not (several and plan.continuous):  # a quantity need not split each group
        where = "on each side of the mean outcome" if plan.continuous else "in each group"
        repeats = " (a subject's repeats count once)" if sizes[smallest] < plan.of(smallest).sum() else ""
        remedy = "Add samples." if each == FEWEST_IN_A_GROUP else "Merge cell types, or add samples."
        raise DesignError(
            f"Too few samples: at least {each} are needed {where}, but {str(smallest)!r} has "
            f"{sizes[smallest]}{repeats}. {remedy}"
        )
    plan.check_estimable()
    model = plan.model()[0]
    varies_within = np.ptp(model.strata(model.tested.T)[0], axis=1).all()
    if model.df_between + varies_within * model.df_within < _FEWEST_DF:
        raise DesignError(
            f"Too few samples: the design has {model.design.shape[1]} columns, which leaves nothing by which "
            f"to judge {model.sizes.size} subjects. Add samples, or drop some of {listing(plan.others)}."
        )


def check_types(plan: Plan, fractions: pd.DataFrame, *, cssam: bool) -> None:
    """Refuse a study whose samples, with no basis to help, cannot tell these types apart."""
    if cssam:
        check_sizes(plan, max(fractions.shape[1] + 1, FEWEST_IN_A_GROUP))
    if len(fractions) > 2 * fractions.shape[1]:  # among fewer samples, some types are collinear by chance
        check_distinct(fractions, "in these samples")
    for group in plan.groups if cssam else ():
        check_distinct(fractions[plan.of(group)], f"in the group {str(group)!r}")


def check_samples(X: np.ndarray, samples: pd.Index) -> None:
    """Refuse samples that hold no expression."""
    empty = ~(X > 0).any(axis=1)
    if X.shape[1] >= FEWEST_GENES_FOR_DEPTH and empty.any():
        raise InputError(f"The samples {listing(samples[empty])} hold only zeros or NaN. Drop them.")


def untestable_genes(X: np.ndarray, plan: Plan, step: float, *, cssam: bool) -> np.ndarray:
    """For each gene, why it cannot be tested, or an empty text. ``step`` is what a read is worth."""
    reasons, missing = np.full(X.shape[1], "", dtype=object), np.isnan(X)
    varied = np.minimum((np.fmin.reduce(X) < X).sum(axis=0), (np.fmax.reduce(X) > X).sum(axis=0))
    if not cssam:
        # Counts near 0 can show no change, and would spoil what the other genes learn of their noise.
        groups = [rows for rows in map(plan.of, plan.groups) if rows.any()]
        means = np.array([np.nansum(X[rows], axis=0) / rows.sum() for rows in groups])
        depths = means.sum(axis=1, keepdims=True)
        highest = (means * depths.min() / (depths + TINY)).max(
            axis=0
        )  # as the shallowest group would read it
        typical = np.median(highest[highest > 0]) if highest.any() else 0
        reasons[highest < min(_FEWEST_READS * step, typical)] = "hardly any reads"
        reasons[varied < max(2, min(plan.sizes().values()) // 4)] = (
            "zero or the same in all but a few samples"
        )
    reasons[varied == 0] = "the same in every sample"
    for rows in map(plan.of, plan.groups):
        reasons[missing[rows].sum(axis=0) > _MOST_MISSING * rows.sum()] = "NaN in too many samples"
    if (reasons != "").all():
        raise InputError(f"No gene can be tested: each is {' or '.join(sorted(set(reasons)))}.")
    return reasons

"""Samples that are runs of one library, and so no independent evidence."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from skdeconv._expression import as_names, listing
from skdeconv.differential._design import Plan
from skdeconv.differential._testable import check_sizes
from skdeconv.exceptions import DataWarning, DesignError, Remedy

_TOP_GENES = 300
# Lanes of one library differ in the highest genes by this variance beyond counting, and by this part of what
# sets them apart from any other sample.
_LANE_VARIANCE, _LANE_RATIO = 0.004, 0.2


def with_lanes_merged(plan: Plan, values: np.ndarray) -> Plan:
    """The plan with one subject for each library."""
    libraries = find_libraries(values, pd.factorize(plan.labels)[0])
    lanes = [
        " + ".join(as_names(own)) for own in plan.labels.groupby(libraries).groups.values() if len(own) > 1
    ]
    if not lanes:
        return plan
    cause = f"The samples {listing(lanes, 3)} look like runs of one library, so each set counts once."
    warnings.warn(
        DataWarning(cause, Remedy("Say whom each sample came from with {}.", "subjects")), stacklevel=3
    )
    plan = replace(plan, subjects=pd.factorize(libraries)[0])
    try:
        check_sizes(plan)
    except DesignError as error:
        raise DesignError(f"{cause} {error.cause}") from error
    return plan


def find_libraries(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A number for each sample, which those share that are far more alike than any others of their group."""
    libraries, totals = np.arange(len(values)), values.sum(axis=0)
    top = np.argsort(-np.where((values > 0).all(axis=0), totals, 0))[:_TOP_GENES]
    if top.size < _TOP_GENES or not (values[:, top] > 0).all():
        return libraries
    for rows in (np.flatnonzero(groups == group) for group in np.unique(groups)):
        own = values[np.ix_(rows, top)]
        logs = np.log(own) - np.log(own).mean(axis=1, keepdims=True)
        products = logs @ logs.T / _TOP_GENES
        gaps = products.diagonal() + products.diagonal()[:, None] - 2 * products
        counting = (1 / own).mean(axis=1) * (not (own % 1).any())
        clusters = connected_components(gaps < _LANE_VARIANCE + 1.5 * (counting + counting[:, None]))[1]
        for number in np.flatnonzero(np.bincount(clusters) > 1):
            inside = clusters == number
            if (
                not inside.all()
                and gaps[inside][:, inside].max() < _LANE_RATIO * gaps[inside][:, ~inside].min()
            ):
                libraries[rows[inside]] = rows[inside][0]
    return libraries

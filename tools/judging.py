"""The error that a bundled basis's intervals rest on."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def spread(cohorts: Iterable[tuple[pd.DataFrame, pd.DataFrame]]) -> pd.Series:
    """A basis's ``spread``, from each cohort's measured and estimated fractions. Cohorts weigh the same."""
    squares = [
        ((np.arcsin(np.sqrt(measured)) - np.arcsin(np.sqrt(estimated))) ** 2).mean()
        for measured, estimated in cohorts
    ]
    return np.sqrt(pd.concat(squares).groupby(level=0).mean()).round(3)

"""How well fitted profiles explain new samples."""

from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv.exceptions import DesignError


def held_out_r2(
    X: np.ndarray,
    groups: pd.Series,
    fractions: pd.DataFrame,
    profiles: dict[Any, pd.DataFrame],
    shares: pd.Series,
) -> float:
    """1 - the squared error of each sample's mixture over that of the mean mixture, ``shares``.

    Each gene is measured in units of its mean, and each prediction is scaled to its sample.
    """
    mixed = np.full(X.shape, np.nan)
    for group, profile in profiles.items():
        rows = groups.isin([group]).to_numpy()
        mixed[rows] = fractions[rows].to_numpy() @ profile.to_numpy().T
    level = np.mean([profile @ shares for profile in profiles.values()], axis=0)
    known = np.isfinite(X) & np.isfinite(mixed) & (level > 0)
    if not known.any():
        raise DesignError(f"No sample with fractions belongs to the fitted groups, {listing(profiles)}.")
    X, mixed = (np.divide(values, level, out=np.zeros(X.shape), where=known) for values in (X, mixed))
    return float(1 - _squared_error(X, mixed) / _squared_error(X, known))


def _squared_error(X: np.ndarray, predicted: np.ndarray) -> float:
    """After each row of both is divided by its sum."""
    X, predicted = (
        a / np.maximum(a.sum(axis=1, keepdims=True), np.finfo(float).tiny) for a in (X, predicted)
    )
    return float(np.sum((X - predicted) ** 2))

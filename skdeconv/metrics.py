"""Agreement between estimated and measured cell fractions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import align, listing
from skdeconv.exceptions import InputError, Remedy

__all__ = ["agreement", "merge_types", "rmse"]

Merge = Mapping[Any, Iterable[Any]]

_LARGEST_FRACTION = 1.5  # a table with larger values holds percentages
_LEAST_SHARE, _LARGEST_PERCENTAGE = -1e-9, 100.5  # 0 and 100, with room for rounding


def merge_types(fractions: pd.DataFrame, merge: Merge | None) -> pd.DataFrame:
    """Add a column for each coarser type, the sum of its members. The members' columns stay.

    Parameters
    ----------
    fractions : DataFrame of shape (n_samples, n_types)
    merge : dict or None
        The types that make up each coarser one.

    Returns
    -------
    DataFrame of shape (n_samples, n_types + n_merged)

    Examples
    --------
    >>> merge_types(pd.DataFrame({"CD4 T": [0.25], "CD8 T": [0.5]}), {"T": ["CD4 T", "CD8 T"]})
       CD4 T  CD8 T     T
    0   0.25    0.5  0.75
    """
    merged = fractions.copy()
    for name, members in (merge or {}).items():
        members = [members] if isinstance(members, str) else list(dict.fromkeys(members))
        unknown = [member for member in members if member not in fractions.columns]
        if unknown or not members:
            raise InputError(
                f"{name!r} is to be the sum of {listing(unknown) or 'nothing'}, but the cell types are "
                f"{listing(fractions.columns, 30)}.",
                Remedy("List some of these in {}.", "merge"),
            )
        merged[name] = fractions[members].sum(axis=1, skipna=False)
    return merged


def agreement(measured: Any, estimated: Any, *, merge: Merge | None = None) -> pd.DataFrame:
    """RMSE, Pearson's r, adjusted R² and Lin's concordance of each measured cell type.

    Parameters
    ----------
    measured : DataFrame or array of shape (n_samples, n_measured_types)
        Fractions or percentages. It may cover only some of the types and samples, and hold NaN.
    estimated : DataFrame or array of shape (n_samples, n_types)
        Samples and types are matched by name where both tables have names.
    merge : dict, optional
        The estimated types that make up each coarser measured one.

    Returns
    -------
    DataFrame
        A row for each measured type, with ``n`` (samples that have both values), ``rmse``, ``bias``
        (estimated less measured), ``r``, ``adjusted_r2`` (of the line through the points) and
        ``concordance``. ``r`` and ``adjusted_r2`` are NaN where either side is constant.

    Examples
    --------
    >>> measured = pd.DataFrame({"B": [0.1, 0.2, 0.3]})
    >>> agreement(measured, measured + 0.1).round(2)
               n  rmse  bias    r  adjusted_r2  concordance
    cell_type
    B          3   0.1   0.1  1.0          1.0         0.57
    """
    x, y = paired_fractions(measured, estimated, merge)
    n, bias = x.count(), (y - x).mean()
    covariance = ((x - x.mean()) * (y - y.mean())).mean()
    varies = (x.max() > x.min()) & (y.max() > y.min())
    r = (covariance / (x.std(ddof=0) * y.std(ddof=0)).where(varies)).clip(-1, 1)
    figures = {
        "n": n,
        "rmse": ((y - x) ** 2).mean() ** 0.5,
        "bias": bias,
        "r": r,
        "adjusted_r2": 1 - (1 - r**2) * (n - 1) / (n - 2).where(n > 2),
        "concordance": 2 * covariance / (x.var(ddof=0) + y.var(ddof=0) + bias**2),
    }
    return pd.DataFrame(figures).rename_axis("cell_type")


def rmse(measured: Any, estimated: Any, *, merge: Merge | None = None) -> float:
    """The root mean squared error over all measured values.

    Parameters
    ----------
    measured, estimated, merge
        As in :func:`agreement`.

    Returns
    -------
    float

    Examples
    --------
    >>> rmse([[0.5, 0.5]], [[0.25, 0.75]])
    0.25
    """
    x, y = paired_fractions(measured, estimated, merge)
    return float(np.sqrt(np.nanmean((y - x).to_numpy() ** 2)))


def paired_fractions(measured: Any, estimated: Any, merge: Merge | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables with the same labels, and NaN in both wherever either lacks a value."""
    named = all(isinstance(table, pd.DataFrame | pd.Series) for table in (measured, estimated))
    x, y = pd.DataFrame(measured).astype(float), pd.DataFrame(estimated).astype(float)
    if not named:
        if x.shape != y.shape:
            raise InputError(
                f"Measured fractions of shape {x.shape} do not fit estimates of shape {y.shape}.",
                Remedy("Pass DataFrames to match samples and types by name."),
            )
        labelled = x if isinstance(measured, pd.DataFrame) else y
        x, y = (pd.DataFrame(table.to_numpy(), labelled.index, labelled.columns) for table in (x, y))
    y = merge_types(y, merge)
    unknown = [name for name in x.columns if name not in y.columns]
    if unknown:
        raise InputError(
            f"{listing(unknown)} were measured but not estimated; the estimated types are "
            f"{listing(y.columns, 30)}. Drop those columns.",
            Remedy("If they are sums of estimated types, name their members with {}.", "merge"),
        )
    if len(x) > len(y):
        x = align(x, y.index, "the table of measured fractions")
    x, y = as_fractions(x), align(y[x.columns], x.index, "the table of estimates")
    both = x.notna() & y.notna()
    if not both.to_numpy().any():
        raise InputError("No sample has both a measured and an estimated fraction.")
    return x.where(both), y.where(both)


def as_fractions(measured: pd.DataFrame) -> pd.DataFrame:
    """Measured shares as fractions of 1, whether they were fractions or percentages."""
    values = measured.to_numpy(dtype=float)
    impossible = ((values < _LEAST_SHARE) | (values > _LARGEST_PERCENTAGE)).any(axis=1)
    if impossible.any():
        raise InputError(
            f"The measured values of {listing(measured.index[impossible])} are negative or above 100. "
            "Give fractions or percentages, not cell counts."
        )
    return measured / 100 if (values > _LARGEST_FRACTION).any() else measured

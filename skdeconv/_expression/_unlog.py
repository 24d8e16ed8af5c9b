"""Undo a log in any container."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skdeconv._expression._blocks import as_floats, to_dense
from skdeconv._expression._scale import LARGEST_LOG, evident_base
from skdeconv._expression._storage import is_dask, map_rows, take_rows, unwrap

_ROWS_TO_JUDGE_BASE = 8


def unlog(X: Any, base: float = 2, *, offset: float | None = None) -> Any:
    """Bring logged expression back to the linear scale: ``base ** X - offset``.

    Parameters
    ----------
    X : array, sparse matrix, DataFrame or AnnData
        It is not changed. Backed data is read into memory; Dask data stays lazy.
    base : float, default=2
    offset : float, optional
        The number that was added before the log. By default it is 1 if the smallest value is exactly 0,
        the mark of ``log(x + 1)``, or if that makes every sample sum to 10,000 or a million. Otherwise it
        is 0, as for array intensities.

    Returns
    -------
    The same kind of container, without AnnData's ``uns["log1p"]``.

    Examples
    --------
    >>> unlog(np.array([[0.0, 1.0, 3.0]]))
    array([[0., 1., 7.]])
    >>> unlog(np.array([[4.0, 5.0]]))
    array([[16., 32.]])
    """
    if not base > 1:
        raise ValueError(f"base must be greater than 1, such as 2, 10 or numpy.e, not {base!r}.")
    values, samples, genes, declared = unwrap(X)
    if declared is not None and not np.isclose(declared, base):
        raise ValueError(
            f'uns["log1p"] declares a log to base {declared:.4g}, not {base:.4g}. Estimators undo a '
            "declared log themselves, so pass this AnnData as it is."
        )
    evident = next(map_rows(take_rows(values, slice(0, _ROWS_TO_JUDGE_BASE)), _evident_base, width=1))
    if evident is not None and not np.isclose(evident, base, rtol=1e-3):
        raise ValueError(
            f"These are logs to base {'e' if evident == np.e else evident}, not {base:.4g}: only that base "
            "gives every sample the same round total. Pass it instead."
        )
    if offset is None:
        offset = float(evident is not None or min(map_rows(values, _lowest, width=1)) == 0)
    if is_dask(values):
        values = values.map_blocks(_power, base, offset, meta=_power(values._meta, base, offset))
    else:
        values = _power(take_rows(values, slice(None)), base, offset)
    if isinstance(X, AnnData):
        notes = {key: deepcopy(note) for key, note in X.uns.items() if key != "log1p"}
        return AnnData(values, X.obs.copy(), X.var.copy(), notes, obsm=dict(X.obsm), varm=dict(X.varm))
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(to_dense(values), samples, genes)
    return values


def _evident_base(block: Any, rows: slice) -> float | None:
    return evident_base(as_floats(block)) if block.shape[0] > 1 else None  # one total may be round by chance


def _lowest(block: Any, rows: slice) -> float:
    if sparse.issparse(block):
        block = np.append(block.data, 0)
    return np.fmin.reduce(as_floats(block), axis=None, initial=np.inf)


def _power(block: Any, base: float, offset: float) -> Any:
    block = as_floats(block)
    if sparse.issparse(block):
        if offset != 1:
            return _power(block.toarray(), base, offset)
        linear = sparse.csr_matrix(block, copy=True)
        linear.data = _power(block.data, base, offset)
        return linear
    if (top := np.fmax.reduce(block, axis=None, initial=0)) * np.log2(base) > LARGEST_LOG:
        raise ValueError(
            f"Values up to {top:.4g} cannot be logs to base {base:.4g}. Check the base; if they are "
            "already linear, use them as they are."
        )
    linear = float(base) ** block - offset
    # Stored logs are rounded, so log(0 + offset) may come back a hair under zero.
    if np.fmin.reduce(linear, axis=None, initial=0) < -0.01 * offset:
        raise ValueError(
            f"Some values are below log({offset}), so {offset} was not the offset. Try an offset of 0."
        )
    return np.maximum(linear, 0)

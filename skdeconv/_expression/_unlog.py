"""Undo a log in any container."""

import math
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skdeconv._expression._blocks import as_floats, stored, to_dense
from skdeconv._expression._names import listing
from skdeconv._expression._scale import LARGEST_LOG, evident_base, off_round_totals, stray_columns
from skdeconv._expression._storage import is_dask, map_rows, some_rows, take_rows, unwrap
from skdeconv.exceptions import InputError, Remedy, ScaleError

_SHARE_OF_LOW_GENES = 0.02  # more than this are below 3 TPM in any sequenced sample


def unlog(X: Any, base: float = 2, *, offset: float | None = None) -> Any:
    """Bring logged expression back to the linear scale: ``base ** X - offset``.

    Parameters
    ----------
    X : array, sparse matrix, DataFrame or AnnData
        It is not changed. Backed data is read into memory; Dask data stays lazy.
    base : float, default=2
        The base of the log.
    offset : float, optional
        The number that was added before the log. By default the values tell: the unexpressed genes share
        the lowest value, which is the log of the offset (0 for ``log(x + 1)``), many values lie just above 0,
        or the samples sum to 10,000 or a million. With no such sign it is 0, as for intensities and voom.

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
        raise InputError(f"The base of a log must be greater than 1, such as 2, e or 10, not {base!r}.")
    values, samples, genes, note = unwrap(X)
    block = some_rows(values)
    evident = evident_base(block) if block.shape[0] > 1 else None  # one total may be round by chance
    _check_base(block, genes, base, evident, note)
    if offset is None:
        offset = 1 if note else _offset(block, base, min(map_rows(values, _lowest, width=1)), evident)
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


def _check_base(block: Any, genes: Any, base: float, evident: float | None, note: float | None) -> None:
    known = evident or note
    if known is not None and not np.isclose(known, base, rtol=1e-3):
        sign = "Only that base gives counts, or one total for all samples." if evident else ""
        raise ScaleError(
            f"These are logs to base {'e' if known == math.e else known}, not {base:.4g}. "
            + (sign or 'uns["log1p"] declares a log to that base, and it is undone unasked.'),
            Remedy("Read them with {}.", "log_base", known),
        )
    stray = stray_columns(block, LARGEST_LOG / np.log2(base))
    if genes is not None and 0 < stray.size <= 0.01 * len(genes) and np.nanmax(stored(block)) > LARGEST_LOG:
        raise ScaleError(
            f"The values of {listing(genes[stray])} are too large to be logs to base {base:.4g}. Remove them "
            "if they are no genes. If the values are already linear, use them as they are."
        )


def _offset(block: Any, base: float, lowest: float, evident: float | None) -> float:
    """What was added before the log, as far as the values show it."""
    if lowest == 0 or sparse.issparse(block):
        return float(lowest == 0)
    if np.fmax.reduce(block, axis=None, initial=0) * np.log2(base) > LARGEST_LOG:
        return 0  # these are no logs, and are refused when they are undone
    floor = float(base) ** lowest
    at_floor = block == lowest
    has_floor = at_floor.sum() > max(2, 0.001 * block.size)
    offsets = [0, *([floor] if has_floor else []), *([1] if lowest > 0 else [])]
    gaps = [off_round_totals(float(base) ** block - offset) for offset in offsets]
    if min(gaps) < 0.001:
        return offsets[int(np.argmin(gaps))]
    # Once the unexpressed genes are removed, log(x + 1) still crowds just above 0. Intensities never do.
    is_crowded = floor < 2 and np.mean(float(base) ** block < 4) > _SHARE_OF_LOW_GENES
    if lowest > 0 and (evident is not None or is_crowded):
        return 1
    # A floor above 1 is more often the background to which an array was raised.
    return floor if has_floor and floor < 1 else 0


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
    top = np.fmax.reduce(block, axis=None, initial=0)
    if top * np.log2(base) > LARGEST_LOG:
        raise ScaleError(
            f"Values up to {top:.4g} cannot be logs to base {base:.4g}. Check the base; if they are "
            "already linear, use them as they are."
        )
    linear = float(base) ** block - offset
    # Stored logs are rounded, so log(0 + offset) may come back a hair under zero.
    if np.fmin.reduce(linear, axis=None, initial=0) < -0.01 * offset:
        raise ScaleError(
            f"Some values are below log({offset}), so {offset} was not the offset.",
            Remedy("Read them with {}.", "log_offset", 0),
        )
    return np.maximum(linear, 0)

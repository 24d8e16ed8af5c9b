"""Take the values out of any container, and read them in blocks of rows."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, Raw
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse
from sklearn.utils import check_array

from skdeconv._expression._blocks import as_floats, row_view
from skdeconv._expression._names import listing
from skdeconv._progress import tracked
from skdeconv.exceptions import InputError, Remedy

BLOCK_VALUES = 2**23
_ROWS_TO_JUDGE = 64


def unwrap(X: Any) -> tuple[Any, pd.Index | None, pd.Index | None, float | None]:
    """A container's values, sample labels, gene labels and declared log base. Nothing on disk is read."""
    if isinstance(X, AnnData):
        values = X.X
        if values is None:
            raise InputError('This AnnData has no X. Put the expression there: adata.X = adata.layers["..."]')
        base = (X.uns["log1p"].get("base") or math.e) if "log1p" in X.uns else None
        in_memory = isinstance(values, np.ndarray) or sparse.issparse(values)
        return _checked(values) if in_memory else values, X.obs_names, X.var_names, base
    if isinstance(X, Raw):
        raise TypeError("adata.raw has no sample names or note of a log. Pass adata.raw.to_adata().")
    if isinstance(X, pd.DataFrame):
        return _checked(_frame_values(X)), X.index, X.columns, None
    return X if is_dask(X) else _checked(X), None, None, None


def _checked(values: Any) -> Any:
    return check_array(values, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=0)


def _frame_values(frame: pd.DataFrame) -> Any:
    dtypes = set(frame.dtypes)
    if dtypes and all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
        return frame.sparse.to_coo()
    if all(isinstance(d, np.dtype) and d.kind in "biufc" for d in dtypes):
        return frame.to_numpy()
    try:
        return frame.astype("Float64").to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        text = frame.columns[~frame.dtypes.map(pd.api.types.is_numeric_dtype).to_numpy(dtype=bool)]
        raise InputError(
            f"The columns {listing(text)} do not hold numbers, but expression must be samples x genes.",
            Remedy("Move sample names to the index, and drop annotation columns."),
        ) from None


def is_dask(values: Any) -> bool:
    return hasattr(values, "__dask_graph__") and hasattr(values, "rechunk")


def is_sparse(values: Any) -> bool:
    if is_dask(values):
        values = values._meta  # Dask documents this as the way to learn the type of the chunks
    return sparse.issparse(values) or isinstance(values, CSRDataset | CSCDataset)


def take_rows(values: Any, rows: slice) -> Any:
    """Some rows that follow each other, as a numpy array, a CSR matrix or a Dask array."""
    if sparse.issparse(values):
        return row_view(values, *rows.indices(values.shape[0])[:2])
    if not isinstance(values, CSCDataset):
        return values[rows]
    # Slicing rows would load the whole file, so go through it in slabs of columns.
    step = max(1, BLOCK_VALUES * values.shape[1] // max(_n_stored(values), 1))
    slabs = [values[:, start : start + step][rows] for start in range(0, values.shape[1], step)]
    return sparse.hstack(slabs).tocsr()


def on_some_rows(values: Any, func: Callable[[Any, slice], Any]) -> Any:
    """``func(block, rows)`` for the rows that stand for a matrix: spread out in memory, else the first."""
    n_rows = values.shape[0]
    if isinstance(values, np.ndarray) or sparse.issparse(values):
        rows = slice(0, n_rows, max(1, -(-n_rows // _ROWS_TO_JUDGE)))
        return func(as_floats(values[rows]), rows)
    rows = slice(0, min(n_rows, _ROWS_TO_JUDGE))
    block = take_rows(values, rows)
    if is_dask(block):
        return _map_chunks(block.rechunk(-1), partial(_on_floats, func), 1)[0]
    return _on_floats(func, block, rows)


def some_rows(values: Any) -> Any:
    """The rows by which a matrix is judged, as a block of floats."""
    return on_some_rows(values, lambda block, rows: block)


def _on_floats(func: Callable[[Any, slice], Any], block: Any, rows: slice) -> Any:
    return func(as_floats(block), rows)


def _n_stored(values: Any) -> int:
    if isinstance(values, CSRDataset | CSCDataset):
        return values.group["data"].shape[0]
    return values.nnz if sparse.issparse(values) else values.shape[0] * values.shape[1]


def map_rows(values: Any, func: Callable[[Any, slice], Any], width: int) -> Iterator[Any]:
    """``func(block, rows)`` for consecutive blocks of rows; ``width`` is the room that func needs for a row.

    Dask arrays are worked on where their chunks are, and only the results come back.
    """
    n_rows = values.shape[0]
    if is_dask(values):
        yield from _map_chunks(values, func, max(1, BLOCK_VALUES // values.shape[1]))
        return
    if not isinstance(values, np.ndarray):
        width = max(width, _n_stored(values) // max(n_rows, 1))
    # Each block of a matrix stored by columns costs a pass over the file.
    step = max(1, BLOCK_VALUES * (4 if isinstance(values, CSCDataset) else 1) // max(width, 1))
    starts = range(0, max(n_rows, 1), step)
    for start in tracked(starts, len(starts), "blocks of samples"):
        rows = slice(start, min(start + step, n_rows))
        yield func(take_rows(values, rows), rows)


def _map_chunks(values: Any, func: Callable[[Any, slice], Any], step: int) -> tuple[Any, ...]:
    import dask

    if len(values.chunks[1]) > 1:
        values = values.rechunk((min(step, values.chunksize[0]), -1))
    edges = np.cumsum([0, *values.chunks[0]]).tolist()
    task = dask.delayed(func, traverse=False)
    chunks = values.to_delayed().ravel()
    return dask.compute(*(task(chunk, slice(*edges[i : i + 2])) for i, chunk in enumerate(chunks)))

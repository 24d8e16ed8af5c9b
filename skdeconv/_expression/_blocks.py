"""Treat a dense block and a CSR block alike."""

from typing import Any

import numpy as np
from scipy import sparse


def stored(block: Any) -> np.ndarray:
    """All values of a dense block, or the stored ones of a sparse block."""
    return block.data if sparse.issparse(block) else block


def like(block: Any, values: np.ndarray) -> Any:
    """A block with ``values`` in place of its stored ones."""
    return _csr(values, block.indices, block.indptr, block.shape[1]) if sparse.issparse(block) else values


def to_dense(block: Any) -> Any:
    """A sparse block as an array, and a dense one as it is."""
    return block.toarray() if sparse.issparse(block) else block


def row_view(matrix: Any, start: int, stop: int) -> sparse.csr_array:
    """Consecutive rows of a CSR matrix, in the same memory."""
    edges = matrix.indptr[start : stop + 1]
    span = slice(edges[0], edges[-1])
    return _csr(matrix.data[span], matrix.indices[span], edges - edges[0], matrix.shape[1])


def as_floats(block: Any) -> Any:
    """A float64 array or canonical CSR array, copied only where needed."""
    if not sparse.issparse(block):
        return np.asarray(block, dtype=float)
    block = block.tocsr()
    if not block.has_canonical_format:  # scipy would put it in order in place, in the caller's memory
        block = block.astype(float, copy=True)
        block.sum_duplicates()
    return like(block, np.asarray(block.data, dtype=float))


def _csr(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, n_columns: int) -> sparse.csr_array:
    # The constructor would copy any view of a much larger array.
    block = sparse.csr_array((len(indptr) - 1, n_columns))
    block.data, block.indices, block.indptr = data, indices, indptr
    return block

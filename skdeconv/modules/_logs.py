"""Logs of a block of expression, in a form that matrix products can sum."""

from typing import Any

import numpy as np
from scipy import sparse


def stored(block: Any) -> np.ndarray:
    """All values of a dense block, or the stored ones of a sparse block."""
    return block.data if sparse.issparse(block) else block


def like(block: Any, values: np.ndarray) -> Any:
    """A block with ``values`` in place of its stored ones."""
    if not sparse.issparse(block):
        return values
    return sparse.csr_array((values, block.indices, block.indptr), block.shape)


def logs_and_gaps(block: Any) -> tuple[Any, Any]:
    """``log2(x + 1)`` with 0 where x is not measured, and a sparse matrix with 1 in those places."""
    if sparse.issparse(block) and not block.has_canonical_format:
        block = block.copy()
        block.sum_duplicates()  # a value may be stored in parts, whose logs do not add up
    logs = stored(block) + 1
    np.log2(logs, out=logs)
    if not np.isnan(logs.sum()):
        return like(block, logs), sparse.csr_array(block.shape)
    gaps = np.isnan(logs)
    logs[gaps] = 0
    return like(block, logs), sparse.csr_array(like(block, gaps), dtype=float)

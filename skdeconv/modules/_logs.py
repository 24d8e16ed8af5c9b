"""Logs of a block of expression, in a form that matrix products can sum."""

from typing import Any

import numpy as np
from scipy import sparse

from skdeconv._expression import like, stored


def logs_and_gaps(block: Any) -> tuple[Any, Any]:
    """``log2(x + 1)`` with 0 where x is not measured, and a sparse matrix with 1 in those places."""
    logs = stored(block) + 1
    np.log2(logs, out=logs)
    if not np.isnan(logs.max(initial=0)):
        return like(block, logs), sparse.csr_array(block.shape)
    gaps = np.isnan(logs)
    logs[gaps] = 0
    return like(block, logs), sparse.csr_array(like(block, gaps), dtype=float)

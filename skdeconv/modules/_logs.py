"""Logs of a block of expression at one depth, in a form that matrix products can sum."""

from typing import Any

import numpy as np
from scipy import sparse

from skdeconv._expression import Expression, like, stored

# The total of so many genes measures a sample's depth. That of fewer may be the very signal that is scored,
# but a panel's raw counts have nothing better.
_GENES_OF_A_SURVEY, GENES_OF_A_PANEL = 1000, 100
_TOTAL = 1e6


def shows_depth(expression: Expression) -> bool:
    """Whether samples are to be scaled to one total, if the user does not say."""
    n_genes = expression.shape[1]
    return n_genes >= _GENES_OF_A_SURVEY or (n_genes >= GENES_OF_A_PANEL and expression.looks_counted())


def per_million(block: Any, columns: np.ndarray | None = None) -> Any:
    """Some columns of a block, with each sample divided by its total over all of them."""
    totals = block @ np.ones(block.shape[1])
    if np.isnan(totals).any():
        totals = like(block, np.nan_to_num(stored(block))) @ np.ones(block.shape[1])
    factors = _TOTAL / np.where(totals > 0, totals, 1)
    block = block if columns is None or len(columns) == block.shape[1] else block[:, columns]
    if sparse.issparse(block):
        return like(block, block.data * np.repeat(factors, np.diff(block.indptr)))
    return block * factors[:, None]


def logs_and_gaps(block: Any) -> tuple[Any, Any]:
    """``log2(x + 1)`` with 0 where x is not measured, and a sparse matrix with 1 in those places."""
    logs = stored(block) + 1
    np.log2(logs, out=logs)
    if not np.isnan(logs.max(initial=0)):
        return like(block, logs), sparse.csr_array(block.shape)
    gaps = np.isnan(logs)
    logs[gaps] = 0
    return like(block, logs), sparse.csr_array(like(block, gaps), dtype=float)

"""Sum the genes of every module in every sample."""

from typing import Any

import numpy as np
from scipy import sparse

from skdeconv._solvers.compilation import compiled


def module_totals(values: Any, members: sparse.csc_array) -> np.ndarray:
    """``values @ members`` as a dense array, for samples x genes (dense or CSR) and 0/1 genes x modules."""
    if not sparse.issparse(values):
        return values @ members
    totals, sample = np.empty((values.shape[0], members.shape[1])), np.zeros(values.shape[1])
    _sparse_totals(*_unsigned(values), values.data, *_unsigned(members), sample, totals)
    return totals


def _unsigned(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """One signature for the kernel, and no test for negative positions inside it."""
    return matrix.indptr.astype(np.uint64), np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32)


@compiled()
def _sparse_totals(
    row_starts: np.ndarray,
    row_genes: np.ndarray,
    data: np.ndarray,
    module_starts: np.ndarray,
    module_genes: np.ndarray,
    sample: np.ndarray,
    totals: np.ndarray,
) -> None:
    # A sparse product mispredicts a branch at nearly every value. Spreading out one row avoids that.
    for row in range(totals.shape[0]):
        for k in range(row_starts[row], row_starts[row + 1]):
            sample[row_genes[k]] = data[k]
        for module in range(totals.shape[1]):
            total = 0.0
            for k in range(module_starts[module], module_starts[module + 1]):
                total += sample[module_genes[k]]
            totals[row, module] = total
        sample.fill(0)

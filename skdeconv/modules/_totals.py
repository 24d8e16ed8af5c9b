"""Sum the genes of every module in every sample."""

from typing import Any

import numpy as np
from scipy import sparse

from skdeconv._solvers.compilation import compiled

_USUAL_MODULES = 4  # few genes are in more modules than this


def module_totals(values: Any, members: sparse.csr_array) -> np.ndarray:
    """``values @ members`` as a dense array, for samples x genes (dense or CSR) and 0/1 genes x modules."""
    if not sparse.issparse(values):
        return values @ members
    totals = np.zeros((values.shape[0], members.shape[1]))
    gene_starts, gene_modules = _unsigned(members)
    padded = np.pad(gene_modules, (0, _USUAL_MODULES))
    _add_sparse_rows(*_unsigned(values), values.data, gene_starts, padded, totals)
    return totals


def _unsigned(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """One signature for the kernel, and no test for negative positions inside it."""
    return matrix.indptr.astype(np.uint64), np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32)


@compiled()
def _add_sparse_rows(
    row_starts: np.ndarray,
    row_genes: np.ndarray,
    data: np.ndarray,
    gene_starts: np.ndarray,
    gene_modules: np.ndarray,
    totals: np.ndarray,
) -> None:
    # A loop over each gene's few modules would mispredict its end at nearly every value. So a fixed number
    # of them is queued for each gene, and the next gene overwrites those that were too many.
    modules, values = np.empty(len(gene_modules), np.uint32), np.empty(len(gene_modules))
    usual = np.uint64(_USUAL_MODULES)
    for row in range(len(totals)):
        queued = np.uint64(0)
        for k in range(row_starts[row], row_starts[row + 1]):
            start = gene_starts[row_genes[k]]
            count = gene_starts[row_genes[k] + 1] - start
            for j in range(usual):
                modules[queued + j], values[queued + j] = gene_modules[start + j], data[k]
            for j in range(usual, count):
                modules[queued + j], values[queued + j] = gene_modules[start + j], data[k]
            queued += count
        for j in range(queued):
            totals[row, modules[j]] += values[j]

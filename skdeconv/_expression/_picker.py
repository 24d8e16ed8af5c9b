"""Pick genes from a block of stored values."""

from typing import Any

import numpy as np
from scipy import sparse

from skdeconv._expression._blocks import as_floats, to_dense
from skdeconv._expression._scale import check_values, undo_log1p


class Picker:
    """Turns stored rows into the wanted genes: float64, linear, duplicates merged, NaN where absent.

    It holds positions only, so it is cheap to send to a worker.

    Parameters
    ----------
    codes : ndarray of shape (n_stored_columns,)
        The gene that each stored column measures, or -1.
    columns : ndarray of shape (n_wanted,)
        The wanted genes, with -1 for one that is absent.
    log_base : float or None
        The base of the ``log(x + 1)`` to undo.
    adds_up : bool
        Whether a gene is the sum of its columns, or else the largest.
    keep_sparse : bool
        Whether sparse rows stay sparse.
    """

    def __init__(
        self, codes: np.ndarray, columns: np.ndarray, log_base: float | None, adds_up: bool, keep_sparse: bool
    ) -> None:
        self.log_base, self.adds_up, self.keep_sparse = log_base, adds_up, keep_sparse
        by_gene = np.argsort(codes, kind="stable")
        starts = np.searchsorted(codes[by_gene], columns)
        copies = np.where(columns < 0, 0, np.searchsorted(codes[by_gene], columns, side="right") - starts)
        self.first = by_gene.take(starts, mode="clip")
        self.as_stored = np.array_equal(self.first, np.arange(len(codes))) and bool((copies == 1).all())
        self.absent, self.repeated = np.flatnonzero(copies == 0), np.flatnonzero(copies > 1)
        runs = [by_gene[starts[j] : starts[j] + copies[j]] for j in self.repeated]
        self.copies = np.concatenate(runs) if runs else np.empty(0, dtype=int)
        self.run_starts = np.cumsum(copies[self.repeated]) - copies[self.repeated]

    def __call__(self, rows: Any) -> Any:
        if sparse.issparse(rows):
            rows = rows.tocsr()
        block = as_floats(rows if self.as_stored else _columns(rows, self.first))
        if not self.keep_sparse:
            block = to_dense(block)
        block = self._linear(block)
        return self._patched(block, rows) if self.absent.size or self.repeated.size else block

    def _linear(self, block: Any) -> Any:
        check_values(block)
        return block if self.log_base is None else undo_log1p(block, self.log_base)

    def _patched(self, block: Any, rows: Any) -> Any:
        where = np.concatenate([self.repeated, self.absent])
        patch = np.full((block.shape[0], where.size), np.nan)
        if self.repeated.size:
            copies = self._linear(as_floats(to_dense(rows[:, self.copies])))
            merged = np.fmax.reduceat(copies, self.run_starts, axis=1)
            if self.adds_up:
                sums = np.add.reduceat(np.nan_to_num(copies), self.run_starts, axis=1)
                merged = np.where(np.isnan(merged), np.nan, sums)
            patch[:, : self.repeated.size] = merged
        if not sparse.issparse(block):
            block[:, where] = patch
            return block
        order = np.arange(block.shape[1])
        order[where] = block.shape[1] + np.arange(where.size)
        return sparse.hstack([block, sparse.csr_array(patch)], format="csr")[:, order]


def _columns(rows: Any, positions: np.ndarray) -> Any:
    """Indexing would turn an array in C order into one in Fortran order, which the fit must copy back."""
    if isinstance(rows, np.ndarray) and rows.flags.c_contiguous:
        return rows.take(positions, axis=1)
    return rows[:, positions]

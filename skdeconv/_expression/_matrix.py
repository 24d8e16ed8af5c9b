"""Expression in any container, seen as one matrix."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.arrays import SparseArray
from scipy import sparse

from skdeconv._expression._blocks import like, stored, to_dense
from skdeconv._expression._duplicates import are_parts, repeated_columns
from skdeconv._expression._names import align, as_names, is_numbering
from skdeconv._expression._picker import Picker
from skdeconv._expression._scale import is_whole, judge_scale, undo_log1p
from skdeconv._expression._storage import (
    BLOCK_VALUES,
    is_sparse,
    map_rows,
    on_some_rows,
    take_rows,
    unwrap,
)
from skdeconv.exceptions import InputError


class Expression:
    """Samples x genes on the linear scale, read in blocks and never changed.

    A log that AnnData declares is undone, if the values bear it out. Columns with the same name are
    one gene: their sum in sequencing data, and the largest in array data. Unnamed columns are left out.

    Wherever a method takes ``columns``, they are positions in ``genes`` (all of them by default), and -1
    stands for an absent gene and gives NaN.

    Parameters
    ----------
    X : array, sparse matrix, Dask array, DataFrame or AnnData of shape (n_samples, n_genes)
    check_scale : bool
        Whether to refuse values that look logged.
    min_samples : int
        The fewest samples to accept.

    Attributes
    ----------
    samples : Index or None
        The container's sample labels. None for an array.
    genes : Index or None
        Unique gene names, as text. None for an array, or columns that are only numbered from 0.
    shape : (n_samples, n_genes)
    log_base : float or None
        The base of the ``log(x + 1)`` that is undone as the values are read.
    """

    def __init__(self, X: Any, *, check_scale: bool = True, min_samples: int = 1) -> None:
        self._values, self.samples, labels, note = unwrap(X)
        n_samples, n_columns = self._values.shape
        if n_samples < min_samples:
            raise InputError(f"Found {n_samples} sample(s), while a minimum of {min_samples} is required.")
        self._codes = np.arange(n_columns)
        self.genes: pd.Index | None = None
        if labels is not None and not is_numbering(labels):
            names = as_names(labels)
            self._codes, genes = pd.factorize(names.where(names != ""))
            self.genes = pd.Index(genes, dtype=object)
        self.shape = (n_samples, n_columns if self.genes is None else len(self.genes))
        self.log_base: float | None = note
        self._adds_up = False
        if n_samples:
            columns = pd.RangeIndex(n_columns) if labels is None else labels
            judge = partial(_judge, self.index, columns, self._codes, note, check_scale)
            self.log_base, self._adds_up, repeats = on_some_rows(self._values, judge)
            self._codes[repeats] = -1

    @property
    def index(self) -> pd.Index:
        """The sample labels, or row numbers for an array."""
        return pd.RangeIndex(self.shape[0]) if self.samples is None else self.samples

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self._values)

    def map_blocks(
        self, func: Callable[[Any, slice], Any], columns: Any = None, *, keep_sparse: bool = False
    ) -> Iterator[Any]:
        """``func(block, rows)`` for consecutive blocks of samples.

        A block is a float64 array in any memory order, or a CSR array if the input is sparse and
        ``keep_sparse`` is set. It may be the caller's own memory, so func must not write to it.
        For Dask input, func runs on the workers.
        """
        columns = np.arange(self.shape[1]) if columns is None else np.asarray(columns, dtype=int)
        picker = Picker(self._codes, columns, self.log_base, self._adds_up, keep_sparse)
        width = 1 if keep_sparse and self.is_sparse else len(columns)
        return map_rows(self._values, partial(_on_picked, func, picker), width)

    def apply(self, func: Callable[[Any], Any], columns: Any = None, *, keep_sparse: bool = False) -> Any:
        """Stack ``func(block)`` over the blocks of ``map_blocks``; func returns an array, a row a sample."""
        parts = self.map_blocks(partial(_on_values, func), columns, keep_sparse=keep_sparse)
        return np.concatenate(list(parts))

    def dense(self, columns: Any = None) -> np.ndarray:
        """The values, as a new C-ordered float64 array."""
        values = np.empty((self.shape[0], self.shape[1] if columns is None else len(columns)))
        for block, rows in self.map_blocks(_with_rows, columns):
            values[rows] = block
        return values

    def dense_rows(self, positions: Any) -> np.ndarray:
        """All genes of a few samples, without reading the other samples."""
        values = np.empty((len(positions), self.shape[1]))
        sample = copy(self)
        sample.shape = (1, self.shape[1])
        for row, position in enumerate(positions):
            sample._values = take_rows(self._values, slice(position, position + 1))
            values[row] = sample.dense()[0]
        return values

    def looks_counted(self) -> bool:
        """Whether the values are whole numbers, as raw counts are."""
        return on_some_rows(self._values, partial(_looks_counted, self.log_base))

    def measured(self, columns: Any) -> np.ndarray:
        """Whether each gene has a value in any sample. The first sample settles nearly all of them."""
        columns = np.asarray(columns, dtype=int)
        picker = Picker(self._codes, columns, None, adds_up=False, keep_sparse=False)
        first = take_rows(self._values, slice(0, 1))
        found = next(map_rows(first, partial(_on_picked, _any_measured, picker), width=1))
        open_ = ~found & (columns >= 0)
        if open_.any():
            found[open_] = np.any(list(self.map_blocks(_any_measured, columns[open_])), axis=0)
        return found

    def mean_by(self, codes: Any, columns: Any = None) -> np.ndarray:
        """Groups x genes: the mean of the measured values of each group, else NaN, without densifying.

        ``codes`` numbers each sample's group from 0; -1 leaves the sample out.
        """
        codes = np.asarray(codes)
        shape = (codes.max() + 1, self.shape[1] if columns is None else len(columns))
        sums, counts = np.zeros(shape), np.zeros(shape)
        for groups, total, count in self.map_blocks(partial(_sum_by, codes), columns, keep_sparse=True):
            sums[groups] += total
            counts[groups] += count
        return np.divide(sums, counts, out=np.full(shape, np.nan), where=counts > 0)

    def select(self, columns: Any, names: Any = None) -> Any:
        """Some genes in the caller's kind of container, labelled ``names`` (by default their own).

        Sparse arrays stay sparse. Sparse AnnData gives a DataFrame, whose columns are sparse if it is large.
        """
        if names is None and self.genes is not None:
            names = self.genes[columns]
        small = self.shape[0] * len(columns) <= BLOCK_VALUES
        if not self.is_sparse or (small and self.samples is not None):
            return self.wrap(self.dense(columns), names)
        blocks = [block for block, _ in self.map_blocks(_with_rows, columns, keep_sparse=True)]
        return self.wrap(sparse.vstack(blocks, format="csr"), names)

    def view(self, columns: np.ndarray, names: pd.Index | None) -> "Expression":
        """Some genes under other ``names``, without reading them."""
        places = np.full(self.shape[1] + 1, -1)  # the last stands for the columns that are left out
        places[columns[columns >= 0]] = np.flatnonzero(columns >= 0)
        view = copy(self)
        view._codes, view.genes, view.shape = places[self._codes], names, (self.shape[0], len(columns))
        return view

    def wrap(self, values: Any, columns: Any) -> Any:
        """Names in, names out: a DataFrame for a DataFrame or AnnData, else ``values`` as they are."""
        if self.samples is None:
            return values
        if not sparse.issparse(values):
            return pd.DataFrame(values, index=self.samples, columns=columns, copy=False)
        # DataFrame.sparse.from_spmatrix would read the zeros as NaN under pandas 3.
        values = sparse.csc_matrix(values)
        arrays = (SparseArray(values[:, [j]].toarray().ravel(), fill_value=0) for j in range(values.shape[1]))
        frame = pd.DataFrame(dict(enumerate(arrays)), index=self.samples)
        return frame if columns is None else frame.set_axis(columns, axis=1)

    def align(self, values: Any, what: str = "y") -> Any:
        """One entry for each sample, by name where both have names, as a Series or DataFrame."""
        if self.samples is None and isinstance(values, pd.Series | pd.DataFrame):
            values = values.reset_index(drop=True)
        return align(values, self.index, what)


def _judge(
    samples: pd.Index,
    genes: pd.Index,
    codes: np.ndarray,
    note: float | None,
    check: bool,
    block: Any,
    rows: slice,
) -> tuple[float | None, bool, Any]:
    """The log to undo, whether a gene's columns are added up, and the columns that only repeat another."""
    base = judge_scale(block, samples[rows], genes, note, check)
    if codes.max() + 1 == len(codes):
        return base, False, []
    linear = block if base is None else undo_log1p(block, base)
    return base, are_parts(linear, as_names(genes)), repeated_columns(block, codes)


def _looks_counted(base: float | None, block: Any, rows: slice) -> bool:
    return is_whole(block if base is None else undo_log1p(block, base))


def _on_picked(func: Callable[[Any, slice], Any], picker: Picker, block: Any, rows: slice) -> Any:
    return func(picker(block), rows)


def _on_values(func: Callable[[Any], Any], block: Any, rows: slice) -> Any:
    return func(block)


def _with_rows(block: Any, rows: slice) -> tuple[Any, slice]:
    return block, rows


def _any_measured(block: np.ndarray, rows: slice) -> np.ndarray:
    return ~np.isnan(block).all(axis=0)


def _sum_by(codes: np.ndarray, block: Any, rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The groups in a block, and their sums and numbers of measured values."""
    members = np.flatnonzero(codes[rows] >= 0)
    groups, member_of, sizes = np.unique(codes[rows][members], return_inverse=True, return_counts=True)
    adder = sparse.csr_array((np.ones(members.size), (member_of, members)), (groups.size, block.shape[0]))
    gaps = np.isnan(stored(block))
    if not gaps.any():
        return groups, to_dense(adder @ block), sizes[:, None]
    measured, missing = like(block, np.where(gaps, 0, stored(block))), like(block, gaps)
    return groups, to_dense(adder @ measured), sizes[:, None] - to_dense(adder @ missing)

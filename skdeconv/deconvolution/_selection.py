"""The selector's output: some genes' real values, with the basis that they belong to in ``attrs``."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv._expression import Expression, as_names, is_dask
from skdeconv.basis import Basis, label_column

_MOST_VALUES = 2**24  # more stay where they are, in case that is a disk or a cluster


@dataclass(frozen=True)
class Origin:
    """The reference that a selector learned its basis from."""

    fingerprint: str
    is_grouped: bool  # by donors or studies, which the next step is not told of


def fingerprint(expression: Expression, labels: Any, columns: np.ndarray | None = None) -> str:
    """A digest of the labels and the first row, which tells one reference from another at little cost."""
    first_row = next(expression.map_blocks(_first_row, columns))
    digest = hashlib.sha256(np.nan_to_num(first_row, nan=-1).astype(np.float32).tobytes())
    digest.update("\n".join(as_names(label_column(expression, labels, "y").tolist())).encode())
    return digest.hexdigest()


def _first_row(block: np.ndarray, rows: slice) -> np.ndarray:
    return block[:1].copy()


class _Array(np.ndarray):
    """A numpy array that can take ``attrs``, and keeps them in the cache of a Pipeline."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_attrs, (np.asarray(self), getattr(self, "attrs", {}))


def _with_attrs(values: Any, attrs: dict[str, Any]) -> Any:
    if isinstance(values, np.ndarray):
        values = values.view(_Array)
    values.attrs = attrs
    return values


class GeneView:
    """Some genes of an AnnData or Dask array, not read yet."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression
        self.index, self.columns, self.shape = expression.index, expression.genes, expression.shape
        self.attrs: dict[str, Any] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_numpy(), dtype=dtype)

    def to_numpy(self) -> np.ndarray:
        """Read the values into an array.

        Returns
        -------
        ndarray of shape (n_samples, n_genes)
        """
        return self.expression.dense()

    def to_df(self) -> pd.DataFrame:
        """Read the values into a DataFrame.

        Returns
        -------
        DataFrame of shape (n_samples, n_genes)
        """
        return pd.DataFrame(self.to_numpy(), self.index, self.columns, copy=False)


def select_with_basis(
    X: Any, expression: Expression, columns: np.ndarray, basis: Basis, origin: Origin, as_frame: bool
) -> Any:
    """The ``columns`` of X, which are the genes that ``basis`` uses, in X's kind of container.

    With ``as_frame`` it is always a DataFrame, as scikit-learn would drop ``attrs`` in making one.
    """
    names = basis.profiles.index[basis.used] if basis.has_gene_names else None
    is_large = (isinstance(X, AnnData) or is_dask(X)) and expression.shape[0] * len(columns) > _MOST_VALUES
    if is_large and not as_frame:
        selection: Any = GeneView(expression.view(columns, names))
    elif (as_frame and expression.samples is None) or (isinstance(X, AnnData) and not is_large):
        selection = pd.DataFrame(expression.dense(columns), expression.samples, names, copy=False)
    else:
        selection = expression.select(columns, names)
    return _with_attrs(selection, {"basis": basis, "origin": origin, "peak": _peak(selection)})


def is_judged(X: Any) -> bool:
    """Whether X is a selector's output as it left the selector, which judged its scale on all genes."""
    return handed_basis(X) is not None and X.attrs["peak"] == _peak(X)


def _peak(selection: Any) -> float | None:
    """The first row's highest value. pandas keeps ``attrs`` through a log, and this gives that away."""
    if not isinstance(selection, pd.DataFrame):
        return None
    return float(np.fmax.reduce(selection[:1].to_numpy(dtype=float), axis=None, initial=0))


def handed_basis(X: Any) -> Basis | None:
    """The basis that came with X, if X is a selector's output."""
    basis = getattr(X, "attrs", {}).get("basis")
    return basis if isinstance(basis, Basis) and basis.used.sum() == X.shape[1] else None

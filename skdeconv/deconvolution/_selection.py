"""The selector's output: some genes' real values, with the basis that they belong to in ``attrs``."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv._expression import Expression
from skdeconv._expression._storage import is_dask
from skdeconv.basis import Basis

_MOST_VALUES = 2**25  # more stay where they are, in case that is a disk or a cluster


class _Array(np.ndarray):
    """A numpy array that can take ``attrs``."""

    attrs: dict[str, Basis]


class GeneView:
    """Some genes of an AnnData or Dask array, not read yet."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression
        self.index, self.columns, self.shape = expression.index, expression.genes, expression.shape
        self.attrs: dict[str, Basis] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_numpy(), dtype=dtype)

    def to_numpy(self) -> np.ndarray:
        """Read the values into an array."""
        return self.expression.dense()

    def to_df(self) -> pd.DataFrame:
        """Read the values into a DataFrame."""
        return pd.DataFrame(self.to_numpy(), self.index, self.columns, copy=False)


def select_with_basis(X: Any, expression: Expression, columns: np.ndarray, basis: Basis) -> Any:
    """The ``columns`` of X, which are the genes that ``basis`` uses, in X's kind of container."""
    names = basis.profiles.index[basis.used] if basis.has_gene_names else None
    if (isinstance(X, AnnData) or is_dask(X)) and expression.shape[0] * len(columns) > _MOST_VALUES:
        selection: Any = GeneView(expression.view(columns, names))
    else:
        selection = expression.select(columns, names)
    if isinstance(selection, np.ndarray):
        selection = selection.view(_Array)
    selection.attrs = {"basis": basis}
    return selection


def handed_basis(X: Any) -> Basis | None:
    """The basis that came with X, if X is a selector's output."""
    basis = getattr(X, "attrs", {}).get("basis")
    return basis if isinstance(basis, Basis) and basis.used.sum() == X.shape[1] else None

"""Compare a deconvolver's fractions with what is known of the samples."""

from typing import Any

import pandas as pd

from skdeconv._expression import Expression
from skdeconv.basis import Basis
from skdeconv.deconvolution._calibration import measured_lineages
from skdeconv.metrics import merge_types, rmse


def negative_rmse(estimated: pd.DataFrame, y: Any, expression: Expression, basis: Basis) -> float:
    """The score of `QPDeconvolver`, for fractions with numbered rows."""
    measured = _measured_table(y, expression, estimated.columns, basis)
    if isinstance(measured, pd.DataFrame):
        estimated = merge_types(estimated, measured_lineages(basis, measured))
    # A sample without an estimate counts as wrong, or a basis could win a search by explaining little.
    return -rmse(measured, estimated.fillna(0))


def _measured_table(y: Any, expression: Expression, types: pd.Index, basis: Basis) -> Any:
    """A table with a row for each sample, or an array if y does not name its columns."""
    measured = expression.align(y).reset_index(drop=True)
    if measured.ndim == 2:
        return measured if isinstance(y, pd.DataFrame) else measured.to_numpy()
    if measured.dtype.kind == "f" and measured.name in [*types, *basis.parents.values()]:
        return measured.to_frame()
    pure = pd.get_dummies(measured, dtype=float).where(measured.notna(), axis=0)
    return pure.reindex(columns=types.union(pure.columns, sort=False), fill_value=0)

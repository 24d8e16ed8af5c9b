"""Other deconvolution methods, written from their published descriptions, to compare with."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import optimize
from sklearn.svm import NuSVR

from skdeconv._expression import match_genes

Fit = Callable[
    [np.ndarray, np.ndarray], np.ndarray
]  # genes x types, and one sample, to a weight for each type


def signature(cells: pd.DataFrame, labels: pd.Series, per_type: int = 50) -> pd.DataFrame:
    """Mean profiles on the genes of each type that stand furthest above the next highest type."""
    means = cells.groupby(labels).mean().T
    logs = np.log1p(means)
    leads = [logs[name] - logs.drop(columns=name).max(axis=1) for name in logs]
    return means.loc[[gene for lead in leads for gene in lead.nlargest(per_type).index]]


def nnls(H: np.ndarray, x: np.ndarray) -> np.ndarray:
    return optimize.nnls(H, x)[0]


def nu_svr(H: np.ndarray, x: np.ndarray) -> np.ndarray:
    """CIBERSORT's fit: linear nu-SVR on standardised values, with the nu that leaves the least error."""
    H, x = (H - H.mean()) / H.std(), (x - x.mean()) / x.std()
    fits = [NuSVR(nu=nu, kernel="linear").fit(H, x).coef_[0].clip(0) for nu in (0.25, 0.5, 0.75)]
    return min(fits, key=lambda w: np.linalg.norm(H @ w / w.sum() - x))


def dwls(H: np.ndarray, x: np.ndarray, cap: float = 2.0**12) -> np.ndarray:
    """Dampened weighted least squares, with a fixed cap where the original cross-validates one."""
    w = nnls(H, x)
    for _ in range(30):
        fitted = H @ w
        root = 1 / np.maximum(fitted, fitted.max() / np.sqrt(cap))
        w = (w + nnls(H * root[:, None], x * root)) / 2
    return w


def deconvolve(fit: Fit, cells: pd.DataFrame, labels: pd.Series, bulk: pd.DataFrame) -> pd.DataFrame:
    """Samples x types, with markers chosen among the genes that the bulk samples have."""
    columns = match_genes(cells.columns, bulk.columns)
    bulk = bulk.iloc[:, columns[columns >= 0]].set_axis(cells.columns[columns >= 0], axis=1)
    basis = signature(cells[bulk.columns], labels)
    weights = np.array([fit(basis.to_numpy(), x) for x in bulk[basis.index].to_numpy()])
    return pd.DataFrame(weights / weights.sum(axis=1, keepdims=True), bulk.index, basis.columns)

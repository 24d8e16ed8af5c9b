"""Bring expression to the form that the estimators take: linear, comparable, one column a gene."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import (
    Expression,
    ExpressionMixin,
    are_parts,
    as_names,
    fitted_columns,
    listing,
    match_genes,
    no_shared_genes,
    remember_genes,
    unlog,
)
from skdeconv.exceptions import InputError

__all__ = ["QuantileNormalizer", "collapse_probes", "unlog"]


class QuantileNormalizer(ExpressionMixin, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Give every sample the distribution of values that was learned in ``fit``.

    The target is the mean of the training samples' sorted values, as in limma's ``normalizeQuantiles``.
    Tied genes share the target at their mean rank, and genes that were not measured stay NaN. A sample's
    result depends on the target alone, not on the samples transformed with it.

    Parameters
    ----------
    check_scale : bool, default=True
        Whether to refuse values that look logged.

    Attributes
    ----------
    target_ : ndarray of shape (n_genes,)
        The distribution, in rising order.

    See Also
    --------
    unlog : Bring logged expression back to the linear scale.
    collapse_probes : Rename probes or transcripts to genes.

    Examples
    --------
    >>> QuantileNormalizer().fit([[1, 2, 9], [3, 6, 11]]).transform([[500, 20, 100]])
    array([[10.,  2.,  4.]])
    """

    def __init__(self, *, check_scale: bool = True) -> None:
        self.check_scale = check_scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the target distribution.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame or AnnData of shape (n_samples, n_genes)
            Linear expression.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        expression = Expression(X, check_scale=self.check_scale)
        sums, counts = zip(*expression.map_blocks(_sum_of_quantiles), strict=True)
        if not sum(counts):
            raise InputError("The expression holds only NaN, so there is no distribution to learn.")
        remember_genes(self, expression)
        self.target_ = np.sum(sums, axis=0) / sum(counts)
        return self

    def transform(self, X: Any) -> Any:
        """Give each sample the target distribution.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame or AnnData of shape (n_samples, n_genes)
            Linear expression.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features_in_)
            The genes seen in ``fit``. It is an array if X has no names.
        """
        check_is_fitted(self)
        expression = Expression(X, check_scale=self.check_scale)
        values = expression.apply(partial(_to_target, self.target_), fitted_columns(self, expression))
        return expression.wrap(values, getattr(self, "feature_names_in_", expression.genes))


def _sum_of_quantiles(block: np.ndarray, rows: slice) -> tuple[np.ndarray, int]:
    grid = np.linspace(0, 1, block.shape[1])
    measured = [row[~np.isnan(row)] for row in np.sort(block, axis=1)]
    quantiles = [np.interp(grid, np.linspace(0, 1, row.size), row) for row in measured if row.size]
    return sum(quantiles, np.zeros_like(grid)), len(quantiles)


def _to_target(target: np.ndarray, block: np.ndarray) -> np.ndarray:
    ranks = rankdata(block, axis=1, nan_policy="omit") - 1
    top = np.maximum((~np.isnan(block)).sum(axis=1, keepdims=True) - 1, 1)
    return np.where(np.isnan(block), np.nan, np.interp(ranks / top, np.linspace(0, 1, target.size), target))


def collapse_probes(
    X: Any,
    genes: Mapping[Any, Any] | pd.Series,
    *,
    method: Literal["auto", "max", "mean", "sum"] = "auto",
    check_scale: bool = True,
) -> pd.DataFrame:
    """Rename probes, or ids of any kind, to genes, and merge those of one gene within each sample.

    Parameters
    ----------
    X : DataFrame or AnnData of shape (n_samples, n_probes)
    genes : dict or Series
        The gene of each probe. Probes with no gene, or with several (``"A /// B"``, or one row for
        each), are dropped.
    method : {"auto", "max", "mean", "sum"}, default="auto"
        ``"auto"`` adds up transcripts and counts, and takes the largest of an array's probes. The ids tell
        which they are, or else the values.
    check_scale : bool, default=True
        Whether to refuse values that look logged.

    Returns
    -------
    DataFrame of shape (n_samples, n_genes)

    Examples
    --------
    >>> probes = pd.DataFrame({"1_at": [5], "2_at": [80], "3_at": [7]})
    >>> collapse_probes(probes, {"1_at": "CD19", "2_at": "CD19", "3_at": "CD4"})
       CD19  CD4
    0  80.0  7.0
    """
    if method not in ("auto", "max", "mean", "sum"):
        raise InputError(f'method must be "auto", "max", "mean" or "sum", not {method!r}.')
    if isinstance(genes, pd.DataFrame):
        raise TypeError(f"genes must be the one column that holds the genes, among {listing(genes.columns)}.")
    expression = Expression(X, check_scale=check_scale)
    genes = pd.Series(genes)
    pairs = pd.DataFrame({"probe": as_names(genes.index), "gene": as_names(genes)}).drop_duplicates()
    pairs = pairs[~pairs.gene.isin(["", "---"])].drop_duplicates("probe", keep=False)
    pairs = pairs[~pairs.gene.str.contains("///", regex=False)]
    columns = match_genes(pairs.probe, [] if expression.genes is None else expression.genes)
    found = columns >= 0
    if not found.any():
        raise no_shared_genes(pairs.probe, expression)
    values = expression.dense(columns[found])
    if method == "auto":
        method = "sum" if are_parts(values, pairs.probe[found].tolist()) else "max"
    groups = pd.DataFrame(values.T, columns=expression.index).groupby(pairs.gene[found].to_numpy())
    return (groups.sum(min_count=1) if method == "sum" else groups.agg(method)).T

"""The one place that knows containers, gene and sample names, and scale."""

from skdeconv._expression._estimator import ExpressionMixin, fitted_columns, no_shared_genes, remember_genes
from skdeconv._expression._matrix import Expression
from skdeconv._expression._names import align, as_names, listing, match_genes
from skdeconv._expression._unlog import unlog

__all__ = [
    "Expression",
    "ExpressionMixin",
    "align",
    "as_names",
    "fitted_columns",
    "listing",
    "match_genes",
    "no_shared_genes",
    "remember_genes",
    "unlog",
]

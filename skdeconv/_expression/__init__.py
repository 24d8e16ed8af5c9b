"""The one place that knows containers, gene and sample names, and scale."""

from skdeconv._expression._blocks import like, stored, to_dense
from skdeconv._expression._duplicates import PROBE_ID, SEQUENCE_ID, are_parts, merge_duplicates
from skdeconv._expression._estimator import ExpressionMixin, fitted_columns, no_shared_genes, remember_genes
from skdeconv._expression._genes import (
    current_symbols,
    gene_keys,
    match_genes,
    ortholog_keys,
    species_of,
)
from skdeconv._expression._matrix import Expression
from skdeconv._expression._names import align, as_names, listing
from skdeconv._expression._rewritten import ABSENT, AMBIGUOUS, match_samples, rewritten
from skdeconv._expression._scale import note_describes, refuse_flat_samples
from skdeconv._expression._storage import is_dask
from skdeconv._expression._unlog import unlog

__all__ = [
    "ABSENT",
    "AMBIGUOUS",
    "PROBE_ID",
    "SEQUENCE_ID",
    "Expression",
    "ExpressionMixin",
    "align",
    "are_parts",
    "as_names",
    "current_symbols",
    "fitted_columns",
    "gene_keys",
    "is_dask",
    "like",
    "listing",
    "match_genes",
    "match_samples",
    "merge_duplicates",
    "no_shared_genes",
    "note_describes",
    "ortholog_keys",
    "refuse_flat_samples",
    "remember_genes",
    "rewritten",
    "species_of",
    "stored",
    "to_dense",
    "unlog",
]

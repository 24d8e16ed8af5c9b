"""Read expression, sample sheets, fractions, signatures and gene sets as users have them."""

from skdeconv.io._cls import read_cls
from skdeconv.io._expression import MARKERS_HEADER as MARKERS_HEADER
from skdeconv.io._expression import read_anndata, read_expression, read_signature
from skdeconv.io._expression import shows_markers as shows_markers
from skdeconv.io._fractions import read_fractions
from skdeconv.io._gene_sets import read_gene_sets
from skdeconv.io._mapping import read_mapping
from skdeconv.io._samples import read_samples
from skdeconv.io._table import existing as existing

__all__ = [
    "read_anndata",
    "read_cls",
    "read_expression",
    "read_fractions",
    "read_gene_sets",
    "read_mapping",
    "read_samples",
    "read_signature",
]

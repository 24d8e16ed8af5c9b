"""Read expression, sample sheets, fractions, signatures and gene sets as users have them."""

from skdeconv.io._gene_sets import read_gene_sets

__all__ = ["read_gene_sets"]

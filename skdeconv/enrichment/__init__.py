"""What the genes found in each cell type have in common with gene sets, tissues and each other."""

from skdeconv.enrichment._gsea import preranked_gsea
from skdeconv.enrichment._hypergeometric import over_representation
from skdeconv.enrichment._overlap import list_overlap
from skdeconv.enrichment._sets import check_gene_sets
from skdeconv.enrichment._tissues import median_enrichment, tissue_sets

__all__ = [
    "check_gene_sets",
    "list_overlap",
    "median_enrichment",
    "over_representation",
    "preranked_gsea",
    "tissue_sets",
]

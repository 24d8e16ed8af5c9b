"""The default model: what each sample's RNA comes from, whether a gene changed, and in which cells."""

from skdeconv.differential.model._cohort import FEWEST_GENES_FOR_DEPTH, Cohort, depths, find_libraries
from skdeconv.differential.model._mixture import FEWEST_GUIDES, Mixture, learn_mixture
from skdeconv.differential.model._sources import Sources, make_sources, match_types
from skdeconv.differential.model._test import find_changes
from skdeconv.differential.model._traits import TRAITS, gene_traits

__all__ = [
    "FEWEST_GENES_FOR_DEPTH",
    "FEWEST_GUIDES",
    "TRAITS",
    "Cohort",
    "Mixture",
    "Sources",
    "depths",
    "find_changes",
    "find_libraries",
    "gene_traits",
    "learn_mixture",
    "make_sources",
    "match_types",
]

"""The default model: what each sample's RNA comes from, whether a gene changed, and in which cells."""

from skdeconv.differential.model._cohort import FEWEST_GENES_FOR_DEPTH, Cohort, depths, one_read
from skdeconv.differential.model._mixture import Mixture, learn_mixture
from skdeconv.differential.model._sources import Sources, make_sources, match_types
from skdeconv.differential.model._test import find_changes
from skdeconv.differential.model._traits import gene_traits, trend_table

__all__ = [
    "FEWEST_GENES_FOR_DEPTH",
    "Cohort",
    "Mixture",
    "Sources",
    "depths",
    "find_changes",
    "gene_traits",
    "learn_mixture",
    "make_sources",
    "match_types",
    "one_read",
    "trend_table",
]

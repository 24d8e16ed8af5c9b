"""Score, rank, derive and compare gene modules, after Pollara et al. (2017)."""

from skdeconv.modules._derive import derive_by_correlation, derive_by_fold_change
from skdeconv.modules._gene_sets import jaccard, load_blood_modules
from skdeconv.modules._ranker import MDIRanker, rank_modules
from skdeconv.modules._scorer import ModuleScorer
from skdeconv.modules._validate import Validation, validate_mdi

__all__ = [
    "MDIRanker",
    "ModuleScorer",
    "Validation",
    "derive_by_correlation",
    "derive_by_fold_change",
    "jaccard",
    "load_blood_modules",
    "rank_modules",
    "validate_mdi",
]

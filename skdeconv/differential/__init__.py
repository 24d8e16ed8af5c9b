"""Differences between groups: within each cell type, in whole tissue and in composition."""

from skdeconv.differential._composition import compare_composition
from skdeconv.differential._estimator import CellTypeSpecificDE
from skdeconv.differential._formula import design_columns
from skdeconv.differential._fractions import apply_merge as apply_merge
from skdeconv.differential._fractions import refuse_overlap as refuse_overlap
from skdeconv.differential._groups import is_continuous as is_continuous
from skdeconv.differential._ratio import RatioScorer
from skdeconv.differential._sam import whole_tissue_sam
from skdeconv.differential._time_course import TimeCourse, fit_time_course
from skdeconv.differential._type_expression import CellTypeExpression

__all__ = [
    "CellTypeExpression",
    "CellTypeSpecificDE",
    "RatioScorer",
    "TimeCourse",
    "compare_composition",
    "design_columns",
    "fit_time_course",
    "whole_tissue_sam",
]

"""Differences between groups: within each cell type, in whole tissue and in composition."""

from skdeconv.differential._estimator import CellTypeSpecificDE

__all__ = ["CellTypeSpecificDE"]

"""Which cells are in each bulk sample, and in which cells a gene changed."""

from importlib.metadata import version

from skdeconv import datasets, enrichment, io, metrics, preprocessing
from skdeconv.deconvolution import BasisMatrixSelector, QPDeconvolver, WithReference
from skdeconv.differential import CellTypeSpecificDE, RatioScorer
from skdeconv.modules import MDIRanker, ModuleScorer

__version__ = version("skdeconv")

__all__ = [
    "BasisMatrixSelector",
    "CellTypeSpecificDE",
    "MDIRanker",
    "ModuleScorer",
    "QPDeconvolver",
    "RatioScorer",
    "WithReference",
    "datasets",
    "enrichment",
    "io",
    "metrics",
    "preprocessing",
]

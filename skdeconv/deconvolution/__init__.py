"""Which cells are in each bulk sample: the estimators that choose a basis and fit samples to it."""

from skdeconv.deconvolution._blood import load_blood_basis, load_blood_mrna
from skdeconv.deconvolution._deconvolve import deconvolve
from skdeconv.deconvolution._deconvolver import QPDeconvolver
from skdeconv.deconvolution._result import Deconvolution
from skdeconv.deconvolution._selector import BasisMatrixSelector
from skdeconv.deconvolution._with_reference import WithReference

__all__ = [
    "BasisMatrixSelector",
    "Deconvolution",
    "QPDeconvolver",
    "WithReference",
    "deconvolve",
    "load_blood_basis",
    "load_blood_mrna",
]

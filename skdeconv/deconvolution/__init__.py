"""Which cells are in each bulk sample: choose a basis, and fit the samples to it."""

from skdeconv.deconvolution._blood import load_blood_basis, load_blood_mrna
from skdeconv.deconvolution._deconvolver import QPDeconvolver
from skdeconv.deconvolution._selector import BasisMatrixSelector
from skdeconv.deconvolution._with_reference import WithReference

__all__ = ["BasisMatrixSelector", "QPDeconvolver", "WithReference", "load_blood_basis", "load_blood_mrna"]

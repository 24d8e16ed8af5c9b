from ._blood import load_blood_basis as load_blood_basis
from ._blood import load_blood_mrna as load_blood_mrna
from ._deconvolve import deconvolve as deconvolve
from ._deconvolver import QPDeconvolver as QPDeconvolver
from ._result import Deconvolution as Deconvolution
from ._selector import BasisMatrixSelector as BasisMatrixSelector
from ._with_reference import WithReference as WithReference

"""What is known of a reference, as one value: learn it, save it, or load a bundled one."""

from skdeconv.basis._basis import Basis
from skdeconv.basis._bundled import as_basis, list_bases, load_basis
from skdeconv.basis._file import read_basis
from skdeconv.basis._learn import learn_basis
from skdeconv.basis._platform import correct_platform
from skdeconv.basis._refine import refine_basis

__all__ = [
    "Basis",
    "as_basis",
    "correct_platform",
    "learn_basis",
    "list_bases",
    "load_basis",
    "read_basis",
    "refine_basis",
]

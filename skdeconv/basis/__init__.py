"""What is known of a reference, as one value: learn it, save it, or load a bundled one.

``__all__`` is for users. The other names serve the rest of the package.
"""

# ruff: noqa: F401
from skdeconv.basis._basis import Basis
from skdeconv.basis._bundled import as_basis, bundled_for, checked_table, list_bases, load_basis
from skdeconv.basis._depth import FEWEST_GENES, WHOLE_TRANSCRIPTOME
from skdeconv.basis._file import is_basis_file, read_basis
from skdeconv.basis._known import find_known, known_markers, known_types
from skdeconv.basis._learn import checked_rna_per_cell, from_reference, from_table, learn_basis, with_markers
from skdeconv.basis._markers import N_MARKERS, robust_total, typical_level, why_indistinct
from skdeconv.basis._platform import correct_platform, shifted
from skdeconv.basis._reference import Reference, label_column, mean_by_type
from skdeconv.basis._refine import refine_basis
from skdeconv.basis._tree import ancestors, lineage_among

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

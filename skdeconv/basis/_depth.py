"""Tell whether a reference's samples differ in depth, and by how much."""

from typing import Any

import numpy as np

from skdeconv._expression import like, stored
from skdeconv.exceptions import GeneError

FEWEST_GENES = 100  # a sum over fewer says nothing about depth
WHOLE_TRANSCRIPTOME = 5000  # genes; the sum of so many is the sample's RNA, and not that of some markers
_EVEN_REPLICATES = 0.15  # standard deviation of the log totals
_MOST_UMIS = 100_000  # in a typical cell; larger totals are reads, which follow the sequencing alone
_FEWEST_CELLS = 10  # for each type, on average


def row_summary(block: Any) -> np.ndarray:
    """Rows x 2: the sum of each row, and whether it holds only whole numbers."""
    values = stored(block)
    totals, fractional = (
        like(block, data).sum(axis=1) for data in (np.nan_to_num(values), np.floor(values) < values)
    )
    return np.column_stack([totals, fractional == 0])


def needs_common_depth(totals: np.ndarray, whole: np.ndarray, codes: np.ndarray, n_genes: int) -> bool:
    """Whether the rows must be scaled to one total to stand for equal amounts of RNA.

    Whole transcriptomes and raw counts must, and so must replicates that disagree. Any other table may be
    some markers of normalised samples, whose totals differ for good reason.
    """
    if n_genes < FEWEST_GENES:
        return False
    if n_genes >= WHOLE_TRANSCRIPTOME or whole.all():
        return True
    logs = np.log(totals[totals > 0])
    _, codes, sizes = np.unique(codes[totals > 0], return_inverse=True, return_counts=True)
    levels = np.bincount(codes, logs) / sizes
    squares = np.bincount(codes, (logs - levels[codes]) ** 2)
    return bool((squares > _EVEN_REPLICATES**2 * np.maximum(sizes - 1, 1)).any())


def counts_molecules(totals: np.ndarray, whole: np.ndarray, codes: np.ndarray, n_genes: int) -> bool:
    """Whether the rows are UMI counts of single cells or nuclei, whose totals follow their RNA."""
    many = len(codes) >= _FEWEST_CELLS * len(np.unique(codes))
    return bool(many and n_genes >= FEWEST_GENES and whole.all() and np.median(totals) <= _MOST_UMIS)


def profile_totals(profiles: np.ndarray, means: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each profile's total over the genes that every type measures; its type's mean fills its gaps."""
    shared = ~np.isnan(means[np.unique(codes)]).any(axis=0)
    profiles, expected = profiles[:, shared], means[:, shared][codes]
    seen = np.where(np.isnan(profiles), 0, expected).sum(axis=1)
    found = np.nansum(profiles, axis=1)
    if not (found > 0).all():
        raise GeneError(
            "Some reference samples express none of the genes that are measured in every cell type, so they "
            "cannot be brought to one depth. Use one kind of gene id throughout, and drop failed samples."
        )
    return found * expected.sum(axis=1) / seen

"""Share out the genes in blocks, so that memory does not grow with their number."""

from collections.abc import Callable
from typing import Any

from joblib import Parallel, delayed

from skdeconv._progress import tracked

_VALUES_IN_A_BLOCK = 2**18  # its arrays then stay in the processor's cache
_FEWEST_IN_A_BLOCK = 8


def in_blocks(
    work: Callable[..., Any], take: Callable[[slice], Any], n_genes: int, width: int, n_jobs: int | None
) -> list[Any]:
    """``work`` on what ``take`` gives for each block. A gene needs arrays of about ``width`` values."""
    size = max(_VALUES_IN_A_BLOCK // width, _FEWEST_IN_A_BLOCK)
    starts = range(0, n_genes, size)
    tasks = (delayed(work)(take(slice(start, start + size))) for start in starts)
    results = Parallel(n_jobs, prefer="threads", return_as="generator")(tasks)
    return list(tracked(results, len(starts), "blocks of genes"))

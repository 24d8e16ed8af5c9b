"""Look up the ranks of many values at once."""

import numpy as np

from skdeconv._solvers.compilation import compiled


@compiled()
def count_below(ordered: np.ndarray, values: np.ndarray, or_equal: bool) -> np.ndarray:
    """For each value, how many of the sorted numbers are smaller, or also equal. NaN gets 0.

    This is ``numpy.searchsorted`` with all searches halved in step, so that none waits on a branch.
    """
    counts = np.zeros(len(values), dtype=np.uint64)
    undecided = len(ordered)
    while undecided:
        step = np.uint64((undecided + 1) // 2)
        for i in range(len(values)):
            probe = ordered[counts[i] + step - np.uint64(1)]
            is_below = probe <= values[i] if or_equal else probe < values[i]
            counts[i] += step * np.uint64(is_below)
        undecided //= 2
    return counts.astype(np.intp)

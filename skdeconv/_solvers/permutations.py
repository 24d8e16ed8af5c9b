"""Label permutations in seeded batches, and the false discovery rates that they give."""

from collections.abc import Callable

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs


def sum_over_permutations(
    count: Callable[[np.ndarray], np.ndarray],
    labels: np.ndarray,
    *,
    n_permutations: int,
    batch_size: int,
    seed: int,
    n_jobs: int | None = None,
) -> np.ndarray:
    """The sum of ``count(shuffled)`` over batches of shape (batch_size or fewer, n_samples).

    Each batch has a random stream of its own, and a job holds one batch at a time. So if ``count`` returns
    integers, the sum is the same for any ``n_jobs``. Under a process or Dask back end ``count`` must pickle.
    """
    starts = range(0, n_permutations, batch_size)
    n_tasks = min(effective_n_jobs(n_jobs), len(starts))
    task = delayed(_sum_batches)
    tasks = (
        task(count, labels, starts[i::n_tasks], batch_size, n_permutations, seed) for i in range(n_tasks)
    )
    return np.sum(Parallel(n_jobs, prefer="threads")(tasks), axis=0)


def _sum_batches(
    count: Callable[[np.ndarray], np.ndarray],
    labels: np.ndarray,
    starts: range,
    size: int,
    stop: int,
    seed: int,
) -> np.ndarray:
    def shuffled(start: int) -> np.ndarray:
        copies = np.tile(labels, (min(size, stop - start), 1))
        return np.random.default_rng([seed, start]).permuted(copies, axis=1)

    return np.asarray(sum(count(shuffled(start)) for start in starts))


def tail_counts(ordered: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """How many of the sorted values lie above each cut-off (row 0) and below its negative (row 1)."""
    return np.array([ordered.size - ordered.searchsorted(cutoffs, "right"), ordered.searchsorted(-cutoffs)])


def fdr_at_cutoffs(expected: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Expected over observed calls at rising cut-offs (last axis), capped at 1 and made non-increasing."""
    ratio = np.divide(expected, observed, out=np.ones(observed.shape), where=observed > 0)
    return np.minimum.accumulate(np.minimum(ratio, 1), axis=-1)

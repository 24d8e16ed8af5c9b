"""Shannon et al.'s candidates for the elastic net. Values are profiles x genes, as log2, without NaN."""

from itertools import combinations

import numpy as np

from skdeconv._solvers.moderation import shrink_variances
from skdeconv.basis import mean_by_type

_TOP_SHARE = 0.05  # of the genes in each contrast, as in the paper


def moderated_variances(logs: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each gene's variance within types, shrunk towards a prior that is fitted to all genes, as in limma.

    Without replicates, every gene gets the same variance, of 1.
    """
    n_types = codes.max() + 1
    df = len(logs) - n_types
    if df == 0:
        return np.ones(logs.shape[1])
    squares = ((logs - mean_by_type(logs, codes, n_types)[codes]) ** 2).sum(axis=0)
    return shrink_variances(squares, df)[0]


def top_contrasts(logs: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The genes whose moderated t is in the top 5% of at least one comparison of two types."""
    means = mean_by_type(logs, codes, codes.max() + 1) / np.sqrt(moderated_variances(logs, codes))
    n_top = int(np.ceil(_TOP_SHARE * logs.shape[1]))
    # The numbers of samples scale every t of a contrast alike, so they do not change the ranks.
    tops = [np.argsort(-np.abs(a - b), kind="stable")[:n_top] for a, b in combinations(means, 2)]
    return np.unique(tops)

"""Notice types that differ only by noise, as when one type has two labels.

Their mean profiles always differ a little, so only their replicates can show it.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from skdeconv._expression import listing
from skdeconv.basis._markers import log_levels
from skdeconv.exceptions import DataWarning

_FEWEST_REPLICATES = 3  # with fewer, a held-out one is compared with a single other
_MOST_REPLICATES = 12  # more add time and no certainty
_N_GENES = 30  # few, since close subtypes differ in few
_LEAST_RIGHT = 0.7  # share of held-out replicates; chance gives a half or less, and real types nearly all


def warn_of_twins(profiles: np.ndarray, codes: np.ndarray, types: pd.Index) -> None:
    """Warn if the replicates of a type are not told from those of the nearest other type.

    Parameters
    ----------
    profiles : ndarray of shape (n_profiles, n_genes)
    codes : ndarray of shape (n_profiles,)
        The type of each profile, as a position in ``types``.
    """
    judged = np.flatnonzero(np.bincount(codes) >= _FEWEST_REPLICATES)
    complete = ~np.isnan(profiles[np.isin(codes, judged)]).any(axis=0)
    if len(judged) < 2 or complete.sum() < _N_GENES:
        return
    rows = np.concatenate([np.flatnonzero(codes == code)[:_MOST_REPLICATES] for code in judged])
    logs = log_levels(profiles[np.ix_(rows, complete)].T).T
    replicates = [logs[codes[rows] == code] for code in judged]

    distances = squareform(pdist([values.mean(axis=0) for values in replicates]))
    np.fill_diagonal(distances, np.inf)
    pairs = sorted({(min(pair), max(pair)) for pair in enumerate(distances.argmin(axis=1).tolist())})
    twins = [pair for pair in pairs if _share_right(*(replicates[k] for k in pair)) < _LEAST_RIGHT]
    if twins:
        named = "; ".join(listing(types[judged[list(pair)]]) for pair in twins[:5])
        cause = (
            f"These cell types differ no more than their own replicates do: {named}. How a sample is split "
            "between the two means nothing, so use only their sum. Check their labels, or merge them."
        )
        warnings.warn(DataWarning(cause), stacklevel=4)


def _share_right(first: np.ndarray, second: np.ndarray) -> float:
    """How many replicates lie nearer to their own type, on the genes that the others would choose."""
    right = []
    for own, other in ((first, second), (second, first)):
        total, theirs = own.sum(axis=0), other.mean(axis=0)
        for held_out in own:
            ours = (total - held_out) / (len(own) - 1)
            genes = np.argpartition(-np.abs(ours - theirs), _N_GENES - 1)[:_N_GENES]
            right.append((held_out - (ours + theirs) / 2)[genes] @ (ours - theirs)[genes] > 0)
    return float(np.mean(right))

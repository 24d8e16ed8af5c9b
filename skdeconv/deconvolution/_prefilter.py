"""Rank genes before the elastic net sees them. Values are profiles x genes, as log2, without NaN."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

from skdeconv.deconvolution._reference import mean_by_type

_TOP_SHARE = 0.05
_FLOOR = np.log2(19)  # makes log2(x + 20): a marker must rise above the background of other platforms
_LEAST_GAP = 0.3
_LEAST_GROUP_GAP = 1.0
_FEWEST_MARKERS = 10
_CANDIDATES_PER_MARKER = 3


def moderated_variances(logs: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each gene's variance within types, shrunk towards a prior that is fitted to all genes, as in limma.

    Without replicates, every gene gets the same variance, of 1.
    """
    n_types = codes.max() + 1
    if (df := len(logs) - n_types) == 0:
        return np.ones(logs.shape[1])
    variances = ((logs - mean_by_type(logs, codes, n_types)[codes]) ** 2).sum(axis=0) / df
    floored = np.maximum(variances, 1e-5 * (np.median(variances) or 1))
    if len(floored) == 1:
        return floored
    # Match the mean and variance of the log variances to those of a scaled F distribution.
    centred = np.log(floored) - digamma(df / 2) + np.log(df / 2)
    excess = centred.var(ddof=1) - polygamma(1, df / 2)
    if excess <= 1e-9:
        return np.full(len(floored), floored.mean())
    half_df = brentq(lambda x: polygamma(1, x) - excess, 1e-6, 1e10)
    prior = np.exp(centred.mean() + digamma(half_df) - np.log(half_df))
    return (2 * half_df * prior + df * variances) / (2 * half_df + df)


def top_contrasts(logs: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The genes whose moderated t is in the top 5% of at least one comparison of two types."""
    means = mean_by_type(logs, codes, codes.max() + 1) / np.sqrt(moderated_variances(logs, codes))
    n_top = int(np.ceil(_TOP_SHARE * logs.shape[1]))
    # The numbers of samples scale every t of a contrast alike, so they do not change the ranks.
    tops = [np.argsort(-np.abs(a - b), kind="stable")[:n_top] for a, b in combinations(means, 2)]
    return np.unique(tops)


def most_specific(
    logs: np.ndarray, codes: np.ndarray, basis: np.ndarray, n_markers: int
) -> tuple[np.ndarray, np.ndarray]:
    """Candidates, and the markers among them: the genes that set a type, or a group, above all other types.

    ``basis`` is types x genes, as log2.
    Markers of a group, such as those of all T cells, fix its total even if its members are confused.
    """
    best = basis.argmax(axis=0)
    sure = np.exp2(basis.max(axis=0)) * (1 - _relative_variances(logs, codes)[best, np.arange(len(best))])
    logs, basis = np.logaddexp2(logs, _FLOOR), np.logaddexp2(basis, _FLOOR)
    ranked = -np.sort(-basis, axis=0)
    gaps = ranked[:-1] - ranked[1:]
    spread = np.sqrt(moderated_variances(logs, codes))

    # In a type of few cells, one stray read would otherwise make a marker.
    lead = np.log2(sure + 2**_FLOOR) - ranked[1]
    place = _places(lead - spread, best)
    own = place <= np.where(lead > _LEAST_GAP, n_markers, min(n_markers, _FEWEST_MARKERS))

    cut, widest = gaps.argmax(axis=0), gaps.max(axis=0)
    members = basis >= np.take_along_axis(ranked, cut[None], axis=0)
    groups = np.unique(np.packbits(members, axis=0), axis=1, return_inverse=True)[1].ravel()
    merit = widest - spread
    shared = (cut > 0) & (widest > _LEAST_GROUP_GAP) & (_places(merit, groups) <= n_markers // 5)
    shared &= _places(merit, shared) <= n_markers * len(basis) // 2  # many types make very many groups
    candidates = place <= _CANDIDATES_PER_MARKER * n_markers
    return np.flatnonzero(candidates | shared), np.flatnonzero(own | shared)


def _relative_variances(logs: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Types x genes: the squared relative error of the linear mean; 1 if one profile gives it all."""
    values, sizes = np.exp2(logs), np.bincount(codes)
    means = mean_by_type(values, codes, len(sizes))
    variances = mean_by_type((values / means[codes] - 1) ** 2, codes, len(sizes))
    return variances / np.maximum(sizes - 1, 1)[:, None]


def _places(merit: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each gene's place in its group, from 1 for the best."""
    return pd.Series(-merit).groupby(groups).rank(method="first").to_numpy()

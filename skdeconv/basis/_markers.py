"""The rule that ranks genes as markers of cell types, and picks control genes."""

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv._solvers.guards import TINY

N_MARKERS = 60
_GROUP_SHARE = 0.4  # a group of types gets this many markers for each that a single type gets
_SHORT_TABLE = 100  # genes; a basis with no more is used whole
_FEWEST = 5  # markers that a type keeps, however weak they are
_FEWEST_RANKED = 60  # and with their reserves
_MOST_RANKED = 6000  # genes; a shallow sample needs so many, weak as most are
_LEAST_GAP = 0.3  # natural log; a narrower gap makes no clear marker
_FLOOR = 0.2  # of the typical gene; it keeps barely expressed genes from showing large ratios
_WIDEST_GAP = 2.0  # a marker's weight is its gap, up to this one
_LEAST_WEIGHT = 0.02  # so that a chosen gene without a gap still counts
_ROOT = 1 / 8  # of the levels; nearly a log, but defined at 0
_HIGHEST_GENES = 0.998  # quantile at which the genes are capped in a total
_N_EVEN = 500
_WIDEST_EVEN = 2.0  # natural log of its highest level over its lowest
_EVEN_SHARE = 0.25  # of the well-expressed genes, at most
_SILENT = 0.25  # of the typical gene
_LEAST_DISTINCT = 0.02  # singular value of the scaled markers
_PART_OF_BLEND = 0.15  # of the largest; a type with a smaller part in a blend is not named in the error
_DIGITS = 9  # scores that agree to this many are tied


def typical_level(H: np.ndarray) -> float:
    """The level of a moderately expressed gene. Neither very high genes nor unexpressed ones move it much."""
    roots = H.max(axis=1) ** _ROOT
    return float((roots @ roots / max(roots.sum(), TINY)) ** (1 / _ROOT))


def robust_total(H: np.ndarray) -> float:
    """A type's total, without the few genes that one protocol sequences in excess and another removes."""
    return float(np.minimum(H, np.quantile(H, _HIGHEST_GENES, axis=0)).sum(axis=0).mean())


def log_levels(H: np.ndarray) -> np.ndarray:
    """Logs above a floor, under which differences say little."""
    return np.log(H + _FLOOR * typical_level(H))


def rank_markers(H: np.ndarray, sure: np.ndarray, n_markers: int) -> pd.DataFrame:
    """Every gene's ``group``, ``place`` and ``weight``, and whether it is ``chosen`` or ``reserve``.

    A gene's widest gap between ranked types says which type, or group of types, it marks. Markers of a group,
    such as those of all T cells, fix its total, so that errors among close types do not spread to the rest.
    The groups 0 to n_types - 1 are the single types.

    Parameters
    ----------
    H : ndarray of shape (n_genes, n_types)
    sure : ndarray of shape (n_genes, n_types)
        H less its sampling error. In a type of few cells, one stray read would otherwise make a marker.
    """
    n_genes, n_types = H.shape
    floor, genes = _FLOOR * typical_level(H), np.arange(n_genes)
    order = np.argsort(-H, axis=1, kind="stable")
    least_above = np.minimum.accumulate(np.take_along_axis(sure, order, axis=1), axis=1)[:, :-1]
    next_below = np.take_along_axis(H, order, axis=1)[:, 1:]
    gaps = np.log((least_above + floor) / (next_below + floor))

    own_place = place_in_group(gaps[:, 0], order[:, 0])
    cut = np.where(own_place <= _FEWEST, 0, gaps.argmax(axis=1))
    gap = gaps[genes, cut]
    members = np.packbits(np.argsort(order, axis=1) <= cut[:, None], axis=1)
    single = cut == 0
    set_of_types = np.unique(members, axis=0, return_inverse=True)[1].ravel()
    group = np.where(single, order[:, 0], n_types + set_of_types)
    place = place_in_group(gap, group)

    clear = gap > _LEAST_GAP
    shared = ~single & clear & (place <= _GROUP_SHARE * n_markers)
    shared &= place_in_group(gap, shared) <= n_markers * n_types  # many types make very many groups
    chosen = shared | (single & (place <= np.where(clear, n_markers, min(n_markers, _FEWEST))))
    fewest_in_all = min(_SHORT_TABLE, n_markers * n_types)
    if chosen.sum() < fewest_in_all:  # types that differ little everywhere
        chosen |= place_in_group(gap, np.zeros(n_genes)) <= fewest_in_all
    chosen = (chosen | (n_genes <= _SHORT_TABLE)) & H.any(axis=1)

    stands_in = ~chosen & (own_place <= _FEWEST_RANKED)
    group, gap = np.where(stands_in, order[:, 0], group), np.where(stands_in, gaps[:, 0], gap)
    reserve = (stands_in | (place_in_group(gap, np.zeros(n_genes)) <= _MOST_RANKED)) & (gap > 0)
    weight = np.clip(gap, 0, _WIDEST_GAP) + _LEAST_WEIGHT
    place = place_in_group(gap, group)
    return pd.DataFrame(
        {"group": group, "place": place, "weight": weight, "chosen": chosen, "reserve": reserve}
    )


def place_in_group(score: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each gene's place in its group, from 1 for the best. Ties share one, whatever the gene order."""
    return pd.Series(-score.round(_DIGITS)).groupby(groups).rank(method="min").to_numpy()


def choose_even(H: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """A mask of the well-expressed genes that differ least between the types."""
    expressed = eligible & (H.mean(axis=1) > typical_level(H))
    spread = np.ptp(log_levels(H), axis=1)
    place = place_in_group(-spread, expressed)
    return expressed & (spread < _WIDEST_EVEN) & (place <= min(_N_EVEN, _EVEN_SHARE * expressed.sum()))


def choose_silent(H: np.ndarray) -> np.ndarray:
    """A mask of the genes that no type expresses."""
    return H.max(axis=1) < _SILENT * typical_level(H)


def why_indistinct(H: np.ndarray, types: pd.Index) -> str | None:
    """The reason, if there is one, why these genes x types cannot tell the types apart."""
    empty = ~H.any(axis=0)
    if empty.any():
        return f"The basis holds no expression for {listing(types[empty])}. Drop or fill them."
    H = H[H.any(axis=1)]
    if len(H) < len(types):
        return (
            f"The basis has {len(H)} feature(s), too few genes to tell apart the {len(types)} cell types "
            f"{listing(types)}. Give each type markers of its own."
        )
    H = H / H.mean(axis=0)
    H /= H.max(axis=1, keepdims=True)
    _, sizes, blends = np.linalg.svd(H / np.linalg.norm(H, axis=0), full_matrices=False)
    flat = sizes < _LEAST_DISTINCT
    if not flat.any():
        return None
    part = np.linalg.norm(blends[flat], axis=0)
    blended = types[part > _PART_OF_BLEND * part.max()]
    return (
        f"The cell types {listing(blended)} cannot be told apart: on the genes "
        "of the basis, one is the same as another or as a blend of the others. Merge them into one type, "
        "drop one, or add genes that separate them."
    )

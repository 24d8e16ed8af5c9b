"""Which genes of a basis tell its cell types apart, and whether enough of them were measured."""

import warnings

import numpy as np
import pandas as pd

from skdeconv._expression import listing

TOY_GENES = 12  # a basis with fewer is an exercise, in which a row of zeros is no failed sample
_SHORT_TABLE = 100  # genes; a basis with no more is used whole
_PER_TYPE, _PER_GROUP, _FEWEST = 60, 24, 5
_LEAST_GAP = 0.3  # natural log
_EVEN_RANGE, _MOST_EVEN = 1.0, 300
_LEAST_DISTINCT = 0.02


def levels(H: np.ndarray) -> np.ndarray:
    """Log expression, with a floor that keeps barely expressed genes from showing large ratios."""
    return np.log(H + 0.1 * np.sqrt(H.max(axis=1)).mean() ** 2)


def choose_markers(H: np.ndarray) -> np.ndarray:
    """A mask of the genes that best set one type, or one group of types, above all the others.

    A gene's widest gap between ranked types says which group it marks. Group markers, such as those of
    all T cells, fix the group's total, so that errors among close types do not spread to the rest.
    """
    n_genes, k = H.shape
    if n_genes <= _SHORT_TABLE:
        return H.max(axis=1) > 0
    logs = levels(H)
    ranked = -np.sort(-logs, axis=1)
    gaps = ranked[:, :-1] - ranked[:, 1:]
    cut, gap = gaps.argmax(axis=1), gaps.max(axis=1)
    members = np.packbits(logs >= ranked[np.arange(n_genes), cut, None], axis=1)
    place = _place(gap, np.unique(members, axis=0, return_inverse=True)[1].ravel())
    single = (cut == 0) & (place <= _PER_TYPE) & (gap > _LEAST_GAP)
    shared = (cut > 0) & (place <= _PER_GROUP) & (gap > _LEAST_GAP)
    shared &= _place(gap, shared) <= _PER_TYPE * k
    own = _place(gaps[:, 0], logs.argmax(axis=1)) <= _FEWEST
    chosen = single | shared | own
    if chosen.sum() < _SHORT_TABLE:  # types that differ little everywhere
        chosen |= _place(gap, np.zeros(n_genes)) <= _SHORT_TABLE
    return chosen & (H.max(axis=1) > 0)


def choose_even(H: np.ndarray) -> np.ndarray:
    """A mask of well-expressed genes that differ least between the types."""
    spread, low = np.ptp(levels(H), axis=1), H.min(axis=1)
    even = (spread < _EVEN_RANGE) & (low > np.sqrt(H.max(axis=1)).mean() ** 2)
    return even & (_place(-spread, even) <= _MOST_EVEN)


def _place(score: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each gene's place in its group, from 1 for the best. Ties share one, whatever the gene order."""
    return pd.Series(-score.round(9)).groupby(groups).rank(method="min").to_numpy()


def marks(H: np.ndarray) -> np.ndarray:
    """Genes x types: whether a gene is clearly highest in the type."""
    return 1.25 * np.sort(H, axis=1)[:, [-2]] < H


def markers_needed(n_markers: np.ndarray) -> np.ndarray:
    """A tenth of a type's markers and at least three, or half of them where it has under six."""
    return np.minimum(np.ceil(n_markers / 2), np.maximum(3, np.ceil(n_markers / 10)))


def check_distinct(H: np.ndarray, types: pd.Index) -> None:
    """Refuse a basis in which one type is, or nearly is, a blend of others."""
    if (silent := ~H.any(axis=0)).any():
        raise ValueError(f"The basis holds no expression for {listing(types[silent])}. Drop or fill them.")
    H = H[H.any(axis=1)]
    if len(H) < len(types):
        problem = (
            f"The basis has {len(H)} feature(s), too few genes to tell apart the {len(types)} cell types "
            f"{listing(types)}. Give each type markers of its own."
        )
        if len(H) >= TOY_GENES:
            raise ValueError(problem)
        warnings.warn(problem, stacklevel=4)
        return
    H = H / H.mean(axis=0)
    H /= H.max(axis=1, keepdims=True)
    _, sizes, blends = np.linalg.svd(H / np.linalg.norm(H, axis=0), full_matrices=False)
    if (flat := sizes < (_LEAST_DISTINCT if len(H) >= TOY_GENES else 1e-9)).any():
        part = np.linalg.norm(blends[flat], axis=0)
        raise ValueError(
            f"The cell types {listing(types[part > 0.15 * part.max()])} cannot be told apart: on the genes "
            "of the basis, one is the same as another or as a blend of the others. Merge them into one type, "
            "drop one, or add genes that separate them."
        )

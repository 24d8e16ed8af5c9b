"""Hand a reference on to the next step of a pipeline, which sees only the selected genes.

That step cannot know a sample's depth, donor or study. It gets a table whose plain mean in each type is the
basis, and which `build_basis` recognises as normalised already.
"""

from typing import Any

import numpy as np
from scipy import sparse

from skdeconv._expression import Expression
from skdeconv.deconvolution._depth import FEWEST_GENES, needs_common_depth, row_summary
from skdeconv.deconvolution._reference import Reference, mean_by_type

_MOST_DENSE_VALUES = 2**23
_ROUNDS = 30


def hand_over(expression: Expression, reference: Reference, columns: np.ndarray, names: Any) -> Any:
    """The selected genes of a reference, with a row for each of its rows."""
    profiles, codes = reference.profiles[:, columns], reference.codes
    if not reference.adjusted and (
        len(columns) < FEWEST_GENES or not (reference.pooled or _looks_uneven(profiles, codes))
    ):
        return expression.select(columns, names)

    small = expression.shape[0] * len(columns) <= _MOST_DENSE_VALUES
    rows = np.flatnonzero(reference.pools >= 0) if small else reference.first_rows
    pools = reference.pools[rows]
    profiles = _balance(profiles, codes, np.bincount(pools), reference.basis[columns].T)
    placer = sparse.csr_array((np.ones(len(rows)), (rows, pools)), (expression.shape[0], len(profiles)))
    stays_sparse = not small or (expression.is_sparse and expression.samples is None)
    return expression.wrap(placer @ (sparse.csr_array(profiles) if stays_sparse else profiles), names)


def _looks_uneven(profiles: np.ndarray, codes: np.ndarray) -> bool:
    totals, whole = row_summary(profiles).T
    return needs_common_depth(totals, whole, codes, profiles.shape[1])


def _balance(profiles: np.ndarray, codes: np.ndarray, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Scale rows and genes in turn, until each type's rows have one total and the wanted mean."""
    wanted = means[codes]
    gaps = np.isnan(profiles) | ~(np.nansum(profiles * wanted, axis=1, keepdims=True) > 0)
    profiles = np.where(gaps, wanted, profiles)
    for _ in range(_ROUNDS):
        profiles *= _ratio(wanted.sum(axis=1), profiles.sum(axis=1))[:, None]
        profiles *= _ratio(means, mean_by_type(profiles, codes, len(means), weights))[codes]
    if _looks_uneven(profiles, codes):  # zeros can make the two aims clash, and means can be whole numbers
        return wanted * (1 + 1e-12)
    return profiles


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.ones_like(top), where=bottom > 0)

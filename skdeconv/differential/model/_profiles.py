"""Each type's expression, as the findings imply it."""

import numpy as np

from skdeconv.differential.model._mixture import closed
from skdeconv.differential.model._placement import Placement

_LEAST_LEFT = 0.02  # of a type's expression, however far the gene falls


def per_cell(parts: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """The tested units' expression, from all units' parts of the bulk. The others' is spread evenly."""
    tested, rest = np.split(parts, [fractions.size], axis=1)
    return tested / fractions + rest.sum(axis=1, keepdims=True) / fractions.sum()


def split_by_side(found: Placement, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's part of a gene in the controls and in the cases, at the usual composition."""
    size = np.abs(shift)[:, None]
    gained = -np.expm1(-size)
    # The fitted shares lie midway between those of the lower side and of the higher.
    low = closed(np.maximum((2 * found.shares - gained * found.portion) / (2 - gained), found.shares / 3))
    low, high = np.exp(-size / 2) * low, np.exp(-size / 2) * (low + found.portion * np.expm1(size))
    return np.where(shift[:, None] > 0, low, high), np.where(shift[:, None] > 0, high, low)


def mixing_back(
    steady: np.ndarray, moving: np.ndarray, fractions: np.ndarray, bulk: np.ndarray
) -> np.ndarray:
    """A group's profiles, which its ``fractions`` mix into its ``bulk`` up to one factor for all genes."""
    mixed = steady @ fractions
    excess = bulk / (np.median(bulk / mixed) or 1) - mixed
    profiles = np.maximum(steady + moving * (excess / (moving @ fractions))[:, None], _LEAST_LEFT * steady)
    return profiles * ((mixed + excess) / (profiles @ fractions))[:, None]

"""Each type's expression in each group, such that the fractions mix it back into that group's bulk."""

from typing import NamedTuple

import numpy as np

from skdeconv._solvers.patterns import Placement
from skdeconv.differential._fit import Scatter
from skdeconv.differential._prepare import Prepared
from skdeconv.differential._shifts import Shifts

_LEAST_LEFT = 0.02  # of a type's expression, however far the gene falls
_LEAST_ERROR = 1e-3  # of a type's expression: a large study can be sure that a change is elsewhere


class Profiles(NamedTuple):
    """Arrays of shape (n_genes, n_units), in the units of the bulk."""

    control: np.ndarray
    case: np.ndarray
    se: np.ndarray


def split_bulk(
    data: Prepared,
    scatter: Scatter,
    shifts: Shifts,
    placement: Placement,
    units: np.ndarray,
    fractions: np.ndarray,
) -> Profiles:
    """Split each group's bulk by the types' shares of a gene, and the difference by where it changed.

    ``units`` is a mask of (n_units, n_sources). ``fractions`` is (2, n_units): the mean fractions that are
    reported for the controls and for the cases.
    """
    samples = data.samples
    groups, usual = samples.groups, np.maximum(fractions.mean(axis=0), 1e-9)
    rest = ~units.any(axis=0)

    def per_cell(parts: np.ndarray) -> np.ndarray:
        """What no unit holds is spread evenly over all."""
        return parts @ units.T / usual + parts[:, rest].sum(axis=1, keepdims=True) / usual.sum()

    steady = per_cell(scatter.shares.mean(axis=1))
    moving = per_cell(placement.portion)
    mixed, moved = fractions @ steady.T, fractions @ moving.T
    bulk = np.maximum(scatter.means.T, 1e-6)
    # Depth is arbitrary, and cells differ in their RNA: scale the groups so that the typical gene agrees.
    shift = shifts.estimate * np.diff(groups @ samples.side)
    gap = np.median(np.diff(np.log(bulk / mixed), axis=0) - shift)
    bulk *= np.exp([[gap / 2], [-gap / 2]])

    # Solve bulk = level * mixed + change * position * moved, in both groups, for the level and the change.
    positions = np.array([[0], [1]]) - data.genes.origin
    moved *= positions
    determinant = mixed[0] * moved[1] - mixed[1] * moved[0]
    level = (bulk[0] * moved[1] - bulk[1] * moved[0]) / determinant
    change = (bulk[1] * mixed[0] - bulk[0] * mixed[1]) / determinant
    sides = []
    for position, own_bulk, own_fractions in zip(positions, bulk, fractions, strict=True):
        profile = level[:, None] * steady + (position * change)[:, None] * moving
        profile = np.maximum(profile, _LEAST_LEFT * steady * bulk.min(axis=0)[:, None])
        sides.append(profile * (own_bulk / (profile @ own_fractions))[:, None])
    control, case = sides

    # The error has three parts: the size of the change, its place, and the gap between means and model.
    misfit = np.log((case @ usual) / (control @ usual)) - shift
    size = (shifts.se**2 + misfit**2) * bulk.prod(axis=0)
    place = placement.portion_variance @ units.T / usual**2
    place += (placement.portion[:, rest].sum(axis=1, keepdims=True) / usual.sum()) ** 2
    se = np.sqrt(size[:, None] * moving**2 + change[:, None] ** 2 * place + _LEAST_ERROR**2 * control * case)
    return Profiles(*(values * data.level[:, None] for values in (control, case, se)))

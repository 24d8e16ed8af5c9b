"""A basis with an open remainder: the cells, such as malignant ones, whose profile cannot be known.

The remainder is fitted like any type, with the mean of some examples as its profile. What keeps it open is
the choice of genes. The other types are read from markers that no example expresses, and the sample's total
from genes that are steady in all examples. The remainder is then what the types leave of that total.
"""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv.basis._basis import Basis
from skdeconv.basis._markers import choose_even, place_in_group, typical_level
from skdeconv.basis._reference import Reference, mean_by_type
from skdeconv.basis._studies import Disagreement
from skdeconv.exceptions import GeneError, InputError

REMAINDER = "Other"
LEAST_REMAINDER = 0.25  # share of the RNA; samples that have none are fitted with up to this much

_MINOR_SHARE = 0.01  # of the RNA; genes are ranked by how well they measure a type that is this rare
_UNSEEN_VARIANCE = 4.0  # a new sample's remainder departs twice as far as the examples do
_LEAST_VARIANCE = 0.09  # of a gene's log, on any platform
_FLOOR = 0.05  # of the typical gene; it keeps barely expressed genes from passing for precise markers
_LEAST_LEAD = 4  # times the remainder's level, for a marker
_CLEAN_EXAMPLES = 0.25  # quantile of the examples that gives the remainder's level of a type's marker
_SILENT = 0.05  # of the typical gene
_STEADY_PER_MARKER = 2  # the remainder gets this many steady genes for each marker that a type gets
_RANKED_PER_CHOSEN = 2  # the others are reserves
_FEWEST_GENES = 500  # a shorter table is one of markers, and has no steady genes


def merge_remainder(reference: Reference, labels: list[Any]) -> Reference:
    """The reference with the types in ``labels`` as one, the last. Each of them weighs the same in it."""
    named = pd.Index(labels)
    merged = reference.types.isin(named)
    if not named.isin(reference.types).all() or merged.all():
        raise InputError(
            f"The remainder's labels {listing(named)} must be among the labels "
            f"{listing(reference.types, 40)}, and leave a cell type."
        )
    if REMAINDER in reference.types[~merged]:
        raise InputError(f"The remainder is called {REMAINDER!r}. Add that label to it, or rename the type.")
    if len(reference.table) < _FEWEST_GENES:
        raise GeneError(
            f"A remainder is measured by steadily expressed genes, which a reference of only "
            f"{len(reference.table):,} genes lacks. Give all genes, unfiltered."
        )
    codes = np.where(merged, (~merged).sum(), (~merged).cumsum() - 1)
    result = copy(reference)
    result.types = pd.Index([*reference.types[~merged], REMAINDER])
    result.codes = codes[reference.codes]
    result.means = np.stack([mean_by_type(study, codes, len(result.types)) for study in reference.means])
    table = mean_by_type(reference.table.to_numpy().T, codes, len(result.types))
    result.table = pd.DataFrame(table.T, reference.table.index, result.types)
    if reference.rna_per_cell is not None:
        sizes = reference.rna_per_cell.groupby(codes).mean()
        result.rna_per_cell = sizes.set_axis(result.types)
    return result


def opened(basis: Basis, reference: Reference, examples: pd.DataFrame, n_markers: int) -> Basis:
    """The basis of a merged reference, with genes and weights that do not rely on the remainder's profile.

    ``examples`` is genes x the labels that were merged.
    """
    if REMAINDER in basis.compartments:
        raise InputError(
            f"The remainder, {REMAINDER!r}, is counted among the cells and cannot be a compartment."
        )
    H, genes = basis.profiles.to_numpy(), basis.profiles.index
    kept = reference.table.index.isin(genes)
    eligible = reference.well_measured(kept)[kept]
    departures = reference.profiles[:, kept] - H.T[reference.codes]
    variances = np.nan_to_num(mean_by_type(departures**2, reference.codes, H.shape[1]).T)
    variances[:, -1] *= _UNSEEN_VARIANCE

    # The studies' remainders are different cells, so only the other types show how platforms differ.
    studies = None
    platform_variance = np.full(len(H), _LEAST_VARIANCE)
    if len(reference.means) > 1:
        studies = Disagreement(reference.means[:, :-1][..., kept], H[:, :-1])
        platform_variance += studies.variance
    ranking = _rank(basis.profiles, variances, platform_variance, eligible, n_markers)

    # Stray RNA from the other types adds to their markers in the examples, so the cleaner examples count.
    profiles = basis.profiles.copy()
    of_types = ranking.index[ranking["group"] < H.shape[1] - 1]
    profiles.loc[of_types, REMAINDER] = examples.loc[of_types].quantile(_CLEAN_EXAMPLES, axis=1)

    markers = genes.isin(ranking.index[ranking["chosen"]])
    silent = H.max(axis=1) < _SILENT * typical_level(H)
    controls = [choose_even(H, eligible & ~markers & (H[:, -1] > 0)), silent & ~markers]
    roles = pd.Series(np.select(controls, ["even", "silent"], ""), genes, dtype=object)
    directions = np.empty((len(H), 0)) if studies is None else studies.directions(markers)
    return replace(
        basis,
        profiles=profiles,
        ranking=ranking,
        roles=roles[roles != ""],
        directions=pd.DataFrame(directions, genes)[genes.isin(ranking.index)],
        parents={child: parent for child, parent in basis.parents.items() if child != REMAINDER},
        remainder=REMAINDER,
        parenchyma={(REMAINDER,): LEAST_REMAINDER},
    )


def _rank(
    profiles: pd.DataFrame,
    variances: np.ndarray,
    platform_variance: np.ndarray,
    eligible: np.ndarray,
    n_markers: int,
) -> pd.DataFrame:
    """`Basis.ranking`: the genes that measure each type best in a sample that is mostly remainder.

    A gene's weight is the precision of its log in that sample, where each type departs from its profile by
    its ``variances``. It measures a type as well as that weight times the square of the type's part in it.
    """
    H, remainder = profiles.to_numpy(), profiles.shape[1] - 1
    minor = min(_MINOR_SHARE, 0.5 / remainder)
    shares = np.append(np.full(remainder, minor), 1 - minor * remainder)
    mixed = H @ shares + _FLOOR * typical_level(H)
    weight = 1 / (platform_variance + variances @ shares**2 / mixed**2)
    information = (H * shares / mixed[:, None]) ** 2 * weight[:, None]

    group = np.where(H.max(axis=1) > _LEAST_LEAD * H[:, remainder], H.argmax(axis=1), remainder)
    score = np.where(eligible, information[np.arange(len(H)), group], np.nan)
    place = place_in_group(score, group)
    quota = np.where(group == remainder, _STEADY_PER_MARKER * n_markers, n_markers)
    table = {"group": group, "weight": weight, "chosen": place <= quota, "place": place}
    ranking = pd.DataFrame(table, profiles.index)[place <= _RANKED_PER_CHOSEN * quota]
    ranking["weight"] /= ranking["weight"][ranking["chosen"]].mean()
    return ranking.sort_index().sort_values(["group", "place"]).drop(columns="place")

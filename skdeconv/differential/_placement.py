"""In which types each gene changed, how sure that is, and how large a change could have been placed."""

from functools import partial

import numpy as np

from skdeconv._solvers.guards import NEGLIGIBLE
from skdeconv._solvers.patterns import Evidence, Patterns, Placement, learn_weights, place
from skdeconv.differential._blocks import in_blocks
from skdeconv.differential._shifts import Shifts

_MOST_TEACHERS = 4000  # the genes from which the patterns' weights are learned
_CONFOUNDED = 0.3  # the part of what the genes share that may go with any one fraction
_WITH_BASIS = 0.3  # how much of that counts where a basis's shares are a check on the slopes
# How far the patterns' weights keep to their prior: in any case, and for genes that are wholly dependent.
_CAUTION, _DEPENDENT_CAUTION = 0.005, 8.0
_OWN_ERROR = 0.2  # no call is made at an FDR below this share of its own chance of being wrong
_ERRORS_TO_PLACE = 2.5  # by which a change must stand apart from one in the most similar type


def place_genes(
    evidence: Evidence,
    shifts: Shifts,
    dependence: float,
    patterns: Patterns,
    known: np.ndarray,
    n_jobs: int | None,
) -> Placement:
    """Place the genes that the basis has, and those that it lacks, each under weights of their own."""
    order, blocks = [], []
    for in_basis in np.unique(known):
        genes = np.flatnonzero(known == in_basis)
        t = np.abs(shifts.estimate / shifts.se)[genes]
        # The sickest patients may also be the richest in some type. No number of samples averages that away,
        # and it misleads every gene alike, so it limits both a gene's own evidence and what the genes teach.
        doubt = _WITH_BASIS * dependence if in_basis else dependence
        part = evidence.take(genes).with_slopes(1 / (1 + _CONFOUNDED * doubt * t**2))
        teachers = part.take(np.argsort(t)[:: genes.size // _MOST_TEACHERS + 1])
        weights = learn_weights(teachers, patterns, _CAUTION + _DEPENDENT_CAUTION * dependence**2)
        work = partial(place, patterns=patterns, weights=weights, trusted=bool(in_basis))
        blocks += in_blocks(work, part.take, genes.size, weights.size, n_jobs)
        order.append(genes)
    back = np.argsort(np.concatenate(order))
    return Placement(*(np.concatenate(field)[back] for field in zip(*blocks, strict=True)))


def false_discovery_rates(errors: np.ndarray) -> np.ndarray:
    """For each call, the mean chance of error of the calls that are at least as sure, along the last axis."""
    order = np.argsort(errors)
    ordered = np.take_along_axis(errors, order, axis=-1).clip(0, 1)
    rates = np.maximum(ordered.cumsum(axis=-1) / np.arange(1, errors.shape[-1] + 1), _OWN_ERROR * ordered)
    # Calls that are equally sure are made together.
    last = np.diff(ordered, append=np.inf) > 0
    rates = np.minimum.accumulate(np.where(last, rates, 1)[..., ::-1], axis=-1)[..., ::-1]
    np.put_along_axis(ordered, order, rates, axis=-1)
    return ordered


def detectable_folds(
    evidence: Evidence, shifts: Shifts, patterns: Patterns, known: np.ndarray, errors_to_detect: float
) -> np.ndarray:
    """(n_genes, n_units): the rise in each unit that would stand out from the noise, and from other units."""
    units = patterns.units.astype(float)
    shares = np.maximum(evidence.shares @ units.T, 1e-9)
    information = units @ evidence.information @ units.T
    own = np.maximum(information.diagonal(axis1=1, axis2=2), NEGLIGIBLE)
    alike = information**2 / own[:, None] * (1 - np.eye(len(units)))
    distinct = np.maximum(own - alike.max(axis=2), NEGLIGIBLE)
    to_place = np.where(known[:, None] & (shares > 0.5), 0, _ERRORS_TO_PLACE * shares / np.sqrt(distinct))
    needed = np.maximum(errors_to_detect * shifts.se[:, None], to_place)
    return 1 + np.expm1(np.minimum(needed, 50)) / shares

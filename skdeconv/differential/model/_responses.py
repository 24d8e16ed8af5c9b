"""How strongly each sample responds, and what that says of the changed genes as a whole.

A sample's response is how far it goes beyond its group in all the changed genes, with the groups 1 apart.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from skdeconv._solvers.guards import NEGLIGIBLE, TINY
from skdeconv._solvers.linear import LinearModel
from skdeconv.differential.model._changes import GeneFit
from skdeconv.differential.model._mixture import closed

_CLEAR = 4.0  # the t of a clear change
_UNKNOWN_CELL = 0.15  # the excess of one direction times the responses' variance, at even odds
_MOST_EXCESS = 12
_MATERIAL, _STRAY = 0.02, 0.55  # a change in a share of the RNA; correlation times separation at even odds


class Responses(NamedTuple):
    """What the responses say.

    Attributes
    ----------
    uneven : float
        Their variance, beyond what chance and the given types' fractions account for.
    unknown_cell : ndarray of shape (n_genes,)
        The chance that a gene's change is only more of a cell that the basis lacks.
    stray_source : float
        The chance that the changes are only more of a source that was not given, and has a wrong profile.
    """

    uneven: float
    unknown_cell: np.ndarray
    stray_source: float


def judge_responses(
    fit: GeneFit, contrast: int, changed: np.ndarray, residuals: np.ndarray, given: np.ndarray
) -> Responses:
    """``residuals`` are those of the ``changed`` genes, and ``given`` is the given types x the sources."""
    model, influence = fit.model, fit.model.influence[contrast]
    shift = fit.beyond.estimate[changed, contrast]
    weights = shift / fit.sampling[changed, contrast]
    responses = weights @ residuals / (weights @ shift)
    by_chance = 1 / (influence @ influence * (weights @ shift))
    shares, given = closed(fit.amounts[:, :-1]), given[:, :-1]
    unpredicted = _unpredicted(model, influence, responses, shares @ given.T, fit.noise[changed])
    spread, uneven = (max(variance - by_chance, 0) for variance in (responses.var(), unpredicted))
    return Responses(
        uneven,
        _unknown_cell(fit.beyond.t[:, contrast], min(spread, uneven)),
        _stray_source(model, influence, responses, shares[:, ~given.any(axis=0)]),
    )


def _unpredicted(
    model: LinearModel, influence: np.ndarray, responses: np.ndarray, amounts: np.ndarray, noise: np.ndarray
) -> float:
    """The mean squared error of each response, as the design and the amounts predict it from the others."""
    between_subjects = np.ptp(model.strata(influence)[0]) < np.ptp(influence) / 2
    noise = noise.mean(axis=0, keepdims=True)
    rows = np.vstack([responses, model.design.T, amounts.T, influence * amounts.T])
    responses, *columns = model.whiten(rows[None], noise / noise[0, int(between_subjects)])[0]
    span = orth(np.transpose(columns), 1e-9)
    # A sample that the columns fit exactly cannot be predicted, and counts as 1.
    left = np.maximum(1 - (span**2).sum(axis=1), 1e-3)
    squares = ((responses - span @ (span.T @ responses)) ** 2 + 1e-6) / left**2
    return float(np.average(squares, weights=influence**2))


def _unknown_cell(t: np.ndarray, variance: float) -> np.ndarray:
    """The genes of such a cell go one way, and vary together."""
    n_up, n_down = (t > _CLEAR).sum(), (t < -_CLEAR).sum()
    own, other = np.where(t > 0, n_up, n_down), np.where(t > 0, n_down, n_up)
    excess = np.maximum(own - other, 0) / (other + 1 + own / _MOST_EXCESS)
    odds = (excess * variance / _UNKNOWN_CELL) ** 4
    return odds / (1 + odds)


def _stray_source(
    model: LinearModel, influence: np.ndarray, responses: np.ndarray, amounts: np.ndarray
) -> float:
    """Such a source moved, and the responses follow it."""
    within, moved = model.unexplained(amounts), influence @ amounts
    lengths = np.linalg.norm(responses) * np.linalg.norm(within, axis=0)
    correlation = np.sign(moved) * (responses @ within) / (lengths + TINY)
    apart = np.abs(moved) / (within.std(axis=0) + NEGLIGIBLE) * np.minimum(np.abs(moved) / _MATERIAL, 1)
    odds = (np.max(correlation * apart, initial=0) / _STRAY) ** 8
    return float(odds / (1 + odds))

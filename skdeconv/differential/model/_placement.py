"""In which cells a changed gene changed: in one unit alone, or in all that give it."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.special import softmax

from skdeconv._solvers.guards import NEGLIGIBLE, TINY
from skdeconv._solvers.linear import LinearModel, Solution
from skdeconv.differential.model._changes import GeneFit
from skdeconv.differential.model._mixture import Mixture, closed

_CHANGED, _POSSIBLY_CHANGED = (
    0.1,
    0.5,
)  # the FDR of the genes that teach, and of those whose slopes are fitted
_TELLING_SHARE = 0.3  # a change in all cells counts in full for a type that gives this much of the gene
_LEAST_SHARE, _LEAST_LEVEL = 0.2, 0.5  # a type gives this of a gene, or has this of the tissue's level
_DISTRUST = 2.0  # how fast uneven responses silence a gene's slopes
_UNEVEN = 0.015  # the variance of the responses at which the genes teach no more than the prior does
_CLEAR = 4.0  # the t of a clear change
_UNKNOWN_CELL = 0.15  # the excess of one direction times the responses' variance, at even odds
_MATERIAL, _STRAY = 0.02, 0.65  # a change in a share of the RNA; correlation times separation at even odds
_MOST_EXCESS = 12
_EM_STEPS, _PRIOR_GENES = 50, 1.0
_ERRORS_TO_PLACE = 2.5


class Placement(NamedTuple):
    """Arrays of shape (n_genes, n_units + 1), with the background last.

    Attributes
    ----------
    chance : ndarray
        That the gene changed in the unit, if it changed at all.
    shares : ndarray
        Of the gene, as fitted.
    portion, portion_variance : ndarray
        The part of the change that the unit is expected to hold.
    least_t : ndarray
        The t statistic that a change in the unit alone needs in order to be placed.
    """

    chance: np.ndarray
    shares: np.ndarray
    portion: np.ndarray
    portion_variance: np.ndarray
    least_t: np.ndarray


def place(fit: GeneFit, mixture: Mixture, contrast: int, fdr: np.ndarray) -> Placement:
    """Weigh, for each gene, a change in each unit alone against one in all. ``fdr`` is each gene's."""
    units = np.pad(mixture.sources.units.to_numpy(), [(0, 1), (0, 1)]).astype(float)
    units[-1, -1] = 1
    influence, known = fit.model.influence[contrast], mixture.known[:, None]
    shift, changed = fit.beyond.estimate[:, contrast], fdr <= _CHANGED
    profiles = fit.profiles.copy()
    profiles[:, -1] *= mixture.parts[:, -1] / (mixture.parts[:, -1] + fit.cohort.offset)
    shares = closed(profiles * fit.amounts.mean(axis=0)) @ units.T
    # The basis's shares do not follow the disease as fitted ones do. A type must hold its own on both sides.
    sides = closed(np.maximum([-influence, influence], 0)) @ fit.amounts
    held = np.minimum(*(closed(mixture.parts / mixture.usual * side) @ units.T for side in sides))
    held = np.where(known, held, shares)

    given = mixture.sources.n_given
    spread, uneven, stray = _responses(fit, contrast, changed, units[:given])
    evidence = np.zeros((len(held), len(units) + 1))
    evidence[:, :-1] = _slopes(fit, contrast, np.flatnonzero(fdr <= _POSSIBLY_CHANGED), units)
    evidence /= (1 + _DISTRUST * uneven * shift**2 / fit.sampling[:, contrast])[:, None]
    prior = closed(np.column_stack([held**2 + NEGLIGIBLE, np.ones(len(held))]))
    posterior = closed(prior * softmax(evidence, axis=1) + TINY)
    # A type that gives little of its genes moves them little, so small changes are then weighed apart.
    larger = np.abs(shift) > np.median(np.abs(shift[changed] if changed.any() else shift))
    for own in np.ones_like(larger), larger, ~larger:
        weights = _learn_weights(posterior[own & changed], prior[own & changed], uneven)
        posterior[own], prior[own] = closed(posterior[own] * weights), closed(prior[own] * weights)

    alone, broad = posterior[:, :-1], posterior[:, -1:]
    able = ~known | (held >= np.minimum(_LEAST_SHARE, _LEAST_LEVEL * (sides @ units.T).max(axis=0)))
    chance = able * (alone + broad * known * np.minimum(held / _TELLING_SHARE, 1))
    chance[:, :given] /= 1 + stray
    foreign = _unknown_cell(shift / np.sqrt(fit.beyond.variance[:, contrast]), min(spread, uneven))[:, None]
    portion, square = ((1 - foreign) * (alone + broad * shares**power) for power in (1, 2))
    for moment in portion, square:
        moment[:, -1:] += foreign
    portion = np.maximum(portion, 1e-6 * shares)  # a large study can be sure that a change is elsewhere

    amounts = np.log(fit.amounts @ units.T)
    contrasting = (amounts - fit.model.design @ np.linalg.lstsq(fit.model.design, amounts)[0]).var(axis=0)
    room = np.maximum(contrasting / _ERRORS_TO_PLACE**2 - _DISTRUST * uneven, NEGLIGIBLE)
    least_t = np.where(known & (held >= _TELLING_SHARE), 0, np.where(able, room, NEGLIGIBLE) ** -0.5)
    return Placement((1 - foreign) * chance, shares, portion, np.maximum(square - portion**2, 0), least_t)


def _responses(
    fit: GeneFit, contrast: int, changed: np.ndarray, given: np.ndarray
) -> tuple[float, float, float]:
    """How much the samples' sizes of response vary, and how much beyond what the ``given`` types predict.

    A sample's response is how far it goes beyond its group in all the changed genes, with the groups 1 apart.
    The last figure is the odds that it is only more of a source that was not given.
    """
    if not changed.any():
        return 0.0, 0.0, 0.0
    model, amounts = fit.model, fit.amounts @ given.T
    influence, shift, variance = (
        model.influence[contrast],
        fit.beyond.estimate[changed, contrast],
        fit.sampling[changed, contrast],
    )
    weights = shift / variance
    responses = weights @ fit.residuals[changed] / (weights @ shift)
    stray = _stray_source(model, influence, responses, fit.amounts[:, :-1][:, ~given[:, :-1].any(axis=0)])
    rows = np.vstack([responses, model.design.T, amounts.T, influence * amounts.T])[None]
    noise = fit.noise[changed].mean(axis=0, keepdims=True)
    noise /= noise[
        0, int(np.ptp(model.strata(influence)[0]) < np.ptp(influence) / 2)
    ]  # within subjects, or between
    responses, *columns = model.whiten(rows, noise, np.ones((1, influence.size), dtype=bool))[0]
    span = orth(np.transpose(columns), 1e-9)
    # Each sample is predicted from the others. One that the columns fit exactly counts as 1.
    left = np.maximum(1 - (span**2).sum(axis=1), 1e-3)
    missed = closed(influence**2) @ (((responses - span @ (span.T @ responses)) ** 2 + 1e-6) / left**2)
    by_chance = 1 / (influence @ influence * (weights @ shift))
    return max(responses.var() - by_chance, 0), max(missed - by_chance, 0), stray


def _stray_source(
    model: LinearModel, influence: np.ndarray, responses: np.ndarray, amounts: np.ndarray
) -> float:
    """The odds that the changes come from a source with a wrong profile: it moved, and they follow it."""
    within, moved = amounts - model.design @ np.linalg.lstsq(model.design, amounts)[0], influence @ amounts
    follows = (
        np.sign(moved)
        * (responses @ within)
        / (np.linalg.norm(responses) * np.linalg.norm(within, axis=0) + TINY)
    )
    beyond_chance = np.maximum(follows - (len(within) - model.design.shape[1]) ** -0.5, 0)
    apart = np.abs(moved) / (within.std(axis=0) + NEGLIGIBLE) * np.minimum(np.abs(moved) / _MATERIAL, 1)
    return float((np.max(beyond_chance * apart, initial=0) / _STRAY) ** 8)


def _slopes(fit: GeneFit, contrast: int, genes: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The log-likelihood of a change in each unit alone, which is larger in samples that are rich in it."""
    influence, evidence = fit.model.influence[contrast], np.zeros((fit.genes.size, len(units)))
    side = influence / (influence @ influence)

    def regress(block: np.ndarray) -> Solution:
        shares = units @ fit.shares(block)
        size = 2 * np.tanh(fit.beyond.estimate[block, contrast] / 2)[:, None, None]
        return fit.regress(block, size * side * (shares / shares.mean(axis=2, keepdims=True) - 1))

    if genes.size:
        products, df = fit.solve(regress, genes).products, fit.beyond.df[genes, contrast, None]
        gain = 2 * products[:, 0, 1:] - np.einsum("gii->gi", products)[:, 1:]
        evidence[genes] = -df / 2 * np.log(np.maximum(1 - gain / df, 0.02))
    return evidence


def _learn_weights(likely: np.ndarray, prior: np.ndarray, uneven: float) -> np.ndarray:
    """By EM, how much more often than by the prior each pattern holds.

    If people respond unevenly, whichever type follows the response misleads all genes alike. The prior then
    weighs in proportion to their number.
    """
    weights, caution = (
        np.ones(prior.shape[1]),
        _PRIOR_GENES + len(prior) * (uneven / _UNEVEN) ** 4 / prior.shape[1],
    )
    for _ in range(_EM_STEPS):
        found, expected = (1 / (table @ weights) @ table for table in (likely, prior))
        weights = (weights * found + caution) / (expected + caution)
    return weights


def _unknown_cell(t: np.ndarray, spread: float) -> np.ndarray:
    """The chance that more of some unknown cell made a change: its genes go one way, and vary together."""
    n_up, n_down = (t > _CLEAR).sum(), (t < -_CLEAR).sum()
    own, other = np.where(t > 0, n_up, n_down), np.where(t > 0, n_down, n_up)
    excess = np.maximum(own - other, 0) / (other + 1 + own / _MOST_EXCESS)
    odds = (excess * spread / _UNKNOWN_CELL) ** 4
    return odds / (1 + odds)

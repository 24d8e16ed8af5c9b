"""In which cells a changed gene changed: in one unit alone, or in all that give it."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from skdeconv._solvers.guards import NEGLIGIBLE, TINY
from skdeconv._solvers.linear import Solution
from skdeconv.differential.model._changes import GeneFit
from skdeconv.differential.model._mixture import Mixture, closed
from skdeconv.differential.model._responses import Responses, judge_responses

_CHANGED = 0.1  # the FDR of the genes that teach
_POSSIBLY_CHANGED = 0.5  # that of the genes whose slopes are fitted
_BROAD = 4.0  # with a basis, the prior weight of a change in all; a unit alone has its squared share
_TELLING, _MOST_T = 1.1, 6.0  # the weight times t squared at which a unit has even odds in a broad change
_LEAST_LEVEL = 0.5  # of the tissue's level of a gene, which a type must have
_SHOWN = 0.8  # of a slope along the amounts, since their errors flatten it
_UNEVEN = 0.015  # the variance of the responses at which the genes teach no more than the prior does
_EM_STEPS = 50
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
    shift, changed, known = fit.beyond.estimate[:, contrast], fdr <= _CHANGED, mixture.known[:, None]
    shares, held = _shares(fit, mixture, contrast, units)
    slopes, responses = _slopes(fit, contrast, fdr, units, mixture.sources.n_given)

    prior = closed(np.column_stack([held**2 + NEGLIGIBLE, np.where(known, _BROAD, 1)]))
    posterior = closed(prior * softmax(np.pad(slopes, [(0, 0), (0, 1)]), axis=1) + TINY)
    # A type that gives little of its genes moves them little, so small changes are then weighed apart.
    larger = np.abs(shift) > np.median(np.abs(shift[changed] if changed.any() else shift))
    for own in np.ones_like(larger), larger, ~larger:
        weights = _learn_weights(posterior[own & changed], prior[own & changed], responses.uneven)
        posterior[own], prior[own] = closed(posterior[own] * weights), closed(prior[own] * weights)
    alone, broad = posterior[:, :-1], posterior[:, -1:]

    # A broad change may spare a unit: more likely if that gives little of the gene, or of all the RNA.
    usual = fit.amounts.mean(axis=0) @ units.T
    weight = known * held * np.sqrt(usual)
    t = np.abs(fit.beyond.t[:, [contrast]]).clip(max=_MOST_T)
    takes_part = known * expit(2 * np.log(weight * t**2 / _TELLING + TINY) + slopes)
    able = ~known | (held >= _LEAST_LEVEL * usual)
    foreign = responses.unknown_cell[:, None]
    chance = able * (1 - foreign) * (alone + broad * takes_part)
    chance[:, : mixture.sources.n_given] *= 1 - responses.stray_source

    portion, square = ((1 - foreign) * (alone + broad * shares**power) for power in (1, 2))
    for moment in portion, square:
        moment[:, -1:] += foreign
    portion = np.maximum(portion, 1e-6 * shares)  # a large study can be sure that a change is elsewhere
    least_t = _least_t(fit, units, weight, responses.uneven)
    return Placement(
        chance, shares, portion, np.maximum(square - portion**2, 0), np.where(able, least_t, np.inf)
    )


def _shares(
    fit: GeneFit, mixture: Mixture, contrast: int, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's share of each gene as fitted, and the share that it surely holds."""
    profiles, influence = fit.profiles.copy(), fit.model.influence[contrast]
    profiles[:, -1] *= mixture.parts[:, -1] / (mixture.parts[:, -1] + fit.cohort.offset)
    fitted = closed(profiles * fit.amounts.mean(axis=0)) @ units.T
    # Fitted shares can follow the disease, and the basis can be wrong. It counts on the poorer side.
    sides = closed(np.maximum([-influence, influence], 0)) @ fit.amounts
    expected = np.minimum(*(closed(mixture.parts / mixture.usual * side) @ units.T for side in sides))
    return fitted, np.where(mixture.known[:, None], np.sqrt(expected * fitted), fitted)


def _slopes(
    fit: GeneFit, contrast: int, fdr: np.ndarray, units: np.ndarray, n_given: int
) -> tuple[np.ndarray, Responses]:
    """The log-likelihood of a change in each unit alone, which is larger in samples that are rich in it.

    It is discounted if the responses are uneven, since all genes then point at whichever unit follows them.
    """
    influence, shift = fit.model.influence[contrast], fit.beyond.estimate[:, contrast]
    side, genes = influence / (influence @ influence), np.flatnonzero(fdr <= _POSSIBLY_CHANGED)
    evidence, responses = np.zeros((fdr.size, len(units))), Responses(0.0, np.zeros(fdr.size), 0.0)
    if not genes.size:
        return evidence, responses

    def regress(block: np.ndarray) -> Solution:
        shares, size = units @ fit.shares(block), 2 * np.tanh(shift[block, None, None] / 2)
        return fit.regress(block, _SHOWN * size * side * (shares / shares.mean(axis=2, keepdims=True) - 1))

    found, df = fit.solve(regress, genes), fit.beyond.df[genes, contrast, None]
    gain = 2 * found.products[:, 0, 1:] - np.einsum("gii->gi", found.products)[:, 1:]
    evidence[genes] = -df / 2 * np.log(np.maximum(1 - gain / df, 0.02))
    changed = fdr[genes] <= _CHANGED
    if changed.any():
        responses = judge_responses(fit, contrast, genes[changed], found.residuals[changed], units[:n_given])
    discount = 1 + responses.uneven * shift**2 / fit.sampling[:, contrast]
    return evidence / discount[:, None], responses


def _learn_weights(likely: np.ndarray, prior: np.ndarray, uneven: float) -> np.ndarray:
    """By EM, how much more often than by the prior each pattern holds.

    Uneven responses mislead all genes alike, so the prior then weighs in proportion to their number.
    """
    weights = np.ones(prior.shape[1])
    caution = 1 + len(prior) * (uneven / _UNEVEN) ** 4 / weights.size
    for _ in range(_EM_STEPS):
        found, expected = (1 / (table @ weights) @ table for table in (likely, prior))
        weights = (weights * found + caution) / (expected + caution)
    return weights


def _least_t(fit: GeneFit, units: np.ndarray, weight: np.ndarray, uneven: float) -> np.ndarray:
    """The t at which a change in a unit alone is placed, by its slopes or by odds of 9 from its weight."""
    contrasting = fit.model.unexplained(np.log(fit.amounts @ units.T)).var(axis=0)
    with np.errstate(divide="ignore"):
        by_slopes = np.maximum(contrasting / _ERRORS_TO_PLACE**2 - uneven, 0) ** -0.5
        by_weight = np.sqrt(3 * _TELLING / weight)
    return np.minimum(by_slopes, np.where(by_weight <= _MOST_T, by_weight, np.inf))

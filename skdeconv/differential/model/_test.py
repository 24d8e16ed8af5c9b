"""The default test from end to end, and each type's expression as its findings imply it."""

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression

from skdeconv._results import benjamini_hochberg
from skdeconv._solvers.guards import TINY
from skdeconv.differential._design import Plan
from skdeconv.differential._findings import Findings, GeneFindings, Outcome
from skdeconv.differential.model._changes import GeneFit
from skdeconv.differential.model._cohort import Cohort
from skdeconv.differential.model._mixture import Mixture, closed
from skdeconv.differential.model._placement import Placement, place

_LEAST_LEFT = 0.02  # of a type's expression, however far the gene falls
_OUT_OF_REACH = 10  # a log fold change that no gene shows
_CURVE_RATES = np.arange(100, 0, -1) / 100


def find_changes(
    plan: Plan,
    cohort: Cohort,
    mixture: Mixture,
    amounts: np.ndarray,
    fractions: np.ndarray,
    traits: np.ndarray,
    *,
    alternative: int,
    errors_to_detect: float,
    n_jobs: int | None,
) -> Outcome:
    """Test each contrast. ``fractions`` are the reported ones of the tested units."""
    members = [plan.of(group) for group in plan.groups if plan.of(group).any()]
    means = _averaged(np.array(members, dtype=float), cohort.values)
    model, merging = plan.model()
    if merging.shape[0] < merging.shape[1]:  # a mean of mixtures is the mixture at the mean amounts
        cohort.values, amounts = _averaged(merging, cohort.values), merging @ amounts
    fit = GeneFit(model, cohort, mixture, amounts, traits, n_jobs)
    tissue_p, p_values = fit.tissue.p_values()[alternative], fit.beyond.p_values()
    usual, findings, portions = np.maximum(fractions.mean(axis=0), 1e-9), [], 0

    def per_cell(parts: np.ndarray) -> np.ndarray:
        """The tested units' expression in the units of the bulk. What none of them holds is spread evenly."""
        rest = parts[:, usual.size :].sum(axis=1, keepdims=True)
        return (parts[:, : usual.size] / usual + rest / usual.sum()) * cohort.level[:, None]

    for number, contrast in enumerate(plan.contrasts):
        gene_fdr = np.stack([benjamini_hochberg(p) for p in p_values[..., number]])
        found = place(fit, mixture, number, gene_fdr[0])
        shift, se = fit.beyond.estimate[:, number], np.sqrt(fit.beyond.variance[:, number])
        chances = found.chance[:, : usual.size].T * (1 - _local_fdr(p_values[0, :, number]))
        errors = 1 - np.stack([chances, chances * (shift > 0), chances * (shift < 0)])
        fdr = np.maximum(_false_discovery_rates(errors), gene_fdr[:, None])
        calls = np.apply_along_axis(np.searchsorted, 2, np.sort(fdr), _CURVE_RATES, "right")

        sides = closed(np.maximum(np.outer([-1, 1], model.influence[number]), 0))
        middle = np.sqrt((_averaged(sides, cohort.values) + cohort.offset).prod(axis=0))[:, None]
        control, case = (per_cell(side * middle).T for side in _split(found, shift))
        spread = np.sqrt((found.portion * se[:, None]) ** 2 + found.portion_variance * shift[:, None] ** 2)
        error = (spread / (found.portion * np.abs(shift)[:, None] + TINY))[:, : usual.size].T
        needed = np.maximum(errors_to_detect, found.least_t) * se[:, None]
        per_log2 = np.log(2) * contrast.span
        genes = GeneFindings(
            fit.tissue.estimate[:, number] / per_log2,
            benjamini_hochberg(tissue_p[:, number]),
            fit.technical[:, number] / per_log2,
            shift / per_log2,
            gene_fdr[alternative],
            found.portion,
        )
        findings.append(
            Findings(
                control,
                case,
                np.abs(case - control) * error,
                np.sign(shift) / error,
                fdr[alternative],
                np.broadcast_to(_CURVE_RATES, calls.shape),
                calls,
                (1 + np.expm1(np.where(needed < _OUT_OF_REACH, needed, np.inf)) / found.shares)[
                    :, : usual.size
                ].T,
                genes,
            )
        )
        portions = portions + found.portion * (np.abs(shift)[:, None] + TINY)

    steady, moving = per_cell(found.shares), per_cell(closed(np.asarray(portions)))
    profiles = [
        _mixing_back(steady, moving, fractions[own].mean(axis=0), mean * cohort.level)
        for own, mean in zip(members, means, strict=True)
    ]
    return Outcome(findings, profiles, (fit.trends.estimate / np.log(2), fit.trends.p_values()[0]))


def _averaged(weights: np.ndarray | sparse.sparray, values: np.ndarray) -> np.ndarray:
    """A weighted mean of the measured values for each row of weights."""
    measured = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return weights @ np.where(measured, values, 0) / (weights @ measured)


def _local_fdr(p_values: np.ndarray) -> np.ndarray:
    """Each gene's own chance of being unchanged: the slope of the expected false calls over the calls."""
    distinct, which, counts = np.unique(p_values, return_inverse=True, return_counts=True)
    slopes = np.diff(distinct, prepend=0) * p_values.size / counts
    return isotonic_regression(slopes, weights=counts).x.clip(0, 1)[which]


def _false_discovery_rates(errors: np.ndarray) -> np.ndarray:
    """For each call, the mean chance of error of the calls that are at least as sure, along the last axis."""
    order = np.argsort(errors)
    ordered = np.take_along_axis(errors, order, axis=-1).clip(0, 1)
    rates = ordered.cumsum(axis=-1) / np.arange(1, errors.shape[-1] + 1)
    # Calls that are equally sure are made together.
    last = np.diff(ordered, append=np.inf) > 0
    rates = np.minimum.accumulate(np.where(last, rates, 1)[..., ::-1], axis=-1)[..., ::-1]
    np.put_along_axis(ordered, order, rates, axis=-1)
    return ordered


def _split(found: Placement, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's part of a gene in the controls and in the cases, at the usual composition."""
    size = np.abs(shift)[:, None]
    gained = -np.expm1(-size)
    # The fitted shares lie midway between those of the lower side and of the higher.
    low = closed(np.maximum((2 * found.shares - gained * found.portion) / (2 - gained), found.shares / 3))
    low, high = np.exp(-size / 2) * low, np.exp(-size / 2) * (low + found.portion * np.expm1(size))
    return np.where(shift[:, None] > 0, low, high), np.where(shift[:, None] > 0, high, low)


def _mixing_back(
    steady: np.ndarray, moving: np.ndarray, fractions: np.ndarray, bulk: np.ndarray
) -> np.ndarray:
    """A group's profiles, which its ``fractions`` mix into its ``bulk`` up to one factor for all genes."""
    mixed = steady @ fractions
    excess = bulk / (np.median(bulk / mixed) or 1) - mixed
    profiles = np.maximum(steady + moving * (excess / (moving @ fractions))[:, None], _LEAST_LEFT * steady)
    return profiles * ((mixed + excess) / (profiles @ fractions))[:, None]

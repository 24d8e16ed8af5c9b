"""The default test from end to end."""

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression

from skdeconv._results import benjamini_hochberg
from skdeconv._solvers.guards import NEGLIGIBLE, TINY
from skdeconv.differential._design import Plan
from skdeconv.differential._findings import Findings, GeneFindings, Outcome
from skdeconv.differential.model._changes import GeneFit
from skdeconv.differential.model._cohort import Cohort
from skdeconv.differential.model._mixture import Mixture, closed
from skdeconv.differential.model._placement import Placement, place
from skdeconv.differential.model._profiles import mixing_back, per_cell, split_by_side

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
    usual, findings, portions = np.maximum(fractions.mean(axis=0), NEGLIGIBLE), [], 0.0
    beyond_p, tissue_p = fit.beyond.p_values(), fit.tissue.p_values()[alternative]
    for number, contrast in enumerate(plan.contrasts):
        p_values = beyond_p[..., number]
        gene_fdr = np.stack([benjamini_hochberg(p) for p in p_values])
        found, shift = place(fit, mixture, number, gene_fdr[0]), fit.beyond.estimate[:, number]
        chances = found.chance[:, : usual.size].T * (1 - _local_fdr(p_values[0]))
        errors = 1 - np.stack([chances, chances * (shift > 0), chances * (shift < 0)])
        fdr = np.maximum(_false_discovery_rates(errors), gene_fdr[:, None])
        calls = np.apply_along_axis(np.searchsorted, 2, np.sort(fdr), _CURVE_RATES, "right")
        per_log2 = np.log(2) * contrast.span
        genes = GeneFindings(
            bulk_change=fit.tissue.estimate[:, number] / per_log2,
            bulk_fdr=benjamini_hochberg(tissue_p[:, number]),
            technical=fit.technical[:, number] / per_log2,
            change=shift / per_log2,
            fdr=gene_fdr[alternative],
            portion=found.portion,
        )
        findings.append(
            Findings(
                *_effects(fit, found, number, usual),
                fdr=fdr[alternative],
                curve_fdr=np.broadcast_to(_CURVE_RATES, calls.shape),
                curve_calls=calls,
                detectable_fold=_detectable_folds(fit, found, number, errors_to_detect)[: usual.size],
                genes=genes,
            )
        )
        portions = portions + found.portion * (np.abs(shift)[:, None] + TINY)

    steady, moving = (per_cell(closed(np.asarray(parts)), usual) for parts in (found.shares, portions))
    profiles = [
        mixing_back(steady, moving, fractions[own].mean(axis=0), mean) * cohort.level[:, None]
        for own, mean in zip(members, means, strict=True)
    ]
    return Outcome(findings, profiles, (fit.trends.estimate / np.log(2), fit.trends.p_values()[0]))


def _effects(
    fit: GeneFit, found: Placement, contrast: int, usual: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each tested unit's expression in the controls and the cases, the error of the difference, and its t."""
    cohort, shift = fit.cohort, fit.beyond.estimate[:, contrast]
    sides = np.maximum(np.outer([-1, 1], fit.model.influence[contrast]), 0)
    middle = np.sqrt((_averaged(sides, cohort.values) + cohort.offset).prod(axis=0)) * cohort.level
    control, case = (per_cell(parts, usual).T * middle for parts in split_by_side(found, shift))
    # The error is that of the gene's shift, and that of how much of it the unit holds.
    variance = found.portion.T**2 * fit.beyond.variance[:, contrast] + found.portion_variance.T * shift**2
    relative = (np.sqrt(variance) / (found.portion.T * np.abs(shift) + TINY))[: usual.size]
    return control, case, np.abs(case - control) * relative, np.sign(shift) / relative


def _detectable_folds(fit: GeneFit, found: Placement, contrast: int, errors_to_detect: float) -> np.ndarray:
    """For each unit and gene, the fold change in that unit alone which would be found and placed."""
    needed = np.maximum(errors_to_detect, found.least_t.T) * np.sqrt(fit.beyond.variance[:, contrast])
    return 1 + np.expm1(np.where(needed < _OUT_OF_REACH, needed, np.inf)) / found.shares.T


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

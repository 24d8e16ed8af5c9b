"""The default test: learn the samples, test each gene beyond composition, and find where it changed."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from skdeconv._progress import tracked
from skdeconv._solvers.latent import FIRST_VARIANCE, learn_samples
from skdeconv._solvers.mixture import Fits, Genes, Samples, fit_genes, group_weights, mean_shares
from skdeconv._solvers.patterns import Evidence, Patterns, Placement, learn_weights, place
from skdeconv.differential._design import Contrast
from skdeconv.differential._findings import ALTERNATIVES, Findings, GeneFindings
from skdeconv.differential._prepare import Prepared, prepare
from skdeconv.differential._profiles import split_bulk
from skdeconv.differential._shifts import (
    Shifts,
    log_offsets,
    noise_variances,
    null_variances,
    tissue_fit,
    tissue_shifts,
    unevenness,
    with_offsets,
)
from skdeconv.differential._sources import Sources
from skdeconv.exceptions import DataWarning

_FEWEST_GENES, _GENES_FOR_A_TYPE = 50, 5  # from which to correct the fractions
_STEPS = 4
_VALUES_IN_A_BLOCK = 2**18
_MOST_TEACHERS = 4000  # the genes from which the patterns' weights are learned
_CONFOUNDED = 0.3  # the part of an uneven response that may go with any one fraction
# How far the patterns' weights keep to their prior: if learned from shifts, from slopes, and per unevenness.
_SHIFTS_CAUTION, _SLOPES_CAUTION, _UNEVEN_CAUTION = 0.1, 0.01, 3.0
_OWN_ERROR = 0.2  # no call is made at an FDR below this share of its own chance of being wrong
_ERRORS_TO_PLACE = 2.5
_CURVE_RATES = np.arange(100, 0, -1) / 100


def find_by_bayes(
    X: np.ndarray,
    sources: Sources,
    fractions: np.ndarray,
    contrast: Contrast,
    *,
    alternative: str,
    errors_to_detect: float,
    n_jobs: int | None,
) -> Findings:
    """Test expression X (n_samples, n_genes), which may hold NaN.

    ``fractions`` (n_samples, n_units) are those that are reported, with which the profiles must agree.
    """
    data = prepare(X, sources, contrast)
    tissue = _test_tissue(data, n_jobs)
    data, fits = _fit(data, sources, n_jobs)
    shifts, evidence = _test_beyond_composition(fits, data)
    patterns = sources.patterns()
    placement = _place(evidence, shifts, unevenness(fits, shifts, data), patterns, data, n_jobs)

    groups = group_weights(contrast.side)
    profiles = split_bulk(data, fits, shifts, placement, patterns.units, groups @ fractions)
    effect = profiles.case - profiles.control
    # A call must hold in the plain means as well as in the model.
    rise, fall = (placement.rise * (effect > 0)).T, (placement.fall * (effect < 0)).T
    errors = 1 - np.stack([rise + fall, rise, fall])
    gene_fdr = np.stack([shifts.fdr(name) for name in ALTERNATIVES])
    fdr = np.maximum(_false_discovery_rates(errors), gene_fdr[:, None])
    calls = np.apply_along_axis(np.searchsorted, 2, np.sort(fdr), _CURVE_RATES, "right")

    chosen = ALTERNATIVES.index(alternative)
    folds = _detectable_folds(evidence, shifts, patterns, data.known, errors_to_detect)
    per_log2 = np.log(2) * contrast.step
    return Findings(
        control=profiles.control.T,
        case=profiles.case.T,
        se=profiles.se.T,
        statistic=(effect / profiles.se).T,
        fdr=fdr[chosen],
        curve_fdr=np.broadcast_to(_CURVE_RATES, calls.shape),
        curve_calls=calls,
        detectable_fold=folds.T,
        span=float(np.diff(groups @ contrast.side)[0]) * contrast.step,
        genes=GeneFindings(
            tissue.estimate / per_log2,
            tissue.fdr(alternative),
            with_offsets(shifts.estimate, log_offsets(data)) / per_log2,
            shifts.se / per_log2,
            gene_fdr[chosen],
            placement.portion,
        ),
    )


def _in_blocks(
    work: Callable[..., Any], take: Callable[[slice], Any], n_genes: int, width: int, n_jobs: int | None
) -> list[Any]:
    """``work`` on blocks of genes, each of which needs arrays of about ``width`` values."""
    size = max(_VALUES_IN_A_BLOCK // width, 8)
    starts = range(0, n_genes, size)
    tasks = (delayed(work)(take(slice(start, start + size))) for start in starts)
    return list(
        tracked(
            Parallel(n_jobs, prefer="threads", return_as="generator")(tasks), len(starts), "blocks of genes"
        )
    )


def _test_tissue(data: Prepared, n_jobs: int | None) -> Shifts:
    samples, offsets = data.samples, log_offsets(data)

    def take(genes: slice) -> np.ndarray:
        return data.genes.values[genes] / samples.depth + offsets[genes, None]

    width = samples.side.size * (samples.covariates.shape[1] + 2)
    blocks = _in_blocks(partial(tissue_fit, samples=samples), take, data.level.size, width, n_jobs)
    return tissue_shifts(np.hstack(blocks), data.level, samples)


def _fit(data: Prepared, sources: Sources, n_jobs: int | None) -> tuple[Prepared, Fits]:
    """Correct the samples from the guide genes, and fit all genes to them."""

    def fit(genes: Genes, samples: Samples, typical_variance: float, n_steps: int) -> Fits:
        work = partial(fit_genes, samples=samples, typical_variance=typical_variance, n_steps=n_steps)
        n_columns = 2 * genes.prior.shape[1] + samples.covariates.shape[1]
        width = n_columns * max(samples.side.size, n_columns)
        blocks = _in_blocks(work, genes.take, len(genes.values), width, n_jobs)
        return Fits(*map(np.concatenate, zip(*blocks, strict=True)))

    samples, typical = data.samples, FIRST_VARIANCE
    needed = max(_FEWEST_GENES, _GENES_FOR_A_TYPE * sources.given.sum())
    if data.guides.size >= needed:
        samples, typical = learn_samples(
            data.genes.take(data.guides), samples, sources.doubt, data.markers, fit
        )
    else:
        cause = (
            f"Only {data.guides.size} genes are well expressed, and {needed} are needed to correct the "
            "fractions, so they are taken as exact. Give all the genes that were measured."
        )
        warnings.warn(DataWarning(cause), stacklevel=5)
    return replace(data, samples=samples), fit(data.genes, samples, typical, _STEPS)


def _test_beyond_composition(fits: Fits, data: Prepared) -> tuple[Shifts, Evidence]:
    """Each gene's shift, and the evidence on its sources with a negligible shift integrated out."""
    samples = data.samples
    noise, df = noise_variances(fits, data)
    null = null_variances(fits, noise, data)
    shift, spread = fits.shift()
    shifts = Shifts(shift, np.sqrt(spread * noise + null), df)

    information, score = fits.information / noise[:, None, None], fits.score / noise[:, None]
    towards = information.sum(axis=2)
    removed = towards * (null / (1 + null * towards.sum(axis=1)))[:, None]
    origin = data.genes.origin
    controls, cases = (mean_shares(fits.profile, samples.amounts, weights) for weights in samples.groups)
    evidence = Evidence(
        information=information - removed[:, :, None] * towards[:, None],
        score=score - removed * score.sum(axis=1, keepdims=True),
        df=df,
        origin=origin,
        shares=np.where(origin[:, None], controls, cases),
        profile_covariance=fits.profile_covariance,
        expressed=data.expressed,
        unexplained=data.unexplained,
    )
    return shifts, evidence


def _place(
    evidence: Evidence, shifts: Shifts, uneven: float, patterns: Patterns, data: Prepared, n_jobs: int | None
) -> Placement:
    """Place the genes that the basis has, and those that it lacks, each under weights of their own."""
    # The sickest patients may also be the richest in some type. No number of samples averages that away, and
    # it misleads every gene alike, so it limits both a gene's own evidence and what the genes teach together.
    evidence = evidence.with_slopes(1 / (1 + _CONFOUNDED * uneven * (shifts.estimate / shifts.se) ** 2))
    order, blocks = [], []
    for known in np.unique(data.known):
        genes = np.flatnonzero(data.known == known)
        part = evidence.take(genes)
        by_size = np.argsort(np.abs(shifts.estimate / shifts.se)[genes])
        teachers = part.take(by_size[:: genes.size // _MOST_TEACHERS + 1])
        # With a basis, the shares of the genes that moved say which types changed, whatever the slopes say.
        caution = (_SHIFTS_CAUTION if known else _SLOPES_CAUTION) + _UNEVEN_CAUTION * uneven
        weights = learn_weights(teachers.with_slopes(0.0) if known else teachers, patterns, caution)
        work = partial(place, patterns=patterns, weights=weights, trusted=bool(known))
        blocks += _in_blocks(work, part.take, genes.size, weights.size, n_jobs)
        order.append(genes)
    back = np.argsort(np.concatenate(order))
    return Placement(*(np.concatenate(field)[back] for field in zip(*blocks, strict=True)))


def _false_discovery_rates(errors: np.ndarray) -> np.ndarray:
    """For each call, the mean chance of error of the calls that are at least as sure, along the last axis."""
    order = np.argsort(errors)
    ordered = np.take_along_axis(errors, order, axis=-1).clip(0, 1)
    rates = np.maximum(ordered.cumsum(axis=-1) / np.arange(1, errors.shape[-1] + 1), _OWN_ERROR * ordered)
    # Calls that are equally sure are made together.
    last = np.diff(ordered, append=np.inf) > 0
    rates = np.minimum.accumulate(np.where(last, rates, 1)[..., ::-1], axis=-1)[..., ::-1]
    np.put_along_axis(ordered, order, rates, axis=-1)
    return ordered


def _detectable_folds(
    evidence: Evidence, shifts: Shifts, patterns: Patterns, known: np.ndarray, errors_to_detect: float
) -> np.ndarray:
    """(n_genes, n_units): the rise in each unit that would stand out from the noise, and from other units."""
    units = patterns.units.astype(float)
    shares = np.maximum(evidence.shares @ units.T, 1e-9)
    information = units @ evidence.information @ units.T
    own = np.maximum(information.diagonal(axis1=1, axis2=2), 1e-12)
    alike = information**2 / own[:, None] * (1 - np.eye(len(units)))
    distinct = np.maximum(own - alike.max(axis=2), 1e-12)
    to_place = np.where(known[:, None] & (shares > 0.5), 0, _ERRORS_TO_PLACE * shares / np.sqrt(distinct))
    needed = np.maximum(errors_to_detect * shifts.se[:, None], to_place)
    return 1 + np.expm1(np.minimum(needed, 50)) / shares

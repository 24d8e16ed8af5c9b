"""The default test: learn the samples, test each gene beyond composition, and find where it changed."""

from functools import partial

import numpy as np

from skdeconv._solvers.mixture import Fits, group_weights, mean_shares
from skdeconv._solvers.patterns import Evidence, Patterns, Placement, learn_weights, place
from skdeconv.differential._blocks import in_blocks
from skdeconv.differential._design import Contrast
from skdeconv.differential._findings import ALTERNATIVES, Findings, GeneFindings
from skdeconv.differential._fit import Scatter, fit_all
from skdeconv.differential._prepare import Prepared, prepare
from skdeconv.differential._profiles import split_bulk
from skdeconv.differential._shifts import (
    Shifts,
    log_offsets,
    noise_variances,
    null_variances,
    tissue_fit,
    tissue_shifts,
    with_offsets,
)
from skdeconv.differential._sources import Sources

_MOST_TEACHERS = 4000  # the genes from which the patterns' weights are learned
_CONFOUNDED = 0.3  # the part of what the genes share that may go with any one fraction
# How far the patterns' weights keep to their prior: in any case, and for genes that are wholly dependent.
_CAUTION, _DEPENDENT_CAUTION = 0.005, 8.0
_WITH_BASIS = 0.3  # how much of that counts where a basis's shares are a check on the slopes
_HOLDING = 0.4  # the least part of a gene's modelled shift that the reported change of a call must show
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
    data, fits, scatter = fit_all(data, sources, n_jobs)
    shifts, evidence = _test_beyond_composition(fits, scatter, data, sources.untested)
    patterns = sources.patterns()
    placement = _place(evidence, shifts, scatter.dependence(), patterns, data.expected.known, n_jobs)

    groups = group_weights(contrast.side)
    profiles = split_bulk(data, fits, scatter.means, shifts, placement, patterns.units, groups @ fractions)
    effect = profiles.case - profiles.control
    # A call must hold in the plain means, with the fractions as reported, as well as in the model.
    span = float(np.diff(groups @ contrast.side)[0])
    plain, least = (
        np.log(profiles.case / profiles.control),
        _HOLDING * span * np.abs(shifts.estimate)[:, None],
    )
    rise, fall = (placement.rise * (plain > least)).T, (placement.fall * (plain < -least)).T
    errors = 1 - np.stack([rise + fall, rise, fall])
    gene_fdr = np.stack([shifts.fdr(name) for name in ALTERNATIVES])
    fdr = np.maximum(_false_discovery_rates(errors), gene_fdr[:, None])
    calls = np.apply_along_axis(np.searchsorted, 2, np.sort(fdr), _CURVE_RATES, "right")

    chosen = ALTERNATIVES.index(alternative)
    folds = _detectable_folds(evidence, shifts, patterns, data.expected.known, errors_to_detect)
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
        span=span * contrast.step,
        genes=GeneFindings(
            tissue.estimate / per_log2,
            tissue.fdr(alternative),
            with_offsets(shifts.estimate, log_offsets(data)) / per_log2,
            shifts.se / per_log2,
            gene_fdr[chosen],
            placement.portion,
        ),
    )


def _test_tissue(data: Prepared, n_jobs: int | None) -> Shifts:
    samples, offsets = data.samples, log_offsets(data)

    def take(genes: slice) -> np.ndarray:
        return data.genes.values[genes] / samples.depth + offsets[genes, None]

    width = samples.side.size * (samples.covariates.shape[1] + 2)
    blocks = in_blocks(partial(tissue_fit, samples=samples), take, data.level.size, width, n_jobs)
    return tissue_shifts(np.hstack(blocks), data.level, samples)


def _test_beyond_composition(
    fits: Fits, scatter: Scatter, data: Prepared, untested: np.ndarray
) -> tuple[Shifts, Evidence]:
    """Each gene's shift, and the evidence on its sources with a negligible shift integrated out."""
    samples = data.samples
    noise, df = noise_variances(fits, scatter, data)
    null = null_variances(fits, noise, data, untested)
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
        expressed=data.expected.expressed,
        unexplained=data.expected.unexplained,
    )
    return shifts, evidence


def _place(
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

"""The default test: learn the samples, test each gene beyond composition, and find where it changed."""

from functools import partial

import numpy as np

from skdeconv._solvers.mixture import Fits, group_weights
from skdeconv._solvers.patterns import Evidence
from skdeconv.differential._blocks import in_blocks
from skdeconv.differential._design import Contrast
from skdeconv.differential._findings import ALTERNATIVES, Findings, GeneFindings
from skdeconv.differential._fit import Scatter, fit_all
from skdeconv.differential._placement import detectable_folds, false_discovery_rates, place_genes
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

# The background's added prior weight if the genes all follow one thing, as an unknown cell's would.
_UNKNOWN_CELL = 4.0
_HOLDING = 0.4  # the least part of a gene's modelled shift that the reported change of a call must show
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
    dependence = scatter.dependence()
    patterns = sources.patterns(unknown=_UNKNOWN_CELL * dependence**2)
    placement = place_genes(evidence, shifts, dependence, patterns, data.expected.known, n_jobs)

    groups = group_weights(contrast.side)
    profiles = split_bulk(data, scatter, shifts, placement, patterns.units, groups @ fractions)
    effect = profiles.case - profiles.control
    # A call must hold in the plain means, with the fractions as reported, as well as in the model.
    span = float(np.diff(groups @ contrast.side)[0])
    plain = np.log(profiles.case / profiles.control)
    least = _HOLDING * span * np.abs(shifts.estimate)[:, None]
    rise, fall = (placement.rise * (plain > least)).T, (placement.fall * (plain < -least)).T
    errors = 1 - np.stack([rise + fall, rise, fall])
    gene_fdr = np.stack([shifts.fdr(name) for name in ALTERNATIVES])
    fdr = np.maximum(false_discovery_rates(errors), gene_fdr[:, None])
    calls = np.apply_along_axis(np.searchsorted, 2, np.sort(fdr), _CURVE_RATES, "right")

    chosen = ALTERNATIVES.index(alternative)
    folds = detectable_folds(evidence, shifts, patterns, data.expected.known, errors_to_detect)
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
    noise, df = noise_variances(fits, scatter, data)
    null = null_variances(fits, scatter, noise, data, untested)
    shift, spread = fits.shift()
    shifts = Shifts(shift, np.sqrt(spread * noise + null), df)

    information, score = fits.information / noise[:, None, None], fits.score / noise[:, None]
    towards = information.sum(axis=2)
    removed = towards * (null / (1 + null * towards.sum(axis=1)))[:, None]
    origin = data.genes.origin
    controls, cases = scatter.shares[:, 0], scatter.shares[:, 1]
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

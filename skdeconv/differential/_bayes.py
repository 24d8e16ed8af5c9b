"""The default test: learn the samples from all genes, fit each gene, and weigh the patterns of change."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from skdeconv._solvers.latent import learn_samples, pair_correlations
from skdeconv._solvers.mixture import Fits, fits_of, residuals_of
from skdeconv._solvers.patterns import NEGLIGIBLE, Evidence, learn_weights, likelihoods, posterior
from skdeconv.differential._design import Contrast
from skdeconv.differential._evidence import FEWEST_GENES, weigh
from skdeconv.differential._findings import ALTERNATIVES, Findings
from skdeconv.differential._prepare import Prepared, prepare

_GENES_FOR_A_TYPE = 5
_UNKNOWN_DOUBT = 0.2
_ERRORS_TO_ATTRIBUTE = 2.5
_VALUES_IN_A_BLOCK = 2**15
_CURVE_RATES = np.arange(100, 0, -1) / 100
# A call is never made at an FDR below this share of its own chance of being wrong.
_OWN_ERROR = 0.2


def find_by_bayes(
    X: np.ndarray,
    W: np.ndarray,
    contrast: Contrast,
    *,
    alternative: str,
    errors_to_detect: float,
    n_jobs: int | None,
) -> Findings:
    """Test expression X (n_samples, n_genes), which may hold NaN, given rough fractions W."""
    data, doubt = _correct(prepare(X, W, contrast))
    n_samples, n_types = data.samples.fractions.shape

    def in_blocks(
        func: Callable[..., Any], take: Callable[[slice], Any], width: int, *args: Any
    ) -> list[Any]:
        step = max(_VALUES_IN_A_BLOCK // width, 64)
        tasks = (
            delayed(func)(take(slice(start, start + step)), *args) for start in range(0, X.shape[1], step)
        )
        return Parallel(n_jobs, prefer="threads")(tasks)

    if len(data.samples.pairs):
        residuals = np.vstack(in_blocks(residuals_of, data.genes, n_samples, data.samples))
        data = replace(data, correlation=pair_correlations(residuals, data.samples))
    fits = Fits(
        *map(np.concatenate, zip(*in_blocks(fits_of, data.genes, n_samples, data.samples), strict=True))
    )
    evidence, noise = weigh(fits, data, doubt, contrast.covariates.shape[1])
    weights = learn_weights(np.hstack(in_blocks(likelihoods, evidence.take, 8 * n_types)), n_types)
    rise, fall, change, variance = np.dstack(in_blocks(posterior, evidence.take, 8 * n_types, weights))

    control = np.maximum(evidence.profile - evidence.case_share * change, 0) * data.level
    case = np.maximum(evidence.profile + (1 - evidence.case_share) * change, 0) * data.level
    effect, se = case - control, np.sqrt(variance) * data.level
    statistic = np.divide(effect, se, out=np.zeros_like(se), where=se > 0)
    rates = _rates(1 - np.stack([np.maximum(rise, fall), rise, fall]), alternative)
    detectable = _detectable(fits.information / noise[:, None, None], evidence, errors_to_detect)
    return Findings(control, case, effect, se, statistic, *rates, detectable * data.level)


def _correct(data: Prepared) -> tuple[Prepared, float]:
    """The samples as the genes show them, and the relative distance by which that moved the fractions."""
    given = data.samples.fractions
    if data.guides.size < (needed := max(FEWEST_GENES, _GENES_FOR_A_TYPE * given.shape[1])):
        warnings.warn(
            f"Only {data.guides.size} genes are well expressed, and {needed} are needed to correct the "
            "fractions, so they are taken as exact. Pass all the genes that were measured.",
            stacklevel=5,
        )
        return data, _UNKNOWN_DOUBT
    samples = learn_samples(data.genes(data.guides), data.level[data.guides], data.samples)
    moved = ((samples.fractions - given) ** 2).sum(axis=0) / (samples.fractions**2).sum(axis=0)
    return replace(data, samples=samples), float(np.sqrt(np.median(moved)))


def _rates(errors: np.ndarray, alternative: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each alternative's posterior errors: the chosen one's FDRs, and the curves of all."""
    errors = errors.clip(0, 1)
    ordered, chosen = np.sort(errors), ALTERNATIVES.index(alternative)
    rates = np.maximum(ordered.cumsum(axis=2) / np.arange(1, errors.shape[2] + 1), _OWN_ERROR * ordered)
    ranks = [o.searchsorted(e, "right") - 1 for o, e in zip(ordered[chosen], errors[chosen], strict=True)]
    calls = np.apply_along_axis(np.searchsorted, 2, rates, _CURVE_RATES, "right")
    fdr = np.take_along_axis(rates[chosen], np.array(ranks), axis=1)
    return fdr, np.broadcast_to(_CURVE_RATES, calls.shape), calls


def _detectable(information: np.ndarray, evidence: Evidence, errors_to_detect: float) -> np.ndarray:
    """The rise in each type that would stand out from the noise, and from the likeliest other type."""
    own = np.maximum(information.diagonal(axis1=1, axis2=2), 1e-12)
    alike = information**2 / own[:, None] * (1 - np.eye(own.shape[1]))
    distinct = np.maximum(own - alike.max(axis=2), 1e-12)
    needed = np.maximum(errors_to_detect / np.sqrt(own), _ERRORS_TO_ATTRIBUTE / np.sqrt(distinct))
    # Noise is proportional, so it grows with the rise.
    rise = np.expm1(np.minimum(needed * evidence.shares, 50)) / evidence.shares
    return rise.T + NEGLIGIBLE * evidence.profile

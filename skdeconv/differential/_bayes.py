"""The default test: learn the samples from all genes, fit each gene, and weigh the patterns of change."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from skdeconv._solvers import patterns
from skdeconv._solvers.latent import learn_samples, pair_correlations
from skdeconv._solvers.mixture import Fits, Genes, Linearised, Samples, settle, summarise
from skdeconv._solvers.moderation import null_inflation, shrink_profile, shrink_variances
from skdeconv.differential._design import Contrast
from skdeconv.differential._findings import ALTERNATIVES, Findings
from skdeconv.differential._prepare import Prepared, prepare

_FEWEST_GUIDES, _GUIDES_FOR_A_TYPE = 50, 5
_VALUES_IN_A_BLOCK = 2**15
_POINTS_ON_A_CURVE = 100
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
    data = prepare(X, W, contrast)
    samples, n_types = data.samples, W.shape[1]
    needed = max(_FEWEST_GUIDES, _GUIDES_FOR_A_TYPE * n_types)
    if enough := data.guides.size >= needed:
        samples = learn_samples(data.genes(data.guides), data.level[data.guides], samples)
        doubt = np.sqrt(
            np.mean(
                ((samples.fractions - data.samples.fractions) ** 2).sum(0) / (samples.fractions**2).sum(0)
            )
        )
    else:
        warnings.warn(
            f"Only {data.guides.size} genes are well expressed, and {needed} are needed to correct the "
            "fractions, so they are taken as exact. Pass all the genes that were measured.",
            stacklevel=4,
        )
        doubt = 0.2
    case_share = float(np.mean(samples.side > 0))

    with Parallel(n_jobs, prefer="threads") as parallel:

        def in_blocks(func: Callable, take: Callable, width: int, *args: Any) -> list:
            step = max(_VALUES_IN_A_BLOCK // width, 128)
            blocks = (slice(start, start + step) for start in range(0, X.shape[1], step))
            return parallel(delayed(func)(take(block), *args) for block in blocks)

        fits = _fit_genes(data, samples, in_blocks)
        evidence = _weigh(fits, data.level, samples.fractions.mean(axis=0), doubt, enough)
        width = 8 * n_types
        weights = patterns.learn_weights(
            np.hstack(in_blocks(patterns.likelihoods, evidence.take, width, case_share)), n_types
        )
        parts = in_blocks(patterns.posterior, evidence.take, width, case_share, weights)
    rise, fall, change, variance = np.concatenate(parts, axis=2)

    control = np.maximum(evidence.profile - case_share * change, 0) * data.level
    case = np.maximum(evidence.profile + (1 - case_share) * change, 0) * data.level
    effect, se = case - control, np.sqrt(variance) * data.level
    statistic = np.divide(effect, se, out=np.zeros_like(se), where=se > 0)
    fdr, curve_fdr, curve_calls = _rates(1 - np.stack([np.maximum(rise, fall), rise, fall]), alternative)
    detectable = _detectable(evidence, samples.fractions.mean(axis=0), errors_to_detect) * data.level
    return Findings(control, case, effect, se, statistic, fdr, curve_fdr, curve_calls, detectable)


def _fit_genes(data: Prepared, samples: Samples, in_blocks: Callable) -> Fits:
    n_samples, genes = len(samples.side), data.genes
    if len(samples.pairs):
        correlation = pair_correlations(np.vstack(in_blocks(_residuals, genes, n_samples, samples)), samples)
        genes = lambda block: data.genes(block)._replace(correlation=correlation[block])  # noqa: E731
    return Fits(*map(np.concatenate, zip(*in_blocks(_fit, genes, n_samples, samples), strict=True)))


def _fit(genes: Genes, samples: Samples) -> Fits:
    return summarise(Linearised(settle(genes, samples), samples))[0]


def _residuals(genes: Genes, samples: Samples) -> np.ndarray:
    return summarise(Linearised(settle(genes, samples), samples))[2]


def _weigh(
    fits: Fits, level: np.ndarray, shares: np.ndarray, doubt: float, enough: bool
) -> patterns.Evidence:
    """Put the fits in units of each gene's noise, which includes what the model cannot know."""
    variance, df = shrink_variances(fits.unexplained, fits.df, level)
    profile, uncertainty = np.stack(
        list(map(shrink_profile, fits.profile.T, fits.profile_variance.T * variance)), axis=1
    )
    profile *= np.maximum(fits.profile @ shares, 1e-3) / (shares @ profile)

    explained_alone = fits.score**2 / np.maximum(fits.information.diagonal(axis1=1, axis2=2), 1e-12)
    if enough:
        variance = variance * null_inflation(explained_alone / variance[:, None])
    # The fractions stay slightly wrong, so part of a strong change in one type looks like a change in others.
    variance = variance + (0.001 + 0.05 * doubt) * explained_alone.max(axis=1)
    return patterns.Evidence(
        fits.information.T / variance,
        fits.score.T / variance,
        profile,
        uncertainty,
        fits.explained / variance,
        df,
    )


def _rates(errors: np.ndarray, alternative: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each alternative's posterior errors: the chosen one's FDRs, and the curves of all."""
    errors = errors.clip(0, 1)
    ordered, n_genes = np.sort(errors), errors.shape[2]
    rates = np.maximum(ordered.cumsum(axis=2) / np.arange(1, n_genes + 1), _OWN_ERROR * ordered)
    chosen = ALTERNATIVES.index(alternative)
    ranks = [o.searchsorted(e, "right") - 1 for o, e in zip(ordered[chosen], errors[chosen], strict=True)]
    levels = np.linspace(1, 0, _POINTS_ON_A_CURVE, endpoint=False).round(2)
    calls = np.apply_along_axis(np.searchsorted, 2, rates, levels, "right")
    return np.take_along_axis(rates[chosen], np.array(ranks), 1), np.broadcast_to(levels, calls.shape), calls


def _detectable(evidence: patterns.Evidence, shares: np.ndarray, errors_to_detect: float) -> np.ndarray:
    information = np.maximum(evidence.information.diagonal().T, 1e-12)
    return errors_to_detect / np.sqrt(information)

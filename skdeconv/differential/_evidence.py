"""Turn the genes' fits into evidence, discounted for what the model cannot know."""

from dataclasses import replace

import numpy as np

from skdeconv._solvers.mixture import Fits, residuals_of
from skdeconv._solvers.moderation import null_inflation, shrink_profile, shrink_variances
from skdeconv._solvers.patterns import Evidence
from skdeconv.differential._prepare import Prepared

FEWEST_GENES = 50
_CLEAR_CHANGE, _MOST_WITNESSES = 3.5, 150
_SHARED_NOISE_WEIGHT = 8.0


def weigh(fits: Fits, data: Prepared, doubt: float, n_covariates: int) -> tuple[Evidence, np.ndarray]:
    """The evidence and each gene's noise variance. ``doubt`` is the given fractions' relative error."""
    shares = data.samples.fractions.mean(axis=0)
    noise, df = shrink_variances(fits.unexplained, fits.df, data.level)
    by_type = map(shrink_profile, fits.profile.T, fits.profile_variance.T * noise)
    profile, uncertainty = np.stack(list(by_type), axis=1)
    profile *= np.maximum(fits.profile @ shares, 1e-3) / (shares @ profile)

    alone = fits.score / np.sqrt(np.maximum(fits.information.diagonal(axis1=1, axis2=2), 1e-12))
    if noise.size >= FEWEST_GENES:
        noise = noise * null_inflation(alone**2 / noise[:, None])
    strongest = alone[np.arange(noise.size), np.abs(alone).argmax(axis=1)]

    # The fractions stay slightly wrong, so part of a strong change in one type looks like a change in others.
    spare = np.maximum(fits.df, 3)
    leak = 0.001 + doubt * (0.02 + 0.8 / np.maximum(spare, 20)) + 0.25 / spare**2
    variance = noise + leak * strongest**2
    evidence = Evidence(
        information=fits.information.T / variance,
        score=fits.score.T / variance,
        profile=profile,
        profile_variance=uncertainty + 15 * leak * profile**2,
        explained=fits.explained / variance,
        df=df,
        shares=shares,
        case_share=float(np.mean(data.samples.side > 0)),
    )
    unevenness = _unevenness(data, strongest, noise, n_covariates, float(np.median(fits.df)))
    return _blur_types(evidence, _SHARED_NOISE_WEIGHT * unevenness), noise


def _unevenness(
    data: Prepared, strongest: np.ndarray, noise: np.ndarray, n_covariates: int, df: float
) -> float:
    """The squared relative error that the clearly changed genes share, as when some cases respond more."""
    z = strongest / np.sqrt(noise)
    changed = np.flatnonzero(np.abs(z) > _CLEAR_CHANGE)
    if not changed.size:
        return 0.0
    changed = changed[np.argsort(np.abs(z[changed]))][:: -(changed.size // _MOST_WITNESSES + 1)]
    known = slice(n_covariates)  # the hidden factors may hold the response
    samples = replace(
        data.samples, terms=data.samples.terms[:, known], penalties=data.samples.penalties[known]
    )
    residuals = residuals_of(data.genes(changed), samples) / np.sqrt(noise[changed, None])
    total = z[changed] @ z[changed]
    squares, case = (z[changed] @ residuals / total) ** 2, samples.side > 0
    return max(max(squares[case].mean(), squares[~case].mean()) * case.size / df - 2 / total, 0)


def _blur_types(evidence: Evidence, unevenness: float) -> Evidence:
    """Discount the evidence of which type changed, but not that of a change in the bulk.

    Strong responders may be rich in some other type by chance. Every changed gene then points to that type,
    and they would be taken for independent witnesses.
    """
    towards_bulk = evidence.information.sum(axis=0)
    information = np.maximum(towards_bulk.sum(axis=0), 1e-12)
    bulk = evidence.score.sum(axis=0) / information
    explained = bulk**2 * information
    kept = 1 / (1 + unevenness * explained)
    return evidence._replace(
        information=kept * evidence.information
        + towards_bulk[:, None] * towards_bulk * ((1 - kept) / information),
        score=kept * evidence.score + (1 - kept) * bulk * towards_bulk,
        explained=kept * evidence.explained + (1 - kept) * explained,
    )

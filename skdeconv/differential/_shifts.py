"""Whether each gene changed: in the tissue as it is, and beyond what its composition explains."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit

from skdeconv._results import benjamini_hochberg
from skdeconv._solvers.mixture import Fits, Samples
from skdeconv._solvers.moderation import shrink_variances
from skdeconv._solvers.subjects import decorrelate, normal_equations, subject_correlations
from skdeconv.differential._fit import Scatter
from skdeconv.differential._prepare import Prepared

_LEAST_OFFSET = 0.01  # of the pseudo-count: what is added before a log if the values are not rounded
_FITTED_WEIGHTS = 1.05  # weights that follow the residuals make these look this much smaller than they are
_MOST_PRIOR_DF = 5.0  # in a small study the fit evens out the genes' residuals, which then look too alike
_POOLED_SAMPLES = 4.0  # the weight of a gene's overall variance in that of the samples which decide its shift
_DF_OF_A_SAMPLE, _TAIL_DF = 2.0, 20.0  # real noise has long tails, which few cases do not average away
# What counts as no change: a log shift of this size, ...
_NEGLIGIBLE = 0.02
_ROUNDING = 0.3  # ... this part of the step to which the values are rounded, ...
_LEAK = 0.11  # ... this part of the shift that composition causes, since fractions stay somewhat wrong, ...
_UNTESTED = 0.5  # ... this log change in a source that is not tested, whose amount is only roughly known, ...
_DRIFT = 0.15  # ... and this part of the shift that the typical gene shows.
_MEDIAN_SQUARE = 0.5  # about the median of a squared t


class Shifts(NamedTuple):
    """Each gene's log change, its standard error and the degrees of freedom of that."""

    estimate: np.ndarray
    se: np.ndarray
    df: np.ndarray

    def fdr(self, alternative: str) -> np.ndarray:
        t = self.estimate / self.se
        if alternative == "two-sided":
            return benjamini_hochberg(2 * stats.t.sf(np.abs(t), self.df))
        return benjamini_hochberg(stats.t.sf(t if alternative == "greater" else -t, self.df))


def log_offsets(data: Prepared) -> np.ndarray:
    """What is added to each gene before its log is reported: half a count, as in limma's voom."""
    return np.maximum(data.resolution / data.level / 2, _LEAST_OFFSET * data.genes.pseudocount)


def with_offsets(shift: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The shift as it would be after adding these offsets, which keeps it modest in a gene that is near 0."""
    high = 2 * expit(shift)
    return np.log((high + offsets) / (2 - high + offsets))


def tissue_fit(values: np.ndarray, samples: Samples) -> np.ndarray:
    """A linear model of the logs of values at equal depth. Its rows: shift, spread, squares and df."""
    logs = np.log(values)
    measured = np.isfinite(logs)
    logs = np.where(measured, logs, 0)
    columns = np.column_stack([samples.side, np.ones(samples.side.size), samples.covariates])
    design = np.broadcast_to(columns.T, (len(logs), *columns.T.shape))
    correlation = np.zeros(len(logs))
    for last in False, True:
        gram, right = normal_equations(design, logs, measured, samples.subjects, correlation)
        inverse = np.linalg.inv(gram + 1e-9 * np.eye(columns.shape[1]))
        coefficients = (inverse @ right[..., None])[..., 0]
        residuals = (logs - coefficients @ columns.T) * measured
        if not last:
            correlation = subject_correlations(residuals, samples.subjects)
    squares = (decorrelate(residuals[:, None], samples.subjects, correlation) ** 2).sum(axis=(1, 2))
    df = np.maximum((measured.sum(axis=1) - columns.shape[1]), 1)
    return np.stack([coefficients[:, 0], inverse[:, 0, 0], squares, df])


def tissue_shifts(fitted: np.ndarray, level: np.ndarray, samples: Samples) -> Shifts:
    """The moderated t test of limma, with its trend, from :func:`tissue_fit`."""
    estimate, spread, squares, df = fitted
    variance, total_df = shrink_variances(squares, df, level)
    return Shifts(estimate, np.sqrt(spread * variance), total_df - df * samples.repeated)


def noise_variances(fits: Fits, scatter: Scatter, data: Prepared) -> tuple[np.ndarray, np.ndarray]:
    """The variance by which to judge each gene's change, and its degrees of freedom."""
    samples, pseudocount = data.samples, data.genes.pseudocount
    variance, df = shrink_variances(fits.squares, fits.df, data.level, _MOST_PRIOR_DF)
    # Rounded or rare counts can look quiet, but counting noise is no less than in the common genes.
    common = np.median(variance[pseudocount <= np.median(pseudocount)])
    variance = np.maximum(variance, common * pseudocount / (1 + pseudocount))

    # As in Welch's test, a small group that is noisier than the rest is judged by its own noise.
    n_deciding = 1 / (samples.leverage**2).sum()
    welch = (n_deciding * scatter.deciding + _POOLED_SAMPLES) / (n_deciding + _POOLED_SAMPLES)
    df = np.minimum(df - fits.df * samples.repeated, _DF_OF_A_SAMPLE * n_deciding + _TAIL_DF)
    return _FITTED_WEIGHTS * variance * np.maximum(welch, 1), df


def null_variances(
    fits: Fits, scatter: Scatter, noise: np.ndarray, data: Prepared, untested: np.ndarray
) -> np.ndarray:
    """The variance of the shift of a gene that counts as unchanged."""
    shift, spread = fits.shift()
    samples = data.samples
    moved = np.abs(np.diff(samples.groups @ np.log(samples.fractions), axis=0)[0])
    # What is left of a type that has collapsed is mostly the error of the reference, so that grows faster.
    errors = (_LEAK * np.maximum(moved, moved**2)) ** 2 + _UNTESTED**2 * untested
    shares = scatter.shares.min(axis=1)

    # The least extra variance that makes the median t, among the well-measured genes, that of a null.
    sampling = spread * noise
    precise = sampling <= np.median(sampling)
    drift = max(np.median(shift[precise] ** 2 / _MEDIAN_SQUARE - sampling[precise]), 0)
    rounding = _ROUNDING * data.resolution / data.level
    return _NEGLIGIBLE**2 + rounding**2 + shares[:, :-1] ** 2 @ errors + _DRIFT**2 * drift

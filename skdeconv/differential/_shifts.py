"""Whether each gene changed: in the tissue as it is, and beyond what its composition explains."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit

from skdeconv._results import benjamini_hochberg
from skdeconv._solvers.mixture import (
    Fits,
    Samples,
    decorrelate,
    mean_shares,
    normal_equations,
    subject_correlations,
)
from skdeconv._solvers.moderation import shrink_variances
from skdeconv.differential._prepare import Prepared

_LEAST_OFFSET = 0.01  # of the pseudo-count: what is added before a log if the values are not rounded
_FITTED_WEIGHTS = 1.05  # weights that follow the residuals make these look this much smaller than they are
_MOST_PRIOR_DF = 5.0  # in a small study the fit evens out the genes' residuals, which then look too alike
_POOLED_SAMPLES = 4.0  # the weight of a gene's overall variance in that of the samples which decide its shift
_DF_OF_A_SAMPLE, _TAIL_DF = 2.0, 20.0  # real noise has long tails, which few cases do not average away
# What counts as no change: a log shift of this size, ...
_NEGLIGIBLE = 0.02
_ROUNDING = 0.3  # ... this part of the step to which the values are rounded, ...
_LEAK = 0.1  # ... this part of the shift that composition causes, since fractions stay somewhat wrong, ...
_DRIFT = 0.15  # ... and this part of the shift that the typical gene shows.
_MEDIAN_SQUARE = 0.5  # about the median of a squared t
_CLEAR, _FEWEST_CLEAR = 3.0, 10  # the t of a clear change, and how many are needed to judge the response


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
    return Shifts(estimate, np.sqrt(spread * variance), total_df - df * _repeated(samples))


def noise_variances(fits: Fits, data: Prepared) -> tuple[np.ndarray, np.ndarray]:
    """The variance by which to judge each gene's change, and its degrees of freedom."""
    samples, pseudocount = data.samples, data.genes.pseudocount
    variance, df = shrink_variances(fits.squares, fits.df, data.level, _MOST_PRIOR_DF)
    # Rounded or rare counts can look quiet, but counting noise is no less than in the common genes.
    common = np.median(variance[pseudocount <= np.median(pseudocount)])
    variance = np.maximum(variance, common * pseudocount / (1 + pseudocount))

    # As in Welch's test, a small group that is noisier than the rest is judged by its own noise.
    leverage = (samples.side - samples.side.mean()) ** 2
    n_deciding = leverage.sum() ** 2 / (leverage**2).sum()
    squares = fits.weights * fits.residuals**2
    ratio = np.average(squares, axis=1, weights=leverage) / (squares.mean(axis=1) + 1e-300)
    welch = (n_deciding * ratio + _POOLED_SAMPLES) / (n_deciding + _POOLED_SAMPLES)
    df = np.minimum(df - fits.df * _repeated(samples), _DF_OF_A_SAMPLE * n_deciding + _TAIL_DF)
    return _FITTED_WEIGHTS * variance * np.maximum(welch, 1), df


def _repeated(samples: Samples) -> float:
    """The share of the samples that come from a subject who has an earlier one."""
    return 1 - (samples.subjects[-1] + 1) / samples.subjects.size


def null_variances(fits: Fits, noise: np.ndarray, data: Prepared) -> np.ndarray:
    """The variance of the shift of a gene that counts as unchanged."""
    shift, spread = fits.shift()
    samples = data.samples
    groups = samples.groups
    moved = np.diff(groups @ np.log(samples.fractions), axis=0)[0]
    shares = mean_shares(fits.profile, samples.amounts, groups.mean(axis=0))[:, :-1]

    # The least extra variance that makes the median t, among the well-measured genes, that of a null.
    sampling = spread * noise
    precise = sampling <= np.median(sampling)
    drift = max(np.median(shift[precise] ** 2 / _MEDIAN_SQUARE - sampling[precise]), 0)
    rounding = _ROUNDING * data.resolution / data.level
    return _NEGLIGIBLE**2 + rounding**2 + _LEAK**2 * (shares**2 @ moved**2) + _DRIFT**2 * drift


def unevenness(fits: Fits, shifts: Shifts, data: Prepared) -> float:
    """The relative variance of the response between samples, as when some patients are sicker than others.

    A gene that responds unevenly is noisier on one side of the outcome, in proportion to its squared shift.
    """
    clear = np.abs(shifts.estimate) > _CLEAR * shifts.se
    if clear.sum() < _FEWEST_CLEAR:
        return 0.0
    values = np.nan_to_num(data.genes.values[clear]) * np.exp(-fits.residuals[clear])
    counting = data.genes.pseudocount[clear, None] / (values + 1e-9)
    squares = fits.residuals[clear] ** 2 / (1 + counting) * (data.samples.side.size / fits.df[clear, None])
    excess = squares @ np.diff(data.samples.groups, axis=0)[0]
    return float(np.abs(np.median(excess / shifts.estimate[clear] ** 2)))

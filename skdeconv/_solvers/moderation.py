"""Steady each gene's variance by what all genes show, as limma does."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, polygamma
from scipy.stats import rankdata

_LEAST_VARIANCE = 1e-5  # of the median: limma's floor, which keeps a variance of 0 out of the logs
_GENES_FOR_A_TERM, _DEGREE = 50, 3  # of the polynomial that follows the level


def shrink_variances(
    squares: np.ndarray, df: np.ndarray | float, level: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Posterior variances under an inverse chi-square prior that is fitted to all genes.

    Parameters
    ----------
    squares : ndarray of shape (n_genes,)
        Sums of squared residuals.
    df : ndarray of shape (n_genes,) or float
        Their degrees of freedom, above 0.
    level : ndarray of shape (n_genes,), optional
        If it is given, the prior's scale follows a smooth function of its ranks.

    Returns
    -------
    variances, df : ndarray of shape (n_genes,)
        The degrees of freedom include the prior's, and are at most those of all genes together.
    """
    df = np.broadcast_to(df, squares.shape).astype(float)
    variances = squares / df
    floored = np.maximum(variances, _LEAST_VARIANCE * (np.median(variances) or 1))
    if squares.size == 1:
        return floored, df

    # Match the mean and variance of the log variances to those of a scaled F distribution.
    logs = np.log(floored) - digamma(df / 2) + np.log(df / 2)
    powers = np.ones((squares.size, 1))
    if level is not None:
        powers = np.vander(rankdata(level) / level.size, min(level.size // _GENES_FOR_A_TERM, _DEGREE) + 1)
    trend = powers @ np.linalg.lstsq(powers, logs)[0]
    excess = np.var(logs - trend, ddof=powers.shape[1]) - polygamma(1, df / 2).mean()
    if excess <= 1e-9:  # the genes differ no more than chance makes them
        shape = np.exp(trend)
        return shape * np.mean(floored / shape), np.full(df.shape, df.sum())
    prior_df = 2 * brentq(lambda half: polygamma(1, half) - excess, 1e-6, 1e10)
    prior = np.exp(trend + digamma(prior_df / 2) - np.log(prior_df / 2))
    return (squares + prior_df * prior) / (df + prior_df), np.minimum(df + prior_df, df.sum())

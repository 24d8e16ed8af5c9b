"""Steady each gene's estimates by what all genes show."""

import numpy as np
from scipy.special import digamma, polygamma
from scipy.stats import rankdata

_PRIOR_DFS = np.geomspace(1, 50, 200)
_LEVELS = np.geomspace(0.02, 60, 18)


def shrink_variances(squares: np.ndarray, df: np.ndarray, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances and their degrees of freedom, under an inverse chi-square prior that follows the level."""
    logs = np.log(squares / df + 1e-10) - digamma(df / 2) + np.log(df / 2)
    powers = np.vander(rankdata(level) / level.size, min(level.size // 50, 3) + 1)
    trend = powers @ np.linalg.lstsq(powers, logs)[0]
    excess = np.var(logs - trend) - polygamma(1, np.median(df) / 2)
    prior_df = min(np.interp(-excess, -polygamma(1, _PRIOR_DFS / 2), _PRIOR_DFS), level.size)
    prior = np.exp(trend + digamma(prior_df / 2) - np.log(prior_df / 2))
    return (squares + prior_df * prior) / (df + prior_df), df + prior_df


def shrink_correlations(first: np.ndarray, second: np.ndarray, df: float) -> np.ndarray:
    """Each row's correlation between paired residuals, drawn towards the mean on Fisher's scale."""
    sums, differences = (((first + sign * second) ** 2).sum(axis=1) + 1e-12 for sign in (1, -1))
    z = np.log(sums / differences) / 2
    trust = max(1 - 1 / df / (z.var() + 1e-12), 0.3)
    return np.tanh(z.mean() + trust * (z - z.mean())).clip(0, 0.98)


def mixing_weights(likelihoods: np.ndarray, pseudocount: float, n_steps: int) -> np.ndarray:
    """EM for the weights of a mixture, from components x observations."""
    weights = np.ones(len(likelihoods))
    for _ in range(n_steps):
        weights = weights * (likelihoods @ (1 / (weights @ likelihoods))) + pseudocount
    return weights / weights.sum()


def shrink_profile(estimates: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of one type's expression, under a positive prior learned from all genes."""
    levels, widths = _LEVELS[:, None], (_LEVELS[:, None] / 4) ** 2
    gaps, totals = estimates - levels, variances + widths
    exponents = -(gaps**2) / totals / 2
    posterior = np.exp(exponents - exponents.max(axis=0)) / np.sqrt(totals)
    posterior *= mixing_weights(posterior, 1, 20)[:, None]
    posterior /= posterior.sum(axis=0)
    gain = widths / totals
    means = levels + gain * gaps
    mean = (posterior * means).sum(axis=0)
    return np.maximum(mean, 1e-3), (posterior * ((means - mean) ** 2 + gain * variances)).sum(axis=0)


def null_inflation(squares: np.ndarray) -> float:
    """The variance, if above 1, of the central z values, from their squares."""
    inflation = max(np.median(squares) / 0.455, 1)
    for _ in range(10):
        # A standard normal within two deviations of 0 has the variance 0.774.
        inflation = max(squares[squares <= 4 * inflation].mean() / 0.774, 1)
    return float(inflation)

"""The patterns' likelihoods against quadrature, and their learned weights against known ones."""

import numpy as np
from scipy import stats

from skdeconv._solvers.patterns import LOG_FOLDS, Evidence, Patterns, learn_weights, log_likelihoods, place

EACH = np.eye(3, dtype=bool)
PATTERNS = Patterns(EACH, EACH[:2], np.full(4, 0.25))


def evidence_of(shares, residuals, noise):
    """From each case's shares (n_genes, n_cases, 3) and its log residuals."""
    n_genes = len(shares)
    information = shares.swapaxes(1, 2) @ shares / noise**2
    score = (shares * residuals[..., None]).sum(axis=1) / noise**2
    zeros = np.zeros(n_genes)
    return Evidence(
        information,
        score,
        zeros + 1e9,
        zeros,
        shares.mean(axis=1),
        0 * information,
        np.ones((n_genes, 3)),
        zeros,
    )


def test_the_likelihood_is_that_of_the_fold_in_each_sample():
    rng, noise = np.random.default_rng(0), 0.3
    shares = rng.dirichlet([40, 50, 10], (1, 30))
    residuals = np.log1p(shares[..., 0] * 1.5) + rng.normal(0, noise, (1, 30))
    ours = log_likelihoods(evidence_of(shares, residuals, noise), EACH[:1].astype(float))[0, 0]
    sizes = np.linspace(-1, 3, 4001)
    for column in np.flatnonzero((LOG_FOLDS > 0.4) & (LOG_FOLDS < 1.5)):
        moved = np.outer(sizes, np.log1p(shares[0, :, 0] * np.expm1(LOG_FOLDS[column])))
        ratios = np.exp((residuals**2 - (residuals - moved) ** 2).sum(axis=1) / noise**2 / 2)
        exact = np.log(np.sum(ratios * stats.norm.pdf(sizes, 1, 0.3)) * (sizes[1] - sizes[0]))
        assert abs(ours[column] - exact) < 0.3


def test_the_weights_and_the_places_are_those_that_made_the_data():
    rng, noise = np.random.default_rng(0), 0.1
    shares = rng.dirichlet([5, 5, 1], (1000, 40))
    log_folds = np.where(np.arange(1000) < 200, rng.choice([-1.2, 1.2], 1000), 0)
    residuals = np.log1p(shares[..., 1] * np.expm1(log_folds)[:, None]) + rng.normal(0, noise, (1000, 40))
    evidence = evidence_of(shares, residuals, noise)
    weights = learn_weights(evidence, PATTERNS, 0.0)
    np.testing.assert_allclose(weights.sum(axis=1), [0, 0.2, 0, 0], atol=0.02)
    found = place(evidence, PATTERNS, weights, True)
    assert np.mean((found.rise[:, 1] > 0.9) == (log_folds > 0)) > 0.99
    assert np.mean((found.fall[:, 1] > 0.9) == (log_folds < 0)) > 0.99
    assert (found.rise + found.fall)[:, 0].max() < 0.9
    np.testing.assert_allclose(found.portion.sum(axis=1), 1)

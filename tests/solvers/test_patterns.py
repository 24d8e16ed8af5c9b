import numpy as np
from scipy.special import logit
from scipy.stats import multivariate_normal

from skdeconv._solvers import patterns


def test_likelihoods_equal_normal_densities_when_the_variance_is_known():
    covariance = 0.05 * (np.eye(3) - 0.3 * (1 - np.eye(3)))
    estimate, profile, uncertainty = np.array([[0.6, -0.1, 0.3], [1.0, 0.7, 1.5], [0.02, 0.1, 0.2]])
    information = np.linalg.inv(covariance)
    score = information @ estimate
    fields = information, score, profile, uncertainty, score @ estimate, 1e9
    evidence = patterns.Evidence(*(np.asarray(f)[..., None] for f in fields), np.full(3, 1 / 3), 0.5)

    def density(prior):
        return multivariate_normal(cov=covariance + prior).logpdf(estimate)

    ours = np.log(patterns.likelihoods(evidence)[:, 0] + 1e-300)
    ours += density(0) - ours[0]
    squares = profile**2 + uncertainty
    pairs = [density(np.diag(squares * (np.arange(3) != out))) for out in (2, 1, 0)]
    priors = [
        s**2 * (r * np.outer(profile, profile) + np.diag(squares - r * profile**2))
        for s, r in patterns._BROAD
    ]
    elsewhere = [density(np.full((3, 3), size**2)) for size in patterns._ELSEWHERE]
    np.testing.assert_allclose(
        ours[-11:], pairs + [density(prior) for prior in priors] + elsewhere, atol=1e-5
    )

    last_broad = np.eye(ours.size)[-4]
    rise, fall, mean, _ = patterns.posterior(evidence, last_broad)[..., 0]
    np.testing.assert_allclose(mean, priors[-1] @ np.linalg.solve(covariance + priors[-1], estimate))
    against = [density(priors[-1]) - density(priors[-1] * np.outer(kept, kept)) for kept in 1 - np.eye(3)]
    np.testing.assert_allclose(logit(rise + fall), np.log(patterns._ODDS_IN_BROAD) + against, atol=1e-6)

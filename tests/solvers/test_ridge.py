import numpy as np

from skdeconv._solvers.ridge import fit_ridges


def test_fits_equal_generalised_least_squares():
    rng = np.random.default_rng(0)
    responses, own, weights, scales = *rng.normal(size=(2, 3, 12)), *rng.uniform(0.5, 2, (2, 3, 12))
    shared, scaled, penalties = (
        rng.normal(size=(12, 1)),
        rng.normal(size=(12, 3)),
        rng.uniform(0.1, 1, (3, 5)),
    )
    pairs, correlations = np.array([[0, 5], [7, 2]]), np.array([0, 0.4, 0.9])
    fits = fit_ridges(responses, weights, own, shared, scaled, scales, penalties, 2, pairs, correlations)
    for g, y in enumerate(responses):
        correlation = np.eye(12)
        correlation[pairs, pairs[:, ::-1]] = correlations[g]
        precision = np.linalg.inv(correlation) * np.sqrt(np.outer(weights[g], weights[g]))
        design = np.hstack([own[g, :, None], shared, scaled * scales[g, :, None]])
        gram, right = design.T @ precision @ design + np.diag(penalties[g]), design.T @ precision @ y
        inverse = np.linalg.inv(gram)
        np.testing.assert_allclose(fits.full[g], inverse @ right)
        np.testing.assert_allclose(fits.variances[g], inverse.diagonal())
        np.testing.assert_allclose(fits.null[g], [*np.linalg.solve(gram[:3, :3], right[:3]), 0, 0])
        penalised = fits.information[g] + np.diag(penalties[g, 3:])
        np.testing.assert_allclose(np.linalg.inv(penalised), inverse[3:, 3:])
        np.testing.assert_allclose(penalised @ fits.full[g, 3:], fits.score[g])

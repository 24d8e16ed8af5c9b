"""The fit of single genes, and what is learned of the samples, against closed forms."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skdeconv._solvers.latent import mean_fractions, smooth_fractions
from skdeconv._solvers.mixture import Genes, Samples, fit_genes, normal_equations


@settings(max_examples=20)
@given(seed=st.integers(0, 1000), correlation=st.floats(0, 0.95))
def test_subjects_are_whitened_as_generalised_least_squares_would(seed, correlation):
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(5), rng.integers(1, 4, 5))
    design, response = rng.normal(size=(3, subjects.size)), rng.normal(size=subjects.size)
    weights = rng.uniform(0.5, 2, subjects.size)
    same = subjects[:, None] == subjects
    covariance = (correlation * same + (1 - correlation) * np.eye(subjects.size)) / np.outer(
        weights, weights
    ) ** 0.5
    gram, right = normal_equations(
        design[None], response[None], weights[None], subjects, np.array([correlation])
    )
    if same.sum() > subjects.size:
        np.testing.assert_allclose(gram[0], design @ np.linalg.solve(covariance, design.T), atol=1e-8)
        np.testing.assert_allclose(right[0], design @ np.linalg.solve(covariance, response), atol=1e-8)


def test_an_exact_mixture_gives_back_its_profile_shift_and_covariate():
    rng = np.random.default_rng(0)
    fractions, side, age = rng.dirichlet([3, 3, 3], 60), np.arange(60) % 2.0, rng.normal(size=(60, 1))
    samples = Samples(fractions, rng.lognormal(0, 0.3, 60), side, age, np.ones(60), np.arange(60))
    profile = np.array([[2.0, 0.3, 0.7, 1e-4]])
    values = profile @ samples.amounts.T * np.exp(0.8 * side + 0.25 * age.T) * samples.depth
    genes = Genes(values, np.array([0.02]), np.zeros(1), np.log([[1, 1, 1, 1e-4]]), np.ones((1, 4)))
    fits = fit_genes(genes, samples, 1e-8, 12)
    np.testing.assert_allclose(fits.profile[0, :3], profile[0, :3], rtol=0.01)
    np.testing.assert_allclose([fits.shift()[0][0], fits.offsets[0, 0]], [0.8, 0.25], atol=1e-3)


def test_smoothing_takes_the_error_out_of_fractions_and_leaves_exact_ones():
    rng = np.random.default_rng(0)
    true = rng.dirichlet([8, 5, 3, 3], 80)
    values = rng.lognormal(0, 1, (500, 4)) @ true.T * rng.lognormal(0, 0.1, (500, 80))
    rough = true * rng.lognormal(0, 0.25, true.shape)
    rough /= rough.sum(axis=1, keepdims=True)
    assert np.std(smooth_fractions(values, rough) - true) < 0.4 * np.std(rough - true)
    assert np.abs(smooth_fractions(values, true) - true).max() < 0.02


def test_mean_fractions_are_found_across_a_platform_bias():
    rng = np.random.default_rng(0)
    profiles, true = rng.lognormal(0, 1.5, (5000, 3)), np.array([0.6, 0.3, 0.1])
    level = 7 * profiles @ true * rng.lognormal(0, 0.5, 5000)
    np.testing.assert_allclose(mean_fractions(level, profiles, np.full(3, 1 / 3)), true, atol=0.03)

"""The fit of single genes, and what is learned of the samples, against closed forms."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skdeconv._solvers.amounts import fit_fractions, mean_fractions, smooth_fractions
from skdeconv._solvers.jacobian import Jacobian
from skdeconv._solvers.mixture import Genes, Samples, fit_genes
from skdeconv._solvers.subjects import normal_equations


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


@settings(max_examples=20)
@given(seed=st.integers(0, 1000), n_covariates=st.integers(0, 2))
def test_the_jacobians_products_are_those_of_the_numerical_derivatives(seed, n_covariates):
    rng = np.random.default_rng(seed)
    amounts, profile = rng.dirichlet([2, 2, 2], 9), rng.lognormal(size=(1, 3))
    side, covariates = rng.normal(size=(1, 9)), rng.normal(size=(9, n_covariates))

    def log_means(coefficients):
        logs, changes, effects = np.split(coefficients, [3, 6])
        parts = amounts * profile * np.exp(logs)
        return (
            np.log(parts.sum(axis=1)) + side[0] * (parts @ changes) / parts.sum(axis=1) + covariates @ effects
        )

    columns = np.array(
        [(log_means(step) - log_means(-step)) / 2e-6 for step in 1e-6 * np.eye(6 + n_covariates)]
    )
    jacobian = Jacobian(profile, profile @ amounts.T, side, amounts, covariates)
    weights, coefficients = rng.uniform(size=(1, 9)), rng.normal(size=(1, len(columns)))
    np.testing.assert_allclose(jacobian.columns()[0], columns, atol=1e-7)
    np.testing.assert_allclose(jacobian.times(coefficients), coefficients @ columns, atol=1e-6)
    np.testing.assert_allclose(jacobian.project(weights), weights @ columns.T, atol=1e-6)
    np.testing.assert_allclose(jacobian.gram(weights)[0], columns * weights @ columns.T, atol=1e-6)


def test_markers_give_a_rare_source_its_whole_range_though_some_change_and_most_are_impure():
    rng, side = np.random.default_rng(0), np.repeat([0.0, 1.0], 20)
    rare = 0.02 * np.exp(-1.5 * side) * rng.lognormal(0, 0.6, 40)
    true = np.column_stack([1 - rare, rare])
    purity = np.r_[np.linspace(0.4, 0.98, 30), np.full(30, 0.001)]
    profile = np.column_stack([1 - purity, purity / 0.02, np.full(60, 1e-3)])
    values = profile[:, :2] @ true.T * rng.lognormal(0, 0.1, (60, 40))
    values[[24, 27, 29]] *= np.exp(1.2 * side)
    prior = np.log(profile) + rng.normal(0, 0.3, profile.shape)
    markers = Genes(values, np.full(60, 0.02), np.zeros(60), prior, np.full(profile.shape, 0.25))
    marks = np.column_stack([purity < 0.1, purity > 0.1])
    found = fit_fractions(markers, marks, np.tile(true.mean(axis=0), (40, 1)), np.array([0.3, 1.5]), side)
    assert abs(np.polyfit(np.log(rare), np.log(found[:, 1]), 1)[0] - 1) < 0.15
    assert np.corrcoef(np.log(rare), np.log(found[:, 1]))[0, 1] > 0.98


def test_an_exact_mixture_gives_back_its_profile_shift_and_covariate():
    rng = np.random.default_rng(0)
    fractions, side, age = rng.dirichlet([3, 3, 3], 60), np.arange(60) % 2.0, rng.normal(size=(60, 1))
    samples = Samples(fractions, rng.lognormal(0, 0.3, 60), side, age, np.ones(60), np.arange(60))
    profile = np.array([[2.0, 0.3, 0.7, 1e-4]])
    values = profile @ samples.amounts.T * np.exp(0.8 * side + 0.25 * age.T) * samples.depth
    genes = Genes(values, np.array([0.02]), np.zeros(1), np.log([[1, 1, 1, 1e-4]]), np.ones((1, 4)))
    fits, _ = fit_genes(genes, samples, 1e-8, 12)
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

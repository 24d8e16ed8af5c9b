import numpy as np

from skdeconv._solvers.amounts import fit_amounts, smooth_fractions


def test_smoothing_takes_the_error_out_of_fractions_and_leaves_exact_ones():
    rng = np.random.default_rng(0)
    true = rng.dirichlet([8, 5, 3, 3], 80)
    values = rng.lognormal(0, 1, (500, 4)) @ true.T * rng.lognormal(0, 0.1, (500, 80))
    rough = true * rng.lognormal(0, 0.25, true.shape)
    rough /= rough.sum(axis=1, keepdims=True)
    assert np.std(smooth_fractions(values, rough) - true) < 0.4 * np.std(rough - true)
    assert np.abs(smooth_fractions(values, true) - true).max() < 0.02


def test_markers_correct_rough_amounts_at_any_depth_despite_gaps_and_outliers():
    rng = np.random.default_rng(0)
    true = rng.dirichlet([8, 5, 3], 20) * rng.lognormal(0, 1, (20, 1))
    profiles = rng.lognormal(0, 2, (300, 3))
    logs = np.log(true @ profiles.T) + rng.normal(0, 0.05, (20, 300))
    logs[:, :10], logs[:, 10:20] = np.nan, logs[:, 10:20] + 3
    rough = true / true.sum(axis=1, keepdims=True) * rng.lognormal(0, 0.5, true.shape)
    found = fit_amounts(logs, profiles, np.full(300, 0.05**2), rough, np.full(3, 0.5))
    np.testing.assert_allclose(found, true, rtol=0.06)

import numpy as np

from skdeconv._solvers.amounts import smooth_fractions


def test_smoothing_takes_the_error_out_of_fractions_and_leaves_exact_ones():
    rng = np.random.default_rng(0)
    true = rng.dirichlet([8, 5, 3, 3], 80)
    values = rng.lognormal(0, 1, (500, 4)) @ true.T * rng.lognormal(0, 0.1, (500, 80))
    rough = true * rng.lognormal(0, 0.25, true.shape)
    rough /= rough.sum(axis=1, keepdims=True)
    assert np.std(smooth_fractions(values, rough) - true) < 0.4 * np.std(rough - true)
    assert np.abs(smooth_fractions(values, true) - true).max() < 0.02

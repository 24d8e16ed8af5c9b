import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from skdeconv._solvers import robust
from skdeconv._solvers.robust import FLOOR, LogSolver

rng = np.random.default_rng(0)
H = rng.lognormal(4, 1.5, (200, 4))
W = rng.dirichlet(np.full(4, 5), 6)
NOISE = rng.lognormal(0, 0.05, (6, 200))
DIRECTION = rng.normal(0, 1, (200, 1)) + np.log(H[:, :1] / H.max(axis=1, keepdims=True))


def solve(X, H=H, read=0.0, most_background=0.0, directions=None, prior=0.5):
    directions = np.empty((len(H), 0)) if directions is None else directions
    solver = LogSolver(H, np.ones(len(H)), directions, np.full(4, prior))
    return solver(X, np.full(len(X), read), np.full(len(X), most_background))


def shares(fit):
    return fit.amounts / fit.amounts.sum(axis=1, keepdims=True)


def test_deep_samples_agree_with_least_squares_on_the_logs(monkeypatch):
    monkeypatch.setattr(robust, "OUTLYING", 1e3)
    X, floor = W @ H.T * NOISE, FLOOR * H.max(axis=1)
    for x, found in zip(X, shares(solve(X)), strict=True):
        best = least_squares(lambda v, x=x: np.log((x + floor) / (H @ v + floor)), np.full(4, 0.25)).x
        assert_allclose(found, best / best.sum(), atol=5e-4)


def test_shallow_samples_agree_with_poisson_em():
    profiles = np.random.default_rng(1).lognormal(0, 1, (20_000, 4))
    profiles /= profiles.sum(axis=0)
    counts = np.random.default_rng(2).poisson(500 * W @ profiles.T).astype(float)
    em = np.full(W.shape, 125.0)
    for _ in range(300):
        em *= counts / (em @ profiles.T) @ profiles
    assert_allclose(shares(solve(counts, profiles, read=1)), em / em.sum(axis=1, keepdims=True), atol=0.012)


def test_finds_the_units_and_the_background():
    fit = solve(1e4 * W @ H.T + 3e5, most_background=4e5)
    assert_allclose(fit.amounts, 1e4 * W, rtol=1e-6)
    assert_allclose(fit.background, 3e5, rtol=1e-6)
    assert_allclose(solve(1e4 * W @ H.T + 3e5, most_background=1e5).background, 1e5)


def test_an_absent_type_reads_about_its_own_error_and_never_zero():
    truth = np.tile([0.5, 0.3, 0.2, 0], (200, 1))
    fit = solve(truth @ H.T * np.random.default_rng(1).lognormal(0, 0.5, (200, 200)))
    absent = shares(fit)[:, 3]
    assert absent.min() > 1e-4 and absent.mean() < 0.01
    assert (fit.amounts[:, 3] < 4 * np.sqrt(fit.covariance[:, 3, 3])).all()


def test_the_covariance_is_that_of_repeated_samples():
    fit = solve(W[0] @ H.T * np.random.default_rng(1).lognormal(0, 0.3, (1000, 200)))
    assert_allclose(np.sqrt(fit.covariance.mean(axis=0).diagonal()), fit.amounts.std(axis=0), rtol=0.1)


def test_a_known_platform_direction_does_no_harm():
    X = W @ H.T * np.exp(0.4 * DIRECTION.T)
    assert np.abs(shares(solve(X)) - W).max() > 0.03
    assert_allclose(shares(solve(X, directions=DIRECTION)), W, atol=2e-3)


def test_large_bases_take_another_route_to_the_same_answer(monkeypatch):
    expected = solve(W @ H.T * NOISE, directions=DIRECTION).amounts
    monkeypatch.setattr(robust, "_MOST_PRODUCTS", 0)
    assert_allclose(solve(W @ H.T * NOISE, directions=DIRECTION).amounts, expected, atol=1e-10)

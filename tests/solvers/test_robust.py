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


def solve(X, background=0.0, directions=np.empty((200, 0))):  # noqa: B008
    return LogSolver(H, np.ones(200), directions, None)(X, np.full(len(X), background))


def test_agrees_with_a_general_optimiser(monkeypatch):
    monkeypatch.setattr(robust, "_OUTLYING", 1e3)
    X, floor = W @ H.T * NOISE, FLOOR * H.max(axis=1)
    for x, found in zip(X, solve(X).shares, strict=True):
        best = least_squares(lambda v, x=x: np.log((x + floor) / (H @ v + floor)), np.full(4, 0.25)).x
        assert_allclose(found, best / best.sum(), atol=5e-4)


def test_finds_the_units_under_a_known_background():
    fit = solve(1e4 * W @ H.T + 3e5, background=3e5)
    assert_allclose(fit.shares, W, atol=1e-7)
    assert_allclose(fit.scale, 1e4, rtol=1e-6)


def test_a_known_platform_direction_does_no_harm():
    X = W @ H.T * np.exp(0.4 * DIRECTION.T)
    assert np.abs(solve(X).shares - W).max() > 0.03
    assert_allclose(solve(X, directions=DIRECTION).shares, W, atol=2e-3)


def test_large_bases_take_another_route_to_the_same_answer(monkeypatch):
    expected = solve(W @ H.T * NOISE).shares
    monkeypatch.setattr(robust, "_MOST_PRODUCTS", 0)
    assert_allclose(solve(W @ H.T * NOISE).shares, expected, atol=1e-10)

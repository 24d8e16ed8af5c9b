import numpy as np
import pytest
import qpsolvers
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skdeconv._solvers import simplex
from skdeconv._solvers.simplex import is_optimal, solve_simplex


def problem(seed, k, n=8):
    rng = np.random.default_rng(seed)
    H = rng.lognormal(0, 1, (3 * k, k))
    return H, rng.dirichlet(np.full(k, 0.3), n) @ H.T * rng.lognormal(0, 0.5, (n, 3 * k))


@given(st.integers(0, 1000), st.integers(2, 30), st.sampled_from([1e-6, 1, 1e6]))
def test_agrees_with_qpsolvers_in_any_units(seed, k, unit):
    H, X = problem(seed, k)
    constraints = {"A": np.ones((1, k)), "b": np.ones(1), "lb": np.zeros(k), "solver": "daqp"}
    expected = [qpsolvers.solve_ls(H, x, **constraints) for x in X]
    assert_allclose(solve_simplex(H.T @ H * unit**2, X @ H * unit**2), expected, atol=1e-5)


def test_ordinary_problems_need_no_fallback(monkeypatch):
    monkeypatch.setattr(simplex, "_with_qpsolvers", lambda *_: pytest.fail("fell back"))
    H, X = problem(0, 22, n=500)
    assert_allclose(solve_simplex(H.T @ H, X @ H).sum(axis=1), 1)


def test_each_problem_may_have_its_own_matrix():
    pairs = [(H.T @ H, X[0] @ H) for H, X in (problem(seed, 5) for seed in range(4))]
    together = solve_simplex(*map(np.array, zip(*pairs, strict=True)))
    assert_allclose(together, [solve_simplex(P, q[None], solver="daqp")[0] for P, q in pairs], atol=1e-8)


def test_a_wrong_answer_is_caught_and_solved_again(monkeypatch):
    H, X = problem(1, 6)
    expected = solve_simplex(H.T @ H, X @ H)
    monkeypatch.setattr(simplex, "_pivot", lambda P, q, w, *scratch: w.fill(1 / 6))
    assert_allclose(solve_simplex(H.T @ H, X @ H), expected, atol=1e-8)


def test_points_off_the_simplex_are_not_optimal():
    w = np.array([[0.5, 0.5], [1.5, -0.5], [0.4, 0.4], [np.nan, 1]])
    assert is_optimal(np.eye(2)[None], w, w).tolist() == [True, False, False, False]


def test_a_singular_problem_reaches_its_minimum():
    H = np.array([[1.0, 1, 0, 0.5], [0, 0, 1, 0.5]])
    w = solve_simplex(H.T @ H, np.array([[0.3, 0.7]]) @ H)
    assert_allclose(w @ H.T, [[0.3, 0.7]], atol=1e-6)

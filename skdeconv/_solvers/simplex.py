"""Many small quadratic programmes on the simplex, solved in one batch."""

import numpy as np

from skdeconv._solvers.compilation import compiled
from skdeconv._solvers.guards import TINY

_OPTIMAL = 1e-10  # largest duality gap, for a problem whose largest coefficient is 1
_ON_SIMPLEX = 1e-9  # largest error of the sum, far above what rounding leaves
_WELL_CONDITIONED = 1e8  # condition number up to which an inverse keeps half of its digits
_RIDGE = 1e-12  # back ends need a strictly convex problem
_LEAST_PIVOT = 1e-14  # of the matrix's size, so that a singular problem still has a Cholesky factor
_TIE = 1e-13  # gradients this close differ by rounding alone, and must not swap types back and forth
_PATIENCE = 3  # block pivots without progress, before the single pivots that are sure to end
_MOST_PIVOTS = 20  # for each type; a problem that needs more goes to qpsolvers


def solve_simplex(
    P: np.ndarray, q: np.ndarray, *, start: np.ndarray | None = None, solver: str | None = None
) -> np.ndarray:
    """Minimise ``w P w / 2 - q w`` subject to ``w >= 0`` and ``sum(w) = 1``, for each row of q.

    Every solution is checked against the optimality conditions, and one that fails goes to qpsolvers.

    Parameters
    ----------
    P : ndarray of shape (n_types, n_types) or (n_problems, n_types, n_types)
        Positive semi-definite.
    q : ndarray of shape (n_problems, n_types)
    start : ndarray of shape (n_problems, n_types), optional
        A guess at the solutions. Only its signs matter, and only for speed.
    solver : str, optional
        A qpsolvers back end that solves every problem instead.

    Returns
    -------
    ndarray of shape (n_problems, n_types)

    Examples
    --------
    >>> solve_simplex(np.eye(3), np.array([[0.9, 0.5, -1.0]])).round(6)
    array([[0.7, 0.3, 0. ]])
    """
    P = np.ascontiguousarray(P, dtype=float).reshape(-1, q.shape[1], q.shape[1])
    q = np.ascontiguousarray(q, dtype=float)
    w = np.ones(q.shape) if start is None else np.array(start, dtype=float)
    unsolved = np.arange(len(q))
    if solver is None and start is None and len(P) == 1 and np.linalg.cond(P[0]) < _WELL_CONDITIONED:
        w = _through_the_dual(P[0], q)
        unsolved = np.flatnonzero(~is_optimal(P, q, w))
    if solver is None:
        rest = q[unsolved]
        w[unsolved] = found = _solve(P, rest, w[unsolved], summed=True)
        unsolved = unsolved[~is_optimal(P, rest, found)]
    for i in unsolved:
        w[i] = _with_qpsolvers(P[i % len(P)], q[i], solver or "daqp")
    return w


def is_optimal(P: np.ndarray, q: np.ndarray, w: np.ndarray) -> np.ndarray:
    """The KKT conditions: w is on the simplex, and all its weight lies where the gradient is least."""
    gradient = (w @ P[0] if len(P) == 1 else np.einsum("nij,nj->ni", P, w)) - q
    gap = np.einsum("ni,ni->n", gradient, w) - gradient.min(axis=1)
    size = np.einsum("nii->ni", P).max(axis=1) + np.abs(np.einsum("ni,ni->n", q, w))
    return (gap <= _OPTIMAL * size) & (np.abs(np.einsum("ni->n", np.abs(w)) - 1) < _ON_SIMPLEX)


def _through_the_dual(P: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Solve for the multipliers of the absent types, which are mostly far fewer than the present ones."""
    inverse = np.linalg.inv(P)
    sums = inverse.sum(axis=0)
    moves = inverse - np.outer(sums, sums) / sums.sum()  # of w with q, keeping its sum
    unbounded = q @ moves + sums / sums.sum()
    multipliers = _solve(moves[None], -unbounded, -unbounded, summed=False)
    return np.where(multipliers > 0, 0, np.maximum(unbounded + multipliers @ moves, 0))


def _solve(P: np.ndarray, q: np.ndarray, start: np.ndarray, *, summed: bool) -> np.ndarray:
    """The minima over ``w >= 0``, with ``sum(w) = 1`` if ``summed``."""
    w, k = np.array(start, order="C"), q.shape[1]
    w[summed & ~(w > 0).any(axis=1)] = 1
    _pivot(P, q, w, summed, np.empty((k, k)), np.empty((2, k)), np.empty(k, dtype=np.intp))
    return w


def _with_qpsolvers(P: np.ndarray, q: np.ndarray, solver: str) -> np.ndarray:
    from qpsolvers import solve_qp  # slow to import, and seldom needed

    k, size = len(q), P.diagonal().max() or 1.0
    # Adding a constant to P or q leaves the solution as it is, and helps the conditioning.
    P, q = P / size + 1 + _RIDGE * np.eye(k), (q - q.max()) / size
    w = solve_qp(P, -q, A=np.ones((1, k)), b=np.ones(1), lb=np.zeros(k), solver=solver)
    if w is None:
        raise ValueError(
            f"The solver {solver!r} found no fractions. Check that the samples and the basis are in like "
            "units and that no two cell types are nearly the same, or try another solver."
        )
    w = np.maximum(w, 0)
    return w / w.sum()


@compiled()
def _pivot(
    Ps: np.ndarray,
    qs: np.ndarray,
    ws: np.ndarray,
    summed: bool,
    L: np.ndarray,
    z: np.ndarray,
    free: np.ndarray,
) -> None:
    """Block principal pivoting, with single pivots once blocks stop helping. L, z and free are scratch."""
    k = qs.shape[1]
    for row in range(len(qs)):
        P, q, w = Ps[row % len(Ps)], qs[row], ws[row]
        size = TINY  # a matrix of zeros must not divide by zero
        for i in range(k):
            size = max(size, P[i, i] / k)
        shift = size if summed else 0.0
        fewest, patience = k + 1, _PATIENCE
        for _ in range(_MOST_PIVOTS * k):
            m = 0
            for i in range(k):
                if w[i] > 0:
                    free[m] = i
                    m += 1
            if summed and m == 0:
                break
            base = q[free[0]] if summed else 0.0

            # Cholesky of P + shift on the free types (pivots inverted), applied to q and to ones.
            ones_q = ones_ones = 0.0
            for i in range(m):
                a, b, pivot = q[free[i]] - base, 1.0, P[free[i], free[i]] + shift
                for j in range(i):
                    value = P[free[i], free[j]] + shift
                    for t in range(j):
                        value -= L[i, t] * L[j, t]
                    value *= L[j, j]
                    L[i, j] = value
                    pivot -= value * value
                    a -= value * z[0, j]
                    b -= value * z[1, j]
                L[i, i] = 1 / np.sqrt(max(pivot, _LEAST_PIVOT * size))
                z[0, i], z[1, i] = a * L[i, i], b * L[i, i]
                ones_q += z[0, i] * z[1, i]
                ones_ones += z[1, i] * z[1, i]
            multiplier = (1 - ones_q) / ones_ones if summed else 0.0
            for i in range(k):
                w[i] = 0.0
            for i in range(m - 1, -1, -1):
                value = z[0, i] + multiplier * z[1, i]
                for j in range(i + 1, m):
                    value -= L[j, i] * w[free[j]]
                w[free[i]] = value * L[i, i]

            # A free type that went negative must leave; a bound one with a lower gradient must enter.
            level = multiplier - shift - base - _TIE * (size if summed else 1.0)
            wrong = last = 0
            for i in range(k):
                slack = w[i]
                if slack == 0:
                    slack = -q[i] - level
                    for j in range(m):
                        slack += P[i, free[j]] * w[free[j]]
                z[0, i] = slack
                if slack < 0:
                    wrong, last = wrong + 1, i
            if wrong == 0:
                break
            patience = _PATIENCE if wrong < fewest else patience - 1
            fewest = min(fewest, wrong)
            for i in range(k):
                flips = z[0, i] < 0 and (patience > 0 or i == last)
                w[i] = 1.0 if (w[i] != 0) != flips else 0.0

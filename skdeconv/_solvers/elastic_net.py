"""The multinomial elastic net along a path of penalties, and its cross-validation.

    minimise  -mean(log p(y_i | x_i)) + lambda * sum(alpha * |b| + (1 - alpha) / 2 * b**2)

over an intercept and coefficients for each class, with features standardised. The grid of lambdas, the
end of the path and the cross-validated standard error follow glmnet, so that both choose the same model.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from skdeconv._solvers.compilation import compiled
from skdeconv._solvers.guards import NEGLIGIBLE

# These are glmnet's defaults.
_N_LAMBDAS = 100
_FEWEST_LAMBDAS = 5
_LAST_LAMBDA_WIDE, _LAST_LAMBDA_TALL = 1e-2, 1e-4  # over the first, with more features or more samples
_MOST_EXPLAINED = 0.999  # share of the null deviance at which the path ends
_LEAST_GAIN = 1e-5  # in that share, below which the path ends too
_SMALLEST_ALPHA = 1e-3  # ridge has no lambda at which all coefficients vanish
_PROBABILITY_FLOOR = 1e-5  # so that one confident mistake cannot outweigh all other samples
_SMALLEST_FOLD = 3  # samples, on average; the means of smaller folds are too rough for a standard error

_MOST_PASSES = 10_000  # a guard against a solution that never settles
_FLAT_RIDGE = 1e-6  # of the lasso's penalty, which has no curvature of its own to divide by
_MOST_STEP = 4  # of a sample's Newton step, in log odds
# Markers among the bounds on the gradients. No gradient of a standardised feature passes 1.
_WORKING, _UNKNOWN = -1.0, 2.0
_MULTIPLIER, _INCREMENT, _STATE_BITS = 1103515245, 12345, 31  # the generator of the C standard's example

# Largest step of a coefficient in units of gradient, over lambda. Folds only need to predict well.
_TOLERANCE = 1e-5
_FOLD_TOLERANCE = 1e-3


class Path(NamedTuple):
    """Solutions at decreasing lambdas, on the scale of the features as given."""

    lambdas: np.ndarray  # (n_lambdas,)
    features: np.ndarray  # (n_used,) the features that are non-zero somewhere on the path
    coef: np.ndarray  # (n_lambdas, n_classes, n_used)
    intercept: np.ndarray  # (n_lambdas, n_classes)

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Lambdas x classes x samples: the linear predictors."""
        flat = self.coef.reshape(self.intercept.size, len(self.features)) @ X[:, self.features].T
        return flat.reshape(*self.intercept.shape, len(X)) + self.intercept[..., None]


def fit_path(X: np.ndarray, y: np.ndarray, alpha: float, tolerance: float = _TOLERANCE) -> Path:
    """The path for samples x features ``X`` and classes ``y``, numbered from 0 with none absent."""
    n_samples, n_features = X.shape
    mean = X.mean(axis=0)
    Z = np.subtract(X.T, mean[:, None], order="C")
    sd = np.sqrt(np.einsum("ji,ji->j", Z, Z) / n_samples)
    inverse_sd = np.divide(1, sd, out=np.zeros(n_features), where=sd > NEGLIGIBLE * np.abs(mean))
    Z *= inverse_sd[:, None]

    Y = (y == np.arange(y.max() + 1)[:, None]).astype(float)
    gradient = np.abs(Z @ Y.T) / n_samples
    largest = max(gradient.max(), NEGLIGIBLE) / max(alpha, _SMALLEST_ALPHA)
    last = _LAST_LAMBDA_WIDE if n_samples < n_features else _LAST_LAMBDA_TALL
    lambdas = largest * np.geomspace(1, last, _N_LAMBDAS)

    slots = np.full(n_features, -1)
    coef = np.zeros((n_features, len(Y), _N_LAMBDAS))  # filled from the top, so most is never touched
    intercept = np.tile(np.log(Y.mean(axis=1)), (_N_LAMBDAS, 1))
    length, converged = _follow_path(Z, Y, lambdas, float(alpha), tolerance, gradient, slots, coef, intercept)
    if not converged:
        warnings.warn(
            f"The elastic net did not converge after {length} lambdas, so its path ends there.",
            ConvergenceWarning,
            stacklevel=2,
        )
    features = np.flatnonzero(slots >= 0)
    coef = np.multiply(coef[slots[features], :, :length].T, inverse_sd[features], order="C")
    intercept = intercept[:length] - coef @ mean[features]
    return Path(lambdas[:length], features, coef, intercept - intercept.mean(axis=1, keepdims=True))


def deviance(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each sample's deviance, from linear predictors of shape (..., n_classes, n_samples)."""
    probability = softmax(scores, axis=-2)[..., y, np.arange(len(y))]
    return -2 * np.log(np.clip(probability, _PROBABILITY_FLOOR, 1 - _PROBABILITY_FLOOR))


def cross_validate(
    X: np.ndarray,
    y: np.ndarray,
    alpha: float,
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    n_jobs: int | None = None,
) -> tuple[Path, np.ndarray, np.ndarray]:
    """The path on all samples, and the mean held-out deviance and its standard error at its lambdas.

    Every class must be in every training set.
    """
    jobs = [delayed(fit_path)(X, y, alpha), *(delayed(_held_out)(X, y, alpha, *fold) for fold in folds)]
    path, *held_out = Parallel(n_jobs, prefer="threads")(jobs)
    losses = [
        deviance(_interpolate(scores, lambdas, path.lambdas), y[test])
        for (lambdas, scores), (_, test) in zip(held_out, folds, strict=True)
    ]
    sizes = np.array([len(test) for _, test in folds])
    if sizes.mean() < _SMALLEST_FOLD or len(folds) == 1:
        units, sizes = np.hstack(losses), np.ones(sizes.sum())
    else:
        units = np.column_stack([loss.mean(axis=1) for loss in losses])
    mean = np.average(units, axis=1, weights=sizes)
    variance = np.average((units - mean[:, None]) ** 2, axis=1, weights=sizes)
    return path, mean, np.sqrt(variance / max(len(sizes) - 1, 1))


def within_one_standard_error(mean: np.ndarray, standard_error: np.ndarray) -> int:
    """The first step, so the largest lambda, whose loss is within one standard error of the least."""
    best = mean.argmin()
    return int(np.argmax(mean <= mean[best] + standard_error[best]))


def _held_out(
    X: np.ndarray, y: np.ndarray, alpha: float, train: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    path = fit_path(X[train], y[train], alpha, _FOLD_TOLERANCE)
    return path.lambdas, path.scores(X[test])


def _interpolate(scores: np.ndarray, lambdas: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A fold has a grid of its own: take its predictors as linear in lambda, and constant past its ends."""
    position = np.interp(-wanted, -lambdas, np.arange(len(lambdas)))
    left = np.minimum(position.astype(int), len(lambdas) - 2)
    share = (position - left)[:, None, None]
    return (1 - share) * scores[left] + share * scores[left + 1]


@compiled(fastmath=True)
def _follow_path(
    Z: np.ndarray,
    Y: np.ndarray,
    lambdas: np.ndarray,
    alpha: float,
    tolerance: float,
    bound: np.ndarray,
    slots: np.ndarray,
    coef_path: np.ndarray,
    intercept_path: np.ndarray,
) -> tuple[int, bool]:
    """Fill in the path; return its length and whether it came to a regular end.

    ``bound[j, k]`` is an upper bound on the size of a gradient. A gradient moves no further than the
    residuals do, so most coefficients are proved to stay at zero without a look at their feature.
    """
    (n_features, n_samples), n_classes = Z.shape, len(Y)
    coef = np.zeros((n_classes, n_features))
    working = np.zeros((n_classes, n_features), dtype=np.int64)
    n_working = np.zeros(n_classes, dtype=np.int64)
    eta, odds, checked = np.zeros(Y.shape), np.zeros(Y.shape), np.zeros(Y.shape)
    weight, residual, drift = np.zeros(n_samples), np.zeros(n_samples), np.zeros(n_classes)
    null = 0.0
    for k in range(n_classes):
        for i in range(n_samples):
            checked[k, i] = Y[k, i] - np.exp(intercept_path[0, k])
            null -= Y[k, i] * intercept_path[0, k]

    n_used, explained, state = 0, 0.0, len(lambdas)  # any seed will do
    for step in range(1, len(lambdas)):
        l1, l2 = lambdas[step] * alpha, lambdas[step] * (1 - alpha)
        intercept = intercept_path[step]
        # The tolerance stops shrinking where a wide path would end, or tall ones would take very long.
        settled = tolerance * max(lambdas[step], lambdas[0] * _LAST_LAMBDA_WIDE) * max(alpha, _SMALLEST_ALPHA)

        # Start from the line through the last two solutions, and drop the coefficients that it zeroes.
        before = max(step - 2, 0)
        for k in range(n_classes):
            intercept[k] = 2 * intercept_path[step - 1, k] - intercept_path[before, k]
            for i in range(n_samples):
                eta[k, i] = intercept[k]
            kept = 0
            for position in range(n_working[k]):
                j = working[k, position]
                guess = 2 * coef[k, j] - coef_path[slots[j], k, before]
                if guess * coef[k, j] > 0:
                    coef[k, j] = guess
                    working[k, kept] = j
                    kept += 1
                    for i in range(n_samples):
                        eta[k, i] += guess * Z[j, i]
                else:
                    coef[k, j], bound[j, k] = 0.0, _UNKNOWN
            n_working[k] = kept
            for i in range(n_samples):
                odds[k, i] = np.exp(eta[k, i])

        # Screen for newcomers at that guess, as a strong rule does, and again after each solution.
        solved = False
        for _ in range(_MOST_PASSES):
            for k in range(n_classes):
                _linearise(Y, odds, k, residual, weight)
                squares = 0.0
                for i in range(n_samples):
                    squares += (residual[i] - checked[k, i]) ** 2
                    checked[k, i] = residual[i]
                drift[k] = np.sqrt(squares / n_samples)
            joined = 0
            for j in range(n_features):
                for k in range(n_classes):
                    if bound[j, k] == _WORKING:
                        continue
                    bound[j, k] += drift[k]
                    if bound[j, k] > l1:
                        gradient = 0.0
                        for i in range(n_samples):
                            gradient += Z[j, i] * checked[k, i]
                        bound[j, k] = abs(gradient) / n_samples
                    if bound[j, k] > l1:
                        bound[j, k] = _WORKING
                        working[k, n_working[k]] = j
                        n_working[k] += 1
                        joined += 1
                        if slots[j] < 0:
                            slots[j] = n_used
                            n_used += 1
            if solved and joined == 0:
                break
            for _ in range(_MOST_PASSES):
                largest = 0.0
                for position in range(n_working[0]):
                    _recentre(coef, working[0, position], l1, l2)
                for k in range(n_classes):
                    _linearise(Y, odds, k, residual, weight)
                    state = _shuffle(working[k], n_working[k], state)
                    change, shift = _sweep(
                        Z, working[k], n_working[k], coef[k], eta[k], residual, weight, l1, l2
                    )
                    intercept[k] += shift
                    largest = max(largest, change)
                    for i in range(n_samples):
                        odds[k, i] = np.exp(eta[k, i])
                if largest < settled:
                    break
            else:
                return step, False
            solved = True

        for k in range(n_classes):
            for position in range(n_working[k]):
                j = working[k, position]
                coef_path[slots[j], k, step] = coef[k, j]
        loss = 0.0
        for i in range(n_samples):
            total = 0.0
            for k in range(n_classes):
                total += odds[k, i]
                loss -= Y[k, i] * eta[k, i]
            loss += np.log(total)
        gain, explained = 1 - loss / null - explained, 1 - loss / null
        if step + 1 >= _FEWEST_LAMBDAS and (explained > _MOST_EXPLAINED or gain < _LEAST_GAIN):
            return step + 1, True
    return len(lambdas), True


@compiled(fastmath=True)
def _linearise(Y: np.ndarray, odds: np.ndarray, k: int, residual: np.ndarray, weight: np.ndarray) -> None:
    """The residuals and Newton weights of one class."""
    for i in range(len(weight)):
        weight[i] = 0.0
    for other in range(len(odds)):
        for i in range(len(weight)):
            weight[i] += odds[other, i]
    for i in range(len(weight)):
        probability = odds[k, i] / weight[i]
        residual[i] = Y[k, i] - probability
        # A sample that is confidently wrong has almost no curvature, and would throw the step far out.
        weight[i] = max(probability * (1 - probability), abs(residual[i]) / _MOST_STEP) + NEGLIGIBLE


@compiled(fastmath=True)
def _sweep(
    Z: np.ndarray,
    working: np.ndarray,
    n_working: int,
    coef: np.ndarray,
    eta: np.ndarray,
    residual: np.ndarray,
    weight: np.ndarray,
    l1: float,
    l2: float,
) -> tuple[float, float]:
    """One pass of coordinate descent in one class; return the largest step and the intercept's shift.

    The intercept moves with each coefficient. The weights make the two nearly collinear.
    """
    n_samples = len(eta)
    total_weight, total_residual = 0.0, 0.0
    for i in range(n_samples):
        total_weight += weight[i]
        total_residual += residual[i]
    shift, largest = total_residual / total_weight, abs(total_residual) / n_samples
    for i in range(n_samples):
        residual[i] -= shift * weight[i]
        eta[i] += shift
    for position in range(n_working):
        j = working[position]
        gradient, first, second = 0.0, 0.0, 0.0
        for i in range(n_samples):
            gradient += Z[j, i] * residual[i]
            first += Z[j, i] * weight[i]
            second += Z[j, i] * weight[i] * Z[j, i]
        centre = first / total_weight
        curvature = max(second - first * centre, NEGLIGIBLE) / n_samples
        target = gradient / n_samples + curvature * coef[j]
        new = (max(target - l1, 0.0) + min(target + l1, 0.0)) / (curvature + l2)
        change = new - coef[j]
        if change != 0:
            coef[j] = new
            shift -= change * centre
            largest = max(largest, abs(change) * (curvature + l2))
            for i in range(n_samples):
                move = change * (Z[j, i] - centre)
                eta[i] += move
                residual[i] -= move * weight[i]
    return largest, shift


@compiled()
def _shuffle(working: np.ndarray, n_working: int, state: int) -> int:
    """Reorder by a fixed pseudo-random sequence. In one order, correlated genes need 30 times the passes."""
    for position in range(1, n_working):
        state = (state * _MULTIPLIER + _INCREMENT) % (1 << _STATE_BITS)
        other = state * (position + 1) >> _STATE_BITS
        working[position], working[other] = working[other], working[position]
    return state


@compiled()
def _recentre(coef: np.ndarray, j: int, l1: float, l2: float) -> None:
    """Shift a feature's coefficients in all classes towards the least penalty, but not through zero.

    No probability changes, so descent in one class at a time would only creep this way.
    """
    slope, lowest, highest = 0.0, -np.inf, np.inf
    for k in range(len(coef)):
        value = coef[k, j]
        if value > 0:
            slope, lowest = slope + l2 * value + l1, max(lowest, -value)
        elif value < 0:
            slope, highest = slope + l2 * value - l1, min(highest, -value)
        else:
            return
    shift = min(max(-slope / (len(coef) * l2 + _FLAT_RIDGE * l1), lowest), highest)
    for k in range(len(coef)):
        coef[k, j] += shift

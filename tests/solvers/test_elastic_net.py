from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from skdeconv._solvers.elastic_net import cross_validate, fit_path, within_one_standard_error

R = Path(__file__).parents[1] / "r"


def classes(seed, n_samples, n_features, n_classes, signal):
    rng, y = np.random.default_rng(seed), np.arange(n_samples) % n_classes
    X = rng.normal(size=(n_samples, n_features)) + signal * rng.normal(size=(n_classes, n_features))[y]
    return (X + rng.normal(size=(n_samples, 1))) * rng.uniform(0.1, 10, n_features), y


@pytest.mark.parametrize(("case", "alpha"), [("wide", 0.5), ("tall", 0.9), ("ridge", 0.0)])
def test_cross_validation_agrees_with_glmnet(case, alpha):
    data, curve, coef = (pd.read_csv(R / f"glmnet_{case}_{part}.csv") for part in ("input", "curve", "coef"))
    X, y = np.log2(data.iloc[:, 2:].to_numpy() + 1), data.y.to_numpy()
    folds = [(np.flatnonzero(data.fold != k), np.flatnonzero(data.fold == k)) for k in data.fold.unique()]
    path, deviance, se = cross_validate(X, y, alpha, folds)

    np.testing.assert_allclose(path.lambdas, curve["lambda"], rtol=1e-6)
    np.testing.assert_allclose(deviance, curve.deviance, rtol=0.005)
    np.testing.assert_allclose(se, curve.se, rtol=0.01, atol=1e-4)
    step = within_one_standard_error(deviance, se)
    assert step == curve.chosen.argmax()
    ours = np.zeros(coef.shape)
    ours[0], ours[1 + path.features] = path.intercept[step], path.coef[step].T
    np.testing.assert_allclose(ours, coef, atol=2e-3)
    np.testing.assert_array_equal(ours != 0, coef != 0)


@given(
    st.integers(0, 999),
    st.integers(6, 80),
    st.integers(1, 60),
    st.integers(2, 6),
    st.sampled_from([0.0, 0.5, 5.0]),
    st.sampled_from([0.0, 0.05, 0.5, 1.0]),
)
def test_every_step_meets_the_optimality_conditions(seed, n_samples, n_features, n_classes, signal, alpha):
    X, y = classes(seed, n_samples, n_features, n_classes, signal)
    path = fit_path(X, y, alpha)
    coef = np.zeros((len(path.lambdas), n_classes, n_features))
    coef[..., path.features] = path.coef * X.std(axis=0)[path.features]
    residuals = np.eye(n_classes)[y].T - softmax(path.scores(X), axis=1)
    gradient = residuals @ ((X - X.mean(axis=0)) / X.std(axis=0)) / n_samples
    l1, l2 = (path.lambdas[:, None, None] * share for share in (alpha, 1 - alpha))
    violation = np.where(coef == 0, np.abs(gradient) - l1, np.abs(gradient - l2 * coef - l1 * np.sign(coef)))
    assert violation[1:].max() < 1e-4
    assert np.abs(residuals.mean(axis=2)).max() < 1e-4


def test_a_constant_feature_is_never_used():
    X, y = classes(0, 30, 5, 3, 1.0)
    X[:, 1], X[:, 3] = 0.1, 0.0
    assert fit_path(X, y, 0.0).features.tolist() == [0, 2, 4]


def test_threads_change_nothing():
    X, y = classes(0, 30, 50, 3, 0.5)
    folds = [(np.delete(np.arange(30), test), test) for test in np.arange(30).reshape(5, 6)]
    alone, together = (cross_validate(X, y, 0.5, folds, n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(alone[0].coef, together[0].coef)
    np.testing.assert_array_equal(alone[1], together[1])


def test_a_path_that_cannot_converge_ends_with_a_warning():
    with pytest.warns(ConvergenceWarning):
        path = fit_path(*classes(0, 12, 3, 2, 1.0), 0.5, tolerance=0.0)
    assert len(path.lambdas) == 1

"""The linear model of many genes against generalised least squares written out in full."""

import numpy as np
import pytest

from skdeconv._solvers.linear import LinearModel, weighted_products


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("subjects", [np.arange(12), np.array([0, 0, 1, 1, 2, 2, 2, 3, 4, 5, 6, 6])])
def test_effects_and_variances_are_those_of_the_closed_form(subjects, gaps):
    rng, of_subjects, within = np.random.default_rng(0), 0.7, 0.2
    tested, penalised, response = rng.normal(size=(12, 1)), rng.normal(size=(2, 12)), rng.normal(size=12)
    kept, precision = ~(gaps & (np.arange(12) % 5 == 1)), np.array([0.5, 3.0])
    model = LinearModel(tested, np.full((12, 1), 12**-0.5), subjects)
    noise = np.array([[within, of_subjects + within * np.mean(1 / np.bincount(subjects)), 1, 1]])
    blocks = [penalised[None], np.where(kept, response, np.nan)[None, None]]
    found = model.solve(blocks, precision[None], noise)

    columns = np.column_stack([tested, np.ones(12), penalised.T])[kept]
    covariance = (of_subjects * (subjects == subjects[:, None]) + within * np.eye(12))[np.ix_(kept, kept)]
    weighted = np.linalg.solve(covariance, columns).T
    inverse = np.linalg.inv(weighted @ columns + np.diag([0, 0, *precision]))
    expected = inverse @ weighted @ response[kept]
    np.testing.assert_allclose([*found.effects[0], *found.slopes[0]], expected[[0, 2, 3]], rtol=1e-6)
    assert found.variances[0, 0] == pytest.approx(inverse[0, 0])
    leaving = np.eye(len(columns)) - columns @ inverse @ weighted
    traces = np.trace(leaving), np.trace(leaving @ leaving)
    np.testing.assert_allclose(12 - 2 - found.spent[0], traces, rtol=1e-6)


def test_a_ridge_does_not_make_the_genes_seem_to_share_one_variance():
    rng, n_genes, prior_df = np.random.default_rng(0), 20_000, 6
    variances = prior_df / rng.chisquare(prior_df, n_genes)
    model = LinearModel(np.arange(6)[:, None] // 3, np.full((6, 1), 6**-0.5), np.arange(6))
    penalised = rng.normal(size=(n_genes, 8, 6)) * 0.35 * np.sqrt(variances)[:, None, None]
    response = rng.normal(size=(n_genes, 1, 8)) @ penalised
    response += rng.normal(size=response.shape) * np.sqrt(variances)[:, None, None]
    found = model.solve([penalised, response], np.ones((n_genes, 8)), np.tile(variances, (4, 1)).T)
    noise = model.noise(found.squares, found.spent)
    assert found.spent[:, 0].mean() > 1
    assert np.mean(noise[:, 3]) == pytest.approx(prior_df + 4, abs=1.5)


@pytest.mark.parametrize("n_rows", [1, 3, 4, 30])
def test_weighted_products_of_few_rows_and_of_many(n_rows):
    rng = np.random.default_rng(0)
    weights, columns = rng.random((n_rows, 50)), rng.normal(size=(50, 4))
    expected = [columns.T @ np.diag(row) @ columns for row in weights]
    np.testing.assert_allclose(weighted_products(weights, columns), expected)

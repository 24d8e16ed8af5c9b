"""The linear model of many genes against generalised least squares written out in full."""

import numpy as np
import pytest
from scipy.stats import chi2

from skdeconv._solvers.linear import LinearModel
from skdeconv._solvers.moderation import shrink_variances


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


def test_a_gene_far_noisier_than_the_rest_is_not_moderated_down_to_them():
    squares = np.append(np.random.default_rng(0).chisquare(3, 2000), 300)
    plain, robust = (shrink_variances(squares, 3, robust=robust)[0] for robust in (False, True))
    assert plain[-1] < 10 < robust[-1] == pytest.approx(300 / chi2.ppf(0.99, 3))
    assert np.mean(robust != plain) < 0.02

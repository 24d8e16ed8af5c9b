import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from skdeconv import QPDeconvolver
from skdeconv.datasets import make_cohort, make_profiles
from skdeconv.differential import CellTypeSpecificDE, compare_composition, fit_time_course
from skdeconv.enrichment import list_overlap

PROFILES = make_profiles(["B", "T", "NK"], n_genes=200)
COHORT = make_cohort(PROFILES, n_per_group=40, changed=["T"], n_changed=20)
X, Y, W = COHORT.expression, COHORT.groups, COHORT.fractions
TIME = pd.Series(["pre", "post"] * 40, X.index)
DE = CellTypeSpecificDE(method="cssam", n_permutations=20, random_state=0)


def test_each_time_point_is_fitted_on_its_own_samples():
    course = fit_time_course(DE, X, Y[::-1], TIME[::-1], proportions=W[::-1])
    assert list(course.estimators_) == ["pre", "post"]
    alone = clone(DE).fit(X[1::2], Y, proportions=W)
    for name in ("results_", "cell_types_", "fdr_curves_"):
        rows = getattr(course, name).query("time == 'post'").drop(columns="time").reset_index(drop=True)
        pd.testing.assert_frame_equal(rows, getattr(alone, name))
    pd.testing.assert_frame_equal(course.proportions_, W)
    pd.testing.assert_frame_equal(course.composition_, compare_composition(W, Y, time=TIME))


def test_both_stages_find_a_lasting_change_twice():
    course = fit_time_course(clone(DE).set_params(deconvolver=QPDeconvolver(basis=PROFILES)), X, Y, TIME)
    assert (course.proportions_ - W).abs().to_numpy().mean() < 0.02
    pairs = list_overlap(course).query("cell_type_a == cell_type_b == 'T' and direction_a == direction_b")
    assert len(pairs) == 2
    assert (pairs.fdr < 1e-3).all()


def test_any_container_gives_the_same_results(contain):
    expected = fit_time_course(DE, X, Y, TIME, proportions=W).results_.statistic
    course = fit_time_course(DE, contain(X), Y, TIME, proportions=W)
    np.testing.assert_allclose(course.results_.statistic, expected, atol=1e-4)


def test_subjects_reach_both_analyses():
    subjects = np.tile(np.arange(40) // 2, 2)
    course = fit_time_course(CellTypeSpecificDE(), X, Y, TIME, proportions=W, subjects=subjects)
    alone = CellTypeSpecificDE().fit(X[::2], Y, proportions=W, subjects=subjects[::2])
    np.testing.assert_allclose(course.estimators_["pre"].results_.se, alone.results_.se)
    assert set(course.composition_.test) == {"signed-rank"}


def test_a_time_point_that_cannot_be_fitted_is_named():
    with pytest.raises(ValueError, match=r"At the time point 0: .*one class"):
        fit_time_course(DE, X, Y, [0] * 10 + [1] * 70, proportions=W)


def test_another_kind_of_estimator_is_refused():
    with pytest.raises(TypeError, match="must be a CellTypeSpecificDE"):
        fit_time_course(QPDeconvolver(), X, Y, TIME)

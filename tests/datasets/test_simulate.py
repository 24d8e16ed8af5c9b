import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skdeconv.datasets import make_cohort, make_profiles, make_reference


def test_a_seed_repeats_and_another_differs():
    pd.testing.assert_frame_equal(make_cohort().expression, make_cohort().expression)
    assert not make_cohort(random_state=1).expression.equals(make_cohort().expression)


def test_the_reference_scatters_around_the_profiles():
    reference, labels = make_reference(n_per_type=200)
    profiles = make_profiles()
    assert_allclose(reference.groupby(labels).mean().T[profiles.columns], profiles, rtol=0.08)


def test_the_stated_truth_is_what_was_mixed():
    profiles = make_profiles(["a", "b", "c"], n_genes=300)
    cohort = make_cohort(profiles, changed=["b", "c"], n_changed=10, noise=0)
    control, case = (
        np.linalg.lstsq(cohort.fractions[rows], cohort.expression[rows], rcond=None)[0].T
        for rows in (cohort.groups == "control", cohort.groups == "case")
    )
    stated = cohort.changes.pivot(index="gene", columns="cell_type", values="log2_fold_change")
    assert_allclose(control, profiles)
    assert_allclose(np.log2(case / control), stated.reindex_like(profiles).fillna(0), atol=1e-8)
    assert len(cohort.changes) == 20


def test_shift_gives_cases_more_of_the_commonest_type():
    cohort = make_cohort(shift=0.7)
    neutrophils = cohort.fractions.Neutrophil.groupby(cohort.groups).mean()
    assert neutrophils["case"] > neutrophils["control"] + 0.1


@pytest.mark.parametrize(("options", "cause"), [({"changed": ["X"]}, "'X'"), ({"n_changed": 999}, "Lower")])
def test_impossible_changes_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        make_cohort(**options)

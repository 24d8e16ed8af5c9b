import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skdeconv.datasets import make_cohort
from skdeconv.differential import compare_composition

R = json.loads((Path(__file__).parents[1] / "r" / "downstream.json").read_text())["wilcoxon"]
COHORT = make_cohort(n_per_group=12, shift=1)
W, Y = COHORT.fractions, COHORT.groups


def two_groups(control, case, **options):
    groups = ["control"] * len(control) + ["case"] * len(case)
    return compare_composition(pd.DataFrame({"B": [*control, *case]}), groups, **options).iloc[0]


@pytest.mark.parametrize("r", R, ids=lambda r: f"{len(r['case'])}-{len(r['control'])}-{r['paired']}")
def test_wilcoxon_is_rs(r):
    subjects = [*range(len(r["case"]))] * 2 if r["paired"] else None
    row = two_groups(r["control"], r["case"], subjects=subjects)
    assert row.test == ("signed-rank" if r["paired"] else "rank-sum")
    assert (row.statistic, row.p_value) == pytest.approx((r["statistic"], r["p_value"]), rel=1e-9)


def test_a_type_that_is_always_zero_is_not_counted_as_a_test():
    table = compare_composition(W.assign(absent=1e-17 * np.arange(24)), Y)
    assert np.isnan(table.fdr.iloc[-1])
    np.testing.assert_allclose(table.fdr[:-1], stats.false_discovery_control(table.p_value[:-1]))


def test_intervals_match_t_intervals_on_normal_values():
    values = stats.norm.ppf(np.linspace(0.02, 0.98, 15))
    row = two_groups(values, values + 3, confidence=0.9, n_resamples=20000)
    expected = stats.t.interval(0.9, 14, 3, stats.sem(values))
    assert (row.low_case, row.high_case) == pytest.approx(expected, abs=0.015)


@given(st.integers(0, 99))
def test_order_of_samples_and_types_changes_nothing(seed):
    shuffled = W.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    tables = [compare_composition(w, Y, n_resamples=100).set_index("cell_type") for w in (W, shuffled)]
    pd.testing.assert_frame_equal(tables[0], tables[1].loc[tables[0].index])


def test_arrays_are_matched_by_position():
    table = compare_composition(W.to_numpy(), Y, subjects=pd.Series(range(24), Y.index))
    assert table.p_value.tolist() == compare_composition(W, Y).p_value.tolist()


def test_repeats_of_a_subject_count_once():
    row = two_groups([1, 1, 2, 2, 3, 3], [4, 6, 7, 7, 8, 8], subjects=list("aabbccddeeff"))
    assert (row.n_control, row.n_case, row.p_value) == (3, 3, pytest.approx(0.1))


def test_a_partly_paired_study_keeps_all_its_samples_and_the_power_of_its_pairs():
    rng = np.random.default_rng(0)
    people = rng.normal(0.3, 0.08, 40)
    control, case = people[:10], people + 0.02 + rng.normal(0, 0.005, 40)
    row = two_groups(control, case, subjects=[*range(10), *range(40)])
    assert (row.test, row.n_control, row.n_case) == ("regression", 10, 40)
    assert row.difference == pytest.approx((case[:10] - control).mean(), abs=0.001) and row.p_value < 1e-3


def test_an_interaction_is_the_difference_between_the_arms_changes():
    sheet = pd.DataFrame({"time": ["pre", "post"] * 12, "arm": Y}, W.index)
    design = {"design": "~ time * arm", "control": {"time": "pre"}, "subjects": np.arange(24) // 2}
    table = compare_composition(W, sheet, **design)
    changes = W[1::2].to_numpy() - W[::2].to_numpy()
    assert set(table.contrast) == {"(post vs pre) x (case vs control)"}
    np.testing.assert_allclose(table.difference, changes[6:].mean(axis=0) - changes[:6].mean(axis=0))
    # Leaving out one of six people inflates Student's error by the root of 6 / 5.
    np.testing.assert_allclose(
        table.statistic * 1.2**0.5, stats.ttest_ind(changes[6:], changes[:6]).statistic
    )


def test_unmeasured_values_are_left_out():
    row = two_groups([1, np.nan, 2, 3], [4, 5, 6])
    assert (row.n_control, row.mean_control, row.p_value) == (3, 2, pytest.approx(0.1))


def test_time_points_are_tested_apart_and_keep_their_order():
    table = compare_composition(W, Y, time=["pre", "post"] * 12)
    assert table.time.sort_values().unique().tolist() == ["pre", "post"]
    assert table.p_value[:6].tolist() == compare_composition(W[::2], Y).p_value.tolist()


def test_a_group_absent_at_one_time_gives_no_test():
    table = compare_composition(W, Y, time=[0] * 6 + [1] * 18)
    assert table.groupby("time").p_value.count().tolist() == [0, 6]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"proportions": W.assign(sex="f")}, "do not hold numbers"),
        ({"proportions": W.assign(B=np.inf)}, "infinite"),
        ({"proportions": W[["B", "B"]]}, "twice"),
        ({"proportions": np.ones((24, 5000))}, "samples x cell types"),
        ({"proportions": W.T}, "no entry"),
        ({"groups": Y.mask(Y.index == "S001")}, "missing"),
        ({"groups": ["a"] * 24}, "one class"),
        ({"time": np.arange(24) / 7}, "Bin the times"),
        ({"confidence": 95}, "confidence"),
        ({"n_resamples": 5}, "n_resamples"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        compare_composition(**{"proportions": W, "groups": Y} | changes)


@pytest.mark.parametrize(
    "order", [["day -1", "day 2", "day 10"], ["T-1", "T-2", "T-10"], ["0.5h", "6h", "24h"]]
)
def test_numbered_times_go_by_their_number_whatever_the_order_of_samples(order):
    shares = np.random.default_rng(0).dirichlet([5, 5], 24)
    table = compare_composition(shares, ["control", "case"] * 12, time=np.repeat(order[::-1], 8))
    assert table.time.unique().tolist() == order


def test_covariates_explain_away_a_difference_with_the_errors_of_hc3():
    rng = np.random.default_rng(0)
    case = np.arange(60) % 2
    age = rng.normal(50, 8, 60) + 12 * case
    fractions = pd.DataFrame({"B": 0.3 - 0.003 * age + rng.normal(0, 0.01, 60)})
    assert compare_composition(fractions, case).p_value.item() < 1e-3
    row = compare_composition(fractions, case, covariates=age).iloc[0]

    design = np.column_stack([case, np.ones(60), age])
    solver = np.linalg.pinv(design)
    residuals = (fractions.B - design @ solver @ fractions.B) / (1 - np.diag(design @ solver))
    assert row.difference == pytest.approx(solver[0] @ fractions.B)
    assert row.statistic == pytest.approx(row.difference / np.linalg.norm(solver[0] * residuals))
    assert row.test == "regression" and row.p_value > 0.05


def test_a_quantity_gives_a_slope_and_repeats_are_no_new_evidence():
    rng = np.random.default_rng(0)
    dose = pd.Series(rng.uniform(0, 10, 20), name="dose")
    fractions = pd.DataFrame({"B": 0.1 + 0.004 * dose + rng.normal(0, 0.02, 20)})
    once = compare_composition(fractions, dose).iloc[0]
    assert (once.contrast, once.difference) == ("dose", pytest.approx(np.polyfit(dose, fractions.B, 1)[0]))
    who = np.repeat(np.arange(20), 3)
    thrice = compare_composition(fractions.to_numpy()[who], dose.to_numpy()[who], subjects=who).iloc[0]
    assert thrice.p_value == pytest.approx(once.p_value)

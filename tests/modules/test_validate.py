import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skdeconv.modules import MDIRanker, validate_mdi

SAMPLES = [f"s{i}" for i in range(12)]
NUMBERS = pd.DataFrame({"B": np.linspace(0.02, 0.3, 12), "NK": 0.1}, SAMPLES)
GROUPS = pd.Series(["before"] * 6 + ["after"] * 6, SAMPLES)


def simulate(n_modules=5, noise=0.0):
    """Modules that rise with B cells as steeply as they stand out, and one that marks T cells instead."""
    heights = pd.Series(np.arange(n_modules) + 3.0).add_prefix("m")
    sorted_scores = pd.DataFrame([heights, heights * 0 + 2, heights * 0 + 1]).assign(off=[3, 9, 1])
    bulk = pd.DataFrame(np.outer(NUMBERS.B, heights), SAMPLES, heights.index).assign(off=1 - NUMBERS.B)
    bulk += np.random.default_rng(0).normal(0, noise, bulk.shape)
    return MDIRanker("B").fit(sorted_scores, ["B", "T", "NK"]), bulk


def test_covariance_is_matched_by_name_and_set_against_mdi():
    ranker, bulk = simulate(12, noise=1)
    numbers = NUMBERS.copy()
    numbers.loc["s3", "B"] = np.nan
    result = validate_mdi(ranker, bulk, cell_numbers=numbers[::-1])
    expected = bulk.drop(columns="off").drop("s3").apply(NUMBERS.B.cov)
    assert result.measure == "covariance"
    assert result.modules.response.to_dict() == pytest.approx(expected.to_dict())
    row = result.summary.loc["B"]
    assert (row.rho, row.p_value) == pytest.approx(tuple(stats.spearmanr(ranker.mdi_[:12], expected)))


def test_difference_is_taken_from_the_control():
    ranker, bulk = simulate()
    gained, lost = (validate_mdi(ranker, bulk, groups=GROUPS[::-1], control=c) for c in ("before", "after"))
    assert gained.modules.response["m0"] == pytest.approx(bulk.m0[6:].mean() - bulk.m0[:6].mean())
    assert (gained.summary.rho["B"], lost.summary.rho["B"]) == pytest.approx((1, -1))


def test_few_modules_get_an_exact_p_value():
    summary = validate_mdi(*simulate(4), cell_numbers=NUMBERS.B).summary
    assert summary.p_value["B"] == pytest.approx(2 / 24)


def test_excluded_modules_are_used_on_request():
    assert "off" not in validate_mdi(*simulate(), cell_numbers=NUMBERS).modules.index
    assert "off" in validate_mdi(*simulate(), cell_numbers=NUMBERS, include_excluded=True).modules.index


def test_what_cannot_be_tested_is_noted():
    ranker, bulk = simulate(3)
    row = validate_mdi(ranker, bulk.drop(columns="m1"), cell_numbers=NUMBERS).summary.loc["B"]
    assert np.isnan(row.rho) and row.n_modules == 2
    assert "'m1'" in row.note and "three modules" in row.note


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({}, ValueError, "either"),
        ({"cell_numbers": NUMBERS, "groups": GROUPS}, ValueError, "either"),
        ({"cell_numbers": NUMBERS[["NK"]]}, ValueError, "'NK'.*'B'"),
        ({"cell_numbers": NUMBERS.assign(B=1)}, ValueError, "vary"),
        ({"cell_numbers": NUMBERS[1:]}, ValueError, "'s0'"),
        ({"groups": GROUPS}, ValueError, "control"),
        ({"groups": SAMPLES, "control": "s0"}, ValueError, "two groups"),
        ({"cell_numbers": NUMBERS, "scores": NUMBERS}, ValueError, "ModuleScorer"),
        ({"cell_numbers": NUMBERS, "ranker": NUMBERS}, TypeError, "MDIRanker"),
    ],
)
def test_bad_input_is_refused(options, error, cause):
    ranker, bulk = simulate()
    with pytest.raises(error, match=cause):
        validate_mdi(**{"ranker": ranker, "scores": bulk, **options})

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skdeconv.datasets import make_cohort, make_profiles
from skdeconv.differential import whole_tissue_sam

SAMR = json.loads((Path(__file__).parents[1] / "r" / "downstream.json").read_text())["sam"]
COHORT = make_cohort(make_profiles(n_genes=120), n_per_group=8, n_changed=10)
X, Y = COHORT.expression, COHORT.groups


@pytest.mark.parametrize("samr", SAMR, ids=lambda case: f"{case['n_genes']}-{case['n_constant']}")
def test_statistic_and_s0_are_samrs(samr):
    g, s = np.arange(1, samr["n_genes"] + 1), np.arange(1, 12)[:, None]
    noise = (g * g * 31 + g * s * s * 17 + s**3 * 101) % 1009 / 1009
    logs = 5 + g % 7 + noise * (0.1 + g % 97 / 50) + (g % 5 == 0) * np.sin(g) * (s > 5)
    logs[:, : samr["n_constant"]] = 6.3
    table = whole_tissue_sam(2**logs, s.ravel() > 5, pseudocount=0, n_permutations=1)
    assert table.s0[0] == pytest.approx(samr["s0"], rel=1e-9)
    np.testing.assert_allclose(table.statistic[::20], samr["every_20th"], atol=1e-9)


@given(st.integers(0, 99), st.integers(2, 6), st.integers(2, 6))
def test_without_s0_it_is_students_t(seed, n_control, n_case):
    values = np.random.default_rng(seed).lognormal(5, 1, (n_control + n_case, 8))
    is_case = np.arange(len(values)) >= n_control
    logs = np.log2(values + 1)
    table = whole_tissue_sam(values, is_case, s0=0, n_permutations=1)
    np.testing.assert_allclose(
        table.statistic, stats.ttest_ind(logs[is_case], logs[~is_case]).statistic, 1e-6
    )


def test_fdr_approaches_that_of_all_splits():
    rows = [0, 1, 2, 3, 8, 9, 10, 11]
    logs = np.log2(X.iloc[rows].to_numpy() + 1)
    splits = [np.isin(range(8), chosen) for chosen in combinations(range(8), 4)]
    sizes = np.abs([stats.ttest_ind(logs[split], logs[~split]).statistic for split in splits])
    ratio = np.array([(sizes >= t - 1e-9).sum() / 70 / (sizes[0] >= t).sum() for t in sizes[0]])
    expected = [min(1, ratio[sizes[0] <= t].min()) for t in sizes[0]]
    table = whole_tissue_sam(X.iloc[rows], Y, s0=0, n_permutations=5000)
    np.testing.assert_allclose(table.fdr, expected, atol=0.02)
    assert table.fdr.min() > 0


def test_gene_order_and_jobs_change_nothing():
    table = whole_tissue_sam(X, Y).set_index("gene")
    other = whole_tissue_sam(X.iloc[:, ::-1], Y[::-1], n_jobs=2).set_index("gene")
    pd.testing.assert_frame_equal(other.loc[table.index], table)


def test_any_container_gives_the_same_statistic(contain):
    expected = whole_tissue_sam(X, Y, n_permutations=1).statistic
    np.testing.assert_allclose(
        whole_tissue_sam(contain(X), Y, n_permutations=1).statistic, expected, atol=1e-4
    )


def test_each_group_is_compared_with_the_control_alone():
    groups = Y.mask(np.arange(16) >= 12, "other")
    table = whole_tissue_sam(X, groups).query("contrast == 'case vs control'")
    pd.testing.assert_frame_equal(table, whole_tissue_sam(X[:12], groups))


def test_constant_genes_are_never_called_and_gaps_are_not_tested():
    table = whole_tissue_sam(X.assign(flat=7.3, gap=[np.nan, *range(15)]), Y).set_index("gene")
    assert table.loc["flat", ["statistic", "fdr"]].tolist() == [0, 1]
    assert table.loc["gap", ["statistic", "fdr"]].isna().all()


def test_a_group_that_was_sequenced_deeper_gives_no_calls():
    cohort = make_cohort(n_changed=0)
    deeper = cohort.expression.mul(np.where(cohort.groups == "case", 1.5, 1), axis=0)
    assert (whole_tissue_sam(deeper, cohort.groups).fdr <= 0.1).sum() < 5
    assert (whole_tissue_sam(deeper, cohort.groups, normalize=False).fdr <= 0.1).sum() > 500
    with pytest.raises(ValueError, match="Drop failed samples"):
        whole_tissue_sam(deeper.mul(deeper.index != "S001", axis=0), cohort.groups)


def test_normalised_arrays_are_left_as_they_are(shared):
    values, groups = shared.expression("cohorts/kidney"), shared.table("cohorts/kidney/samples.tsv").group
    options = {"control": "Stable", "n_permutations": 1}
    expected = whole_tissue_sam(values, groups, normalize=False, **options)
    pd.testing.assert_frame_equal(whole_tissue_sam(values, groups, **options), expected)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.log2(X + 1), {}, "looks logged"),
        (X[:9], {}, "one sample"),
        (X.assign(zero=0), {"pseudocount": 0}, "no log"),
        (X.mul([np.nan, *[1] * 15], axis=0), {}, "Every gene is NaN"),
        (X, {"control": "nobody"}, "not among the groups"),
        (X, {"s0": -1}, "s0"),
        (X, {"n_permutations": 0}, "n_permutations"),
    ],
)
def test_bad_input_is_refused(values, options, message):
    with pytest.raises(ValueError, match=message):
        whole_tissue_sam(values, Y, **options)

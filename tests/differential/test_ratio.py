import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score

from skdeconv.datasets import make_cohort
from skdeconv.differential import CellTypeSpecificDE, RatioScorer

RESULTS = pd.DataFrame(
    [
        ("up1", "B", 9, 0.01),
        ("up2", "B", 5, 0.01),
        ("weak", "B", 2, 0.5),
        ("down1", "B", -8, 0.01),
        ("down2", "B", -4, 0.02),
        ("torn", "B", 3, 0.05),
        ("torn", "NK", -7, 0.01),
        ("up1", "NK", 6, 0.01),
    ],
    columns=["gene", "cell_type", "statistic", "fdr"],
)
X = pd.DataFrame(
    {"up1": [90, 10], "up2": [30, 20], "weak": 500, "down1": [10, 40], "down2": [30, 20], "torn": 1000},
    index=["a", "b"],
)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 60 / 20),
        ({"n_genes": 1}, 90 / 10),
        ({"cell_types": ["B"]}, 1120 / 3 / 20),
        ({"cell_types": "NK"}, 90 / 1000),
        ({"n_genes": 1, "panel": ["UP2", "down2", "other"]}, 30 / 30),
        ({"mean": "geometric"}, np.sqrt(91 * 31 / (11 * 31))),
    ],
)
def test_is_the_mean_of_top_up_over_top_down(options, expected):
    assert RatioScorer(RESULTS, **options).fit_transform(X).ratio["a"] == pytest.approx(expected)


def test_any_container_gives_the_same_score(contain):
    np.testing.assert_allclose(RatioScorer(RESULTS).fit(X).transform(contain(X)), [[3], [0.5]], rtol=1e-5)


@given(st.lists(st.floats(0.1, 1000), min_size=2, max_size=2))
def test_depth_cancels(depths):
    np.testing.assert_allclose(RatioScorer(RESULTS).fit(X).transform(X.mul(depths, axis=0)), [[3], [0.5]])


def test_absent_and_unmeasured_genes_are_left_out():
    scorer = RatioScorer(RESULTS).fit(X)
    for panel in (X[["down2", "up1", "down1"]], X.assign(up2=np.nan)):
        assert scorer.transform(panel).ratio.tolist() == [90 / 20, 10 / 30]


@pytest.mark.parametrize("changes", [{"up1": [np.nan, 10]}, {"down1": [0, 40], "down2": [0, 20]}])
def test_a_sample_that_cannot_be_scored_like_the_others_gets_nan(changes):
    with pytest.warns(UserWarning, match="ratio of 'a' is NaN"):
        scores = RatioScorer(RESULTS).fit(X).transform(X.assign(**changes))
    np.testing.assert_array_equal(scores.ratio, [np.nan, 0.5])


def test_separates_a_new_cohort_on_a_biased_smaller_panel():
    cohort = make_cohort(n_per_group=50)
    train, new = cohort.expression[::2], cohort.expression[1::2]
    de = CellTypeSpecificDE(method="cssam", n_permutations=50, random_state=0)
    scorer = RatioScorer(de).fit(train, cohort.groups, proportions=cohort.fractions)
    panel = (new * np.random.default_rng(0).lognormal(0, 1, 1000)).iloc[:, ::-3]
    assert roc_auc_score(cohort.groups[1::2] == "case", scorer.transform(panel).ratio) > 0.95
    frozen = FrozenEstimator(de.fit(train, cohort.groups, proportions=cohort.fractions))
    pd.testing.assert_frame_equal(RatioScorer(frozen).fit(train).genes_, scorer.genes_)
    with pytest.raises(ValueError, match=r"pass de\.results_"):
        RatioScorer(frozen.estimator).fit(train)


def test_a_panel_without_one_direction_is_refused():
    with pytest.raises(ValueError, match="none of the down genes"):
        RatioScorer(RESULTS).fit(X).transform(X[["up1", "weak"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fdr": 0.001}, "both directions"),
        ({"panel": ["up1"]}, "on the panel"),
        ({"cell_types": ["T"]}, "those tested"),
        ({"de": RESULTS.assign(contrast=list("xxxxxxyy"))}, "one contrast"),
        ({"mean": "median"}, "mean must be"),
        ({"n_genes": 0}, "n_genes"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        RatioScorer(**{"de": RESULTS} | options).fit(X)

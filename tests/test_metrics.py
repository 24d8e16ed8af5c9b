import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress
from sklearn.metrics import root_mean_squared_error

from skdeconv.metrics import agreement, rmse

rng = np.random.default_rng(0)
TRUE = pd.DataFrame(rng.dirichlet([3, 2, 1], 12), [f"s{i}" for i in range(12)], ["CD4", "CD8", "B"])
GUESS = TRUE * rng.lognormal(0.1, 0.2, TRUE.shape)


def test_figures_agree_with_scipy_and_lins_formula():
    x, y = TRUE.B, GUESS.B
    r = linregress(x, y).rvalue
    figures = agreement(TRUE, GUESS).loc["B"]
    assert figures.r == pytest.approx(r)
    assert figures.rmse == pytest.approx(root_mean_squared_error(x, y))
    assert figures.adjusted_r2 == pytest.approx(1 - (1 - r**2) * 11 / 10)
    by_chance = np.mean(np.subtract.outer(x.to_numpy(), y.to_numpy()) ** 2)
    assert figures.concordance == pytest.approx(1 - np.mean((x - y) ** 2) / by_chance)


def test_merged_percentages_in_another_order_for_some_samples():
    measured = (TRUE.CD4 + TRUE.CD8).to_frame("T")[:6]
    expected = root_mean_squared_error(measured, (GUESS.CD4 + GUESS.CD8)[:6])
    assert rmse(100 * measured[::-1], GUESS, merge={"T": ["CD4", "CD8"]}) == pytest.approx(expected)


def test_missing_values_are_left_out_in_pairs():
    gappy = agreement(TRUE.drop(index="s0").reindex(TRUE.index), GUESS.drop(index="s1").reindex(TRUE.index))
    pd.testing.assert_frame_equal(gappy, agreement(TRUE[2:], GUESS[2:]))


def test_a_constant_estimate_has_no_correlation():
    assert agreement(TRUE, GUESS.assign(B=0.1)).r.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("measured", "merge", "cause"),
    [
        (TRUE.assign(NK=0.1), None, "'NK' were measured but not estimated"),
        (TRUE, {"T": ["CD4", "CD9"]}, "'CD9'"),
        (TRUE * 5000, None, "not cell counts"),
        (TRUE.rename(index=str.upper), None, "no entry for the samples 'S0'"),
        (TRUE.to_numpy()[:, :2], None, "do not fit"),
        (TRUE * np.nan, None, "No sample"),
    ],
)
def test_tables_that_do_not_fit_are_refused(measured, merge, cause):
    with pytest.raises(ValueError, match=cause):
        agreement(measured, GUESS, merge=merge)

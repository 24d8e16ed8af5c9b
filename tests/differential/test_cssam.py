from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skdeconv._solvers.cssam import Regressions
from skdeconv.datasets import make_cohort, make_profiles
from skdeconv.differential import CellTypeSpecificDE

R = Path(__file__).parents[1] / "r"


@pytest.fixture(scope="module")
def cohort():
    return make_cohort(make_profiles(n_genes=301), n_changed=20)


def cssam(cohort, **options):
    de = CellTypeSpecificDE(**{"method": "cssam", "control": "control", "random_state": 0} | options)
    return de.fit(cohort.expression, cohort.groups, proportions=cohort.fractions)


def test_profiles_errors_and_statistic_equal_r():
    data, expected = pd.read_csv(R / "cssam_input.csv"), pd.read_csv(R / "cssam_output.csv")
    de = CellTypeSpecificDE(method="cssam").fit(
        data.iloc[:, 4:], data.case, proportions=data[["a", "b", "c"]]
    )
    np.testing.assert_allclose(de.results_[expected.columns], expected, rtol=1e-8, atol=1e-9)
    ranking = (expected.mean_case - expected.mean_control) / expected.se
    np.testing.assert_allclose(de.results_.signal_to_noise, ranking, atol=1e-7)


def test_permuted_counts_equal_those_of_one_fit_at_a_time(cohort):
    regressions = Regressions(cohort.expression.to_numpy(), cohort.fractions.to_numpy())
    splits = np.random.default_rng(0).permuted(np.tile(np.arange(48) < 20, (13, 1)), axis=1)
    cutoffs = np.linspace(0, np.linspace(0.8, 2, 6), 100, axis=1)
    statistics = np.array([regressions.observed(split).statistic for split in splits])[..., None]
    expected = [(sign * statistics > cutoffs[:, None]).sum(axis=(0, 2)) for sign in (1, -1)]
    np.testing.assert_array_equal(regressions.count_beyond(cutoffs, splits), expected)


@pytest.mark.parametrize("alternative, sign", [("greater", 1), ("less", -1)])
def test_one_sided_calls_go_one_way_and_match_their_curve(cohort, alternative, sign):
    de = cssam(cohort, alternative=alternative)
    calls = de.results_.query("fdr <= 0.1 and cell_type == 'Neutrophil'")
    curve = de.fdr_curves_.query("fdr <= 0.1 and cell_type == 'Neutrophil' and alternative == @alternative")
    assert len(calls) == curve.n_calls.max() >= 8
    assert (np.sign(calls.statistic) == sign).all()


def test_the_seed_alone_fixes_the_rates(cohort):
    rates = cssam(cohort).results_.fdr
    assert rates.equals(cssam(cohort, n_jobs=3).results_.fdr)
    assert not rates.equals(cssam(cohort, random_state=1).results_.fdr)


def test_kidney_rejection_raises_about_as_many_monocyte_genes_as_the_original_finds(shared):
    de = CellTypeSpecificDE(
        method="cssam", control="Stable", alternative="greater", n_permutations=500, random_state=1
    )
    fractions = shared.table("cohorts/kidney/proportions.tsv").drop(columns="Basophils")
    de.fit(
        shared.expression("cohorts/kidney"),
        shared.table("cohorts/kidney/samples.tsv").group,
        proportions=fractions,
    )
    assert 900 < len(de.results_.query("cell_type == 'Monocytes' and fdr <= 0.3")) < 1600

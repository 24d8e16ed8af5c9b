"""The three answers for each gene, and what a basis adds to them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skdeconv import CellTypeSpecificDE, QPDeconvolver
from skdeconv.basis import learn_basis
from skdeconv.datasets import make_cohort, make_profiles, make_reference
from skdeconv.exceptions import DesignError, GeneError

PROFILES = make_profiles(["Neutrophil", "Monocyte", "CD4 T", "B"], n_genes=600)
BASIS = learn_basis(*make_reference(PROFILES), parents={"CD4 T": "Lymphocyte", "B": "Lymphocyte"})
COHORT = make_cohort(PROFILES, changed=["Monocyte"], n_changed=30, fold_change=6, shift=0.6)
X, Y, W = COHORT.expression, COHORT.groups, COHORT.fractions

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::skdeconv.exceptions.MissingTypeWarning"),
]


def fit(X=X, y=Y, proportions=W, basis=BASIS, subjects=None, covariates=None, **options):
    de = CellTypeSpecificDE(basis=basis, **options)
    return de.fit(X, y, proportions=proportions, subjects=subjects, covariates=covariates)


def called(de, cell_type=None):
    calls = de.results_.query("fdr <= 0.1")
    return set(calls.gene if cell_type is None else calls.gene[calls.cell_type == cell_type])


def test_each_kind_of_gene_gets_its_verdict():
    shares = PROFILES.div(PROFILES.sum(axis=1), axis=0).drop(COHORT.changes.gene)
    even, markers = shares.max(axis=1).nsmallest(30).index, shares.Neutrophil.nlargest(15).index
    doubled = X.copy()
    doubled.loc[Y == "case", even] *= 2
    genes = fit(doubled).genes_.set_index("gene")
    assert (genes.verdict[markers] == "composition").mean() > 0.9
    assert (genes.fdr[even] <= 0.1).all() and genes.log2_fold_change[even].median() == pytest.approx(
        1, abs=0.1
    )
    assert genes.cell_types[even].str.contains(";").mean() > 0.5
    placed = genes.loc[COHORT.changes.gene].query("verdict == 'placed'")
    assert len(placed) >= 12 and placed.cell_types.str.startswith("Monocyte").all()
    assert (genes.verdict.isin(["placed", "unresolved"]) == (genes.fdr <= 0.1)).all()
    assert (genes.cell_types[genes.fdr > 0.1] == "").all()


def test_the_change_in_the_tissue_is_the_difference_of_mean_logs():
    de = fit()
    logs = np.log2(X.div(de.depths_, axis=0))
    cases, controls = logs[Y == "case"], logs[Y == "control"]
    np.testing.assert_allclose(
        de.genes_.bulk_log2_fold_change, cases.mean() - controls.mean(), atol=0.02, rtol=0.25
    )
    plain = stats.false_discovery_control(stats.ttest_ind(cases, controls).pvalue)
    assert np.mean((de.genes_.bulk_fdr <= 0.1) == (plain <= 0.1)) > 0.95


@pytest.mark.parametrize("basis", [BASIS, None])
def test_the_profiles_mix_back_into_each_groups_bulk(basis):
    de = fit(basis=basis)
    for group, profile in de.profiles_.items():
        ratio = profile @ de.proportions_[group == Y].mean() / X[group == Y].mean()
        assert (ratio - 1).abs().max() < 0.05 and (profile > 0).all(axis=None)


def test_the_basis_gives_the_fractions_and_a_deconvolver_gives_its_basis():
    own = fit(proportions=None)
    pd.testing.assert_frame_equal(own.proportions_, QPDeconvolver(BASIS).fit_transform(X))
    borrowed = CellTypeSpecificDE(QPDeconvolver(BASIS)).fit(X, Y)
    pd.testing.assert_frame_equal(own.genes_, borrowed.genes_)
    assert len(called(own, "Monocyte") & set(COHORT.changes.gene)) >= 12


def test_types_may_be_coarser_fewer_or_otherwise_named():
    expected = called(fit(), "Monocyte")
    merged = fit(merge={"Lymphocyte": ["CD4 T", "B"]})
    coarse = W[["Neutrophil", "Monocyte"]].assign(Lymphocyte=W["CD4 T"] + W.B)
    pd.testing.assert_frame_equal(merged.results_, fit(proportions=coarse).results_)
    named = fit(proportions=coarse.rename(columns={"Lymphocyte": "Lymphs"}), merge={"Lymphs": ["Lymphocyte"]})
    assert list(named.cell_types_.cell_type) == ["Neutrophil", "Monocyte", "Lymphs"]
    for de in merged, named, fit(proportions=W.drop(columns="B")):
        assert len(called(de, "Monocyte") ^ expected) <= 0.2 * len(expected)


def test_a_change_in_a_type_that_was_not_given_is_not_laid_on_another():
    de = fit(proportions=W.drop(columns="Monocyte"))
    changed = de.genes_.set_index("gene").loc[COHORT.changes.gene].query("verdict == 'unresolved'")
    assert len(called(de)) <= 2 and changed.cell_types.str.startswith("Monocyte").sum() >= 12


def test_compartments_are_modelled_and_keep_their_own_changes():
    profiles = make_profiles(["Neutrophil", "CD4 T", "B", "Platelet"], n_genes=600)
    basis = learn_basis(*make_reference(profiles), compartments=["Platelet"])
    cohort, rng = make_cohort(profiles.drop(columns="Platelet"), changed=[]), np.random.default_rng(0)
    is_case = (cohort.groups == "case").to_numpy()
    platelets = np.outer(np.where(is_case, 0.3, 0.1) * rng.lognormal(0, 0.3, 48), profiles.Platelet)
    raised = np.argsort(-(profiles.Platelet / profiles.sum(axis=1)).to_numpy())[:30:3]
    platelets[np.ix_(is_case, raised)] *= 3
    de = fit(cohort.expression + platelets, cohort.groups, cohort.fractions, basis)
    assert called(de) == called(de, "Platelet") and len(called(de) ^ set(profiles.index[raised])) <= 2
    assert list(de.compartments_) == ["Platelet"]
    assert np.corrcoef(de.proportions_.Platelet, np.median(platelets, axis=1))[0, 1] > 0.9


@pytest.mark.parametrize("unit", [1, 12])
def test_a_continuous_outcome_gives_effects_per_unit(unit):
    rng = np.random.default_rng(0)
    severity, fractions = (
        rng.uniform(0, 4, 60),
        pd.DataFrame(rng.dirichlet([8, 4, 4, 3], 60), columns=W.columns),
    )
    raised = (PROFILES.Monocyte / PROFILES.sum(axis=1)).nlargest(60).index[::3]
    bulk = fractions @ PROFILES.T
    bulk[raised] += np.outer(fractions.Monocyte * (2 ** (0.4 * severity) - 1), PROFILES.Monocyte[raised])
    de = fit(bulk * rng.lognormal(0, 0.1, bulk.shape), pd.Series(unit * severity, name="score"), fractions)
    assert (de.outcome_, de.control_, list(de.profiles_)) == ("continuous", None, ["low", "high"])
    found = de.results_.query("fdr <= 0.1 and cell_type == 'Monocyte' and contrast == 'score'")
    assert len(called(de) ^ set(raised)) <= 3
    assert unit * found.log2_fold_change.median() == pytest.approx(0.4, abs=0.08)


@pytest.mark.parametrize(
    "y, options, outcome",
    [
        (np.arange(48) % 4, {}, "groups"),
        (np.arange(48) % 4, {"outcome": "continuous"}, "continuous"),
        (np.arange(48) % 16, {}, "continuous"),
        (np.arange(48) % 3 / 2, {}, "continuous"),
        (np.arange(48) % 3 / 2, {"control": 0}, "groups"),
    ],
)
def test_numbers_are_groups_or_a_quantity(y, options, outcome):
    assert fit(X.iloc[:, :100], y, basis=None, **options).outcome_ == outcome


def test_neither_an_outlier_nor_three_in_a_group_makes_calls():
    quiet, n_calls = make_cohort(PROFILES, changed=[], noise=0.25), []
    for rng in map(np.random.default_rng, range(8)):
        some = quiet.expression.iloc[rng.permutation(48)[: rng.choice([6, 30])]].copy()
        some.iloc[0] *= np.where(rng.random(600) < 0.1, 8, 1)
        n_calls.append(len(called(fit(some, np.arange(len(some)) < 3, quiet.fractions))))
    assert np.count_nonzero(n_calls) <= 1


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"proportions": W.rename(columns={"B": "B cells"})}, DesignError, r"merge=\{'B cells': \['B'\]\}"),
        (
            {"proportions": W.rename(columns={"B": "Lymphocyte"})},
            DesignError,
            "'CD4 T', 'Lymphocyte' overlap",
        ),
        ({"X": X.add_prefix("x")}, GeneError, "Only 0 genes are shared"),
        ({"y": np.arange(48) < 2}, DesignError, "at least 3"),
        ({"outcome": "continuous"}, DesignError, "must be numbers"),
        ({"y": np.linspace(0, 1, 48), "method": "cssam"}, DesignError, "csSAM compares groups"),
    ],
)
def test_what_cannot_be_tested_is_refused_with_its_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        fit(**arguments)


def test_rounding_makes_no_changes():
    quiet = make_cohort(PROFILES * np.geomspace(1e-6, 0.1, 600)[:, None], changed=[], shift=0.6)
    de = fit(quiet.expression.round(2), quiet.groups, quiet.fractions, basis=None)
    assert (de.genes_.fdr <= 0.1).sum() <= 2


def test_a_design_can_be_checked_without_expression():
    CellTypeSpecificDE().check_design(Y, covariates=X.G0001)
    with pytest.raises(DesignError, match="confounded"):
        CellTypeSpecificDE().check_design(Y, covariates=Y)


def test_genes_that_follow_one_unknown_cell_are_not_placed_without_a_basis():
    """Its amount goes with the monocytes' by chance, so all its genes point at them together."""
    rng, is_case = np.random.default_rng(0), (Y == "case").to_numpy()
    cohort = make_cohort(PROFILES, changed=[])
    lean = stats.zscore(cohort.fractions.Monocyte.to_numpy())
    amounts = np.where(is_case, 3, 1) * np.exp(0.1 * lean * is_case + rng.normal(0, 0.3, 48))
    added = np.outer(amounts, cohort.expression.mean() * (rng.random(600) < 0.15))
    de = fit(cohort.expression + added, cohort.groups, cohort.fractions, None)
    assert not called(de) and (de.genes_.verdict == "unresolved").sum() > 60


def test_a_study_large_enough_to_be_certain_has_finite_statistics():
    cohort = make_cohort(PROFILES[:300], n_per_group=1000, changed=["Monocyte"], n_changed=10, fold_change=8)
    results = fit(cohort.expression, cohort.groups, cohort.fractions, None).results_
    assert np.isfinite(results.select_dtypes("number")).all(axis=None) and (results.se > 0).all()

"""False discoveries and power of the default method, on simulated cohorts and on real ones."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from _cohorts import Design, Study, mix_donors, simulate
from discovery import tally

from skdeconv.datasets import make_cohort, make_profiles
from skdeconv.differential import CellTypeSpecificDE
from skdeconv.io import read_gene_sets

PROFILES = make_profiles(n_genes=600)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fit(cohort, X=None, W=None, basis=None, **extras):
    X, W = cohort.expression if X is None else X, cohort.fractions if W is None else W
    return CellTypeSpecificDE(basis=basis, control="control").fit(X, cohort.groups, proportions=W, **extras)


def count(de, cohort):
    """True and false calls."""
    calls = de.results_.query("fdr <= 0.1")
    true = len(calls.merge(cohort.changes, on=["gene", "cell_type"]))
    return true, len(calls) - true


def test_wrong_fractions_and_a_shift_in_composition_make_no_calls():
    cohort, rng = make_cohort(PROFILES, n_per_group=60, changed=[], shift=0.8), np.random.default_rng(0)
    rough = cohort.fractions * rng.lognormal(0, 0.3, cohort.fractions.shape)
    rough = rough.div(rough.sum(axis=1), axis=0)
    study = Study(cohort.expression, cohort.groups, rough, 0 * PROFILES)
    assert tally(study, "default")[1] <= 2 and tally(study, "regression")[1] > 5


@pytest.mark.parametrize("normalised", [False, True])
def test_low_counts_whose_depth_follows_the_group(normalised):
    cohort, rng = make_cohort(PROFILES, n_changed=40), np.random.default_rng(0)
    depth = np.where(cohort.groups == "case", 0.002, 0.01) * rng.lognormal(0, 0.3, 48)
    counts = cohort.expression.mul(depth, axis=0).apply(rng.poisson)
    X = counts.div(depth, axis=0) if normalised else counts
    true, false = count(fit(cohort, X, basis=PROFILES), cohort)
    assert true >= 15 and false <= 0.2 * true
    changed = fit(cohort, X).genes_.query("fdr <= 0.1").gene.isin(cohort.changes.gene)
    assert changed.sum() >= 20 and changed.mean() >= 0.7


@pytest.mark.parametrize("coding", [np.array(["a", "b", "c"]), np.array([1, 2, 3])])
def test_a_batch_that_is_confounded_with_the_group(coding):
    cohort, rng = make_cohort(PROFILES, n_changed=30), np.random.default_rng(0)
    batch = np.repeat([0, 2, 1, 0, 2, 1], [10, 10, 4, 3, 3, 18])
    effects = rng.normal(0, 0.6, (3, 600)) * (rng.random(600) < 0.1)
    age = rng.normal(50, 10, 48) + 10 * (cohort.groups == "case")
    X = cohort.expression * np.exp(effects[batch] + np.outer(age - 55, rng.normal(0, 0.005, 600)))
    true, false = count(fit(cohort, X, covariates=pd.DataFrame({"batch": coding[batch], "age": age})), cohort)
    assert true >= 25 and false <= 5


def donor_effects(subjects):
    return np.random.default_rng(0).lognormal(0, 0.5, (subjects.max() + 1, 600))[subjects]


def test_pairs_gain_power():
    cohort, subjects = make_cohort(PROFILES, fold_change=1.6), np.arange(48) % 24
    X = cohort.expression * donor_effects(subjects)
    true, false = count(fit(cohort, X, subjects=subjects), cohort)
    assert true >= max(35, 2 * count(fit(cohort, X), cohort)[0]) and false <= 0.15 * true


def test_repeats_of_a_subject_are_not_independent_evidence():
    cohort, subjects = make_cohort(PROFILES, n_per_group=60, changed=[]), np.arange(120) // 5
    assert count(fit(cohort, cohort.expression * donor_effects(subjects), subjects=subjects), cohort)[1] <= 1


def test_pairs_may_be_incomplete_repeated_and_have_gaps():
    cohort, rng = make_cohort(PROFILES), np.random.default_rng(0)
    subjects = np.concatenate([np.arange(24) % 20, 8 + np.arange(24) % 20])
    X = (cohort.expression * donor_effects(subjects)).mask(rng.random((48, 600)) < 0.03)
    true, false = count(fit(cohort, X, basis=PROFILES, subjects=subjects), cohort)
    assert true >= 30 and false <= 0.15 * true


def test_twenty_types():
    profiles = make_profiles([f"type {k}" for k in range(20)], n_genes=600)
    cohort = make_cohort(profiles, n_per_group=50, changed=["type 3", "type 11"], n_changed=30)
    true, false = count(fit(cohort), cohort)
    assert true >= 30 and false <= 0.15 * true


def test_the_detectable_fold_change_is_detected_and_a_third_of_it_is_not():
    null = fit(make_cohort(PROFILES, changed=[])).cell_types_.set_index("cell_type").detectable_fold_change
    assert null["Neutrophil"] < null["CD4 T"] < null["NK"]
    for power, bounds in [(1, (25, 50)), (1 / 3, (0, 20))]:
        cohort = make_cohort(PROFILES, changed=["CD4 T"], fold_change=null["CD4 T"] ** power)
        assert bounds[0] <= count(fit(cohort), cohort)[0] <= bounds[1]


def test_one_sided_tests_call_one_direction():
    cohort = make_cohort(PROFILES)
    de = CellTypeSpecificDE(alternative="less").fit(
        cohort.expression, cohort.groups, proportions=cohort.fractions
    )
    calls = de.results_.query("fdr <= 0.1")
    assert len(calls) >= 20 and (calls.effect < 0).all()
    assert de.fdr_curves_.query("alternative == 'less' and fdr <= 0.1").groupby(
        "cell_type"
    ).n_calls.max().sum() == len(calls)


def test_too_few_genes_to_correct_the_fractions_is_announced():
    cohort = make_cohort(PROFILES)
    with pytest.warns(UserWarning, match="Only 20 genes"):
        fit(cohort, cohort.expression.iloc[:, :20])


@pytest.mark.parametrize("design", [Design(n_genes=1000), Design(n_genes=1000, depth=200, case_depth=0.3)])
def test_twice_the_power_of_cssam_on_donors_simulated_from_sorted_cells(shared, design):
    study = simulate(*shared.reference("linsley"), design, seed=7)
    true, false = tally(study, "default")
    assert true >= 2 * tally(study, "csSAM")[0] and false <= 0.15 * (true + false)


@pytest.fixture(scope="module")
def uneven(shared):
    design = Design(response_spread=0.5, changed=("Neutrophil",))
    return simulate(*shared.reference("linsley"), design, seed=3)


def test_a_few_strong_responders_do_not_move_the_change_to_another_type(shared, uneven):
    cells, types = shared.reference("linsley")
    basis = cells[uneven.X.columns].groupby(types).mean().T
    de = CellTypeSpecificDE(basis=basis).fit(uneven.X, uneven.y, proportions=uneven.proportions)
    calls = de.results_.query("fdr <= 0.1")
    true = (calls.cell_type == "Neutrophil").to_numpy() & (uneven.truth.Neutrophil[calls.gene] != 0)
    assert true.sum() >= 40 and true.mean() >= 0.85


def test_without_a_basis_their_genes_are_found_and_left_unresolved(uneven):
    """The fractions alone cannot tell such a response from one in a type that happens to follow it."""
    de = CellTypeSpecificDE().fit(uneven.X, uneven.y, proportions=uneven.proportions)
    changed = de.genes_.query("fdr <= 0.1")
    true = uneven.truth.Neutrophil[changed.gene] != 0
    assert true.sum() >= 60 and true.mean() >= 0.8 and set(changed.verdict) == {"unresolved"}


def test_a_small_group_that_was_sequenced_less_deeply_is_judged_by_its_own_noise(shared):
    study = simulate(*shared.reference("linsley"), Design(sizes=(80, 8), depth=5, case_depth=0.25), seed=0)
    genes = CellTypeSpecificDE().fit(study.X, study.y, proportions=study.proportions).genes_
    true = study.truth.any(axis=1)[genes.query("fdr <= 0.1").gene]
    assert true.sum() >= 15 and true.mean() >= 0.85


@pytest.mark.parametrize("basis", [None, "blood"])
def test_interferon_genes_are_found_in_the_treated_monocytes(shared, basis):
    study = mix_donors(ad.read_h5ad(shared.path / "single_cell/kang.h5ad"), ["Monocyte"], seed=0, error=0.2)
    de = CellTypeSpecificDE(basis=basis).fit(study.X, study.y, proportions=study.proportions)
    calls = de.results_.query("fdr <= 0.1")
    raised = calls.query("cell_type == 'Monocyte' and effect > 0").gene
    interferon = read_gene_sets(shared.path / "formats/h.all.v7.0.symbols.gmt")[
        "HALLMARK_INTERFERON_ALPHA_RESPONSE"
    ]
    assert raised.isin(interferon).sum() >= 40
    assert (calls.cell_type == "Monocyte").mean() > 0.9


def test_an_even_rise_of_many_genes_in_one_type_is_not_taken_for_an_unknown_cell(shared):
    design = Design(n_genes=1000, share_changed=0.3, share_up=1, changed=("Neutrophil",))
    true, false = tally(simulate(*shared.reference("linsley"), design, seed=0), "default")
    assert true >= 100 and false <= 0.15 * (true + false)

"""The default test on real patients, against what is known of their cells."""

from itertools import islice, product

import numpy as np
import pandas as pd
import patients
import pytest

from skdeconv import CellTypeSpecificDE
from skdeconv._expression import current_symbols
from skdeconv.differential._lanes import find_libraries
from skdeconv.exceptions import DataWarning

WHITE = ["B", "CD4 T", "CD8 T", "NK", "Monocyte", "Neutrophil"]


@pytest.fixture(scope="module")
def covid(shared):
    bulk = shared.expression("patients/covid")
    bulk = bulk.set_axis(current_symbols(bulk.columns), axis=1)
    return bulk, shared.table("patients/covid/samples.tsv").group[bulk.index]


@pytest.fixture(scope="module")
def de(covid):
    return CellTypeSpecificDE(basis="blood", control="healthy").fit(*covid)


def test_no_type_is_called_for_genes_that_its_sorted_cells_lack(shared, de):
    cells, types = shared.reference("linsley")
    by_type = cells.div(cells.sum(axis=1), axis=0).groupby(types)
    silent = (by_type.max() < by_type.mean().max() / 20).stack()
    calls = de.results_.query("fdr <= 0.1").set_index(["cell_type", "gene"])
    judged = silent.reindex(calls.index).dropna()
    assert len(judged) > 500 and judged.mean() < 0.02


def test_the_donors_own_cells_confirm_most_calls(shared):
    study, truth = next(patients.in_own_shares(shared, "liu", "blood"))
    counts = patients.count_confirmed(patients.signs(study, "default"), truth).sum()
    assert counts.confirmed >= 150 and counts.confirmed >= 0.85 * counts.calls


@pytest.mark.parametrize("days", [("D1", "D2"), ("D1", "D3"), ("D2", "D3")])
def test_hardly_a_gene_changes_between_two_fasts_of_five_people(shared, days):
    sheet = shared.table("patients/meal/samples.tsv").query("time == 'Fast' and day in @days")
    bulk = shared.expression("patients/meal").loc[sheet.index]
    found = CellTypeSpecificDE(basis="blood", control=days[0]).fit(bulk, sheet.day, subjects=sheet.subject)
    assert len(found.genes_) > 10_000 and (found.genes_.fdr <= 0.1).sum() <= 10


def test_three_random_people_against_three_seldom_differ_beyond_composition(shared):
    cohort = shared.cohort("sdy420")[0]
    fits = (
        CellTypeSpecificDE(basis="blood").fit(cohort.sample(6, random_state=seed), np.arange(6) >= 3)
        for seed in range(20)
    )
    assert sum((found.genes_.fdr <= 0.1).any() for found in fits) <= 5  # 2 are expected, and 5 by chance


@pytest.mark.parametrize("name", ["cmipb", "newman"])
def test_zeros_beside_small_tpm_are_not_taken_for_large_changes(shared, name):
    cohort = shared.cohort(name)[0]
    fits = (
        CellTypeSpecificDE(basis="blood").fit(cohort.sample(6, random_state=seed), np.arange(6) >= 3)
        for seed in range(5)
    )
    # Random trios do differ in a few genes, such as those of sex.
    assert np.median([(found.genes_.fdr <= 0.1).sum() for found in fits]) <= 5


def test_a_group_with_a_thirtieth_of_the_reads_differs_in_hardly_a_gene(covid):
    bulk, groups = covid
    counts = bulk[groups == "healthy"].round().astype(int)
    rng = np.random.default_rng(0)
    is_case = rng.permutation(len(counts)) % 2 == 1
    counts[is_case] = rng.binomial(counts[is_case], 1 / 30)
    genes = CellTypeSpecificDE(basis="blood").fit(counts, is_case).genes_
    assert len(genes) > 7000 and (genes[["bulk_fdr", "fdr"]] <= 0.1).sum().max() <= 5


def test_other_shares_of_the_same_sorted_cells_change_hardly_a_gene_beyond_composition(shared):
    for study in patients.other_shares(shared, "blood"):
        genes = CellTypeSpecificDE(basis="blood", control="control").fit(study.X, study.y).genes_
        in_tissue = (genes.bulk_fdr <= 0.1).sum()
        assert in_tissue > 5000 and (genes.fdr <= 0.1).sum() <= 0.01 * in_tissue


def test_composition_takes_most_of_the_change_of_its_genes(de):
    genes = de.genes_.query("verdict == 'composition'")
    assert len(genes) > 1000 and (genes.log2_fold_change / genes.bulk_log2_fold_change).max() <= 0.5


def test_rare_types_are_compared_too(de):
    clear = de.composition_.query("fdr <= 0.05").set_index("cell_type").difference
    assert clear["Eosinophil"] < 0 < clear["Plasma"]


def test_an_absent_source_does_not_follow_a_shift_in_the_common_types(shared):
    for study in patients.other_shares(shared, "blood"):
        tests = patients.uncounted_tests(study)
        assert tests.fdr.count() >= 5 and tests.fdr.min() > 0.05


def test_added_rna_is_found_in_its_own_source_alone(shared):
    sources = {"platelets": "Platelet", "eosinophils": "Eosinophil", "plasmablasts": "Plasma"}
    studies = dict(patients.added_cells(shared, repeats=1))
    for platform, added in product(["RNA-seq", "arrays"], sources):
        found = patients.uncounted_tests(studies[platform, added]).query("fdr <= 0.05").difference
        assert np.sign(found).to_dict() == {sources[added]: 1}


@pytest.mark.parametrize("name", ["sdy420", "cmipb", "monaco"])
def test_a_platforms_bias_is_not_taken_for_plasma_cells(shared, name):
    """Cytometry counted at most 0.3% of them in these cohorts, and each holds several cells' worth of RNA."""
    X = shared.cohort(name)[0]
    tests = patients.uncounted_tests(patients.blood_study(X, np.arange(len(X)) % 2 == 1))
    assert 0 < tests.mean_control["Plasma"] < 0.02


def test_the_tests_of_sources_do_not_depend_on_the_unit_of_a_quantity(covid, de):
    bulk, groups = covid
    dose = (groups != "healthy") + np.random.default_rng(0).normal(0, 0.1, len(groups))
    given = de.proportions_[WHITE]
    small, large = (
        CellTypeSpecificDE(basis="blood").fit(bulk, unit * dose, proportions=given).composition_
        for unit in (1, 1000)
    )
    np.testing.assert_allclose(small.p_value, large.p_value, rtol=1e-6)
    assert large.set_index("cell_type").fdr["Plasma"] <= 0.05


def healthy_halves(covid):
    bulk, groups = covid
    return bulk[groups == "healthy"], np.random.default_rng(5).permutation(24) < 12


@pytest.mark.parametrize(
    ("column", "trait", "power"), [("length", "gene length", -0.3), ("gc", "GC content", 1.5)]
)
def test_a_technical_trend_is_reported_and_makes_no_calls(shared, covid, column, trait, power):
    (bulk, is_case), rng = healthy_halves(covid), np.random.default_rng(0)
    traits = shared.table("genes/human.tsv.gz").groupby("symbol")[column].first().reindex(bulk.columns)
    # The trend acts on a trait that the bundled table has only roughly.
    logs = np.log(traits / traits.median()).fillna(0).to_numpy()
    logs = logs + rng.normal(0, 0.4 * logs.std(), logs.size)
    with pytest.warns(DataWarning, match=f"follow {trait}"):
        found = CellTypeSpecificDE(basis="blood").fit(bulk * np.exp(power * np.outer(is_case, logs)), is_case)
    assert (found.genes_.bulk_fdr <= 0.1).sum() > 1000 and (found.results_.fdr <= 0.1).sum() <= 10
    assert np.sign(found.trends_.set_index("trait").log2_fold_change[trait]) == np.sign(power)


@pytest.mark.parametrize("per_million", [False, True])
def test_lanes_of_one_library_count_once(covid, per_million):
    (bulk, is_case), rng = healthy_halves(covid), np.random.default_rng(0)
    lanes = pd.concat(
        [bulk.iloc[:, ::2].astype(int).apply(rng.binomial, p=0.3) for _ in range(3)], ignore_index=True
    )
    lanes = lanes.div(lanes.sum(axis=1) / 1e6, axis=0) if per_million else lanes
    with pytest.warns(DataWarning, match=r"'0 \+ 24 \+ 48'.*one library"):
        found = CellTypeSpecificDE(basis="blood").fit(lanes, np.tile(is_case, 3))
    assert found.subjects_.nunique() == 24 and (found.genes_.bulk_fdr <= 0.1).sum() <= 5
    assert set(found.composition_.dropna().n_case) == {12}


def test_different_people_and_visits_are_not_taken_for_lanes(shared, de):
    assert de.subjects_.is_unique
    visits = shared.expression("patients/meal").to_numpy()
    assert np.unique(find_libraries(visits, np.zeros(len(visits)))).size == len(visits)


@pytest.mark.parametrize(
    ("basis", "reference", "cell"),
    [("blood", "hpca", "Platelets"), ("blood", "hpa_blood", "eosinophil"), (None, "hpca", "Platelets")],
)
def test_added_cells_make_hardly_a_call_in_the_white_cells_of_sequenced_blood(
    shared, covid, de, basis, reference, cell
):
    bulk, groups = covid
    added, rng = shared.expression(f"references/{reference}").loc[cell], np.random.default_rng(1)
    healthy = bulk.loc[groups == "healthy", bulk.columns.intersection(added.index)]
    is_case = rng.permutation(len(healthy)) % 2 == 1
    amounts = healthy.sum(axis=1) * np.where(is_case, 0.05, 0.015) * rng.lognormal(0, 0.3, len(healthy))
    mixed = healthy + np.outer(amounts, added[healthy.columns] / added[healthy.columns].sum())
    fractions = de.proportions_.loc[healthy.index, WHITE]
    found = CellTypeSpecificDE(basis=basis).fit(mixed, is_case, proportions=fractions)
    assert (found.genes_.bulk_fdr <= 0.1).sum() > 100
    assert found.results_.query("fdr <= 0.1").cell_type.isin(WHITE).sum() <= 3


def test_platelets_with_a_wrong_profile_are_not_taken_for_a_change_in_white_cells(shared):
    for (_, added), study in islice(patients.added_cells(shared, repeats=5), 5):
        assert added == "platelets"
        assert np.count_nonzero(patients.signs(study, "default")) <= 3

"""The bundled basis of blood, on simulated and on real samples."""

import warnings
from importlib.resources import files
from unittest.mock import Mock

import build_blood
import numpy as np
import pandas as pd
import platforms
import pytest
import trust
from accuracy import blood_estimates, by_cohort, load_cohorts
from numpy.testing import assert_allclose

from skdeconv import QPDeconvolver
from skdeconv.basis import load_basis
from skdeconv.deconvolution import _warnings, load_blood_basis, load_blood_mrna
from skdeconv.exceptions import DataWarning, GeneError, UnexplainedWarning

BLOOD = load_basis("blood")
TRUTH = pd.DataFrame(np.random.default_rng(0).dirichlet(np.full(6, 2), 4), list("abcd"), BLOOD.types)
BULK = TRUTH @ (load_blood_basis() * load_blood_mrna()).T


def fractions(X, **options):
    return QPDeconvolver(basis="blood", **options).fit_transform(X)


def markers_of(cell_type):
    """A type's markers and their reserves, the best first."""
    return BLOOD.ranking.index[BLOOD.ranking.group == BLOOD.profiles.columns.get_loc(cell_type)]


@pytest.fixture(scope="module")
def cohorts(shared):
    return load_cohorts(shared)


@pytest.fixture(scope="module")
def rat(shared):
    return shared.expression("mixtures/rat")[::4]


@pytest.mark.parametrize("method", ["robust", "linear"])
def test_returns_shares_of_cells_in_any_units(method):
    found = fractions(37 * BULK, method=method)
    assert_allclose(found, TRUTH, atol=1e-6)
    assert found.columns.name == "cell share"


def test_array_background_is_removed():
    assert_allclose(fractions(BULK + 80), TRUTH, atol=1e-6)


def test_red_cells_and_platelets_change_no_fraction():
    other = BLOOD.profiles[["Red cell", "Platelet"]] @ [0.4, 0.1]
    found = QPDeconvolver(basis="blood").fit(BULK).deconvolve(BULK + other)
    assert_allclose(found.fractions, TRUTH, atol=1e-5)
    assert_allclose(found.rna_shares["Red cell"], 0.4 / (TRUTH @ load_blood_mrna() + 0.5), atol=1e-5)


def test_the_bundled_bases_are_searched_once_for_blanked_samples_of_another_species(shared, monkeypatch):
    search = Mock(wraps=_warnings.best_bundled_basis)
    monkeypatch.setattr(_warnings, "best_bundled_basis", search)
    with pytest.warns(UserWarning) as told:
        fractions(shared.expression("tissues/mouse_kidney_apol1"))
    advised = [w.category for w in told if "basis='mouse_kidney'" in str(w.message)]
    assert (advised, search.call_count) == ([DataWarning, UnexplainedWarning], 1)


def test_genes_without_names_are_refused():
    with pytest.raises(GeneError, match="name the genes"):
        fractions(BULK.to_numpy()[:, :5000])


def test_mouse_genes_get_a_notice_and_another_letter_case_does_not():
    mouse = pd.read_csv(files("skdeconv._expression") / "data/mouse_genes.tsv.gz", sep="\t")
    orthologs = mouse.dropna(subset="human").drop_duplicates("human").set_index("human").symbol
    with pytest.warns(DataWarning, match="mouse genes.*human ones"):
        fractions(BULK.filter(orthologs.index).rename(columns=orthologs))
    with warnings.catch_warnings(action="error"):
        fractions(BULK.rename(columns=str.lower))


@pytest.mark.parametrize("method", ["robust", "log2"])
def test_tissue_genes_give_a_sample_away(method):
    X = BULK.copy()
    X.loc["b", BLOOD.roles.index[BLOOD.roles == "silent"][::2]] = 1000.0
    with pytest.warns(UnexplainedWarning, match="samples 'b',"):
        assert fractions(X, method=method).B.isna().tolist() == [False, True, False, False]


def test_no_background_is_made_up_once_low_genes_are_filtered_out():
    assert_allclose(fractions(BULK.loc[:, BULK.mean() > 30]), TRUTH, atol=1e-6)


def test_a_heavily_filtered_table_gets_a_warning():
    with pytest.warns(DataWarning, match="Most markers of 'B' are absent"):
        fractions(BULK.drop(columns=markers_of("B")[12:]))


def test_a_few_dozen_genes_are_refused_though_all_are_markers():
    best = [gene for name in BLOOD.types for gene in markers_of(name)[:7]]
    with pytest.raises(GeneError, match="Too few markers"):
        fractions(BULK[best])


def test_sorted_platelets_get_no_fractions_of_white_cells(shared):
    with pytest.warns(UnexplainedWarning):
        assert fractions(shared.expression("references/hpca").loc[["Platelets"]]).isna().all(axis=None)


def test_ensembl_and_symbols_agree_on_real_whole_blood(shared):
    whole = trust.whole_blood(shared)
    by_id = shared.table("formats/GSE60424_GEOSubmit_FC1to11_normalized_counts.txt.gz")[whole.index].T
    assert_allclose(fractions(by_id), fractions(whole), atol=0.015)


def test_accuracy_on_real_cohorts_left_out(shared, cohorts):
    figures = by_cohort(blood_estimates(shared, cohorts), cohorts).mean()
    assert figures.r > 0.82
    assert figures.RMSE < 0.076


@pytest.mark.parametrize("name", ["kidney", "finotello", "sdy420", "sdy67"])
def test_a_log_is_told_in_each_sample_whatever_its_units(cohorts, name):
    X = cohorts[name][0][:8].copy()
    X[::2] = 1000 * np.log2(X[::2] + 1)
    with pytest.warns(UnexplainedWarning, match="not linear. .*Undo the log"):
        found = QPDeconvolver("blood", check_scale=False).fit(X).deconvolve(X)
    assert found.diagnostics["reason"].tolist() == ["not linear", ""] * 4
    assert found.fractions.B.isna().tolist() == [True, False] * 4


@pytest.mark.filterwarnings("ignore::skdeconv.exceptions.DataWarning")
def test_real_blood_is_never_blanked(shared):
    blanked = {name: int(fractions(X).B.isna().sum()) for name, X in trust.blood_samples(shared).items()}
    assert set(blanked.values()) == {0}, blanked


@pytest.mark.filterwarnings("ignore::skdeconv.exceptions.DataWarning")
def test_solid_tissue_is_blanked_even_if_it_is_rich_in_leukocytes(shared):
    others = trust.other_samples(shared)
    names = ["cells of solid tissue", "the same with 50% blood", "rat liver, brain and lung"]
    names += [f"tumours, {name}" for name in ("tcga_colon", "hippen")]
    sets = {name: others[name] for name in names} | trust.immune_rich_tumours(shared, 0.7)
    assert min(map(len, sets.values())) > 0
    passed = {(name, sample) for name, X in sets.items() for sample in fractions(X).dropna().index}
    # Cultured Schwann cells have the markers of no well-known type, and half of that sample is real blood.
    assert passed <= {("the same with 50% blood", "Schwann_cells")}


@pytest.mark.filterwarnings("ignore::skdeconv.exceptions.DataWarning")
@pytest.mark.parametrize("fault", platforms.FAULTS)
def test_the_verdict_survives_faults_of_a_platform(cohorts, rat, fault):
    for name in ("kidney", "newman", "hoek"):
        assert fractions(platforms.distort(cohorts[name][0], fault)).notna().all(axis=None), name
    assert platforms.estimate(BLOOD, platforms.distort(rat, fault)).isna().all(axis=None)


def test_a_compressed_range_moves_that_sample_alone_and_not_far(cohorts):
    X = cohorts["newman"][0]
    mixed = pd.concat([X[:6] ** 0.5, X[6:]])
    found, expected = fractions(mixed), fractions(X)
    # The fit has no term for compression, since one buys nothing in real cohorts.
    assert (found - expected)[:6].abs().mean(axis=None, skipna=False) < 0.07
    assert_allclose(found[6:], expected[6:], atol=1e-9)
    assert_allclose(fractions(1000 * mixed[:1]), found[:1], atol=1e-6)


def test_rat_mixtures_lie_in_their_intervals_and_show_a_dropped_tissue(shared):
    pure, labels, mixed, exact = trust.designed(shared, "rat")
    assert trust.covered(QPDeconvolver().fit(pure, labels), mixed, exact)["coverage"] > 0.85
    dropped = trust.dropped_tissue(shared)
    assert dropped.RMSE["none"] < 0.01
    # With two tissues left, the third expresses many of their markers, and passes in part for them.
    lacking = dropped.loc[exact.columns]
    assert (lacking.RMSE < 0.3).all() and (lacking.bias < 0).all() and (lacking.r > 0.75).all()


def test_the_script_rebuilds_the_bundled_basis(shared, cohorts):
    rebuilt = build_blood.build(shared)
    assert list(rebuilt.markers) == list(BLOOD.markers)
    assert rebuilt.roles.to_dict() == BLOOD.roles.to_dict()
    assert (rebuilt.parents, rebuilt.foreign, rebuilt.sources) == (
        BLOOD.parents,
        BLOOD.foreign,
        BLOOD.sources,
    )
    assert rebuilt.misfit_limit == pytest.approx(BLOOD.misfit_limit, abs=0.01)
    units = BLOOD.profiles.sum().mean() / rebuilt.profiles.sum().mean()
    assert_allclose(units * rebuilt.profiles, BLOOD.profiles, rtol=0.01, atol=1e-3)  # the file is rounded
    assert_allclose(rebuilt.agreement, BLOOD.agreement, atol=0.005)
    bulk = cohorts["finotello"][0]
    assert_allclose(QPDeconvolver(rebuilt).fit_transform(bulk), fractions(bulk), atol=0.005)

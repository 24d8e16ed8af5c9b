import build_blood_basis as build
import numpy as np
import pandas as pd
import platforms
import pytest
import trust
from accuracy import blood, measure
from numpy.testing import assert_allclose

from skdeconv import QPDeconvolver
from skdeconv.deconvolution import load_blood_basis, load_blood_mrna

TRUTH = pd.DataFrame(np.random.default_rng(0).dirichlet(np.full(6, 2), 4), list("abcd"), build.TYPES)
BULK = TRUTH @ (load_blood_basis() * load_blood_mrna()).T
NAMES = pd.read_csv(build.TARGET / "blood.tsv", sep="\t", index_col=0, dtype=str, keep_default_na=False)
ENSEMBL = NAMES.ensembl.str.split().str[0]


def fractions(X, **options):
    return QPDeconvolver(basis="blood", **options).fit_transform(X)


@pytest.fixture(scope="module")
def real(shared):
    cohorts = {name: shared.cohort(name)[0] for name in ("kidney", "newman", "hoek")}
    return cohorts | {"rat": shared.expression("mixtures/rat")[::4]}


@pytest.mark.parametrize("method", ["robust", "linear"])
def test_returns_shares_of_cells_in_any_units(method):
    found = fractions(37 * BULK, method=method)
    assert_allclose(found, TRUTH, atol=1e-6)
    assert found.columns.name == "cell share"


def test_array_background_is_removed():
    assert_allclose(fractions(BULK + 80), TRUTH, atol=1e-6)


@pytest.mark.parametrize(
    "names",
    [
        NAMES.index.str.lower(),
        NAMES.entrez.astype(int),
        ENSEMBL,
        ENSEMBL + ".12",
        ENSEMBL + ".3|" + NAMES.index,
        NAMES.index + "_" + ENSEMBL,
        "gene:" + ENSEMBL,
        NAMES.index + "|" + NAMES.entrez,
        "?|" + NAMES.entrez,
        NAMES.index + " (" + NAMES.entrez + ")",
        ENSEMBL.where(np.arange(len(NAMES)) % 2 == 0, NAMES.index),
    ],
)
def test_genes_are_known_by_any_id(names):
    X = BULK.set_axis(list(names), axis=1)
    model = QPDeconvolver(basis="blood").fit(X)
    assert model.diagnose(X).filter(like="coverage").min(axis=None) > 0.98
    assert_allclose(model.predict(X), TRUTH, atol=1e-6)


def test_a_former_symbol_counts_unless_the_current_one_is_there():
    former = BULK.rename(columns={"JCHAIN": "IGJ", "ADGRG1": "GPR56"})
    noisy = BULK.assign(JCHAIN=2 * BULK.JCHAIN)
    assert (QPDeconvolver(basis="blood").fit(former).diagnose(former).filter(like="coverage") == 1).all(
        axis=None
    )
    assert_allclose(fractions(noisy.assign(IGJ=0.0)), fractions(noisy), atol=1e-9)


def test_genes_without_names_are_refused():
    with pytest.raises(ValueError, match="name the genes"):
        fractions(BULK.to_numpy())


@pytest.mark.parametrize("method", ["robust", "log2"])
def test_tissue_genes_give_a_sample_away(method):
    X = BULK.copy()
    X.loc["b", NAMES.index[NAMES.role == "silent"][::2]] = 1000.0
    with pytest.warns(UserWarning, match="samples 'b',"):
        assert fractions(X, method=method).B.isna().tolist() == [False, True, False, False]


def test_ensembl_and_symbols_agree_on_real_whole_blood(shared):
    kinds = shared.table("references/linsley/samples.tsv").cell_type
    whole = kinds.index[kinds == "Whole Blood"]
    by_id = shared.table("formats/GSE60424_GEOSubmit_FC1to11_normalized_counts.txt.gz")[whole].T
    assert_allclose(
        fractions(by_id), fractions(shared.expression("references/linsley").loc[whole]), atol=0.015
    )


def test_accuracy_on_real_cohorts_left_out(shared):
    figures = measure(blood, {name: shared.cohort(name) for name in build.COHORTS})[0].mean()
    assert figures["r, cells"] > 0.82
    assert figures["RMSE, cells"] < 0.076


@pytest.mark.filterwarnings("ignore:Most markers")
def test_real_blood_is_never_blanked_and_tissue_always(shared):
    for name, X in trust.blood_samples(shared).items():
        assert fractions(X).notna().all(axis=None), name
    others = trust.other_samples(shared)
    for name in ("cells of solid tissue", "the same with 50% blood", "rat liver, brain and lung"):
        with pytest.warns(UserWarning, match="does not explain"):
            assert fractions(others[name]).isna().all(axis=None), name


@pytest.mark.filterwarnings("ignore:Most markers", "ignore:The basis does not explain")
@pytest.mark.parametrize("fault", platforms.FAULTS)
def test_the_verdict_survives_faults_of_a_platform(real, fault):
    for name in ("kidney", "newman", "hoek"):
        assert fractions(platforms.distort(real[name], fault)).notna().all(axis=None), name
    assert platforms.n_explained(fractions, platforms.distort(real["rat"], fault)) == 0


def test_a_compressed_range_is_restored_for_that_sample_alone(real):
    X = real["newman"]
    mixed = pd.concat([X[:6] ** 0.5, X[6:]])
    found, expected = fractions(mixed), fractions(X)
    assert (found - expected)[:6].abs().mean(axis=None) < 0.03
    assert_allclose(found[6:], expected[6:], atol=1e-9)
    assert_allclose(fractions(1000 * mixed[:1]), found[:1], atol=1e-6)


def test_rat_mixtures_lie_in_their_intervals_and_show_a_dropped_tissue(shared):
    pure, labels, mixed, exact = trust.designed(shared, "rat")
    assert trust.covered(QPDeconvolver().fit(pure, labels), mixed, exact)["coverage"] > 0.85
    dropped = trust.dropped_tissue(shared)
    assert (dropped.RMSE < 0.12).all()
    assert (dropped.r.dropna() > 0.9).all()


@pytest.mark.skipif(not build.ANNOTATION.exists(), reason="needs org.Hs.eg.db")
def test_the_script_rebuilds_the_bundled_basis(shared):
    annotation = build.read_annotation(build.ANNOTATION)
    pooled = build.pool({study: build.read_study(shared, study, annotation) for study in build.STUDIES})
    rebuilt = build.describe_genes(*pooled, build.tissue_expression(shared, annotation))
    common = rebuilt.index.intersection(NAMES.index)  # another release of the annotation may move a few genes
    assert len(common) > 0.95 * len(NAMES)
    assert_allclose(
        100 * rebuilt.loc[common, build.TYPES], load_blood_basis().loc[common], rtol=0.05, atol=0.5
    )


def test_no_background_is_made_up_once_low_genes_are_filtered_out():
    assert_allclose(fractions(BULK.loc[:, BULK.mean() > 30]), TRUTH, atol=1e-6)


def test_a_heavily_filtered_table_gets_a_warning():
    with pytest.warns(UserWarning, match="Most markers of 'B' are absent"):
        fractions(BULK.drop(columns=NAMES.index[load_blood_basis().idxmax(axis=1) == "B"][25:]))

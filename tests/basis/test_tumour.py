import build_tumour as build
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skdeconv import CellTypeSpecificDE, QPDeconvolver
from skdeconv.basis import load_basis
from skdeconv.exceptions import UnexplainedWarning
from skdeconv.metrics import agreement


def fractions(X):
    return QPDeconvolver(basis="tumour").fit_transform(X)


@pytest.fixture(scope="module")
def colon(shared):
    return build.cohort(shared, "tcga_colon")


def test_mixtures_of_its_profiles_come_back_as_shares_of_cells():
    basis = load_basis("tumour")
    assert basis.types.tolist() == [*build.TYPES, "Other"]
    truth = pd.DataFrame(np.random.default_rng(0).dirichlet([1] * 11 + [15], 4), columns=basis.types)
    X = truth @ (basis.profiles[basis.types] * basis.rna_per_cell).T
    assert_allclose(fractions(X), truth, atol=0.01)


@pytest.mark.filterwarnings("error")
def test_purity_and_leukocytes_follow_their_measures_from_dna(shared):
    cohorts = [build.cohort(shared, f"tcga_{name}") for name in ("colon", "stomach", "bile_duct", "uterus")]
    figures = pd.concat(agreement(measured, fractions(X), merge=build.MERGE) for X, measured in cohorts)
    means = figures.groupby(level=0).mean()
    # One RNA per cell serves all cancers, so the bias is small on average and not in each.
    assert (means["bias"].abs() < 0.05).tolist() == [True, True] and (figures["bias"].abs() < 0.15).all()
    assert (means["r"] > 0.55).all() and (figures["r"][:2] > 0.55).all()  # the colon's


def test_levels_are_those_of_biology(colon):
    found = fractions(colon[0])
    assert (found["Dendritic"] < found["CD4 T"] + found["CD8 T"]).mean() > 0.7
    sizes = load_basis("tumour").rna_per_cell
    assert sizes["Neutrophil"] < sizes["CD8 T"] < sizes["Macrophage"] < sizes["Other"]


def test_t_cells_that_staining_finds_do_not_read_zero(shared):
    X, stained = build.cohort(shared, "ovarian_stained")
    found = fractions(X)["CD8 T"]
    assert (found > 1e-3).all() and found.corr(stained["CD8 T"]) > 0.5


@pytest.mark.filterwarnings("ignore::skdeconv.exceptions.DataWarning")
@pytest.mark.parametrize("name", ["geomx_lung", "melanoma_nivolumab", "tcga_lymphoma"])
def test_stroma_and_lymph_nodes_get_fractions(shared, name):
    assert fractions(shared.expression(f"tumours/{name}")).notna().all(axis=1).mean() > 0.97


def test_counts_and_tpm_agree(shared, colon):
    counts = colon[0][:20]
    lengths = np.exp(build.log_lengths(shared)).reindex(counts.columns, fill_value=1)
    assert_allclose(fractions(counts / lengths), fractions(counts), atol=0.03)


def test_an_array_of_immune_and_cancer_cells_shows_no_stroma(shared):
    found = fractions(shared.expression("tumours/becht"))
    assert (found[["Endothelial", "Fibroblast", "Mast"]] < 0.02).all(axis=None)


@pytest.mark.parametrize("folder", ["tumours/racle", "tumours/hippen"])
def test_other_tumours_pass(shared, folder):
    assert fractions(shared.expression(folder)).notna().all(axis=None)


@pytest.mark.parametrize("name", ["kidney", "newman", "hoek"])
def test_blood_is_blanked_and_sent_to_its_own_basis(shared, name):
    with pytest.warns(UnexplainedWarning, match="basis='blood"):
        assert fractions(shared.cohort(name)[0]).isna().all(axis=None)


def test_shuffled_genes_are_blanked(colon):
    X = colon[0][:5].set_axis(np.random.default_rng(0).permutation(colon[0].columns), axis=1)
    with pytest.warns(UnexplainedWarning):
        assert fractions(X).isna().all(axis=None)


def test_stage_two_places_changes_in_real_tumours(colon):
    X, groups = colon[0].copy(), np.tile(["a", "b"], 50)
    X.loc[groups == "b", ["CD163", "LUM", "CDX2"]] *= 3
    genes = CellTypeSpecificDE(basis="tumour", control="a").fit(X, groups).genes_.set_index("gene")
    first = genes["cell_types"].str.split(";").str[0]
    assert first[["CD163", "LUM"]].tolist() == ["Macrophage", "Fibroblast"]
    assert first["CDX2"] not in build.TYPES  # only colon cancer cells have it, and the basis has seen none

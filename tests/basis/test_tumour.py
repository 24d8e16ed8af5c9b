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
def test_purity_and_leukocytes_follow_their_measures_from_dna(colon):
    figures = agreement(colon[1], fractions(colon[0]), merge=build.MERGE)
    assert (figures["r"] > 0.55).all() and (figures["bias"].abs() < 0.05).all()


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

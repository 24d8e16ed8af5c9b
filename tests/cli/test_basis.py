import shutil
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skdeconv import QPDeconvolver
from skdeconv.basis import learn_basis, list_bases, read_basis
from skdeconv.cli import _references, main
from skdeconv.datasets import make_cohort, make_profiles, make_reference
from skdeconv.exceptions import FileFormatError
from skdeconv.io import read_signature
from skdeconv.metrics import rmse

SORTED = "--reference sorted.csv --reference-samples types.csv"
RNA_PER_CELL = pd.Series({"liver": 3.0, "brain": 1.0, "lung": 0.5})


@pytest.fixture
def cells(study):
    """The shares of the cells, if the study's fractions are those of the RNA."""
    RNA_PER_CELL.rename("picograms").rename_axis("cell type").to_csv("rna.csv", sep=";", decimal=",")
    cells = study.cohort.fractions / RNA_PER_CELL
    cells = cells.div(cells.sum(axis=1), axis=0)
    (100 * cells[:8]).rename_axis("sample").to_csv("flow.csv")
    return cells


@pytest.mark.parametrize(
    "source",
    [SORTED, "--signature signature.csv --rna-per-cell rna.csv", f"{SORTED} --calibrate flow.csv"],
)
def test_the_saved_basis_gives_the_very_same_fractions(cells, skdeconv, source):
    assert not skdeconv(f"run bulk.csv {source}")
    first = ad.read_h5ad("results/results.h5ad")
    for again in ("--basis results/basis.h5ad", "--signature results/basis.tsv"):
        assert not skdeconv(f"run bulk.csv {again} --out again --overwrite")
        second = ad.read_h5ad("again/results.h5ad")
        assert_allclose(second.obsm["fractions"], first.obsm["fractions"], rtol=0, atol=1e-12)
        assert second.uns["share_of"] == first.uns["share_of"]


def test_the_table_of_markers_is_refused_away_from_its_basis(study, skdeconv):
    assert not skdeconv(f"run bulk.csv {SORTED}")
    shutil.copy("results/basis.tsv", "basis.tsv")
    assert "basis.h5ad with --basis" in skdeconv("run bulk.csv --signature basis.tsv --out again")
    with pytest.raises(FileFormatError, match="only shows the markers"):
        read_signature("results/basis.tsv")
    pd.read_csv("basis.tsv", sep="\t", index_col=0).rename_axis("gene").to_csv("basis.tsv", sep="\t")
    assert not skdeconv("run bulk.csv --signature basis.tsv --out again")


@pytest.mark.parametrize("option", ["--rna-per-cell rna.csv", "--calibrate flow.csv"])
def test_shares_of_rna_become_shares_of_cells_and_back(study, cells, skdeconv, result, option):
    assert not skdeconv(f"run bulk.csv --signature signature.csv {option}")
    assert rmse(cells, result("fractions", index_col=0)) < 0.02 < rmse(cells, study.cohort.fractions)
    assert set(result("intervals").share_of) == {"cells"}
    shutil.move("results/basis.h5ad", "saved.h5ad")
    assert not skdeconv("run bulk.csv --basis saved.h5ad --share rna --overwrite")
    assert rmse(study.cohort.fractions, result("fractions", index_col=0)) < 0.02
    assert read_basis("results/basis.h5ad").share == "rna"


def test_a_run_without_any_fraction_fails_unless_they_are_kept(study, skdeconv, result):
    other = make_profiles([f"s{i}" for i in range(4)], n_genes=400, random_state=5) ** 3
    other.rename_axis("gene").to_csv("bulk.csv")
    error = skdeconv("run bulk.csv --signature signature.csv")
    assert "No sample is explained" in error
    assert "--keep-unexplained" in error
    assert not Path("results").exists()
    assert not skdeconv("run bulk.csv --signature signature.csv --keep-unexplained")
    assert_allclose(result("fractions", index_col=0).sum(axis=1), 1, rtol=1e-6)
    assert not result("fit").explained.any()


def test_the_unexplained_share_is_the_librarys(study, skdeconv, result):
    profiles = make_profiles(["liver", "brain", "lung", "fat"], n_genes=3000)
    cohort = make_cohort(profiles, n_per_group=15)
    cohort.expression.T.rename_axis("gene").to_csv("bulk.csv")
    profiles.rename_axis("gene").to_csv("signature.csv")
    line = "run bulk.csv --signature signature.csv --skip-types fat --unexplained-share"
    assert not skdeconv(f"{line} --samples samples.csv")
    expected = QPDeconvolver(profiles.drop(columns="fat"), unexplained=True).fit_transform(cohort.expression)
    assert expected["Unexplained"].max() > 0
    assert_allclose(result("fractions", index_col=0)[expected.columns], expected, atol=1e-6)


def test_a_learned_basis_is_the_librarys(study, skdeconv):
    reference, labels = make_reference(make_profiles(["naive", "memory", "NK", "platelet", "junk"]))
    obs = pd.DataFrame({"kind": labels, "person": list("aabbcc") * 5, "lab": list("xy") * 15})
    ad.AnnData(reference, obs).write_h5ad("cells.h5ad")
    line = (
        "learn-basis --reference cells.h5ad --cell-type kind --donor person --study lab --skip-types junk "
        "--lineage B naive memory --compartments platelet --out new/own.h5ad"
    )
    assert not skdeconv(line)
    expected = learn_basis(
        reference,
        labels.mask(labels == "junk"),
        donors=obs.person,
        studies=obs.lab,
        parents={"naive": "B", "memory": "B"},
        compartments=["platelet"],
    )
    basis = read_basis("new/own.h5ad")
    assert_allclose(basis.profiles, expected.profiles)
    assert (basis.parents, list(basis.compartments)) == (expected.parents, ["platelet"])
    assert "--overwrite" in skdeconv(line)
    assert not skdeconv(f"{line} --overwrite")
    assert "is not a basis file" in skdeconv(f"{line} --overwrite --out cells.h5ad")


def test_references_are_joined_by_gene_whatever_the_spelling(study, skdeconv, monkeypatch):
    (study.reference.T[::-1].rename(index=str.lower) + 50).rename_axis("gene").to_csv("array.csv")
    line = f"learn-basis {SORTED} --reference array.csv --reference-samples types.csv --reference-array"
    assert not skdeconv(line)
    profiles = read_basis("basis.h5ad").profiles
    assert profiles.index.equals(study.profiles.index)
    assert np.log1p(profiles).corrwith(np.log1p(study.profiles)).min() > 0.9
    monkeypatch.setattr(_references, "_MOST_JOINED_VALUES", 1000)
    assert "too many to join" in skdeconv(f"{line} --overwrite")


def test_every_bundled_type_is_listed(capsys):
    assert main(["list-bases"]) == 0
    printed = capsys.readouterr().out
    assert all(f"--basis {name}:" in printed and f"\n{kind} " in printed for name, kind in list_bases().index)


def test_a_reference_with_its_types_in_the_header_needs_no_sheet(study, skdeconv, result):
    study.reference.set_axis(study.labels).T.rename_axis("GeneSymbol").to_csv("cibersortx.txt", sep="\t")
    assert not skdeconv("run bulk.csv --reference cibersortx.txt")
    assert rmse(study.cohort.fractions, result("fractions", index_col=0)) < 0.02


def test_measured_types_may_be_spelled_as_people_do(cells, skdeconv, result):
    measured = cells[:8].rename(columns={"liver": "LIVER", "lung": "Lung cells"})
    measured.rename_axis("sample").to_csv("flow.csv")
    assert not skdeconv("run bulk.csv --signature signature.csv --calibrate flow.csv")
    assert rmse(cells, result("fractions", index_col=0)) < 0.02


def test_paired_bulk_samples_correct_the_platform(study, skdeconv, result):
    rng = np.random.default_rng(0)
    donors = pd.Series([f"donor {i % 3}" for i in range(9)], study.labels.index, name="donor")
    pd.concat([study.labels, donors], axis=1).to_csv("types.csv", index_label="sample")
    platform = rng.lognormal(0, 1, study.reference.shape[1])
    (study.reference.groupby(donors).sum() * platform).T.to_csv("pairs.csv", index_label="gene")
    (study.cohort.expression * platform).T.to_csv("bulk.csv", index_label="gene")

    errors = []
    for pairs in ("", "--paired-bulk pairs.csv"):
        assert not skdeconv(f"run bulk.csv {SORTED} --donor donor {pairs} --keep-unexplained --overwrite")
        errors.append(rmse(study.cohort.fractions, result("fractions", index_col=0)))
    assert errors[1] < min(0.02, errors[0] / 2)
    assert "--donor" in skdeconv(f"learn-basis {SORTED} --paired-bulk pairs.csv")

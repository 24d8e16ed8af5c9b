from io import BytesIO, TextIOWrapper
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skdeconv import CellTypeSpecificDE
from skdeconv.metrics import agreement, rmse

SORTED = "--reference sorted.csv --reference-samples types.csv"


def test_a_reference_gives_fractions_genes_and_pathways(study, skdeconv, result):
    changes = study.cohort.changes
    up = changes.gene[changes.log2_fold_change > 0]
    Path("sets.gmt").write_text(
        "\t".join(["planted", "", *up]) + "\n" + "\t".join(["other", "", *study.profiles.index[:30]])
    )
    assert not skdeconv(
        f"run bulk.csv {SORTED} --samples samples.csv --covariates Age batch --gene-sets sets.gmt"
    )

    fractions, called = result("fractions", index_col=0), result("genes").query("fdr <= 0.1")
    assert rmse(study.cohort.fractions, fractions) < 0.02
    assert len(called.merge(changes, on=["gene", "cell_type"])) >= 0.75 * len(called) > 5
    assert result("enrichment").loc[0, ["cell_type", "direction", "gene_set"]].tolist() == [
        "brain",
        "up",
        "planted",
    ]
    intervals = result("intervals").set_index(["sample", "cell_type"])
    assert intervals.fraction["S002", "lung"] == fractions.lung["S002"]
    assert (intervals.lower <= intervals.fraction).all()

    adata = ad.read_h5ad("results/results.h5ad")
    assert_allclose(adata.X, study.cohort.expression)
    assert_allclose(adata.obsm["fractions"], fractions, rtol=1e-6)
    assert adata.obs.group.tolist() == study.cohort.groups.tolist()
    assert (adata.varm["de"]["brain: fdr"] <= 0.1).sum() == (called.cell_type == "brain").sum()
    assert adata.uns["share_of"] == "RNA"


def test_measured_fractions_give_what_the_estimator_gives(study, skdeconv, result):
    assert not skdeconv("run bulk.csv --fractions measured.csv --samples samples.csv --method cssam --seed 3")
    de = CellTypeSpecificDE(method="cssam", n_permutations=1000, random_state=3)
    de.fit(study.cohort.expression, study.cohort.groups, proportions=study.cohort.fractions)
    both = result("genes").merge(de.results_, on=["gene", "cell_type"], validate="1:1")
    assert len(both) == len(de.results_)
    assert_allclose(both[["effect_x", "fdr_x"]], both[["effect_y", "fdr_y"]], rtol=1e-6, atol=1e-6)


def test_an_h5ad_brings_its_own_groups_and_blank_ones_are_left_out(study, skdeconv, result):
    obs = pd.DataFrame({"arm": study.cohort.groups.map({"control": 0, "case": 1})})
    obs.iloc[:2] = np.nan
    adata = ad.AnnData(study.cohort.expression, obs)
    adata.X = sparse.csr_matrix(adata.X)
    adata.write_h5ad("bulk.h5ad")
    assert not skdeconv("run bulk.h5ad --signature signature.csv --group arm --control 0")
    assert result("composition").loc[0, ["contrast", "n_control"]].tolist() == ["1 vs 0", 13]
    assert result("fractions", index_col=0).notna().sum().tolist() == [30] * 3
    assert "have no group" in Path("results/report.html").read_text(encoding="utf-8")


def test_studies_are_pooled_and_mixtures_are_no_cell_type(study, skdeconv, result):
    other = pd.concat([study.reference, study.cohort.expression[:2]]).iloc[:, 20:]
    labels = study.labels.reindex(other.index).fillna("Whole Blood")
    ad.AnnData(np.log2(other), labels.to_frame()).write_h5ad("array.h5ad")
    assert not skdeconv(f"run bulk.csv {SORTED} --reference array.h5ad --reference-log-base 2")
    fractions = result("fractions", index_col=0)
    assert sorted(fractions) == ["brain", "liver", "lung"]
    assert rmse(study.cohort.fractions, fractions) < 0.02


def test_a_patient_who_recurs_is_paired_unless_overruled(study, skdeconv, result):
    study.sheet.assign(Patient=list("abcdefghijklmno") * 2).rename_axis("sample").to_csv("samples.csv")
    line = "run bulk.csv --fractions measured.csv --samples samples.csv --overwrite"
    assert "--independent. csSAM takes neither" in skdeconv(f"{line} --method cssam")
    for flag, test in [("", "signed-rank"), ("--independent", "rank-sum")]:
        assert not skdeconv(f"{line} {flag}")
        assert set(result("composition").test) == {test}


def test_probes_are_renamed(study, skdeconv, result):
    probes = pd.Series(study.profiles.index, [f"{i}_at" for i in range(400)], name="symbol")
    study.cohort.expression.T.set_axis(probes.index).rename_axis("probe").to_csv("probes.csv")
    probes.rename_axis("probe").to_csv("platform.csv")
    error = skdeconv("run probes.csv --signature signature.csv")
    assert "0_at" in error
    assert "with --probes" in error
    assert not skdeconv("run probes.csv --signature signature.csv --probes platform.csv")
    assert rmse(study.cohort.fractions, result("fractions", index_col=0)) < 0.02


def test_background_below_zero_is_clipped_on_request(study, skdeconv, result):
    (study.cohort.expression.T - np.quantile(study.cohort.expression, 0.005)).rename_axis("gene").to_csv(
        "bulk.csv"
    )
    assert "pass --clip-negative." in skdeconv("run bulk.csv --signature signature.csv")
    assert not skdeconv("run bulk.csv --signature signature.csv --clip-negative")
    assert rmse(study.cohort.fractions, result("fractions", index_col=0)) < 0.02


def test_a_scaled_reference_is_read_from_its_logged_raw(study, skdeconv, result):
    adata = ad.AnnData(np.log1p(study.reference), study.labels.to_frame(), uns={"log1p": {}})
    adata.raw = adata.copy()
    adata.X = adata.X - adata.X.mean(axis=0)
    adata.write_h5ad("cells.h5ad")
    assert "with --reference-layer" in skdeconv("run bulk.csv --reference cells.h5ad")
    assert not skdeconv("run bulk.csv --reference cells.h5ad --reference-layer raw")
    assert rmse(study.cohort.fractions, result("fractions", index_col=0)) < 0.02


def test_overlapping_fractions_are_refused_until_skipped(study, skdeconv, result):
    study.cohort.fractions.eval("viscera = liver + lung").rename_axis("sample").to_csv("measured.csv")
    assert "--skip-types" in skdeconv("run bulk.csv --fractions measured.csv")
    assert not skdeconv("run bulk.csv --fractions measured.csv --skip-types viscera")
    assert_allclose(result("fractions", index_col=0), study.cohort.fractions, rtol=1e-6)


def test_merging_types_lets_a_small_study_be_compared(study, skdeconv, result):
    study.sheet.group.where(study.sheet.groupby("group").cumcount() < 3).rename_axis("sample").to_csv(
        "few.csv"
    )
    line = "run bulk.csv --fractions measured.csv --samples few.csv"
    assert "Too few samples" in skdeconv(f"{line} --method cssam")
    assert not skdeconv(f"{line} --merge viscera liver lung")
    assert set(result("genes").cell_type) == set(result("composition").cell_type) == {"brain", "viscera"}
    assert result("composition").mean_case.sum() == pytest.approx(1)
    assert "viscera is the sum of liver and lung" in Path("results/report.html").read_text(encoding="utf-8")
    with pytest.raises(SystemExit):
        skdeconv(f"{line} --merge viscera liver lung --merge head brain lung")


def test_names_that_the_terminal_cannot_show_do_not_fail_the_run(study, skdeconv, monkeypatch):
    study.cohort.fractions.rename(columns={"lung": "\u03b3\u03b4 T"}).to_csv("measured.csv")
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout", TextIOWrapper(BytesIO(), encoding="cp1252"))
        assert not skdeconv("run bulk.csv --fractions measured.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run absent.csv", "absent.csv"),
        ("run logged.csv", "with --log-base 2"),
        ("run bulk.csv --reference logged.csv", "with --reference-log-base 2"),
        ("run bulk.csv --signature logged.csv", "with --signature-log-base 2"),
        ("run bulk.csv --fractions counts.csv", "by each sample's total.\n"),  # --columns is the bulk file's
        ("run bulk.csv --skip-types B", "--skip-types needs"),
        (
            "run bulk.csv --fractions measured.csv --samples samples.csv --merge all heart",
            "List some of these in --merge",
        ),
        ("run bulk.csv --reference sorted.csv", "--reference-samples"),
        ("run bulk.csv --reference-samples types.csv", "after the --reference"),
        (f"run bulk.csv {SORTED} --skip-types heart", "'heart'"),
        ("run bulk.csv", "G0001"),
        ("run bulk.csv --control case", "--control needs --samples or --group"),
        ("run bulk.csv --donor id", "--donor needs --reference"),
        ("run bulk.csv --samples samples.csv --group arm", "no column 'arm'; the columns are 'group'"),
        ("run bulk.csv --samples short.csv", "no row for the samples 'S001'"),
        ("run bulk.csv --fractions measured.csv --samples samples.csv --control sick", "'sick' is not among"),
        ("run bulk.csv --basis thymus", "No bundled basis is named 'thymus'"),
        ("run bulk.csv --basis signature.csv", "cell types as --signature"),
        ("run bulk.csv --basis absent.h5ad", "no file absent.h5ad"),
        ("run bulk.csv --fractions measured.csv --share rna", "used as they are"),
        ("run bulk.csv --calibrate measured.csv --share rna", "gives shares of the cells"),
        ("run bulk.csv --signature signature.csv --share cell", "need the RNA per cell"),
        ("run bulk.csv --signature signature.csv --rna-per-cell measured.csv", "measured.csv"),
        ("run bulk.csv --out bulk.csv", "not a folder"),
    ],
)
def test_a_failure_is_one_message_and_writes_nothing(study, skdeconv, line, message):
    np.log2(study.cohort.expression.T + 1).rename_axis("gene").to_csv("logged.csv")
    (study.cohort.fractions * 5000).rename_axis("sample").to_csv("counts.csv")
    study.sheet.rename({"S001": "SOO1"}).rename_axis("sample").to_csv("short.csv")
    assert message in skdeconv(line)
    assert not Path("results").exists()


def test_the_demo_recovers_its_truth(skdeconv, result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not skdeconv("demo")
    recovery = result("recovery", index_col=0)
    true = result("genes").query("fdr <= 0.1").merge(result("true_genes"), on=["gene", "cell_type"])
    assert recovery.found.sum() == len(true) > 50
    assert recovery["false"].sum() < 0.2 * len(true)
    assert recovery.r.min() > 0.9


@pytest.mark.parametrize("with_reference", [True, False])
def test_the_kidney_cohort(shared, skdeconv, result, tmp_path, monkeypatch, with_reference):
    monkeypatch.chdir(tmp_path)
    kidney, linsley = shared.path / "cohorts/kidney", shared.path / "references/linsley"
    reference = ["--reference", linsley / "expression.tsv.gz", "--reference-samples", linsley / "samples.tsv"]
    files = [kidney / "expression.tsv.gz", "--samples", kidney / "samples.tsv", *reference * with_reference]
    assert not skdeconv("run --log-base 2 --control Stable", *files)
    fractions = result("fractions", index_col=0)
    lymphocytes = ["B-cells", "CD4", "CD8", "NK"] if with_reference else ["B", "CD4 T", "CD8 T", "NK"]
    measured = shared.table("cohorts/kidney/truth.tsv")[["Lymphocyte"]]
    assert fractions.shape == (24, 6)
    assert agreement(measured, fractions, merge={"Lymphocyte": lymphocytes}).r.item() > 0.8
    assert result("genes").cell_type.nunique() >= 3


@pytest.mark.parametrize("from_sheet", [True, False])
def test_only_the_annotations_that_were_used_are_written(study, skdeconv, from_sheet):
    sheet = study.sheet.assign(record=[f"MRN-{i}" for i in range(30)]).rename_axis("sample")
    sheet.to_csv("samples.csv")
    ad.AnnData(study.cohort.expression, sheet).write_h5ad("bulk.h5ad")
    source = "bulk.csv --samples samples.csv" if from_sheet else "bulk.h5ad --group group"
    assert not skdeconv(f"run {source} --fractions measured.csv --covariates age")
    assert ad.read_h5ad("results/results.h5ad").obs.columns.tolist() == ["group", "age"]
    assert not [path for path in Path("results").iterdir() if b"MRN-" in path.read_bytes()]
    assert not skdeconv("run bulk.h5ad --fractions measured.csv --overwrite")
    assert ad.read_h5ad("results/results.h5ad").obs.columns.empty


def test_a_clipped_logged_h5ad_is_written_as_linear(study, skdeconv):
    ad.AnnData(np.log1p(study.cohort.expression), uns={"log1p": {}}).write_h5ad("bulk.h5ad")
    assert not skdeconv("run bulk.h5ad --fractions measured.csv --clip-negative")
    written = ad.read_h5ad("results/results.h5ad")
    assert_allclose(written.X, study.cohort.expression, rtol=1e-6)
    assert "log1p" not in written.uns


def test_centred_values_are_not_clipped(study, skdeconv):
    (study.cohort.expression - study.cohort.expression.mean()).T.rename_axis("gene").to_csv("bulk.csv")
    assert "--clip-negative" not in skdeconv("run bulk.csv --signature signature.csv")
    assert "too large to be background" in skdeconv("run bulk.csv --signature signature.csv --clip-negative")


def test_each_file_of_gene_sets_is_checked_before_the_basis_is_read(study, skdeconv):
    Path("good.gmt").write_text("\t".join(["some", "", *study.profiles.index[:30]]))
    Path("fly.gmt").write_text("\t".join(["wings", "", "dpp", "wg", "vg", "ap", "sd"]))
    error = skdeconv("run bulk.csv --reference absent.csv --samples samples.csv --gene-sets good.gmt fly.gmt")
    assert "fly.gmt: No gene set" in error


def test_a_folder_with_a_file_for_each_sample(study, skdeconv, result):
    Path("counts").mkdir()
    for sample, counts in study.cohort.expression.round().astype(int).iterrows():
        rows = pd.concat([counts, pd.Series({"__no_feature": 900, "__ambiguous": 40})])
        rows.to_csv(f"counts/{sample}.txt", sep="\t", header=False)
    assert "is also an input" in skdeconv("run counts --signature signature.csv --out counts")
    assert not skdeconv("run counts --signature signature.csv")
    assert rmse(study.cohort.fractions, result("fractions", index_col=0)) < 0.02

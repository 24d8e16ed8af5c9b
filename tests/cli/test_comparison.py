from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skdeconv import CellTypeSpecificDE
from skdeconv.basis import load_basis
from skdeconv.cli._demo import _simulate
from skdeconv.differential import compare_composition
from skdeconv.metrics import merge_types

FIGURES = ["bulk_log2_fold_change", "bulk_fdr", "log2_fold_change", "fdr"]


def assert_same_verdicts(written, de):
    written, expected = written.set_index("gene"), de.genes_.set_index("gene")
    assert written.verdict.to_dict() == expected.verdict.to_dict()
    assert_allclose(written.loc[expected.index, FIGURES], expected[FIGURES], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("flag", ["", "--no-basis"])
def test_the_verdicts_are_the_estimators_with_the_runs_basis(study, skdeconv, result, flag):
    assert not skdeconv(f"run bulk.csv --signature signature.csv --samples samples.csv {flag}")
    written = ad.read_h5ad("results/results.h5ad")
    de = CellTypeSpecificDE(basis=None if flag else study.profiles)
    de.fit(study.cohort.expression, study.cohort.groups, proportions=written.obsm["fractions"])
    assert_same_verdicts(result("verdicts"), de)
    assert len(written.uns["verdicts"]) == len(de.genes_)


def test_composition_is_adjusted_for_the_covariates(study, skdeconv, result):
    assert not skdeconv("run bulk.csv --fractions measured.csv --samples samples.csv --covariates age")
    given = study.cohort.fractions, study.cohort.groups
    adjusted = compare_composition(*given, covariates=study.sheet[["age"]])
    assert_allclose(result("composition").p_value, adjusted.p_value, rtol=1e-5)
    assert not np.allclose(adjusted.p_value, compare_composition(*given).p_value)


def test_a_column_of_numbers_is_a_quantity_or_groups(study, skdeconv, result):
    sheet = study.sheet.assign(dose=[0, 1, 2] * 10)
    sheet.loc["S001", "age"] = np.nan
    sheet.rename_axis("sample").to_csv("samples.csv")
    line = "run bulk.csv --signature signature.csv --samples samples.csv --overwrite"
    assert not skdeconv(f"{line} --group age")
    de = CellTypeSpecificDE(basis=study.profiles).fit(study.cohort.expression[1:], sheet.age[1:])
    assert_same_verdicts(result("verdicts"), de)
    assert not skdeconv(f"{line} --group dose --control 0")
    assert set(result("verdicts").contrast) == {"1 vs 0", "2 vs 0"}
    assert not skdeconv(f"{line} --group dose --outcome continuous")
    assert set(result("verdicts").contrast) == set(result("composition").contrast) == {"dose"}
    assert "must be numbers" in skdeconv(f"{line} --group batch --outcome continuous")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--control sick", "'sick' is not among"),
        ("--covariates group", "confounded"),
        ("--covariates age --method cssam", "--method bayes"),
        ("--group blank", "'blank' is empty"),
    ],
)
def test_a_bad_design_is_refused_before_the_reference_is_read(study, skdeconv, option, message):
    study.sheet.assign(blank="").rename_axis("sample").to_csv("samples.csv")
    assert message in skdeconv(f"run bulk.csv --reference absent.csv --samples samples.csv {option}")


def test_a_blood_count_is_tested_with_the_blood_basis_if_the_samples_are_blood(study, skdeconv, result):
    cohort = _simulate(load_basis("blood"), 0)
    count = merge_types(cohort.fractions, {"Lymphocytes": ["B", "CD4 T", "CD8 T", "NK"]})
    count = count.assign(neutrophils=count.Neutrophil)[["neutrophils", "Lymphocytes", "Monocyte"]]
    count.rename_axis("sample").to_csv("count.csv")
    ad.AnnData(cohort.expression, cohort.groups.to_frame()).write_h5ad("blood.h5ad")
    assert not skdeconv("run blood.h5ad --group group --fractions count.csv")
    assert set(result("cell_types").cell_type) == {*count.columns, "Red cell", "Platelet"}

    study.cohort.fractions.set_axis(count.columns, axis=1).rename_axis("sample").to_csv("count.csv")
    assert not skdeconv("run bulk.csv --samples samples.csv --fractions count.csv --overwrite")
    assert set(result("cell_types").cell_type) == set(count.columns)


def test_measured_types_that_a_named_basis_lacks_are_mapped_with_merge(study, skdeconv, result):
    assert not skdeconv("learn-basis --reference sorted.csv --reference-samples types.csv")
    study.cohort.fractions.rename(columns={"liver": "hepatic"}).rename_axis("sample").to_csv("measured.csv")
    line = "run bulk.csv --fractions measured.csv --basis basis.h5ad --samples samples.csv"
    assert "as in --merge hepatic" in skdeconv(line)
    assert not skdeconv(f"{line} --merge hepatic liver")
    assert set(result("genes").cell_type) == {"hepatic", "brain", "lung"}


def test_gene_sets_are_tested_among_the_unresolved_genes_too(study, skdeconv, result):
    genes = (study.profiles.max(axis=1) / study.profiles.min(axis=1)).nsmallest(30).index
    expression = study.cohort.expression.copy()
    expression.loc[study.cohort.groups == "case", genes] *= 2
    expression.T.rename_axis("gene").to_csv("bulk.csv")
    Path("sets.gmt").write_text("\t".join(["everywhere", "", *genes]))
    # With a basis these genes would be called in each type, and rightly so. Without one, they have no type.
    assert not skdeconv("run bulk.csv --fractions measured.csv --samples samples.csv --gene-sets sets.gmt")
    assert result("enrichment").set_index(["cell_type", "direction"]).fdr["unresolved", "up"] < 0.01


def test_tables_of_gene_ids_also_give_the_symbols_of_the_report(study, skdeconv, result):
    line = "run bulk.csv --fractions measured.csv --samples samples.csv --overwrite"
    assert not skdeconv(line)
    assert "symbol" not in result("verdicts")
    study.cohort.expression.rename(columns={"G0001": "ENSG00000156738"}).T.to_csv(
        "bulk.csv", index_label="gene"
    )
    assert not skdeconv(line)
    for name in ("verdicts", "genes"):
        symbols = result(name, index_col="gene")["symbol"].to_dict()
        assert (symbols["ENSG00000156738"], symbols["G0002"]) == ("MS4A1", "G0002")

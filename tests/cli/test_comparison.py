import re
from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skdeconv import CellTypeExpression, CellTypeSpecificDE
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
    assert written.uns["verdicts"].gene.to_dict() == result("verdicts").gene.to_dict()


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


@pytest.mark.parametrize("absent", ["Neutrophil", "Eosinophil", "Platelet"])
def test_a_type_that_was_counted_as_zero_in_all_samples_stands_once(study, skdeconv, result, absent):
    cohort = _simulate(load_basis("blood"), 0)
    count = cohort.fractions.assign(**{absent: 0.0})
    count.div(count.sum(axis=1), axis=0).rename_axis("sample").to_csv("count.csv")
    ad.AnnData(cohort.expression, cohort.groups.to_frame()).write_h5ad("blood.h5ad")
    assert not skdeconv("run blood.h5ad --group group --fractions count.csv --basis blood")
    assert result("composition").cell_type.tolist().count(absent) == 1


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


@pytest.fixture
def trial(study):
    """The same samples as two arms, each with a visit before and one after."""
    visits = {"time": ["pre", "post"] * 15, "patient": [f"MRN-{n // 2}" for n in range(30)]}
    sheet = study.sheet.assign(**visits, arm=["placebo"] * 14 + ["drug"] * 16)
    sheet.rename_axis("sample").to_csv("trial.csv")
    return sheet


def test_a_design_gives_what_the_estimator_gives_and_a_report_of_the_interaction(
    study, trial, skdeconv, result
):
    line = "run bulk.csv --fractions measured.csv --samples trial.csv --control time=pre --control arm=drug"
    assert not skdeconv(line, "--design", "~ batch + time * arm")
    de = CellTypeSpecificDE(design="~ batch + time * arm", control={"time": "pre", "arm": "drug"})
    de.fit(study.cohort.expression, trial, proportions=study.cohort.fractions, subjects=trial.patient)
    assert_same_verdicts(result("verdicts"), de)
    assert set(result("composition").contrast) == {"(post vs pre) x (placebo vs drug)"}
    report = Path("results/report.html").read_text(encoding="utf-8")
    assert "not parallel" in report and "a thin line joins" in report and "MRN-" not in report


def test_only_the_kept_samples_are_compared_and_a_weak_test_is_not_no_difference(trial, skdeconv, result):
    line = "run bulk.csv --signature signature.csv --samples trial.csv --group time --control pre"
    assert not skdeconv(f"{line} --keep arm drug --keep patient MRN-1 MRN-8 MRN-9 MRN-10 MRN-11")
    assert set(result("composition").n_case) == {4} and len(result("fractions").dropna()) == 30
    assert "too few samples for the signed-rank test" in Path("results/report.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--design ~time*sex", "names 'sex'"),
        ("--design ~patient+arm --independent", "'patient' are completely confounded"),
        ("--design ~time*arm --control x", "--control time=x"),
        ("--design ~arm --group arm", "Leave out --group"),
        ("--term arm", "--term needs --design"),
        ("--control a --control b", "only with --design"),
        ("--keep arm Drug", "'Drug', but 'arm' has"),
    ],
)
def test_a_bad_design_is_refused_before_any_work(trial, skdeconv, words, message):
    assert message in skdeconv(f"run bulk.csv --signature signature.csv --samples trial.csv {words}")


def test_the_report_names_an_outlier_and_a_blank_sample_and_leads_with_no_faint_gene(study, skdeconv):
    counts, ill = study.cohort.expression.round(), study.cohort.groups == "case"
    counts.loc["S003"] = (study.profiles @ [0.02, 0.02, 0.96]).round()
    counts.loc["S004"] = np.random.default_rng(0).permutation(counts.loc["S004"])
    counts.assign(FAINT=ill * 6, STRONG=ill * 3000 + 1000).T.rename_axis("gene").to_csv("odd.csv")
    assert not skdeconv("run odd.csv --signature signature.csv --samples samples.csv")
    report = Path("results/report.html").read_text(encoding="utf-8")
    assert re.search(r"Far from the others in composition: S003 \(lung 9\d%", report)
    assert re.search(r"got no fractions: [a-z ]+ \(&#39;S004", report)
    leaders = re.search("led by (.*)", report)[1]
    assert "STRONG" in leaders and "FAINT" not in leaders


def test_each_common_types_expression_is_a_table_and_a_layer(study, skdeconv, result):
    assert not skdeconv("run bulk.csv --signature signature.csv --type-expression")
    expected = CellTypeExpression(study.profiles, "brain").fit_transform(study.cohort.expression)
    assert_allclose(result("expression_brain", index_col=0).T, expected, rtol=1e-4)
    layer = ad.read_h5ad("results/results.h5ad").to_df("brain")
    assert_allclose(layer.dropna(axis=1), expected, rtol=1e-4)

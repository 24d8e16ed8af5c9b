"""What the command takes from a sample sheet, and what it keeps of it."""

from pathlib import Path

import anndata as ad
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skdeconv.cli import main

RUN = "run bulk.csv --fractions measured.csv --samples samples.csv"


def test_the_report_names_the_columns_and_rows_that_were_left_out(study, skdeconv, result):
    study.cohort.expression.T.assign(pool=3.5).iloc[:, 2:].rename_axis("gene").to_csv("bulk.csv")
    assert not skdeconv(RUN)
    assert result("fractions")["sample"].tolist() == study.sheet.index[2:].tolist()
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert all(name in page for name in ("pool", "S001", "S002"))


@pytest.mark.parametrize(
    ("column", "flags"),
    [
        ("patient", ""),
        ("chart", "--subjects chart"),
        ("CaseID", "--design ~CaseID+group --independent"),
        ("Donor_ID", "--covariates Donor_ID --independent"),
    ],
)
@pytest.mark.parametrize("spelling", ["MRN-{}", "{}"])
def test_people_are_stored_as_codes(study, skdeconv, column, flags, spelling):
    people = [spelling.format(77009990 - i % 5) for i in range(30)]
    study.sheet.assign(**{column: people}).rename_axis("sample").to_csv("samples.csv")
    assert not skdeconv(f"{RUN} {flags}")
    assert ad.read_h5ad("results/results.h5ad").obs[column].tolist() == [
        f"subject {i % 5 + 1}" for i in range(30)
    ]
    assert not [path.name for path in Path("results").iterdir() if b"77009990" in path.read_bytes()]


@pytest.mark.parametrize(
    ("spelling", "flags"),
    [
        ("MRN-7700999{}", "--design ~chart+batch+age+group"),
        ("7700999{}", "--design ~chart+batch+age+group"),
        ("7700999{}", "--covariates chart batch age"),
        ("{}", "--design ~C(chart)+batch+age+group"),
    ],
)
def test_what_may_be_people_is_coded_whatever_its_name(study, skdeconv, spelling, flags):
    people = [spelling.format(9 - i % 5) for i in range(30)]
    study.sheet.assign(chart=people).rename_axis("sample").to_csv("samples.csv")
    assert not skdeconv(f"{RUN} {flags}")
    obs = ad.read_h5ad("results/results.h5ad").obs
    assert obs.chart.tolist() == [f"code {i % 5 + 1}" for i in range(30)]
    assert obs[["group", "age", "batch"]].to_dict() == study.sheet.to_dict()


@pytest.mark.parametrize("flags", ["--design ~patient+group", "--covariates patient --independent"])
def test_numbered_people_are_no_quantity(study, skdeconv, result, flags):
    p_values = []
    for spelling in ("{}", "P{}"):
        people = [spelling.format(i % 15) for i in range(30)]
        study.sheet.assign(patient=people).rename_axis("sample").to_csv("samples.csv")
        assert not skdeconv(f"{RUN} {flags} --overwrite")
        p_values.append(result("composition").p_value)
    assert_allclose(*p_values, rtol=1e-5)


def test_numbered_categories_of_an_h5ad_are_no_quantity(study, skdeconv, result):
    obs = study.sheet.assign(dose=pd.Categorical([0, 1, 2] * 10))
    ad.AnnData(study.cohort.expression, obs).write_h5ad("bulk.h5ad")
    assert not skdeconv("run bulk.h5ad --fractions measured.csv --design ~dose")
    assert set(result("composition").contrast) == {"1 vs 0", "2 vs 0"}


def test_samples_of_one_mouse_are_repeats_and_a_wrong_guess_says_how_to_undo_it(study, skdeconv, result):
    study.sheet.assign(mouse=[*range(15)] * 2).rename_axis("sample").to_csv("samples.csv")
    assert not skdeconv(RUN)
    assert set(result("composition").test) == {"signed-rank"}
    study.sheet.assign(mouse=study.sheet.group).rename_axis("sample").to_csv("samples.csv")
    assert "--independent. Too few samples" in skdeconv(f"{RUN} --overwrite")


@pytest.mark.parametrize("command", ["learn-basis --out own.h5ad", "run bulk.csv"])
def test_a_basis_with_one_persons_profile_is_announced_when_it_is_written(study, capsys, command):
    livers = study.labels.index[study.labels == "liver"]
    study.labels.drop(livers[1:]).rename_axis("sample").to_csv("types.csv")
    assert main(f"{command} --reference sorted.csv --reference-samples types.csv".split()) == 0
    assert "profiles of 'liver' each come from one" in capsys.readouterr().err

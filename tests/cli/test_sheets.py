"""What the command takes from a sample sheet, and what it keeps of it."""

from pathlib import Path

import anndata as ad
import pytest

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


@pytest.mark.parametrize("command", ["learn-basis --out own.h5ad", "run bulk.csv"])
def test_a_basis_with_one_persons_profile_is_announced_when_it_is_written(study, capsys, command):
    livers = study.labels.index[study.labels == "liver"]
    study.labels.drop(livers[1:]).rename_axis("sample").to_csv("types.csv")
    assert main(f"{command} --reference sorted.csv --reference-samples types.csv".split()) == 0
    assert "profiles of 'liver' each come from one" in capsys.readouterr().err

import os
import shutil
from pathlib import Path

import anndata as ad
import openpyxl
import pytest

SAMPLES = {"S001": "=1+1", "S002": "<img src=x onerror=alert(1)>", "S003": "007", "S004": "{=2+2}"}
TYPES = {"liver": "@SUM(A1)", "brain": "<script>alert(2)</script>", "lung": "NK/T $x$"}
GROUPS = {"case": "<b>+ve</b>", "control": "-ve"}


@pytest.fixture
def awkward(study, skdeconv):
    gene = study.cohort.changes.gene[0]
    genes = {gene: "MARCH1"}
    study.cohort.expression.rename(index=SAMPLES, columns=genes).T.rename_axis("gene").to_csv("bulk.csv")
    study.sheet.rename(index=SAMPLES).replace(GROUPS).rename_axis("sample").to_csv("samples.csv")
    study.profiles.rename(index=genes, columns=TYPES).rename_axis("gene").to_csv("signature.csv")
    assert not skdeconv("run bulk.csv --signature signature.csv --samples samples.csv --control=-ve")


def test_in_tables(awkward, result):
    workbook = openpyxl.load_workbook("results/results.xlsx")
    cells = [cell for sheet in workbook for row in sheet for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert {*SAMPLES.values(), *TYPES.values(), "MARCH1"} <= {cell.value for cell in cells}

    fractions = result("fractions", index_col=0)
    assert (fractions.index[0], fractions.columns[0]) == ("'=1+1", "'@SUM(A1)")
    assert set(result("composition").control) == {"'-ve"}
    assert ad.read_h5ad("results/results.h5ad").obs_names[:4].tolist() == list(SAMPLES.values())


def test_in_a_browser(awkward):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    report, events = Path("results/report.html").resolve().as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for event in ("dialog", "pageerror", "console"):
            page.on(event, lambda seen: events.append(seen))
        page.on("request", lambda request: request.url == report or events.append(request.url))
        page.set_viewport_size({"width": 400, "height": 800})
        page.goto(report)
        page.get_by_text("Each sample's fractions").click()
        text, headings = page.inner_text("body"), page.locator("h2").all_inner_texts()
        widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
        assert page.locator("script, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert not events
    assert len(widths) == 4
    assert min(widths) > 300
    assert all(name in text for name in [*SAMPLES.values(), *TYPES.values(), *GROUPS.values()])
    assert (headings[0], *headings[-2:]) == ("Summary", "Fit quality and warnings", "Methods")
    assert "The random seed was 0" in text

from pathlib import Path

import anndata as ad
import pytest
from numpy.testing import assert_allclose

from skdeconv.modules import rank_modules

LINE = "rank-modules modules.gmt --reference sorted.csv --reference-samples types.csv"


@pytest.fixture
def modules(study):
    order = (study.profiles.liver / study.profiles.max(axis=1).where(lambda top: top > 0)).sort_values().index
    specific = (study.profiles.liver / study.profiles[["brain", "lung"]].max(axis=1)).nlargest(20).index
    modules = {
        "sharp": list(specific),
        "diluted": [*specific[:15], *order[150:160]],
        "<i>wrong": list(order[:20]),
    }
    Path("modules.gmt").write_text(
        "".join("\t".join([name, "", *genes]) + "\n" for name, genes in modules.items())
    )
    Path("targets.csv").write_text("module,cell type\n" + "".join(f"{name},liver\n" for name in modules))
    return modules


def test_the_ranking_is_the_librarys(study, modules, skdeconv, result):
    assert not skdeconv(f"{LINE} --targets targets.csv")
    ranking = result("ranking", index_col=0)
    expected = rank_modules(modules, {"sorted": (study.reference, study.labels)}, "liver")
    assert ranking.index.tolist() == list(modules)
    assert ranking.excluded.notna().tolist() == [False, False, True]
    assert_allclose(ranking.mdi, expected.mdi_[ranking.index], rtol=1e-6)
    assert_allclose(ad.read_h5ad("results/results.h5ad").var.mdi[ranking.index], ranking.mdi, rtol=1e-6)
    assert result("jaccard", index_col=0).diluted["sharp"] == 0.5
    assert "&lt;i&gt;wrong" in Path("results/report.html").read_text(encoding="utf-8")


def test_states_are_merged_and_targets_are_found(study, modules, skdeconv, result):
    study.labels.mask(study.labels.index == "lung 1").rename_axis("sample").to_csv("types.csv")
    assert not skdeconv(f"{LINE} --states other brain lung")
    assert result("ranking", index_col=0).cell_type["sharp"] == "liver"
    with pytest.raises(SystemExit):
        skdeconv(f"{LINE} --states other --overwrite")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("sharp,liver\nsharp,lung", "several cell types for 'sharp'"),
        ("sharp,hepatocyte", "with --states"),
        ("blunt,liver", "No column has any of 'sharp'"),
    ],
)
def test_bad_targets_are_explained(modules, skdeconv, rows, message):
    Path("targets.csv").write_text(f"module,cell type\n{rows}\n")
    assert message in skdeconv(f"{LINE} --targets targets.csv")

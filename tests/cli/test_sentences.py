"""The report says which way a result points, and what could not be shown."""

import html
import re
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

from skdeconv.basis import load_basis
from skdeconv.datasets import make_cohort

LATE, DRUG = np.tile([0, 1], 15), np.repeat([0, 1], [14, 16])


@pytest.fixture
def report(study, skdeconv):
    """The report's text, given the share of the liver in each sample and more columns for the sheet."""

    def run(liver, flags, **columns):
        liver = pd.Series(liver + np.random.default_rng(0).uniform(0, 0.004, 30), study.sheet.index)
        rest = study.cohort.fractions[["brain", "lung"]]
        fractions = rest.mul((1 - liver) / rest.sum(axis=1), axis=0).assign(liver=liver)
        fractions.rename_axis("sample").to_csv("measured.csv")
        time, arm = np.where(LATE, "post", "pre"), np.where(DRUG, "drug", "placebo")
        study.sheet.assign(time=time, arm=arm, **columns).rename_axis("sample").to_csv("samples.csv")
        assert not skdeconv(f"run bulk.csv --fractions measured.csv --samples samples.csv {flags}")
        page = Path("results/report.html").read_text(encoding="utf-8")
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())

    return run


def test_a_smaller_fall_is_not_called_a_rise(report):
    text = report(0.5 - 0.3 * LATE + 0.2 * LATE * DRUG, "--design ~time*arm --control time=pre")
    assert "the change post vs pre is more positive in drug than in placebo" in text
    assert re.search(r"liver is up by (19\.|20\.)", text)
    assert "rises" not in text and "post, drug (n = " not in text


def test_each_contrast_of_a_nested_design_has_its_direction(report):
    text = report(0.3 + 0.2 * LATE * DRUG, "--design ~arm+arm:time --control time=pre")
    assert "higher in post than in pre at drug" in text and "higher in post than in pre at placebo" in text


@pytest.mark.parametrize(
    ("flags", "meaning", "unit"),
    [
        ("--design ~age", "rising with age", "Points per unit of age"),
        ("--design ~age*arm", "the slope along age is more positive in drug", "(drug vs placebo), in points"),
        (
            "--design ~age*arm --term arm",
            "higher in drug than in placebo at age = 0",
            "Difference, in points",
        ),
    ],
)
def test_a_design_with_a_quantity_is_not_always_a_slope(report, flags, meaning, unit):
    text = report(0.3, flags)
    assert meaning in text and unit in text


def test_an_adjusted_difference_is_not_backed_by_means_that_differ_the_other_way(report, study):
    ill = (study.sheet.group == "case").to_numpy()
    old = ill ^ (np.arange(30) % 5 == 0)
    text = report(0.5 + 0.1 * ill - 0.4 * old, "--covariates site", site=np.where(old, "a", "b"))
    assert re.search(r"liver is up by (9\.|10\.)", text)


def test_a_rank_test_points_the_way_of_the_ranks(report):
    text = report(np.array([0.05] * 15 + [0.02] * 14 + [0.9]), "")
    assert "liver is lower (in most samples, though the means are 8." in text


def test_six_pairs_are_too_few_for_the_adjusted_test_and_the_others_are_counted(report):
    people = [f"P{n % 15}" for n in range(30)]
    liver = np.linspace(0.2, 0.4, 15)[[*range(15)] * 2] + 0.01 * np.repeat([0, 1], 15)
    text = report(liver, "--keep patient P0 P1 P2 P3 P4 P5", patient=people)
    assert "too few samples for the signed-rank test to show a difference in one type's share alone" in text
    assert "differs clearly" not in text
    assert "30 samples (control: 6; case: 6; not compared: 18)" in text


def test_the_farthest_outlier_leads_and_samples_without_a_group_are_none(report):
    liver = np.full(30, 0.1)
    liver[[0, 20, 29]] = 0.4, 0.6, 0.9
    text = report(liver, "--keep used yes", used=["yes"] * 29 + ["no"])
    assert re.search(r"in composition: S021 \(liver 60%, usually 10%\) and S001 \([^)]*\)\.", text)


def test_cells_that_are_in_no_sample_are_not_said_to_differ(study, skdeconv, result):
    blood = load_basis("blood")
    per_cell = blood.profiles[blood.types] * blood.rna_per_cell
    per_cell *= np.random.default_rng(0).lognormal(0, 0.15, per_cell.shape)
    cohort = make_cohort(per_cell, n_per_group=30, n_changed=0, shift=0.6)
    ad.AnnData(cohort.expression, cohort.groups.to_frame()).write_h5ad("blood.h5ad")
    assert not skdeconv("run blood.h5ad --group group")
    summary = re.search("Do cell numbers explain it.*", Path("results/report.html").read_text("utf-8"))[0]
    assert "Neutrophil is higher" in summary and " RNA is " not in summary

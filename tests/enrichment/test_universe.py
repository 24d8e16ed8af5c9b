"""Which genes a list is compared with, and the list of the unresolved genes."""

import pandas as pd
import pytest

from skdeconv import CellTypeSpecificDE
from skdeconv.datasets import make_cohort, make_profiles
from skdeconv.enrichment import check_gene_sets, list_overlap, over_representation
from skdeconv.exceptions import GeneError, InputError

PROFILES = make_profiles(["Neutrophil", "CD4 T", "B"], n_genes=400)
COHORT = make_cohort(PROFILES, changed=["CD4 T"], n_changed=30)
UNKNOWN = [f"new{i}" for i in range(20)]
SETS = {"induced": COHORT.changes.query("log2_fold_change > 0").gene, "unknown": UNKNOWN}


@pytest.fixture(scope="module")
def de():
    """Twenty genes that the basis lacks are doubled in every type."""
    extra = make_cohort(PROFILES * 0 + 100, changed=[], random_state=1).expression.iloc[:, :20]
    extra = extra.mul(1 + (COHORT.groups == "case"), axis=0).set_axis(UNKNOWN, axis=1)
    X = COHORT.expression.join(extra)
    return CellTypeSpecificDE(basis=PROFILES).fit(X, COHORT.groups, proportions=COHORT.fractions)


def test_the_unresolved_genes_are_a_list_of_their_own(de):
    found = over_representation(de, SETS).query("fdr <= 0.01")
    assert set(zip(found.cell_type, found.gene_set, strict=True)) == {
        ("CD4 T", "induced"),
        ("unresolved", "unknown"),
    }
    alone = over_representation(de.genes_.query("verdict == 'unresolved'"), SETS).iloc[0]
    assert alone.p_value == found.set_index("cell_type").p_value["unresolved"]


@pytest.mark.parametrize("rows", ["fdr <= 0.1", "fdr <= 0.8", "fdr <= 0.1 or effect > 0"])
def test_a_filtered_table_keeps_its_universe(de, rows):
    whole = over_representation(de.results_, SETS)
    pd.testing.assert_frame_equal(over_representation(de.results_.query(rows), SETS), whole)
    pd.testing.assert_frame_equal(list_overlap(de.results_.query(rows)), list_overlap(de.results_))
    assert (whole.n_tested == 420).all()


def test_a_filtered_table_from_a_file_needs_its_universe(de, tmp_path):
    de.results_.query("fdr <= 0.3").to_csv(tmp_path / "some.csv")
    saved = pd.read_csv(tmp_path / "some.csv")
    with pytest.raises(InputError, match=r"look filtered.*universe="):
        over_representation(saved, SETS)
    found = over_representation(saved, SETS, universe=de.genes_.gene)
    assert found.p_value.tolist() == over_representation(de.results_, SETS).p_value.tolist()


def test_sets_match_any_kind_of_human_gene_id():
    check_gene_sets(
        {"B cells": ["MS4A1", "CD19", "CD79A"]}, ["ENSG00000156738", "ENSG00000177455"], min_size=2
    )
    with pytest.raises(GeneError, match="one kind of gene id"):
        check_gene_sets(SETS, ["1007_s_at"])

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skdeconv import CellTypeSpecificDE
from skdeconv.enrichment import over_representation

GENES = [f"G{i}" for i in range(60)]
RESULTS = pd.DataFrame(
    {
        "gene": GENES,
        "cell_type": "B",
        "statistic": np.linspace(5, -5, 60),
        "fdr": [0.01] * 10 + [0.8] * 44 + [0.1] * 6,
    }
)
SETS = {"top": GENES[2:12], "bottom": GENES[50:], "middle": GENES[20:40]}


@given(st.sets(st.integers(0, 79), min_size=25))
def test_is_fishers_one_sided_test_among_the_tested_genes(members):
    row = over_representation(RESULTS, {"set": [f"G{i}" for i in members]}).query("direction == 'up'").iloc[0]
    hits, size = sum(i < 10 for i in members), sum(i < 60 for i in members)
    cells = [[hits, size - hits], [10 - hits, 50 - size + hits]]
    assert row.p_value == pytest.approx(stats.fisher_exact(cells, alternative="greater").pvalue)
    assert row.fold_enrichment == pytest.approx(hits / 10 / (size / 60))
    assert row.genes == ";".join(f"G{i}" for i in sorted(members) if i < 10)


def test_all_tests_are_adjusted_together():
    table = over_representation(pd.concat([RESULTS, RESULTS.assign(cell_type="NK")]), SETS)
    assert len(table) == 12
    np.testing.assert_allclose(table.fdr, stats.false_discovery_control(table.p_value))
    assert set(zip(table.direction[:4], table.gene_set[:4], strict=True)) == {
        ("up", "top"),
        ("down", "bottom"),
    }


def test_each_analysis_has_its_own_universe():
    results = pd.concat([RESULTS.assign(time=0), RESULTS[:30].assign(time=1)])
    table = over_representation(results, SETS).query("gene_set == 'middle' and direction == 'up'")
    assert table.set_index("time").sort_index()[["n_tested", "set_size"]].values.tolist() == [
        [60, 20],
        [30, 10],
    ]


def test_genes_that_could_not_be_called_are_not_in_the_universe():
    results = RESULTS.assign(effect=1.0, se=1.0)
    results.loc[20:24, ["effect", "se"]] = 0
    results.loc[25:29, "fdr"] = np.nan
    assert set(over_representation(results, SETS).n_tested) == {50}


def test_order_repeats_and_letter_case_change_nothing():
    sets = {name: [gene.lower() for gene in genes] + genes for name, genes in reversed(SETS.items())}
    pd.testing.assert_frame_equal(
        over_representation(RESULTS[::-1], sets), over_representation(RESULTS, SETS)
    )


def test_integer_ids_match_their_text():
    table = over_representation(RESULTS.assign(gene=range(100, 160)), {"top": map(str, range(100, 106))})
    assert table.overlap[0] == 6


def test_size_limits_count_tested_genes():
    sets = SETS | {"mostly elsewhere": ["G1", *"abcdefgh"]}
    assert set(over_representation(RESULTS, sets, max_size=10).gene_set) == {"top", "bottom"}


def test_no_calls_give_an_empty_table_with_the_same_columns():
    table = over_representation(RESULTS, SETS, fdr=0.001)
    assert table.empty
    assert list(table) == list(over_representation(RESULTS, SETS))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"results": RESULTS[:10]}, ValueError, "unfiltered"),
        ({"results": RESULTS.drop(columns="fdr")}, ValueError, "lack the columns 'fdr'"),
        ({"results": pd.concat([RESULTS] * 2)}, ValueError, "several rows"),
        ({"results": CellTypeSpecificDE()}, TypeError, "Fit it first"),
        ({"gene_sets": "sets.gmt"}, TypeError, "read_gene_sets"),
        ({"gene_sets": {"one": "G1"}}, TypeError, "list of genes"),
        ({"gene_sets": {"entrez": range(50)}}, ValueError, "one kind of gene id"),
        ({"gene_sets": {}}, ValueError, "No gene set"),
        ({"fdr": 10}, ValueError, "0.1 for 10%"),
        ({"min_size": 9, "max_size": 3}, ValueError, "at most max_size"),
    ],
)
def test_bad_input_is_refused(changes, error, message):
    with pytest.raises(error, match=message):
        over_representation(**{"results": RESULTS, "gene_sets": SETS} | changes)

import numpy as np
import pandas as pd
import pytest

from skdeconv.enrichment import median_enrichment, over_representation, tissue_sets

GENES = [f"G{i}" for i in range(500)]
MATRIX = pd.DataFrame({"spleen": np.arange(500.0)[::-1], "liver": np.arange(500.0) - 4}, GENES)
RESULTS = pd.DataFrame({"gene": GENES, "cell_type": "B", "statistic": 2.0, "fdr": [0.01] * 5 + [0.9] * 495})


def test_one_threshold_keeps_the_top_hundredth_of_the_matrix():
    assert tissue_sets(MATRIX) == {"spleen": GENES[:7], "liver": GENES[:-4:-1]}


def test_a_list_is_enriched_in_its_own_tissue():
    table = over_representation(RESULTS, tissue_sets(MATRIX), min_size=1)
    assert table.gene_set[table.fdr < 0.05].tolist() == ["spleen"]


def test_median_uses_the_called_genes_that_have_a_score():
    matrix = MATRIX.drop("G0")
    matrix.loc["G1", "liver"] = np.nan
    table = median_enrichment(RESULTS, matrix)
    assert table[["tissue", "n_genes", "median_enrichment"]].values.tolist() == [
        ["spleen", 4, 496.5],
        ["liver", 3, -1],
    ]


def test_a_repeated_gene_counts_once():
    assert tissue_sets(pd.concat([MATRIX, MATRIX - 1])) == tissue_sets(MATRIX)


def test_no_calls_give_an_empty_table():
    assert median_enrichment(RESULTS, MATRIX, fdr=0.001).empty


@pytest.mark.parametrize(
    ("matrix", "error", "message"),
    [
        (MATRIX.T, ValueError, "transpose"),
        (MATRIX.reset_index(), ValueError, "not scores"),
        (MATRIX[["liver", "liver"]], ValueError, "several columns"),
        (MATRIX.add_prefix("probe", axis=0), ValueError, "same kind of gene id"),
        (MATRIX.to_numpy(), TypeError, "must be a DataFrame"),
    ],
)
def test_a_bad_matrix_is_refused(matrix, error, message):
    with pytest.raises(error, match=message):
        median_enrichment(RESULTS, matrix)


def test_a_quantile_is_not_taken_for_a_percentile():
    with pytest.raises(ValueError, match="such as 99"):
        tissue_sets(MATRIX, percentile=0.99)

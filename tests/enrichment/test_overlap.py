import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skdeconv.enrichment import list_overlap

R = json.loads((Path(__file__).parents[1] / "r" / "downstream.json").read_text())["chi_square"]


def results(cell_type, called, statistic=3.0):
    fdr = np.where(called, 0.01, 0.9)
    return pd.DataFrame({"gene": range(len(fdr)), "cell_type": cell_type, "statistic": statistic, "fdr": fdr})


@pytest.mark.parametrize(("r", "chosen"), list(zip(R, ["p_chi2", "p_fisher", "p_chi2"], strict=True)))
def test_is_rs_chi_square_or_exact_where_counts_are_small(r, chosen):
    a, b = np.repeat([1, 1, 0, 0], r["cells"]), np.repeat([1, 0, 1, 0], r["cells"])
    row = list_overlap(pd.concat([results("B", a), results("NK", b)])).iloc[0]
    assert (row.overlap, row.expected) == (r["cells"][0], a.sum() * b.sum() / 1000)
    assert [row.chi2, row.p_chi2, row.p_value] == pytest.approx([r["chi2"], r["p_chi2"], r[chosen]], rel=1e-8)


def test_lists_are_compared_on_the_genes_tested_in_both():
    called = np.arange(100) % 5 == 0
    row = list_overlap(pd.concat([results("B", called), results("NK", called)[:50]])).iloc[0]
    assert (row.n_tested, row.size_a, row.jaccard) == (50, 10, 1)


def test_pairs_span_times_and_directions_but_not_one_analysis():
    one = results("B", np.arange(40) < 10, [3, -3] * 20)
    table = list_overlap(pd.concat([one.assign(time=0), one.assign(time=7)]))
    assert table[["time_a", "time_b"]].values.tolist() == [[0, 7]] * 4
    assert table.overlap.tolist() == [5, 0, 0, 5]


def test_lists_without_a_shared_universe_have_no_test():
    called = np.arange(20) % 2
    assert list_overlap(pd.concat([results("B", called)[:10], results("NK", called)[10:]])).fdr.isna().all()


def test_one_list_gives_an_empty_table():
    assert list_overlap(results("B", [1, 0, 0])).empty

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skdeconv._expression import Expression
from skdeconv.preprocessing import QuantileNormalizer, collapse_probes, unlog

R = Path(__file__).parent / "r"


@pytest.fixture
def counts():
    values = np.random.default_rng(0).negative_binomial(0.5, 0.005, (10, 40))
    return pd.DataFrame(values, dtype=float).add_prefix("g").rename(index="s{}".format)


def test_unlog_restores_zeros_in_every_container(counts, contain):
    logged = contain(np.log2(counts + 1))
    if isinstance(logged, ad.AnnData) and "log1p" in logged.uns:
        logged = contain(counts)
        restored = unlog(logged, np.e)
    else:
        restored = unlog(logged)
    assert type(restored) is type(logged)
    assert_allclose(Expression(restored).dense(), counts, atol=1e-9)


def test_unlog_takes_intensities_and_negative_logs_without_an_offset(counts):
    intensities = counts + np.random.default_rng(0).uniform(0.1, 1, counts.shape)
    assert_allclose(unlog(np.log10(intensities), 10), intensities)


def test_unlog_takes_a_given_offset(counts):
    assert_allclose(unlog(np.log2(counts + 0.3).round(4), offset=0.3), counts, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X: unlog(X), "already linear"),
        (lambda X: unlog(X, base=1), "greater than 1"),
        (lambda X: unlog(np.log2(X + 0.1), offset=1), "not the offset"),
        (lambda X: unlog(ad.AnnData(np.log1p(X * 0.37), uns={"log1p": {}})), "declares a log"),
    ],
)
def test_unlog_refuses(counts, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(counts)


def test_quantiles_agree_with_limma_on_ties_and_gaps():
    given, limma = (pd.read_csv(R / f"quantiles_{name}.csv") for name in ("input", "limma"))
    assert_allclose(QuantileNormalizer().fit_transform(given), limma)


@given(st.integers(0, 1000))
def test_a_sample_is_normalised_alone_and_by_gene_name(seed):
    rng = np.random.default_rng(seed)
    train, new = (pd.DataFrame(rng.lognormal(5, 2, (4, 15))).add_prefix("g") for _ in range(2))
    normalizer = QuantileNormalizer().fit(train)
    alone = normalizer.transform(new.iloc[:1, ::-1].assign(extra=1))
    pd.testing.assert_frame_equal(alone, normalizer.transform(new)[:1])
    assert_allclose(np.sort(alone.iloc[0]), np.sort(train).mean(axis=0))


@pytest.mark.parametrize(("method", "merged"), [("max", 30), ("mean", 20), ("sum", 40)])
def test_probes_collapse_and_ambiguous_ones_go(method, merged):
    probes = pd.DataFrame([[10, 30, 5, 6, 7, 8, np.nan]], columns=list("abcdefg"))
    genes = pd.Series(["X", "X", "Y /// Z", "Y", "Z", None, "W", "V"], list("abcddegh"))
    expected = pd.DataFrame({"W": [np.nan], "X": [float(merged)]})
    collapsed = collapse_probes(probes, genes, method=method)
    pd.testing.assert_frame_equal(collapsed, expected, check_column_type=False)


def test_a_mapping_for_other_probes_is_refused(counts):
    with pytest.raises(ValueError, match=r"'1007_s_at'.*'g0'"):
        collapse_probes(counts, {"1007_s_at": "DDR1"})


@pytest.mark.parametrize(
    ("ids", "values", "merged"),
    [
        ("ENST0000000000{}", [10.5, 30.5], 41),
        ("{}_at", [10, 30], 30),
        ("93{}", [10, 30], 40),
        ("789650{}", [10.5, 30.5], 30.5),
    ],
)
def test_by_default_transcripts_and_counts_are_added_up_and_probes_are_not(ids, values, merged):
    names = [ids.format(1), ids.format(2)]
    assert collapse_probes(pd.DataFrame([values], columns=names), dict.fromkeys(names, "X"))["X"][0] == merged

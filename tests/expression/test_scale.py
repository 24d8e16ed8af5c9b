import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skdeconv._expression import Expression, unlog

rng = np.random.default_rng(0)
LINEAR = pd.DataFrame(rng.lognormal(3, 2, (100, 400))).add_prefix("g").rename(index="s{}".format)


@pytest.mark.parametrize("log", [np.log2, np.log, np.log10])
def test_logged_values_are_refused_unless_overruled(log):
    with pytest.raises(ValueError, match=r"looks logged.*unlog"):
        Expression(log(LINEAR + 1))
    assert Expression(log(LINEAR + 1), check_scale=False).shape == LINEAR.shape


def test_a_log_that_anndata_does_not_declare_is_refused():
    with pytest.raises(ValueError, match="looks logged"):
        Expression(ad.AnnData(sparse.csr_matrix(np.log1p(LINEAR))))


def test_a_logged_study_among_linear_ones_is_refused():
    with pytest.raises(ValueError, match="such as 's90', look logged"):
        Expression(pd.concat([LINEAR[:90], np.log2(LINEAR[90:] + 1)]))


@pytest.mark.parametrize(
    "values",
    [
        rng.poisson(0.5, (10, 400)),
        LINEAR.div(LINEAR.sum(axis=1), axis=0),
        LINEAR.div(LINEAR.sum(axis=1), axis=0) * 100,
        LINEAR / LINEAR.to_numpy().max() * 15,
    ],
    ids=["small counts", "shares", "percentages", "rescaled"],
)
def test_small_linear_values_are_accepted(values):
    np.testing.assert_array_equal(Expression(values).dense(), values)


def test_a_stale_log1p_note_is_refused():
    with pytest.raises(ValueError, match="stale"):
        Expression(ad.AnnData(LINEAR.round(), uns={"log1p": {"base": None}}))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_seurats_log_is_refused_despite_its_long_tail_and_its_base_is_named(container):
    values = np.random.default_rng(1).lognormal(0, 3, (4, 20_000))
    logged = container(np.log1p(1e4 * values / values.sum(axis=1, keepdims=True)))
    with pytest.raises(ValueError, match=r"looks logged.*base=numpy\.e"):
        Expression(logged)
    with pytest.raises(ValueError, match="base e, not 2"):
        unlog(logged, base=2)
    np.testing.assert_allclose(Expression(unlog(logged, base=np.e)).dense().sum(axis=1), 1e4)


def test_base_10_is_refused_for_logs_to_base_2():
    with pytest.raises(ValueError, match="Check the base"):
        unlog(np.log2(LINEAR + 1), base=10)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_scanpys_log_of_logged_arrays_is_refused(container):
    with pytest.raises(ValueError, match="logged twice"):
        Expression(ad.AnnData(container(np.log1p(np.log2(LINEAR + 1))), uns={"log1p": {}}))


def test_raw_is_refused_with_the_remedy():
    adata = ad.AnnData(LINEAR)
    adata.raw = adata.copy()
    with pytest.raises(TypeError, match="to_adata"):
        Expression(adata.raw)


def test_a_declared_base_is_respected():
    adata = ad.AnnData(np.log2(LINEAR + 1), uns={"log1p": {"base": 2}})
    np.testing.assert_allclose(Expression(adata).dense(), LINEAR)


@pytest.mark.parametrize(("value", "cause"), [(-1, "Negative"), (np.inf, "infinite")])
def test_one_impossible_value_is_found_wherever_it_is(value, cause):
    values = LINEAR.copy()
    values.iloc[77, 5] = value
    with pytest.raises(ValueError, match=cause):
        Expression(values).dense()


def test_every_real_data_set_is_told_from_its_log(shared):
    for folder in shared.table("index.tsv").index:
        if not folder.endswith(".h5ad"):
            values = shared.expression(folder)[:12]
            Expression(values)
            Expression(values.div(values.sum(axis=1), axis=0) * 100)
            with pytest.raises(ValueError, match="looks logged"):
                Expression(np.log2(values + 1))

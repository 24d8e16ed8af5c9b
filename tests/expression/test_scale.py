from functools import cache

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skdeconv._expression import Expression, unlog

rng = np.random.default_rng(0)
LINEAR = pd.DataFrame(rng.lognormal(3, 2, (100, 400))).add_prefix("g").rename(index="s{}".format)
CELLS = pd.DataFrame(rng.poisson(rng.lognormal(-3, 1.8, 2000).clip(max=8), (100, 2000)), dtype=float)
CELLS = CELLS.add_prefix("g").rename(index="c{}".format)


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


@pytest.mark.parametrize("check_scale", [True, False])
@pytest.mark.parametrize("values", [LINEAR, LINEAR.round(), CELLS], ids=["linear", "counts", "small counts"])
def test_a_log1p_note_is_not_applied_to_linear_values(values, check_scale):
    expression = Expression(ad.AnnData(values, uns={"log1p": {"base": None}}), check_scale=check_scale)
    assert expression.log_base is None
    np.testing.assert_array_equal(expression.dense(), values)


@pytest.mark.parametrize("values", [LINEAR.round(), LINEAR.div(LINEAR.sum(axis=1), axis=0) * 12345])
def test_the_base_that_the_values_show_overrules_the_note(values):
    adata = ad.AnnData(np.log2(values + 1), uns={"log1p": {"base": None}})
    np.testing.assert_allclose(Expression(adata).dense(), values, atol=1e-9)


@pytest.mark.parametrize("log", [np.log2, np.log, np.log10])
def test_stray_columns_do_not_hide_a_log(log):
    logged = log(LINEAR + 1).assign(age=np.linspace(18, 70, 100), reads=2e7, sex=1)
    with pytest.raises(ValueError, match=r"looks logged.*'age', 'reads'"):
        Expression(logged)
    with pytest.raises(ValueError, match="'age', 'reads'"):
        unlog(logged, 2)
    with pytest.raises(ValueError, match="'age', 'reads'"):
        Expression(ad.AnnData(logged, uns={"log1p": {"base": 2}}))


@pytest.mark.parametrize("note", [{}, {"log1p": {"base": None}}])
@pytest.mark.parametrize("values", [LINEAR, np.log1p(LINEAR), np.log1p(CELLS)], ids=["bulk", "logs", "cells"])
def test_values_scaled_without_centring_are_refused(values, note):
    scaled = (values / values.std()).dropna(axis=1).clip(upper=10)
    with pytest.raises(ValueError, match="scaled values"):
        Expression(ad.AnnData(scaled, uns=note))


def test_logs_of_counts_are_not_taken_for_scaled_values_when_their_spread_is_one():
    counts = np.random.default_rng(0).lognormal(4, 0.7, (60, 400)).round()
    logs = np.log2(counts + 1)
    with pytest.raises(ValueError, match="looks logged"):
        Expression(logs)
    np.testing.assert_allclose(Expression(ad.AnnData(logs, uns={"log1p": {"base": 2}})).dense(), counts)


@pytest.mark.parametrize("offset", [0.001, 0.25, 0.5, 1, 4])
def test_the_offset_of_logged_tpm_is_found(offset):
    counts = LINEAR.round()
    tpm = counts.div(counts.sum(axis=1), axis=0) * 1e6
    np.testing.assert_allclose(unlog(np.log2(tpm + offset)), tpm, atol=2e-3)


def test_the_offset_is_found_once_unexpressed_genes_are_removed(shared):
    tpm = shared.expression("cohorts/finotello")
    tpm = tpm.loc[:, tpm.min() > 0].iloc[:, ::2]
    np.testing.assert_allclose(unlog(np.log2(tpm + 1)), tpm)
    for folder in ("cohorts/kidney", "cohorts/sdy420", "references/iris", "references/hpca", "mixtures/rat"):
        intensities = shared.expression(folder)
        np.testing.assert_allclose(unlog(np.log2(intensities)), intensities, err_msg=folder)


def test_vooms_logs_have_no_offset():
    counts = LINEAR.round() * 1000
    cpm = (counts + 0.5).div(counts.sum(axis=1) + 1, axis=0) * 1e6
    np.testing.assert_allclose(unlog(np.log2(cpm)), cpm)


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
    for folder in shared.table("index.tsv").query("not unit.str.startswith('NOT LINEAR')").index:
        if not folder.endswith(".h5ad"):
            values = shared.expression(folder)[:12]
            shares = values.div(values.sum(axis=1), axis=0)
            for linear in (values, shares * 100, shares * 1e4):
                Expression(linear)
            for logged in (np.log2(values + 1), np.log1p(shares * 1e4), np.log2(values + 1).assign(age=50)):
                with pytest.raises(ValueError, match="looks logged"):
                    Expression(logged)


@pytest.mark.parametrize("folder", ["cohorts/newman", "references/blueprint", "tissues/islets"])
@pytest.mark.parametrize("step", [1, 2, 60])
@pytest.mark.parametrize(
    "others", [{}, {"age": 50}, {"age": 12}, {"age": 50, "BMI": 27, "weight": 80, "height": 170, "RIN": 8}]
)
def test_real_logs_are_refused_with_few_genes_and_clinical_columns(real_shares, folder, step, others):
    with pytest.raises(ValueError, match="looks logged"):
        Expression(np.log1p(1e4 * real_shares(folder).iloc[:, ::step]).assign(**others))


@pytest.fixture(scope="module")
def real_shares(shared):
    @cache
    def shares(folder):
        values = shared.expression(folder)[:12]
        return values.div(values.sum(axis=1), axis=0)

    return shares


def test_a_high_known_gene_is_no_stray_column():
    values = pd.DataFrame(np.random.default_rng(0).lognormal(-2.5, 1.6, (6, 300)).clip(max=12))
    values = values.add_prefix("g")
    Expression(values.assign(MALAT1=90.5))
    with pytest.raises(ValueError, match="looks logged"):
        Expression(values.assign(age=90.5))


@pytest.mark.parametrize("name", ["hao", "kang", "zheng"])
def test_any_genes_of_real_cells_are_linear_raw_or_normalised(shared, name):
    counts = ad.read_h5ad(shared.path / f"single_cell/{name}.h5ad").X
    depth = np.asarray(counts.sum(axis=1))
    by_level = np.argsort(np.asarray(counts.sum(axis=0)).ravel())
    for values in (counts, sparse.csr_matrix(counts.multiply(np.median(depth) / depth))):
        for genes in (by_level, by_level[-300:], by_level[-2000:-100], by_level[::20], by_level[-600::20]):
            Expression(values[:, genes])

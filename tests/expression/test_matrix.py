import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skdeconv._expression import Expression, _matrix, _storage


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    values = rng.lognormal(3, 2, (20, 30)) * (rng.random((20, 30)) < 0.6)
    values[3, 4] = np.nan
    return pd.DataFrame(values, [f"s{i}" for i in range(20)], [f"g{i}" for i in range(30)])


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(_storage, "BLOCK_VALUES", 50)


def test_every_container_gives_the_same_genes_and_nan_for_absent_ones(frame, contain):
    expression = Expression(contain(frame))
    assert_allclose(expression.dense(), frame)
    assert_allclose(expression.dense([4, -1, 0]), frame.reindex(columns=["g4", "absent", "g0"]))
    assert_allclose(expression.dense_rows([17, 3]), frame.iloc[[17, 3]])
    assert list(expression.samples) == list(frame.index)


def test_group_means_skip_unmeasured_values_and_unlabelled_samples(frame, contain):
    codes = np.arange(20) % 4 - 1
    expected = frame.groupby(codes).mean().drop(index=-1)
    assert_allclose(Expression(contain(frame)).mean_by(codes), expected)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_duplicates_of_counts_are_added_up_and_unnamed_columns_go(convert, large, monkeypatch):
    monkeypatch.setattr(_matrix, "BLOCK_VALUES", 0 if large else 100)
    values = convert(np.array([[1, 5, 9, 0, 7], [4, 0, 2, 3, np.nan]]))
    adata = ad.AnnData(values, var=pd.DataFrame(index=["a", "b", "a ", "", "b"]))
    picked = Expression(adata).select([1, -1, 0], ["b", "x", "a"])
    assert_array_equal(picked.to_numpy(), [[12, np.nan, 10], [0, np.nan, 6]])
    assert list(Expression(adata).genes) == ["a", "b"]


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_intensities_give_their_largest_value_logs_are_undone_first_and_a_copy_counts_once():
    names = ["a", "a", "b"]
    assert Expression(pd.DataFrame([[10.5, 70.5, 3.5]], columns=names)).dense().tolist() == [[70.5, 3.5]]
    counts = pd.DataFrame([[10, 70, 0], [1, 2, 3]], columns=names)
    logged = ad.AnnData(np.log1p(counts), uns={"log1p": {}})
    for X in (logged, pd.concat([counts, counts["b"]], axis=1)):
        np.testing.assert_allclose(Expression(X).dense(), [[80, 0], [3, 3]])


def test_large_sparse_selections_stay_sparse_and_read_back(frame, monkeypatch):
    monkeypatch.setattr(_matrix, "BLOCK_VALUES", 10)
    picked = Expression(frame.astype(pd.SparseDtype(float, 0.0))).select([2, 4])
    assert Expression(picked).is_sparse
    assert_array_equal(Expression(picked).dense(), frame[["g2", "g4"]])


def test_arrays_give_arrays(frame):
    assert isinstance(Expression(frame.to_numpy()).select([1]), np.ndarray)
    assert sparse.issparse(Expression(sparse.coo_array(frame.to_numpy())).select([1]))


def test_dense_is_a_copy(frame):
    values = frame.to_numpy()
    assert not np.shares_memory(Expression(values).dense(), values)


def test_columns_numbered_from_zero_are_not_entrez_ids(frame):
    assert Expression(pd.DataFrame(frame.to_numpy())).genes is None
    assert Expression(frame.set_axis(range(1, 31), axis=1)).genes[0] == "1"


def test_nullable_numbers_are_read():
    frame = pd.DataFrame({"a": pd.array([1, None], dtype="Int64"), "b": np.array([2, 3], dtype=object)})
    assert_array_equal(Expression(frame).dense(), [[1, 2], [np.nan, 3]])


def test_text_columns_are_named(frame):
    with pytest.raises(ValueError, match="'tissue' do not hold numbers"):
        Expression(frame.assign(tissue="blood"))


def test_raw_is_never_used(frame):
    adata = ad.AnnData(frame)
    adata.raw = adata.copy()
    adata.X = None
    with pytest.raises(ValueError, match="no X"):
        Expression(adata)


def test_a_gene_is_measured_if_any_sample_has_it(frame, contain):
    frame["g1"] = np.nan
    frame.iloc[:-1, 2] = np.nan
    assert Expression(contain(frame)).measured([0, 1, 2, -1]).tolist() == [True, False, True, False]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_unsorted_sparse_matrix_is_read_right_and_left_as_it_is(dtype):
    rng = np.random.default_rng(0)
    counts, order = rng.geometric(0.01, (6, 300)), rng.permutation(300)
    parts = np.log1p(counts[:, order], dtype=dtype).ravel(), np.tile(order, 6), np.arange(7) * 300
    adata = ad.AnnData(sparse.csr_matrix(parts, copy=True), uns={"log1p": {}})
    assert_allclose(Expression(adata).mean_by([0] * 6)[0], counts.mean(axis=0), rtol=1e-5)
    assert_array_equal(adata.X.data, parts[0])
    assert_array_equal(adata.X.indices, parts[1])

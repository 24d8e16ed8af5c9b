import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from skdeconv._expression import Expression
from skdeconv.basis._reference import Reference
from skdeconv.datasets import make_profiles, make_reference

PROFILES = make_profiles(["a", "b", "c"], n_genes=200)
X, LABELS = make_reference(PROFILES, n_per_type=4, noise=0)


def basis(values, labels=LABELS, **options):
    return Reference(Expression(values), labels, **options).table


def assert_proportional(found, wanted, rtol=1e-9):
    found, wanted = np.asarray(found), np.asarray(wanted)
    np.testing.assert_allclose(found / found.sum(), wanted / wanted.sum(), rtol=rtol)


def test_a_normalised_reference_keeps_its_levels():
    profiles = PROFILES * [1, 1.4, 0.8]
    np.testing.assert_allclose(basis(*make_reference(profiles, noise=0)), profiles)


@given(st.integers(0, 999))
def test_depth_is_removed(seed):
    depth = np.random.default_rng(seed).lognormal(0, 1, len(X))
    assert_proportional(basis(X.mul(depth, axis=0)), PROFILES)


def test_raw_counts_are_levelled_even_if_depth_goes_with_type():
    counts = X.mul(LABELS.map({"a": 1000, "b": 1500, "c": 1200}), axis=0).round()
    assert_proportional(basis(counts), PROFILES, rtol=1e-4)


def test_single_profiles_far_apart_in_total_are_levelled():
    profiles = make_profiles(["a", "b", "c"], n_genes=5000)
    assert_proportional(basis((profiles * [1, 10, 0.3]).T, profiles.columns), profiles)


def test_a_few_genes_are_never_levelled():
    counts = pd.DataFrame([[90, 10], [30, 2], [1, 7]])
    np.testing.assert_array_equal(basis(counts, ["a", "a", "b"]), [[60, 1], [6, 7]])


def test_log_gives_the_mean_of_log2_values():
    values, labels = make_reference(PROFILES, noise=0.2)
    wanted = np.log2(values + 1).groupby(labels).mean().T
    np.testing.assert_allclose(np.log2(basis(values, labels, log=True) + 1), wanted)


def test_a_missing_value_is_not_a_lack_of_depth():
    values = X.mul(np.arange(1, 13), axis=0)
    values.iloc[0, np.argsort(-PROFILES.a.to_numpy())[:20]] = np.nan
    found = basis(values)
    np.testing.assert_allclose(found.sum(), found.a.sum(), rtol=0.02)
    np.testing.assert_allclose(found / found.sum(), PROFILES / 1e6, rtol=0.1)


def test_a_gene_that_a_type_never_measures_is_nan():
    values = X.copy()
    values.loc[LABELS == "b", X.columns[0]] = np.nan
    assert basis(values).isna().sum().tolist() == [0, 1, 0]


def test_unlabelled_and_empty_rows_are_left_out():
    values, labels = X.copy(), LABELS.copy()
    values.iloc[0], values.iloc[4], labels.iloc[4] = 0, X.iloc[8], None
    np.testing.assert_allclose(basis(values, labels), PROFILES)


@pytest.mark.parametrize("blank", ["", " "])
def test_a_blank_text_is_no_label(blank):
    assert list(basis(X, LABELS.replace("c", blank)).columns) == ["a", "b"]
    with pytest.raises(ValueError, match="donors has no value"):
        basis(X, donors=["ann", "bob", blank] * 4)


def test_labels_are_matched_by_name():
    pd.testing.assert_frame_equal(basis(X, LABELS[::-1]), basis(X))


def test_every_container_gives_one_basis(contain):
    uneven = X.mul(np.arange(1, 13), axis=0)
    np.testing.assert_allclose(basis(contain(uneven)), basis(uneven))


def test_cells_are_summed_before_they_are_levelled():
    rng, labels = np.random.default_rng(0), np.repeat(["a", "b", "c"], 1000)
    depth = rng.lognormal(5, 0.5, 3000) * np.repeat([1, 4, 1], 1000)
    cells = sparse.csr_matrix(rng.poisson(PROFILES[labels].T.to_numpy() / 1e6 * depth[:, None]))
    found = basis(ad.AnnData(cells), labels)
    assert np.abs(found / found.sum() - PROFILES.to_numpy() / 1e6).sum().max() < 0.05
    np.testing.assert_allclose(found.sum(), found.a.sum())


def test_a_donor_with_many_cells_does_not_dominate():
    usual, odd = PROFILES.a, PROFILES.c
    cells = pd.DataFrame([odd] * 2000 + [usual] * 200 + [PROFILES.b] * 10).reset_index(drop=True)
    labels, donors = np.repeat(["a", "b"], [2200, 10]), np.repeat([1, 2, 1], [2000, 200, 10])
    np.testing.assert_allclose(basis(cells, labels, donors=donors).a, (usual + odd) / 2, rtol=0.03)


def test_studies_with_other_platforms_genes_and_types_are_joined():
    platform = np.random.default_rng(0).lognormal(0, 1, 200)
    other = (X * platform * 1000)[LABELS != "c"].iloc[:, 20:]
    values = pd.concat([X, other], ignore_index=True)
    labels, studies = [*LABELS, *LABELS[other.index]], ["x"] * len(X) + ["y"] * len(other)

    def error(found):
        """Of the fold changes between a type that both studies have and one that is in the first only."""
        return np.abs(np.log(found.a / found.c) - np.log(PROFILES.a / PROFILES.c)).median()

    assert error(basis(values, labels, studies=studies)) < 0.03
    assert error(basis(values, labels)) > 0.2


def test_studies_weigh_the_same_whatever_their_size():
    second = make_reference(
        make_profiles(["a", "b", "c"], n_genes=200, random_state=1), n_per_type=1, noise=0
    )

    def joined(copies):
        values = pd.concat([X] * copies + [second[0]], ignore_index=True)
        return basis(values, [*LABELS] * copies + [*second[1]], studies=[0] * 12 * copies + [1] * 3)

    pd.testing.assert_frame_equal(joined(1), joined(5))


def test_studies_that_share_no_type_are_named():
    with pytest.warns(UserWarning, match="'x' share no cell type with 'y'"):
        basis(X, studies=np.where(LABELS == "c", "y", "x"))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (None, {}, "requires y"),
        ("cell_type", {}, "is the text"),
        (["a"] * 12, {}, "at least two cell types"),
        (np.linspace(0, 1, 12), {}, "continuous"),
        (np.ones((12, 3)), {}, "use WithReference"),
        (LABELS[1:], {}, "no entry for the samples 'a 1'"),
        (LABELS, {"donors": [None] + [1] * 11}, "donors has no value for 'a 1'"),
        (LABELS, {"studies": [1, 2]}, "studies has 2 entries"),
    ],
)
def test_bad_labels_are_refused(labels, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        basis(X, labels, **options)


def test_a_type_without_expression_is_refused():
    with pytest.raises(ValueError, match="'b' hold no expression"):
        basis(X.mul(LABELS != "b", axis=0))


def test_types_without_a_common_gene_are_refused():
    values = X.round()
    values.iloc[:4, :100] = values.iloc[4:, 100:] = np.nan
    with pytest.raises(ValueError, match="one kind of gene id"):
        basis(values)

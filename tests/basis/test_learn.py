import pickle
import warnings
from copy import deepcopy
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from simulated import mix
from sklearn.base import clone

from skdeconv import QPDeconvolver
from skdeconv.basis import as_basis, learn_basis, list_bases, load_basis
from skdeconv.basis._twins import warn_of_twins
from skdeconv.datasets import make_profiles, make_reference
from skdeconv.exceptions import DataWarning, InputError, ScaleError

PROFILES = make_profiles(["a", "b", "c", "d"], n_genes=1200)
X, LABELS = make_reference(PROFILES, n_per_type=4, noise=0.1)
BULK, TRUTH = mix(PROFILES, concentration=3)
BASIS = learn_basis(X, LABELS)


def fractions(basis, bulk=BULK):
    return QPDeconvolver(basis).fit_transform(bulk)


def test_it_keeps_all_genes_and_fits_a_few():
    assert_allclose(BASIS.profiles, X.groupby(LABELS).mean().T)
    assert 100 < len(BASIS.markers) < 400
    assert_allclose(fractions(BASIS), TRUTH, atol=0.01)


def test_a_deconvolver_learns_the_same_basis():
    assert_allclose(QPDeconvolver().fit(X, LABELS).predict(BULK), fractions(BASIS), atol=1e-9)


def test_every_container_gives_the_same_basis(contain):
    found = learn_basis(contain(X), LABELS)
    assert list(found.ranking.index) == list(BASIS.ranking.index)
    assert_allclose(found.profiles, BASIS.profiles)


@given(st.integers(0, 999))
def test_order_and_units_change_nothing(seed):
    shuffled = X.sample(frac=1, axis=1, random_state=seed).sample(frac=1, random_state=seed)
    assert_allclose(
        fractions(learn_basis(shuffled * 10.0 ** (seed % 7), LABELS)), fractions(BASIS), atol=1e-6
    )


def test_an_ordered_categorical_orders_the_types():
    labels = LABELS.astype(pd.CategoricalDtype(["d", "unused", "b", "a", "c"], ordered=True))
    assert list(learn_basis(X, labels).types) == ["d", "b", "a", "c"]


def test_n_markers_bounds_each_type():
    ranking = learn_basis(X, LABELS, n_markers=15, parents={}).ranking
    assert ranking[ranking.chosen].group.value_counts()[[0, 1, 2, 3]].tolist() == [15] * 4


def test_stray_reads_in_one_cell_make_no_marker():
    labels = np.repeat(["a", "b", "c", "d"], 10)
    values = pd.DataFrame(PROFILES[labels].T.to_numpy(), columns=PROFILES.index)
    values["steady"], values["stray"] = np.where(labels == "a", 5000.0, 0), np.eye(40)[0] * 50_000
    markers = learn_basis(values, labels).markers
    assert ("steady" in markers, "stray" in markers) == (True, False)


def test_the_background_of_arrays_is_taken_off():
    profiles = PROFILES.where(PROFILES.quantile(0.4) < PROFILES, 0)
    values, labels = make_reference(profiles, noise=0)
    assert_allclose(learn_basis(values + 300, labels, arrays=True).profiles, profiles, atol=1e-6)


def test_studies_teach_which_genes_to_distrust():
    fickle = BASIS.markers[::2]
    other = X.copy()
    other[fickle] *= np.exp(np.resize([2, -2], len(fickle)))
    pooled = learn_basis(pd.concat([X, other], ignore_index=True), [*LABELS] * 2, studies=[0] * 16 + [1] * 16)
    weights = pooled.ranking.weight[pooled.ranking.chosen]
    assert weights[weights.index.isin(fickle)].mean() < weights[~weights.index.isin(fickle)].mean() / 3
    assert (BASIS.directions.shape[1], pooled.directions.shape[1] > 0) == (0, True)


def test_a_compartment_is_fitted_but_not_counted():
    basis = learn_basis(X, LABELS, compartments="d")
    found = QPDeconvolver(basis).fit(BULK).deconvolve(BULK)
    cells = TRUTH.drop(columns="d")
    assert list(basis.types) == list(found.fractions) == list(found.lower) == ["a", "b", "c"]
    assert_allclose(found.fractions, cells.div(cells.sum(axis=1), axis=0), atol=0.015)
    assert_allclose(found.rna_shares, TRUTH, atol=0.01)


def test_a_sample_of_nothing_but_a_compartment_has_no_fractions():
    basis = learn_basis(X, LABELS, compartments=["d"])
    with pytest.warns(UserWarning, match="does not explain the samples 'd'"):
        assert fractions(basis, basis.profiles.T).a.isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"compartments": ["z"]}, "'z' must be among the labels"),
        ({"compartments": ["a", "b", "c"]}, "at least two cell types"),
        ({"foreign": ["Dragon"]}, "'Dragon' cannot be foreign.*Fibroblast"),
        ({"arrays": ["z"], "studies": ["x", "y"] * 8}, "'z' are not all among the studies"),
        ({"rna_per_cell": {"a": 1}}, "no value for 'b'"),
        ({"rna_per_cell": [1, 1, 1, -1]}, "positive"),
        ({"n_markers": 0}, "n_markers"),
        ({"n_markers": 2.5}, "n_markers"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        learn_basis(X, LABELS, **options)


@pytest.mark.parametrize("n_genes", [6, 50, 1200])
def test_twins_are_refused_at_any_size(n_genes):
    with pytest.raises(InputError, match="'a', 'twin' cannot be told apart"):
        learn_basis(*make_reference(PROFILES.assign(twin=PROFILES.a)[:n_genes], noise=0))


def test_one_type_under_two_labels_is_named_as_a_rule_and_distinct_types_never():
    with warnings.catch_warnings(record=True, action="always") as told:
        for seed in range(20):
            values, labels = make_reference(PROFILES.assign(twin=PROFILES.a), random_state=seed)
            warn_of_twins(values.to_numpy(), *pd.factorize(labels))
    assert len(told) >= 15
    assert all("replicates do: 'a', 'twin'. How" in str(warning.message) for warning in told)


def test_real_subtypes_are_not_taken_for_twins_but_halves_of_one_are(shared):
    cells, labels = shared.reference("linsley")
    with warnings.catch_warnings(action="error"):
        learn_basis(cells, labels)
    with pytest.warns(DataWarning, match="'B', 'B cell'"):
        learn_basis(
            cells, labels.mask((labels == "B") & (labels.groupby(labels).cumcount() % 2 == 1), "B cell")
        )


def test_true_and_false_serve_as_labels():
    assert QPDeconvolver().fit(X, LABELS == "a").predict(BULK)[True].corr(TRUTH.a) > 0.95


def test_logged_values_are_refused_unless_the_check_is_off():
    with pytest.raises(ScaleError, match="looks logged"):
        learn_basis(np.log2(X + 1), LABELS)
    assert learn_basis(np.log2(X + 1), LABELS, check_scale=False).profiles.max(axis=None) < 20


def test_a_basis_is_frozen():
    table = PROFILES.copy()
    basis = as_basis(table)
    table.iloc[0, 0] = 0
    assert basis.profiles.iloc[0, 0] == PROFILES.iloc[0, 0]
    with pytest.raises(FrozenInstanceError):
        basis.share = "cell"
    with pytest.raises(ValueError, match="read-only"):
        basis.profiles.to_numpy()[0, 0] = 0


def test_nothing_done_to_a_loaded_basis_reaches_the_next():
    first = load_basis("blood")
    first.parents.clear()
    first.rna_per_cell["B"] = first.ranking["weight"] = first.profiles["B"] = 0.0
    second = load_basis("blood")
    assert second.members("T") == ["CD4 T", "CD8 T"]
    assert min(second.rna_per_cell["B"], second.ranking.weight.min(), second.profiles.B.sum()) > 0


def test_clones_share_a_basis_and_pickles_copy_it():
    assert clone(QPDeconvolver(BASIS)).basis is deepcopy(BASIS) is as_basis(BASIS) is BASIS
    pd.testing.assert_frame_equal(fractions(pickle.loads(pickle.dumps(BASIS))), fractions(BASIS))


def test_names_of_several_parts_are_refused():
    table = PROFILES.set_axis(pd.MultiIndex.from_product([["blood"], PROFILES.columns]), axis=1)
    with pytest.raises(InputError, match=r"unlike \('blood', 'a'\)"):
        as_basis(table)
    for kind in (tuple, list):
        with pytest.raises(InputError, match="one text or number"):
            learn_basis(X, pd.Series([kind(["blood", label]) for label in LABELS], X.index))


def test_the_list_of_bases_has_each_type_of_each():
    table = list_bases()
    for name in table.index.unique("basis"):
        basis = load_basis(name)
        assert list(table.loc[name].index) == list(basis.types)
        assert basis.description and basis.sources
    assert table.r.isna().equals(table.cohorts == 0)

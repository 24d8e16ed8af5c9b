"""What passes from the selector to the deconvolver, and `deconvolve` on whatever holds them."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from containers import CONTAINERS
from numpy.testing import assert_allclose
from scipy import sparse
from simulated import mix
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skdeconv import BasisMatrixSelector, QPDeconvolver, WithReference
from skdeconv.basis import learn_basis
from skdeconv.datasets import make_cohort, make_profiles, make_reference
from skdeconv.deconvolution import _selection, deconvolve
from skdeconv.deconvolution._selection import GeneView
from skdeconv.exceptions import InputError, ScaleError

PROFILES = make_profiles(["a", "b", "c"], n_genes=600)
X, LABELS = make_reference(PROFILES, n_per_type=4)
BULK, TRUTH = mix(PROFILES, noise=0.1)
DONORS = {"basismatrixselector__donors": [0, 0, 0, 1] * 3}
UNNAMED = {
    "array": np.asarray,
    "csr": sparse.csr_array,
    "dask": lambda X: da.from_array(np.asarray(X), (5, -1)),
}


def selector(**options):
    return BasisMatrixSelector(**{"n_markers": 20, "cv": 2} | options)


def two_steps(memory=None, **options):
    return make_pipeline(selector(), QPDeconvolver(**options), memory=memory)


def values(output):
    return output.toarray() if sparse.issparse(output) else np.asarray(output, dtype=float)


@pytest.fixture(scope="module")
def expected():
    return two_steps().fit(X, LABELS, **DONORS).predict(BULK)


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(_selection, "_MOST_VALUES", 0)
        monkeypatch.setattr("skdeconv._expression._matrix.BLOCK_VALUES", 0)
    return request.param


def test_the_output_is_the_real_values_in_every_container(contain, size):
    fitted, reference = selector(), contain(X)
    at_once = fitted.fit_transform(reference, LABELS)
    assert list(at_once.columns) == list(fitted.get_feature_names_out())
    assert list(at_once.index) == list(X.index)
    assert at_once.attrs["basis"] is fitted.fitted_basis_
    assert isinstance(at_once, GeneView) == (size == "large" and not isinstance(reference, pd.DataFrame))
    assert_allclose(values(at_once), X[at_once.columns])
    assert_allclose(values(fitted.transform(reference)), values(at_once))


def test_donors_reach_the_fit_in_every_container(contain, size, expected):
    fitted = two_steps().fit(contain(X), LABELS, **DONORS)
    assert fitted[-1].fitted_basis_ is fitted[0].fitted_basis_
    assert_allclose(fitted.predict(contain(BULK)), expected, atol=1e-7)


@pytest.mark.parametrize("output", ["default", "pandas", "pandas everywhere"])
@pytest.mark.parametrize("kind", [*UNNAMED, "backed csr"])
def test_and_without_names_or_with_set_output(kind, output, size, expected, tmp_path_factory):
    convert = UNNAMED.get(kind, lambda X: CONTAINERS[kind](X, tmp_path_factory.mktemp("backed")))
    pipeline = two_steps().set_output(transform="pandas" if output == "pandas" else None)
    with config_context(transform_output="pandas" if "everywhere" in output else "default"):
        fitted = pipeline.fit(convert(X), LABELS.to_numpy(), **DONORS)
        assert fitted[-1].fitted_basis_ is fitted[0].fitted_basis_
        assert_allclose(fitted.predict(convert(BULK)), expected, atol=1e-7)
        assert output == "default" or isinstance(fitted[0].transform(convert(BULK)), pd.DataFrame)


@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray, sparse.csr_array])
def test_and_through_a_pipelines_cache_or_a_pickle(convert, expected, tmp_path):
    for _ in ("computed", "cached"):
        fitted = two_steps(memory=str(tmp_path)).fit(convert(X), LABELS.to_numpy(), **DONORS)
        assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(convert(BULK)), expected, atol=1e-7)


def test_a_view_has_absent_genes_and_merges_repeated_ones(monkeypatch):
    monkeypatch.setattr(_selection, "_MOST_VALUES", 0)
    fitted = selector().fit(X, LABELS)
    absent, repeated = fitted.basis_.index[:2]
    bulk = pd.concat([BULK.drop(columns=absent).iloc[:, ::-1], 2 * BULK[[repeated]]], axis=1)
    with pytest.warns(UserWarning, match="not unique"):
        adata = CONTAINERS["dask"](bulk, None)
    pd.testing.assert_frame_equal(
        fitted.transform(adata).to_df(), fitted.transform(bulk), check_index_type=False
    )


@pytest.mark.parametrize("prefilter", ["specificity", "contrast", None])
@pytest.mark.parametrize("method", ["robust", "linear", "log2"])
def test_the_selected_genes_are_the_fitted_ones(prefilter, method):
    fitted = make_pipeline(selector(prefilter=prefilter), QPDeconvolver(method=method)).fit(X, LABELS)
    chosen = fitted[0].basis_.index
    assert list(fitted[-1].markers_) == list(chosen)
    noise = pd.Series(np.random.default_rng(0).lognormal(0, 0.2, 600), BULK.columns)
    others, markers = noise.mask(noise.index.isin(chosen), 1), noise.where(noise.index.isin(chosen), 1)
    assert_allclose(fitted.predict(BULK * others), fitted.predict(BULK), atol=1e-9)
    assert (fitted.predict(BULK * markers) - fitted.predict(BULK)).abs().max(axis=None) > 1e-3


def test_alpha_bears_on_the_total_of_a_lineage_too():
    tree, totals = {"basismatrixselector__parents": {"a": "ab", "b": "ab"}}, []
    for alpha in (1, 0):
        fitted = make_pipeline(selector(alpha=alpha), QPDeconvolver()).fit(X, LABELS, **tree)
        totals.append(fitted.predict(BULK).c)
    assert (totals[0] - totals[1]).abs().max() > 1e-3


def test_the_last_step_and_the_saved_basis_give_the_pipelines_fractions(expected):
    fitted = two_steps().fit(X, LABELS, **DONORS)
    assert_allclose(fitted[-1].predict(BULK), expected, atol=1e-9)
    assert_allclose(QPDeconvolver(fitted[0].fitted_basis_).fit_transform(BULK), expected, atol=1e-9)


@pytest.mark.parametrize("method", ["robust", "linear", "log2"])
def test_compartments_and_studies_reach_every_method(method):
    fitted = two_steps(method=method).fit(X, LABELS, basismatrixselector__compartments=["c"])
    assert list(fitted.predict(BULK)) == ["a", "b"]
    fitted.fit(X, LABELS, basismatrixselector__studies=[0, 0, 0, 1] * 3)
    assert_allclose(fitted[-1].basis_, learn_basis(X, LABELS, studies=[0, 0, 0, 1] * 3).profiles)


def test_another_reference_or_other_labels_are_learned_from_afresh():
    frozen = make_pipeline(FrozenEstimator(selector().fit(X, LABELS)), QPDeconvolver())
    swapped = frozen.fit(X, LABELS.replace({"a": "b", "b": "a"})).predict(BULK)
    assert_allclose(swapped, TRUTH[["b", "a", "c"]], atol=0.05)
    other = make_reference(PROFILES[["b", "a", "c"]].set_axis(PROFILES.columns, axis=1), n_per_type=4)
    assert_allclose(frozen.fit(*other).predict(BULK), TRUTH[["b", "a", "c"]], atol=0.05)


def test_a_log_between_the_steps_is_refused():
    with pytest.raises(ScaleError, match="looks logged"):
        make_pipeline(selector(), FunctionTransformer(np.log1p), QPDeconvolver()).fit(X, LABELS)


def test_the_unexplained_share_is_refused_after_a_selector():
    with pytest.raises(InputError, match="needs all genes"):
        two_steps(unexplained=True).fit(X, LABELS)


def test_a_classifiers_labels_are_never_learned_as_cell_types():
    cohort = make_cohort(PROFILES, shift=1.5)
    for first in ([], [selector()]):
        with pytest.raises(InputError, match="Give it a basis"):
            make_pipeline(*first, QPDeconvolver(), LogisticRegression()).fit(cohort.expression, cohort.groups)
    with_basis = make_pipeline(QPDeconvolver(learn_basis(X, LABELS)), LogisticRegression())
    assert cross_val_score(with_basis, cohort.expression, cohort.groups, cv=2).mean() > 0.8


def bound():
    return WithReference(two_steps(), X, LABELS)


def searched():
    grid = {"estimator__basismatrixselector__alpha": [1.0]}
    return GridSearchCV(bound(), grid, cv=PredefinedSplit([0] * len(BULK))).fit(BULK, TRUTH)


WRAPPERS = {
    "bare": lambda: QPDeconvolver().fit(X, LABELS),
    "one step": lambda: make_pipeline(QPDeconvolver(PROFILES)).fit(BULK),
    "two steps": lambda: two_steps().fit(X, LABELS),
    "nested": lambda: make_pipeline("passthrough", two_steps()).fit(X, LABELS),
    "with reference": lambda: bound().fit(BULK),
    "search": searched,
    "frozen": lambda: FrozenEstimator(searched()),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_deconvolve_sees_through_every_wrapper(name):
    model = WRAPPERS[name]()
    found = deconvolve(model, BULK, level=0.5)
    pd.testing.assert_frame_equal(found.fractions, model.predict(BULK))
    bare = QPDeconvolver(found.basis).fit(BULK)
    pd.testing.assert_frame_equal(found.diagnostics, bare.diagnose(BULK))
    assert_allclose([found.lower, found.upper], bare.predict_interval(BULK, level=0.5), atol=1e-9)
    assert_allclose(found.rna_shares, TRUTH, atol=0.05)


@pytest.mark.parametrize("method", ["linear", "log2"])
def test_the_published_methods_have_diagnostics_but_no_intervals(method):
    model = QPDeconvolver(PROFILES, method=method).fit(BULK)
    found = deconvolve(model, BULK)
    assert_allclose(found.fractions, model.predict(BULK))
    assert found.diagnostics.explained.all()
    assert found.lower is found.upper is None


def test_deconvolve_refuses_other_models():
    with pytest.raises(NotFittedError):
        deconvolve(two_steps(), BULK)
    with pytest.raises(TypeError, match="not in a BasisMatrixSelector"):
        deconvolve(selector().fit(X, LABELS), BULK)

"""The rules that hold for every estimator."""

import pickle
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from containers import annotated
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdeconv import (
    BasisMatrixSelector,
    CellTypeExpression,
    CellTypeSpecificDE,
    MDIRanker,
    ModuleScorer,
    QPDeconvolver,
    RatioScorer,
    WithReference,
)
from skdeconv.basis import as_basis
from skdeconv.datasets import make_cohort, make_profiles, make_reference
from skdeconv.preprocessing import QuantileNormalizer

PROFILES = make_profiles(["B", "T", "NK"], n_genes=150)
REFERENCE, LABELS = make_reference(PROFILES, n_per_type=4)
COHORT = make_cohort(PROFILES, n_per_group=12, n_changed=10)
BULK = COHORT.expression
MODULES = {
    name: list(PROFILES.div(PROFILES.sum(axis=1), axis=0)[name].nlargest(8).index) for name in PROFILES
}
CALLS = pd.DataFrame({"gene": ["G0001", "G0002"], "cell_type": "B", "statistic": [3, -3], "fdr": 0.01})


def two_steps():
    return make_pipeline(BasisMatrixSelector(n_markers=10), QPDeconvolver())


# Each estimator with what it is fitted on.
CASES = {
    "selector": (BasisMatrixSelector(n_markers=10), REFERENCE, LABELS),
    "deconvolver": (QPDeconvolver(), REFERENCE, LABELS),
    "given basis": (QPDeconvolver(basis=PROFILES, method="linear"), BULK, COHORT.fractions),
    "pipeline": (two_steps(), REFERENCE, LABELS),
    "with reference": (WithReference(two_steps(), REFERENCE, LABELS), BULK, COHORT.fractions),
    "de": (CellTypeSpecificDE(QPDeconvolver(basis=PROFILES), control="control"), BULK, COHORT.groups),
    "own": (CellTypeExpression(PROFILES, "T"), BULK, None),
    "scorer": (ModuleScorer(MODULES), REFERENCE, LABELS),
    "ranker": (make_pipeline(ModuleScorer(MODULES), MDIRanker(n_bootstraps=100)), REFERENCE, LABELS),
    "normalizer": (QuantileNormalizer(), REFERENCE, None),
    "ratio": (RatioScorer(CALLS), BULK, COHORT.groups),
}


@pytest.fixture(params=CASES)
def case(request):
    estimator, X, y = CASES[request.param]
    return clone(estimator), X, y


def assert_same(result, expected):
    assert result.shape[1] > 0
    assert [list(labels) for labels in result.axes] == [list(labels) for labels in expected.axes]
    np.testing.assert_allclose(
        result.to_numpy(dtype=float), expected.to_numpy(dtype=float), rtol=1e-6, atol=1e-7
    )


@pytest.mark.parametrize("name", ["deconvolver", "pipeline", "de", "scorer", "ranker"])
def test_a_pipeline_scores_the_same_with_metadata_routing_on(name):
    estimator, X, y = CASES[name]
    pipe = make_pipeline(clone(estimator)).fit(X, y)
    expected = pipe.score(X, y)
    with config_context(enable_metadata_routing=True):
        assert pipe.score(X, y) == expected


class TwoTypes(BaseEstimator):
    """Fractions for any matrix, so that scikit-learn's checks can run."""

    def fit(self, X, y=None):
        return self

    def predict(self, X):
        n_samples = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return np.random.default_rng(0).dirichlet([3, 3], n_samples)


class AnyBasis(QPDeconvolver):
    """Makes up a basis for any matrix, whose first type gives most of every gene."""

    def fit(self, X, y=None):
        n_genes = X.shape[1] if hasattr(X, "shape") else np.asarray(X).shape[1]
        self.fitted_basis_ = replace(
            as_basis(PROFILES), profiles=pd.DataFrame({"B": [9.0] * n_genes, "T": 1.0})
        )
        return self

    def deconvolve(self, X, level=0.9):
        halves = np.full((len(TwoTypes().predict(X)), 2), 0.5)
        return SimpleNamespace(fractions=halves, basis=self.fitted_basis_)


def inapplicable_checks(estimator):
    if not isinstance(estimator, QPDeconvolver):
        return {}
    reason = "It wants one prediction for each sample, and a deconvolver gives one for each cell type."
    return dict.fromkeys(["check_estimator_sparse_array", "check_estimator_sparse_matrix"], reason)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        BasisMatrixSelector(),
        QPDeconvolver(strict=False),
        QPDeconvolver(method="linear", strict=False),
        QPDeconvolver(method="log2", strict=False),
        CellTypeSpecificDE(TwoTypes()),
        CellTypeSpecificDE(TwoTypes(), method="cssam", n_permutations=10),
        CellTypeExpression(cell_type="B", deconvolver=AnyBasis()),
        ModuleScorer({"first": [0], "pair": [0, 1]}),
        MDIRanker(),
        QuantileNormalizer(),
        RatioScorer(CALLS.assign(gene=[0, 1])),
    ],
    expected_failed_checks=inapplicable_checks,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_container_changes_nothing(case, contain):
    estimator, X, y = case
    expected = clone(estimator).fit(X, y).transform(BULK)
    assert_same(estimator.fit(contain(X), y).transform(contain(BULK)), expected)


def test_the_order_of_genes_and_labels_changes_nothing(case):
    estimator, X, y = case
    expected = clone(estimator).fit(X, y).transform(BULK)
    estimator.fit(X.iloc[:, ::-1], None if y is None else y[::-1])
    result = estimator.transform(BULK.sample(frac=1, axis=1, random_state=0).assign(extra=5.0))
    assert_same(result.sort_index(axis=1), expected.sort_index(axis=1))


def test_a_pickled_estimator_treats_a_sample_alone_as_among_others(case):
    estimator, X, y = case
    together = estimator.fit(X, y).transform(BULK)
    assert_same(pickle.loads(pickle.dumps(estimator)).transform(BULK[3:4]), together[3:4])


def test_input_is_not_changed_and_set_output_keeps_names(case):
    estimator, X, y = case
    training, bulk = annotated(X, X.to_numpy(copy=True)), annotated(BULK, BULK.to_numpy(copy=True))
    result = estimator.set_output(transform="pandas").fit(training, y).transform(bulk)
    assert list(result.index) == list(BULK.index)
    assert np.array_equal(training.X, X)
    assert np.array_equal(bulk.X, BULK)


def test_logged_values_are_refused(case):
    estimator, X, y = case
    with pytest.raises(ValueError, match="looks logged"):
        estimator.fit(X, y).transform(np.log2(BULK + 1))


def test_both_stages_run_from_a_grid_search_on_every_container(contain):
    model = WithReference(two_steps(), contain(REFERENCE), LABELS, merge={"T or NK": ["T", "NK"]})
    grid = {"estimator__basismatrixselector__alpha": [1, 0.2]}
    search = GridSearchCV(model, grid, cv=PredefinedSplit([0] * len(BULK)), error_score="raise")
    bulk = contain(BULK)
    search.fit(bulk, (1 - COHORT.fractions.B).to_frame("T or NK"))
    assert search.best_score_ > -0.05
    de = CellTypeSpecificDE(FrozenEstimator(search), control="control").fit(bulk, COHORT.groups)
    assert set(de.get_feature_names_out()) & set(COHORT.changes.gene)


def test_groups_are_never_learned_as_cell_types():
    with pytest.raises(ValueError, match="Pipeline"):
        make_pipeline(QPDeconvolver(), CellTypeSpecificDE()).fit(BULK, COHORT.groups)


def test_import_loads_no_plotting_and_compiles_nothing():
    program = """
import sys, numba.core.event
with numba.core.event.install_recorder("numba:compile") as recorder:
    import skdeconv
print(len(recorder.buffer), [name for name in ("matplotlib", "gseapy", "distributed") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "0 []"

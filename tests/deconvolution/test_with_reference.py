import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdeconv import BasisMatrixSelector, QPDeconvolver, WithReference
from skdeconv.datasets import make_cohort, make_profiles, make_reference
from skdeconv.preprocessing import QuantileNormalizer

PROFILES = make_profiles(["B", "CD4 T", "CD8 T"], n_genes=300)
REFERENCE, LABELS = make_reference(PROFILES, n_per_type=3)
COHORT = make_cohort(PROFILES, n_per_group=5, n_changed=1)
BULK, TRUTH = COHORT.expression.iloc[:, 30:], COHORT.fractions
MEASURED = pd.DataFrame({"T": TRUTH["CD4 T"] + TRUTH["CD8 T"]})
MERGE = {"T": ["CD4 T", "CD8 T"]}


def model(reference=REFERENCE, merge=MERGE, **options):
    pipeline = make_pipeline(BasisMatrixSelector(n_markers=10), QPDeconvolver())
    return WithReference(pipeline, reference, LABELS, merge=merge, **options)


def search(estimator, **options):
    grid = {"estimator__basismatrixselector__alpha": [1.0, 0.1]}
    return GridSearchCV(estimator, grid, cv=PredefinedSplit([0] * len(BULK)), **options)


class EqualShares(BaseEstimator):
    """scikit-learn's checks pass unnamed genes in many numbers, which no real basis could follow."""

    def fit(self, X, y):
        self.n_types_ = len(set(y))
        return self

    def predict(self, X):
        return np.full((len(check_array(X, ensure_all_finite=False)), self.n_types_), 1 / self.n_types_)


@parametrize_with_checks([WithReference(EqualShares(), np.eye(5), np.arange(5))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_search_is_the_same_in_every_container(contain):
    wanted = search(model()).fit(BULK, MEASURED)
    found = search(model(contain(REFERENCE)), error_score="raise").fit(contain(BULK), MEASURED)
    scores = found.cv_results_["mean_test_score"]
    np.testing.assert_allclose(scores, wanted.cv_results_["mean_test_score"], atol=1e-6)
    assert scores[0] != scores[1]
    np.testing.assert_allclose(found.predict(BULK), TRUTH, atol=0.05)


def test_a_search_runs_on_arrays():
    found = search(model(REFERENCE.to_numpy()), error_score="raise").fit(
        COHORT.expression.to_numpy(), MEASURED
    )
    assert isinstance(found.predict(COHORT.expression.to_numpy()), np.ndarray)
    assert found.best_score_ > -0.03


def test_ordinary_folds_work_too():
    assert (cross_val_score(model(), BULK, MEASURED, cv=2, error_score="raise") > -0.03).all()


@pytest.mark.parametrize("first", [[], [QuantileNormalizer()]])
def test_genes_that_the_bulk_lacks_are_never_selected(first):
    pipeline = make_pipeline(*first, BasisMatrixSelector(), QPDeconvolver())
    fitted = WithReference(pipeline, REFERENCE, LABELS).fit(BULK[:0])
    assert set() < set(fitted.estimator_[-1].markers_) <= set(BULK.columns)
    assert not hasattr(pipeline[-1], "basis_")


def test_score_is_the_negative_rmse_however_y_is_written():
    fitted = model().fit(BULK)
    errors = fitted.predict(BULK) - TRUTH
    coarse = -np.sqrt((errors.B**2).mean())  # the T cells are all the rest
    for y in (MEASURED, MEASURED["T"], 100 * MEASURED, MEASURED[::-1], TRUTH[["B"]]):
        assert fitted.score(BULK, y) == pytest.approx(coarse)
    assert fitted.score(BULK, TRUTH.to_numpy()) == pytest.approx(-np.sqrt((errors**2).to_numpy().mean()))
    assert fitted.score(BULK, MEASURED[:1].reindex(BULK.index)) == pytest.approx(-abs(errors.B.iloc[0]))
    assert fitted.score(REFERENCE, LABELS) > -0.02


def test_a_sample_without_an_estimate_counts_as_wrong():
    fitted, bulk = model().fit(BULK), BULK.copy()
    bulk.iloc[0] = np.random.default_rng(0).lognormal(5, 3, bulk.shape[1])
    with pytest.warns(UserWarning):
        assert fitted.score(bulk, MEASURED) < -0.9 * MEASURED["T"].iloc[0] / np.sqrt(len(bulk))


def test_fit_params_reach_the_estimator():
    fitted = model(fit_params={"basismatrixselector__donors": [0] * len(LABELS)}).fit(BULK)
    assert np.isnan(fitted.estimator_[0].deviance_).all()  # one donor leaves one profile a type


def test_clones_share_the_reference_but_not_the_estimator():
    original = model().set_output(transform="pandas")
    twin = clone(original)
    assert twin.reference is original.reference
    assert twin.estimator is not original.estimator
    twin.set_params(reference=REFERENCE.to_numpy())
    assert isinstance(twin.fit_transform(COHORT.expression.to_numpy()), pd.DataFrame)


def test_it_pickles_with_any_reference(contain):
    fitted = model(contain(REFERENCE)).fit(BULK)
    restored = pickle.loads(pickle.dumps(fitted))
    pd.testing.assert_frame_equal(restored.predict(BULK), fitted.predict(BULK))
    pd.testing.assert_frame_equal(restored.fit(BULK).predict(BULK), fitted.predict(BULK))


@pytest.mark.parametrize(
    ("merge", "bulk", "y", "message"),
    [
        ({"T": ["CD4", "CD8 T"]}, BULK, MEASURED, "'CD4'"),
        (["CD4 T"], BULK, MEASURED, "merge must be a dict"),
        (None, BULK, MEASURED, "have the columns 'T'"),
        (MERGE, BULK, MEASURED.to_numpy(), "do not say which"),
        (MERGE, BULK, MEASURED * 5000, "not cell counts"),
        (MERGE, BULK, MEASURED * np.nan, "no measured fraction"),
        (MERGE, BULK, COHORT.groups, "do not say which"),
        (MERGE, BULK.add_suffix("_at"), MEASURED, "one kind of gene id"),
        (MERGE, BULK.to_numpy(), MEASURED, "have 270 genes"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_search_never_hides_bad_input(merge, bulk, y, message):
    with pytest.raises(ValueError, match=message):
        search(model(merge=merge)).fit(bulk, y)

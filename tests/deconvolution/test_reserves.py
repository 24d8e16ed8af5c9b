"""Where a sample lacks markers, the next best genes stand in."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulated import mix
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, QPDeconvolver
from skdeconv.basis import learn_basis
from skdeconv.datasets import make_profiles, make_reference
from skdeconv.exceptions import DataWarning, GeneError

PROFILES = make_profiles(["a", "b", "c"], n_genes=4000)
REFERENCE = make_reference(PROFILES, n_per_type=3, noise=0.05)
BULK, TRUTH = mix(PROFILES, noise=0.1)
BASIS = learn_basis(*REFERENCE)
RESERVES = BASIS.ranking.index.difference(BASIS.markers)


@pytest.fixture(scope="module", params=["robust", "linear", "pipeline"])
def model(request):
    if request.param == "pipeline":
        return make_pipeline(BasisMatrixSelector(), QPDeconvolver()).fit(*REFERENCE)
    return QPDeconvolver(BASIS, method=request.param).fit(BULK)


@pytest.mark.filterwarnings("error")
def test_a_bulk_without_any_chosen_marker_is_fitted(model):
    assert_allclose(model.predict(BULK.drop(columns=BASIS.markers)), TRUTH, atol=0.05)


def test_a_panel_is_fitted(model):
    assert_allclose(model.predict(BULK.sample(700, axis=1, random_state=0)), TRUTH, atol=0.06)


def test_each_sample_gets_its_own_reserves(model):
    gappy = BULK.mask(np.random.default_rng(0).random(BULK.shape) < np.linspace(0, 0.8, 12)[:, None])
    alone = [model.predict(gappy.loc[[name]].dropna(axis=1)).iloc[0] for name in gappy.index]
    assert_allclose(model.predict(gappy), alone, atol=1e-6)


@pytest.mark.parametrize("n_genes", [12, 24, 48])
def test_a_few_dozen_genes_are_refused(model, n_genes):
    with pytest.raises(GeneError, match="Too few markers"):
        model.predict(BULK[BASIS.markers[:n_genes]])


def test_reserves_play_no_part_until_they_are_needed():
    model, spoilt = QPDeconvolver(BASIS).fit(BULK), BULK.copy()
    spoilt[RESERVES] *= np.random.default_rng(0).lognormal(0, 0.3, len(RESERVES))
    assert_allclose(model.predict(spoilt), model.predict(BULK), atol=1e-12)


def test_the_best_reserve_stands_in_first():
    own = BASIS.ranking[BASIS.ranking.group == 0]
    model, bulk = QPDeconvolver(BASIS).fit(BULK), BULK.drop(columns=own.index[0])
    best, second = own.index[~own.chosen][:2]
    assert_allclose(model.predict(bulk.drop(columns=second)), model.predict(bulk), atol=1e-12)
    assert (model.predict(bulk.drop(columns=best)) - model.predict(bulk)).abs().max(axis=None) > 1e-5
    assert (model.diagnose(bulk)["coverage a"] == 1).all()


def test_when_not_strict_a_sample_with_too_few_genes_gets_nan():
    gappy = BULK.copy()
    gappy.iloc[1, 30:] = np.nan
    with pytest.warns(DataWarning, match="'s1'"):
        found = QPDeconvolver(BASIS, strict=False).fit_transform(gappy)
    assert found.a.isna().tolist() == [False, True] + [False] * 10


@pytest.mark.filterwarnings("ignore::skdeconv.exceptions.DataWarning")
def test_29_real_types_fit_an_array_that_lacks_many_of_their_markers(shared):
    cells, labels = shared.labelled("references/monaco")
    bulk, basis = shared.cohort("kidney")[0], learn_basis(cells, labels.where(labels != "total PBMC"))
    assert basis.markers.isin(bulk.columns).mean() < 0.9
    assert QPDeconvolver(basis).fit_transform(bulk).notna().all(axis=1).mean() >= 0.9

"""What holds for each bundled basis, whatever its kind."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skdeconv import QPDeconvolver
from skdeconv.basis import correct_platform, list_bases, load_basis


@pytest.fixture(scope="module", params=list_bases().index.unique("basis"))
def case(request):
    """A basis, and eight noisy mixtures of its coarsest profiles."""
    basis, rng = load_basis(request.param), np.random.default_rng(0)
    source = basis.coarse or basis
    weights = np.where(source.types.isin(next(iter(source.parenchyma), [])), 40, 4)  # or it is another tissue
    bulk = (
        pd.DataFrame(rng.dirichlet(weights, 8), list("abcdefgh"), source.types)
        @ source.profiles[source.types].T
    )
    return basis, bulk * rng.lognormal(0, 0.2, bulk.shape)


@pytest.mark.filterwarnings("error")
def test_fractions_add_up_and_lie_in_their_intervals(case):
    basis, bulk = case
    found = QPDeconvolver(basis.name).fit(bulk).deconvolve(bulk)
    assert list(found.fractions) == list(basis.types)
    assert_allclose([found.fractions.sum(axis=1), found.rna_shares.sum(axis=1)], 1)
    assert ((found.lower <= found.fractions) & (found.fractions <= found.upper)).all(axis=None)


def test_a_sample_depends_on_neither_its_units_nor_the_others(case):
    basis, bulk = case
    gappy = bulk.copy()
    gappy.iloc[0, ::3] = np.nan
    model = QPDeconvolver(basis).fit(bulk)
    together, restored = model.predict(gappy), pickle.loads(pickle.dumps(model))
    assert_allclose(restored.predict(1e-2 * gappy[:1].dropna(axis=1).iloc[:, ::-1]), together[:1], atol=1e-5)
    assert_allclose(restored.predict(1e3 * bulk[1:2]), together[1:2], atol=1e-5)


def test_a_sample_with_its_genes_shuffled_is_blanked(case):
    basis, bulk = case
    shuffled = bulk.set_axis(np.random.default_rng(0).permutation(bulk.columns), axis=1)
    with pytest.warns(UserWarning, match="does not explain"):
        assert QPDeconvolver(basis).fit_transform(shuffled).isna().all(axis=None)


def test_calibration_reaches_measured_fractions(case):
    basis, bulk = case
    model = QPDeconvolver(basis).fit(bulk)
    measured = model.predict(bulk) * np.resize([1, 2], len(basis.types))
    measured = measured.div(measured.sum(axis=1), axis=0)
    assert_allclose(clone(model.calibrate(bulk, measured)).fit_transform(bulk), measured, atol=2e-3)


@pytest.mark.filterwarnings("ignore::skdeconv.exceptions.MissingTypeWarning")
def test_pairs_undo_a_platform_and_offsets_lessen_the_residual(case):
    basis, bulk = case
    other = bulk * np.random.default_rng(1).lognormal(0, 0.5, bulk.shape[1])
    wanted, plain = QPDeconvolver(basis).fit_transform(bulk), QPDeconvolver(basis).fit(other)
    corrected = QPDeconvolver(correct_platform(basis, other, bulk)).fit_transform(other)
    assert (corrected - wanted).abs().mean(axis=None) < (plain.predict(other) - wanted).abs().mean(
        axis=None
    ) / 2
    learned = QPDeconvolver(basis, learn_offsets=True).fit(other)
    assert learned.diagnose(other).residual.mean() < 0.8 * plain.diagnose(other).residual.mean()


@pytest.mark.parametrize("name", ["blood", "blood_fine"])
def test_the_red_cells_of_blood_are_reticulocytes_and_do_not_divide(name):
    profiles = load_basis(name).profiles
    red, others = profiles["Red cell"], profiles.drop(columns="Red cell").max(axis=1)
    assert (red > 20 * others)[["HBB", "ALAS2", "SLC25A39", "FKBP8", "SLC4A1"]].all()
    assert (red <= others)[["MKI67", "TOP2A", "ASPM", "TFRC"]].all()

import numpy as np
import pandas as pd
import pytest
import qpsolvers
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from simulated import mix
from sklearn.base import clone

from skdeconv import QPDeconvolver
from skdeconv.basis import as_basis
from skdeconv.datasets import make_profiles, make_reference

METHODS = ["robust", "linear", "log2"]
BASIS = make_profiles(["B", "NK", "T", "Monocyte"], n_genes=600)


def fractions(X, basis=BASIS, **options):
    return QPDeconvolver(basis=basis, **options).fit(X).predict(X)


BULK, TRUTH = mix(BASIS, noise=0.2)


@given(st.integers(0, 1000), st.integers(2, 12), st.sampled_from([40, 400]), st.sampled_from(METHODS[:2]))
def test_noiseless_mixtures_are_recovered(seed, k, n_genes, method):
    basis = pd.DataFrame(np.random.default_rng(seed).lognormal(5, 2, (n_genes, k))).rename("g{}".format)
    X, truth = mix(basis, seed=seed, concentration=0.2)
    assert_allclose(fractions(X, basis, method=method), truth, atol=1e-7)


@pytest.mark.filterwarnings("ignore:The basis does not explain", "ignore:.*not in the units")
@given(st.integers(0, 1000), st.sampled_from(METHODS), st.sampled_from([0.3, 4.0]))
def test_fractions_lie_on_the_simplex(seed, method, noise):
    found = fractions(mix(BASIS, noise=noise, seed=seed)[0], method=method, on_unexplained="warn").to_numpy()
    assert (found >= 0).all()
    assert_allclose(found.sum(axis=1), 1)


def test_flat_profiles_with_exact_zeros_are_recovered():
    basis = pd.DataFrame(np.kron(np.eye(3), np.full((30, 1), 100.0))).rename("g{}".format)
    truth = pd.DataFrame([[1 / 3] * 3, [1, 0, 0], [0.5, 0.5, 0]])
    assert_allclose(fractions(truth @ basis.T, basis), truth, atol=1e-7)


def test_linear_is_least_squares_on_all_genes():
    simplex = {"A": np.ones((1, 4)), "b": np.ones(1), "lb": np.zeros(4), "solver": "daqp"}
    expected = [qpsolvers.solve_ls(BASIS.to_numpy() / 1e4, x / 1e4, **simplex) for x in BULK.to_numpy()]
    assert_allclose(fractions(BULK, method="linear"), expected, atol=1e-6)


def test_log2_is_least_squares_on_quantile_normalised_logs():
    logs = np.log2(BASIS.to_numpy() + 1)
    target = np.sort(logs, axis=0).mean(axis=1)
    H, X = target[logs.argsort(axis=0).argsort(axis=0)], target[BULK.to_numpy().argsort().argsort()]
    simplex = {"A": np.ones((1, 4)), "b": np.ones(1), "lb": np.zeros(4), "solver": "daqp"}
    assert_allclose(
        fractions(BULK, method="log2"), [qpsolvers.solve_ls(H, x, **simplex) for x in X], atol=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_result_depends_on_nothing_but_the_sample(method):
    expected = fractions(BULK, method=method)
    assert_allclose(fractions(BULK[:1], method=method), expected[:1], atol=1e-9)
    assert_allclose(fractions(BULK.iloc[:, ::-1].assign(extra=5.0), method=method), expected, atol=1e-9)
    assert_allclose(fractions(BULK, BASIS[::-1], method=method), expected, atol=1e-9)


@pytest.mark.parametrize("method", METHODS[1:])
def test_another_solver_gives_the_same_published_fit(method):
    assert_allclose(fractions(BULK, method=method, solver="daqp"), fractions(BULK, method=method), atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_nan_is_the_same_as_an_absent_gene(method):
    gappy = BULK.copy()
    gappy.iloc[0, ::3] = np.nan
    found = fractions(gappy, method=method)
    assert_allclose(found[:1], fractions(gappy[:1].dropna(axis=1), method=method), atol=1e-9)
    assert_allclose(found[1:], fractions(BULK[1:], method=method), atol=1e-9)


def test_every_container_gives_the_same_table(contain):
    pd.testing.assert_frame_equal(
        fractions(contain(BULK)), fractions(BULK), check_index_type=False, atol=1e-8
    )


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_arrays_give_arrays(convert):
    found = fractions(convert(BULK.to_numpy()), BASIS.to_numpy())
    assert isinstance(found, np.ndarray)
    assert_allclose(found, fractions(BULK), atol=1e-9)


def test_other_genes_may_be_given_to_predict_than_to_fit():
    assert_allclose(QPDeconvolver(basis=BASIS).fit(BULK.iloc[:, ::2]).predict(BULK), fractions(BULK))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter_by_default(unit):
    assert_allclose(fractions(BULK * unit), fractions(BULK), atol=1e-9)


def test_linear_warns_of_other_units():
    with pytest.warns(UserWarning, match="'s0'.*not in the units"):
        fractions(BULK * 10, method="linear")


def test_outlying_genes_are_ignored():
    spoilt = BULK * np.where(np.arange(600) % 12 == 0, 30, 1)
    assert np.abs(fractions(spoilt) - TRUTH).max(axis=None) < 0.04


def test_a_basis_is_learned_from_labelled_samples():
    model = QPDeconvolver().fit(*make_reference(BASIS, noise=0.1))
    assert model.score(BULK, TRUTH) > -0.02
    assert model.score(BULK, TRUTH["NK"]) > -0.02
    assert model.score(*make_reference(BASIS, random_state=1)) > -0.02
    assert list(model.get_feature_names_out()) == sorted(BASIS.columns)


def test_a_given_basis_ignores_y():
    assert_allclose(QPDeconvolver(basis=BASIS).fit_transform(BULK, ["case", "control"] * 6), fractions(BULK))


def test_shares_of_cells_follow_from_rna_per_cell():
    mrna = {"Monocyte": 4, "T": 1, "NK": 1, "B": 2}
    X, truth = mix(BASIS * pd.Series(mrna)[BASIS.columns])
    model = QPDeconvolver(basis=BASIS, mrna_per_cell=mrna).fit(X)
    assert_allclose(model.predict(X), truth, atol=1e-7)
    assert (model.share_, model.predict(X).columns.name) == ("cell", "cell share")
    rna = model.set_params(share="rna").fit_transform(X)
    assert rna.columns.name == "RNA share"
    assert (rna.Monocyte > truth.Monocyte).all()


def test_calibration_carries_over_to_other_samples_and_clones():
    X, truth = mix(BASIS * [2, 1, 1, 5])
    measured = pd.DataFrame({"B": truth.B, "Monocyte": truth.Monocyte, "Killer": truth.NK + truth["T"]})[
        3::-1
    ]
    measured.iloc[0, 0] = np.nan
    model = QPDeconvolver(basis=BASIS).fit(X)
    calibrated = model.calibrate(X, 100 * measured, merge={"Killer": ["NK", "T"]})
    assert_allclose(calibrated.predict(X), truth, atol=1e-3)
    assert_allclose(clone(calibrated).fit_transform(X), calibrated.predict(X))
    assert (model.share_, calibrated.share_) == ("rna", "cell")


def test_calibration_to_one_type_takes_it_as_a_share_of_all_cells():
    X, truth = mix(BASIS * [1, 1, 1, 5])
    assert_allclose(
        QPDeconvolver(basis=BASIS).fit(X).calibrate(X, truth[["Monocyte"]]).predict(X), truth, atol=1e-3
    )


def test_calibration_is_not_misled_by_cells_of_no_listed_type():
    X, truth = mix(BASIS * [2, 1, 1, 5])
    assert_allclose(QPDeconvolver(basis=BASIS).fit(X).calibrate(X, 0.8 * truth).predict(X), truth, atol=1e-3)


@pytest.mark.parametrize(
    ("measured", "cause"),
    [
        (TRUTH.rename(columns={"B": "Basophil"}), "'Basophil' were measured"),
        (TRUTH.assign(Killer=TRUTH.NK), "more than one measured column"),
        (TRUTH * np.nan, "No sample"),
        (TRUTH[:3].rename(str.upper), "S0"),
        (TRUTH.to_numpy(), "must be a DataFrame"),
    ],
)
def test_bad_measurements_are_refused(measured, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        QPDeconvolver(basis=BASIS).fit(BULK).calibrate(BULK, measured, merge={"Killer": ["NK", "T"]})


def test_offsets_are_learned_in_fit_only():
    offsets = pd.Series(np.random.default_rng(0).normal(0, 0.5, 600), BASIS.index)
    X = mix(BASIS, n=40, noise=0.05)[0] * np.exp(offsets)
    plain, model = (QPDeconvolver(basis=BASIS, learn_offsets=flag).fit(X) for flag in (False, True))
    assert model.offsets_.corr(offsets) > 0.95
    assert model.diagnose(X).residual.mean() < plain.diagnose(X).residual.mean() / 2
    assert_allclose(model.predict(X[:1]), model.predict(X)[:1], atol=1e-9)


def test_intervals_hold_the_estimate_and_widen_with_noise_and_level():
    model = QPDeconvolver(basis=BASIS).fit(BULK)
    noisy = mix(BASIS, noise=0.8)[0]
    (lower, upper), estimate = model.predict_interval(noisy), model.predict(noisy)
    assert ((lower <= estimate) & (estimate <= upper)).all(axis=None)
    assert ((lower <= TRUTH) & (upper >= TRUTH)).mean(axis=None) >= 0.9
    for narrow_lower, narrow_upper in (
        model.predict_interval(BULK),
        model.predict_interval(noisy, level=0.5),
    ):
        assert (narrow_upper - narrow_lower < upper - lower).all(axis=None)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(BULK, level=90)
    with pytest.raises(ValueError, match="robust"):
        QPDeconvolver(basis=BASIS, method="log2").fit(BULK).predict_interval(BULK)


def test_diagnose_measures_noise_and_coverage():
    X = BULK.copy()
    own = as_basis(BASIS).ranking.query("group == 1")
    X.loc["s0", own.index[own.chosen.sum() // 2 :]] = np.nan
    figures = QPDeconvolver(basis=BASIS).fit(X).diagnose(X)
    assert figures.explained.all()
    assert figures.residual.mean() == pytest.approx(0.2 / np.log(2), rel=0.2)
    assert figures.loc["s0", "coverage NK"] == pytest.approx(0.5, abs=0.03)
    assert (figures["coverage NK"].drop("s0") == 1).all()


def test_a_foreign_sample_is_blanked_and_scores_as_wrong():
    X = BULK.copy()
    X.loc["s1"] = np.random.default_rng(0).permutation(X.loc["s1"])
    model = QPDeconvolver(basis=BASIS).fit(X)
    with pytest.warns(UserWarning, match="samples 's1', so their fractions are NaN"):
        assert model.predict(X).isna().all(axis=1).tolist() == [False, True] + [False] * 10
        assert model.predict_interval(X)[0].loc["s1"].isna().all()
        assert model.score(X, TRUTH) < 3 * model.score(BULK, TRUTH)
    with pytest.warns(UserWarning, match="not to be trusted"):
        assert fractions(X, on_unexplained="warn").notna().all(axis=None)


def test_a_sample_that_shares_only_the_baseline_fits_worse_though_it_correlates():
    rng = np.random.default_rng(0)
    values = rng.lognormal(5, 2, (400, 1)) * (1 + np.kron(np.eye(4), rng.lognormal(3, 1.5, (100, 1))))
    basis = pd.DataFrame(values).rename("g{}".format)
    X = pd.DataFrame([basis.mean(axis=1), basis.min(axis=1)]) * rng.lognormal(0, 1, (2, 400))
    figures = QPDeconvolver(basis=basis).fit(X).diagnose(X)
    assert (figures.r > 0.5).all()
    # It is not blanked: to a table of markers alone, real retinas look as much like their baseline.
    assert figures.misfit[0] < 0.01 and figures.misfit[1] > 0.1


def test_bulk_without_a_basis_is_pointed_to_the_blood_basis():
    with pytest.raises(ValueError, match="basis='blood'"):
        QPDeconvolver().fit(BULK)


def test_a_missing_type_is_found_as_unexplained():
    X, truth = mix(BASIS, concentration=3)
    found = fractions(X, BASIS.drop(columns="B"), unexplained=True)
    assert_allclose(found.rename(columns={"Unexplained": "B"})[truth.columns], truth, atol=0.02)
    assert_allclose(found.sum(axis=1), 1)
    assert_allclose(fractions(X, unexplained=True).Unexplained, 0, atol=1e-6)


@pytest.mark.parametrize(
    ("basis", "cause"),
    [
        (BASIS.assign(Twin=3 * BASIS.NK), "types 'NK', 'Twin' cannot be told apart"),
        (BASIS.assign(Blend=BASIS.B + BASIS["T"]), "types 'B', 'T', 'Blend' cannot"),
        (BASIS[:5].assign(Twin=BASIS.NK), "cannot be told apart"),
        (BASIS.assign(Empty=0.0), "no expression for 'Empty'"),
        (BASIS.assign(Unknown=np.nan), "'Unknown' lacks"),
        (np.log2(BASIS + 1), "basis.*looks logged"),
        (BASIS - 100, "basis.*Negative"),
        (BASIS.T, "transpose"),
        (BASIS[["B"]], "at least two"),
        (BASIS.reset_index(names="gene"), "'gene' are not numbers"),
        (BASIS.set_axis(["B", "B", "T", "NK"], axis=1), "several columns for 'B'"),
        (BASIS.to_numpy()[:100], "cannot be matched by name"),
        ("thymus", "No bundled basis is named 'thymus'.*'blood'"),
        ({"B": [1, 2]}, "must be a Basis"),
        (pd.DataFrame(100 * np.eye(201)), "at most 200"),
    ],
)
def test_a_bad_basis_is_refused(basis, cause):
    with pytest.raises(ValueError, match=cause):
        fractions(BULK, basis)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (BULK.T, "Transpose"),
        (BULK.rename(columns="{}_at".format), "_at"),
        (BULK.mul(BULK.index != "s3", axis=0), "'s3' are zero"),
        (BULK.mask(np.outer([True] * 12, BASIS.idxmax(axis=1) == "NK")), "markers.* for 'NK'.*'s0'"),
        (BULK.loc[:, BASIS.idxmax(axis=1) != "B"], r"Too few markers were measured for 'B' \(0 of"),
    ],
)
def test_bad_samples_are_refused(X, cause):
    with pytest.raises(ValueError, match=cause):
        fractions(X)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "svr"}, "method must be"),
        ({"solver": "none"}, "solver must be"),
        ({"share": "cell"}, "need the RNA per cell.*mrna_per_cell"),
        ({"mrna_per_cell": {"B": 1}}, "no value for 'NK'"),
        ({"mrna_per_cell": [1, 1, 0, 1]}, "positive"),
        ({"method": "log2", "unexplained": True}, "need method"),
        ({"basis": BASIS[:30], "unexplained": True}, "whole reference"),
        ({"basis": BASIS.rename(columns={"B": "Unexplained"}), "unexplained": True}, "Rename"),
        ({"basis": None, "learn_offsets": True}, "sees the reference"),
        ({"learn_offsets": True}, "at least 5 samples"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        fractions(BULK[:4], **options)


def test_a_failed_library_with_a_few_reads_is_blanked():
    X = BULK[:1] * BULK.columns.isin(QPDeconvolver(basis=BASIS).fit(BULK).markers_[:2])
    with pytest.warns(UserWarning, match="does not explain"):
        assert fractions(X).isna().all(axis=None)

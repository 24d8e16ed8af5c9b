"""What both methods of CellTypeSpecificDE promise."""

import anndata as ad
import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skdeconv.datasets import make_cohort, make_profiles, make_reference
from skdeconv.deconvolution import QPDeconvolver
from skdeconv.differential import CellTypeSpecificDE

PROFILES = make_profiles(["Neutrophil", "CD4 T", "B"], n_genes=300)
COHORT = make_cohort(PROFILES, n_changed=20, n_per_group=16)
X, Y, W = COHORT.expression, COHORT.groups, COHORT.fractions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=["bayes", "cssam"])
def method(request):
    return request.param


def fit(method="bayes", X=X, y=Y, proportions=W, covariates=None, subjects=None, **options):
    de = CellTypeSpecificDE(**{"method": method, "control": "control", "random_state": 0} | options)
    return de.fit(X, y, proportions=proportions, covariates=covariates, subjects=subjects)


def numbers(de):
    return de.results_.set_index(["cell_type", "gene"]).sort_index().drop(columns="contrast")


def assert_same(one, other):
    pd.testing.assert_frame_equal(numbers(one), numbers(other), rtol=1e-6, atol=1e-6)


def edited(frame, row, column, value):
    frame = frame.copy()
    frame.iloc[row, column] = value
    return frame


def test_changes_are_found_with_their_sign_and_size(method):
    found = COHORT.changes.merge(fit(method).results_, on=["gene", "cell_type"], suffixes=("_true", ""))
    assert (found.fdr <= 0.1).mean() >= 0.75
    assert (found.log2_fold_change - found.log2_fold_change_true).abs().median() < 0.3
    np.testing.assert_allclose(found.effect, found.mean_case - found.mean_control)
    assert set(found.contrast) == {"case vs control"}


def test_noiseless_profiles_are_recovered(method):
    cohort = make_cohort(PROFILES, n_changed=20, noise=0)
    de = fit(method, cohort.expression, cohort.groups, cohort.fractions)
    ratios = de.profiles_["control"] / PROFILES
    errors = (ratios / ratios.median() - 1).abs().median()
    # csSAM takes the depths as equal. The default finds them 2% off, and the rarest type feels that.
    assert errors.drop("B").max() < 0.03 and errors.max() < (0.03 if method == "cssam" else 0.1)
    assert de.score(cohort.expression, cohort.groups, cohort.fractions) > 0.99


@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_swapping_the_groups_flips_cssams_sign_and_gene_order_changes_nothing(seed):
    cohort = make_cohort(PROFILES, n_changed=20, random_state=seed)
    X, *others = cohort.expression.round()[5:], cohort.groups, cohort.fractions
    ahead = numbers(fit("cssam", X, *others))
    behind = numbers(fit("cssam", X.sample(frac=1, axis=1, random_state=seed), *others, control="case"))
    signed = ["effect", "statistic", "log2_fold_change"]
    np.testing.assert_allclose(ahead[signed], -behind[signed], rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(ahead.fdr, behind.fdr, atol=1e-5)


def test_the_container_changes_nothing(contain):
    np.testing.assert_allclose(fit(X=contain(X)).results_.statistic, fit().results_.statistic, atol=1e-3)


def test_samples_match_by_name_and_percentages_are_fractions(method):
    assert_same(fit(method, y=Y[::-1], proportions=100 * W[::-1], n_jobs=2), fit(method))


def test_dask_workers_give_the_same_results():
    distributed = pytest.importorskip("distributed")
    with distributed.Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None):
        with joblib.parallel_config("dask"), distributed.get_task_stream() as stream:
            remote = [fit(method, n_jobs=2) for method in ("bayes", "cssam")]
        assert len(stream.data) >= 4
    for de in remote:
        assert_same(de, fit(de.method))


@pytest.mark.parametrize(
    "labels, name",
    [
        (["healthy", "flu"], "flu vs healthy"),
        ([False, True], "True vs False"),
        ([2, 10], "10 vs 2"),
        (pd.Categorical(["pre", "post"], ["pre", "post"], ordered=True), "post vs pre"),
    ],
)
def test_an_evident_control_is_chosen(labels, name):
    de = fit("cssam", y=pd.Series(labels).repeat(16).set_axis(X.index), control=None)
    assert set(de.results_.contrast) == {name}
    assert_same(de, fit("cssam"))


def test_a_guessed_control_is_announced():
    with pytest.warns(UserWarning, match="measured from 'ACR'"):
        de = fit("cssam", y=Y.map({"control": "NR", "case": "ACR"}), control=None)
    assert set(de.results_.contrast) == {"NR vs ACR"}


def test_each_of_several_groups_is_compared_with_the_control(method):
    three = Y.mask(np.arange(32) >= 24, "other")
    both, chosen = fit(method, y=three), fit(method, y=three, case="other")
    assert list(both.results_.contrast.unique()) == ["case vs control", "other vs control"]
    assert_same(chosen, fit(method, X[three != "case"], three))
    together = both.results_.query("contrast == 'other vs control'").statistic
    # The default judges each contrast by the noise of all groups, as limma does.
    assert np.corrcoef(together, chosen.results_.statistic)[0, 1] > (0.9999 if method == "cssam" else 0.9)
    assert "other vs control: B: fdr" in both.to_frame()


def test_rare_types_are_left_out_with_the_reason(method):
    rare = np.linspace(0.001, 0.02, 32) * (np.arange(32) % 4 > 0)
    de = fit(method, proportions=W.assign(Basophil=rare, Blast=0.0))
    assert list(de.excluded_) == ["Basophil", "Blast"]
    assert "24 of 32" in de.cell_types_.set_index("cell_type").excluded["Basophil"]
    assert list(de.results_.cell_type.unique()) == list(W) and de.proportions_.shape == (32, 5)


def test_one_remaining_type_can_be_tested(method):
    de = fit(method, proportions=pd.DataFrame({"main": np.linspace(0.95, 1, 32), "none": 0.0}, X.index))
    assert len((de.results_ if method == "cssam" else de.genes_).query("fdr <= 0.1")) >= 10


def test_degenerate_genes_are_left_out_or_not_called(method):
    spiked = X.G0001.mask(X.index == "S020", X.G0001 * 1e4)
    odd = X.assign(zero=0.0, flat=7.0, absent=np.nan, lone=np.eye(32)[20] * 1e5, spiked=spiked)
    odd["gap"] = X[COHORT.changes.gene[0]].mask(X.index == "S002")
    de = fit(method, odd)
    assert {"zero", "flat", "absent"} <= set(de.excluded_genes_)
    assert np.isfinite(numbers(de)).all(axis=None)
    if method == "bayes":
        assert set(de.get_feature_names_out()) - set(X) == {"gap"}
    effects = numbers(de).effect["Neutrophil"]
    assert effects["gap"] == pytest.approx(effects[COHORT.changes.gene[0]], rel=0.25)


def test_tables_survive_h5ad(method, tmp_path):
    de = fit(method, X.assign(zero=0.0), proportions=W.rename(columns={"B": "B/plasma"}))
    adata = ad.AnnData(X.assign(zero=0.0).iloc[:, ::-1])
    adata.varm["de"] = de.to_frame(adata.var_names)
    adata.uns["de"] = {name: getattr(de, name) for name in ("results_", "cell_types_", "fdr_curves_")}
    adata.write_h5ad(tmp_path / "de.h5ad")
    back = ad.read_h5ad(tmp_path / "de.h5ad")
    assert back.uns["de"]["results_"].to_dict() == de.results_.to_dict()
    effects = back.varm["de"]["B\N{DIVISION SLASH}plasma: effect"]
    assert effects["G0007"] == numbers(de).effect["B/plasma", "G0007"] and np.isnan(effects["zero"])


def test_transform_keeps_the_called_genes(method):
    de = fit(method, fdr=0.05)
    called = sorted(set(de.results_.query("fdr <= 0.05").gene))
    pd.testing.assert_frame_equal(de.transform(X.iloc[:, ::-1]), X[called], check_column_type=False)
    assert de.cell_types_[["n_up", "n_down"]].to_numpy().sum() == (de.results_.fdr <= 0.05).sum()


def test_held_out_score_needs_the_right_fractions_and_groups(method):
    de = fit(method, X[::2])
    right = de.score(X[1::2], Y, W)
    assert 0.6 < right < 1
    assert de.score(X[1::2], Y, W[::-1].set_axis(W.index)) < right - 0.2
    assert de.score(X[1::2], Y[::-1].set_axis(Y.index), W) < right - 0.2


def test_a_deconvolver_gives_the_fractions():
    trained = QPDeconvolver().fit(*make_reference(PROFILES))
    frozen = fit(proportions=None, deconvolver=FrozenEstimator(trained))
    assert_same(frozen, fit(proportions=trained.predict(X), basis=trained.fitted_basis_))
    unfitted = CellTypeSpecificDE(QPDeconvolver(basis=PROFILES), control="control")
    assert (
        cross_val_score(unfitted, X, Y, cv=[(np.arange(0, 32, 2), np.arange(1, 32, 2))], error_score="raise")
        > 0.7
    )
    with pytest.raises(ValueError, match="FrozenEstimator"):
        fit(proportions=None, deconvolver=trained)


def test_samples_that_the_deconvolver_cannot_explain_are_left_out(method):
    class Partial(BaseEstimator):
        def fit(self, X, y=None):
            return self

        def predict(self, X):
            return edited(W, 3, slice(None), np.nan)

    with pytest.warns(UserWarning, match="S004"):
        de = fit(method, proportions=None, deconvolver=Partial())
    assert list(de.excluded_samples_) == ["S004"]
    assert_same(de, fit(method, X.drop("S004")))


@pytest.mark.parametrize("given", [{}, {"celltypespecificde__proportions": W}])
def test_following_a_deconvolver_in_a_pipeline_fails_clearly(given):
    with pytest.raises(ValueError, match="cannot follow a deconvolver"):
        make_pipeline(QPDeconvolver(basis=PROFILES), CellTypeSpecificDE()).fit(X, Y, **given)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"proportions": edited(W, 1, 2, -0.1)}, "negative.*'S002'.*'B'"),
        ({"proportions": edited(W, 1, 2, np.nan)}, "NaN.*'S002'"),
        ({"proportions": edited(W, 1, slice(None), np.nan)}, "NaN.*'S002'"),
        ({"proportions": edited(W, 1, 0, 60)}, "sum to as much.*'S002'"),
        ({"proportions": W / 4}, "sum to as little"),
        ({"proportions": W.assign(Lymphocyte=W.B + W["CD4 T"])}, "overlap"),
        ({"proportions": (W.assign(Twin=W.B) * [1, 1, 0.5, 0.5]).round(4)}, "'B', 'Twin' are collinear"),
        ({"proportions": (W * 0.9).assign(Flat=0.1)}, "'Flat' are constant"),
        ({"proportions": W.assign(note="x")}, "'note'.*numbers"),
        ({"proportions": W.set_axis(["a", "b", "a"], axis=1)}, "'a' twice"),
        ({"proportions": W[["B"]]}, "two cell types"),
        ({"proportions": W[1:]}, "S001"),
        ({"proportions": None}, "Neither proportions"),
        ({"deconvolver": QPDeconvolver(basis=PROFILES)}, "Both"),
        ({"y": Y.replace("case", "control")}, "one class"),
        ({"y": Y.mask(Y.index == "S003")}, "missing.*'S003'"),
        ({"y": np.linspace(0, 1, 32)}, "look continuous"),
        ({"control": "Stable"}, "'Stable' is not among.*'case', 'control'"),
        ({"case": "control"}, "other than the control"),
        ({"X": X[13:18]}, "at least 3 are needed in each group"),
        ({"X": edited(X, 4, slice(None), 0)}, "'S005' hold only zeros"),
        ({"X": X * 0 + 50}, "No gene can be tested"),
        ({"X": np.log2(X + 1)}, "log"),
        ({"alternative": "up"}, "alternative must be"),
        ({"fdr": 5}, "fdr"),
        ({"n_permutations": 0}, "n_permutations"),
    ],
)
def test_bad_input_is_refused_with_its_cause(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(method, **arguments)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"covariates": pd.DataFrame({"site": np.arange(32) // 8}, X.index)}, "'site'.*confounded"),
        ({"covariates": pd.Series(np.nan, X.index, name="age")}, "'age' is missing"),
        ({"covariates": X.G0001.astype(str)}, "Convert it to numbers"),
        ({"covariates": [20, 30, 40, ">89"] * 8}, "numbers, but also '>89'"),
        ({"subjects": np.arange(32) // 8}, "count once"),
        ({"subjects": np.arange(32), "method": "cssam"}, "neither covariates nor subjects"),
        ({"method": "toast"}, "method must be"),
    ],
)
def test_a_bad_design_is_refused_with_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**arguments)

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import measure, tasks
from scipy.special import softmax
from simulated import single_cells
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, QPDeconvolver
from skdeconv.datasets import make_profiles, make_reference

R = Path(__file__).parents[1] / "r"
PROFILES = make_profiles(["a", "b", "c"], n_genes=600)
X, LABELS = make_reference(PROFILES, n_per_type=5)
UNEVEN = X.mul(np.random.default_rng(0).lognormal(0, 1, len(X)), axis=0)
FRACTIONS = pd.DataFrame(np.random.default_rng(0).dirichlet([2, 2, 2], 8), columns=PROFILES.columns)
BULK = FRACTIONS @ PROFILES.T


def selected(values=X, labels=LABELS, **options):
    return set(BasisMatrixSelector(**options).fit(values, labels).basis_.index)


def pipeline(**options):
    return make_pipeline(BasisMatrixSelector(**options), QPDeconvolver())


@pytest.mark.parametrize(("case", "alpha"), [("wide", 0.5), ("tall", 0.9)])
def test_without_a_prefilter_the_genes_are_those_of_glmnet(case, alpha):
    data, curve, coef = (pd.read_csv(R / f"glmnet_{case}_{part}.csv") for part in ("input", "curve", "coef"))
    selector = BasisMatrixSelector(alpha, prefilter=None, cv=PredefinedSplit(data.fold))
    selector.fit(data.iloc[:, 2:], data.y)
    np.testing.assert_array_equal(selector.get_support(), coef[1:].any(axis=1))
    assert selector.lambda_ == pytest.approx(curve["lambda"][curve.chosen == 1].item())
    np.testing.assert_allclose(selector.deviance_, curve.deviance, rtol=0.005)

    probabilities = softmax(
        np.log2(data.iloc[:, 2:].to_numpy() + 1) @ coef[1:].to_numpy() + coef[:1].to_numpy(), axis=1
    )
    assert selector.score(data.iloc[:, 2:], data.y) == pytest.approx(
        -2 * log_loss(data.y, probabilities), rel=1e-3
    )


@pytest.mark.parametrize("prefilter", ["specificity", "contrast", None])
def test_a_smaller_alpha_keeps_more_genes(prefilter):
    sizes = [len(selected(alpha=alpha, prefilter=prefilter)) for alpha in (1, 0.2, 0)]
    assert sizes[0] < sizes[1] <= sizes[2]


def test_every_type_keeps_its_markers_under_the_lasso():
    basis = BasisMatrixSelector(alpha=1, n_markers=20).fit(X, LABELS).basis_
    truth = PROFILES.loc[basis.index]
    clear = truth.max(axis=1) > 3 * truth.median(axis=1)
    assert (truth[clear].idxmax(axis=1).value_counts().reindex(PROFILES.columns) >= 20).all()


def test_a_marker_of_two_types_is_kept():
    values = X.assign(both=np.where(LABELS == "c", 1.0, 5000.0))
    assert "both" in selected(values, alpha=1)


@given(st.integers(0, 999), st.sampled_from(["specificity", "contrast", None]))
def test_gene_order_changes_nothing(seed, prefilter):
    counts = (X.iloc[:, :150] / 1000).round()  # small counts tie
    shuffled = counts.sample(frac=1, axis=1, random_state=seed)
    assert selected(shuffled, prefilter=prefilter, cv=2) == selected(counts, prefilter=prefilter, cv=2)


def test_units_and_depth_change_nothing():
    assert selected(UNEVEN * 1e-9) == selected(UNEVEN) == selected(X.div(X.sum(axis=1), axis=0))


def test_every_container_gives_one_basis_through_a_pipeline(contain):
    wanted = pipeline().fit(UNEVEN, LABELS)[0].basis_
    found = pipeline().fit(contain(UNEVEN), LABELS)[-1]
    assert list(found.markers_) == list(wanted.index)
    np.testing.assert_allclose(found.basis_.loc[wanted.index], wanted)


def test_noiseless_mixtures_of_a_clean_reference_are_recovered():
    profiles = PROFILES * [1, 1.5, 0.9]
    fitted = pipeline().fit(*make_reference(profiles, noise=0))
    np.testing.assert_allclose(fitted.predict(FRACTIONS @ profiles.T), FRACTIONS, atol=1e-5)


@pytest.mark.parametrize("per_type", [1, [1, 2, 5], 2])
def test_few_samples_of_a_type_are_enough(per_type):
    keep = np.tile(np.arange(5), 3) < np.repeat(np.broadcast_to(per_type, 3), 5)
    fitted = pipeline().fit(X[keep], LABELS[keep])
    np.testing.assert_allclose(fitted.predict(BULK), FRACTIONS, atol=0.04)
    assert np.isnan(fitted[0].deviance_).all() == (per_type == 1)


def test_a_type_that_a_splitter_leaves_out_of_training_is_put_back():
    assert np.isfinite(BasisMatrixSelector(cv=KFold(4)).fit(X, LABELS).deviance_).all()


def test_equal_depths_in_counts_are_not_levelled_again_on_the_markers():
    counts = np.random.default_rng(0).multinomial(10**6, PROFILES.T / 1e6)
    fitted = pipeline().fit(counts, PROFILES.columns)
    np.testing.assert_allclose(fitted[-1].basis_, counts.T)


@pytest.mark.parametrize(("per_type", "depth"), [(40, 2000), (400, 300)])
@pytest.mark.parametrize("with_donors", [False, True])
def test_single_cells_give_rna_shares(per_type, depth, with_donors):
    adata, labels = single_cells(PROFILES, per_type, depth, sizes=[1, 3, 1])
    donors = {"basismatrixselector__donors": np.arange(len(labels)) % 30} if with_donors else {}
    fitted = pipeline().fit(adata, labels, **donors)
    assert fitted[-1].fitted_basis_ is fitted[0].fitted_basis_
    np.testing.assert_allclose(fitted.predict(BULK), FRACTIONS, atol=0.04)


def test_studies_reach_the_deconvolver_through_a_pipeline():
    other = (X * np.random.default_rng(0).lognormal(0, 0.5, 600) * 100)[LABELS != "c"].iloc[:, 100:]
    values, labels = pd.concat([X, other], ignore_index=True), [*LABELS, *LABELS[other.index]]
    fitted = pipeline().fit(values, labels, basismatrixselector__studies=[0] * 15 + [1] * 10)
    assert fitted[-1].fitted_basis_ is fitted[0].fitted_basis_
    np.testing.assert_allclose(fitted.predict(BULK), FRACTIONS, atol=0.04)


@pytest.mark.parametrize("prefilter", ["specificity", "contrast", None])
def test_a_gene_that_few_studies_measure_is_not_selected(prefilter):
    studies = np.tile([0, 1, 2, 2, 2], 3)
    values = X.copy()
    values.iloc[studies > 0, :300] = np.nan
    selector = BasisMatrixSelector(prefilter=prefilter).fit(values, LABELS, studies=studies)
    assert set() < set(selector.basis_.index) <= set(X.columns[300:])


def test_transform_leaves_values_alone_and_marks_absent_genes():
    selector = BasisMatrixSelector().fit(UNEVEN, LABELS)
    first, *rest = selector.get_feature_names_out()
    found = selector.transform(UNEVEN.drop(columns=first).iloc[:, ::-1])
    assert found[first].isna().all()
    np.testing.assert_array_equal(found[rest], UNEVEN[rest])


def test_a_gene_needs_a_value_in_every_type_but_not_in_every_sample():
    best = (PROFILES.a / PROFILES[["b", "c"]].max(axis=1))[PROFILES.a > 5000].nlargest(2).index
    values = X.copy()
    values.loc[LABELS == "b", best[0]] = values.loc["b 1", best[1]] = np.nan
    assert selected(values) & set(best) == {best[1]}


def test_only_allowed_genes_are_selected():
    selector = BasisMatrixSelector().fit(X, LABELS, genes=X.columns[::2])
    assert set() < set(selector.fitted_basis_.ranking.index) <= set(X.columns[::2])


def test_attributes_describe_the_path_and_the_basis():
    selector = BasisMatrixSelector(prefilter="contrast").fit(X, LABELS)
    step = list(selector.lambdas_).index(selector.lambda_)
    np.testing.assert_array_equal(
        selector.path_genes_[selector.coef_path_[step].any(axis=0)], selector.get_support(indices=True)
    )
    means = selector.transform(X).groupby(LABELS).mean().T
    np.testing.assert_allclose(selector.basis_, means)
    assert selector.condition_number_ == pytest.approx(np.linalg.cond(means))


def test_score_ignores_depth_and_falls_with_wrong_labels():
    selector = BasisMatrixSelector().fit(X, LABELS)
    assert selector.score(UNEVEN, LABELS) == pytest.approx(selector.score(X, LABELS))
    assert selector.score(X.iloc[:, 50:], LABELS) > -0.2 > -5 > selector.score(X, np.roll(LABELS, 5))


@pytest.mark.parametrize("prefilter", ["specificity", "contrast", None])
def test_labels_that_do_not_fit_the_samples_are_reported(prefilter):
    with pytest.warns(UserWarning) as told:
        selected(X, np.tile(["a", "b", "c"], 5), prefilter=prefilter)
    assert any("labels belong" in str(warning.message) for warning in told)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 1.5}, "ridge"),
        ({"alpha": np.nan}, "ridge"),
        ({"alpha": "1"}, "alpha"),
        ({"prefilter": "limma"}, "prefilter must be"),
        ({"n_markers": 0}, "n_markers"),
        ({"cv": 1}, "cv"),
        ({"cv": PredefinedSplit(np.arange(30) % 2)}, "number of folds"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        selected(**options)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda s: s.fit(np.log2(X + 1), LABELS), "looks logged"),
        (lambda s: s.fit(X * 0 + 100, LABELS), "No gene"),
        (lambda s: s.fit(X, LABELS, genes=["1007_s_at"]), "1007_s_at"),
        (lambda s: s.fit(X.to_numpy(), LABELS, genes=X.columns), "have none"),
        (lambda s: s.fit(np.ones((300, 2)), np.arange(300)), "at most 200"),
        (lambda s: s.fit(np.ones((300, 2)), np.arange(300) % 2, studies=np.arange(300)), "as donors"),
        (lambda s: s.fit(X, LABELS).transform(X.T), "Transpose"),
        (lambda s: s.fit(X, LABELS).score(X, LABELS.replace("a", "z")), "'z'"),
    ],
)
def test_bad_input_is_refused(act, message):
    with pytest.raises(ValueError, match=message):
        act(BasisMatrixSelector())


def test_real_references_deconvolve_real_samples(shared):
    floors = {"linsley": 0.76, "five studies": 0.76, "zheng on PBMC": 0.7, "rat": 0.99}
    found = {task.name: measure(task).r for task in tasks(shared) if task.name in floors}
    assert (pd.Series(found)[list(floors)] >= pd.Series(floors)).all(), found

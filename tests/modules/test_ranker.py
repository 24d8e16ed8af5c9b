import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from modules import interval_coverage
from scipy import stats
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, StratifiedKFold
from sklearn.pipeline import make_pipeline

from skdeconv.datasets import make_cohort, make_profiles, make_reference
from skdeconv.modules import MDIRanker, ModuleScorer, rank_modules

TYPES = ["B", "T", "NK", "Mono", "Neut"]
SCORES = pd.DataFrame(
    {"sharp": [10, 2, 2, 2, 2], "blunt": [10, 8, 6, 5, 5], "off": [4, 8, 1, 1, 1]}, TYPES, dtype=float
)


def replicated(seed=0, n=4, sd=0.3):
    scores = SCORES.loc[SCORES.index.repeat(n)]
    noisy = scores * np.random.default_rng(seed).lognormal(0, sd / 10, scores.shape)
    return noisy.set_axis([f"s{i}" for i in range(len(noisy))]), scores.index.to_numpy()


def blood_modules():
    profiles, modules = make_profiles(), {}
    for name in ["B", "NK"]:
        genes = (profiles[name] / profiles.drop(columns=name).max(axis=1)).nlargest(50).index
        modules |= {f"{name} weak": genes[-10:], f"{name} strong": genes[:10]}
    return modules, {name: name.split()[0] for name in modules}


def test_mdi_and_exclusion_by_hand():
    ranker = MDIRanker("B").fit(SCORES, TYPES)
    assert ranker.mdi_.to_dict() == pytest.approx({"sharp": 0.8, "blunt": 0.4, "off": 0.3125})
    assert ranker.max_diff_.to_dict() == pytest.approx({"sharp": 0.8, "blunt": 0.2, "off": -1})
    assert ranker.ranking_["rank"].tolist() == [1, 2, pd.NA]
    assert "not the highest type: see 'T'" in ranker.ranking_.excluded["off"]
    assert ranker.ranking_.mdi_low.isna().all() and (ranker.ranking_.note == "no replicates").all()


def test_agrees_with_the_authors_scripts(shared):
    expected = pd.read_csv(shared.path.parent / "expected" / "mdi_b_cells.tsv", sep="\t", index_col=0)
    references = {
        name: (
            shared.expression(f"references/{name}"),
            shared.table(f"references/{name}/samples.tsv").cell_type,
        )
        for name in ["iris", "dmap"]
    }
    options = {"states": {"B": ["Bcell-naïve", "Naïve B-cells"]}, "method": "geometric", "min_genes": 1}
    with pytest.warns(UserWarning):
        ranker = rank_modules(shared.path / "modules" / "immune.gmt", references, "B", **options)
    np.testing.assert_allclose(ranker.ranking_.loc[expected.index, expected.columns], expected, atol=1e-8)


def test_every_container_gives_the_same_ranking(contain):
    X, y = replicated()
    ranker, expected = MDIRanker("B").fit(contain(X), y), MDIRanker("B").fit(X, y)
    pd.testing.assert_frame_equal(ranker.ranking_, expected.ranking_)
    np.testing.assert_allclose(ranker.transform(contain(X)), X[["sharp"]])


def test_states_of_the_target_weigh_alike_and_stay_apart_for_other_targets():
    labels = ["resting", "resting", "resting", "active", "B", "NK"]
    X = pd.DataFrame({"t": [12, 12, 12, 4, 2, 2], "b": [1, 1, 1, 7, 10, 1]})
    ranker = MDIRanker({"t": "T", "b": "B"}, states={"T": ["resting", "active"]}).fit(X, labels)
    assert ranker.mdi_.to_dict() == pytest.approx({"t": 0.75, "b": 0.7})
    assert ranker.max_diff_["b"] == pytest.approx(0.3)
    assert ranker.per_dataset_.n_comparators.tolist() == [2, 3]
    assert ranker.ranking_.note.str.contains("fewer than 4 comparators").all()


def test_datasets_are_averaged_where_they_have_the_target_and_the_module():
    second = pd.DataFrame({"sharp": [100.0, 40, 60], "off": [9.0, 1, 1]}, ["B cells", "T", "NK"])
    X = pd.concat({"one": SCORES, "two": second, "three": SCORES[1:]})
    datasets, labels = (X.index.get_level_values(level).to_numpy() for level in (0, 1))
    ranker = MDIRanker("B", states={"B": "B cells"}).fit(X.reset_index(drop=True), labels, datasets)
    assert ranker.mdi_[["sharp", "blunt"]].tolist() == pytest.approx([0.65, 0.4])
    assert ranker.max_diff_["off"] == pytest.approx((-1 + 8 / 9) / 2)
    assert ranker.per_dataset_.query("module == 'sharp'").mdi.tolist() == pytest.approx([0.8, 0.5])
    assert ranker.ranking_.n_datasets.tolist() == [2, 1, 2]
    assert "fewer than 4 comparators in two;" in ranker.ranking_.note["sharp"]
    assert "not scored in two; no target to compare in three" in ranker.ranking_.note["blunt"]
    assert ranker.profiles_.loc[("two", "NK"), "sharp"] == 60


def test_whatever_has_no_mdi_is_excluded_with_its_reason():
    X = SCORES.assign(zero=[0, 1, 1, 1, 1], dark=0, empty=np.nan, free=1, lost=1, flat=0.1)
    targets = dict.fromkeys(["sharp", "zero", "dark", "empty", "flat", "unscored"], "B") | {"lost": "Eos"}
    with pytest.warns(UserWarning, match="No dataset has the target cell types 'Eos'"):
        ranking = MDIRanker(targets).fit(X, TYPES).ranking_
    reasons = {
        "zero": "'B' scores 0",
        "dark": "0 in every type",
        "empty": "not scored",
        "unscored": "not scored",
        "free": "no target",
        "lost": "no dataset scores it in both 'Eos'",
        "flat": "not the highest",
    }
    for module, reason in reasons.items():
        assert reason in ranking.excluded[module]
    assert ranking["rank"].dropna().to_dict() == {"sharp": 1}


def test_without_targets_each_module_gets_the_type_that_it_marks_best():
    X = SCORES.assign(myeloid=[1, 1, 1, 8, 9], dark=0)
    assert MDIRanker().fit(X, TYPES).targets_.tolist() == ["B", "B", "T", "Neut", ""]
    ranker = MDIRanker(states={"Myeloid": ["Mono", "Neut"]}).fit(X, TYPES)
    assert ranker.best_modules_.to_dict() == {"sharp": "B", "myeloid": "Myeloid", "off": "T"}


def test_a_type_that_wins_only_in_the_absence_of_its_rival_is_not_the_target():
    X = pd.DataFrame({"m": [10, 6, 1, 6, 1]})
    assert MDIRanker().fit(X, ["T", "NK", "B", "NK", "B"], list("aaabb")).targets_["m"] == "T"


@given(st.integers(0, 1000), st.floats(0.01, 100), st.permutations(list(SCORES)))
def test_ranking_ignores_units_and_the_order_of_modules(seed, factor, order):
    X, y = replicated(seed)
    ranker = MDIRanker("B", n_bootstraps=20)
    expected = ranker.fit(X, y).ranking_
    pd.testing.assert_frame_equal(ranker.fit(X[order] * factor, y).ranking_, expected)
    assert (expected.max_diff <= expected.mdi).all() and (expected.mdi_high <= 1).all()


def test_labels_are_matched_by_sample_name():
    X, y = replicated()
    shuffled = pd.Series(y, X.index)[::-1]
    assert MDIRanker("B").fit(X, shuffled).mdi_.equals(MDIRanker("B").fit(X, y).mdi_)


def test_the_interval_is_students_when_one_comparator_varies():
    other = np.array([2.0, 3, 5, 6])
    X, y = pd.DataFrame({"m": [20, 20, *other]}), ["B"] * 2 + ["T"] * 4
    row = MDIRanker("B", n_bootstraps=20_000).fit(X, y).ranking_.loc["m"]
    low, high = stats.ttest_1samp(1 - other / 20, 0).confidence_interval()
    assert (row.mdi_low, row.mdi_high) == pytest.approx((low, high), abs=0.003)


@pytest.mark.parametrize("n_per_type", [2, 3, 10])
def test_intervals_hold_the_true_mdi(n_per_type):
    assert 0.92 < interval_coverage(n_per_type, n_modules=1000) < 0.99


def test_rank_stability_tells_a_clear_lead_from_a_close_one():
    X, y = replicated()
    X["twin"] = X.blunt.groupby(y).transform(lambda scores: scores.to_numpy()[::-1])
    stability = MDIRanker("B").fit(X, y).ranking_.rank_stability
    assert stability["sharp"] == 1 and 0.4 < stability["twin"] < 0.6 and np.isnan(stability["off"])


def test_a_missing_score_is_skipped_in_the_mean_and_the_bootstrap():
    X, y = replicated()
    X.iloc[0] = np.nan
    ours, expected = (MDIRanker("B").fit(*data).ranking_ for data in [(X, y), (X[1:], y[1:])])
    np.testing.assert_allclose(ours[["mdi", "mdi_low"]], expected[["mdi", "mdi_low"]], atol=0.015)


def test_a_target_that_may_be_zero_has_no_lower_bound():
    X = pd.DataFrame({"m": [0, 9, 1, 1]})
    row = MDIRanker("B").fit(X, list("BBTT")).ranking_.loc["m"]
    assert (row.mdi_low, row.mdi_high) == (-np.inf, 1)


def test_transform_keeps_the_best_and_score_is_their_held_out_mdi():
    ranker = MDIRanker({"sharp": "B", "blunt": "B", "off": "T"}, n_best=2).fit(SCORES, TYPES)
    assert list(ranker.transform(SCORES.iloc[:, ::-1])) == ["sharp", "blunt", "off"]
    held_out = SCORES + 10
    assert ranker.score(held_out, TYPES) == pytest.approx(((0.4 + 0.2) / 2 + 6.25 / 18) / 2)
    assert ranker.score(held_out[1:], TYPES[1:]) == pytest.approx(7 / 18)
    with pytest.warns(UserWarning, match="undefined for 'off'"):
        assert ranker.score(held_out.assign(off=0), TYPES) == pytest.approx(0.15)
    with pytest.warns(UserWarning, match="lacks the modules 'off'"):
        assert ranker.transform(SCORES.drop(columns="off")).off.isna().all()
    with pytest.raises(ValueError, match="must hold one of the cell types"):
        ranker.score(SCORES[2:], TYPES[2:])


def test_pipeline_is_tuned_and_applied_to_bulk():
    (modules, targets), (X, y) = blood_modules(), make_reference()
    pipe = make_pipeline(ModuleScorer(modules), MDIRanker(targets, n_bootstraps=0))
    search = GridSearchCV(pipe, {"mdiranker__n_best": [2, 1]}, cv=StratifiedKFold(3), error_score="raise")
    cohort = make_cohort()
    best = search.fit(X, y).transform(cohort.expression)
    assert list(best) == list(search.best_estimator_.get_feature_names_out()) == ["B strong", "NK strong"]
    assert best["B strong"].corr(cohort.fractions.B) > 0.85


def test_datasets_are_routed_to_fit_and_score():
    (modules, targets), (X, y) = blood_modules(), make_reference()
    study = np.arange(len(X)) % 3
    X = X.mul(10.0**study, axis=0)
    with sklearn.config_context(enable_metadata_routing=True):
        ranker = MDIRanker(targets).set_fit_request(datasets=True).set_score_request(datasets=True)
        search = GridSearchCV(make_pipeline(ModuleScorer(modules), ranker), {}, cv=LeaveOneGroupOut())
        search.fit(X, y, groups=study, datasets=study)
    assert (search.best_estimator_[-1].ranking_.n_datasets == 3).all() and search.best_score_ > 0.3


def test_rank_modules_joins_studies_with_other_genes_and_names():
    modules, targets = blood_modules()
    (X, y), (other, _) = make_reference(), make_reference(random_state=1)
    other = other.drop(columns=modules["B weak"]).rename(columns=str.lower)
    references = {"one": (X, y), "two": (other, y.replace("B", "CD19+")[::-1])}
    with pytest.warns(UserWarning, match="B weak"):
        ranker = rank_modules(modules, references, targets, states={"B": ["CD19+"]}, normalize=True)
    scaled = [x.div(x.sum(axis=1) / 1e6, axis=0).rename(columns=str.upper) for x in (X, other)]
    means = [np.log2(x[modules["B strong"]] + 1).mean(axis=1) for x in scaled]
    assert ranker.mdi_["B strong"] == pytest.approx(
        np.mean([1 - m[y != "B"].mean() / m[y == "B"].mean() for m in means])
    )
    assert ranker.ranking_.n_datasets.to_dict() == {"B strong": 2, "B weak": 1, "NK strong": 2, "NK weak": 2}
    with pytest.raises(ValueError, match=r"dataset 'two'.*looks logged"):
        rank_modules(modules, {"one": (X, y), "two": (np.log2(X + 1), y)})
    with pytest.raises(TypeError, match="dict of datasets"):
        rank_modules(modules, {"one": X})


def test_a_misspelt_state_is_reported():
    with pytest.warns(UserWarning, match="'Nuet'"):
        MDIRanker(states={"Myeloid": ["Mono", "Nuet"]}).fit(SCORES, TYPES)


def test_transform_refuses_when_every_module_is_excluded():
    with pytest.raises(ValueError, match="Every module was excluded"):
        MDIRanker("NK").fit_transform(SCORES, TYPES)


@pytest.mark.parametrize(
    ("options", "X", "y", "error", "cause"),
    [
        ({"targets": "Eos"}, SCORES, TYPES, ValueError, "No dataset has the target.*'Eos'"),
        ({"targets": {"other": "B"}}, SCORES, TYPES, ValueError, "'other'.*'sharp'"),
        ({"targets": {"sharp": "B"}}, SCORES.to_numpy(), TYPES, ValueError, "DataFrame or AnnData"),
        ({"targets": ["B"] * 3}, SCORES, TYPES, TypeError, "dict or Series"),
        ({"targets": {"sharp": ["B", "T"]}}, SCORES, TYPES, ValueError, "states"),
        ({"states": ["B"]}, SCORES, TYPES, TypeError, "states must be a dict"),
        ({"n_best": 0}, SCORES, TYPES, ValueError, "n_best"),
        ({"n_bootstraps": 3}, SCORES, TYPES, ValueError, "n_bootstraps"),
        ({}, SCORES - 3, TYPES, ValueError, "Centred scores"),
        ({}, SCORES * 0, TYPES, ValueError, "above 0"),
        ({}, SCORES.set_axis(["a", "a", "b"], axis=1), TYPES, ValueError, "name of its own"),
        ({}, SCORES, ["B"] * 5, ValueError, "another cell type"),
        ({}, SCORES, [*TYPES[:4], None], ValueError, "no label for the samples 'Neut'"),
        ({}, SCORES, SCORES, ValueError, "one label for each sample"),
        ({}, SCORES, "cell_type", TypeError, "column itself"),
    ],
)
def test_bad_input_is_refused(options, X, y, error, cause):
    with pytest.raises(error, match=cause):
        MDIRanker(**options).fit(X, y)

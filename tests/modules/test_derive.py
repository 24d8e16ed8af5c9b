import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skdeconv._expression import _storage
from skdeconv.modules import derive_by_correlation, derive_by_fold_change

LABELS = np.repeat([f"type {i}" for i in range(11)], 2)


def study(seed, n_genes=100):
    """Too few genes for their total to be taken for the depth, as they are not whole numbers."""
    rng = np.random.default_rng(seed)
    logs = np.repeat(rng.normal(6, 1, (11, n_genes)), 2, axis=0) + rng.normal(0, 0.3, (22, n_genes))
    logs[:2, :30] += 2.5
    values = 2**logs * (rng.random(logs.shape) > 0.02)
    return pd.DataFrame(values, [f"s{i}" for i in range(22)], [f"GENE{i}" for i in range(n_genes)])


def passing(X, fold=2, share=0.9):
    means = np.log2(X + 1).groupby(LABELS).mean()
    beaten = (means.loc["type 0"] - means.drop("type 0")) >= np.log2(fold) - 1e-9
    return beaten.sum() >= round(share * 10)


def most_correlated(X, baits, n):
    logs = np.log2(X + 1)
    return set.intersection(*(set(logs.corrwith(logs[bait]).nlargest(n).index) for bait in baits))


@given(st.integers(0, 1000), st.sampled_from([1.5, 2]), st.sampled_from([0.5, 0.7, 0.9]), st.integers(1, 3))
def test_fold_change_follows_its_rule(seed, fold, share, min_datasets):
    studies = [study(seed + i) for i in range(3)]
    references = {i: (X, LABELS) for i, X in enumerate(studies)}
    votes = sum(passing(X, fold, share) for X in studies)
    modules = derive_by_fold_change(references, "type 0", fold=fold, share=share, min_datasets=min_datasets)
    assert set(modules["type 0"]) == set(votes.index[votes >= min_datasets])


def test_every_container_gives_the_same_modules(contain, monkeypatch):
    monkeypatch.setattr(_storage, "BLOCK_VALUES", 700)
    X = study(0)
    X.iloc[5, [1, 7]] = np.nan
    held, baits = contain(X), ["GENE0", "GENE1"]
    by_fold = derive_by_fold_change({"only": (held, LABELS)}, ["type 0"], min_datasets=1)
    assert set(by_fold["type 0"]) == set(X.columns[passing(X)])
    assert set(derive_by_correlation(held, {"m": baits}, top=0.3)["m"]) == most_correlated(X, baits, 30)


def test_the_depth_of_a_sample_changes_no_module():
    X, baits = study(0, n_genes=1000), {"m": ["GENE0"]}
    deep = X.mul(np.where(LABELS == "type 0", 5, 1), axis=0)

    def derived(X, **options):
        by_fold = derive_by_fold_change({"only": (X, LABELS)}, ["type 0"], min_datasets=1, **options)
        return by_fold, derive_by_correlation(X, baits, **options)

    assert derived(deep) == derived(X)
    assert len(derived(deep, normalize=False)[0]["type 0"]) > 5 * len(derived(X)[0]["type 0"])


def test_studies_may_differ_in_genes_case_and_names():
    first, second = study(0).drop(columns="GENE3"), study(1)
    renamed = second.rename(columns=str.lower).iloc[:, ::-1]
    references = {"a": (first, LABELS), "b": (renamed, np.where(LABELS == "type 0", "zero", LABELS))}
    module = derive_by_fold_change(references, ["type 0"], states={"type 0": ["zero"]})["type 0"]
    both = passing(first) & passing(second)
    assert set(module) == set(both.index[both])


def test_states_are_averaged_and_the_strongest_genes_come_first():
    X = pd.DataFrame({"exactly": [15, 63, 15, 1], "strong": [255, 255, 1, 3], "one state": [63, 0, 7, 7]})
    references = {"only": (X, ["resting", "active", "B", "NK"])}
    options = {"states": {"T": ["resting", "active"]}, "min_datasets": 1}
    with pytest.warns(UserWarning, match="No gene qualifies for 'B', 'NK'"):
        assert derive_by_fold_change(references, **options) == {"T": ["strong", "exactly"]}
    assert derive_by_fold_change(references, "T", max_genes=1, **options) == {"T": ["strong"]}


def test_correlation_over_several_studies_takes_the_overlap():
    studies, baits = {"a": study(0), "b": study(1)}, ["GENE0", "GENE4"]
    expected = set.intersection(*(most_correlated(X, baits, 30) for X in studies.values()))
    studies["b"] = studies["b"].rename(columns=str.lower)
    assert set(derive_by_correlation(studies, {"m": baits}, top=0.3)["m"]) == expected


def test_one_percent_counts_the_genes_that_vary_and_keeps_ties():
    X = study(0, n_genes=600)
    X.iloc[:, 300:] = 7.0
    module = derive_by_correlation(X, {"m": ["gene0"]})["m"]
    assert module[0] == "GENE0" and set(module) == most_correlated(X.iloc[:, :300], ["GENE0"], 3)
    X["GENE299"] = X[module[-1]]
    assert set(derive_by_correlation(X, {"m": ["GENE0"]})["m"]) == {*module, "GENE299"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fold": 1}, "fold"),
        ({"share": 90}, "share"),
        ({"max_genes": 0}, "max_genes"),
        ({"min_datasets": 3}, "fewer than 3 datasets"),
        ({"cell_types": ["type 0", "Eos"]}, "'Eos'"),
        ({"fold": 1e6}, "No gene qualifies"),
        ({"references": {"a": (study(0).to_numpy(), LABELS)}}, "gene names"),
        (
            {"references": {"a": (study(0), LABELS), "b": (study(1).add_suffix("_at"), LABELS)}},
            "shares no gene",
        ),
    ],
)
def test_bad_input_for_fold_change_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        derive_by_fold_change(**{"references": {i: (study(i), LABELS) for i in (0, 1)}, **options})


@pytest.mark.parametrize(
    ("baits", "top", "cause"),
    [
        ({"m": ["GENE0", "absent"]}, 0.1, "lacks the baits 'absent'"),
        ({"m": ["absent"]}, 0.1, "one kind of gene id"),
        ({"m": ["flat"]}, 0.1, "do not vary"),
        ({"m": ["GENE0", "GENE90"]}, 0.01, "No gene qualifies"),
        ({"m": []}, 0.1, "empty"),
        ({"m": ["GENE0"]}, 5, "top"),
    ],
)
def test_bad_input_for_correlation_is_refused(baits, top, cause):
    with pytest.raises(ValueError, match=cause):
        derive_by_correlation(study(0).assign(flat=3.0), baits, top=top)

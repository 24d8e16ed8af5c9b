import numpy as np
import pandas as pd
import pytest

from skdeconv._expression import Expression, align, listing, match_genes

SAMPLES = pd.Index(["a", "b", "c"])


@pytest.mark.parametrize(
    ("wanted", "available", "positions"),
    [
        (["CD4", "CD19", "X"], ["cd19", " Cd4"], [1, 0, -1]),
        ([931, "920"], [920.0, 931.0], [1, 0]),
        (["ENSG00000010610"], ["ENSG00000010610.9"], [0]),
        (["AC004.1"], ["AC004.2"], [-1]),
        (["Dl", "dl"], ["dl"], [-1, 0]),
        (["DL"], ["dl", "Dl"], [-1]),
        (["CD4"], [], [-1]),
    ],
)
def test_genes_match_by_name(wanted, available, positions):
    assert match_genes(wanted, available).tolist() == positions


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 3],
        pd.Series([1, 2, 3]),
        pd.Series({"c": 3, "extra": 0, "a": 1, "b": 2}),
        {"c": 3, "a": 1, "b": 2},
    ],
)
def test_entries_follow_the_samples(values):
    assert align(values, SAMPLES).to_dict() == {"a": 1, "b": 2, "c": 3}


def test_integer_names_match_their_text():
    assert align(pd.Series({7: "x", 5: "y"}), pd.Index(["5", "7"])).tolist() == ["y", "x"]


def test_an_array_has_no_names_to_match():
    shuffled = pd.Series(["x", "y"], index=[1, 0])
    assert Expression(np.ones((2, 2))).align(shuffled).tolist() == ["x", "y"]


def test_a_missing_label_in_a_list_stays_missing():
    assert align(["x", np.nan, "y"], SAMPLES).isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (pd.Series({"a": 1, "c": 3, "d": 4}), "no entry for the samples 'b'"),
        (pd.Series([1, 2, 3, 4], ["b", "a", "a", "c"]), "'a' occur more than once"),
        ([1, 2], "2 entries for 3"),
        ("abc", "is the text 'abc'"),
        (None, "is None"),
    ],
)
def test_entries_that_do_not_fit_are_refused(values, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        align(values, SAMPLES)


def test_listing_shows_five():
    assert listing("abcdefg") == "'a', 'b', 'c', 'd', 'e' and 2 more"

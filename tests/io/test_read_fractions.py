import numpy as np
import pandas as pd
import pytest

from skdeconv.io import read_fractions

CLEAN = pd.DataFrame(
    {"Neutrophils": [0.6, 0.705], "Lymphocytes": [0.395, 0.2], "Monocytes": [0.005, 0.095]},
    index=["001", "NA"],
)
PERCENT = (CLEAN * 100).round(1)

SAME = {
    "fractions": CLEAN.to_csv(),
    "percentages": PERCENT.to_csv(),
    "percent signs": PERCENT.map("{}%".format).to_csv(),
    "German percent signs": PERCENT.map("{} %".format).to_csv(sep=";").replace(".", ","),
    "percent in the header": PERCENT.add_suffix(" (%)").to_csv(),
    "fractions under a percent header": CLEAN.add_prefix("% ").to_csv(),
    "samples in columns": CLEAN.T.to_csv(),
    "samples in columns, with totals": PERCENT.assign(Total=100).T.to_csv(index_label="Cell type"),
    "totals": PERCENT.assign(Total=100).to_csv(),
    "a row of means": pd.concat([CLEAN, CLEAN.mean().to_frame("Mean").T]).to_csv(),
    "groups": CLEAN.assign(group=["x", "y"]).to_csv(),
    "ids not first": CLEAN.assign(group="x", sample=CLEAN.index).to_csv(index=False),
    "CIBERSORT's results": CLEAN.assign(**{"P-value": 0.01, "Correlation": 0.9, "RMSE": 1.2}).to_csv(
        sep="\t", index_label="Mixture"
    ),
    "R's short header": CLEAN.to_csv(index_label=False),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [None, ["NA", "001"]])
@pytest.mark.parametrize("name", SAME)
def test_fractions_as_people_save_them_give_the_clean_result(save, name, samples):
    frame = read_fractions(save(SAME[name]), samples=samples)
    pd.testing.assert_frame_equal(frame, CLEAN, check_index_type=False, check_column_type=False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sample,B,T\na,40%,60%\nb,0.5,99.5%", "line 3: '0.5' has no percent sign"),
        ("sample,B,T\na,40,60\nb,0.4,0.6", "'b' have fractions, and others percentages"),
        ("sample,B %,B count\na,40,6.5\nb,30,7.1", "'B count' may not be"),
        ("sample,B,T\na,400,1600\nb,300,1200", "not fractions. Divide"),
        ("sample,B,T\na,-0.2,0.6\nb,0.3,0.7", "'B' have values below 0"),
        ("sample,Neut,Lymph\na,4.2,1.8\nb,3.9,2.2", "may be cell counts.*percent=True"),
        ("sample,Basophils (%)\na,0.4\nb,0.7", "says percent, but no value passes 1"),
        ("sample,B,B\na,0.4,0.6\nb,0.3,0.7", "More than one cell type is named 'B'"),
        ("sample,B,T\na,0.4,0.6\na,0.3,0.7", "More than one sample is named 'a'"),
        (",x,y\na,0.1,0.2\nb,0.3,0.1", "samples_in="),
    ],
)
def test_bad_fractions_are_refused(save, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_fractions(save(text))


def test_other_results_of_a_blood_count_are_not_cell_types(save):
    with pytest.warns(UserWarning, match="'WBC', 'Age'"):
        assert list(read_fractions(save(PERCENT.assign(WBC=6.5, Age=40).to_csv()))) == list(CLEAN)


def test_sums_tell_the_axis_when_names_do_not(save):
    frame = CLEAN.set_axis(["liver", "brain", "lung"], axis=1)
    for text in (frame.to_csv(), frame.T.to_csv()):
        assert list(read_fractions(save(text))) == ["liver", "brain", "lung"]


def test_options_settle_what_is_ambiguous(save):
    path = save(",x,y\na,0.1,0.2\nb,0.3,0.1")
    assert read_fractions(path, samples_in="columns").loc["x", "b"] == 0.3
    assert read_fractions(path, samples=["x"]).loc["x", "b"] == 0.3
    assert read_fractions(path, samples_in="rows", percent=True, columns=["y"]).to_dict("list") == {
        "y": [0.002, 0.001]
    }
    with pytest.raises(ValueError, match="samples_in must be"):
        read_fractions(path, samples_in="index")


def test_partial_fractions_and_gaps_are_kept_as_they_are(workbook):
    frame = read_fractions(workbook(flow=[["id", "B cells", "NK cells"], [1, 0.1, None], [2, 0.125, 0.05]]))
    assert list(frame.index) == ["1", "2"]
    np.testing.assert_array_equal(frame, [[0.1, np.nan], [0.125, 0.05]])


@pytest.mark.filterwarnings("ignore::skdeconv.exceptions.DataWarning")
@pytest.mark.parametrize(
    "name", ["Pearson Correlation", "Correlation (Spearman)", "fit RMSE", "r.squared", "Güte"]
)
def test_a_measure_of_the_fit_is_no_cell_type(save, name):
    shares = pd.DataFrame(np.random.default_rng(0).dirichlet([3] * 3, 8), columns=["liver", "lung", "brain"])
    shares = shares.eval("viscera = liver + lung").rename("s{}".format)
    found = read_fractions(
        save(shares.assign(**{name: np.linspace(0.6, 0.9, 8)}).to_csv(index_label="Mixture"))
    )
    assert list(found) == list(shares)


def test_a_small_value_beside_the_whole_is_a_subset_unless_the_table_is_a_tools(save):
    shares = pd.DataFrame(np.random.default_rng(0).dirichlet([9] * 3, 8), columns=["liver", "lung", "brain"])
    table = shares.assign(rest=np.linspace(0.01, 0.09, 8)).rename("s{}".format).rename_axis("sample")
    assert list(read_fractions(save(table.to_csv()))) == list(table)
    with pytest.warns(UserWarning, match="'rest' were left out"):
        assert list(read_fractions(save(table.assign(RMSE=0.8).to_csv()))) == list(shares)

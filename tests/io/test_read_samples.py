import numpy as np
import pytest

from skdeconv.io import read_cls, read_samples

BODY = "001,case,41.5\n002,case,38\nNA,control,60\n"
TEXT = "sample,group,age\n" + BODY
EXPECTED = {
    "group": {"001": "case", "002": "case", "NA": "control"},
    "age": {"001": 41.5, "002": 38, "NA": 60},
}

SAME = {
    "commas": TEXT,
    "tabs and CRLF": TEXT.replace(",", "\t").replace("\n", "\r\n"),
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "spaces": TEXT.replace(",", " "),
    "spaces around cells": TEXT.replace(",", " , "),
    "ids last": "group,age,Sample ID\ncase,41.5,001\ncase,38,002\ncontrol,60,NA",
    "ids under an unknown name": "group,tube,age\ncase,001,41.5\ncase,002,38\ncontrol,NA,60",
    "title": "Samples\n\n" + TEXT,
    "title with a comma": "Study 7, batch 2\n" + TEXT,
    "export details": "Exported by,the lab\nSamples,3\n\n" + TEXT,
    "comment": "# one, two, three\n" + TEXT,
    "commented header": "#" + TEXT,
    "footer": TEXT + "\nAges are in years,,\nTotal,3,\n",
    "empty row under the header": "sample,group,age\n\n" + BODY,
    "double spacing": TEXT.replace("\n", "\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in TEXT.splitlines()),
    "R's short header": "group,age\n" + BODY,
    "R's short header through Excel": "group,age,\n" + BODY,
    "R's row numbers": '"","sample","group","age"\n"1",001,case,41.5\n"2",002,case,38\n"3",NA,control,60',
    "R's row numbers and short header": "sample,group,age\n1,001,case,41.5\n2,002,case,38\n3,NA,control,60",
    "a row pasted twice": TEXT + "002,case,38\n",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [None, ["NA", "001", "002"]])
@pytest.mark.parametrize("name", SAME)
def test_sheet_as_people_save_it_gives_the_clean_result(save, name, samples):
    assert read_samples(save(SAME[name]), samples=samples).to_dict() == EXPECTED


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("sample,group\n", {}, "no samples"),
        (BODY, {}, "looks like a sample. Add a header"),
        ("S1,case\nS2,control", {}, "looks like a sample"),
        ("a,case\nb,control", {"samples": ["a", "b"]}, "looks like a sample"),
        (TEXT + "002,control,38\n", {}, "More than one sample is named '002'"),
        (TEXT + ",control,38\n", {}, "line 5: This row has no sample name"),
        (TEXT.replace("41.5", "41,5"), {}, "line 2: The row '001' has 4 cells"),
        ("sample,group,age\na,x,1,5\nb,y,2,5", {}, "has 4 cells"),
        ("sample,a,b\ngroup,x,y", {"samples": ["a", "b"]}, "Transpose"),
        (TEXT, {"samples": ["s1"]}, "No column has the samples 's1'; the first has '001'"),
        (TEXT, {"id_column": "tube"}, "no column of names called 'tube'"),
    ],
)
def test_bad_sheet_is_refused(save, text, options, cause):
    with pytest.raises(ValueError, match=cause):
        read_samples(save(text), **options)


def test_known_samples_or_a_name_pick_the_id_column(save):
    path = save("sample,file,group\na,a.bam,x\nb,b.bam,y")
    assert list(read_samples(path).index) == ["a", "b"]
    assert list(read_samples(path, samples=["b.bam"]).index) == ["a.bam", "b.bam"]
    assert list(read_samples(path, id_column="File").index) == ["a.bam", "b.bam"]


@pytest.mark.parametrize("title", ["", "Study 7, batch 2\n\n"])
def test_label_that_could_be_a_header_stays_a_label(save, title):
    sheet = read_samples(save(title + "tube,status\na,patient\nb,donor\nc,patient"))
    assert sheet["status"].to_dict() == {"a": "patient", "b": "donor", "c": "patient"}


def test_semicolons_in_labels_are_not_the_separator(save):
    assert read_samples(save("sample,drugs\na,x;y\nb,x;z"))["drugs"].to_dict() == {"a": "x;y", "b": "x;z"}


def test_gaps_are_nan_and_codes_stay_text(save):
    text = "sample,drug,donor,box,dose,day\na,None,7,007,NA,1\nb,#N/A,8,010,2,2\nc,aspirin,9,011,3"
    sheet = read_samples(save(text))
    assert sheet["drug"].fillna("gap").tolist() == ["None", "gap", "aspirin"]
    assert sheet.loc["a", ["donor", "box"]].tolist() == ["7", "007"]
    np.testing.assert_array_equal(sheet[["dose", "day"]], [[np.nan, 1], [2, 2], [3, np.nan]])


def test_labels_in_another_case_are_one_group_but_genotypes_are_not(save):
    with pytest.warns(UserWarning, match="'stable' were read as 'Stable'"):
        sheet = read_samples(save("sample,group,locus\na,stable,AA\nb,Stable,Aa\nc,Stable,aa"))
    assert sheet.to_dict("list") == {"group": ["Stable"] * 3, "locus": ["AA", "Aa", "aa"]}


def test_sheet_of_samples_is_found_in_a_workbook(workbook):
    path = workbook(TPM=[["gene", 1, 2], ["ACTB", 5, 6]], Samples=[["id", "group"], [1, "x"], [2.0, "y"]])
    assert read_samples(path)["group"].to_dict() == {"1": "x", "2": "y"}


@pytest.mark.parametrize(
    "text",
    [
        "3 2 1\n# Stable ACR\n0 0 1\n",
        "3 2 1\r\n#Stable ACR\r\n1 1 2",
        "3\t2\t1\n#\tACR\tStable\nStable\tstable\tACR\n",
        "3,2,1\n# Stable,ACR,\n0,0,1",
    ],
)
def test_cls_labels_are_class_names(save, text):
    path = save(text, "groups.cls")
    assert read_cls(path).tolist() == ["Stable", "Stable", "ACR"]
    assert read_samples(path, samples=list("abc"))["class"].to_dict() == {
        "a": "Stable",
        "b": "Stable",
        "c": "ACR",
    }


def test_numeric_cls(save):
    assert read_cls(save("#numeric\n#Age\n41.5 38")).tolist() == [41.5, 38]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3 2 1\n# a b\n0 1", "3 samples in 2 classes are declared, but there are 2 labels"),
        ("3 2 1\n# a b\n0 1 2", "not certain which"),
        ("3 2 1\n# a b\n1 1 0", "not certain which"),
        ("2 2 1\n# a b\n0 1", "2 labels for 3 samples"),
        ("#numeric\n#Age\n1 2 3\n#Dose\n4 5 6", "one profile"),
        (TEXT, "three lines"),
    ],
)
def test_bad_cls_is_refused(save, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_cls(save(text), samples=list("abc"))


def test_cls_as_a_sample_sheet_needs_the_samples(save):
    with pytest.raises(ValueError, match="names no samples"):
        read_samples(save("2 2 1\n# a b\n0 1", "groups.cls"))


@pytest.mark.parametrize(
    ("header", "sep"),
    [(",{}", ","), ('"","{}"', ","), ('"{}"', "\t"), ('"{}"', " "), ("{},", ","), ("Study 7\n\n;{}", ";")],
)
@pytest.mark.parametrize("names", [["S1", "S2", "S3"], ["ann", "bob", "cy"]])
@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("group", ["x", "y", "y"]),
        ("x", ["x", "x", "y"]),
        ("0", [0, 1, 0]),
        ("age", [1, 2, 3]),
        ("cell_type", ["B", "T", "T"]),
    ],
)
@pytest.mark.parametrize("known", [False, True])
def test_row_names_and_one_column(save, header, sep, names, column, labels, known):
    rows = [
        header.format(column),
        *(f"{name}{sep}{label}" for name, label in zip(names, labels, strict=True)),
    ]
    sheet = read_samples(save("\n".join(rows)), samples=names if known else None)
    assert sheet.to_dict() == {column: dict(zip(names, labels, strict=True))}


def test_short_cls_labels_take_the_names_in_order_unless_their_initials_disagree(save):
    assert read_cls(save("3 2 1\n# Tumour Normal\nT T N")).tolist() == ["Tumour", "Tumour", "Normal"]
    assert read_cls(save("3 2 1\n# ill well\nb a b")).tolist() == ["ill", "well", "ill"]
    with pytest.raises(ValueError, match="not certain which"):
        read_cls(save("3 2 1\n# Normal Tumour\nT T N"))


def test_the_apostrophe_that_guards_a_name_is_dropped(save):
    sheet = read_samples(save("sample,group\n'-1,'+drug\n'=2,'tis"), samples=["-1", "=2"])
    assert sheet["group"].to_dict() == {"-1": "+drug", "=2": "'tis"}

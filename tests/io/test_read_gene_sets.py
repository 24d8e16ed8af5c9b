import pytest

from skdeconv.io import read_gene_sets

SETS = {"B cells": ["CD19", "MS4A1"], "T": ["CD3E", "CD3D", "CD2"]}
GMT = "B cells\tna\tCD19\tMS4A1\nT\tT cells, all\tCD3E\tCD3D\tCD2\n"
PAIRS = "".join(f"{name},{gene}\n" for name, genes in SETS.items() for gene in genes)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gmt", GMT),
        ("a.gmx", "B cells\tT\nblue\tred\nCD19\tCD3E\nMS4A1\tCD3D\n\tCD2\n"),
        ("a.gmx", "B cells\tT\n\t\nCD19\tCD3E\nMS4A1\tCD3D\n\tCD2\n"),
        ("a.csv", "B cells,T\nna,na\nCD19,CD3E\nMS4A1,CD3D\n,CD2\n"),
        ("a.GMT", "# version 2\n" + GMT.replace("\n", "\t\t\r\n") + "\r\n"),
        ("a.gmt", GMT.replace("MS4A1", "MS4A1\tCD19\tNA")),
        ("a.gmt", GMT.replace("T cells, all", "T").replace("\t", ",")),
        ("a.txt", "B cells\t\tCD19,1.0\tMS4A1,1.0\nT\t\tCD3E,1.0\tCD3D,1.0\tCD2,1.0\n"),
        ("a.csv", "source,target\n" + PAIRS),
        ("a.csv", "Markers\n\nSource;Target\n" + PAIRS.replace(",", ";")),
        ("a.csv", "gs_name,gene_symbol,weight\n" + PAIRS.replace("\n", ",0.5\n")),
        ("a.csv", "source,target\n" + "".join(f"{i},{pair}\n" for i, pair in enumerate(PAIRS.splitlines()))),
        ("a.tsv", "module\tgenes\nB cells\tCD19, MS4A1\nT\tCD3E;CD3D;CD2"),
    ],
)
def test_layouts_give_the_same_sets(save, name, text):
    assert read_gene_sets(save(text, name)) == SETS


@pytest.mark.parametrize("header", ["", "x\n", "Gene Symbol\n", '"GENES"\n', "V1\n", "B cells\n"])
def test_folder_has_a_set_in_each_file(save, header):
    save(header + "CD19\r\nMS4A1\r\n", "modules/B cells.csv", "utf-8-sig")
    save('"","x"\n"1","CD3E"\n"2","CD3D"\n"3","CD2"\n', "modules/T.CSV")
    save(b"\x00\x05\x16\x07", "modules/._T.csv")
    assert read_gene_sets(save("About these, in short", "modules/README.txt").parent) == SETS


def test_one_column_is_one_set_even_if_named_after_its_first_gene(save):
    assert read_gene_sets(save("CD19,\nMS4A1,\n", "CD19.csv")) == {"CD19": ["CD19", "MS4A1"]}


def test_dates_become_symbols_again(save):
    with pytest.warns(UserWarning, match="Mar-06"):
        assert read_gene_sets(save("NK\tna\tMar-06\tXCL1", "a.gmt")) == {"NK": ["MARCH6", "XCL1"]}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.gmt", GMT + "T\tna\tCD4\n", "line 3: An earlier set with other genes is also named 'T'"),
        ("a.gmt", GMT + "\tna\tCD4\n", "line 3: This set has no name"),
        ("a.gmt", "B\tMS4A1\tCD19\nT\tCD3E\tCD2\n", "second cell of a line is a description.*'MS4A1'"),
        ("a.csv", "B,T,NK\nCD19,CD3E,NKG7\nMS4A1,CD3D,GNLY", "not gene sets in a known layout"),
        ("a.csv", "source,target\nB,NA", "lists no genes"),
        ("a.csv", "source,target\nB,CD19\n,MS4A1", "'MS4A1' has no set"),
        ("a.csv", "source,target\nB,CD19\nT,CD3E,CD2", "has 3 cells, but the header has 2"),
        ("a.csv", "source,target,weight\nB,CD19,1\nB,CD3E,-1", "'CD3E' has a negative weight"),
    ],
)
def test_bad_file_is_refused(save, name, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_gene_sets(save(text, name))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.png": "x"}, "no files of genes"),
        ({"a.csv": "CD19", "a.txt": "CD2"}, "two files for the set 'a'"),
        ({"a.csv": "CD19,CD2\nCD4,CD3E"}, "a.csv: Each file .* one column"),
    ],
)
def test_bad_folder_is_refused(save, files, cause):
    paths = [save(text, f"modules/{name}") for name, text in files.items()]
    with pytest.raises(ValueError, match=cause):
        read_gene_sets(paths[0].parent)


def test_the_other_files_in_a_folder_of_sets_are_named(save, tmp_path):
    for name in ("B.csv", "T.list", "myeloid/DC.csv"):
        save("CD19\nMS4A1\n", name)
    with pytest.warns(UserWarning, match=r"'T.list', 'myeloid/DC.csv' were left out"):
        assert list(read_gene_sets(tmp_path)) == ["B"]

"""Delimited text and workbooks give the clean result, or an error that names the cause."""

import bz2
import csv
import gzip
import lzma
import re
from datetime import datetime
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from skdeconv.io import _matrix, _table, _text, _workbook, read_anndata, read_expression, read_signature

CLEAN = pd.DataFrame(
    {"CD19": [10.5, 0.0, 3.0], "ACTB": [1234.5, 2000.25, 987.0], "TP53": [0.125, 7.0, 12.5]},
    index=["s1", "s2", "s3"],
)
BODY = "CD19,10.5,0,3\nACTB,1234.5,2000.25,987\nTP53,0.125,7,12.5\n"
TEXT = "gene,s1,s2,s3\n" + BODY
GERMAN = TEXT.replace(",", ";").replace(".", ",")
ROWS = [["gene", *CLEAN.index], *([gene, *values] for gene, values in CLEAN.items())]


def assert_same(frame, expected=CLEAN):
    assert (list(frame.index), list(frame.columns)) == (list(expected.index), list(expected.columns))
    np.testing.assert_allclose(frame.to_numpy(), expected.to_numpy(), rtol=1e-12)


def beside(name, *cells, at=1):
    """The clean table with one more column."""
    rows = [line.split(",") for line in TEXT.splitlines()]
    return "\n".join(
        ",".join([*row[:at], str(cell), *row[at:]]) for row, cell in zip(rows, [name, *cells], strict=True)
    )


SAME = {
    "commas": TEXT,
    "tabs": TEXT.replace(",", "\t"),
    "semicolons": TEXT.replace(",", ";"),
    "bars": TEXT.replace(",", "|"),
    "aligned with spaces": CLEAN.T.rename_axis(columns="gene").to_string(),
    "spaces after commas": TEXT.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": CLEAN.T.to_csv(decimal=","),
    "thousands commas": TEXT.replace("1234.5", '"1,234.5"').replace("2000.25", '"2,000.25"'),
    "thousands points": GERMAN.replace("1234", "1.234").replace("2000", "2.000"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234").replace("2000", "2\xa0000"),
    "thousands apostrophes": TEXT.replace("1234", "1'234"),
    "accounting zero": TEXT.replace(",0,", ", -   ,"),
    "full-width digits": TEXT.replace("10.5", "\uff11\uff10\uff0e\uff15"),
    "exponents": TEXT.replace("1234.5", "1.2345E+03"),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "doubled CR": TEXT.replace("\n", "\r\r\n"),
    "all quoted": CLEAN.T.to_csv(quoting=csv.QUOTE_ALL),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Study 7, TPM; final\n\n" + TEXT,
    "padded title": "Study 7,,,\n,,,\n" + TEXT,
    "long preamble": "".join(f"Line {i} of the notes\n" for i in range(30)) + TEXT,
    "export details": "Exported,2024-01-05\nSamples,3\n\n" + TEXT,
    "comments": '# made by "a program\n' + TEXT.replace("ACTB", "# a remark\nACTB"),
    "commented header": "#" + TEXT,
    "groups above the header": ",case,case,control\n" + TEXT,
    "merged groups above the header": ",case,,control\n" + TEXT,
    "units under the header": "gene,s1,s2,s3\n,TPM,TPM,TPM\n" + BODY,
    "ages under the header": "gene,s1,s2,s3\nAge,41,38,60\n" + BODY,
    "footer": TEXT + "\nSource: our laboratory\nValues are TPM,,,\n",
    "totals row": TEXT + "Total,1245.125,2007.25,1002.5\n",
    "totals column": beside("Total", 13.5, 4221.75, 19.625, at=4),
    "HTSeq's counters": TEXT + "__no_feature,9,9,9\n__ambiguous,1,1,1\n",
    "STAR's counters": "gene,s1,s2,s3\nN_unmapped,9,9,9\nN_noFeature,1,1,1\n" + BODY,
    "empty rows": TEXT.replace("ACTB", ",,,\n\n  \nACTB") + ",,,\n\n",
    "empty first column": beside("", "", "", "", at=0),
    "empty middle column": beside("", "", "", "", at=2),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separators in the body": "gene,s1,s2,s3\n" + BODY.replace("\n", ",\n"),
    "a note in the margin": beside("", "", "check this", "", at=4),
    "no corner": ",s1,s2,s3\n" + BODY,
    "R's short header": "s1,s2,s3\n" + BODY,
    "R's short header through Excel": "s1,s2,s3,\n" + BODY,
    "R's short header and a title": "Study 7\n\ns1,s2,s3\n" + BODY,
    "R's short header and decimal commas": GERMAN.removeprefix("gene;"),
    "R's write.table": '"s1" "s2" "s3"\n' + re.sub(r"(?m)^(\w+)", r'"\1"', BODY).replace(",", " "),
    "R's row numbers": beside('""', '"1"', '"2"', '"3"', at=0),
    "R's row numbers and short header": beside("", 1, 2, 3, at=0)[1:],
    "pandas' row numbers, saved twice": beside("Unnamed: 0", 0, 1, 2, at=0),
    "descriptions": beside("Info", '"a, ""b"""', '"two\nlines"', '5" end'),
    "lengths": beside("Length", 1900, 1812, 2512),
    "lengths last": beside("gene_length_bp", 1900, 1812, 2512, at=4),
    "Entrez ids second": beside("Entrez_Gene_Id", 930, 60, 7157),
    "Entrez ids first": beside("ENTREZID", 930, 60, 7157, at=0),
    "Ensembl ids first": beside("id", "ENSG00000177455", "ENSG00000075624", "ENSG00000141510", at=0),
    "chromosomes": beside("chr", 16, 7, "X"),
    "detection p-values": beside("s1.Detection Pval", 0.01, 0, 0.5, at=2),
    "genes last": "s1,s2,s3,gene\n10.5,0,3,CD19\n1234.5,2000.25,987,ACTB\n0.125,7,12.5,TP53",
    "genes last, without a header": "s1,s2,s3,\n10.5,0,3,CD19\n1234.5,2000.25,987,ACTB\n0.125,7,12.5,TP53",
    "genes in columns": CLEAN.to_csv(),
    "genes in columns under the corner 'gene'": CLEAN.rename_axis("gene").to_csv(),
    "genes in columns, short header": CLEAN.to_csv(index_label=False),
    "genes in columns, with groups": CLEAN.assign(group=["a", "a", "b"]).to_csv(),
    "genes in rows under the corner 'Sample'": "Sample,s1,s2,s3\n" + BODY,
    "a row without a name": TEXT + ",1,2,3\nNA,1,2,3\n---,1,2,3\n",
    "spaces around names": TEXT.replace("CD19", " CD19\xa0").replace("s2", "s2\u200b "),
    "duplicates": TEXT.replace("10.5,0,3", "8.5,NA,1") + "CD19,2,0,2\n",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAME)
def test_table_as_people_save_it_gives_the_clean_result(save, name):
    assert_same(read_expression(save(SAME[name])))


REFUSED = {
    "empty": ("", "is empty"),
    "header only": ("gene,s1,s2\n", "No table of names and numbers"),
    "one column": ("1\n2\n3\n", "No table of names and numbers"),
    "no header": (BODY, "No header was found.*'CD19'"),
    "no gene names": ("s1,s2\n1,2\n3,4\n", "no column of gene names"),
    "no samples": ("gene,length\nACTB,5\nCD19,6\n", "None of the columns"),
    "two headers": (",a,b,c\n,s1,s2,s3\n" + BODY, "Lines 1 and 2 could both be the header"),
    "truncated": (TEXT[:-6], "line 4.*'TP53'.*truncated"),
    "truncated in a quote": (TEXT + '"CD', "line 5: A quote is opened"),
    "short row": (TEXT.replace(",2000.25", ""), "line 3.*'ACTB' has 3 cells.*Write NA"),
    "long row": (TEXT.replace("1234.5", "1,234.5"), "line 3.*'ACTB' has 5 cells.*quotes"),
    "unquoted decimal commas": ("gene,s1\nACTB,1,5\nCD19,2,5\n", "Column 3 holds numbers.*Decimal commas"),
    "unnamed sample": (TEXT.replace("s2", ""), "Column 3 holds numbers"),
    "unnamed last sample": (TEXT.replace(",s3", ""), "Column 4 holds numbers"),
    "a word for a number": (TEXT.replace("2000.25", "high"), "line 3: 'high' in the column 's2'.*write NA"),
    "a column of dirty numbers": (beside("s4", "<5", "<5", "7*"), "'<5' in the column 's4'"),
    "a first row of words": (TEXT.replace("CD19,10.5,0,3", "LYZ,low,low,low"), "line 2: 'low'"),
    "a date for a number": (GERMAN.replace("12,5", "12. Mai"), "'12. Mai' in the column 's3'"),
    "both decimal marks": (TEXT.replace("10.5", '"10,5"'), "'10,5'.*decimal mark"),
    "thousands or decimals": ("gene;s1;s2\nACTB;1.234;56\nCD19;7;12.500\n", "'1.234' may be 1234.*decimal="),
    "repeated sample": (TEXT.replace("s3", "s1"), "More than one sample is named 's1'"),
    "repeated sample in rows": (CLEAN.to_csv().replace("s3", "s1"), "More than one sample is named 's1'"),
    "two tables": (TEXT + "\n" + TEXT, "line 6: 's1'"),
    "long table": (
        CLEAN.rename_axis("sample").reset_index().melt("sample", var_name="gene").to_csv(index=False),
        "'s1', 's2', 's3' in the column 'sample'. Pivot",
    ),
    "unknown axis": (
        pd.DataFrame(np.ones((3, 40))).add_prefix("g").rename("s{}".format).to_csv(),
        "genes_in=",
    ),
    "web page": ("<!DOCTYPE html><p>Not found", "web page"),
    "old workbook": (b"\xd0\xcf\x11\xe0" + bytes(100), r"old \.xls"),
    "R data": (gzip.compress(b"X\n\x00\x00\x00\x03"), "write.csv"),
    "binary": (bytes(range(8)) * 100, "not a text table|not text"),
    "truncated gzip": (gzip.compress(TEXT.encode())[:-12], "truncated"),
    "truncated workbook": (b"PK\x03\x04" + bytes(50), "truncated"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_bad_table_is_refused_with_its_path_and_the_cause(save, name):
    content, cause = REFUSED[name]
    with pytest.raises(ValueError, match=f"table.txt.*({cause})"):
        read_expression(save(content))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"genes_in": "index"}, "genes_in must be"),
        ({"decimal": ";"}, "decimal must be"),
        ({"log_offset": 1}, "log_base=2"),
        ({"log_base": 2}, "already linear"),
        ({"layer": "counts"}, "only h5ad and zarr"),
        ({"columns": ["s9"]}, "no column 's9'"),
        ({"gene_column": "symbol"}, "no column of names called 'symbol'"),
        ({"encoding": "no such"}, "encoding no such"),
    ],
)
def test_bad_option_is_refused(save, options, cause):
    with pytest.raises(ValueError, match=cause):
        read_expression(save(TEXT), **options)


def test_what_is_not_a_file_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_expression(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="is a folder"):
        read_expression(tmp_path)
    with pytest.raises(TypeError, match="not a DataFrame"):
        read_expression(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["naïve", "Müller 5 µg", "Œuf à 37°C"])
def test_encodings_of_windows_need_no_option(save, encoding, name):
    assert read_expression(save(TEXT.replace("s2", name), encoding=encoding)).index[1] == name


def test_other_encoding_is_asked_for(save):
    path = save(TEXT.replace("s2", "対照群、患者"), encoding="shift_jis")
    with pytest.raises(ValueError, match="encoding="):
        read_expression(path)
    assert read_expression(path, encoding="shift_jis").index[1] == "対照群、患者"


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_content_tells_the_compression(save, packer):
    assert_same(read_expression(save(packer.compress(TEXT.encode()), "wrongly named.xls")))


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "NaN", "null", "#N/A", "#DIV/0!", "-", ".", " N.D. "])
def test_missing_value_is_nan(save, gap):
    assert_same(read_expression(save(TEXT.replace("10.5", gap))), CLEAN.replace(10.5, np.nan))


@pytest.mark.parametrize(
    "names",
    [
        ["001", "NA", "1e3"],
        ["1", "2", "3"],
        ["Sample R", "Sample S", "Sample T"],
        ["Start", "Middle", "End"],
        ["Total", "Input", "Stable"],
        ["CD4", "CD14", "CD19"],
    ],
)
@pytest.mark.parametrize("transpose", [False, True])
def test_sample_names_stay_as_written(save, names, transpose):
    expected = CLEAN.set_axis(names)
    assert_same(read_expression(save((expected if transpose else expected.T).to_csv())), expected)


@pytest.mark.parametrize("n_samples", [1, 2])
@pytest.mark.parametrize("end", ["", ","])
def test_short_header_over_few_samples(save, n_samples, end):
    text = CLEAN[:n_samples].T.to_csv(index_label=False).replace("\n", end + "\n", 1)
    assert_same(read_expression(save(text)), CLEAN[:n_samples])


def test_genes_named_like_annotations_stay(save):
    expected = CLEAN.assign(GC=1.0, SET=2.0, MAX=3.0, RANK=4.0, B2M=5.0, nan=6.0, IDS=7.0)
    assert_same(read_expression(save(expected.to_csv())), expected)
    assert_same(read_expression(save(expected.T.to_csv())), expected)


@pytest.mark.parametrize("corner", ["", "GeneID,", ","])
def test_entrez_ids_can_name_the_genes(save, corner):
    path = save(
        f"{corner}s1,s2,s3\n" + BODY.replace("CD19", "930").replace("ACTB", "60").replace("TP53", "43160")
    )
    assert_same(read_expression(path), CLEAN.set_axis(["930", "60", "43160"], axis=1))


def test_an_id_stands_in_for_a_missing_symbol_and_can_be_chosen(save):
    path = save(beside("probe", "1_at", "2_at", "3_at", at=0).replace("TP53", "---"))
    assert list(read_expression(path)) == ["CD19", "ACTB", "3_at"]
    assert list(read_expression(path, gene_column="Probe")) == ["1_at", "2_at", "3_at"]


def test_doubtful_annotation_is_reported_and_can_be_read(save):
    path = save(beside("GC", 1, 2, 3))
    with pytest.warns(UserWarning, match="'GC' were taken for annotations"):
        assert_same(read_expression(path))
    assert list(read_expression(path, columns=["GC", "s1"]).index) == ["GC", "s1"]


def test_ids_under_an_unknown_header_are_not_taken_for_a_sample(save):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(30, (300, 3)), columns=list("abc")).rename(
        "g{}".format
    )
    with pytest.raises(ValueError, match="'EG' holds whole numbers"):
        read_expression(save(counts.assign(EG=np.arange(300) * 7).to_csv()))


@pytest.mark.parametrize(("sep", "mark"), [(",", ","), ("\t", ","), (";", "."), ("\t", ".")])
def test_many_counts_show_their_thousands_separator_and_a_column_of_lengths(save, sep, mark):
    counts = pd.DataFrame(
        np.random.default_rng(0).lognormal(4, 3, (300, 3)).astype(int) % 10**6, columns=list("abc")
    )
    cells = counts.rename("g{}".format).map(lambda count: f"{count:,}".replace(",", mark))
    np.testing.assert_array_equal(read_expression(save(cells.to_csv(sep=sep))), counts.T)
    with pytest.raises(ValueError, match="'bases' holds whole numbers"):
        read_expression(save(cells.assign(bases=[500, 700, 900] * 100).to_csv(sep=sep)))


def test_options_settle_what_is_ambiguous(save):
    path = save(REFUSED["thousands or decimals"][0])
    assert read_expression(path, decimal=",")["ACTB"].tolist() == [1234, 56]
    assert read_expression(path, decimal=".")["ACTB"].tolist() == [1.234, 56]
    path = save(REFUSED["unknown axis"][0])
    assert read_expression(path, genes_in="columns").shape == (3, 40)
    assert read_expression(path, genes_in="rows").shape == (40, 3)


def test_logs_are_kept_unless_a_base_is_given(save):
    path = save(np.log2(CLEAN + 1).T.to_csv())
    assert_same(read_expression(path), np.log2(CLEAN + 1))
    assert_same(read_expression(path, log_base=2))
    path = save(np.log10(CLEAN + 0.5).T.to_csv())
    np.testing.assert_allclose(read_expression(path, log_base=10, log_offset=0.5), CLEAN, atol=1e-9)


def test_negative_duplicates_are_merged_too(save):
    assert read_expression(save("gene,a,b\nACTB,-1,-5\nACTB,-2,-3"))["ACTB"].tolist() == [-1, -3]


def test_annotations_beside_samples_in_rows_go_to_obs(save):
    with pytest.warns(UserWarning, match="'age'"):
        adata = read_anndata(save(CLEAN.assign(age=[40, 50, 60], group=list("aab")).to_csv()))
    assert_same(adata.to_df())
    assert adata.obs.to_dict("list") == {"age": [40, 50, 60], "group": ["a", "a", "b"]}


def with_genes(genes):
    symbols = [*genes, *(f"ZNF{i}" for i in range(20))]
    return "gene\ts1\n" + "\n".join(f"{gene}\t{i}" for i, gene in enumerate(symbols))


@pytest.mark.parametrize(
    "dates",
    [
        ["7-Mar", "2-Sep", "1-Dec"],
        ["Mar-07", "Sep-02", "Dec-01"],
        ["07. Mrz", "02. Sep", "01. Dez"],
        ["07-mars", "02-sept", "01-déc"],
        ["07-Mar-18", "02-Sep-18", "01-Dec-18"],
        ["3/7/2018", "9/2/2018", "12/1/2018"],
        ["07.03.2018", "02.09.2018", "01.12.2018"],
        ["2018-03-07 00:00:00", "2018-09-02 00:00:00", "2018-12-01 00:00:00"],
        ["3月7日", "9月2日", "12月1日"],
        ["43166", "43345", "43435"],
    ],
)
def test_dates_become_symbols_again(save, dates):
    with pytest.warns(UserWarning, match="dates.*'MARCH7', 'SEPT2', 'DEC1'.*as Text"):
        assert list(read_expression(save(with_genes(dates))))[:3] == ["MARCH7", "SEPT2", "DEC1"]


def test_number_that_became_the_year_is_restored(save):
    with pytest.warns(UserWarning, match="dates"):
        assert list(read_expression(save(with_genes(["2002-09-01", "2007-09-01"]))))[:2] == ["SEPT2", "SEPT7"]


@pytest.mark.parametrize("dates", [["1-Mar", "1-Mar"], ["2-Mar"], ["09/03/2018"]])
def test_date_that_may_be_two_genes_is_left_out(save, dates):
    with pytest.warns(UserWarning, match="more than one gene"):
        assert read_expression(save(with_genes(dates))).columns[0] == "ZNF0"


@pytest.mark.filterwarnings("error")
def test_symbols_that_resemble_dates_stay(save):
    genes = ["SEPT2", "MARCH1", "SET.1", "JUN.2", "OCT-4", "sep-1", "NKX2-1", "5S_rRNA", "3.8-1"]
    assert list(read_expression(save(with_genes(genes))))[: len(genes)] == genes


def test_workbook_with_title_offset_date_cells_and_text_numbers(workbook):
    rows = [["Study 7"], [], *([None, *row] for row in ROWS), [None, datetime(2018, 9, 2), "1.5", 2, 1.125]]
    with pytest.warns(UserWarning, match="SEPT2"):
        assert_same(read_expression(workbook(data=rows)), CLEAN.assign(SEPT2=[1.5, 2, 1.125]))


def test_numbers_in_a_workbook_are_never_taken_for_thousands(workbook):
    rows = [["gene", 1, 2], *([f"ZNF{i}", 1.234, 56] for i in range(9))]
    assert read_expression(workbook(data=rows))["ZNF0"].to_dict() == {"1": 1.234, "2": 56}


def test_the_only_sheet_with_a_matrix_is_found(workbook):
    assert_same(
        read_expression(workbook(first=[["About this file"]], data=ROWS, ids=[["a", "b"]] * 3, empty=[]))
    )


def test_one_of_several_matrices_must_be_named(workbook):
    path = workbook(counts=[["gene", "a"], ["ACTB", 1]], TPM=ROWS)
    with pytest.raises(ValueError, match=r"several tables: 'counts', 'TPM'.*sheet="):
        read_expression(path)
    with pytest.raises(ValueError, match="no sheet 'FPKM'"):
        read_expression(path, sheet="FPKM")
    assert_same(read_expression(path, sheet="tpm"))


def test_other_zip_archives_are_refused(tmp_path):
    with ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", TEXT)
    with pytest.raises(ValueError, match=r"zip archive of 'a\.csv'"):
        read_expression(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (_text, "MAX_BYTES"),
        (_table, "MAX_LINES"),
        (_table, "MAX_LINE_LENGTH"),
        (_matrix, "MAX_VALUES"),
        (_matrix, "MAX_COLUMNS"),
    ],
)
def test_text_past_a_limit_is_refused(save, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(ValueError, match=r"past the limit.*h5ad"):
        read_expression(save(TEXT))


@pytest.mark.parametrize("limit", ["MAX_WORKBOOK_BYTES", "MAX_WORKBOOK_CELLS"])
def test_workbook_past_a_limit_is_refused(workbook, monkeypatch, limit):
    monkeypatch.setattr(_workbook, limit, 10)
    with pytest.raises(ValueError, match="past the limit"):
        read_expression(workbook(data=ROWS))


def test_huge_compressed_file_is_refused_before_it_is_unpacked(save):
    # Unpacking would first meet the damaged end, and say so instead.
    member = gzip.compress(b"0," * 2**19)
    with pytest.raises(ValueError, match="4 GiB of text, once unpacked"):
        read_expression(save(member * 4000 + b"damaged" * 4_000_000))


def test_blocks_are_joined_and_errors_name_the_true_line(save, monkeypatch):
    monkeypatch.setattr(_matrix, "_BLOCK_VALUES", 1)
    expected = pd.DataFrame(np.arange(1400).reshape(2, 700) / 4, ["a", "b"]).add_prefix("ZNF")
    assert_same(read_expression(save(expected.T.to_csv())), expected)
    with pytest.raises(ValueError, match="line 652: 'x'"):
        read_expression(save(expected.T.to_csv().replace("ZNF650,162.5", "ZNF650,x")))


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 5), st.integers(2, 8)),
        elements=st.integers(-(10**6), 10**8).map(lambda n: n / 16),
    ),
    st.sampled_from([(",", "."), ("\t", "."), (";", "."), (";", ","), ("\t", ","), (",", ",")]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
    st.booleans(),
)
def test_whatever_pandas_writes_is_read_back(tmp_path_factory, values, marks, quoting, transpose, is_short):
    expected = pd.DataFrame(values).add_prefix("ZNF").rename("s{}".format)
    path = tmp_path_factory.mktemp("written") / "table.txt"
    cells = expected.map(lambda value: f"{value:.4f}".replace(".", marks[1]))
    (cells.T if transpose else cells).to_csv(
        path, sep=marks[0], quoting=quoting, index_label=False if is_short else None
    )
    assert_same(read_expression(path), expected)


def test_signature_is_genes_by_types(save):
    text = "Gene symbol\tB cells naive\tBand cells\tCD8\nMS4A1\t900.5\t2\t3\nCD8A\t1\t2\t700\n"
    assert read_signature(save(text)).to_dict("index") == {
        "MS4A1": {"B cells naive": 900.5, "Band cells": 2, "CD8": 3},
        "CD8A": {"B cells naive": 1, "Band cells": 2, "CD8": 700},
    }
    with pytest.raises(ValueError, match="two or more"):
        read_signature(save("gene,B\nMS4A1,5\nCD8A,1"))

import numpy as np
import pandas as pd
import pytest

from skdeconv.cli import _workbook
from skdeconv.cli._tables import write_tables


@pytest.fixture
def sheets(tmp_path):
    def write(fdr=None, **tables):
        write_tables(tables, tmp_path, fdr)
        return pd.read_excel(tmp_path / "results.xlsx", sheet_name=None)

    return write


def test_the_tsv_is_what_pandas_writes(sheets, tmp_path):
    table = pd.DataFrame(
        {
            "name": ['say "a"', "tab\there", None, "two\nlines"],
            "value": [1 / 3, np.nan, -np.inf, 1e-300],
            "count": [1, -2, 3, 10**12],
            "known": [True, False, True, True],
        }
    )
    sheets(mixed=table)
    expected = table.to_csv(sep="\t", index=False, float_format="%.8g", lineterminator="\n")
    assert (tmp_path / "mixed.tsv").read_text() == expected


def test_a_long_gene_list_runs_on_in_further_columns(sheets):
    lists = [";".join(f"ENSG{i:011d}" for i in range(5000)), "CD19"]
    parts = sheets(enrichment=pd.DataFrame({"genes": lists}))["enrichment"].fillna("")
    assert parts.sum(axis=1).tolist() == lists
    assert all(cell.startswith("ENSG") for cell in parts.iloc[0])


def test_text_like_the_writers_own_markup_stays_text(sheets):
    names = ["<r><t>a</t></r>", "<r>&</r>", "<r>"]
    assert sheets(names=pd.DataFrame({"name": names}))["names"].name.tolist() == names


def test_the_first_sheet_says_what_the_others_leave_out(sheets, monkeypatch, tmp_path):
    monkeypatch.setattr(_workbook, "_MOST_CELLS", 6)
    genes = pd.DataFrame({"gene": list("abcd"), "fdr": [0.01, 0.1, 0.5, np.nan]})
    found = sheets(0.1, genes=genes, long=pd.DataFrame({"x": range(9)}))
    contents = found["contents"].set_index("sheet")
    assert found["genes"].gene.tolist() == ["a", "b"]
    assert contents[["rows here", "rows in all"]].to_numpy().tolist() == [[2, 4], [6, 9]]
    assert "cut to the first 6 rows" in contents.loc["long", "what is here"]
    assert len(pd.read_csv(tmp_path / "genes.tsv", sep="\t")) == 4

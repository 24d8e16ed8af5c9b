"""A sheet says which columns are samples, under names that programs may have rewritten."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from skdeconv._expression._rewritten import ABSENT, AMBIGUOUS, match_samples
from skdeconv.exceptions import DataWarning, FileFormatError
from skdeconv.io import read_anndata, read_fractions, read_samples

SPELLINGS = [  # in the expression, and in the sheet
    ("TCGA.AA.000{}", "TCGA-AA-000{}"),
    ("X{}", "{}"),
    ("X{}.ctl", "{} ctl"),
    ("Ctl_{}", "ctl-{}"),
    ("/data/run_1/aligned/s{}.sorted.bam", "s{}"),
    ("aligned.s{}.bam", "s{}"),
    ("s{}Aligned.sortedByCoord.out.bam", "s{}"),
    ("GSM77_s{}_(HG-U133_Plus_2).CEL.gz", "s{}"),
    ("S{}_S2_L001", "S{}"),
    ("{:03}", "{}"),
    ("s{}", "s{}.CEL"),
    ("TCGA-AA-00{:02}-01A-11R-A41B-07", "TCGA-AA-00{:02}"),
    ("TCGA.AA.00{:02}.01A", "tcga-aa-00{:02}"),
]


def table(names):
    values = [np.arange(len(names)) + 100 * gene for gene in (1, 2)]
    return pd.DataFrame(values, pd.Index(["ACTB", "LYZ"], name="gene"), names)


def sheet(names):
    return pd.DataFrame({"sample": names, "place": range(len(names))})[::-1].to_csv(index=False)


@pytest.mark.parametrize(("ours", "theirs"), SPELLINGS)
def test_rewritten_names_get_their_own_rows_and_the_user_is_told(save, ours, theirs):
    names, listed = ([spelling.format(i) for i in (1, 2, 10, 11)] for spelling in (ours, theirs))
    with pytest.warns(DataWarning, match="were taken for"):
        adata = read_anndata(save(table(names).to_csv()), samples=save(sheet(listed), "sheet.csv"))
    assert adata.obs["place"].to_dict() == dict(zip(names, adata.X[:, 0] - 100, strict=True))


@given(st.sampled_from(SPELLINGS), st.permutations(range(2, 14)), st.integers(2, 12))
def test_the_pairs_do_not_depend_on_order_or_on_unused_rows(spellings, order, n_samples):
    ours, theirs = spellings
    found = match_samples(
        [ours.format(i) for i in order[:n_samples]], [theirs.format(i) for i in range(2, 14)]
    )
    assert (found + 2).tolist() == order[:n_samples]


@pytest.mark.parametrize(
    ("names", "listed", "expected"),
    [
        (["s1.bam", "s1_b.bam"], ["s1_b", "s1"], [1, 0]),
        (["a.1", "a-1"], ["a-1", "a_1"], [1, 0]),
        (["s1", "s1_rerun"], ["s1"], [0, ABSENT]),
        (["ctl_1", "ctl"], ["ctl_1", "ctl_2"], [0, ABSENT]),
        (["CD4+"], ["CD4-"], [ABSENT]),
        (["s10.bam"], ["s1"], [ABSENT]),
        (["P1_pre", "P1_post"], ["P1"], [AMBIGUOUS] * 2),
        (["S1_S2", "S2_S1"], ["S1", "S2"], [AMBIGUOUS] * 2),
        (["CD4."], ["CD4+", "CD4-"], [AMBIGUOUS]),
    ],
)
def test_names_are_paired_only_where_that_is_unambiguous(names, listed, expected):
    assert match_samples(names, listed).tolist() == expected


def test_an_ambiguous_sheet_is_refused_and_so_are_numbers_that_only_happen_to_fit(save):
    with pytest.raises(FileFormatError, match="not clear which rows are the samples 'P1_pre', 'P1_post'"):
        read_samples(save(sheet(["P1", "P2"])), samples=["P1_pre", "P1_post"])
    with pytest.raises(FileFormatError, match="No column has the samples"):
        read_samples(save(sheet(["a", "b"])), samples=["ko_0", "ko_1"])


def test_the_samples_of_one_tcga_patient_share_a_row_and_are_marked_as_repeats(save):
    names = ["TCGA-AA-0001-01A", "TCGA-AA-0001-11A", "TCGA-AA-0002-01A"]
    path = save("bcr_patient_barcode,stage\nTCGA-AA-0002,II\nTCGA-AA-0001,IV\n")
    with pytest.warns(DataWarning, match="share their patients' rows"):
        rows = read_samples(path, samples=names).loc[names]
    assert rows.to_dict("list") == {"stage": ["IV", "IV", "II"], "patient": [name[:12] for name in names]}


@pytest.mark.parametrize("transpose", [False, True])
def test_fractions_are_matched_in_the_same_way(save, transpose):
    fractions = pd.DataFrame({"B": [0.1, 0.3], "T": [0.9, 0.7]}, ["p-1", "p-2"])
    with pytest.warns(DataWarning, match="were taken for"):
        found = read_fractions(
            save((fractions.T if transpose else fractions).to_csv()), samples=["p.2", "p.1"]
        )
    assert found["B"].to_dict() == {"p.1": 0.1, "p.2": 0.3}


@pytest.mark.filterwarnings("error")
def test_what_the_sheet_lists_is_a_sample_whatever_its_name(save):
    names = ["s1", "SD", "Max", "KO vs WT"]
    assert (
        list(read_anndata(save(table(names).to_csv()), samples=save(sheet(names), "s.csv")).obs_names)
        == names
    )


@pytest.mark.parametrize("kind", ["table", "transposed", "folder", "dense h5ad", "sparse h5ad", "zarr"])
def test_columns_and_rows_that_are_left_out_are_named(save, tmp_path, kind):
    values, path = table(["s1", "odd", "s2"]).astype(float), tmp_path / "bulk"
    if kind == "folder":
        for name in values:
            save(values[name].to_csv(header=False), f"bulk/{name}.csv")
    elif kind in ("table", "transposed"):
        (values if kind == "table" else values.T).to_csv(path)
    else:
        adata = ad.AnnData(values.T)
        adata.X = sparse.csc_matrix(adata.X) if "sparse" in kind else adata.X
        (adata.write_zarr if kind == "zarr" else adata.write_h5ad)(path)
    with pytest.warns(DataWarning) as caught:
        adata = read_anndata(path, samples=save(sheet(["s1", "s2", "s8"]), "sheet.csv"))
    told = " ".join(str(warning.message) for warning in caught)
    assert "'odd' were left out" in told and "'s8' were not used" in told
    assert adata.to_df()["ACTB"].to_dict() == {"s1": 100, "s2": 102}
    assert adata.obs["place"].tolist() == [0, 1]


def test_a_name_that_looks_misspelt_is_refused(save):
    with pytest.raises(FileFormatError, match=r"no row for the samples 's2'.*lacks 'z2'"):
        read_anndata(save(table(["s1", "s2"]).to_csv()), samples=save(sheet(["s1", "z2"]), "sheet.csv"))

"""R's data files, Parquet and 10x counts."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import rdata
from scipy import io, sparse

from skdeconv.exceptions import DataWarning, FileFormatError
from skdeconv.io import read_anndata, read_expression, read_samples

EXPRESSION = pd.DataFrame({"CD19": [1.125, 4], "LYZ": [np.nan, 5.5], "CD3E": [3, 6.25]}, ["s1", "s2"])
SAVED_BY_R = Path(__file__).parents[1] / "r" / "objects"


@pytest.mark.parametrize("name", ["matrix.rds", "xz.rds", "frame.rds", "tibble.rds", "list.rds", "one.RData"])
def test_matrices_and_data_frames_of_r_are_read(name):
    pd.testing.assert_frame_equal(
        read_expression(SAVED_BY_R / name), EXPRESSION, check_index_type=False, check_column_type=False
    )


def test_an_rdata_file_may_hold_the_expression_and_its_sheet():
    path = SAVED_BY_R / "two.RData"
    with pytest.raises(FileFormatError, match=r"several tables: 'm', 'samples'.*sheet="):
        read_expression(path)
    adata = read_anndata(path, sheet="m", samples=path)
    assert adata.obs.fillna("").to_dict("list") == {"group": ["", "ill"], "age": [38, 41]}


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("Seurat", "GetAssayData"),
        ("ExpressionSet", "exprs"),
        ("RangedSummarizedExperiment", "::assay"),
        ("DESeqDataSet", "::counts"),
        ("dgCMatrix", r"as.matrix\(x\)"),
    ],
)
def test_another_r_object_gets_the_line_that_exports_it(kind, line):
    with pytest.raises(FileFormatError, match=rf"readRDS\('{kind}.rds'\); write.csv.*{line}"):
        read_expression(SAVED_BY_R / f"{kind}.rds")


def test_a_real_matrix_saved_by_r_equals_its_table(shared):
    found, expected = read_expression(shared.path / "formats/hoek.rds"), shared.expression("cohorts/hoek")
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected)


@pytest.mark.parametrize("table", [EXPRESSION, EXPRESSION.T, EXPRESSION.T.reset_index(names="gene")])
def test_parquet_is_read_either_way_round(tmp_path, table):
    table.to_parquet(tmp_path / "bulk.parquet")
    assert read_expression(tmp_path / "bulk.parquet").fillna(0).to_dict() == EXPRESSION.fillna(0).to_dict()


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, lambda table, path: rdata.write_rds(path, table)])
def test_a_cut_file_is_refused(tmp_path, write):
    path = tmp_path / "sheet"
    write(pd.DataFrame({"sample": [1, 2], "age": [41.5, 38]}), path)
    assert read_samples(path)["age"].to_dict() == {"1": 41.5, "2": 38}
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(FileFormatError, match="damaged"):
        read_samples(path)


def test_parquet_past_the_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("skdeconv.io._frames.MAX_VALUES", 5)
    EXPRESSION.to_parquet(tmp_path / "bulk.parquet")
    with pytest.raises(FileFormatError, match="past the limit of 5 values"):
        read_expression(tmp_path / "bulk.parquet")


FEATURES = {
    "id": ["ENSG00000177455", "ENSG00000090382", "CD19_TotalSeqB"],
    "name": ["CD19", "LYZ", "CD19"],
    "feature_type": ["Gene Expression", "Gene Expression", "Antibody Capture"],
}
BARCODES, COUNTS = ["AAAC-1", "AAAG-1", "AACT-1"], np.array([[5, 0, 2], [0, 7, 1], [900, 30, 40]])


def tenx_folder(folder, version):
    n_features, prefix = (2, "") if version == 2 else (3, "GSM1_pbmc_")
    features = pd.DataFrame(FEATURES).iloc[:n_features, :n_features]
    features.to_csv(
        folder / (prefix + ("genes.tsv" if version == 2 else "features.tsv.gz")),
        sep="\t",
        header=False,
        index=False,
    )
    (folder / f"{prefix}barcodes.tsv").write_text("\n".join(BARCODES))
    with gzip.open(folder / f"{prefix}matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, sparse.coo_matrix(COUNTS[:n_features]))
    return folder


def tenx_h5(folder, version):
    counts = sparse.csc_matrix(COUNTS[: 2 if version == 2 else 3])
    names = {f"features/{key}": values for key, values in FEATURES.items()}
    names = {"genes": FEATURES["id"][:2], "gene_names": FEATURES["name"][:2]} if version == 2 else names
    with h5py.File(folder / "counts.h5", "w") as file:
        group = file.create_group("GRCh38" if version == 2 else "matrix")
        group.update({key: getattr(counts, key) for key in ("data", "indices", "indptr", "shape")})
        group.update({key: np.array(values, "S") for key, values in (names | {"barcodes": BARCODES}).items()})
    return folder / "counts.h5"


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("write", [tenx_folder, tenx_h5])
def test_10x_gives_the_genes_of_the_labelled_cells(tmp_path, save, write, version):
    labels = save("barcode,cell_type\nAAAG-1,Monocyte\nAAAC-1,B\n", "labels.csv")
    with pytest.warns(DataWarning, match="'AACT-1' were left out"):
        cells = read_anndata(write(tmp_path, version), samples=labels)
    assert sparse.issparse(cells.X)
    assert cells.to_df().set_axis(cells.obs["cell_type"]).to_dict("index") == {
        "B": {"CD19": 5, "LYZ": 0},
        "Monocyte": {"CD19": 0, "LYZ": 7},
    }


def test_an_incomplete_10x_folder_is_refused(tmp_path):
    (tenx_folder(tmp_path, 2) / "barcodes.tsv").write_text(BARCODES[0])
    with pytest.raises(FileFormatError, match="truncated or damaged"):
        read_anndata(tmp_path)
    (tmp_path / "genes.tsv").unlink()
    with pytest.raises(FileFormatError, match=r"one features.tsv"):
        read_anndata(tmp_path)

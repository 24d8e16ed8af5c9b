"""The counts of single cells as 10x Genomics' Cell Ranger writes them: a folder, or an h5 file."""

from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.io import mmread

from skdeconv._expression import listing
from skdeconv.exceptions import FileFormatError
from skdeconv.io._text import damaged


def is_10x_folder(path: Path) -> bool:
    return path.is_dir() and any(path.glob("*matrix.mtx*"))


def read_10x_folder(folder: Path) -> AnnData:
    """GEO puts the sample's name before the name of each of the three files."""
    parts = [
        [file for name in names for file in folder.glob(f"*{name}*") if not file.name.startswith(".")]
        for names in (["matrix.mtx"], ["barcodes.tsv"], ["features.tsv", "genes.tsv"])
    ]
    if any(len(files) != 1 for files in parts):
        raise FileFormatError(
            f"{folder} must hold one matrix.mtx, one barcodes.tsv and one features.tsv, but has "
            f"{listing(file.name for files in parts for file in files)}. Give each sample its own folder."
        )
    matrix, *tables = (files[0] for files in parts)
    try:
        cells, genes = (pd.read_csv(f, sep="\t", header=None, dtype=str, na_filter=False) for f in tables)
        genes = genes.rename(columns={0: "id", 1: "name", 2: "feature_type"})
        return _cells(mmread(matrix).T, cells[0].tolist(), genes)
    except (EOFError, OSError, ValueError) as error:
        raise damaged(folder, error) from None


def read_10x_group(group: Any) -> AnnData:
    """The one group of an h5 file. Before Cell Ranger 3 it had no table of features."""
    places = {key: f"features/{key}" for key in ("id", "name", "feature_type")}
    places = places if "features" in group else {"id": "genes", "name": "gene_names"}
    genes = pd.DataFrame({key: group[place].asstr()[:] for key, place in places.items()})
    counts = sparse.csr_matrix(
        tuple(group[key][:] for key in ("data", "indices", "indptr")), group["shape"][:][::-1]
    )
    return _cells(counts, group["barcodes"].asstr()[:], genes)


def _cells(counts: Any, barcodes: Any, features: pd.DataFrame) -> AnnData:
    """Antibodies and guides are left out: they are counted beside the genes, some under the same names."""
    var = features.set_index("id").filter(["name", "feature_type"]).rename(columns={"name": "gene_name"})
    adata = AnnData(sparse.csr_matrix(counts), pd.DataFrame(index=barcodes), var)
    is_gene = var.get("feature_type", pd.Series("Gene Expression", var.index)) == "Gene Expression"
    return adata if is_gene.all() else adata[:, is_gene.to_numpy()].copy()

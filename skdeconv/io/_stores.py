"""Open h5ad files and zarr stores, leaving the matrix on disk, and 10x counts."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import zarr
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset

from skdeconv._expression import as_names, listing, note_describes
from skdeconv.exceptions import FileFormatError, Remedy
from skdeconv.io._dates import undo_dates
from skdeconv.io._labels import gene_names
from skdeconv.io._tenx import is_10x_folder, read_10x_folder, read_10x_group
from skdeconv.io._text import damaged


def is_store(path: Path) -> bool:
    is_zarr = any((path / marker).is_file() for marker in ("zarr.json", ".zgroup"))
    return is_zarr or is_10x_folder(path) or (path.is_file() and h5py.is_hdf5(path))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """The root group, which stays open for as long as something refers to it."""
    try:
        root = zarr.open_group(str(path), mode="r") if path.is_dir() else h5py.File(path, "r")
        if ("obs" not in root or "var" not in root) and _10x_group(root) is None:
            raise FileFormatError(
                f"{path} is not AnnData: it holds {listing(root.keys())}. Open it with scanpy's reader for "
                "its format, such as read_loom, and save it as .h5ad."
            )
        yield root
    except (OSError, KeyError) as error:
        raise damaged(path, error) from None


def _10x_group(root: Any) -> Any:
    groups = [root[name] for name in root if hasattr(root[name], "keys") and "indptr" in root[name]]
    return groups[0] if len(groups) == 1 and "barcodes" in groups[0] else None


def store_samples(path: Path) -> pd.DataFrame:
    if not is_10x_folder(path):
        with _opened(path) as root:
            if "obs" in root:
                return _frame(root["obs"], path)
    raise FileFormatError(f"{path} holds 10x counts, which say nothing of the cells. Give a table of them.")


def _frame(group: Any, path: Path) -> pd.DataFrame:
    if hasattr(group, "shape"):
        raise FileFormatError(f"{path} is in the format of anndata 0.6. Open it and save it again.")
    if group.attrs.get("encoding-type") == "dataframe" and np.ndim(group.attrs.get("column-order")):
        return read_elem(group)
    # SeuratDisk writes bare columns, with the levels of factors beside them.
    columns = {name: _decoded(group[name]) for name in group if hasattr(group[name], "shape")}
    for name in group.get("__categories", ()):
        columns[name] = pd.Categorical.from_codes(columns[name], _decoded(group["__categories"][name]))
    index = columns.pop(np.ravel(group.attrs.get("_index", "_index"))[0])
    return pd.DataFrame(columns, pd.Index(index, dtype=object))


def _decoded(column: Any) -> np.ndarray:
    return column.asstr()[:] if column.dtype.kind in "OS" else column[:]


def open_store(path: Path, layer: str | None, column: str | None, genes: Iterable[object] | None) -> AnnData:
    """One matrix, under the best names that its genes have."""
    if is_10x_folder(path):
        adata = read_10x_folder(path)
    else:
        with _opened(path) as root:
            adata = _matrix(root, path, layer) if "obs" in root else read_10x_group(_10x_group(root))
    text = as_text(adata.var)
    names = undo_dates(gene_names(text, column, genes, path)[0], path) if adata.n_vars else []
    if column is not None or names != text.iloc[:, 0].tolist():
        adata.var[adata.var_names.name or "id"] = adata.var_names
        adata.var_names = pd.Index(names, dtype=object)
    return adata


def _matrix(root: Any, path: Path, layer: str | None) -> AnnData:
    """With obs, var and the note of a log. Other layers, embeddings and graphs are not read."""
    places = {"X": "X"} | {name: f"layers/{name}" for name in root.get("layers", ())} | {"raw": "raw/X"}
    places = {name: place for name, place in places.items() if _has(root, place)}
    place = places.get(layer or "X")
    if place is None:
        cause = f"{path} has no {layer or 'X'!r}, only {listing(places, 10)}."
        raise FileFormatError(cause, Remedy("Use {} to name one.", "layer"))
    var = _frame(root["raw/var" if place == "raw/X" else "var"], path)
    values, main = _on_disk(root[place]), _on_disk(root["X"]) if "X" in places else None
    is_noted = _has(root, "uns/log1p") and (place == "X" or note_describes(values, main))
    uns = {"log1p": read_elem(root["uns/log1p"])} if is_noted else {}
    return AnnData(values, _frame(root["obs"], path), var, uns)


def _on_disk(stored: Any) -> Any:
    return stored if hasattr(stored, "shape") else sparse_dataset(stored)


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """The index, as the column "index", and the columns."""
    columns = [frame.index, *(cells for _, cells in frame.items())]
    return pd.DataFrame(dict(enumerate(map(as_names, columns)))).set_axis(["index", *frame.columns], axis=1)


def _has(root: Any, place: str) -> bool:
    return place in root and root[place].attrs.get("encoding-type") != "null"

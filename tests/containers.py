"""One DataFrame in every container that users bring."""

import anndata as ad
import dask.array as da
import pandas as pd
import zarr
from scipy import sparse


def annotated(frame, values):
    obs, var = (pd.DataFrame(index=labels.astype(str).astype(object)) for labels in frame.axes)
    return ad.AnnData(values, obs, var)


def backed(frame, folder, convert):
    annotated(frame, convert(frame.to_numpy())).write_h5ad(folder / "X.h5ad")
    return ad.read_h5ad(folder / "X.h5ad", backed="r")


def zarr_backed(frame, folder, convert):
    annotated(frame, convert(frame.to_numpy())).write_zarr(folder / "X.zarr")
    stored = zarr.open_group(folder / "X.zarr", mode="r")["X"]
    return annotated(frame, stored if isinstance(stored, zarr.Array) else ad.io.sparse_dataset(stored))


def view(frame):
    wider = frame.assign(spare=1.0)
    return annotated(wider, wider.to_numpy())[:, :-1]


def logged(frame):
    adata = annotated(frame, sparse.csr_matrix(frame.to_numpy()).log1p())
    adata.uns["log1p"] = {"base": None}
    return adata


def chunked(frame, columns=-1):
    return da.from_array(frame.to_numpy(), chunks=(7, columns))


CONTAINERS = {
    "frame": lambda frame, folder: frame,
    "sparse frame": lambda frame, folder: frame.astype(pd.SparseDtype(float, 0.0)),
    "dense": lambda frame, folder: annotated(frame, frame.to_numpy()),
    "csr": lambda frame, folder: annotated(frame, sparse.csr_matrix(frame.to_numpy())),
    "csc": lambda frame, folder: annotated(frame, sparse.csc_matrix(frame.to_numpy())),
    "view": lambda frame, folder: view(frame),
    "log1p": lambda frame, folder: logged(frame),
    "backed dense": lambda frame, folder: backed(frame, folder, lambda values: values),
    "backed csr": lambda frame, folder: backed(frame, folder, sparse.csr_matrix),
    "backed csc": lambda frame, folder: backed(frame, folder, sparse.csc_matrix),
    "zarr dense": lambda frame, folder: zarr_backed(frame, folder, lambda values: values),
    "zarr csr": lambda frame, folder: zarr_backed(frame, folder, sparse.csr_matrix),
    "dask": lambda frame, folder: annotated(frame, chunked(frame, frame.shape[1] // 2)),
    "dask csr": lambda frame, folder: annotated(frame, chunked(frame).map_blocks(sparse.csr_matrix)),
}

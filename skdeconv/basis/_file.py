"""The basis file: an h5ad with the types as ``obs``, the genes as ``var`` and the profiles as ``X``.

``uns`` holds the format's ``version``, the other fields as JSON in ``about``, the ``ranking``,
``directions`` and ``uncounted`` as arrays whose first row numbers the genes, any ``coarse`` basis in this
same form, and a ``checksum`` of them all.
"""

import hashlib
import json
import tempfile
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd

from skdeconv.basis._basis import Basis
from skdeconv.exceptions import BasisFileError, Remedy

VERSION = 1
_KEY = "skdeconv_basis"
_TABLES = ("ranking", "directions", "uncounted")
_PLAIN_FIELDS = ("share", "misfit_limit", "foreign", "remainder", "name", "description", "sources")
_RANKING = {"level": int, "group": int, "weight": float, "chosen": bool}


def write_basis(basis: Basis, path: str | PathLike[str]) -> None:
    path = Path(path)
    if path.exists() and not is_basis_file(path):
        raise FileExistsError(
            f"{path} exists and is not a basis file, so it is left alone. Choose another name."
        )
    content = BytesIO()  # HDF5 crashes on a full disk, where Python raises an error
    with h5py.File(content, "w") as file:
        ad.io.write_elem(file, "/", _as_anndata(basis), dataset_kwargs={"compression": "gzip"})
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:  # so that a failure leaves no half file
        draft = Path(folder, path.name)
        draft.write_bytes(content.getvalue())
        draft.replace(path)


def _as_anndata(basis: Basis) -> ad.AnnData:
    genes, columns = basis.profiles.index, basis.profiles.columns
    about = {
        "columns": columns.tolist(),
        "genes_are_named": basis.has_gene_names,
        "compartments": basis.compartments.tolist(),
        "uncounted": basis.uncounted.columns.tolist(),
        "parents": list(basis.parents.items()),
        "usual": None if basis.usual is None else basis.usual[columns].tolist(),
        "rna_per_cell": None if basis.rna_per_cell is None else basis.rna_per_cell[basis.types].tolist(),
        "agreement": basis.agreement.to_dict("list"),
        **{name: getattr(basis, name) for name in _PLAIN_FIELDS},
    }
    stored: dict[str, Any] = {"version": VERSION, "about": json.dumps(about, default=np.generic.item)}
    tables = basis.ranking[list(_RANKING)], basis.directions, basis.uncounted
    for name, table in zip(_TABLES, tables, strict=True):
        stored[name] = np.vstack([genes.get_indexer(table.index), table.to_numpy(dtype=float).T])
    if basis.coarse is not None:
        stored["coarse"] = _as_anndata(basis.coarse)
    var = pd.DataFrame({"role": pd.Categorical(basis.roles.reindex(genes).fillna(""))}, genes)
    obs = pd.DataFrame(index=columns.astype(str).rename(None))
    adata = ad.AnnData(basis.profiles.to_numpy().T.copy(), obs, var.set_axis(genes.astype(str).rename(None)))
    adata.uns[_KEY] = stored
    adata.uns[_KEY]["checksum"] = _checksum(adata)
    return adata


def is_basis_file(path: str | PathLike[str]) -> bool:
    """Whether a file says that it is a basis. It may still be damaged."""
    try:
        with h5py.File(path) as file:
            return f"uns/{_KEY}" in file
    except OSError:
        return False


def read_basis(path: str | PathLike[str]) -> Basis:
    """Open a file that :meth:`Basis.write` saved.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    Basis
        It gives the very same fractions as the one that was saved.

    Raises
    ------
    BasisFileError
        If the file is not a basis, is damaged, or comes from a newer version of skdeconv.
    """
    Path(path).stat()  # a file that is not there gets the usual error
    if not is_basis_file(path):
        raise BasisFileError(
            f"{path} is not a basis file, or it is cut short.",
            Remedy(
                "Learn a basis from a reference with learn_basis, or read a table with io.read_signature."
            ),
        )
    damaged = f"{path} is damaged. Copy it again, or learn the basis anew."
    try:
        with h5py.File(path) as file:
            version = int(file[f"uns/{_KEY}/version"][()])
        adata = ad.read_h5ad(path) if version <= VERSION else None
        intact = adata is not None and _checksum(adata) == adata.uns[_KEY]["checksum"]
    except Exception as error:  # HDF5 and anndata have no common class for what damage can raise
        raise BasisFileError(damaged) from error
    if adata is None:
        raise BasisFileError(
            f"{path} has format version {version}, and this skdeconv reads up to {VERSION}. Upgrade skdeconv."
        )
    if not intact:
        raise BasisFileError(damaged)
    return _as_basis(adata)


def _as_basis(adata: ad.AnnData) -> Basis:
    stored = adata.uns[_KEY]
    about = json.loads(stored["about"])
    genes = pd.Index(adata.var_names, dtype=object)
    genes = genes if about.pop("genes_are_named") else genes.astype(int)
    columns, compartments = pd.Index(about.pop("columns")), pd.Index(about["compartments"])
    types, sizes = columns.drop(compartments), about["rna_per_cell"]
    ranking, directions, uncounted = (
        pd.DataFrame(stored[name][1:].T, genes[stored[name][0].astype(int)]) for name in _TABLES
    )
    roles = pd.Series(adata.var["role"].to_numpy(dtype=object), genes)
    about |= {
        "compartments": compartments,
        "parents": dict(about["parents"]),
        "coarse": _as_basis(stored["coarse"]) if "coarse" in stored else None,
        "usual": None if about["usual"] is None else pd.Series(about["usual"], columns),
        "uncounted": uncounted.set_axis(about["uncounted"], axis=1),
        "rna_per_cell": None if sizes is None else pd.Series(sizes, types, name="mrna_per_cell"),
        "agreement": pd.DataFrame(about["agreement"], types),
        "foreign": tuple(about["foreign"]),
        "sources": tuple(about["sources"]),
    }
    return Basis(
        pd.DataFrame(np.asarray(adata.X).T, genes, columns),
        ranking.set_axis(list(_RANKING), axis=1).astype(_RANKING),
        roles[roles != ""],
        directions,
        **about,
    )


def _checksum(adata: ad.AnnData) -> str:
    stored = adata.uns[_KEY]
    coarse = _checksum(stored["coarse"]) if "coarse" in stored else ""
    digest = hashlib.sha256(
        "\n".join([stored["about"], coarse, *adata.obs_names, *adata.var_names, *adata.var["role"]]).encode()
    )
    for array in (adata.X, *(stored[name] for name in _TABLES)):
        digest.update(np.ascontiguousarray(array, dtype="<f8").tobytes())
    return digest.hexdigest()

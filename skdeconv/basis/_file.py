"""The basis file: an h5ad with the types as ``obs``, the genes as ``var`` and the profiles as ``X``.

``uns`` holds the format's ``version``, the other fields as JSON in ``about``, the ``ranking``,
``directions`` and ``uncounted`` as arrays whose first row numbers the genes, any ``coarse`` basis in this
same form, and a ``checksum`` of them all.
"""

import hashlib
import json
import tempfile
import warnings
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd

from skdeconv._expression import listing, species_of
from skdeconv.basis._basis import Basis
from skdeconv.basis._remainder import LEAST_REMAINDER
from skdeconv.exceptions import BasisFileError, DataWarning, Remedy

VERSION = 2
_KEY = "skdeconv_basis"
_TABLES = ("ranking", "directions", "uncounted")
_PLAIN_FIELDS = (
    "share",
    "misfit_limit",
    "foreign",
    "remainder",
    "species",
    "lone",
    "name",
    "description",
    "sources",
)
_MOST_BYTES = 2**29  # once unpacked; 200 types of 100,000 genes take a third of this
_RANKING = {"group": int, "weight": float, "chosen": bool}


def write_basis(basis: Basis, path: str | PathLike[str]) -> None:
    path = Path(path)
    if path.exists() and not is_basis_file(path):
        raise FileExistsError(
            f"{path} exists and is not a basis file, so it is left alone. Choose another name."
        )
    content = BytesIO()  # HDF5 crashes on a full disk, where Python raises an error
    with h5py.File(content, "w") as file:
        ad.io.write_elem(file, "/", _as_anndata(basis), dataset_kwargs={"compression": "gzip"})
        if _unpacked_bytes(file) > _MOST_BYTES:
            raise BasisFileError(
                f"A basis of over {_MOST_BYTES >> 20} MB cannot be saved. Learn it from fewer genes."
            )
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:  # so that a failure leaves no half file
        draft = Path(folder, path.name)
        draft.write_bytes(content.getvalue())
        draft.replace(path)
    if basis.lone:
        cause = (
            f"The profiles of {listing(dict.fromkeys(basis.lone))} each come from one sample or donor, so "
            f"{path.name} may hold one person's whole profile. Share it only as you would share their data."
        )
        warnings.warn(DataWarning(cause), stacklevel=3)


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
        "parenchyma": list(basis.parenchyma.items()),
        "checks": list(basis.checks.items()),
        "agreement": basis.agreement.to_dict("list"),
        "spread": None if basis.spread is None else basis.spread.reindex(basis.types).tolist(),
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
            if _unpacked_bytes(file) > _MOST_BYTES:
                raise ValueError("No basis is so large.")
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
    if stored["version"] == 1:
        stored, about = _from_version_1(stored, about, genes)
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
        "parenchyma": {tuple(names): least for names, least in about["parenchyma"]},
        "checks": dict(about["checks"]),
        "agreement": pd.DataFrame(about["agreement"], types),
        "spread": None if about["spread"] is None else pd.Series(about["spread"], types),
        **{name: tuple(about[name]) for name in ("foreign", "lone", "sources")},
    }
    return Basis(
        pd.DataFrame(np.asarray(adata.X).T, genes, columns),
        ranking.set_axis(list(_RANKING), axis=1).astype(_RANKING),
        roles[roles != ""],
        directions,
        **about,
    )


def _from_version_1(stored: Any, about: dict[str, Any], genes: pd.Index) -> tuple[Any, dict[str, Any]]:
    """Version 1 ranked genes for each level of the tree. Those of the wider levels alone become reserves."""
    table = pd.DataFrame(stored["ranking"].T, columns=["gene", "level", *_RANKING])
    wider = table["level"] < table["level"].max()
    table.loc[wider, ["group", "chosen"]] = table["group"].max() + 1, False
    table = pd.concat([table[~wider], table[wider]]).drop_duplicates("gene").drop(columns="level")
    added = {
        "species": None if genes.dtype.kind == "i" else species_of(genes),
        "parenchyma": [] if about["remainder"] is None else [([about["remainder"]], LEAST_REMAINDER)],
        "spread": None,
        "checks": [],
        "lone": [],
    }
    return {**stored, "ranking": table.to_numpy().T}, about | added


def _unpacked_bytes(file: h5py.File) -> int:
    """What the file declares, which a few bytes can make enormous."""
    sizes: list[int] = []
    file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)


def _checksum(adata: ad.AnnData) -> str:
    stored = adata.uns[_KEY]
    coarse = _checksum(stored["coarse"]) if "coarse" in stored else ""
    digest = hashlib.sha256(
        "\n".join([stored["about"], coarse, *adata.obs_names, *adata.var_names, *adata.var["role"]]).encode()
    )
    for array in (adata.X, *(stored[name] for name in _TABLES)):
        digest.update(np.ascontiguousarray(array, dtype="<f8").tobytes())
    return digest.hexdigest()

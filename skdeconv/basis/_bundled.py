"""The bundled bases, which are the h5ad files in ``data``, and a basis from whatever stands for one."""

from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import Expression, listing
from skdeconv.basis._basis import Basis
from skdeconv.basis._file import read_basis
from skdeconv.basis._learn import from_table
from skdeconv.basis._reference import check_type_names
from skdeconv.exceptions import InputError, Remedy

FOLDER = Path(__file__).parent / "data"


def bundled_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.h5ad"))


def load_basis(name: str) -> Basis:
    """One of the bundled bases.

    Parameters
    ----------
    name : str
        A name from :func:`list_bases`, such as ``"blood"``.

    Returns
    -------
    Basis

    Examples
    --------
    >>> load_basis("blood").profiles.loc["MS4A1"].idxmax()
    'B'
    """
    if name not in bundled_names():
        raise InputError(
            f"No bundled basis is named {name!r}. There are {listing(bundled_names(), 40)}.",
            Remedy("Open a saved basis with skdeconv.basis.read_basis, and a table with io.read_signature."),
        )
    return replace(_read_bundled(name))


@cache
def _read_bundled(name: str) -> Basis:
    return read_basis(FOLDER / f"{name}.h5ad")


def bundled_for(species: str | None) -> list[Basis]:
    """The bundled bases that serve a species. Those of the mouse serve rats."""
    if species is None:
        return []
    # Their names tell which files need not be read.
    names = [name for name in bundled_names() if name.startswith("mouse_") == (species != "human")]
    return [_read_bundled(name) for name in names]


def list_bases() -> pd.DataFrame:
    """The bundled bases, and how far each of their types can be trusted.

    Returns
    -------
    DataFrame
        A row for each ``basis`` and ``cell_type``, whose ``trust`` is one of:

        - ``"measured"`` against counted cells. ``r`` and ``rmse`` are the agreement in so many ``cohorts``,
          each left out of the basis.
        - ``"checked"`` only on simulated mixtures of another study, or on a change whose direction is known.
          ``checks`` says which, and how it did.
        - ``"not checked"``.

        ``description`` says what the basis is for, ``species`` whose genes it has, and ``share`` whether its
        fractions are of cells or of RNA.

    Examples
    --------
    >>> list_bases().loc["blood"].index.tolist()
    ['B', 'CD4 T', 'CD8 T', 'NK', 'Monocyte', 'Neutrophil']
    >>> list_bases().loc[("liver", "Hepatocyte"), "trust"]
    'checked'
    """
    tables = {name: _described(_read_bundled(name)) for name in bundled_names()}
    return pd.concat(tables, names=["basis", "cell_type"])


def _described(basis: Basis) -> pd.DataFrame:
    checks = np.array([basis.checks.get(name, "") for name in basis.types], dtype=object)
    trust = np.select([basis.agreement["cohorts"] > 0, checks != ""], ["measured", "checked"], "not checked")
    return basis.agreement.assign(
        description=basis.description, species=basis.species, share=basis.share, trust=trust, checks=checks
    )


def as_basis(basis: Any, *, check_scale: bool = True) -> Basis:
    """A basis from anything that an estimator's ``basis`` parameter takes.

    Parameters
    ----------
    basis : Basis, str or DataFrame of shape (n_genes, n_types)
        A basis, the name of a bundled one, or a table of profiles on the linear scale. A table of 5,000
        genes or more is taken for whole transcriptomes, and its columns are scaled to one total.
    check_scale : bool, default=True
        Whether to refuse a table that looks logged.

    Returns
    -------
    Basis
    """
    if isinstance(basis, Basis):
        return basis
    if isinstance(basis, str | PathLike):
        return load_basis(str(basis))
    return from_table(checked_table(basis, check_scale))


def checked_table(basis: Any, check_scale: bool) -> pd.DataFrame:
    """A user's genes x types table, under the rules for expression. Unnamed genes are numbered."""
    if not isinstance(basis, pd.DataFrame | np.ndarray | list) or np.ndim(basis) != 2:
        raise InputError(
            f"A basis must be a Basis, the name of a bundled one or a table of genes x cell types, not "
            f"{basis!r:.60}.",
            Remedy("Learn one from a reference with skdeconv.basis.learn_basis."),
        )
    table = pd.DataFrame(basis)
    if not 2 <= table.shape[1] <= len(table):
        raise InputError(
            f"The basis has {len(table):,} rows and {table.shape[1]:,} columns, but it must be genes x cell "
            "types, with at least two types and as many genes. If the types are in the rows, transpose it."
        )
    check_type_names(table.columns)
    repeated = table.columns[table.columns.duplicated()].unique()
    if len(repeated):
        raise InputError(
            f"The basis has several columns for {listing(repeated)}. Average them, or learn from them."
        )
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name].infer_objects())]
    if text:
        raise InputError(f"The basis columns {listing(text)} are not numbers. Move the genes to the index.")
    try:
        profiles = Expression(table.astype(float).T, check_scale=check_scale)
    except InputError as error:
        raise type(error)(f"The basis cannot be used. {error.cause}", *error.remedies) from error
    return pd.DataFrame(profiles.dense().T, index=profiles.genes, columns=table.columns)

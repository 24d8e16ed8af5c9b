"""Modules as lists of genes: where they come from, and how much they overlap."""

from collections.abc import Mapping
from importlib.resources import as_file, files
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skdeconv._expression import as_names, listing, ortholog_keys
from skdeconv.exceptions import InputError, Remedy
from skdeconv.io import read_gene_sets


def load_blood_modules() -> tuple[dict[str, list[str]], dict[str, str]]:
    """The bundled modules for human T, B and NK cells, monocytes and neutrophils.

    :func:`derive_by_fold_change` made them from seven public studies of sorted cells, which
    ``data/CREDITS.md`` in this package lists.

    Returns
    -------
    modules : dict
        Gene symbols by module. Each module is named for its cell type.
    targets : dict
        The cell type of each module, as :class:`MDIRanker` takes it.

    Examples
    --------
    >>> modules, targets = load_blood_modules()
    >>> list(modules), "CD79A" in modules["B"]
    (['T', 'B', 'NK', 'Monocyte', 'Neutrophil'], True)
    """
    with as_file(files("skdeconv.modules") / "data" / "blood.gmt") as path:
        modules = as_modules(path)
    return modules, {name: name for name in modules}


def as_modules(modules: Any, what: str = "modules") -> dict[str, list[str]]:
    """Modules from any source that :class:`ModuleScorer` takes, as names and lists of distinct genes."""
    if isinstance(modules, str) and modules == "blood":
        return load_blood_modules()[0]
    if isinstance(modules, str | PathLike):
        modules = read_gene_sets(modules)
    elif isinstance(modules, pd.DataFrame):
        modules = _from_long_table(modules)
    elif not isinstance(modules, Mapping):
        raise TypeError(
            f"{what} must be a dict from name to genes, a table with source and target columns, a path or "
            f"'blood', not {type(modules).__name__}. Give one list of genes as {{'name': genes}}."
        )
    names = as_names(modules)
    bad = names[names.duplicated() | (names == "")]
    if len(bad):
        raise InputError(f"Each of the {what} needs a name of its own, unlike {listing(bad)}.")
    lists = {name: _as_genes(name, genes) for name, genes in zip(names, modules.values(), strict=True)}
    if not any(lists.values()):
        raise InputError(f"{what} is empty: it lists no genes.")
    return lists


def _as_genes(name: str, genes: Any) -> list[str]:
    if not pd.api.types.is_list_like(genes) or isinstance(genes, Mapping | pd.DataFrame):
        raise TypeError(f"The genes of {name!r} must be a list, as in ['CD3D'], not {type(genes).__name__}.")
    names = [gene for gene in dict.fromkeys(as_names(genes).tolist()) if gene]
    return sorted(names) if isinstance(genes, set | frozenset) else names


def _from_long_table(table: pd.DataFrame) -> dict[Any, list[Any]]:
    if not {"source", "target"} <= set(table.columns):
        raise InputError(
            "A table of modules needs the columns 'source' (module) and 'target' (gene), but this one has "
            f"{listing(table.columns)}. Rename them."
        )
    weights = table.filter(["weight", "mor"]).astype(float).min(axis=1)
    negative = weights < 0
    if negative.any():
        raise InputError(
            f"{listing(table.source[negative].unique())} have genes with negative weights, which a mean "
            "would count the wrong way. Split them into up and down modules.",
            Remedy("Or keep table[table.weight > 0]."),
        )
    genes = pd.Series(table.target.to_numpy(dtype=object)).where(weights.to_numpy() != 0)
    return {name: list(group) for name, group in genes.groupby(as_names(table.source), sort=False)}


def jaccard(modules: Any) -> pd.DataFrame:
    """The overlap of every pair of modules: genes in both over genes in either, however they are named.

    Parameters
    ----------
    modules : dict, DataFrame, path or "blood"
        As in :class:`ModuleScorer`.

    Returns
    -------
    DataFrame of shape (n_modules, n_modules)

    Examples
    --------
    >>> jaccard({"a": ["CD3D", "CD3E", "CD2"], "b": ["Cd3d", "Cd5"]})
          a     b
    a  1.00  0.25
    b  0.25  1.00
    """
    modules = as_modules(modules)
    empty = [name for name, genes in modules.items() if not genes]
    if empty:
        raise InputError(f"The modules {listing(empty)} are empty, so their overlap is undefined. Drop them.")
    keys = [ortholog_keys(genes).unique() for genes in modules.values()]
    sizes = np.array([len(genes) for genes in keys])
    codes = pd.factorize(np.concatenate(keys))[0]
    members = sparse.csr_array((np.ones(codes.size), codes, np.r_[0, sizes.cumsum()]))
    shared = (members @ members.T).toarray()
    return pd.DataFrame(shared / (sizes[:, None] + sizes - shared), list(modules), list(modules))

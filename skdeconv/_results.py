"""Read a table of differential expression results, and adjust p-values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from skdeconv._expression import as_names, listing
from skdeconv.exceptions import InputError

_KEYS = ("time", "contrast", "cell_type")
_NUMBERS = ("effect", "se", "statistic", "fdr")
_TESTED = "tested genes"
UNRESOLVED = "unresolved"


@dataclass(frozen=True)
class GeneList:
    """The genes called in one direction, strongest first, and all that were tested with them."""

    key: dict[str, Any]
    genes: pd.Index
    tested: pd.Index


def key_columns(table: pd.DataFrame) -> list[str]:
    """The columns that tell one analysis in a table from another."""
    return [name for name in _KEYS if name in table.columns]


def note_tested(table: pd.DataFrame, genes: Any) -> None:
    """Keep the tested genes with a table, so that any selection of its rows still knows them."""
    # pandas copies attrs at each step, and text costs nothing to copy.
    table.attrs[_TESTED] = "\n".join(as_names(genes))


def noted_genes(table: pd.DataFrame) -> pd.Index | None:
    """The names of the genes that were tested, if the table knows them and its own have not been renamed."""
    if _TESTED not in table.attrs:
        return None
    noted = pd.Index(table.attrs[_TESTED].split("\n"), dtype=object)
    return noted if as_names(table["gene"].unique()).isin(noted).all() else None


def read_results(source: Any, needed: tuple[str, ...] = ("statistic", "fdr")) -> pd.DataFrame:
    """The rows of a results table, or of an estimator's ``results_``, whose genes could have been called."""
    table = source if isinstance(source, pd.DataFrame) else getattr(source, "results_", None)
    if table is None:
        raise TypeError(
            f"Expected a table of results or a fitted CellTypeSpecificDE, but this {type(source).__name__} "
            "has no results_. Fit it first."
        )
    absent = [name for name in ("gene", "cell_type", *needed) if name not in table.columns]
    if absent:
        raise InputError(f"The results lack the columns {listing(absent)}. Pass results_ with all of them.")
    repeated = table.duplicated([*key_columns(table), "gene"])
    if repeated.any():
        raise InputError(
            f"The genes {listing(table['gene'][repeated].unique())} have several rows for one cell type. "
            "Keep one row for each gene, and tell joined analyses apart by a time or contrast column."
        )
    table = table.astype({name: float for name in _NUMBERS if name in table.columns})
    tested = table[["gene", *needed]].notna().all(axis=1)
    if {"effect", "se"} <= set(table.columns):  # a gene that never varies was not at risk of being called
        tested &= (table["effect"] != 0) | (table["se"] != 0)
    return table[tested].reset_index(drop=True)


def analyses(table: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The labels and rows of each cell type, contrast and time point, in the table's order."""
    keys = key_columns(table)
    for labels, rows in table.groupby(keys, sort=False, observed=True, dropna=False):
        yield dict(zip(keys, labels, strict=True)), rows


def gene_lists(table: pd.DataFrame, fdr: float, universe: pd.Index | None = None) -> list[GeneList]:
    """The up and the down list of each analysis in ``read_results``, except the empty ones.

    The genes tested with a list are the names in ``universe``, or else the rows of its analysis.
    """
    check_fdr(fdr)
    if universe is not None:
        table = table.assign(gene=as_names(table["gene"]))
        table = table[table["gene"].isin(universe)]
    lists = []
    for key, rows in analyses(table):
        ranked = surest_first(rows[rows["fdr"] <= fdr].sort_values("gene"))
        tested = pd.Index(rows["gene"]) if universe is None else universe
        for direction, sign in (("up", 1), ("down", -1)):
            genes = pd.Index(ranked["gene"][np.sign(ranked["statistic"]) == sign])
            if len(genes):
                lists.append(GeneList({**key, "direction": direction}, genes, tested))
    return lists


def surest_first(table: pd.DataFrame, size: str = "statistic") -> pd.DataFrame:
    """The rows by rising FDR, and within one FDR by the falling magnitude of the column ``size``."""
    return table.iloc[np.lexsort((-table[size].abs(), table["fdr"]))].reset_index(drop=True)


def check_fdr(fdr: float) -> None:
    if not 0 < fdr <= 1:
        raise ValueError(f"fdr must be above 0 and at most 1, such as 0.1 for 10%, not {fdr!r}.")


def hdf5_name(name: Any) -> str:
    """A name that HDF5 accepts: "/" would start a group, so it becomes the division slash U+2215."""
    return str(name).replace("/", "\N{DIVISION SLASH}")


def benjamini_hochberg(p_values: Any) -> np.ndarray:
    """Adjusted p-values. NaN stays NaN and is not counted as a test, as in R's ``p.adjust``."""
    adjusted = np.array(p_values, dtype=float)
    known = ~np.isnan(adjusted)
    adjusted[known] = false_discovery_control(adjusted[known])
    return adjusted

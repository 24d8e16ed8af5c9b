"""Markers of well-known human cell types, by which a type that a basis lacks can be named."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from skdeconv._expression import listing, match_genes
from skdeconv.exceptions import InputError


@cache
def known_markers() -> pd.DataFrame:
    """By gene, the ``cell_type`` that it marks and its ``share`` of that type's RNA."""
    with (files(__package__) / "data" / "known_types.tsv").open("rb") as file:
        return pd.read_csv(file, sep="\t", index_col=0)


@cache
def known_types() -> pd.Index:
    return pd.Index(known_markers()["cell_type"].unique())


def find_known(genes: pd.Index) -> np.ndarray:
    """Where each of the known markers is among ``genes``, or -1."""
    if genes.dtype.kind == "i":  # only numbered
        return np.full(len(known_markers()), -1)
    return match_genes(known_markers().index, genes)


def watched(genes: pd.Index) -> np.ndarray:
    """A mask of the genes that are among the known markers."""
    return np.isin(np.arange(len(genes)), find_known(genes))


def checked_foreign(names: list[str]) -> tuple[str, ...]:
    unknown = [name for name in names if name not in known_types()]
    if unknown:
        raise InputError(
            f"{listing(unknown)} cannot be foreign, as the well-known types are {listing(known_types(), 40)}."
        )
    return tuple(names)

"""The bundled basis of human blood, and the many names of its genes."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from skdeconv._expression import match_genes
from skdeconv.deconvolution._mixture import Mixture

TYPES = ["B", "CD4 T", "CD8 T", "NK", "Monocyte", "Neutrophil"]


@cache
def _table(name: str) -> pd.DataFrame:
    with (files(__package__) / "data" / name).open("rb") as file:
        return pd.read_csv(file, sep="\t", index_col=0, keep_default_na=False)


def load_blood_basis() -> pd.DataFrame:
    """The bundled basis of human blood, as genes x types, for equal amounts of each type's RNA.

    To deconvolve, use ``QPDeconvolver(basis="blood")``, which also has the genes' weights and other names.

    Examples
    --------
    >>> load_blood_basis().loc["MS4A1"].idxmax()
    'B'
    """
    return _table("blood.tsv")[TYPES].astype(float)


def load_blood_mrna() -> pd.Series:
    """The RNA per cell that goes with the bundled basis, relative to a CD4 T cell.

    It is fitted to five cohorts with measured fractions, so it also absorbs what bias they share.

    Examples
    --------
    >>> load_blood_mrna().idxmin()
    'Neutrophil'
    """
    return _table("blood_mrna.tsv")["mrna_per_cell"].copy()


def blood_mixture(method: str, solver: str | None) -> Mixture:
    """The basis with its gene weights, platform directions and control genes."""
    table = _table("blood.tsv")
    return Mixture(
        load_blood_basis().to_numpy(),
        weights=table["weight"].to_numpy(),
        even=(table["role"] == "even").to_numpy(),
        silent=(table["role"] == "silent").to_numpy(),
        directions=table.filter(like="direction").to_numpy(),
        method=method,
        solver=solver,
    )


def match_blood(genes: pd.Index) -> np.ndarray:
    """Where each gene of the basis is among ``genes``, or -1: by symbol, else by any other name."""
    ensembl = genes.str.upper().str.extract(r"(ENSG\d{11}(?:[.\d]*_PAR_Y)?)", expand=False)
    # "MS4A1|931" and "MS4A1 (931)" hold two names; either may be the one that is known.
    parts = genes.str.extract(r"^([^|(]*?)\s*(?:[|(]\s*([^|)]*).*)?$")
    names = _names()
    found = np.full(len(_table("blood.tsv")), -1)
    by_name = np.argsort(genes.to_numpy())  # two versions of one id must not be settled by their order
    for written in (ensembl, parts[0], parts[1]):
        places = pd.Series(by_name, index=np.asarray(written, dtype=object)[by_name])
        places = places[places.index.notna() & ~places.index.duplicated() & ~places.isin(found).to_numpy()]
        if places.empty:
            continue
        matches = pd.Series(match_genes(names.to_numpy(), places.index), index=names.index)
        first = matches[matches >= 0].groupby(level=0).first()
        first = first[found[first.index] < 0]
        found[first.index] = places.to_numpy()[first]
    return found


@cache
def _names() -> pd.Series:
    """Every name of every gene, the surest first, indexed by the gene's row."""
    table = _table("blood.tsv").reset_index().astype(str)
    joined = table["symbol"].str.cat(table[["ensembl", "entrez", "aliases"]], sep=" ")
    return joined.str.split().explode()

"""The traits of a gene by which a library or an array favours it: its length and its GC content."""

import warnings
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from skdeconv._expression import current_symbols, species_of
from skdeconv.differential._design import Plan
from skdeconv.exceptions import DataWarning

_TRAITS = ("gene length", "GC content")
_FEWEST_KNOWN, _WILD = 200, 2.5
_CLEAR_P, _CLEAR_SIZE = 0.01, 0.05  # of a trend that the user is warned of


def gene_traits(genes: pd.Index) -> np.ndarray:
    """(n_genes, n_traits) in standard deviations, or NaN where they are unknown or few genes have them."""
    species = species_of(genes)
    if species is not None:
        traits = _table("human" if species == "human" else "mouse").reindex(current_symbols(genes))
        if traits["gc"].count() >= _FEWEST_KNOWN:
            traits["length"] = np.log(traits["length"])
            return ((traits - traits.mean()) / traits.std()).clip(-_WILD, _WILD).to_numpy()
    return np.full((len(genes), len(_TRAITS)), np.nan)


def trend_table(slopes: np.ndarray, p_values: np.ndarray, plan: Plan) -> pd.DataFrame:
    """A row for each trait and contrast, from arrays of that shape. Clear trends are also warned of."""
    names, spans = zip(*((contrast.name, contrast.span) for contrast in plan.contrasts), strict=True)
    rows = pd.MultiIndex.from_product([_TRAITS, names], names=["trait", "contrast"])
    table = pd.DataFrame({"log2_fold_change": (slopes / spans).ravel(), "p_value": p_values.ravel()}, rows)
    table = table.mask(table["log2_fold_change"] == 0).reset_index()  # the genes' traits are not known
    for row in table[((p_values < _CLEAR_P) & (np.abs(slopes) >= _CLEAR_SIZE)).ravel()].itertuples():
        cause = (
            f"In {row.contrast}, the changes follow {row.trait} ({row.log2_fold_change:+.2g} log2 for each "
            "standard deviation), as if the RNA's quality or the libraries differed. The trend was taken "
            "out of the changes beyond composition, but not out of those in the tissue."
        )
        warnings.warn(DataWarning(cause), stacklevel=3)
    return table


@cache
def _table(species: str) -> pd.DataFrame:
    with (files(__package__) / "data" / f"{species}.tsv.gz").open("rb") as file:
        return pd.read_csv(file, sep="\t", index_col=0, compression="gzip", keep_default_na=False)

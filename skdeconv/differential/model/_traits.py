"""The traits of a gene by which a library or an array favours it: its length and its GC content."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from skdeconv._expression import current_symbols, species_of

TRAITS = ("gene length", "GC content")
_FEWEST_KNOWN, _WILD = 200, 2.5


def gene_traits(genes: pd.Index) -> np.ndarray:
    """(n_genes, n_traits) in standard deviations, or NaN where they are unknown or few genes have them."""
    species = species_of(genes)
    if species is not None:
        traits = _table("human" if species == "human" else "mouse").reindex(current_symbols(genes))
        if traits["gc"].count() >= _FEWEST_KNOWN:
            traits["length"] = np.log(traits["length"])
            return ((traits - traits.mean()) / traits.std()).clip(-_WILD, _WILD).to_numpy()
    return np.full((len(genes), len(TRAITS)), np.nan)


@cache
def _table(species: str) -> pd.DataFrame:
    with (files(__package__) / "data" / f"{species}.tsv.gz").open("rb") as file:
        return pd.read_csv(file, sep="\t", index_col=0, compression="gzip", keep_default_na=False)

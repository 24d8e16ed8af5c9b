"""Choose, among the over-represented gene sets, those that say something about the disease."""

from typing import Any

import pandas as pd
from scipy.stats import hypergeom

from skdeconv._results import UNRESOLVED
from skdeconv.differential import CellTypeSpecificDE
from skdeconv.enrichment import over_representation
from skdeconv.exceptions import InputError

SET_FDR = 0.001  # strict, because the test takes genes for independent, and they change together
_OWN_SHARE = 0.2  # of a gene's RNA: with much less, the gene could hardly have been placed in the type
_LIST = ["contrast", "cell_type", "direction"]


def telling_sets(enrichment: pd.DataFrame, de: CellTypeSpecificDE, gene_sets: Any) -> pd.DataFrame:
    """The rows of ``enrichment`` that pass ``SET_FDR``, less three kinds that would mislead.

    A compartment's list is rich in its own pathways, whatever changed. So is any type's, to a degree, so a
    set must also stand out among the genes that the type gives. And a set may only echo another.
    """
    found = enrichment[(enrichment["fdr"] <= SET_FDR) & ~enrichment["cell_type"].isin(de.compartments_)]
    kept = []
    for (contrast, cell_type, direction), sets in found.groupby(_LIST, sort=False):
        if cell_type != UNRESOLVED:
            among_own = _among_own_genes(de, contrast, cell_type, gene_sets)
            sets = sets[sets["gene_set"].isin(among_own.get(direction, []))]
        kept += _without_echoes(sets)
    return found[found.index.isin(kept)]


def _among_own_genes(de: CellTypeSpecificDE, contrast: str, cell_type: Any, gene_sets: Any) -> dict[str, Any]:
    """For each direction, the sets that are over-represented with the type's own genes as the universe."""
    controls = next(iter(de.profiles_.values()))
    parts = controls * de.proportions_[controls.columns].mean()
    own = controls.index[parts[cell_type] >= _OWN_SHARE * parts.sum(axis=1)]
    results = de.results_[(de.results_["contrast"] == contrast) & (de.results_["cell_type"] == cell_type)]
    universe = results["gene"][results["gene"].isin(own) | (results["fdr"] <= de.fdr)]
    try:
        tests = over_representation(results, gene_sets, fdr=de.fdr, universe=universe)
    except InputError:  # no set has enough of these genes
        return {}
    return dict(list(tests[tests["fdr"] <= SET_FDR].groupby("direction")["gene_set"]))


def _without_echoes(sets: pd.DataFrame) -> list[Any]:
    """The labels of one list's sets that still pass without the genes of its sharper sets."""
    kept: list[Any] = []
    used: set[str] = set()
    # By p-value an umbrella such as "Immune System" would come first, and silence all its parts.
    for row in sets.sort_values("fold_enrichment", ascending=False, kind="stable").itertuples():
        new = set(row.genes.split(";")) - used
        set_size = row.set_size - (row.overlap - len(new))
        p_value = hypergeom.sf(len(new) - 1, row.n_tested - len(used), set_size, row.list_size - len(used))
        if not kept or p_value * row.fdr <= SET_FDR * row.p_value:  # adjusted by the same factor as before
            kept.append(row.Index)
            used |= new
    return kept

"""Over-representation of gene sets in each cell type's called genes."""

from typing import Any

import pandas as pd
from scipy.stats import hypergeom

from skdeconv._expression import as_names
from skdeconv._results import GeneList, gene_lists, key_columns, read_results
from skdeconv.enrichment._sets import GeneSets, Membership, adjusted_table, row_members

_COUNTS = ["n_tested", "list_size", "set_size", "overlap"]


def over_representation(
    results: Any, gene_sets: GeneSets, *, fdr: float = 0.1, min_size: int = 5, max_size: int | None = None
) -> pd.DataFrame:
    """Test each gene set against the up and the down genes of each cell type, by the hypergeometric test.

    The universe is the genes tested in that type. P-values are adjusted by Benjamini and Hochberg's method
    over the whole table, sets with no overlap included.

    Parameters
    ----------
    results : DataFrame or fitted CellTypeSpecificDE
        All its rows, not only the called ones, since they are the universe.
    gene_sets : dict of lists
    fdr : float, default=0.1
        Genes at or below this FDR make up the lists.
    min_size, max_size : int, default=5 and no limit
        Limits on the number of a set's genes that were tested.

    Returns
    -------
    DataFrame
        A row for each list and set, by p-value, and no rows if no gene was called. The list is named by
        ``cell_type`` and ``direction`` (and ``time`` and ``contrast`` where the results have them). Then come
        ``gene_set``, ``n_tested``, ``list_size``, ``set_size``, ``overlap``, ``fold_enrichment``,
        ``p_value``, ``fdr`` and ``genes``, the overlap joined by ";" with the strongest first.

    Examples
    --------
    >>> results = pd.DataFrame({"gene": list("ABCDEFGHIJ"), "cell_type": "NK", "statistic": 3.0})
    >>> results["fdr"] = [0.01] * 3 + [0.9] * 7
    >>> table = over_representation(results, {"killing": ["A", "B", "C"]}, min_size=3)
    >>> table[["cell_type", "direction", "gene_set", "p_value", "genes"]]
      cell_type direction gene_set   p_value  genes
    0        NK        up  killing  0.008333  A;B;C
    """
    table = read_results(results)
    lists = gene_lists(table, fdr)
    if fdr < 1 and len(table) and (table["fdr"] <= fdr).all():
        raise ValueError(
            f"Every gene in the results is called at FDR {fdr}, so there is nothing to compare them with. "
            "Pass the whole results_ table, unfiltered: its genes are the universe."
        )
    membership = Membership(gene_sets, table["gene"], min_size, max_size)
    columns = [*key_columns(table), "direction", "gene_set", *_COUNTS]
    parts = [_test(called, membership) for called in lists]
    return adjusted_table(parts, [*columns, "fold_enrichment", "p_value", "fdr", "genes"])


def _test(called: GeneList, membership: Membership) -> pd.DataFrame:
    names, matrix = membership.within(called.tested)
    hits = matrix[:, called.tested.get_indexer(called.genes)]
    n_tested, list_size = len(called.tested), len(called.genes)
    set_size, overlap = matrix.sum(axis=1), hits.sum(axis=1)
    genes = as_names(called.genes).to_numpy()
    return pd.DataFrame(
        {
            **called.key,
            "gene_set": names,
            **dict(zip(_COUNTS, (n_tested, list_size, set_size, overlap), strict=True)),
            "fold_enrichment": overlap * n_tested / (list_size * set_size),
            "p_value": hypergeom.sf(overlap - 1, n_tested, set_size, list_size),
            "genes": [";".join(genes[positions]) for positions in row_members(hits)],
        }
    )

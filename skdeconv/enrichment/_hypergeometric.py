"""Over-representation of gene sets in each cell type's called genes."""

from typing import Any

import pandas as pd
from scipy.stats import hypergeom

from skdeconv._expression import as_names
from skdeconv._results import UNRESOLVED, GeneList, gene_lists, key_columns, noted_genes, read_results
from skdeconv.enrichment._sets import GeneSets, Membership, adjusted_table, row_members
from skdeconv.exceptions import InputError, Remedy

_SURELY_FILTERED = 0.5
_COUNTS = ["n_tested", "list_size", "set_size", "overlap"]


def over_representation(
    results: Any,
    gene_sets: GeneSets,
    *,
    fdr: float = 0.1,
    min_size: int = 5,
    max_size: int | None = None,
    universe: Any = None,
) -> pd.DataFrame:
    """Test each gene set against the up and the down genes of each cell type, by the hypergeometric test.

    The universe is the genes that were tested. P-values are adjusted by Benjamini and Hochberg's method
    over the whole table, sets with no overlap included.

    Parameters
    ----------
    results : DataFrame or fitted CellTypeSpecificDE
        An estimator gives the lists of each type, and those of its unresolved genes under the ``cell_type``
        "unresolved". ``results_`` gives only the former, and ``genes_`` only the latter. Any selection of
        their rows still knows the genes that were tested.
    gene_sets : dict of lists
    fdr : float, default=0.1
        Genes at or below this FDR make up the lists.
    min_size, max_size : int, default=5 and no limit
        Limits on the number of a set's genes that were tested.
    universe : list of str, optional
        The tested genes, for a table that was filtered and then saved or joined to another.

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
    table = _with_unresolved(results, fdr)
    tested = _universe(table, universe, fdr)
    lists = gene_lists(table, fdr, tested)
    membership = Membership(gene_sets, table["gene"] if tested is None else tested, min_size, max_size)
    columns = [*key_columns(table), "direction", "gene_set", *_COUNTS]
    parts = [_test(called, membership) for called in lists]
    return adjusted_table(parts, [*columns, "fold_enrichment", "p_value", "fdr", "genes"])


def _with_unresolved(results: Any, fdr: float) -> pd.DataFrame:
    """The results of each type and, where there are verdicts, those of the unresolved genes."""
    if isinstance(results, pd.DataFrame) and "verdict" in results.columns:
        return read_results(_as_a_type(results, results["verdict"] == "placed"))
    table, genes = read_results(results), getattr(results, "genes_", None)
    if isinstance(results, pd.DataFrame) or genes is None:
        return table
    keys = [*key_columns(genes), "gene"]
    called = pd.MultiIndex.from_frame(table.loc[table["fdr"] <= fdr, keys])
    unresolved = _as_a_type(genes, pd.MultiIndex.from_frame(genes[keys]).isin(called))
    columns = [*key_columns(table), "gene", "statistic", "fdr"]
    return pd.concat([table[columns], unresolved[columns]], ignore_index=True)


def _as_a_type(genes: pd.DataFrame, placed: Any) -> pd.DataFrame:
    """``genes_`` as the results of one more type, whose calls are the changed genes that are not placed."""
    return genes.assign(
        cell_type=UNRESOLVED, statistic=genes["log2_fold_change"], fdr=genes["fdr"].mask(placed, 1)
    )


def _universe(table: pd.DataFrame, given: Any, fdr: float) -> pd.Index | None:
    """The genes that were tested, or None if those are the rows of each analysis."""
    if given is not None:
        return as_names(given).unique()
    noted = noted_genes(table)
    # Among all the genes of a study, some show no change at all.
    if noted is None and fdr < 1 and len(table) and table["fdr"].max() <= max(fdr, _SURELY_FILTERED):
        raise InputError(
            f"Every gene in the results has an FDR of {table['fdr'].max():.2g} or less, so they look "
            "filtered, and there is nothing to compare their calls with. Give the whole table, unfiltered.",
            Remedy("Or name the tested genes with {}.", "universe"),
        )
    return noted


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

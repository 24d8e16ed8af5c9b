"""Pre-ranked gene set enrichment analysis, through gseapy."""

import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.utils import check_random_state, check_scalar

from skdeconv._expression import as_names
from skdeconv._results import analyses, check_fdr, key_columns, noted_genes, read_results
from skdeconv.enrichment._sets import GeneSets, Membership, adjusted_table, row_members
from skdeconv.exceptions import DataWarning, InputError

# gseapy keeps a running sum over all genes for every set: over 1 GB for Reactome in one call.
_SETS_A_CALL = 100


def preranked_gsea(
    results: Any,
    gene_sets: GeneSets,
    *,
    fdr: float = 0.1,
    min_size: int = 15,
    max_size: int | None = 500,
    n_permutations: int = 1000,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Test whether each gene set lies towards one end of each cell type's genes, ranked by effect / se.

    It needs gseapy (the ``gsea`` extra), whose multilevel method gives the p-values. They are
    adjusted by Benjamini and Hochberg's method over the whole table. The order of the genes, tied or not,
    and of the sets changes nothing, and no file is written.

    Parameters
    ----------
    results : DataFrame or fitted CellTypeSpecificDE
        All its rows, not only the called ones.
    gene_sets : dict of lists
    fdr : float, default=0.1
        As in the paper, only types with a gene called at this FDR are ranked, since noise alone gives
        enriched sets. Use 1 to rank all. A table without an ``fdr`` column is ranked whole.
    min_size, max_size : int, default=15 and 500
        Limits on the number of a set's genes that were tested.
    n_permutations : int, default=1000
        Random sets that normalise the enrichment score.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional

    Returns
    -------
    DataFrame
        A row for each cell type and set, by p-value: ``cell_type`` (and ``time`` and ``contrast`` where the
        results have them), ``direction``, ``gene_set``, ``set_size``, the enrichment score ``es``, its
        normalised form ``nes``, ``p_value``, ``fdr`` and ``genes``, the leading edge joined by ";".
        ``nes``, ``p_value`` and ``fdr`` are NaN where under 10 random sets scored in the set's direction.

    Notes
    -----
    The null hypothesis is a random set of genes, not equal groups. Genes that vary together give tiny
    p-values even between groups that do not differ, so use the table to order sets, not to prove a change.

    Examples
    --------
    >>> results = pd.DataFrame({"gene": range(200), "cell_type": "NK", "effect": range(100, -100, -1)})
    >>> table = preranked_gsea(results.assign(se=10.0), {"killing": range(20)})
    >>> table[["cell_type", "direction", "gene_set", "es"]].round(2)
      cell_type direction gene_set   es
    0        NK        up  killing  1.0
    """
    if find_spec("gseapy") is None:
        raise ImportError("preranked_gsea needs the gsea extra. Install it with: pip install gseapy")
    check_scalar(n_permutations, "n_permutations", Integral, min_val=100)
    check_fdr(fdr)
    table = read_results(results, needed=("effect", "se"))
    tested = noted_genes(table)
    if tested is not None and any(len(rows) < len(tested) / 2 for _, rows in analyses(table)):
        raise InputError(
            "Most of the tested genes are missing, but GSEA ranks them all. Give the whole table."
        )
    membership = Membership(gene_sets, table["gene"], min_size, max_size)
    if "fdr" in table.columns:
        best = table.groupby(key_columns(table), observed=True, dropna=False)["fdr"].transform("min")
        table = table[best <= fdr]
        if table.empty:
            warnings.warn(
                DataWarning(f"No gene is called at FDR {fdr}, so no cell type was ranked."), stacklevel=2
            )
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    parts = Parallel(n_jobs=n_jobs, prefer="threads")(
        delayed(_test)(*batch, n_permutations, seed) for batch in _batches(table, membership)
    )
    columns = [*key_columns(table), "direction", "gene_set", "set_size", "es", "nes"]
    return adjusted_table(parts, [*columns, "p_value", "fdr", "genes"])


def _batches(table: pd.DataFrame, membership: Membership) -> Iterator[tuple[dict, pd.Series, pd.Series]]:
    """An analysis's labels, its ranking, and the positions in it of some of the sets."""
    for key, rows in analyses(table):
        ranking = _ranking(rows)
        names, matrix = membership.within(ranking.index)
        # A set of all the genes has nothing to stand out from.
        sets = [s for s in zip(names, row_members(matrix), strict=True) if len(s[1]) < len(ranking)]
        for start in range(0, len(sets), _SETS_A_CALL):
            yield key, ranking, pd.Series(dict(sets[start : start + _SETS_A_CALL]))


def _ranking(rows: pd.DataFrame) -> pd.Series:
    """Effect / se, descending. Ties go by a hash of the name, as sorted names would bunch gene families."""
    ratio = (rows["effect"] / rows["se"]).to_numpy()
    largest = np.abs(ratio[np.isfinite(ratio)]).max(initial=0) or 1
    ratio = ratio.clip(-largest, largest)
    order = np.lexsort((pd.util.hash_array(as_names(rows["gene"]).to_numpy()), -ratio))
    return pd.Series(ratio[order], pd.Index(rows["gene"])[order])


def _test(key: dict, ranking: pd.Series, sets: pd.Series, n_permutations: int, seed: int) -> pd.DataFrame:
    # A set whose genes are all unchanged has no weight, and gseapy would score it by the order of the ties.
    table = pd.DataFrame({"set_size": sets.map(len), "es": 0.0, "nes": 0.0, "p_value": 1.0, "genes": ""})
    scored = sets.map(lambda positions: ranking.iloc[positions].any()).to_numpy(dtype=bool)
    if scored.any():
        for name, values in _prerank(ranking, list(sets[scored]), n_permutations, seed).items():
            table.loc[scored, name] = values
    direction = np.where(table["es"] < 0, "down", "up")
    return table.assign(**key, direction=direction, gene_set=sets.index)


def _prerank(ranking: pd.Series, sets: list[np.ndarray], n_permutations: int, seed: int) -> dict[str, Any]:
    import gseapy

    # gseapy changes the case of names and splits them at ";", so it sees only positions.
    tokens = np.array([f"G{position}" for position in range(len(ranking))], dtype=object)
    untied = ranking.to_numpy() / ranking.abs().max() - 1e-15 * np.arange(len(ranking))
    named = {f"S{number}": list(tokens[positions]) for number, positions in enumerate(sets)}
    found = gseapy.prerank(
        pd.Series(untied, tokens),
        named,
        method="multilevel",
        ascending=None,
        min_size=1,
        max_size=len(ranking),
        permutation_num=n_permutations,
        seed=seed,
        threads=1,
        outdir=None,
        no_plot=True,
    ).res2d
    found = found.set_index("Term").loc[list(named)]
    name_of = dict(zip(tokens, as_names(ranking.index), strict=True))
    edges = [";".join(name_of[token] for token in edge.split(";") if token) for edge in found["Lead_genes"]]
    figures = {"es": "ES", "nes": "NES", "p_value": "NOM p-val"}
    return {ours: found[theirs].to_numpy(dtype=float) for ours, theirs in figures.items()} | {"genes": edges}

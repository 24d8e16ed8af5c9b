"""Overlap of gene lists between cell types and between time points."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, fisher_exact

from skdeconv._results import GeneList, benjamini_hochberg, gene_lists, key_columns, noted_genes, read_results

_FIGURES = ["n_tested", "size_a", "size_b", "overlap", "expected", "jaccard", "chi2", "p_chi2", "p_value"]


def list_overlap(results: Any, *, fdr: float = 0.1) -> pd.DataFrame:
    """Count and test the genes that each two lists share, between cell types, contrasts and time points.

    A list is the up or the down genes of one type. Each pair is compared on the genes tested in both.
    ``chi2`` and ``p_chi2`` are Pearson's test with Yates's correction, as R's ``chisq.test``. That test is
    far too eager when few shared genes are expected, so ``p_value`` is Fisher's two-sided exact test where
    an expected count is under 5, and ``p_chi2`` otherwise.

    Parameters
    ----------
    results : DataFrame, fitted CellTypeSpecificDE or TimeCourse
        A table that does not come straight from a test must have all its rows, not only the called ones.
    fdr : float, default=0.1
        Genes at or below this FDR make up the lists.

    Returns
    -------
    DataFrame
        A row for each pair, but for the up and down lists of one type, which cannot overlap. The lists are
        named by ``cell_type_a``, ``direction_a`` and the same with ``_b`` (and ``time`` and ``contrast``
        where the results have them). Then come ``n_tested``, ``size_a``, ``size_b``, ``overlap``,
        ``expected``, ``jaccard``, ``chi2``, ``p_chi2``, ``p_value`` and ``fdr`` (Benjamini and Hochberg's).

    Examples
    --------
    >>> results = pd.DataFrame({"gene": [*range(100)] * 2, "cell_type": ["B"] * 100 + ["NK"] * 100})
    >>> results = results.assign(statistic=3.0, fdr=np.where(results.gene < 30, 0.01, 0.9))
    >>> list_overlap(results)[["cell_type_a", "cell_type_b", "overlap", "expected", "chi2"]].round(1)
      cell_type_a cell_type_b  overlap  expected  chi2
    0           B          NK       30       9.0  95.3
    """
    table = read_results(results)
    keys, tested = key_columns(table), noted_genes(table)
    genes = pd.Index(table["gene"]).unique() if tested is None else tested
    lists = [(called.key, _as_masks(called, genes)) for called in gene_lists(table, fdr, tested)]
    rows = [
        (*key_a.values(), *key_b.values(), *_compare(a, b))
        for (key_a, a), (key_b, b) in combinations(lists, 2)
        if any(key_a[name] != key_b[name] for name in keys)
    ]
    labels = [f"{name}_{side}" for side in "ab" for name in (*keys, "direction")]
    pairs = pd.DataFrame(rows, columns=[*labels, *_FIGURES])
    return pairs.assign(fdr=benjamini_hochberg(pairs["p_value"]))


def _as_masks(called: GeneList, genes: pd.Index) -> np.ndarray:
    return np.stack([genes.isin(called.genes), genes.isin(called.tested)])


def _compare(a: np.ndarray, b: np.ndarray) -> tuple[float, ...]:
    tested = a[1] & b[1]
    n, size_a, size_b, both = (int(m.sum()) for m in (tested, a[0] & tested, b[0] & tested, a[0] & b[0]))
    either = size_a + size_b - both
    counts = (n, size_a, size_b, both, size_a * size_b / max(n, 1), both / max(either, 1))
    if not (0 < size_a < n and 0 < size_b < n):
        return (*counts, np.nan, np.nan, np.nan)
    cells = [[both, size_a - both], [size_b - both, n - either]]
    test = chi2_contingency(cells)
    p_value = fisher_exact(cells).pvalue if test.expected_freq.min() < 5 else test.pvalue
    return (*counts, test.statistic, test.pvalue, p_value)

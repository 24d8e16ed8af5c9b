"""Gene sets, matched to the tested genes."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skdeconv._expression import as_names, listing, match_genes
from skdeconv._results import benjamini_hochberg
from skdeconv.exceptions import GeneError, Remedy

GeneSets = Mapping[str, Iterable[Any]]


class Membership:
    """Which of the tested genes each set holds. Sets are kept in order of name."""

    def __init__(self, gene_sets: GeneSets, genes: Any, min_size: int, max_size: int | None) -> None:
        if not isinstance(gene_sets, Mapping) or any(isinstance(s, str) for s in gene_sets.values()):
            raise TypeError(
                "gene_sets must be a dict from each set's name to a list of genes. "
                "skdeconv.io.read_gene_sets reads one from a GMT file."
            )
        self.min_size, self.max_size = min_size, np.inf if max_size is None else max_size
        if not 1 <= min_size <= self.max_size:
            raise ValueError(f"min_size ({min_size}) must be at least 1, and at most max_size ({max_size}).")
        self.names = pd.Index(sorted(gene_sets, key=str), dtype=object)
        self.genes = pd.Index(genes).unique()
        members = [list(gene_sets[name]) for name in self.names]
        codes, distinct = pd.factorize(as_names(chain.from_iterable(members)))
        rows = np.repeat(np.arange(len(members)), [len(each) for each in members])
        columns = match_genes(distinct, self.genes, synonyms=True)[codes]
        found = columns >= 0
        shape = (len(self.names), len(self.genes))
        counts = sparse.csr_array((np.ones(found.sum()), (rows[found], columns[found])), shape)
        self._matrix = (counts > 0).astype(int)
        if len(self.genes) and not len(self.within(self.genes)[0]):
            limit = "or more" if max_size is None else f"to {max_size}"
            raise GeneError(
                f"No gene set has {min_size} {limit} of the tested genes. Those are named "
                f"{listing(self.genes, 3)}, and the sets' genes {listing(distinct, 3) or 'nothing'}. "
                "Use one kind of gene id for both.",
                Remedy("Or change the limits on a set's size, min_size and max_size."),
            )

    def within(self, tested: pd.Index) -> tuple[pd.Index, sparse.csr_array]:
        """The names of the sets of an allowed size among ``tested``, and sets x those genes as 0 or 1."""
        matrix = self._matrix[:, self.genes.get_indexer(tested)]
        sizes = matrix.sum(axis=1)
        allowed = np.flatnonzero((sizes >= self.min_size) & (sizes <= self.max_size))
        return self.names[allowed], matrix[allowed].sorted_indices()


def check_gene_sets(gene_sets: GeneSets, genes: Any, *, min_size: int = 5) -> None:
    """Refuse gene sets that could not be tested, before any long analysis.

    Parameters
    ----------
    gene_sets : dict of lists
    genes : list of str
        The measured genes.
    min_size : int, default=5
        The fewest of them that some set must hold.

    Examples
    --------
    >>> check_gene_sets({"killing": ["GZMB", "PRF1"]}, ["GZMB", "PRF1", "CD19"], min_size=2)
    """
    Membership(gene_sets, genes, min_size, None)


def row_members(matrix: sparse.csr_array) -> list[np.ndarray]:
    """The positions of each set's genes, in ascending order."""
    return np.split(matrix.sorted_indices().indices, matrix.indptr[1:])[:-1]


def adjusted_table(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """All the tests in one table, adjusted together, with the smallest p-values first."""
    parts = [part for part in parts if len(part)]
    table = pd.concat(parts) if parts else pd.DataFrame(columns=columns).astype({"p_value": float})
    table["fdr"] = benjamini_hochberg(table["p_value"])
    return table[columns].sort_values("p_value", kind="stable", ignore_index=True)

"""Summarise each gene module as one number a sample."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import (
    Expression,
    ExpressionMixin,
    as_names,
    fitted_columns,
    like,
    listing,
    match_genes,
    no_shared_genes,
    refuse_flat_samples,
    remember_genes,
    species_of,
    stored,
)
from skdeconv.exceptions import DataWarning, GeneError, InputError, Remedy
from skdeconv.modules._gene_sets import as_modules
from skdeconv.modules._logs import GENES_OF_A_PANEL, logs_and_gaps, per_million, shows_depth
from skdeconv.modules._pearson import pearson

# By default a module needs one in five of its genes, and three: a smaller remnant is not the module.
_NEEDED_ONE_IN, _FEWEST_GENES = 5, 3
# Picking more than this share of a sparse matrix's columns costs more than reading them all.
_WORTH_PICKING = 1 / 3


class ModuleScorer(ExpressionMixin, TransformerMixin, BaseEstimator):
    """Score gene modules: the mean of ``log2(x + 1)`` over the measured genes of each, per million.

    Parameters
    ----------
    modules : dict, DataFrame, path or "blood"
        A dict from name to genes; a long table with ``source`` and ``target`` columns; a GMT file, a
        file of such a table or a folder of one-column CSV files; or ``"blood"`` for the modules of
        :func:`load_blood_modules`. Genes match whatever their letter case, kind of id and species
        (human, mouse or rat). For an array without gene names, list column positions.
    method : {"mean", "geometric"}, default="mean"
        ``"geometric"`` is the geometric mean of the logs, as Pollara et al. (2017) take it on arrays.
        One unexpressed gene makes it 0, so it does not suit counts.
    min_genes : int, optional
        The fewest measured genes that a module needs. By default a fifth of its genes and at least three
        (all of them, if it has fewer). A module with too few in ``fit`` is left out, and one with too few
        in a later sample scores NaN there. Both come with a warning.
    aliases : bool, optional
        Whether a gene also matches by its former symbols and aliases. By default it does, except
        with ``method="geometric"``, which follows the published scripts in taking symbols as written.
    normalize : bool, optional
        Whether each sample is first scaled to a total of a million, so that depth does not move its scores.
        By default it is if ``fit`` sees 1,000 genes or more, or the raw counts of 100 or more, except with
        ``method="geometric"``. Pass False to keep a normalisation of your own, such as TMM.
    check_scale : bool, default=True
        Whether to refuse expression that looks logged.

    Attributes
    ----------
    coverage_ : DataFrame of shape (n_modules, 4)
        For every module, ``n_genes`` listed, ``n_found``, ``n_needed`` and whether it is ``scored``.
    modules_ : dict
        The genes found of each scored module, named as in X. Only these are used by ``transform``.
    normalize_ : bool
        Whether samples are scaled.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_genes,)

    See Also
    --------
    MDIRanker : Rank modules by how well their scores single out a cell type.
    load_blood_modules : The bundled modules.

    References
    ----------
    Pollara et al. (2017). Validation of immune cell modules in multicellular transcriptomic data.
    PLOS ONE. https://doi.org/10.1371/journal.pone.0169271

    Examples
    --------
    >>> X = pd.DataFrame({"CD3D": [255, 3], "CD3E": [63, 0], "CD19": [0, 127]}, ["thymus", "spleen"])
    >>> ModuleScorer({"T": ["Cd3d", "Cd3e"], "B": ["Cd19"]}).fit_transform(X)
              T    B
    thymus  7.0  0.0
    spleen  1.0  7.0
    """

    def __init__(
        self,
        modules: Any,
        *,
        method: str = "mean",
        min_genes: int | None = None,
        aliases: bool | None = None,
        normalize: bool | None = None,
        check_scale: bool = True,
    ) -> None:
        self.modules = modules
        self.method = method
        self.min_genes = min_genes
        self.aliases = aliases
        self.normalize = normalize
        self.check_scale = check_scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find each module's genes.

        Parameters
        ----------
        X : array, sparse matrix, Dask array, DataFrame or AnnData of shape (n_samples, n_genes)
            Expression on the linear scale.
        y : ignored

        Returns
        -------
        self
        """
        return self._fit(Expression(X, check_scale=self.check_scale))

    def transform(self, X: Any) -> Any:
        """Score each module in each sample.

        Parameters
        ----------
        X : array, sparse matrix, Dask array, DataFrame or AnnData of shape (n_samples, n_genes)
            Expression on the linear scale.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_scored_modules)
            A DataFrame if X has names.
        """
        check_is_fitted(self)
        expression = Expression(X, check_scale=self.check_scale)
        return self._transform(expression, fitted_columns(self, expression))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Find each module's genes, and score it in each sample.

        Parameters
        ----------
        X : array, sparse matrix, Dask array, DataFrame or AnnData of shape (n_samples, n_genes)
            Expression on the linear scale.
        y : ignored

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_scored_modules)
            A DataFrame if X has names.
        """
        expression = Expression(X, check_scale=self.check_scale)
        return self._fit(expression)._transform(expression, np.arange(expression.shape[1]))

    def score(self, X: Any, y: Any = None) -> float:
        """Coherence: the mean correlation of genes with the rest of their module, averaged over modules.

        It is Pearson's r across samples, on ``log2(x + 1)``. A gene that does not vary counts as 0, and
        modules with a single measured gene are left out.

        Parameters
        ----------
        X : array, sparse matrix, Dask array, DataFrame or AnnData of shape (n_samples, n_genes)
            Expression on the linear scale.
        y : ignored

        Returns
        -------
        float
        """
        check_is_fitted(self)
        expression = Expression(X, check_scale=self.check_scale, min_samples=3)
        columns, members = self._members_in(expression, fitted_columns(self, expression))
        groups = [genes for genes in np.split(members.indices, members.indptr[1:-1]) if len(genes) > 1]
        add_up = partial(_sums_with_rest, groups)
        sums = np.asarray(sum(self._map(expression, add_up, columns, keep_sparse=False)) if groups else 0)
        if not sums.any():
            raise GeneError("Coherence needs a module with at least two measured genes, and there is none.")
        module = np.repeat(np.arange(len(groups)), [len(genes) for genes in groups])
        r = pd.Series(np.nan_to_num(pearson(*sums))).where(sums[0] > 0)
        return float(r.groupby(module).mean().mean())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the scored modules.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of shape (n_scored_modules,)
        """
        check_is_fitted(self)
        return np.array(list(self.modules_), dtype=object)

    def _fit(self, expression: Expression) -> Self:
        if self.method not in ("mean", "geometric"):
            raise InputError(f"method must be 'mean' or 'geometric', not {self.method!r}.")
        if self.min_genes is not None:
            check_scalar(self.min_genes, "min_genes", Integral, min_val=1)
        modules = as_modules(self.modules)
        genes = as_names(range(expression.shape[1])) if expression.genes is None else expression.genes
        aliases = self.method != "geometric" if self.aliases is None else self.aliases
        column_of = _find(modules, genes, aliases)
        matched = np.setdiff1d(list(column_of.values()), -1)
        if not matched.size:
            raise no_shared_genes(list(column_of), expression)
        measured = set(matched[expression.measured(matched)].tolist())

        found, sizes = {}, []
        for name, listed in modules.items():
            columns = [column_of[gene] for gene in listed]
            found[name] = [column for column in dict.fromkeys(columns) if column in measured]
            sizes.append(len(set(columns) - {-1}) + columns.count(-1))
        coverage = self._coverage(found, np.array(sizes), len(genes))

        remember_genes(self, expression)
        self.coverage_ = coverage
        by_default = self.method == "mean" and shows_depth(expression)
        self.normalize_ = by_default if self.normalize is None else bool(self.normalize)
        kept = {name: found[name] for name in coverage.index[coverage.scored]}
        labels = np.arange(len(genes)) if expression.genes is None else genes.to_numpy()
        self.modules_ = {name: labels[columns].tolist() for name, columns in kept.items()}
        self._genes = np.concatenate(list(kept.values()))
        return self

    def _coverage(self, found: dict[str, list[int]], sizes: np.ndarray, n_genes: int) -> pd.DataFrame:
        usual = np.maximum(np.clip(sizes, 1, _FEWEST_GENES), np.ceil(sizes / _NEEDED_ONE_IN).astype(int))
        coverage = pd.DataFrame({"n_genes": sizes}, pd.Index(list(found), name="module"))
        coverage["n_found"] = [len(columns) for columns in found.values()]
        coverage["n_needed"] = self.min_genes or usual
        coverage["scored"] = coverage.n_found >= coverage.n_needed
        short = listing(
            f"{row.Index}: {row.n_found} of {row.n_genes} genes, needs {row.n_needed}"
            for row in coverage[~coverage.scored].itertuples()
        )
        if not coverage.scored.any():
            raise GeneError(
                f"No module has enough genes among the {n_genes:,} feature(s) of the expression: {short}.",
                Remedy("To score them on fewer genes, lower {}.", "min_genes"),
            )
        if short:
            cause = f"Modules with too few genes are left out: {short}."
            warnings.warn(DataWarning(cause, Remedy("See coverage_.")), stacklevel=4)
        return coverage

    def _members_in(self, expression: Expression, fitted: np.ndarray) -> tuple[np.ndarray, sparse.csc_array]:
        """The columns to read, given where each fitted gene is now, and their genes x modules membership."""
        genes = fitted[self._genes]
        columns = np.setdiff1d(genes, -1)
        if not columns.size:
            examples = listing(chain(*self.modules_.values()), 3)
            raise GeneError(f"The expression has none of the modules' genes, such as {examples}.")
        if expression.is_sparse and columns.size > _WORTH_PICKING * expression.shape[1]:
            columns = np.arange(expression.shape[1])
        edges = np.cumsum([0, *map(len, self.modules_.values())])
        starts = np.r_[0, np.cumsum(genes >= 0)][edges]
        rows = np.searchsorted(columns, genes[genes >= 0])
        return columns, sparse.csc_array((np.ones(rows.size), rows, starts), (columns.size, len(edges) - 1))

    def _map(
        self, expression: Expression, func: Callable[[Any], Any], columns: np.ndarray, keep_sparse: bool
    ) -> Iterator[Any]:
        """``func`` of each block of some columns. A sample's total needs the other columns too."""
        if not self.normalize_:
            return expression.map_blocks(partial(_as_it_is, func), columns, keep_sparse=keep_sparse)
        if self.normalize is None and expression.shape[1] < GENES_OF_A_PANEL:
            raise GeneError(
                f"The scorer was fitted to scale each sample by its total, but {expression.shape[1]} genes "
                "are too few to show it. Give all genes.",
                Remedy("Or fit it on normalised values with {}.", "normalize", False),
            )
        # Only real genes are known to differ widely.
        is_judged = self.check_scale and expression.genes is not None and species_of(expression.genes)
        scaled = partial(_at_one_depth, func, columns, expression.index if is_judged else None)
        return expression.map_blocks(scaled, keep_sparse=keep_sparse)

    def _transform(self, expression: Expression, columns: np.ndarray) -> Any:
        columns, members = self._members_in(expression, columns)
        needed = self.coverage_.n_needed[self.coverage_.scored].to_numpy()
        score = partial(_score_block, members.tocsr(), needed, self.method == "geometric")
        scores = np.concatenate(list(self._map(expression, score, columns, keep_sparse=True)))
        names = self.get_feature_names_out()
        unscored = names[np.isnan(scores.sum(axis=0))]
        if unscored.size:
            cause = f"The modules {listing(unscored)} score NaN in samples that have too few of their genes."
            remedy = Remedy("To score them on those that remain, lower {}.", "min_genes")
            warnings.warn(DataWarning(cause, remedy), stacklevel=4)
        if self.method == "geometric" and (scores == 0).any():
            zeroed = names[(scores == 0).any(axis=0)]
            cause = f"The modules {listing(zeroed)} score 0 in samples where one of their genes is 0."
            remedy = Remedy("For data with zeros, use {}.", "method", "mean")
            warnings.warn(DataWarning(cause, remedy), stacklevel=4)
        return expression.wrap(scores, names)


def _at_one_depth(
    func: Callable[[Any], Any], columns: np.ndarray, judged: pd.Index | None, block: Any, rows: slice
) -> Any:
    if judged is not None:
        refuse_flat_samples(block, judged[rows])
    return func(per_million(block, columns))


def _as_it_is(func: Callable[[Any], Any], block: Any, rows: slice) -> Any:
    return func(block)


def _find(modules: dict[str, list[str]], genes: pd.Index, aliases: bool) -> dict[str, int]:
    """The column of each listed gene, or -1, whatever other spellings of it the modules hold."""
    listed = pd.Index(list(dict.fromkeys(chain(*modules.values()))), dtype=object)
    columns = match_genes(listed, genes, synonyms=True, aliases=aliases)
    return dict(zip(listed.tolist(), columns.tolist(), strict=True))


def _score_block(members: Any, needed: np.ndarray, geometric: bool, block: Any) -> np.ndarray:
    from skdeconv.modules._totals import module_totals  # numba is slow to import

    total = partial(module_totals, members=members)
    logs, gaps = logs_and_gaps(block)
    counts = members.sum(axis=0) - (total(gaps) if gaps.nnz else 0)
    divisor = np.where(counts >= needed, counts, np.nan)
    if not geometric:
        scores = total(logs)
        scores /= divisor
        return scores
    expressed = stored(logs) > 0
    means = np.exp(total(like(logs, np.log(np.where(expressed, stored(logs), 1)))) / divisor)
    return means * (total(like(logs, expressed.astype(float))) == counts)


def _sums_with_rest(groups: list[np.ndarray], block: np.ndarray) -> np.ndarray:
    """What ``pearson`` needs for each gene of each group, against the mean of the group's other genes."""
    logs, sums = np.log2(block.T + 1, order="C"), []
    for genes in groups:
        measured = ~np.isnan(logs[genes])
        others = measured.sum(axis=0) - 1
        paired = measured & (others > 0)
        x = np.where(paired, logs[genes], 0)
        y = paired * (x.sum(axis=0) - x) / np.maximum(others, 1)
        sums.append([term.sum(axis=1) for term in (paired, x, y, x * x, y * y, x * y)])
    return np.hstack(sums)

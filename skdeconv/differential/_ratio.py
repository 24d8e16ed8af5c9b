"""The ratio of a cell type's up genes to its down genes, as one score a sample."""

import warnings
from collections.abc import Iterable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import (
    Expression,
    ExpressionMixin,
    as_names,
    fitted_columns,
    listing,
    match_genes,
    no_shared_genes,
    remember_genes,
)
from skdeconv._results import gene_lists, read_results
from skdeconv.exceptions import DataWarning, GeneError, InputError, Remedy


class RatioScorer(ExpressionMixin, TransformerMixin, BaseEstimator):
    """The mean expression of the top up genes over that of the top down genes (Shannon et al. 2014).

    The score needs neither fractions nor the platform on which the genes were found: ``transform`` uses those
    of the genes that it is given. It separates the groups that chose the genes by construction, so judge it
    on other samples.

    Parameters
    ----------
    de : estimator or DataFrame
        A :class:`CellTypeSpecificDE`, which ``fit`` clones and fits, or a table of results with one contrast.
    cell_types : list of str, optional
        The types whose genes are pooled. By default all.
    n_genes : int, default=20
        The most genes from each type and direction. A gene that is up in one of the types and down in
        another is left out.
    fdr : float, default=0.1
        Only genes at or below this FDR are used.
    panel : list of str, optional
        The genes of the platform that the score is meant for. The top genes are then taken from these alone.
    mean : {"arithmetic", "geometric"}, default="arithmetic"
        ``"geometric"`` averages log(x + 1), so that the most abundant gene does not set the score.
    check_scale : bool, default=True
        Whether to refuse expression that looks logged.

    Attributes
    ----------
    genes_ : DataFrame
        ``gene``, ``cell_type`` and ``direction`` of the chosen genes. A gene counts once in the score,
        however many types chose it.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_genes,)

    See Also
    --------
    skdeconv.CellTypeSpecificDE : Finds the genes.

    References
    ----------
    Shannon et al. (2014). Two-stage, in silico deconvolution of the lymphocyte compartment of the peripheral
    whole blood transcriptome in the context of acute kidney allograft rejection. PLOS ONE.
    https://doi.org/10.1371/journal.pone.0095224

    Examples
    --------
    >>> results = pd.DataFrame(
    ...     {"gene": ["GZMB", "PRF1", "IL7R"], "cell_type": "NK", "statistic": [5, 4, -4], "fdr": 0.01}
    ... )
    >>> cohort = pd.DataFrame({"GZMB": [80, 20], "PRF1": [40, 10], "IL7R": [30, 60]})
    >>> scorer = RatioScorer(results).fit(cohort)
    >>> scorer.transform(cohort)
       ratio
    0   2.00
    1   0.25
    >>> scorer.transform(pd.DataFrame({"IL7R": [100], "PRF1": [300]}))
       ratio
    0    3.0
    """

    def __init__(
        self,
        de: Any,
        *,
        cell_types: Iterable[str] | None = None,
        n_genes: int = 20,
        fdr: float = 0.1,
        panel: Iterable[str] | None = None,
        mean: str = "arithmetic",
        check_scale: bool = True,
    ) -> None:
        self.de = de
        self.cell_types = cell_types
        self.n_genes = n_genes
        self.fdr = fdr
        self.panel = panel
        self.mean = mean
        self.check_scale = check_scale

    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> Self:
        """Choose the genes.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        y : array-like of shape (n_samples,), optional
            The groups. Not needed if ``de`` is a table.
        **fit_params
            Passed to ``de.fit``, such as ``proportions``.

        Returns
        -------
        self
        """
        check_scalar(self.n_genes, "n_genes", Integral, min_val=1)
        if self.mean not in ("arithmetic", "geometric"):
            raise ValueError(f'mean must be "arithmetic" or "geometric", not {self.mean!r}.')
        expression = Expression(X, check_scale=self.check_scale)
        is_table = isinstance(self.de, pd.DataFrame)
        if y is None and not (is_table or isinstance(self.de, FrozenEstimator)):
            raise ValueError(
                "RatioScorer fits an estimator anew, which requires y to be passed, but the target y is "
                "None. To use the genes that it found already, pass de.results_."
            )
        results = self._of_cell_types(
            read_results(self.de if is_table else clone(self.de).fit(X, y, **fit_params))
        )
        remember_genes(self, expression)
        self.genes_ = self._top_genes(results)
        self._columns(expression)
        return self

    def _of_cell_types(self, results: pd.DataFrame) -> pd.DataFrame:
        for name in results.columns.intersection(["contrast", "time"]):
            if results[name].nunique() > 1:
                raise ValueError(
                    f"A ratio serves one {name}, but the results hold {listing(results[name].unique())}. "
                    "Pass the rows of one of them as de."
                )
        if self.cell_types is None:
            return results
        wanted = [self.cell_types] if isinstance(self.cell_types, str) else list(self.cell_types)
        tested = list(results["cell_type"].unique())
        unknown = [name for name in wanted if name not in tested]
        if unknown:
            raise InputError(
                f"cell_types lists {listing(unknown)}, but those tested are {listing(tested, 30)}."
            )
        return results[results["cell_type"].isin(wanted)]

    def _top_genes(self, results: pd.DataFrame) -> pd.DataFrame:
        if self.panel is not None:
            genes = results["gene"].unique()
            results = results[
                results["gene"].isin(genes[match_genes(genes, as_names(self.panel).unique()) >= 0])
            ]
        called = pd.DataFrame(
            [
                (gene, found.key["cell_type"], found.key["direction"])
                for found in gene_lists(results, self.fdr)
                for gene in found.genes
            ],
            columns=["gene", "cell_type", "direction"],
        )
        called = called[called.groupby("gene")["direction"].transform("nunique") == 1]
        top = called.groupby(["cell_type", "direction"]).head(self.n_genes).reset_index(drop=True)
        if top["direction"].nunique() < 2:
            up, down = (top["gene"][top["direction"] == side].nunique() for side in ("up", "down"))
            raise InputError(
                f"A ratio needs genes in both directions, but {up} are up and {down} down at FDR {self.fdr}"
                f"{'' if self.panel is None else ' among those on the panel'}.",
                Remedy("Raise {}, or add to cell_types.", "fdr"),
            )
        return top

    def _columns(self, expression: Expression) -> list[np.ndarray]:
        """The positions in ``expression`` of the up genes that it has, and of the down genes."""
        fitted = getattr(self, "feature_names_in_", range(self.n_features_in_))
        named = expression.genes is not None and hasattr(self, "feature_names_in_")
        sides = []
        for direction in ("up", "down"):
            genes = self.genes_["gene"][self.genes_["direction"] == direction].unique()
            columns = match_genes(genes, expression.genes if named else fitted)
            if not named:
                columns = fitted_columns(self, expression)[columns[columns >= 0]]
            if not (columns >= 0).any():
                raise GeneError(
                    f"The samples, with {expression.shape[1]} feature(s), have none of the {direction} "
                    f"genes. {no_shared_genes(genes, expression).cause}",
                    Remedy("For a small panel, fit with its genes as {}.", "panel"),
                )
            sides.append(columns[columns >= 0])
        return sides

    def transform(self, X: Any) -> Any:
        """The ratio in each sample, from the chosen genes that X has.

        Scores from different sets of genes are not on one scale. So a sample that lacks a gene which others
        in X have gets NaN and a warning, as does one whose down genes are all zero.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, 1)
        """
        check_is_fitted(self)
        expression = Expression(X, check_scale=self.check_scale)
        sides = (expression.dense(columns) for columns in self._columns(expression))
        up, down = map(partial(_mean, kind=self.mean), sides)
        ratio = np.divide(up, down, out=np.full(up.shape, np.nan), where=down > 0)
        undefined = np.isnan(ratio)
        if undefined.any():
            cause = (
                f"The ratio of {listing(expression.index[undefined])} is NaN: the down genes are all zero, "
                "or a gene is not measured. Drop such a gene to score every sample without it."
            )
            warnings.warn(DataWarning(cause), stacklevel=2)
        return expression.wrap(ratio[:, None], self.get_feature_names_out())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of the one output column, ``"ratio"``.

        Parameters
        ----------
        input_features : None
            It is not used.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        return np.array(["ratio"], dtype=object)


def _mean(values: np.ndarray, kind: str) -> np.ndarray:
    measured = ~np.isnan(values).all(axis=0)
    values = values[:, measured] if measured.any() else values
    return values.mean(axis=1) if kind == "arithmetic" else np.exp(np.log1p(values).mean(axis=1))

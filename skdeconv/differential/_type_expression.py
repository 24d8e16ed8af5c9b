"""Each sample's expression in one cell type."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import Expression, ExpressionMixin, fitted_columns, listing, remember_genes
from skdeconv._solvers.guards import TINY
from skdeconv.differential._called import fitted_genes, names_out
from skdeconv.differential._fractions import FractionsMixin
from skdeconv.differential.model import Cohort, depths, learn_mixture, make_sources, one_read
from skdeconv.exceptions import DataWarning, DesignError, Remedy

_LEAST_RNA, _LEAST_OF_A_GENE = 0.08, 0.5  # with less, the plain bulk follows people's own cells as well
_ALMOST_NONE = 0.1  # of the type's usual share
_MOST_OFFSET = 0.1  # of a gene's level, so about five reads; the better half of the genes always passes
_FEW_GENES = 10
_MOST_TEACHERS = 100


class CellTypeExpression(FractionsMixin, ExpressionMixin, TransformerMixin, BaseEstimator):
    """Estimate each sample's expression in one cell type, for the genes that the type mostly gives.

    The estimate is the type's usual expression, times what the sample has of the gene over what its
    composition predicts, scaled so that these genes keep their usual total. Once fitted, it treats each
    sample by itself.

    Parameters
    ----------
    basis : str, Basis or DataFrame of shape (n_genes, n_types), optional
        As for :class:`CellTypeSpecificDE`. By default it is the deconvolver's.
    cell_type : str
        A type or lineage of the basis, or a key of ``merge``. It must give 8% of the cohort's RNA.
    deconvolver, merge, check_scale : optional
        As for :class:`CellTypeSpecificDE`.

    Attributes
    ----------
    gene_shares_ : Series
        For every gene, the share of it that the type gives in the cohort of ``fit``. Those of a half or more
        are returned. It is NaN for a gene that the basis lacks, or that has hardly any reads.
    rna_share_ : float
        The type's mean share of the RNA.
    basis_ : Basis
    deconvolver_ : estimator or None
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_genes,)

    See Also
    --------
    CellTypeSpecificDE : Tests in which cells a gene changed.

    Examples
    --------
    >>> from skdeconv.datasets import make_cohort, make_profiles
    >>> model = CellTypeExpression(basis=make_profiles(), cell_type="Neutrophil")
    >>> own = model.fit_transform(make_cohort().expression)
    >>> len(own), bool((model.gene_shares_[own.columns] >= 0.5).all())
    (48, True)
    """

    def __init__(
        self,
        basis: Any = None,
        cell_type: Any = None,
        *,
        deconvolver: Any = None,
        merge: Mapping[Any, Any] | None = None,
        check_scale: bool = True,
    ) -> None:
        self.basis = basis
        self.cell_type = cell_type
        self.deconvolver = deconvolver
        self.merge = merge
        self.check_scale = check_scale

    def fit(self, X: Any, y: Any = None, *, proportions: Any = None) -> Self:
        """Learn how the cohort's genes are made up.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
            Bulk expression on the linear scale.
        y : ignored
        proportions : array or DataFrame of shape (n_samples, n_types), optional
            Measured fractions, in place of the basis's estimates. ``transform`` then needs them too.

        Returns
        -------
        self
        """
        self._learn(X, proportions)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, proportions: Any = None) -> Any:
        """Fit, and estimate the same samples.

        Parameters
        ----------
        X, y, proportions
            As for :meth:`fit`.

        Returns
        -------
        DataFrame or array of shape (n_samples, n_own_genes)
        """
        return self._estimate(*self._learn(X, proportions))

    def transform(self, X: Any, proportions: Any = None) -> Any:
        """The type's expression, per million of its RNA.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        proportions : array or DataFrame of shape (n_samples, n_types), optional
            Needed if ``fit`` had them.

        Returns
        -------
        DataFrame or array of shape (n_samples, n_own_genes)
            It is NaN for a sample without fractions, or with under a tenth of the type's usual share.
        """
        check_is_fitted(self, "gene_shares_")
        expression = Expression(X, check_scale=self.check_scale)
        fitted_columns(self, expression)  # other genes are refused before the deconvolver sees them
        return self._estimate(expression, self._fractions(X, expression, proportions)[0])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The genes that are estimated.

        Parameters
        ----------
        input_features : array-like of shape (n_genes,), optional
            The genes of ``fit``, if that had no names for them.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self, "gene_shares_")
        return names_out(self, input_features)[self._columns[self._own]]

    def _learn(self, X: Any, proportions: Any) -> tuple[Expression, pd.DataFrame]:
        if self.cell_type is None or (self.basis is None and self.deconvolver is None):
            raise ValueError('Name a basis and a type, as in basis="blood", cell_type="Monocyte".')
        expression = Expression(X, check_scale=self.check_scale, min_samples=2)
        fractions, meanings, basis = self._fit_fractions(X, expression, proportions)
        if basis is None:
            raise DesignError("The deconvolver has no basis.", Remedy("Give one with {}.", "basis"))
        remember_genes(self, expression)

        # A large cohort is learned from samples that span its composition, whatever their order.
        known = fractions.reset_index(drop=True).dropna().sort_values(list(fractions.columns)).index
        picks = np.linspace(0, len(known) - 1, min(len(known), _MOST_TEACHERS)).round().astype(int)
        rows = np.sort(known[picks])
        chosen = np.isin(np.arange(len(fractions)), rows)
        values = np.vstack(list(expression.map_blocks(lambda block, own: block[chosen[own]])))
        self._columns = np.flatnonzero((values > 0).any(axis=0))
        cohort, genes = Cohort(values[:, self._columns], one_read(values)), fitted_genes(self)
        sources = make_sources(basis, meanings, genes[self._columns], fractions.columns.name)
        if self.cell_type in sources.units.index:
            members = sources.units.loc[self.cell_type].to_numpy()
        else:
            members = sources.units.columns.isin(basis.members(self.cell_type))
        self._mixture = learn_mixture(sources, cohort, fractions.to_numpy()[rows])
        self._members, self._types = np.append(members, False), fractions.columns
        self._level, self._offset, self._guides = cohort.level, cohort.offset, cohort.guides

        shares = self._mixture.parts @ self._members
        self._usual = 1e6 * shares * cohort.level / (shares @ cohort.level)
        shares[~self._mixture.known | (cohort.offset > max(_MOST_OFFSET, np.median(cohort.offset)))] = np.nan
        self._own, rna_share = (
            np.flatnonzero(shares >= _LEAST_OF_A_GENE),
            self._mixture.usual @ self._members,
        )
        if rna_share < _LEAST_RNA or not self._own.size:
            raise DesignError(
                f"{self.cell_type!r} gives {rna_share:.1%} of these samples' RNA, and half or more of "
                f"{self._own.size:,} genes. Its expression can be estimated only for such genes, and from "
                f"{_LEAST_RNA:.0%} of the RNA. Choose a commoner type, or a lineage."
            )
        self.rna_share_ = float(rna_share)
        self.gene_shares_ = pd.Series(shares, genes[self._columns], name=self.cell_type).reindex(genes)
        return expression, fractions

    def _estimate(self, expression: Expression, fractions: pd.DataFrame) -> Any:
        absent = self._types.difference(fractions.columns)
        if len(absent):
            raise DesignError(f"The fractions lack the cell types {listing(absent)}, which those of fit had.")
        mixture, given = self._mixture, fractions[self._types].to_numpy()
        read, n_guides = np.append(self._guides, self._own), self._guides.size
        level, offset, profiles = self._level[read], self._offset[read], mixture.profiles(self._offset, read)
        weights = self._usual[self._own] / self._usual[self._own].sum()

        def estimate(block: np.ndarray, rows: slice) -> np.ndarray:
            values = block / level
            values = values / depths(values[:, :n_guides])[:, None] + offset
            known = ~np.isnan(given[rows, 0])
            amounts = mixture.rough_amounts(np.where(known[:, None], given[rows], mixture.mean_fractions))
            own, guides = np.split(values / (amounts @ profiles.T), [n_guides], axis=1)[::-1]
            own /= np.exp(np.nanmean(np.log(guides), axis=1))[:, None]
            # A sample's own genes add up to their usual total, unless a few of them would then decide it.
            total = np.nansum(own * weights, axis=1) / (~np.isnan(own) @ weights + TINY)
            own /= (total[:, None] + TINY) ** (1 / (1 + _FEW_GENES * weights @ weights))
            enough = amounts @ self._members >= _ALMOST_NONE * self.rna_share_
            return np.where((known & enough)[:, None], own * self._usual[self._own], np.nan)

        columns = fitted_columns(self, expression)[self._columns[read]]
        found = np.vstack(list(expression.map_blocks(estimate, columns)))
        scarce = expression.index[np.isnan(found).all(axis=1) & ~np.isnan(given[:, 0])]
        if len(scarce):
            cause = f"The samples {listing(scarce)} have almost no {self.cell_type}, and get NaN."
            warnings.warn(DataWarning(cause), stacklevel=3)
        return expression.wrap(found, fitted_genes(self)[self._columns[self._own]])

"""The side of the test that selects genes, as a step of a Pipeline."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import Expression, fitted_columns


def fitted_genes(estimator: Any) -> pd.Index:
    """The genes of ``fit``, by name or else by number."""
    return pd.Index(getattr(estimator, "feature_names_in_", np.arange(estimator.n_features_in_)))


def names_out(estimator: Any, input_features: Any) -> np.ndarray:
    """The genes of ``fit``, as scikit-learn names features."""
    names, n_genes = getattr(estimator, "feature_names_in_", input_features), estimator.n_features_in_
    if input_features is not None and len(input_features) != n_genes:
        raise ValueError(f"input_features should have length equal to the {n_genes} genes of fit.")
    if input_features is not None and not np.array_equal(input_features, names):
        raise ValueError("input_features is not equal to feature_names_in_.")
    return np.array([f"x{i}" for i in range(n_genes)] if names is None else names, object)


class CalledGenesMixin:
    """Keeps the genes that a fitted test calls in any type."""

    results_: pd.DataFrame
    fdr: float
    check_scale: bool

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Which genes are called in any type at ``fdr``.

        Parameters
        ----------
        indices : bool, default=False
            Whether to give their positions in place of a mask.

        Returns
        -------
        ndarray
        """
        check_is_fitted(self, "results_")
        called = fitted_genes(self).isin(self.results_["gene"][self.results_["fdr"] <= self.fdr])
        return np.flatnonzero(called) if indices else called

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The genes called in any type.

        Parameters
        ----------
        input_features : array-like of shape (n_genes,), optional
            The genes of ``fit``, if that had no names for them.

        Returns
        -------
        ndarray of str
        """
        called = self.get_support()
        return names_out(self, input_features)[called]

    def transform(self, X: Any) -> Any:
        """The bulk expression of the genes called in any type at ``fdr``.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)

        Returns
        -------
        DataFrame or array of shape (n_samples, n_called)
            A gene that X lacks is NaN.
        """
        called = self.get_support()
        expression = Expression(X, check_scale=self.check_scale)
        return expression.select(fitted_columns(self, expression)[called], self.get_feature_names_out())

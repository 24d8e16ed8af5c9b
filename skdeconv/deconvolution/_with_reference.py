"""Tune a deconvolver on mixtures, although it learns from sorted samples."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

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
from skdeconv.basis import label_column
from skdeconv.deconvolution._samples import CHANCE_OVERLAP
from skdeconv.exceptions import GeneError, InputError, Remedy
from skdeconv.metrics import Merge, as_fractions, merge_types, rmse

_DATA = ("reference", "labels", "fit_params")


class WithReference(ExpressionMixin, MetaEstimatorMixin, TransformerMixin, BaseEstimator):
    """Bind a deconvolver to its reference, so that X is the bulk and y its measured fractions.

    scikit-learn's searches fit and score on parts of one table, but a deconvolver is fitted on sorted samples
    and scored on mixtures. Here ``fit`` trains a clone of ``estimator`` on the reference, less the genes that
    the bulk lacks. Nothing else is learned from the bulk, so one split with every sample in the test set,
    ``PredefinedSplit([0] * n_samples)``, is all that a search needs.

    Parameters
    ----------
    estimator : estimator
        Has ``fit(reference, labels)``, and a ``predict`` that returns fractions.
    reference : array, sparse matrix, DataFrame or AnnData of shape (n_reference_samples, n_genes)
        Clones share it, so it may be large or on disk. A pickle holds all of it, and so does each worker
        process of a search.
    labels : array-like of shape (n_reference_samples,)
    merge : dict, optional
        The types that make up each coarser column of y, as ``{"T": ["CD4 T", "CD8 T"]}``. Only ``score``
        uses it.
    fit_params : dict, optional
        Passed to ``estimator.fit``, as ``{"basismatrixselector__donors": donors}``.
    check_scale : bool, default=True
        Whether to refuse values that look logged. The steps of ``estimator`` have their own switch.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_genes,)

    See Also
    --------
    BasisMatrixSelector : Its ``alpha`` is what such a search mostly tunes.
    skdeconv.deconvolution.deconvolve : Intervals and diagnostics from a fitted search.

    References
    ----------
    Shannon et al. (2014). Two-stage, in silico deconvolution of the lymphocyte compartment of the
    peripheral whole blood transcriptome in the context of acute kidney allograft rejection.
    PLOS ONE 9(4): e95224. https://doi.org/10.1371/journal.pone.0095224

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV, PredefinedSplit
    >>> from sklearn.pipeline import make_pipeline
    >>> from skdeconv import BasisMatrixSelector, QPDeconvolver
    >>> from skdeconv.datasets import make_cohort, make_reference
    >>> cohort = make_cohort()
    >>> pipeline = make_pipeline(BasisMatrixSelector(), QPDeconvolver())
    >>> model = WithReference(pipeline, *make_reference())
    >>> grid = {"estimator__basismatrixselector__alpha": [1.0, 0.2]}
    >>> search = GridSearchCV(model, grid, cv=PredefinedSplit([0] * len(cohort.expression)))
    >>> bool(search.fit(cohort.expression, cohort.fractions[["B"]]).best_score_ > -0.02)
    True
    """

    def __init__(
        self,
        estimator: Any,
        reference: Any,
        labels: Any,
        *,
        merge: Merge | None = None,
        fit_params: dict[str, Any] | None = None,
        check_scale: bool = True,
    ) -> None:
        self.estimator = estimator
        self.reference = reference
        self.labels = labels
        self.merge = merge
        self.fit_params = fit_params
        self.check_scale = check_scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on the reference.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
            Bulk samples. Only their gene names are used, so there may be no rows.
        y : DataFrame or array-like, optional
            As in :meth:`score`. It is checked here, since a search turns an error there into a warning.

        Returns
        -------
        self
        """
        bulk = Expression(X, check_scale=self.check_scale, min_samples=0)
        reference = Expression(self.reference, check_scale=self.check_scale)
        estimator, options, training = clone(self.estimator), dict(self.fit_params or {}), self.reference
        named = bulk.genes is not None and reference.genes is not None
        shared = match_genes(reference.genes, bulk.genes) >= 0 if named else np.ones(1, dtype=bool)
        if not shared.all():
            if shared.sum() <= CHANCE_OVERLAP * min(reference.shape[1], bulk.shape[1]):
                raise no_shared_genes(reference.genes, bulk)
            # A step that leaves genes out by itself needs no copy, and still sees each sample's depth.
            keyword = _genes_keyword(estimator)
            if keyword and keyword not in options:
                options[keyword] = bulk.genes
            else:
                training = reference.select(np.flatnonzero(shared))
        with config_context(enable_metadata_routing=False):
            estimator.fit(training, self.labels, **options)
        if not named and getattr(estimator, "n_features_in_", bulk.shape[1]) != bulk.shape[1]:
            raise GeneError(
                f"The samples have {bulk.shape[1]:,} genes and the reference has {reference.shape[1]:,}.",
                Remedy("To match genes by name, pass both as a DataFrame or AnnData."),
            )

        last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        if hasattr(last, "get_feature_names_out"):
            types = as_names(last.get_feature_names_out())
        else:
            types = as_names(np.unique(label_column(reference, self.labels, "labels").dropna()))
        self._measured(bulk, y, types)
        self.estimator_, self._types = estimator, types
        remember_genes(self, bulk)
        return self

    def predict(self, X: Any) -> Any:
        """Estimate the fractions of the reference's own types, unmerged.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)

        Returns
        -------
        DataFrame or array of shape (n_samples, n_types)
        """
        check_is_fitted(self)
        fitted_columns(self, Expression(X, check_scale=self.check_scale))
        return self.estimator_.predict(X)

    def transform(self, X: Any) -> Any:
        """The same as :meth:`predict`.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)

        Returns
        -------
        DataFrame or array of shape (n_samples, n_types)
        """
        return self.predict(X)

    def score(self, X: Any, y: Any) -> float:
        """Compare the fractions with measured ones.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        y : DataFrame or array-like
            Fractions or percentages of some of the types and of those in ``merge``, with NaN where one was
            not measured. A cell type's name for each sample marks pure samples.

        Returns
        -------
        float
            The negative RMSE on the measured columns.
        """
        estimated = np.asarray(self.predict(X))
        bulk = Expression(X, check_scale=self.check_scale)
        measured = self._measured(bulk, y, self._types)
        if measured is None:
            raise InputError("A score needs measured fractions.", Remedy("Pass them as y."))
        estimated = merge_types(pd.DataFrame(estimated, columns=self._types), self._merge())
        # A sample without an estimate counts as wrong, or a candidate could win by explaining little.
        return -rmse(measured.reset_index(drop=True), estimated.fillna(0))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of the fractions.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        return self._types.to_numpy(dtype=object)

    def _merge(self) -> Merge:
        if not isinstance(self.merge, Mapping | None):
            raise TypeError(f'merge must be a dict such as {{"T": ["CD4 T", "CD8 T"]}}, not {self.merge!r}.')
        return {
            as_names([name])[0]: as_names([members] if isinstance(members, str) else members)
            for name, members in (self.merge or {}).items()
        }

    def _measured(self, bulk: Expression, y: Any, types: pd.Index) -> pd.DataFrame | None:
        """y as a table of fractions whose columns are all estimated, or None without y."""
        known = merge_types(pd.DataFrame(columns=types, dtype=float), self._merge()).columns
        if y is None:
            return None
        measured, has_names = bulk.align(y), isinstance(y, pd.DataFrame)
        if measured.ndim == 1:
            if measured.name is not None and pd.api.types.is_numeric_dtype(measured):
                measured, has_names = measured.to_frame(), True
            elif as_names(measured).isin(types).all() and (len(measured) or measured.dtype != float):
                labels = as_names(measured)
                return pd.DataFrame({name: labels == name for name in types}, dtype=float)
        if not has_names:
            if measured.ndim == 1 or measured.shape[1] != len(types):
                raise InputError(
                    "The measured fractions do not say which cell types they belong to. Give a table whose "
                    f"columns are among {listing(known, 30)}."
                )
            measured = measured.set_axis(types, axis=1)
        measured = measured.set_axis(as_names(measured.columns), axis=1)
        unknown = [name for name in measured.columns if name not in known]
        if unknown:
            raise InputError(
                f"The measured fractions have the columns {listing(unknown)}, but the cell types are "
                f"{listing(known, 30)}. Drop or rename those columns.",
                Remedy("If they are sums of types, name their members with {}.", "merge"),
            )
        if len(measured) and measured.isna().to_numpy().all():
            raise InputError("The table holds no measured fraction.")
        as_fractions(measured)
        return measured

    def __sklearn_clone__(self) -> Self:
        # The default would copy the reference for every candidate, and cannot copy an open file.
        params = self.get_params(deep=False)
        twin = type(self)(**{k: v if k in _DATA else clone(v, safe=False) for k, v in params.items()})
        output = getattr(self, "_sklearn_output_config", None)
        if output is not None:
            twin.set_output(**output)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if getattr(self.reference, "isbacked", False) is True:  # an open file cannot be pickled
            state["reference"] = self.reference.to_memory()
        return state


def _genes_keyword(estimator: Any) -> str | None:
    """The fit parameter that limits the first step to some genes, if it has one."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[0]
        prefix += f"{name}__"
    return f"{prefix}genes" if has_fit_parameter(estimator, "genes") else None

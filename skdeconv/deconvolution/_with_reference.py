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
from skdeconv.basis._reference import label_column
from skdeconv.metrics import Merge, as_fractions, merge_types, rmse

_DATA = ("reference", "labels", "fit_params")
_CHANCE_OVERLAP = 0.05  # two kinds of gene id can have a few names in common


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
        """Fit on the reference. Of X only the gene names are used, so it may have no rows.

        ``merge`` and y are checked here, since a search turns an error in ``score`` into a warning.
        """
        bulk = Expression(X, check_scale=self.check_scale, min_samples=0)
        reference = Expression(self.reference, check_scale=self.check_scale)
        estimator, options, training = clone(self.estimator), dict(self.fit_params or {}), self.reference
        named = bulk.genes is not None and reference.genes is not None
        if named and not (shared := match_genes(reference.genes, bulk.genes) >= 0).all():
            if shared.sum() <= _CHANCE_OVERLAP * min(reference.shape[1], bulk.shape[1]):
                raise no_shared_genes(reference.genes, bulk)
            # A step that leaves genes out by itself needs no copy, and still sees each sample's depth.
            if (keyword := _genes_keyword(estimator)) and keyword not in options:
                options[keyword] = bulk.genes
            else:
                training = reference.select(np.flatnonzero(shared))
        with config_context(enable_metadata_routing=False):
            estimator.fit(training, self.labels, **options)
        if not named and getattr(estimator, "n_features_in_", bulk.shape[1]) != bulk.shape[1]:
            raise ValueError(
                f"X has {bulk.shape[1]} genes and the reference has {reference.shape[1]}. To match genes by "
                "name, pass both as a DataFrame or AnnData."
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
        """Samples x types: the fractions of the reference's own types, unmerged."""
        check_is_fitted(self)
        fitted_columns(self, Expression(X, check_scale=self.check_scale))
        return self.estimator_.predict(X)

    def transform(self, X: Any) -> Any:
        """The same as ``predict``."""
        return self.predict(X)

    def score(self, X: Any, y: Any) -> float:
        """The negative RMSE on y's columns.

        y holds fractions or percentages of some of the types and of those in ``merge``, with NaN where one
        was not measured. A cell type's name for each sample marks pure samples.
        """
        estimated = np.asarray(self.predict(X))
        bulk = Expression(X, check_scale=self.check_scale)
        if (measured := self._measured(bulk, y, self._types)) is None:
            raise ValueError("score needs the measured fractions as y.")
        estimated = merge_types(pd.DataFrame(estimated, columns=self._types), self._merge())
        # A sample without an estimate counts as wrong, or a candidate could win by explaining little.
        return -rmse(measured.reset_index(drop=True), estimated.fillna(0))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The cell types."""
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
            elif (labels := as_names(measured)).isin(types).all() and (
                len(labels) or measured.dtype != float
            ):
                return pd.DataFrame({name: labels == name for name in types}, dtype=float)
        if not has_names:
            if measured.ndim == 1 or measured.shape[1] != len(types):
                raise ValueError(
                    "y does not say which cell types were measured. Pass a DataFrame of fractions whose "
                    f"columns are among {listing(known, 30)}."
                )
            measured = measured.set_axis(types, axis=1)
        measured = measured.set_axis(as_names(measured.columns), axis=1)
        if unknown := [name for name in measured.columns if name not in known]:
            raise ValueError(
                f"y has the columns {listing(unknown)}, but the cell types are {listing(known, 30)}. "
                "Drop those columns, or name their members in merge."
            )
        if len(measured) and measured.isna().to_numpy().all():
            raise ValueError("y holds no measured fraction.")
        as_fractions(measured)
        return measured

    def __sklearn_clone__(self) -> Self:
        # The default would copy the reference for every candidate, and cannot copy an open file.
        params = self.get_params(deep=False)
        twin = type(self)(**{k: v if k in _DATA else clone(v, safe=False) for k, v in params.items()})
        if (output := getattr(self, "_sklearn_output_config", None)) is not None:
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

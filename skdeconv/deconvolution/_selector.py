"""Choose the genes of a basis matrix with a multinomial elastic net."""

import warnings
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_scalar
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
from skdeconv._solvers import elastic_net
from skdeconv.deconvolution._depth import FEWEST_GENES
from skdeconv.deconvolution._handover import hand_over
from skdeconv.deconvolution._prefilter import most_specific, top_contrasts
from skdeconv.deconvolution._reference import Reference, label_column

_PREFILTERS = ("specificity", "contrast", None)
_MEAN_EXPRESSION = 50  # as in counts per million of 20,000 genes
_MOST_UNPOOLED_ROWS = 20_000
_MOST_UNPOOLED_VALUES = 20_000_000


class BasisMatrixSelector(ExpressionMixin, SelectorMixin, BaseEstimator):
    """Select the genes that tell cell types apart, from sorted samples or single cells.

    ``alpha`` is glmnet's mixing parameter, which scikit-learn calls ``l1_ratio``. The strength of the penalty
    is chosen by cross-validation: the largest lambda whose multinomial deviance is within one standard error
    of the least. Genes with a non-zero coefficient there are selected.

    Parameters
    ----------
    alpha : float, default=0.5
        From 0 (ridge, which keeps every candidate) to 1 (lasso, which keeps few).
    prefilter : {"specificity", "contrast"} or None, default="specificity"
        The candidates that the elastic net chooses from. ``"specificity"`` takes the genes of each type that
        stand furthest above the next highest type. ``"contrast"`` is Shannon's: the top 5% of each pairwise
        contrast by moderated t. None takes all genes, and gives glmnet's selection on ``log2(X + 1)``.
    n_markers : int, default=50
        With ``"specificity"``, each type keeps up to this many clear markers whatever the elastic net says,
        and each group of types a fifth as many. Three times as many are candidates.
    cv : int or cross-validation splitter, default=10
        An int is capped at the size of the largest type. A type's only profile is never held out. If no type
        has two, there is no cross-validation, and the smallest lambda is taken.
    n_jobs : int, optional
        Threads for the folds.
    check_scale : bool, default=True
        Whether to refuse values that look logged.

    Attributes
    ----------
    classes_ : ndarray of shape (n_types,)
    basis_ : DataFrame of shape (n_selected, n_types)
        The mean of the selected genes in each type, on a common depth.
    condition_number_ : float
        Of ``basis_``. It is large when some types are hard to tell apart.
    lambda_ : float
    lambdas_, deviance_, deviance_se_ : ndarray of shape (n_lambdas,)
        The path, with the mean held-out deviance and its standard error (NaN without replicates).
    path_genes_ : ndarray of shape (n_path_genes,)
        The positions of the genes that have a coefficient somewhere on the path.
    coef_path_ : ndarray of shape (n_lambdas, n_types, n_path_genes)
        Coefficients of log2 expression.
    intercept_path_ : ndarray of shape (n_lambdas, n_types)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_genes,)

    Examples
    --------
    >>> from skdeconv.datasets import make_reference
    >>> reference, labels = make_reference()
    >>> selector = BasisMatrixSelector().fit(reference, labels)
    >>> selector.transform(reference).columns.equals(selector.basis_.index)
    True
    >>> selector.score(*make_reference(random_state=1)) > -0.1
    True
    """

    def __init__(
        self,
        alpha: float = 0.5,
        *,
        prefilter: str | None = "specificity",
        n_markers: int = 50,
        cv: Any = 10,
        n_jobs: int | None = None,
        check_scale: bool = True,
    ) -> None:
        self.alpha = alpha
        self.prefilter = prefilter
        self.n_markers = n_markers
        self.cv = cv
        self.n_jobs = n_jobs
        self.check_scale = check_scale

    def fit(self, X: Any, y: Any, *, donors: Any = None, studies: Any = None, genes: Any = None) -> Self:
        """Select genes.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame or AnnData of shape (n_samples, n_genes)
            Sorted samples or single cells, on the linear scale.
        y : array-like of shape (n_samples,)
            Cell types. Rows without one are left out.
        donors : array-like of shape (n_samples,), optional
            A donor's rows of one type are pooled, and donors weigh about the same.
        studies : array-like of shape (n_samples,), optional
            Each gene is brought to one level across studies, and studies weigh the same.
        genes : array-like, optional
            The names of the only genes that may be selected, such as those that the bulk has.
        """
        self._fit(Expression(X, check_scale=self.check_scale), y, donors, studies, genes)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, *, donors: Any = None, studies: Any = None, genes: Any = None
    ) -> Any:
        """Fit, and return the selected genes so scaled that the mean of each type is ``basis_``.

        This differs from ``fit(X, y).transform(X)`` when the reference needed a common depth, or has donors
        or studies, none of which the next step of a pipeline could see. Pooled rows get their pool's profile.
        Past 8 million values, only the first row of each pool does, and the table is sparse.
        """
        expression = Expression(X, check_scale=self.check_scale)
        reference = self._fit(expression, y, donors, studies, genes)
        return hand_over(expression, reference, self.get_support(indices=True), self._names())

    def transform(self, X: Any) -> Any:
        """The selected genes, with their values unchanged. One that X lacks is a column of NaN."""
        check_is_fitted(self)
        expression = Expression(X, check_scale=self.check_scale)
        columns = fitted_columns(self, expression)[self.support_]
        if (columns < 0).all():
            raise ValueError(no_shared_genes(self.basis_.index, expression))
        return expression.select(columns, self._names())

    def score(self, X: Any, y: Any) -> float:
        """The negative mean multinomial deviance of labelled samples. An absent gene takes its mean."""
        check_is_fitted(self)
        expression = Expression(X, check_scale=self.check_scale)
        labels = label_column(expression, y, "y")
        known = labels.notna().to_numpy()
        codes = pd.Index(self.classes_).get_indexer(labels[known])
        if (codes < 0).any() or not known.any():
            raise ValueError(
                f"y holds {listing(labels[known][codes < 0].unique()) or 'no label'}, but the cell types "
                f"seen in fit are {listing(self.classes_, 30)}. Score samples of these types only."
            )
        step = np.flatnonzero(self.lambdas_ == self.lambda_)[0]
        model = self.path_genes_, self._centre, self.coef_path_[step], self.intercept_path_[step]
        scores = expression.apply(partial(_scores, self._rescale, *model), fitted_columns(self, expression))
        return -float(elastic_net.deviance(scores[known].T, codes).mean())

    def _fit(self, expression: Expression, y: Any, donors: Any, studies: Any, genes: Any) -> Reference:
        self._check_parameters()
        reference = Reference(expression, y, donors=donors, studies=studies, complete=True)
        values, codes, as_given = self._training_set(
            expression, reference, donors is None and studies is None
        )
        self._rescale = not as_given and expression.shape[1] >= FEWEST_GENES

        eligible = _eligible(expression, reference, values, genes)
        logs = _log(np.where(np.isnan(values), reference.basis.T[codes], values), self._rescale)[:, eligible]
        order = np.lexsort((logs[0], logs.sum(axis=0)))  # so that the order of the genes breaks no tie
        eligible, logs = eligible[order], logs[:, order]

        candidates, markers = np.arange(len(eligible)), np.empty(0, dtype=int)
        if self.prefilter == "contrast":
            candidates = top_contrasts(logs, codes)
        elif self.prefilter == "specificity":
            basis = _log(reference.basis.T, self._rescale)[:, eligible]
            candidates, markers = most_specific(logs, codes, basis, self.n_markers)
        logs = np.ascontiguousarray(logs[:, candidates])

        path, step = self._follow_path(logs, codes)
        in_order = np.argsort(eligible[candidates][path.features])
        self.path_genes_ = eligible[candidates][path.features][in_order]
        self.lambdas_, self.lambda_ = path.lambdas, float(path.lambdas[step])
        self.coef_path_, self.intercept_path_ = path.coef[..., in_order], path.intercept
        self._centre = logs.mean(axis=0)[path.features][in_order]

        self.support_ = np.zeros(expression.shape[1], dtype=bool)
        self.support_[self.path_genes_[self.coef_path_[step].any(axis=0)]] = True
        self.support_[eligible[markers]] = True
        remember_genes(self, expression)
        self.classes_ = reference.types.to_numpy()
        basis = pd.DataFrame(reference.basis, index=expression.genes, columns=reference.types)
        self.basis_ = basis[self.support_]
        self.condition_number_ = float(np.linalg.cond(self.basis_))
        return reference

    def _check_parameters(self) -> None:
        check_scalar(self.alpha, "alpha", Real)
        if not 0 <= self.alpha <= 1:
            raise ValueError(f"alpha mixes ridge (0) and lasso (1), so it cannot be {self.alpha}.")
        check_scalar(self.n_markers, "n_markers", Integral, min_val=1)
        if isinstance(self.cv, Integral):
            check_scalar(self.cv, "cv", Integral, min_val=2)
        if self.prefilter not in _PREFILTERS:
            raise ValueError(f"prefilter must be one of {_PREFILTERS}, not {self.prefilter!r}.")

    def _training_set(
        self, expression: Expression, reference: Reference, ungrouped: bool
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """The rows to classify, their types, and whether their values are the user's own."""
        n_rows, n_genes = expression.shape
        small = n_rows <= _MOST_UNPOOLED_ROWS and n_rows * n_genes <= _MOST_UNPOOLED_VALUES
        if self.prefilter is None and ungrouped and small:
            rows = reference.pools >= 0
            return expression.dense()[rows], reference.codes[reference.pools[rows]], True
        as_given = self.prefilter == "contrast" and not reference.adjusted and not reference.pooled
        return reference.profiles, reference.codes, as_given

    def _follow_path(self, logs: np.ndarray, codes: np.ndarray) -> tuple[elastic_net.Path, int]:
        """The path and the chosen step on it."""
        if folds := _folds(self.cv, logs, codes):
            path, self.deviance_, self.deviance_se_ = elastic_net.cross_validate(
                logs, codes, self.alpha, folds, self.n_jobs
            )
            step = elastic_net.within_one_standard_error(self.deviance_, self.deviance_se_)
        else:
            path = elastic_net.fit_path(logs, codes, self.alpha)
            self.deviance_, self.deviance_se_ = np.full((2, len(path.lambdas)), np.nan)
            step = len(path.lambdas) - 1
        used = np.count_nonzero(path.coef, axis=(1, 2)) > 0
        if not used.any():
            raise ValueError("No gene differs between the cell types. Check the labels.")
        if not used[step] and self.deviance_.min() > self.deviance_[0] / 2:
            warnings.warn(
                "No genes predict the labels of held-out samples, so the selected ones may be noise. "
                "Check that the labels belong to the samples.",
                stacklevel=4,
            )
        return path, max(step, int(used.argmax()))

    def _names(self) -> pd.Index | None:
        return self.basis_.index if hasattr(self, "feature_names_in_") else None

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _eligible(expression: Expression, reference: Reference, values: np.ndarray, genes: Any) -> np.ndarray:
    """The genes that are allowed, vary, and are measured in every type and in half the studies."""
    keep = np.ones(expression.shape[1], dtype=bool)
    if genes is not None:
        if expression.genes is None:
            raise ValueError("genes lists names, but X has none. Pass a DataFrame or AnnData.")
        keep = match_genes(expression.genes, as_names(genes).unique()) >= 0
        if not keep.any():
            raise ValueError(no_shared_genes(genes, expression))
    keep &= ~np.isnan(reference.basis).any(axis=1) & (np.fmax.reduce(values) > np.fmin.reduce(values))
    if not keep.any():
        raise ValueError("No gene is measured in every cell type and differs between samples.")
    # Filled gaps look like agreement, which would favour the genes that fewest studies measure.
    return np.flatnonzero(keep & (2 * reference.coverage >= reference.coverage[keep].max()))


def _log(values: np.ndarray, rescale: bool) -> np.ndarray:
    """log2(x + 1), if asked after giving every row one mean, so that the 1 does not depend on the units."""
    if rescale:
        totals = np.nansum(values, axis=1, keepdims=True)
        n_measured = (~np.isnan(values)).sum(axis=1, keepdims=True)
        values = values * (_MEAN_EXPRESSION * n_measured / np.where(totals > 0, totals, 1))
    return np.log2(values + 1)


def _scores(
    rescale: bool, genes: np.ndarray, centre: np.ndarray, coef: np.ndarray, intercept: np.ndarray, block: Any
) -> np.ndarray:
    logs = _log(block, rescale)[:, genes]
    return np.where(np.isnan(logs), centre, logs) @ coef.T + intercept


def _folds(cv: Any, values: np.ndarray, codes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Training and test rows. A type that a training set would lack is moved into it."""
    rows = np.arange(len(codes))
    if isinstance(cv, Integral):
        fold = np.empty_like(rows)
        fold[np.argsort(codes, kind="stable")] = rows % min(int(cv), np.bincount(codes).max())
        splits = [(rows[fold != k], rows[fold == k]) for k in np.unique(fold)]
    else:
        splits = [(np.asarray(a), np.asarray(b)) for a, b in check_cv(cv).split(values, codes)]
    folds = []
    for train, test in splits:
        if max(train.max(initial=0), test.max(initial=0)) >= len(codes):
            raise ValueError(
                f"cv splits more rows than the {len(codes)} profiles that the reference was reduced to, by "
                "pooling cells and dropping rows without a label. Give cv as a number of folds."
            )
        lacking = np.setdiff1d(codes, codes[train])
        train = np.concatenate([train, rows[np.isin(codes, lacking)]])
        if (test := test[~np.isin(codes[test], lacking)]).size:
            folds.append((train, test))
    return folds

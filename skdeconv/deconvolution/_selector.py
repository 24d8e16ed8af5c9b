"""Learn a basis as a step of a pipeline, and choose its genes with a multinomial elastic net."""

import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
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
from skdeconv.basis import FEWEST_GENES, N_MARKERS, Reference, from_reference, label_column, with_markers
from skdeconv.deconvolution._prefilter import top_contrasts
from skdeconv.deconvolution._selection import Origin, fingerprint, select_with_basis
from skdeconv.exceptions import DataWarning, GeneError, InputError, Remedy

_PREFILTERS = ("specificity", "contrast", None)
_CANDIDATES_PER_MARKER = 3  # so that alpha has genes to decide on
_MEAN_EXPRESSION = 50  # as in counts per million of 20,000 genes
# Beyond these the elastic net takes too long on single rows, and gets their pools.
_MOST_UNPOOLED_ROWS = 20_000
_MOST_UNPOOLED_VALUES = 20_000_000


class BasisMatrixSelector(ExpressionMixin, SelectorMixin, BaseEstimator):
    """Select the genes that tell cell types apart, from sorted samples or single cells.

    ``alpha`` is glmnet's mixing parameter, which scikit-learn calls ``l1_ratio``. The strength of the penalty
    is chosen by cross-validation: the largest lambda whose multinomial deviance is within one standard error
    of the least. Genes with a non-zero coefficient there are selected.

    ``transform`` hands the next step the real values of the genes that it needs, and with them the
    :class:`~skdeconv.basis.Basis`, so that a :class:`QPDeconvolver` fits exactly the selected genes.

    Parameters
    ----------
    alpha : float, default=0.5
        From 0 (ridge, which keeps every candidate) to 1 (lasso, which keeps few).
    prefilter : {"specificity", "contrast"} or None, default="specificity"
        The candidates that the elastic net chooses from. ``"specificity"`` takes the genes of each type that
        stand furthest above the next highest type. ``"contrast"`` is Shannon's: the top 5% of each pairwise
        contrast by moderated t. None takes all genes, and gives glmnet's selection on ``log2(X + 1)``.
    n_markers : int, default=60
        With ``"specificity"``, each type keeps up to this many clear markers whatever the elastic net says,
        as in :func:`~skdeconv.basis.learn_basis`. Three times as many are candidates.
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
    fitted_basis_ : Basis
        The whole basis, which can be saved.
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

    See Also
    --------
    QPDeconvolver : The next step of the pipeline.
    WithReference : Tunes ``alpha`` on bulk samples with measured fractions.
    skdeconv.basis.learn_basis : Learns a basis without the elastic net.

    References
    ----------
    Shannon et al. (2014). Two-stage, in silico deconvolution of the lymphocyte compartment of the
    peripheral whole blood transcriptome in the context of acute kidney allograft rejection.
    PLOS ONE 9(4): e95224. https://doi.org/10.1371/journal.pone.0095224

    Examples
    --------
    >>> from skdeconv.datasets import make_reference
    >>> reference, labels = make_reference()
    >>> selector = BasisMatrixSelector().fit(reference, labels)
    >>> selector.basis_.index.equals(selector.fitted_basis_.markers)
    True
    >>> selector.score(*make_reference(random_state=1)) > -0.1
    True
    """

    def __init__(
        self,
        alpha: float = 0.5,
        *,
        prefilter: str | None = "specificity",
        n_markers: int = N_MARKERS,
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

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        donors: Any = None,
        studies: Any = None,
        genes: Any = None,
        parents: Mapping[Any, Any] | None = None,
        compartments: Iterable[Any] = (),
    ) -> Self:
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
        parents : dict, optional
            The lineage of each type. By default, types that are much alike form one. Only the default
            prefilter uses lineages.
        compartments : list, optional
            Labels that give RNA but are not to be counted among the cells.

        Returns
        -------
        self
        """
        self._check_parameters()
        expression = Expression(X, check_scale=self.check_scale)
        reference = Reference(expression, y, donors=donors, studies=studies)
        ungrouped = donors is None and studies is None
        values, codes, as_given = self._training_set(expression, reference, ungrouped)
        self._rescale = not as_given and expression.shape[1] >= FEWEST_GENES
        allowed = _allowed(expression, reference, values, genes)
        filled = np.where(np.isnan(values), reference.table.to_numpy().T[codes], values)
        logs, names = _log(filled, self._rescale), reference.table.index

        if self.prefilter == "specificity":
            basis = from_reference(
                reference,
                parents=parents,
                compartments=compartments,
                n_markers=self.n_markers,
                allowed=allowed,
            )
            ranking = basis.ranking
            best = ranking.groupby("group").cumcount() < _CANDIDATES_PER_MARKER * self.n_markers
            of_one_type = ranking["group"] < len(reference.types)
            candidates = ranking.index[ranking["chosen"] | (best & of_one_type)]
            selected = self._select(logs, codes, names.isin(candidates))
            self.fitted_basis_ = with_markers(basis, names[selected])
        else:
            selected = self._select(logs, codes, allowed)
            self.fitted_basis_ = from_reference(reference, compartments=compartments, only=selected)

        remember_genes(self, expression)
        profiles = self.fitted_basis_.profiles
        self.support_ = names.isin(profiles.index[self.fitted_basis_.used])
        self._origin = Origin(fingerprint(expression, y, np.flatnonzero(self.support_)), not ungrouped)
        self.classes_ = reference.types.to_numpy()
        self.basis_ = profiles.loc[self.fitted_basis_.markers]
        self.condition_number_ = float(np.linalg.cond(self.basis_))
        return self

    def transform(self, X: Any) -> Any:
        """The genes that a fit to the basis reads, with their values unchanged.

        Under the default prefilter these are the selected genes, their reserves and the controls behind the
        verdict. Under the others they are the selected genes alone.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame or AnnData of shape (n_samples, n_genes)

        Returns
        -------
        array, sparse matrix or DataFrame of shape (n_samples, n_genes_out)
            A gene that X lacks is a column of NaN. The basis is in ``attrs["basis"]``. An AnnData or Dask
            array that would give over 16 million values is not read yet: the result is then a view of it,
            which a deconvolver reads in blocks and whose ``to_df()`` loads it.
        """
        check_is_fitted(self)
        expression = Expression(X, check_scale=self.check_scale)
        columns = fitted_columns(self, expression)[self.support_]
        if (columns < 0).all():
            raise no_shared_genes(self.basis_.index, expression)
        own_config = getattr(self, "_sklearn_output_config", {})
        as_frame = own_config.get("transform", get_config()["transform_output"]) == "pandas"
        return select_with_basis(X, expression, columns, self.fitted_basis_, self._origin, as_frame)

    def score(self, X: Any, y: Any) -> float:
        """How well the selected genes classify labelled samples. An absent gene takes its mean.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame or AnnData of shape (n_samples, n_genes)
        y : array-like of shape (n_samples,)

        Returns
        -------
        float
            The negative mean multinomial deviance.
        """
        check_is_fitted(self)
        expression = Expression(X, check_scale=self.check_scale)
        labels = label_column(expression, y, "y")
        known = labels.notna().to_numpy()
        codes = pd.Index(self.classes_).get_indexer(labels[known])
        if (codes < 0).any() or not known.any():
            raise InputError(
                f"The labels hold {listing(labels[known][codes < 0].unique()) or 'nothing'}, but the types "
                f"seen in fit are {listing(self.classes_, 30)}. Score samples of these types only."
            )
        step = np.flatnonzero(self.lambdas_ == self.lambda_)[0]
        model = self.path_genes_, self._centre, self.coef_path_[step], self.intercept_path_[step]
        scores = expression.apply(partial(_scores, self._rescale, *model), fitted_columns(self, expression))
        return -float(elastic_net.deviance(scores[known].T, codes).mean())

    def _select(self, logs: np.ndarray, codes: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
        """Fit the elastic net, and return a mask of the genes that it selects."""
        genes = np.flatnonzero(is_candidate)
        order = np.lexsort((logs[0, genes], logs[:, genes].sum(axis=0)))  # so that gene order breaks no tie
        genes = genes[order]
        if self.prefilter == "contrast":
            genes = genes[top_contrasts(logs[:, genes], codes)]
        logs = np.ascontiguousarray(logs[:, genes])

        path, step = self._follow_path(logs, codes)
        in_order = np.argsort(genes[path.features])
        self.path_genes_ = genes[path.features][in_order]
        self.lambdas_, self.lambda_ = path.lambdas, float(path.lambdas[step])
        self.coef_path_, self.intercept_path_ = path.coef[..., in_order], path.intercept
        self._centre = logs.mean(axis=0)[path.features][in_order]
        return np.isin(np.arange(len(is_candidate)), self.path_genes_[self.coef_path_[step].any(axis=0)])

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
        as_given = self.prefilter == "contrast" and ungrouped and reference.is_as_given
        return reference.profiles, reference.codes, as_given

    def _follow_path(self, logs: np.ndarray, codes: np.ndarray) -> tuple[elastic_net.Path, int]:
        """The path and the chosen step on it."""
        folds = _folds(self.cv, logs, codes)
        if folds:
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
            raise InputError("No gene differs between the cell types. Check the labels.")
        if not used[step] and self.deviance_.min() > self.deviance_[0] / 2:
            cause = (
                "No genes predict the labels of held-out samples, so the selected ones may be noise. "
                "Check that the labels belong to the samples."
            )
            warnings.warn(DataWarning(cause), stacklevel=4)
        return path, max(step, int(used.argmax()))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _allowed(expression: Expression, reference: Reference, values: np.ndarray, genes: Any) -> np.ndarray:
    """The genes that are allowed, vary, and are measured in every type and in most studies."""
    keep = np.ones(expression.shape[1], dtype=bool)
    if genes is not None:
        if expression.genes is None:
            raise GeneError(
                "The allowed genes are given by name, but the reference's have none.",
                Remedy("Pass a DataFrame or AnnData."),
            )
        keep = match_genes(expression.genes, as_names(genes).unique()) >= 0
        if not keep.any():
            raise no_shared_genes(genes, expression)
    keep &= reference.table.notna().all(axis=1).to_numpy()
    keep &= np.fmax.reduce(values) > np.fmin.reduce(values)
    if not keep.any():
        raise InputError("No gene is measured in every cell type and differs between samples.")
    return reference.well_measured(keep)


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
        test = test[~np.isin(codes[test], lacking)]
        if test.size:
            folds.append((train, test))
    return folds

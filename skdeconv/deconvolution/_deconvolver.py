"""The estimator of cell fractions. `_fit` makes a sample's shares, and `_diagnosis` judges them."""

import warnings
from copy import deepcopy
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import Expression, ExpressionMixin, align, fitted_columns, remember_genes
from skdeconv.basis import shifted, why_indistinct
from skdeconv.deconvolution import _samples, _setup
from skdeconv.deconvolution._calibration import fit_mrna, measured_lineages, to_cells
from skdeconv.deconvolution._diagnosis import diagnostics
from skdeconv.deconvolution._intervals import interval
from skdeconv.deconvolution._model import Model
from skdeconv.deconvolution._result import Deconvolution
from skdeconv.deconvolution._score import negative_rmse
from skdeconv.deconvolution._selection import GeneView, is_judged
from skdeconv.deconvolution._warnings import warn_of_basis, warn_of_missing_type
from skdeconv.exceptions import DataWarning, InputError, Remedy
from skdeconv.metrics import Merge

_SHARE_NAMES = {"cell": "cell share", "rna": "RNA share", "profile": "profile share"}


class QPDeconvolver(ExpressionMixin, TransformerMixin, BaseEstimator):
    """Estimate the fraction of each cell type in bulk samples.

    For each sample x, find the w with ``w >= 0`` and ``sum(w) = 1`` that brings ``basis @ w`` closest to x.

    Parameters
    ----------
    basis : Basis, str or DataFrame of shape (n_genes, n_types), optional
        A name is that of a bundled basis; see :func:`~skdeconv.basis.list_bases`. A table is on the linear
        scale, and may hold markers only or all genes. By default ``fit`` takes the basis of the selector
        before it in a pipeline, or learns one from labelled samples or cells.
    method : {"robust", "linear", "log2"}, default="robust"
        ``"robust"`` fits the markers in any units and at any depth, and weighs outliers down.
        ``"linear"`` is least squares, on all genes of a table, for samples in its units. ``"log2"`` is
        Shannon et al.'s least squares on quantile-normalised log2 values.
    solver : str, optional
        A qpsolvers back end, such as ``"daqp"``, that solves the two published methods in place of the
        built-in batch solver.
    mrna_per_cell : dict or Series, optional
        The RNA in one cell of each type, in any unit, which turns shares of RNA into shares of cells. It
        takes the place of the basis's own. See also :meth:`calibrate`.
    share : {"cell", "rna"}, optional
        What the fractions are shares of. By default, of cells if the RNA per cell was given or is bundled.
        With a reference of single cells, ``"cell"`` takes it from their UMI counts.
    unexplained : bool, default=False
        Whether to add a column "Unexplained" for what comes from none of the types. It needs a basis with
        all genes, not only markers, and counts that part as cells of average RNA content.
    on_unexplained : {"nan", "warn"}, default="nan"
        Samples that the basis does not explain are named in a warning, and by default get NaN.
    learn_offsets : bool, default=False
        Whether ``fit`` learns from the bulk samples how their platform shows each gene. A sample's
        fractions then depend on the samples given to ``fit``.
    strict : bool, default=True
        Whether to refuse types that cannot be told apart, tables that cannot be fitted, and
        ``fit_transform`` without a basis. False suits made-up data only.
    check_scale : bool, default=True
        Whether to refuse samples or a basis that look logged.

    Attributes
    ----------
    fitted_basis_ : Basis
    basis_ : DataFrame of shape (n_genes, n_types)
        Its profiles, multiplied by the RNA per cell if the fractions are shares of cells.
    markers_ : Index
        The genes that are fitted. Reserves stand in for those that a sample lacks.
    share_ : {"cell", "rna", "profile"}
        What the fractions are shares of. The columns of a result are named for it too. ``"profile"`` means
        the weights of a table's columns, where a published method took unequal columns as they are.
    mrna_per_cell_ : Series or None
    offsets_ : Series or None
        With ``learn_offsets``, the log factor by which the platform shows each marker too high.

    See Also
    --------
    skdeconv.basis.learn_basis : Learns a basis that can be saved.
    skdeconv.deconvolution.deconvolve : Fractions, intervals and diagnostics from any fitted model.
    BasisMatrixSelector : Chooses the genes, as the step before this one.

    References
    ----------
    Shannon et al. (2014). Two-stage, in silico deconvolution of the lymphocyte compartment of the
    peripheral whole blood transcriptome in the context of acute kidney allograft rejection.
    PLOS ONE 9(4): e95224. https://doi.org/10.1371/journal.pone.0095224

    Examples
    --------
    >>> basis = pd.DataFrame({"B": [90, 1, 40], "T": [2, 70, 40]}, index=["CD19", "CD3E", "ACTB"])
    >>> bulk = pd.DataFrame({"CD3E": [52.75], "CD19": [24.0], "ACTB": [40.0]}, index=["donor"])
    >>> QPDeconvolver(basis=basis).fit_transform(bulk).round(3)
    RNA share     B     T
    donor      0.25  0.75
    """

    def __init__(
        self,
        basis: Any = None,
        *,
        method: Literal["robust", "linear", "log2"] = "robust",
        solver: str | None = None,
        mrna_per_cell: Any = None,
        share: Literal["cell", "rna"] | None = None,
        unexplained: bool = False,
        on_unexplained: Literal["nan", "warn"] = "nan",
        learn_offsets: bool = False,
        strict: bool = True,
        check_scale: bool = True,
    ) -> None:
        self.basis = basis
        self.method = method
        self.solver = solver
        self.mrna_per_cell = mrna_per_cell
        self.share = share
        self.unexplained = unexplained
        self.on_unexplained = on_unexplained
        self.learn_offsets = learn_offsets
        self.strict = strict
        self.check_scale = check_scale

    def fit(self, X: Any, y: Any = None, *, donors: Any = None, studies: Any = None) -> Self:
        """Learn the basis from a reference or, with a given basis, find its genes in the bulk samples.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        y : array-like of shape (n_samples,)
            The cell type of each reference sample. Ignored with a given basis.
        donors, studies : array-like of shape (n_samples,), optional
            Each donor of a reference then weighs about the same, and studies are pooled on the log scale.

        Returns
        -------
        self
        """
        _setup.check_parameters(self)
        expression = self._read(X, min_samples=int(self.basis is None))
        basis, places = _setup.find_basis(self, X, expression, y, donors, studies)
        problem = why_indistinct(basis.profiles.loc[basis.markers].to_numpy(), basis.profiles.columns)
        if problem and self.strict:
            raise InputError(problem)
        if problem:
            warnings.warn(DataWarning(problem), stacklevel=2)

        self.fitted_basis_, self.markers_, self.offsets_ = basis, basis.markers, None
        self._model = Model(basis, self.method, self.solver, partly=self.unexplained)
        self._set_share(*_setup.find_share(self, basis))
        if places is None:
            self._columns = _samples.locate(basis, self._model, expression)
        else:
            self._columns = places[self._model.read]
        remember_genes(self, expression)
        if self.unexplained:
            _setup.check_unexplained(basis, n_controls=(self._columns[self._model.examiner.even] >= 0).sum())
        if self.learn_offsets:
            self._learn_offsets(expression)
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Find a given basis's genes in bulk samples, and estimate their fractions.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        y : ignored
        **fit_params
            Passed to :meth:`fit`.

        Returns
        -------
        DataFrame or array of shape (n_samples, n_types)
        """
        if self.basis is None and y is not None and self.strict:
            raise InputError(
                "Without a basis, QPDeconvolver would learn the labels as cell types and then deconvolve the "
                "same samples. That happens when it is not the last step of a Pipeline, where the labels are "
                "those of the classifier or the groups.",
                Remedy("Give it a basis, as in {} or one from learn_basis.", "basis", "blood"),
                Remedy("If they are cell types, call fit and then transform."),
            )
        return self.fit(X, y, **fit_params).transform(X)

    def predict(self, X: Any) -> Any:
        """Estimate the fractions.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)

        Returns
        -------
        DataFrame or array of shape (n_samples, n_types)
            Each row sums to 1, or is NaN if the basis does not explain the sample.
        """
        expression = self._read_fitted(X)
        if self._is_as_published():
            return self._fractions(expression, self._fit_samples(expression, figures=False))
        return self._fractions(expression, self._judged(expression)[0])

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

    def deconvolve(self, X: Any, *, level: float = 0.9) -> Deconvolution:
        """Fractions, their intervals and the diagnostics, from one pass over the samples.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        level : float, default=0.9
            The share of true fractions that the intervals are meant to hold.

        Returns
        -------
        Deconvolution
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
        expression, basis = self._read_fitted(X), self.fitted_basis_
        records, table = self._judged(expression, covariance=self.method == "robust")
        lower = upper = None
        if self.method == "robust":
            spread = None if basis.spread is None else basis.spread.reindex(basis.types).to_numpy()
            ends = interval(records, self._model.counted, self._mrna, spread, level)
            known = 1 - records["unexplained"][:, None] if self.unexplained else 1
            lower, upper = (expression.wrap(end * known, self._names()[: len(basis.types)]) for end in ends)
        return Deconvolution(
            self._fractions(expression, records),
            lower,
            upper,
            table,
            expression.wrap(records["shares"].copy(), basis.profiles.columns.rename("RNA share")),
            basis,
        )

    def predict_interval(self, X: Any, *, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for each fraction.

        The intervals follow each type's measured error or, where there is none, the sample's misfit. They
        widen for a sample with few reads. They take the RNA per cell of a basis of your own, and the
        unexplained share, as known.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        level : float, default=0.9

        Returns
        -------
        lower, upper : DataFrame or array of shape (n_samples, n_types)
        """
        if self.method != "robust":
            raise ValueError(f'Intervals need method="robust", not {self.method!r}.')
        found = self.deconvolve(X, level=level)
        return found.lower, found.upper

    def diagnose(self, X: Any) -> pd.DataFrame:
        """How well the basis can fit each sample, judged by the robust fit whatever the method.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)

        Returns
        -------
        DataFrame
            A row for each sample. A figure is NaN where too few genes bear on it.

            - ``explained``: the verdict.
            - ``reason``: if not explained, "too few reads", "too few markers", "not linear" or
              "another tissue".
            - ``r``: the correlation of observed and fitted log expression.
            - ``support``: the share of the markers that the fit expects and the sample has.
            - ``foreign``: the share of the sample's high genes that the fit hardly has.
            - ``misfit``: both in one figure, which the basis's ``misfit_limit`` bounds.
            - ``residual``: the markers' typical error, in log2.
            - ``unexplained``: the share of RNA from other cells, which runs low.
            - ``missing``, ``betrayed by``: a large type that the basis lacks, and its genes.
            - ``coverage <type>``: the share of its markers that were measured or replaced.
        """
        return self._diagnose(self._read_fitted(X))[1]

    def calibrate(self, X: Any, measured: pd.DataFrame, *, merge: Merge | None = None) -> Self:
        """Find the RNA per cell that brings the fractions closest to some measured ones.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        measured : DataFrame
            Fractions or percentages of the cells, for some of the samples and types; NaN where not measured.
        merge : dict, optional
            The types that make up each coarser measured one. The basis's lineages need no entry.

        Returns
        -------
        QPDeconvolver
            A fitted copy with that ``mrna_per_cell``.
        """
        if not isinstance(measured, pd.DataFrame):
            raise TypeError("measured must be a DataFrame with a column for each measured cell type.")
        expression, basis = self._read_fitted(X), self.fitted_basis_
        records = self._judged(expression)[0]
        shares = pd.DataFrame(records["shares"][:, self._model.counted], expression.index, basis.types)
        if len(measured) >= len(shares):
            measured = expression.align(measured, "measured")
        lineages = measured_lineages(basis, measured)
        cohort = align(shares, measured.index, "X"), measured
        mrna = fit_mrna([cohort], pd.Series(self._mrna, index=basis.types), {**lineages, **(merge or {})})
        calibrated = deepcopy(self).set_params(mrna_per_cell=mrna.to_dict(), share="cell")
        calibrated._set_share("cell", mrna.rename("mrna_per_cell"))
        return calibrated

    def score(self, X: Any, y: Any) -> float:
        """Compare the fractions with measured ones.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        y : DataFrame or array-like
            Measured fractions of some types or lineages, or the type of each pure sample.

        Returns
        -------
        float
            The negative RMSE.
        """
        expression = self._read_fitted(X)
        estimated = pd.DataFrame(np.asarray(self.predict(X)), columns=self._names())
        return negative_rmse(estimated, y, expression, self.fitted_basis_)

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
        return self._names().astype(str).to_numpy(dtype=object)

    def _learn_offsets(self, expression: Expression) -> None:
        explained = self._diagnose(expression)[1]["explained"].to_numpy()
        residuals = expression.apply(self._model.residuals, self._columns)[explained]
        offsets = pd.Series(_setup.mean_offsets(residuals), self._model.genes)
        self.offsets_ = offsets[self.markers_]
        adapted = shifted(self.fitted_basis_, offsets)
        self._model = Model(adapted, self.method, self.solver, partly=self.unexplained)

    def _set_share(self, share: str, mrna: pd.Series | None) -> None:
        types = self.fitted_basis_.types
        self.share_, self.mrna_per_cell_ = share, mrna
        self._mrna = np.ones(len(types)) if mrna is None else mrna.to_numpy()
        self.basis_ = self.fitted_basis_.profiles.reindex(columns=types) * self._mrna

    def _names(self) -> pd.Index:
        added = [_setup.UNEXPLAINED] if self.unexplained else []
        return pd.Index([*self.basis_.columns, *added], name=_SHARE_NAMES[self.share_])

    def _read(self, X: Any, min_samples: int = 1) -> Expression:
        if isinstance(X, GeneView):
            return X.expression
        return Expression(X, check_scale=self.check_scale and not is_judged(X), min_samples=min_samples)

    def _read_fitted(self, X: Any) -> Expression:
        check_is_fitted(self)
        return self._read(X)

    def _fit_samples(self, expression: Expression, **options: Any) -> np.ndarray:
        basis, genes = self.fitted_basis_, expression.genes
        if genes is None or not basis.has_gene_names:
            columns = np.where(self._columns < 0, -1, fitted_columns(self, expression)[self._columns])
        elif np.array_equal(genes, getattr(self, "feature_names_in_", [])):
            columns = self._columns
        else:
            columns = _samples.locate(basis, self._model, expression)
        records = expression.apply(partial(self._model, **options), columns)
        _samples.check_fitted(records, basis, self._model, expression.index, self.strict)
        return records

    def _is_as_published(self) -> bool:
        """Whether this is a published method on a bare table, which is left as it was: nothing is blanked."""
        return self.method != "robust" and self.fitted_basis_.roles.empty

    def _diagnose(self, expression: Expression, covariance: bool = False) -> tuple[np.ndarray, pd.DataFrame]:
        records = self._fit_samples(expression, covariance=covariance)
        table = diagnostics(records, self.fitted_basis_, self._model, partly=self.unexplained)
        return records, table.set_axis(expression.index)

    def _judged(self, expression: Expression, covariance: bool = False) -> tuple[np.ndarray, pd.DataFrame]:
        """Diagnose the samples, tell the user of doubtful ones, and blank their shares if asked."""
        records, table = self._diagnose(expression, covariance)
        if self._is_as_published():
            return records, table
        blanked = self.on_unexplained == "nan"
        warn_of_basis(table, self.fitted_basis_, expression, blanked)
        if not self.unexplained:
            warn_of_missing_type(table)
        if blanked:
            records["shares"][~table["explained"].to_numpy()] = np.nan
        return records, table

    def _fractions(self, expression: Expression, records: np.ndarray) -> Any:
        fractions = to_cells(records["shares"][:, self._model.counted], self._mrna)
        if self.unexplained:
            rest = np.where(np.isnan(fractions[:, :1]), np.nan, records["unexplained"][:, None])
            fractions = np.hstack([fractions * (1 - rest), rest])
        return expression.wrap(fractions, self._names())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.basis is None
        return tags

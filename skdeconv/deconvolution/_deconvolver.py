"""The estimator of cell fractions."""

from copy import deepcopy
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import (
    Expression,
    ExpressionMixin,
    align,
    fitted_columns,
    match_genes,
    remember_genes,
)
from skdeconv.deconvolution import _trust
from skdeconv.deconvolution._basis import check_coverage, complete_rows, read_basis
from skdeconv.deconvolution._blood import blood_mixture, load_blood_basis, load_blood_mrna, match_blood
from skdeconv.deconvolution._calibration import fit_mrna, read_mrna, to_cells
from skdeconv.deconvolution._markers import check_distinct
from skdeconv.deconvolution._misfit import FEWEST_CONTROLS
from skdeconv.deconvolution._mixture import FIGURES, Mixture
from skdeconv.deconvolution._offsets import learn_offsets
from skdeconv.deconvolution._reference import build_basis
from skdeconv.metrics import Merge, rmse

UNEXPLAINED = "Unexplained"
_CHOICES = {
    "method": ("robust", "linear", "log2"),
    "share": (None, "cell", "rna"),
    "on_unexplained": ("nan", "warn"),
}


class QPDeconvolver(ExpressionMixin, TransformerMixin, BaseEstimator):
    """Estimate the fraction of each cell type in bulk samples.

    For each sample x, find the w with ``w >= 0`` and ``sum(w) = 1`` that brings ``basis @ w`` closest to x.

    Parameters
    ----------
    basis : None, "blood" or DataFrame of shape (n_genes, n_types), default=None
        ``None`` learns it in ``fit`` from labelled samples or single cells. ``"blood"`` is the bundled basis
        of human B, CD4 T, CD8 T and NK cells, monocytes and neutrophils. A table is on the linear scale,
        and may hold markers only or all genes.
    method : {"robust", "linear", "log2"}, default="robust"
        ``"robust"`` fits the log residuals of the best markers in any units, and weighs outliers down.
        ``"linear"`` is least squares on all genes, for samples in the units of the basis. ``"log2"`` is
        Shannon et al.'s least squares on quantile-normalised log2 values.
    solver : str, optional
        A qpsolvers back end, such as ``"daqp"``, to use in place of the built-in batch solver.
    mrna_per_cell : dict or Series, optional
        The RNA in one cell of each type, in any unit, which turns shares of RNA into shares of cells.
        The blood basis has its own. See also :meth:`calibrate`.
    share : {"cell", "rna"}, optional
        What the fractions are shares of. By default, of cells if the RNA per cell is known.
    unexplained : bool, default=False
        Whether to add a column "Unexplained" for what comes from none of the types. It needs a basis with
        all genes, not only markers, and counts that part as cells of average RNA content.
    on_unexplained : {"nan", "warn"}, default="nan"
        Samples that the basis does not explain are named in a warning, and by default get NaN.
        With a basis of your own, only ``method="robust"`` judges this.
    learn_offsets : bool, default=False
        Whether ``fit`` learns from the bulk samples how their platform shows each gene. A sample's
        fractions then depend on the samples given to ``fit``.
    check_scale : bool, default=True
        Whether to refuse samples or a basis that look logged.

    Attributes
    ----------
    basis_ : DataFrame of shape (n_genes, n_types)
        Linear scale, multiplied by the RNA per cell if the fractions are shares of cells.
    markers_ : Index
        The genes of the basis that are fitted.
    share_ : {"cell", "rna"}
        What the fractions are shares of. The columns of a result are named for it too.
    mrna_per_cell_ : Series or None
    offsets_ : Series or None
        With ``learn_offsets``, the log factor by which the platform shows each marker too high.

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
        """
        self._check_parameters()
        if self.basis is None and y is None:
            raise ValueError(
                "Without a basis, QPDeconvolver requires y to be passed, but the target y is None. Give the "
                'cell type of each reference sample as y or, for bulk samples of blood, set basis="blood".'
            )
        expression = Expression(X, check_scale=self.check_scale, min_samples=int(self.basis is None))
        self._is_blood = isinstance(self.basis, str) and self.basis == "blood"
        if self._is_blood:
            table = basis = load_blood_basis()
            self._mixture, rows = blood_mixture(self.method, self.solver), np.arange(len(basis))
        else:
            if self.basis is None:
                table = build_basis(expression, y, donors=donors, studies=studies, log=self.method == "log2")
            else:
                table = read_basis(self.basis, self.check_scale)
            basis = complete_rows(table)
            self._mixture, rows = Mixture.from_table(
                basis.to_numpy(), self.method, self.solver, self.unexplained
            )
            check_distinct(self._mixture.H[self._mixture.weights > 0], basis.columns)
        self._read, self._named = basis.iloc[rows], not isinstance(table.index, pd.RangeIndex)
        self.markers_ = self._read.index[self._mixture.weights > 0]
        self._set_share(basis)

        if self._named and expression.genes is not None:
            self._positions = self._locate(expression)
        elif len(table) == expression.shape[1] and not self._is_blood:
            self._positions = table.index.get_indexer(self._read.index)
        else:
            raise ValueError(
                f"X has {expression.shape[1]:,} genes and the basis {len(table):,}, and they cannot be "
                "matched by name. Pass a DataFrame or AnnData of samples x genes, and name the genes."
            )
        remember_genes(self, expression)
        self._check_unexplained()
        self.offsets_ = None
        if self.learn_offsets:
            rows = self._explained(self._fit_samples(expression, "quality"))
            self._mixture = learn_offsets(self._mixture, expression, self._positions, rows)
            self.offsets_ = pd.Series(self._mixture.offsets, index=self._read.index).loc[self.markers_]
        return self

    def predict(self, X: Any) -> Any:
        """Samples x types: the fractions, which sum to 1. A DataFrame for a DataFrame or AnnData."""
        expression = self._expression(X)
        fits = self._judged(expression, "quality")
        fractions = self._with_unexplained(to_cells(fits["shares"], self._mrna), fits)
        return expression.wrap(fractions, self._names())

    def transform(self, X: Any) -> Any:
        """The same as ``predict``."""
        return self.predict(X)

    def predict_interval(self, X: Any, *, level: float = 0.9) -> tuple[Any, Any]:
        """The lower and upper end of an interval for each type's fraction, as two tables of samples x types.

        The intervals widen with a sample's misfit. They take the RNA per cell of a basis of your own,
        and the unexplained share, as known.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
        if self.method != "robust":
            raise ValueError(f'Intervals need method="robust", not {self.method!r}.')
        expression = self._expression(X)
        fits, k = self._judged(expression, "errors"), self.basis_.shape[1]
        ends = _trust.interval(fits, self._mrna, level)
        lower, upper = (
            expression.wrap(self._with_unexplained(end, fits)[:, :k], self._names()[:k]) for end in ends
        )
        return lower, upper

    def diagnose(self, X: Any) -> pd.DataFrame:
        """How well the basis can fit each sample, judged by the robust fit whatever the method.

        Returns
        -------
        DataFrame
            A row for each sample: ``explained`` (the verdict), ``r`` (between observed and fitted log
            expression), ``support`` (the fit's part in that agreement, beyond what all types share; NaN for
            a close fit or under 50 genes), ``residual`` (the markers' typical error, in log2),
            ``unexplained`` (the share of RNA from other cells, which runs low; NaN for a basis of markers
            only), ``foreign`` (for the blood basis, the level of solid-tissue genes over the fitted level of
            housekeeping genes) and, for each type, ``coverage <type>`` (the share of its markers that were
            measured).
        """
        expression = self._expression(X)
        fits, total = self._fit_samples(expression, "quality"), self._mixture.marks.sum(axis=0)
        figures = {"explained": self._explained(fits)} | {name: fits[name] for name in FIGURES}
        figures["residual"] = fits["residual"] / np.log(2)
        for name, measured, n in zip(self.basis_.columns, fits["markers"].T, total, strict=True):
            figures[f"coverage {name}"] = measured / (n or np.nan)
        return pd.DataFrame(figures, index=expression.index)

    def calibrate(self, X: Any, measured: pd.DataFrame, *, merge: Merge | None = None) -> Self:
        """A fitted copy whose ``mrna_per_cell`` brings its fractions closest to some measured ones.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        measured : DataFrame
            Fractions or percentages of the cells, for some of the samples and types; NaN where not measured.
        merge : dict, optional
            The types that make up each coarser measured one.
        """
        if not isinstance(measured, pd.DataFrame):
            raise TypeError("measured must be a DataFrame with a column for each measured cell type.")
        expression = self._expression(X)
        fits, types = self._judged(expression, "quality"), self.basis_.columns
        shares = pd.DataFrame(fits["shares"], index=expression.index, columns=types)
        if len(measured) >= len(shares):
            measured = expression.align(measured, "measured")
        cohort = align(shares, measured.index, "X"), measured
        mrna = fit_mrna([cohort], pd.Series(self._mrna, index=types), merge)
        calibrated = deepcopy(self).set_params(mrna_per_cell=mrna.to_dict(), share="cell")
        calibrated._set_share(self.basis_ / self._mrna)
        return calibrated

    def score(self, X: Any, y: Any) -> float:
        """The negative RMSE against y: measured fractions of some types, or the type of each pure sample."""
        expression, names = self._expression(X), self._names()
        estimated = pd.DataFrame(np.asarray(self.predict(X)), columns=names)
        measured = expression.align(y).reset_index(drop=True)
        if measured.ndim == 1 and measured.name in list(names) and measured.dtype.kind == "f":
            measured = measured.to_frame()
        elif measured.ndim == 1:
            measured = pd.get_dummies(measured, dtype=float).where(measured.notna(), axis=0)
            measured = measured.reindex(columns=names.union(measured.columns, sort=False), fill_value=0)
        elif not isinstance(y, pd.DataFrame):
            measured = measured.to_numpy()
        # A sample without an estimate counts as wrong, or a basis could win a search by explaining little.
        return -rmse(measured, estimated.fillna(0))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of the fractions."""
        check_is_fitted(self)
        return self._names().astype(str).to_numpy(dtype=object)

    def _check_parameters(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
        if (self.unexplained or self.learn_offsets) and self.method != "robust":
            raise ValueError(f'unexplained and learn_offsets need method="robust", not {self.method!r}.')
        if self.learn_offsets and self.basis is None:
            raise ValueError(
                "learn_offsets needs fit to see the bulk samples, but with basis=None it sees the reference. "
                "Learn the basis first, then fit QPDeconvolver(basis=fitted.basis_, learn_offsets=True)."
            )
        if self.solver is not None:
            from qpsolvers import available_solvers

            if self.solver not in available_solvers:
                raise ValueError(f"solver must be None or one of {available_solvers}, not {self.solver!r}.")

    def _check_unexplained(self) -> None:
        if not self.unexplained:
            return
        if UNEXPLAINED in list(self.basis_.columns):
            raise ValueError(f"A cell type is named {UNEXPLAINED!r}, like the added column. Rename it.")
        if (self._mixture.even & (self._positions >= 0)).sum() < FEWEST_CONTROLS:
            raise ValueError(
                f"The unexplained share needs at least {FEWEST_CONTROLS} measured genes that all types "
                "express alike. Give QPDeconvolver the whole reference or table, with no selector before it."
            )

    def _set_share(self, basis: pd.DataFrame) -> None:
        mrna = (
            load_blood_mrna()
            if self.mrna_per_cell is None and self._is_blood and self.share != "rna"
            else self.mrna_per_cell
        )
        if mrna is None and self.share == "cell":
            raise ValueError('share="cell" needs mrna_per_cell. Give it, or calibrate to measured samples.')
        self.mrna_per_cell_ = None if mrna is None or self.share == "rna" else read_mrna(mrna, basis.columns)
        self.share_ = "rna" if self.mrna_per_cell_ is None else "cell"
        self._mrna = (
            np.ones(basis.shape[1]) if self.mrna_per_cell_ is None else self.mrna_per_cell_.to_numpy()
        )
        self.basis_ = basis * self._mrna

    def _names(self) -> pd.Index:
        names = [*self.basis_.columns, *[UNEXPLAINED] * bool(self.unexplained)]
        return pd.Index(names, name="cell share" if self.share_ == "cell" else "RNA share")

    def _expression(self, X: Any) -> Expression:
        check_is_fitted(self)
        return Expression(X, check_scale=self.check_scale)

    def _locate(self, expression: Expression) -> np.ndarray:
        genes = expression.genes
        columns = match_blood(genes) if self._is_blood else match_genes(self._read.index, genes)
        check_coverage(columns >= 0, self._mixture.marks, self._read, expression)
        if self._is_blood:
            _trust.warn_of_filtering(columns >= 0, self._mixture.marks, self._read.columns)
        return columns

    def _fit_samples(self, expression: Expression, depth: str) -> np.ndarray:
        genes = expression.genes
        if not self._named or genes is None:
            fitted = fitted_columns(self, expression)
            columns = np.where(self._positions < 0, -1, fitted[self._positions])
        elif np.array_equal(genes, getattr(self, "feature_names_in_", [])):
            columns = self._positions
        else:
            columns = self._locate(expression)
        fits = expression.apply(partial(self._mixture.fit, depth), columns)
        _trust.check_fitted(fits, self._mixture.marks, expression, self.basis_.columns)
        return fits

    def _explained(self, fits: np.ndarray) -> np.ndarray:
        return _trust.is_explained(fits, self._is_blood, self.unexplained)

    def _judged(self, expression: Expression, depth: str) -> np.ndarray:
        """The samples' fits, with those that the basis does not explain dealt with."""
        if self.method != "robust" and not self._is_blood:
            return self._fit_samples(expression, "shares")
        fits = self._fit_samples(expression, depth)
        if (doubtful := ~self._explained(fits)).any():
            _trust.warn_of_unexplained(expression.index[doubtful], self.on_unexplained == "nan")
            if self.on_unexplained == "nan":
                fits["shares"][doubtful] = fits["unexplained"][doubtful] = np.nan
        return fits

    def _with_unexplained(self, fractions: np.ndarray, fits: np.ndarray) -> np.ndarray:
        if not self.unexplained:
            return fractions
        rest = fits["unexplained"][:, None]
        return np.hstack([fractions * (1 - rest), rest])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.basis is None
        return tags

"""The estimator of cell-type-specific differential expression."""

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from skdeconv._expression import (
    Expression,
    ExpressionMixin,
    as_names,
    fitted_columns,
    listing,
    remember_genes,
)
from skdeconv.differential._bayes import find_by_bayes
from skdeconv.differential._cssam import find_by_cssam
from skdeconv.differential._design import Contrast, choose_groups, make_contrast, one_column
from skdeconv.differential._findings import (
    ALTERNATIVES,
    Findings,
    curve_table,
    errors_to_detect,
    gene_table,
    type_table,
    wide_table,
)
from skdeconv.differential._fractions import (
    CHAINING,
    DETECTED,
    fit_deconvolver,
    read_fractions,
    untestable_types,
)
from skdeconv.differential._score import held_out_r2
from skdeconv.differential._testable import check_design, check_samples, take_rows, untestable_genes

_METHODS = ("bayes", "cssam")


class CellTypeSpecificDE(ExpressionMixin, TransformerMixin, BaseEstimator):
    """Find the genes that differ between groups within each cell type, from bulk expression.

    Bulk expression is modelled as ``X = W H + error``, with the fractions W known roughly and the profiles H
    allowed to differ between the groups. Every effect is case minus control.

    Parameters
    ----------
    deconvolver : estimator, optional
        Its ``predict`` gives the fractions, in place of ``proportions`` in ``fit``. A clone is fitted on
        the bulk without labels, so wrap one that is already fitted in ``sklearn.frozen.FrozenEstimator``.
    method : {"bayes", "cssam"}, default="bayes"
        ``"bayes"`` corrects the fractions, depth and hidden factors from all genes, and weighs the patterns
        of types that could have changed. ``"cssam"`` is the published csSAM, which takes the fractions as
        exact and the samples as normalised and independent.
    control : label, optional
        The group that effects are measured from. By default the first category of an ordered categorical,
        the lowest number, or the one label such as "control" or "healthy"; failing those, the first in the
        alphabet, with a warning.
    case : label or list of labels, optional
        The groups to compare with the control, each in a contrast of its own. By default all the others.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        ``"greater"`` looks only for genes that are higher in cases.
    fdr : float, default=0.1
        The false discovery rate at which ``transform`` and ``cell_types_`` call genes.
    min_detected : float, default=0.75
        A type is tested if its fraction is above zero in more than this share of the samples.
    n_permutations : int, default=200
        For ``"cssam"`` only.
    check_scale : bool, default=True
        Whether to refuse expression that looks logged.
    random_state : int, RandomState or None, default=None
        Seeds the permutations. ``"bayes"`` draws nothing at random.
    n_jobs : int, optional
        Threads, or the workers of the active joblib back end. Results do not depend on it.

    Attributes
    ----------
    results_ : DataFrame
        A row for each contrast, tested type and tested gene: ``gene``, ``cell_type``, ``contrast`` (as
        "case vs control"), ``mean_control`` and ``mean_case`` (the type's expression), ``effect``, ``se``,
        ``log2_fold_change``, ``statistic``, ``signal_to_noise`` (effect over se, which ranks genes for
        GSEA) and ``fdr`` (within the type).
    cell_types_ : DataFrame
        A row for each contrast and type: ``mean_fraction``, ``n_up``, ``n_down``, the
        ``detectable_fold_change`` for the type's median gene, the ``best_detectable_fold_change`` for its
        easiest twentieth, and why it was ``excluded`` (empty if it was tested).
    fdr_curves_ : DataFrame
        ``n_calls`` at each ``fdr``, for each contrast, tested type and all three values of ``alternative``.
    profiles_ : dict of DataFrame of shape (n_tested_genes, n_types)
        Each group's expression in each type of the model.
    proportions_ : DataFrame of shape (n_samples, n_types)
        The fractions as given or predicted, as shares of 1, for all types.
    excluded_, excluded_genes_, excluded_samples_ : dict
        The types, genes and samples that were left out, each with the reason.
    control_ : label
    cases_ : list of labels
    deconvolver_ : estimator or None
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_genes,)

    Examples
    --------
    >>> from skdeconv.datasets import make_cohort
    >>> cohort = make_cohort(changed=["Neutrophil"])
    >>> de = CellTypeSpecificDE(control="control")
    >>> de = de.fit(cohort.expression, cohort.groups, proportions=cohort.fractions)
    >>> de.results_.query("fdr <= 0.1").cell_type.mode().item()
    'Neutrophil'
    """

    def __init__(
        self,
        deconvolver: Any = None,
        *,
        method: str = "bayes",
        control: Any = None,
        case: Any = None,
        alternative: str = "two-sided",
        fdr: float = 0.1,
        min_detected: float = 0.75,
        n_permutations: int = 200,
        check_scale: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.deconvolver = deconvolver
        self.method = method
        self.control = control
        self.case = case
        self.alternative = alternative
        self.fdr = fdr
        self.min_detected = min_detected
        self.n_permutations = n_permutations
        self.check_scale = check_scale
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, *, proportions: Any = None, covariates: Any = None, subjects: Any = None
    ) -> Self:
        """Test every gene in every cell type. All arguments are matched to the samples by name.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
            Bulk expression on the linear scale. NaN means not measured.
        y : array-like of shape (n_samples,)
            Each sample's group.
        proportions : array or DataFrame of shape (n_samples, n_types), optional
            Fractions or percentages of types that do not overlap. Needed unless there is a deconvolver.
        covariates : array, Series or DataFrame of shape (n_samples, n_covariates), optional
            Such as age, sex and batch. Text, categoricals and a few whole numbers are categories; other
            numbers are quantities.
        subjects : array-like of shape (n_samples,), optional
            Whom each sample came from, if some are paired or repeated.
        """
        self._check_options(adjusted=covariates is not None or subjects is not None)
        expression = Expression(X, check_scale=self.check_scale, min_samples=2)
        if expression.shape[1] < 2:
            raise ValueError(
                f"X has {expression.shape[1]} feature(s), but each gene is judged against others."
            )
        groups = one_column(expression.align(y), "y")
        self.control_, self.cases_ = choose_groups(groups, self.control, self.case)
        self._check_source(expression, groups, proportions)
        self.deconvolver_ = None if self.deconvolver is None else fit_deconvolver(self.deconvolver, X)
        self.proportions_ = self._fractions(X, expression, proportions)

        usable = self.proportions_.notna().all(axis=1).to_numpy()
        self.excluded_samples_ = dict.fromkeys(groups.index[~usable], "the deconvolver gave no fractions")
        if self.excluded_samples_:
            warnings.warn(
                f"Left out {listing(self.excluded_samples_)}, which have no fractions.", stacklevel=2
            )
        compared = usable & groups.isin([self.control_, *self.cases_]).to_numpy()
        groups, fractions = groups[compared], self.proportions_[compared]
        extras = [
            None if given is None else expression.align(given, what)[compared]
            for what, given in [("covariates", covariates), ("subjects", subjects)]
        ]
        contrasts = [make_contrast(groups, case, self.control_, *extras) for case in self.cases_]

        cssam = self.method == "cssam"
        self.excluded_ = untestable_types(fractions, groups, self.min_detected)
        for contrast in contrasts:
            check_design(
                contrast, fractions.drop(columns=list(self.excluded_)).iloc[contrast.rows], cssam=cssam
            )
        # csSAM drops a rare type. The default keeps it untested, lest its changes be laid on the others.
        absent = (fractions <= DETECTED).all()
        fractions = fractions.drop(columns=[name for name in self.excluded_ if cssam or absent[name]])

        remember_genes(self, expression)
        values = take_rows(expression.dense(), np.flatnonzero(compared))
        check_samples(values, groups.index)
        reasons = pd.Series(untestable_genes(values, contrasts, cssam=cssam), self._genes(), dtype=object)
        self.excluded_genes_, genes = reasons[reasons != ""].to_dict(), reasons.index[reasons == ""]
        if self.excluded_genes_:
            values = values.compress(reasons == "", axis=1)

        seed = check_random_state(self.random_state).randint(2**31 - 1)
        findings = [self._find(values, fractions.to_numpy(), contrast, seed) for contrast in contrasts]
        self._tabulate(findings, contrasts, fractions, genes, np.flatnonzero(compared))
        return self

    def _check_options(self, adjusted: bool) -> None:
        for name, allowed in [("method", _METHODS), ("alternative", ALTERNATIVES)]:
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {listing(allowed)}, not {getattr(self, name)!r}.")
        check_scalar(self.fdr, "fdr", Real, min_val=0, max_val=1, include_boundaries="right")
        check_scalar(self.min_detected, "min_detected", Real, min_val=0, max_val=1, include_boundaries="left")
        check_scalar(self.n_permutations, "n_permutations", Integral, min_val=1)
        if adjusted and self.method == "cssam":
            raise ValueError('csSAM takes neither covariates nor subjects. Use the default, method="bayes".')

    def _check_source(self, expression: Expression, groups: pd.Series, proportions: Any) -> None:
        if self.deconvolver is not None and proportions is not None:
            raise ValueError("Both a deconvolver and proportions were given. Choose one source of fractions.")
        if self.deconvolver is None and proportions is None:
            raise ValueError(f"Neither proportions nor a deconvolver was given. {CHAINING}")
        labels = as_names([*groups.unique(), *getattr(proportions, "columns", [])])
        if expression.genes is not None and expression.genes.isin(labels).all():
            raise ValueError(f"The columns of X are {listing(expression.genes)}, not genes. {CHAINING}")

    def _fractions(self, X: Any, expression: Expression, proportions: Any) -> pd.DataFrame:
        if proportions is not None:
            return read_fractions(proportions, expression)
        if self.deconvolver_ is None:
            raise ValueError(
                "There is no deconvolver, so pass the fractions of these samples as proportions=."
            )
        return read_fractions(self.deconvolver_.predict(X), expression, allow_empty_rows=True)

    def _find(self, values: np.ndarray, fractions: np.ndarray, contrast: Contrast, seed: int) -> Findings:
        X, W = take_rows(values, contrast.rows), fractions[contrast.rows]
        shared: dict[str, Any] = {
            "alternative": self.alternative,
            "errors_to_detect": errors_to_detect(self.fdr, X.shape[1]),
            "n_jobs": self.n_jobs,
        }
        with threadpool_limits(1, "blas"):  # the work is many small products, shared out by n_jobs
            if self.method == "bayes":
                return find_by_bayes(X, W, contrast, **shared)
            return find_by_cssam(X, W, contrast.case, n_permutations=self.n_permutations, seed=seed, **shared)

    def _tabulate(
        self,
        findings: list[Findings],
        contrasts: list[Contrast],
        fractions: pd.DataFrame,
        genes: pd.Index,
        compared: np.ndarray,
    ) -> None:
        types = fractions.columns
        tested = ~types.isin(list(self.excluded_))
        tables = []
        for found, contrast in zip(findings, contrasts, strict=True):
            everything = self.proportions_.iloc[compared[contrast.rows]].mean()
            summary = type_table(found, everything[types], tested, self.fdr).reindex(everything.index)
            summary = summary.fillna({"n_up": 0, "n_down": 0}).astype({"n_up": int, "n_down": int})
            summary.insert(0, "mean_fraction", everything)
            summary["excluded"] = [self.excluded_.get(name, "") for name in summary.index]
            parts = [
                gene_table(found, everything[types], tested, genes),
                curve_table(found, types, tested),
                summary.rename_axis("cell_type").reset_index(),
            ]
            for part in parts:
                part.insert(part.columns.get_loc("cell_type") + 1, "contrast", contrast.name)
            tables.append(parts)
        self.results_, self.fdr_curves_, self.cell_types_ = (
            pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True)
        )
        profiles = [np.mean([found.control for found in findings], axis=0), *(f.case for f in findings)]
        self.profiles_ = {
            group: pd.DataFrame(profile.T, genes, types)
            for group, profile in zip([self.control_, *self.cases_], profiles, strict=True)
        }

    def _genes(self) -> pd.Index:
        return pd.Index(getattr(self, "feature_names_in_", np.arange(self.n_features_in_)))

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Which genes are called in any type at ``fdr``: a mask, or their positions."""
        check_is_fitted(self, "results_")
        called = self._genes().isin(self.results_["gene"][self.results_["fdr"] <= self.fdr])
        return np.flatnonzero(called) if indices else called

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The genes called in any type."""
        called = self.get_support()
        names = getattr(self, "feature_names_in_", input_features)
        if input_features is not None and len(input_features) != called.size:
            raise ValueError(f"input_features should have length equal to the {called.size} genes of fit.")
        if input_features is not None and not np.array_equal(input_features, names):
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array([f"x{i}" for i in range(called.size)] if names is None else names, object)[called]

    def transform(self, X: Any) -> Any:
        """The bulk expression of the genes called in any type at ``fdr``; NaN for one that X lacks."""
        called = self.get_support()
        expression = Expression(X, check_scale=self.check_scale)
        return expression.select(fitted_columns(self, expression)[called], self.get_feature_names_out())

    def score(self, X: Any, y: Any, proportions: Any = None) -> float:
        """R² of the mixture of each group's profiles on held-out samples, against each gene's mean.

        Genes count alike, whatever their level, and both predictions are scaled to each sample's depth.
        Samples of groups that were not compared are ignored.
        """
        check_is_fitted(self, "results_")
        expression = Expression(X, check_scale=self.check_scale)
        profile = self.profiles_[self.control_]
        columns = fitted_columns(self, expression)[self._genes().get_indexer(profile.index)]
        fractions = self._fractions(X, expression, proportions)
        if absent := [name for name in profile.columns if name not in fractions.columns]:
            raise ValueError(f"proportions lacks the cell types {listing(absent)}, which the model has.")
        groups = one_column(expression.align(y), "y")
        shares = self.proportions_[profile.columns].mean()
        return held_out_r2(
            expression.dense(columns), groups, fractions[profile.columns], self.profiles_, shares
        )

    def to_frame(self, genes: Any = None) -> pd.DataFrame:
        """``results_`` with a row for each gene, as in ``adata.varm["de"] = de.to_frame(adata.var_names)``.

        Columns are named "type: field", after "contrast: " if there are several. A "/", which HDF5 forbids,
        becomes the division slash U+2215. Genes that were not tested hold NaN.
        """
        check_is_fitted(self, "results_")
        if genes is None:
            return wide_table(self.results_, self._genes())
        named = hasattr(self, "feature_names_in_")
        return wide_table(self.results_, as_names(genes) if named else self._genes()).set_axis(genes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

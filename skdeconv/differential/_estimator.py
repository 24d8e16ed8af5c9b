"""The estimator of cell-type-specific differential expression."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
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
    align,
    as_names,
    fitted_columns,
    listing,
    remember_genes,
)
from skdeconv.basis import Basis, as_basis
from skdeconv.deconvolution import QPDeconvolver
from skdeconv.differential._bayes import find_by_bayes
from skdeconv.differential._called import CalledGenesMixin
from skdeconv.differential._cssam import find_by_cssam
from skdeconv.differential._depth import depths
from skdeconv.differential._design import Contrast, Plan, halves, make_plan, one_column
from skdeconv.differential._findings import ALTERNATIVES, Findings, errors_to_detect
from skdeconv.differential._fractions import (
    CHAINING,
    DETECTED,
    apply_merge,
    checked_fractions,
    fit_deconvolver,
    predict_fractions,
    table_of_types,
    untestable_types,
)
from skdeconv.differential._score import held_out_r2
from skdeconv.differential._sources import (
    Sources,
    basis_sources,
    match_types,
    plain_sources,
    with_compartments,
)
from skdeconv.differential._tables import tabulate, wide_table
from skdeconv.differential._testable import (
    check_samples,
    check_sizes,
    check_types,
    rows_of,
    untestable_genes,
)
from skdeconv.exceptions import DataWarning, DesignError, InputError, Remedy

_METHODS = ("bayes", "cssam")


class CellTypeSpecificDE(CalledGenesMixin, ExpressionMixin, TransformerMixin, BaseEstimator):
    """Find which genes changed in a tissue, whether cell numbers explain that, and if not, in which cells.

    Bulk expression is modelled as a mixture of cell types, whose fractions are known roughly and whose
    expression may change with the outcome. Every effect is case minus control, or is per unit of a continuous
    outcome.

    Parameters
    ----------
    deconvolver : estimator, optional
        Its ``predict`` gives the fractions, in place of ``proportions`` in ``fit``. A clone is fitted on
        the bulk without labels, so wrap one that is already fitted in ``sklearn.frozen.FrozenEstimator``.
    basis : str, Basis or DataFrame of shape (n_genes, n_types), optional
        The reference that says which types can express each gene, such as ``"blood"``. It also gives the
        fractions, unless they come from ``proportions`` or ``deconvolver``. By default it is the
        deconvolver's. With none, a gene is placed only where the samples alone can place it.
    merge : dict of lists, optional
        Types to test together, as in ``{"T": ["CD4 T", "CD8 T"]}``. For a column of ``proportions`` that
        the basis does not know, the types or lineages that it stands for: ``{"Lymphs": ["Lymphocyte"]}``.
    method : {"bayes", "cssam"}, default="bayes"
        ``"bayes"`` corrects the fractions, tests each gene beyond composition, and weighs the patterns of
        types that could have changed. ``"cssam"`` is the published csSAM, which takes the fractions as exact
        and the samples as normalised and independent.
    outcome : {"auto", "groups", "continuous"}, default="auto"
        What ``y`` holds. ``"auto"`` takes numbers for a quantity if they are fractional, have over 12 values,
        or have over 5 of which some are too rare for a group; but not if ``control`` or ``case`` is named.
    control : label, optional
        The group that effects are measured from. By default the first category of an ordered categorical,
        the lowest number, or the one label such as "control" or "healthy"; failing those, the first in the
        alphabet, with a warning.
    case : label or list of labels, optional
        The groups to compare with the control, each in a contrast of its own. By default all the others.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        ``"greater"`` looks only for genes that are higher in cases.
    fdr : float, default=0.1
        The false discovery rate of the verdicts, of ``transform`` and of ``cell_types_``.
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
    genes_ : DataFrame or None
        A row for each ``gene`` and ``contrast``: ``bulk_log2_fold_change`` and ``bulk_fdr`` in the tissue,
        ``log2_fold_change`` and ``fdr`` beyond composition, the ``verdict`` ("unchanged", "composition",
        "placed" or "unresolved") and, joined by ";", the fewest ``cell_types`` that hold 90% of the change.
        It is None for csSAM.
    results_ : DataFrame
        A row for each contrast, tested type and tested gene: ``gene``, ``cell_type``, ``contrast`` (as
        "case vs control"), ``mean_control`` and ``mean_case`` (the type's expression), ``effect``, ``se``,
        ``log2_fold_change``, ``statistic``, ``signal_to_noise`` (effect over se, which ranks genes for
        GSEA) and ``fdr`` (within the type). The basis's compartments, such as platelets, count as types.
    cell_types_ : DataFrame
        A row for each contrast and type: ``mean_fraction``, ``n_up``, ``n_down``, the
        ``detectable_fold_change`` for the type's median gene, the ``best_detectable_fold_change`` for its
        easiest twentieth, and why it was ``excluded`` (empty if it was tested).
    fdr_curves_ : DataFrame
        ``n_calls`` at each ``fdr``, for each contrast, tested type and all three values of ``alternative``.
    profiles_ : dict of DataFrame of shape (n_tested_genes, n_types)
        Each group's expression in each type of the model. A continuous outcome has ``"low"`` and ``"high"``.
    proportions_ : DataFrame of shape (n_samples, n_types)
        The fractions as given or predicted, as shares of 1, after ``merge``. Then come ``compartments_``,
        each as its RNA over that of the counted cells.
    compartments_ : Index
    depths_ : Series
        The depth of each sample that has fractions, with a mean of 1.
    excluded_, excluded_genes_, excluded_samples_ : dict
        The types, genes and samples that were left out, each with the reason.
    outcome_ : {"groups", "continuous"}
    control_ : label or None
    cases_ : list of labels
    basis_ : Basis or None
    deconvolver_ : estimator or None
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_genes,)

    See Also
    --------
    skdeconv.differential.compare_composition : Tests whether the fractions differ.
    skdeconv.enrichment.over_representation : Finds the pathways of the genes that changed.

    References
    ----------
    Shannon et al. (2014). Two-stage, in silico deconvolution of the lymphocyte compartment of the peripheral
    whole blood transcriptome in the context of acute kidney allograft rejection. PLOS ONE.
    https://doi.org/10.1371/journal.pone.0095224

    Examples
    --------
    >>> from skdeconv.datasets import make_cohort, make_profiles
    >>> cohort = make_cohort(changed=["Neutrophil"])
    >>> de = CellTypeSpecificDE(basis=make_profiles(), control="control")
    >>> de = de.fit(cohort.expression, cohort.groups)
    >>> de.results_.query("fdr <= 0.1").cell_type.mode().item()
    'Neutrophil'
    """

    def __init__(
        self,
        deconvolver: Any = None,
        *,
        basis: Any = None,
        merge: Mapping[Any, Any] | None = None,
        method: str = "bayes",
        outcome: str = "auto",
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
        self.basis = basis
        self.merge = merge
        self.method = method
        self.outcome = outcome
        self.control = control
        self.case = case
        self.alternative = alternative
        self.fdr = fdr
        self.min_detected = min_detected
        self.n_permutations = n_permutations
        self.check_scale = check_scale
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_design(self, y: Any, *, covariates: Any = None, subjects: Any = None) -> None:
        """Raise the errors that ``fit`` would, as far as they need neither expression nor fractions.

        Parameters
        ----------
        y, covariates, subjects
            As for :meth:`fit`.
        """
        y = pd.Series(y)
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # fit will give them
            self._plan(y, *_aligned(y.index, covariates, subjects))

    def fit(
        self, X: Any, y: Any, *, proportions: Any = None, covariates: Any = None, subjects: Any = None
    ) -> Self:
        """Test every gene in every cell type. All arguments are matched to the samples by name.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
            Bulk expression on the linear scale. NaN means not measured.
        y : array-like of shape (n_samples,)
            Each sample's group, or a quantity such as its severity.
        proportions : array or DataFrame of shape (n_samples, n_types), optional
            Fractions or percentages of types that do not overlap. They are needed unless there is a basis or
            a deconvolver, and may be fewer or coarser than the basis's types.
        covariates : array, Series or DataFrame of shape (n_samples, n_covariates), optional
            Such as age, sex and batch. Text, categoricals and a few whole numbers are categories; other
            numbers are quantities.
        subjects : array-like of shape (n_samples,), optional
            Whom each sample came from, if some are paired or repeated.

        Returns
        -------
        self
        """
        expression = Expression(X, check_scale=self.check_scale, min_samples=2)
        if expression.shape[1] < 2:
            raise InputError(
                f"The samples have {expression.shape[1]} feature(s), but each gene is judged against others."
            )
        y = one_column(expression.align(y), "The outcome")
        self._check_source(expression, y, proportions)
        self.deconvolver_ = self._fit_deconvolver(X) if proportions is None else None
        fractions, self.basis_, members = self._fractions(X, expression, proportions)

        usable = fractions.notna().all(axis=1).to_numpy()
        self.excluded_samples_ = dict.fromkeys(y.index[~usable], "the deconvolver gave no fractions")
        if self.excluded_samples_:
            cause = f"Left out {listing(self.excluded_samples_)}, which have no fractions."
            warnings.warn(DataWarning(cause), stacklevel=2)
        plan = self._plan(y[usable], *_aligned(y.index, covariates, subjects, usable))
        self.outcome_, self.control_, self.cases_ = plan.outcome, plan.control, plan.cases
        modelled = self._choose_types(fractions[usable], plan)

        remember_genes(self, expression)
        values = rows_of(expression.dense(), np.flatnonzero(usable))
        check_samples(rows_of(values, plan.rows), y.index[usable][plan.rows])
        values, genes = self._choose_genes(values, plan)
        self.depths_ = pd.Series(depths(values), modelled.index, name="depth")
        sources = plain_sources(modelled)
        if members is not None and self.basis_ is not None:
            sources = basis_sources(
                self.basis_, members.loc[modelled.columns], modelled, values, genes, plan.controls
            )
        self.compartments_ = sources.units.index.drop(modelled.columns)
        self.proportions_ = with_compartments(fractions, usable, sources, self.compartments_)

        reported = self.proportions_[usable]
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        findings = [self._find(values, sources, reported, contrast, seed) for contrast in plan.contrasts]
        tables = tabulate(findings, plan, sources, reported, genes, self.excluded_, self.fdr)
        self.genes_, self.results_, self.cell_types_, self.fdr_curves_, self.profiles_ = tables
        return self

    def _plan(self, y: pd.Series, covariates: Any, subjects: Any) -> Plan:
        for name, allowed in [("method", _METHODS), ("alternative", ALTERNATIVES)]:
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {listing(allowed)}, not {getattr(self, name)!r}.")
        check_scalar(self.fdr, "fdr", Real, min_val=0, max_val=1, include_boundaries="right")
        check_scalar(self.min_detected, "min_detected", Real, min_val=0, max_val=1, include_boundaries="left")
        check_scalar(self.n_permutations, "n_permutations", Integral, min_val=1)
        default = Remedy("Use the default, {}.", "method", "bayes")
        if self.method == "cssam" and (covariates is not None or subjects is not None):
            raise DesignError("csSAM takes neither covariates nor subjects.", default)
        plan = make_plan(y, self.outcome, self.control, self.case, covariates, subjects)
        if self.method == "cssam" and plan.outcome == "continuous":
            raise DesignError("csSAM compares groups, and this outcome is continuous.", default)
        for contrast in plan.contrasts:
            check_sizes(contrast, continuous=plan.outcome == "continuous")
        return plan

    def _check_source(self, expression: Expression, y: pd.Series, proportions: Any) -> None:
        if self.deconvolver is not None and proportions is not None:
            raise ValueError("Both a deconvolver and proportions were given. Choose one source of fractions.")
        if self.deconvolver is None and self.basis is None and proportions is None:
            raise ValueError(f"Neither proportions, a basis nor a deconvolver was given. {CHAINING}")
        labels = as_names([*y.unique(), *getattr(proportions, "columns", [])])
        if expression.genes is not None and expression.genes.isin(labels).all():
            raise ValueError(f"The columns of X are {listing(expression.genes)}, not genes. {CHAINING}")

    def _fit_deconvolver(self, X: Any) -> Any:
        if self.deconvolver is not None:
            return fit_deconvolver(self.deconvolver, X)
        return QPDeconvolver(basis=self.basis, check_scale=self.check_scale).fit(X)

    def _fractions(
        self, X: Any, expression: Expression, proportions: Any
    ) -> tuple[pd.DataFrame, Basis | None, pd.DataFrame | None]:
        """The merged fractions, the basis, and for the default method the sources of each merged type."""
        basis, predicted = None, proportions is None
        if predicted:
            if self.deconvolver_ is None:
                raise ValueError(
                    "There is no deconvolver, so pass the fractions of these samples as proportions=."
                )
            proportions, basis = predict_fractions(self.deconvolver_, X)
        table = table_of_types(expression.align(proportions, "proportions"))
        if self.basis is not None and (basis is None or self.deconvolver is not None):
            basis = as_basis(self.basis, check_scale=self.check_scale)
        elif basis is not None and self.method == "bayes":
            table = table[basis.types]  # without any column for what the basis leaves unexplained
        if basis is not None and self.method == "bayes":
            table = table.drop(columns=basis.compartments, errors="ignore")  # the model estimates these
        fractions, meanings = apply_merge(checked_fractions(table, allow_empty_rows=predicted), self.merge)
        if basis is None or self.method == "cssam":
            return fractions, basis, None
        return fractions, basis, match_types(basis, meanings)

    def _choose_types(self, fractions: pd.DataFrame, plan: Plan) -> pd.DataFrame:
        """Set ``excluded_``, and return the fractions of the types that go into the model."""
        cssam, compared = self.method == "cssam", fractions.iloc[plan.rows]
        self.excluded_ = untestable_types(compared, plan.labels.iloc[plan.rows], self.min_detected)
        if cssam or self.basis_ is None:
            for contrast in plan.contrasts:
                check_types(
                    contrast, fractions.drop(columns=list(self.excluded_)).iloc[contrast.rows], cssam=cssam
                )
        # csSAM drops a rare type. The default keeps it untested, lest its changes be laid on the others.
        absent = (compared <= DETECTED).all()
        return fractions.drop(columns=[name for name in self.excluded_ if cssam or absent[name]])

    def _choose_genes(self, values: np.ndarray, plan: Plan) -> tuple[np.ndarray, pd.Index]:
        """Set ``excluded_genes_``, and return the values and the names of the others."""
        reasons = untestable_genes(values, plan.contrasts, cssam=self.method == "cssam")
        kept, genes = reasons == "", self._genes()
        self.excluded_genes_ = dict(zip(genes[~kept], reasons[~kept], strict=True))
        return values if kept.all() else values.compress(kept, axis=1), genes[kept]

    def _find(
        self, values: np.ndarray, sources: Sources, reported: pd.DataFrame, contrast: Contrast, seed: int
    ) -> Findings:
        X, W = rows_of(values, contrast.rows), reported[sources.units.index].to_numpy()[contrast.rows]
        shared: dict[str, Any] = {
            "alternative": self.alternative,
            "errors_to_detect": errors_to_detect(self.fdr, X.shape[1]),
            "n_jobs": self.n_jobs,
        }
        with threadpool_limits(1, "blas"):  # the work is many small products, shared out by n_jobs
            if self.method == "bayes":
                own = replace(sources, fractions=sources.fractions[contrast.rows])
                return find_by_bayes(X, own, W, contrast, **shared)
            return find_by_cssam(X, W, contrast.case, n_permutations=self.n_permutations, seed=seed, **shared)

    def score(self, X: Any, y: Any, proportions: Any = None) -> float:
        """R² of the mixture of each group's profiles on held-out samples, against each gene's mean.

        Genes count alike, whatever their level, and both predictions are scaled to each sample's depth.
        Compartments are taken at their mean.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        y : array-like of shape (n_samples,)
            Samples of groups that were not compared are ignored. A continuous outcome is split at its mean.
        proportions : array or DataFrame of shape (n_samples, n_types), optional
            Needed if ``fit`` had them.

        Returns
        -------
        float
        """
        check_is_fitted(self, "results_")
        expression = Expression(X, check_scale=self.check_scale)
        genes, types = next(iter(self.profiles_.values())).axes
        columns = fitted_columns(self, expression)[self._genes().get_indexer(genes)]
        shares = self.proportions_[types].mean()
        fractions = self._fractions(X, expression, proportions)[0].copy()
        fractions[self.compartments_] = shares[self.compartments_].to_numpy()
        absent = types.difference(fractions.columns)
        if len(absent):
            raise DesignError(f"The fractions lack the cell types {listing(absent)}, which the model has.")
        groups = one_column(expression.align(y), "The outcome")
        if self.outcome_ == "continuous":
            groups = halves(groups)
        return held_out_r2(expression.dense(columns), groups, fractions[types], self.profiles_, shares)

    def to_frame(self, genes: Any = None) -> pd.DataFrame:
        """``results_`` with a row for each gene, as in ``adata.varm["de"] = de.to_frame(adata.var_names)``.

        Parameters
        ----------
        genes : list of str, optional
            The rows; by default the genes of ``fit``. Those that were not tested hold NaN.

        Returns
        -------
        DataFrame
            Columns are named "type: field", after "contrast: " if there are several. A "/", which HDF5
            forbids, becomes the division slash U+2215.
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


def _aligned(samples: pd.Index, covariates: Any, subjects: Any, rows: Any = slice(None)) -> list[Any]:
    given = {"covariates": covariates, "subjects": subjects}
    return [None if values is None else align(values, samples, what)[rows] for what, values in given.items()]

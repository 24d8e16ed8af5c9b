"""The estimator of cell-type-specific differential expression."""

import warnings
from collections.abc import Mapping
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
    refuse_flat_samples,
    remember_genes,
    species_of,
)
from skdeconv.differential._called import CalledGenesMixin, fitted_genes
from skdeconv.differential._composition import beyond_leaks, composition_table
from skdeconv.differential._cssam import find_by_cssam
from skdeconv.differential._design import Plan, label_samples, make_plan
from skdeconv.differential._findings import ALTERNATIVES, errors_to_detect
from skdeconv.differential._formula import read_terms
from skdeconv.differential._fractions import CHAINING, DETECTED, FractionsMixin, untestable_types
from skdeconv.differential._lanes import with_lanes_merged
from skdeconv.differential._score import held_out_r2
from skdeconv.differential._tables import tabulate, wide_table
from skdeconv.differential._testable import check_samples, check_sizes, check_types, untestable_genes
from skdeconv.differential.model import (
    Cohort,
    find_changes,
    gene_traits,
    learn_mixture,
    make_sources,
    one_read,
    trend_table,
)
from skdeconv.exceptions import DataWarning, DesignError, InputError, Remedy

_METHODS = ("bayes", "cssam")


class CellTypeSpecificDE(CalledGenesMixin, FractionsMixin, ExpressionMixin, TransformerMixin, BaseEstimator):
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
        ``"bayes"`` fits one linear model to each gene, beyond composition, and weighs the types that could
        have changed. ``"cssam"`` is the published csSAM, which takes the fractions as exact and the samples
        as normalised and independent.
    design : str, optional
        A formula of the columns of a sample sheet, such as ``"~ batch + group"`` or ``"~ time * arm"``.
    term : str, optional
        The term of the design to test, such as ``"time:arm"``. By default the last; interactions come last.
    outcome : {"auto", "groups", "continuous"}, default="auto"
        What ``y`` holds. ``"auto"`` takes numbers for a quantity if they are fractional, have over 12 values,
        or have over 5 of which some are too rare for a group; but not if ``control`` or ``case`` is named.
    control : label or dict, optional
        The group that effects are measured from. By default the first category of an ordered categorical,
        the lowest number, or the one label such as "control" or "healthy"; failing those, the first in the
        alphabet, with a warning. With a design, a dict gives each factor's.
    case : label, list of labels or dict, optional
        The groups to compare with the control, each in a contrast of its own. By default all the others.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        ``"greater"`` looks only for genes that are higher in cases.
    fdr : float, default=0.1
        The false discovery rate of the verdicts, of ``transform`` and of ``cell_types_``.
    min_detected : float, default=0.75
        A type is tested if its fraction is above zero in more than this share of the samples. An estimate
        counts as zero up to 0.5%.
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
        "undetermined", "placed" or "unresolved") and, joined by ";", the fewest ``cell_types`` that hold 90%
        of the change. It is None for csSAM.
    results_ : DataFrame
        A row for each contrast, tested type and tested gene: ``gene``, ``cell_type``, ``contrast`` (as
        "case vs control"), ``mean_control`` and ``mean_case`` (the type's expression), ``effect``, ``se``,
        ``log2_fold_change``, ``statistic``, ``signal_to_noise`` (effect over se, which ranks genes for
        GSEA) and ``fdr`` (within the type). The basis's compartments, such as platelets, count as types.
    cell_types_ : DataFrame
        A row for each contrast and type: ``mean_fraction``, ``n_up``, ``n_down``, the
        ``detectable_fold_change`` for the type's median gene, the ``best_detectable_fold_change`` for its
        easiest twentieth, and why it was ``excluded`` (empty if it was tested).
    composition_ : DataFrame
        The table of :func:`~skdeconv.differential.compare_composition`, for each column of ``sources_``.
        A source without a given fraction must also move more than other cells' RNA could make it.
    trends_ : DataFrame or None
        For each ``trait`` of a gene and ``contrast``, the ``log2_fold_change`` that goes with one standard
        deviation of the trait and was removed, and its ``p_value``. They are NaN if the genes are not known.
    fdr_curves_ : DataFrame
        ``n_calls`` at each ``fdr``, for each contrast, tested type and all three values of ``alternative``.
    profiles_ : dict of DataFrame of shape (n_tested_genes, n_types)
        Each group's expression in each type of the model. A continuous outcome has ``"low"`` and ``"high"``.
    proportions_ : DataFrame of shape (n_samples, n_types)
        The fractions as given or predicted, as shares of 1, after ``merge``. Then come ``compartments_``,
        each as its RNA over that of the counted cells.
    sources_ : DataFrame of shape (n_samples, n_sources)
        The same, and then the basis's other sources on the scale of the compartments.
    compartments_ : Index
    factors_ : DataFrame
        The columns that tell the groups apart, for the samples that were compared.
    groups_, subjects_ : Series
        The group of each of those samples, and the number of its subject.
    depths_ : Series
        The depth of each of those samples, with a mean of 1.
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
        design: str | None = None,
        term: str | None = None,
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
        self.design = design
        self.term = term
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
        y = y if isinstance(y, pd.DataFrame) else pd.Series(y)
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # fit will give them
            self._plan(y, *_aligned(y.index, covariates, subjects))

    def fit(
        self, X: Any, y: Any = None, *, proportions: Any = None, covariates: Any = None, subjects: Any = None
    ) -> Self:
        """Test every gene in every cell type. All arguments are matched to the samples by name.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
            Bulk expression on the linear scale. NaN means not measured.
        y : array-like of shape (n_samples,), or DataFrame
            Each sample's group, or a quantity such as its severity. With a ``design`` it is the sample sheet,
            by default the ``obs`` of an AnnData.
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
        y = self._outcome(X, expression, y)
        self._check_source(expression, y, proportions)
        fractions, meanings, _ = self._fit_fractions(X, expression, proportions)
        usable = fractions.notna().all(axis=1).to_numpy()
        self.excluded_samples_ = dict.fromkeys(y.index[~usable], "the deconvolver gave no fractions")
        if self.excluded_samples_:
            cause = f"Left out {listing(self.excluded_samples_)}, which have no fractions."
            warnings.warn(DataWarning(cause), stacklevel=2)
        plan = self._plan(y[usable], *_aligned(y.index, covariates, subjects, usable))
        rows, cssam = np.flatnonzero(usable)[plan.terms.kept], self.method == "cssam"
        modelled = self._choose_types(fractions.iloc[rows], plan)

        remember_genes(self, expression)
        values = expression.dense() if rows.size == len(y) else expression.dense()[rows]
        check_samples(values, modelled.index)
        if self.check_scale and self.deconvolver_ is None and species_of(expression.genes):
            refuse_flat_samples(values, modelled.index)
        if subjects is None and not cssam:
            plan = with_lanes_merged(plan, values)
        step = one_read(values)
        values, genes = self._choose_genes(values, plan, step)
        self._remember(plan)
        meanings = {name: meanings[name] for name in modelled}
        sources = make_sources(None if cssam else self.basis_, meanings, genes, fractions.columns.name)
        self.compartments_ = sources.units.index[sources.n_given : sources.n_tested]
        options: dict[str, Any] = {
            "alternative": ALTERNATIVES.index(self.alternative),
            "errors_to_detect": errors_to_detect(self.fdr, len(genes)),
            "n_jobs": self.n_jobs,
        }
        with threadpool_limits(1, "blas"):  # the work is many small products, shared out by n_jobs
            if cssam:
                depth = Cohort(values.copy(), step).depth
                self.sources_ = self.proportions_ = fractions
                seed = check_random_state(self.random_state).randint(2**31 - 1)
                W = modelled.to_numpy()
                outcome = find_by_cssam(
                    plan, values, W, n_permutations=self.n_permutations, seed=seed, **options
                )
            else:
                cohort = Cohort(values, step)
                depth, mixture = cohort.depth, learn_mixture(sources, cohort, modelled.to_numpy())
                amounts = mixture.amounts(cohort, modelled.to_numpy())
                self.proportions_, self.sources_ = mixture.beside(cohort, fractions, rows, amounts)
                W = self.proportions_[sources.units.index[: sources.n_tested]].to_numpy()[rows]
                outcome = find_changes(plan, cohort, mixture, amounts, W, gene_traits(genes), **options)
        self.depths_ = pd.Series(depth, modelled.index, name="depth")
        tests = composition_table(self.sources_.iloc[rows], plan)
        self.composition_ = beyond_leaks(tests, sources.units.index[sources.n_given :], plan)
        tables = tabulate(
            outcome, plan, sources, self.proportions_.iloc[rows], genes, self.excluded_, self.fdr
        )
        self.genes_, self.results_, self.cell_types_, self.fdr_curves_, self.profiles_ = tables
        self.trends_ = None if outcome.trends is None else trend_table(*outcome.trends, plan)
        return self

    def _outcome(self, X: Any, expression: Expression, y: Any) -> Any:
        return expression.align(getattr(X, "obs", None) if y is None and self.design is not None else y)

    def _plan(self, y: Any, covariates: Any, subjects: Any) -> Plan:
        for name, allowed in [("method", _METHODS), ("alternative", ALTERNATIVES)]:
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {listing(allowed)}, not {getattr(self, name)!r}.")
        check_scalar(self.fdr, "fdr", Real, min_val=0, max_val=1, include_boundaries="right")
        check_scalar(self.min_detected, "min_detected", Real, min_val=0, max_val=1, include_boundaries="left")
        check_scalar(self.n_permutations, "n_permutations", Integral, min_val=1)
        default = Remedy("Use the default, {}.", "method", "bayes")
        if self.method == "cssam" and any(given is not None for given in (covariates, subjects, self.design)):
            raise DesignError("csSAM takes neither covariates nor subjects, and no design.", default)
        terms = read_terms(y, self.design, self.term, self.outcome, self.control, self.case)
        plan = make_plan(terms, covariates, subjects)
        if self.method == "cssam" and plan.continuous:
            raise DesignError("csSAM compares groups, and this outcome is continuous.", default)
        check_sizes(plan)
        return plan

    def _remember(self, plan: Plan) -> None:
        self.factors_ = plan.terms.compared
        self.groups_, self.subjects_ = plan.labels, pd.Series(plan.subjects, plan.labels.index)
        self.outcome_ = "continuous" if plan.continuous else "groups"
        groups: list[Any] = [None] if plan.continuous else plan.groups
        self.control_, self.cases_ = groups[0], groups[1:]

    def _check_source(self, expression: Expression, y: Any, proportions: Any) -> None:
        if self.deconvolver is None and self.basis is None and proportions is None:
            raise ValueError(f"Neither proportions, a basis nor a deconvolver was given. {CHAINING}")
        labels = as_names([*pd.unique(y.to_numpy().ravel()), *getattr(proportions, "columns", [])])
        if expression.genes is not None and expression.genes.isin(labels).all():
            raise ValueError(f"The columns of X are {listing(expression.genes)}, not genes. {CHAINING}")

    def _choose_types(self, fractions: pd.DataFrame, plan: Plan) -> pd.DataFrame:
        """Set ``excluded_``, and return the fractions of the types that go into the model."""
        cssam = self.method == "cssam"
        self.excluded_ = untestable_types(fractions, plan.labels, self.min_detected)
        if cssam or self.basis_ is None:
            check_types(plan, fractions.drop(columns=list(self.excluded_)), cssam=cssam)
        # csSAM drops a rare type. The default keeps it untested, lest its changes be laid on the others.
        absent = (fractions <= DETECTED).all()
        return fractions.drop(columns=[name for name in self.excluded_ if cssam or absent[name]])

    def _choose_genes(self, values: np.ndarray, plan: Plan, step: float) -> tuple[np.ndarray, pd.Index]:
        """Set ``excluded_genes_``, and return the values and the names of the others."""
        reasons = untestable_genes(values, plan, step, cssam=self.method == "cssam")
        kept, genes = reasons == "", fitted_genes(self)
        self.excluded_genes_ = dict(zip(genes[~kept], reasons[~kept], strict=True))
        return values if kept.all() else values.compress(kept, axis=1), genes[kept]

    def score(self, X: Any, y: Any, proportions: Any = None) -> float:
        """R² of the mixture of each group's profiles on held-out samples, against each gene's mean.

        Genes count alike, whatever their level, and both predictions are scaled to each sample's depth.
        Compartments are taken at their mean.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        y : array-like of shape (n_samples,), or DataFrame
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
        columns = fitted_columns(self, expression)[fitted_genes(self).get_indexer(genes)]
        shares = self.proportions_[types].mean()
        fractions = self._fractions(X, expression, proportions)[0].copy()
        fractions[self.compartments_] = shares[self.compartments_].to_numpy()
        absent = types.difference(fractions.columns)
        if len(absent):
            raise DesignError(f"The fractions lack the cell types {listing(absent)}, which the model has.")
        sheet = pd.DataFrame(self._outcome(X, expression, y))
        sheet = sheet.set_axis(self.factors_.columns, axis=1) if self.design is None else sheet
        groups = label_samples(sheet[self.factors_.columns].astype(object).astype(self.factors_.dtypes))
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
            return wide_table(self.results_, fitted_genes(self))
        named = hasattr(self, "feature_names_in_")
        return wide_table(self.results_, as_names(genes) if named else fitted_genes(self)).set_axis(genes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _aligned(samples: pd.Index, covariates: Any, subjects: Any, rows: Any = slice(None)) -> list[Any]:
    given = {"covariates": covariates, "subjects": subjects}
    return [None if values is None else align(values, samples, what)[rows] for what, values in given.items()]

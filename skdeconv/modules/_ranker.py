"""Rank modules by how well they single out their cell type."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import (
    Expression,
    ExpressionMixin,
    fitted_columns,
    listing,
    remember_genes,
)
from skdeconv.exceptions import DataWarning, InputError, Remedy
from skdeconv.modules._cell_types import (
    as_states,
    for_each_reference,
    labels_of,
    warn_of_unknown_states,
)
from skdeconv.modules._gene_sets import as_modules
from skdeconv.modules._mdi import Dataset, TargetContrast, average
from skdeconv.modules._ranking import per_dataset_table, ranking_table
from skdeconv.modules._scorer import ModuleScorer
from skdeconv.modules._targets import best_targets, check_targets, contrast_each, given_targets

_FEWEST_DRAWS = 20  # fewer give no usable standard error


class MDIRanker(ExpressionMixin, TransformerMixin, BaseEstimator):
    """Rank modules by the modular discrimination index of Pollara et al. (2017), and keep the best.

    With T a module's mean score in its target cell type and O its means in the other types of a dataset::

        MDI = (T - mean(O)) / T        MaxDiff = (T - max(O)) / T

    Both are averaged over the datasets that have the target. A module is excluded from the ranking
    unless its average MaxDiff is above 0.

    Parameters
    ----------
    targets : dict, Series or str, optional
        The cell type that each module claims to mark, or one type for all. By default each module gets
        the type for which its MaxDiff is highest.
    states : dict, optional
        For a cell type, the labels that count as it: its states, and its names in other datasets, as in
        ``{"T": ["resting T", "activated T", "T cells"]}``. They are averaged, with equal weight, for
        modules of that type, and stay apart for all others.
    n_best : int, default=1
        How many modules of each type ``transform`` keeps.
    n_bootstraps : int, default=1000
        Draws behind the intervals and rank stability, or 0 for none.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    ranking_ : DataFrame
        A row for each module, best first within each ``cell_type``: ``rank``; ``mdi`` and its 95%
        interval ``mdi_low``, ``mdi_high``; ``rank_stability``, the share of bootstrap draws that give the
        same rank; ``max_diff``; ``n_datasets``; the reason if it is ``excluded``; and a ``note``.
    mdi_, max_diff_, targets_ : Series
        By module, excluded modules too.
    best_modules_ : Series
        The cell type of each module that ``transform`` keeps.
    per_dataset_ : DataFrame
        ``mdi`` and ``max_diff`` of each ``module`` in each ``dataset``, with T (``target_score``), mean(O)
        (``other_score``), the highest other type (``rival``) and ``n_comparators``.
    profiles_ : DataFrame
        Mean scores, with a row for each dataset and label and a column for each module.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_modules,)

    See Also
    --------
    ModuleScorer : Make the scores that are ranked.
    rank_modules : Score and rank in one call, in several datasets.
    validate_mdi : Test the ranking on bulk samples.

    References
    ----------
    Pollara et al. (2017). Validation of immune cell modules in multicellular transcriptomic data.
    PLOS ONE. https://doi.org/10.1371/journal.pone.0169271

    Examples
    --------
    >>> types = ["B", "T", "NK", "Monocyte", "Neutrophil"]
    >>> scores = pd.DataFrame({"sharp": [10, 2, 2, 2, 2], "blunt": [10, 8, 6, 5, 5], "off": [4, 8, 1, 1, 1]})
    >>> MDIRanker("B").fit(scores, types).ranking_[["rank", "mdi", "max_diff"]]
            rank     mdi  max_diff
    module
    sharp      1  0.8000       0.8
    blunt      2  0.4000       0.2
    off     <NA>  0.3125      -1.0
    """

    def __init__(
        self,
        targets: Any = None,
        *,
        states: Mapping[Any, Any] | None = None,
        n_best: int = 1,
        n_bootstraps: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.targets = targets
        self.states = states
        self.n_best = n_best
        self.n_bootstraps = n_bootstraps
        self.random_state = random_state

    def fit(self, X: Any, y: Any, datasets: Any = None) -> Self:
        """Rank the modules on sorted samples.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_modules)
            Scores from :class:`ModuleScorer`, with NaN where a dataset lacks a module.
        y : array or Series of shape (n_samples,)
            The cell type of each sample.
        datasets : array or Series of shape (n_samples,), optional
            The study of each sample. Types are compared only within a study.

        Returns
        -------
        self
        """
        check_scalar(self.n_best, "n_best", Integral, min_val=1)
        if self.n_bootstraps != 0:
            check_scalar(self.n_bootstraps, "n_bootstraps", Integral, min_val=_FEWEST_DRAWS)
        scores, states = _as_scores(X, min_samples=2), as_states(self.states)
        names = np.arange(scores.shape[1]) if scores.genes is None else scores.genes
        modules = pd.Index(names, name="module")
        studies = _split(scores, None, y, datasets)
        labels = sorted({label for study in studies.values() for label in study.labels})
        warn_of_unknown_states(labels, states)
        if self.targets is None:
            targets = pd.Series(best_targets(studies, states), modules)
        else:
            targets = given_targets(self.targets, modules)
        n_unscored = len(targets) - len(modules)
        if n_unscored:
            columns = np.r_[np.arange(len(modules)), np.full(n_unscored, -1)]
            studies = _split(scores, columns, y, datasets)

        contrasts = contrast_each(studies, targets, states)
        check_targets(list(contrasts.values()), targets, labels, states)
        table = ranking_table(contrasts, targets, self._bootstrap(list(contrasts.values())))

        remember_genes(self, scores)
        self.mdi_, self.max_diff_, self.targets_ = table.mdi, table.max_diff, table.cell_type
        self.ranking_ = table.sort_values(["cell_type", "rank", "mdi"], ascending=[True, True, False])
        self.best_modules_ = self.ranking_.cell_type[self.ranking_["rank"].le(self.n_best).fillna(False)]
        self.per_dataset_ = per_dataset_table(contrasts, targets)
        means = {
            name: pd.DataFrame(study.means[:, : len(modules)], study.labels, modules)
            for name, study in studies.items()
        }
        self.profiles_ = pd.concat(means, names=["dataset", "cell_type"])
        self._best_columns = modules.get_indexer(self.best_modules_.index)
        return self

    def transform(self, X: Any) -> Any:
        """Keep the scores of the best modules of each type.

        Parameters
        ----------
        X : array, DataFrame or AnnData of shape (n_samples, n_modules)
            Scores from :class:`ModuleScorer`.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_best_modules)
        """
        check_is_fitted(self)
        scores = _as_scores(X)
        columns, names = self._find_best(scores), self.get_feature_names_out()
        if (columns < 0).any():
            cause = f"The table of scores lacks the modules {listing(names[columns < 0])}: they are NaN."
            warnings.warn(DataWarning(cause), stacklevel=3)
        return scores.wrap(scores.dense(columns), names)

    def score(self, X: Any, y: Any, datasets: Any = None) -> float:
        """The mean MDI of the kept modules on held-out sorted samples.

        Each cell type that the samples include has equal weight. A module that has no score there, or
        whose target scores 0, counts as 0.

        Parameters
        ----------
        X, y, datasets
            As in :meth:`fit`.

        Returns
        -------
        float
        """
        check_is_fitted(self)
        scores, states, targets = _as_scores(X), as_states(self.states), self.best_modules_
        studies = _split(scores, self._find_best(scores), y, datasets)
        contrasts = list(contrast_each(studies, targets, states).values())
        held_out = np.any([contrast.labelled for contrast in contrasts], axis=0)
        if not held_out.any():
            raise InputError(
                f"The samples must hold one of the cell types {listing(targets.unique())} and another type "
                "in the same dataset.",
                Remedy("In cross-validation, use StratifiedKFold or leave out whole datasets."),
            )
        mdi = pd.Series(average(contrasts, [contrast.mdi for contrast in contrasts]), targets.index)[held_out]
        if mdi.hasnans:
            cause = f"MDI is undefined for {listing(mdi.index[mdi.isna()])}: taken as 0."
            warnings.warn(DataWarning(cause), stacklevel=2)
        return float(mdi.fillna(0).groupby(targets).mean().mean())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the kept modules.

        Parameters
        ----------
        input_features : list of str, optional
            The names of all modules, if ``fit`` saw none. By default ``x0``, ``x1`` and so on.

        Returns
        -------
        ndarray of shape (n_best_modules,)
        """
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", input_features)
        if names is None:
            names = [f"x{column}" for column in range(self.n_features_in_)]
        return np.asarray(names, dtype=object)[self._best_columns]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _find_best(self, scores: Expression) -> np.ndarray:
        columns = fitted_columns(self, scores)
        if self.best_modules_.empty:
            raise InputError(
                "Every module was excluded, so none can be kept.", Remedy("ranking_ gives the reasons.")
            )
        return columns[self._best_columns]

    def _bootstrap(self, contrasts: list[TargetContrast]) -> np.ndarray | None:
        if not self.n_bootstraps or not any(contrast.replicated.any() for contrast in contrasts):
            return None
        seed = check_random_state(self.random_state).randint(np.iinfo(np.int32).max)
        rng = np.random.default_rng(seed)
        return average(contrasts, [contrast.resample(self.n_bootstraps, rng) for contrast in contrasts])


def rank_modules(
    modules: Any,
    references: Mapping[str, tuple[Any, Any]],
    targets: Any = None,
    *,
    states: Mapping[Any, Any] | None = None,
    method: str = "mean",
    min_genes: int | None = None,
    normalize: bool | None = None,
    check_scale: bool = True,
    n_best: int = 1,
    n_bootstraps: int = 1000,
    random_state: Any = 0,
) -> MDIRanker:
    """Score modules in several datasets of sorted cells, and rank them by their average MDI.

    Parameters
    ----------
    modules, method, min_genes, normalize, check_scale
        As in :class:`ModuleScorer`.
    references : dict
        From the name of each dataset to its ``(X, cell_types)``, with X of shape (n_samples, n_genes)
        on the linear scale. Datasets may differ in platform, genes and labels.
    targets, states, n_best, n_bootstraps, random_state
        As in :class:`MDIRanker`.

    Returns
    -------
    MDIRanker
        Fitted; its ``ranking_`` is the table.

    Examples
    --------
    >>> from skdeconv.datasets import make_profiles, make_reference
    >>> profiles = make_profiles()
    >>> modules = {"markers": (profiles.B / profiles.NK).nlargest(20).index, "any": profiles.index[:20]}
    >>> references = {f"study {seed}": make_reference(random_state=seed) for seed in (1, 2)}
    >>> rank_modules(modules, references, "B").best_modules_.to_dict()
    {'markers': 'B'}
    """
    modules = as_modules(modules)
    scorer = ModuleScorer(
        modules, method=method, min_genes=min_genes, normalize=normalize, check_scale=check_scale
    )

    def score(X: Any, cell_types: Any) -> pd.DataFrame:
        scores = scorer.fit_transform(X)
        labels = labels_of(_as_scores(scores), cell_types, "cell_types")
        return pd.DataFrame(np.asarray(scores), labels, scorer.get_feature_names_out())

    scores = pd.concat(for_each_reference(references, score)).reindex(columns=list(modules))
    datasets, labels = (scores.index.get_level_values(level).to_numpy() for level in (0, 1))
    ranker = MDIRanker(
        targets, states=states, n_best=n_best, n_bootstraps=n_bootstraps, random_state=random_state
    )
    return ranker.fit(scores.reset_index(drop=True), labels, datasets)


def _as_scores(X: Any, min_samples: int = 1) -> Expression:
    try:
        scores = Expression(X, check_scale=False, min_samples=min_samples)
    except ValueError as error:
        if not str(error).startswith("Negative values"):
            raise
        raise InputError(
            "Negative values in data. MDI is a ratio, so it needs scores that start from 0. Centred scores "
            "and z-scores cannot be used.",
            Remedy("Score the modules with ModuleScorer."),
        ) from None
    if scores.genes is not None and scores.shape[1] < X.shape[1]:
        raise InputError("Some modules share a name or have none. Give each a name of its own.")
    return scores


def _split(scores: Expression, columns: Any, y: Any, datasets: Any) -> dict[str, Dataset]:
    labels, values = labels_of(scores, y, "y"), scores.dense(columns)
    if datasets is None:
        return {"reference": Dataset.from_samples(values, labels)}
    names = labels_of(scores, datasets, "datasets")
    return {
        name: Dataset.from_samples(values[names == name], labels[names == name]) for name in names.unique()
    }

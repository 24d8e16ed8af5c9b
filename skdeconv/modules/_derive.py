"""Derive modules from sorted cells."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from skdeconv._expression import Expression, listing, match_genes, no_shared_genes, to_dense
from skdeconv.exceptions import DataWarning, GeneError, InputError, Remedy
from skdeconv.modules._cell_types import (
    all_types,
    as_labels,
    as_states,
    for_each_reference,
    labels_of,
    warn_of_unknown_states,
)
from skdeconv.modules._gene_sets import as_modules
from skdeconv.modules._logs import logs_and_gaps, per_million, shows_depth
from skdeconv.modules._pearson import pearson

_DIGITS = 9  # values that agree to this many are tied
_ROUNDING = 10.0**-_DIGITS


def derive_by_fold_change(
    references: Mapping[str, tuple[Any, Any]],
    cell_types: Iterable[Any] | None = None,
    *,
    states: Mapping[Any, Any] | None = None,
    fold: float = 2,
    share: float = 0.9,
    min_datasets: int = 2,
    max_genes: int | None = None,
    normalize: bool | None = None,
    check_scale: bool = True,
) -> dict[str, list[str]]:
    """For each cell type, the genes that stand above most other types in several datasets.

    Types are compared by their means of ``log2(x + 1)``. The defaults are those of Pollara et al. (2017).

    Parameters
    ----------
    references : dict
        From the name of each dataset to its ``(X, cell_types)``, with X of shape (n_samples, n_genes)
        on the linear scale. Datasets may differ in platform, genes and labels.
    cell_types : list of str, optional
        The types to derive modules for; by default all that are in ``min_datasets`` datasets.
    states : dict, optional
        For a cell type, the labels that count as it, as in :class:`MDIRanker`.
    fold : float, default=2
        A gene passes in a dataset if it is at least this many times higher in the type ...
    share : float, default=0.9
        ... than in at least this share of the other types.
    min_datasets : int, default=2
        The fewest datasets in which a gene must pass.
    max_genes : int, optional
        Keep only this many of each module's first genes.
    normalize : bool, optional
        Whether each sample is first scaled to a total of a million, as in :class:`ModuleScorer`.
    check_scale : bool, default=True
        Whether to refuse expression that looks logged.

    Returns
    -------
    dict
        Genes by cell type, in falling order of their log fold change summed over the datasets. A type for
        which no gene passes is left out, with a warning.

    Examples
    --------
    >>> X = pd.DataFrame({"CD19": [900, 4, 2], "CD3E": [3, 700, 90], "ACTB": [500, 480, 530]})
    >>> references = {"first": (X, ["B", "T", "NK"]), "second": (X * 3, ["B cells", "T", "NK"])}
    >>> derive_by_fold_change(references, ["B", "T"], states={"B": ["B cells"]})
    {'B': ['CD19'], 'T': ['CD3E']}
    """
    check_scalar(fold, "fold", Real, min_val=1, include_boundaries="neither")
    check_scalar(share, "share", Real, min_val=0, max_val=1, include_boundaries="right")
    check_scalar(min_datasets, "min_datasets", Integral, min_val=1)
    if max_genes is not None:
        check_scalar(max_genes, "max_genes", Integral, min_val=1)
    states = as_states(states)
    mean_logs = partial(_mean_logs, normalize=normalize, check_scale=check_scale)
    profiles = _one_spelling(for_each_reference(references, mean_logs))
    labels = sorted({label for profile in profiles for label in profile.index})
    warn_of_unknown_states(labels, states)

    asked = all_types(labels, states) if cell_types is None else as_labels(cell_types)
    margins = {name: _margins(profiles, states.get(name, [name]), share) for name in asked}
    rare = [name for name, by_dataset in margins.items() if len(by_dataset) < min_datasets]
    if len(rare) == len(margins) or (rare and cell_types is not None):
        raise InputError(
            f"The cell types {listing(rare)} can be compared with others in fewer than {min_datasets} "
            f"datasets; the labels are {listing(labels, 10)}.",
            Remedy("Join their names with states, or lower min_datasets."),
        )
    modules = {}
    for name in margins:
        if name in rare:
            continue
        margin = pd.concat(margins[name], axis=1)
        passed = (margin >= np.log2(fold) - _ROUNDING).sum(axis=1) >= min_datasets
        modules[name] = _highest_first(margin[passed].sum(axis=1))[:max_genes]
    return _without_empty(modules, "Lower fold, share or min_datasets.")


def derive_by_correlation(
    X: Any, baits: Any, *, top: float = 0.01, normalize: bool | None = None, check_scale: bool = True
) -> dict[str, list[str]]:
    """For each list of bait markers, the genes that are among the most correlated with every one of them.

    Correlation is Pearson's r of ``log2(x + 1)`` across samples, as in Pollara et al. (2017).

    Parameters
    ----------
    X : DataFrame or AnnData of shape (n_samples, n_genes), or a dict of them
        Sorted samples of many cell types, on the linear scale. With several datasets, a gene must be
        among the most correlated in each.
    baits : dict
        From the name of each module to its marker genes.
    top : float, default=0.01
        The share of the varying genes that counts as most correlated with a bait, the bait among them.
    normalize : bool, optional
        Whether each sample is first scaled to a total of a million, as in :class:`ModuleScorer`.
    check_scale : bool, default=True
        Whether to refuse expression that looks logged.

    Returns
    -------
    dict
        Genes by module, in falling order of mean correlation. A module whose baits share no gene is left
        out, with a warning.

    Examples
    --------
    >>> from skdeconv.datasets import make_profiles, make_reference
    >>> markers = make_profiles().pipe(lambda p: p.B / p.drop(columns="B").max(axis=1)).nlargest(50).index
    >>> module = derive_by_correlation(make_reference()[0], {"B": markers[:2]}, top=0.02)["B"]
    >>> len(module) > 2 and set(module) <= set(markers)
    True
    """
    check_scalar(top, "top", Real, min_val=0, max_val=1, include_boundaries="right")
    baits = as_modules(baits, "baits")
    genes = list(dict.fromkeys(gene for markers in baits.values() for gene in markers))
    correlate = partial(_correlations, normalize=normalize, check_scale=check_scale)
    if isinstance(X, Mapping):
        tables = _one_spelling(for_each_reference({name: (x, genes) for name, x in X.items()}, correlate))
    else:
        tables = [correlate(X, genes)]
    tops = []
    for r in tables:
        places = r.round(_DIGITS).rank(axis=1, ascending=False, method="min")
        tops.append(r.where(places.le(np.ceil(top * r.count(axis=1) - _ROUNDING), axis=0)))
    modules = {
        name: _highest_first(pd.concat([r.loc[markers] for r in tops]).mean(skipna=False).dropna())
        for name, markers in baits.items()
    }
    return _without_empty(modules, "Raise top, or use baits that agree better.")


def _named(X: Any, check_scale: bool, min_samples: int) -> Expression:
    expression = Expression(X, check_scale=check_scale, min_samples=min_samples)
    if expression.genes is None:
        raise GeneError(
            "Modules are lists of gene names, but the genes have none.",
            Remedy("Pass a DataFrame or AnnData."),
        )
    return expression


def _add_up(expression: Expression, func: Callable[[Any, Any, slice], Any], normalize: bool | None) -> Any:
    """The sum of ``func(logs, gaps, rows)`` over the blocks of samples."""
    normalize = shows_depth(expression) if normalize is None else normalize
    return reduce(np.add, expression.map_blocks(partial(_on_logs, func, normalize), keep_sparse=True))


def _on_logs(func: Callable[[Any, Any, slice], Any], normalize: bool, block: Any, rows: slice) -> Any:
    return func(*logs_and_gaps(per_million(block) if normalize else block), rows)


def _mean_logs(X: Any, cell_types: Any, normalize: bool | None, check_scale: bool) -> pd.DataFrame:
    """Labels x genes."""
    expression = _named(X, check_scale, min_samples=2)
    codes, labels = pd.factorize(labels_of(expression, cell_types, "cell_types"), sort=True)
    sums, counts = _add_up(expression, partial(_sums_by_label, codes, len(labels)), normalize)
    return pd.DataFrame(sums / np.where(counts > 0, counts, np.nan), labels, expression.genes)


def _sums_by_label(codes: np.ndarray, n_labels: int, logs: Any, gaps: Any, rows: slice) -> np.ndarray:
    members = (np.arange(n_labels)[:, None] == codes[rows]).astype(float)
    return np.array([members @ logs, members.sum(axis=1, keepdims=True) - members @ gaps])


def _margins(profiles: list[pd.DataFrame], labels: list[str], share: float) -> list[pd.Series]:
    """In each dataset with the type, the log2 fold change of each gene over ``share`` of the rest."""
    margins = []
    for profile in profiles:
        own = profile.index.isin(labels)
        if own.any() and not own.all():
            others = profile[~own]
            place = np.ceil(share * others.count().to_numpy() - _ROUNDING).astype(int).clip(1) - 1
            to_beat = np.sort(others.to_numpy(), axis=0)[place, np.arange(others.shape[1])]
            margins.append(profile[own].mean() - to_beat)
    return margins


def _correlations(X: Any, baits: list[str], normalize: bool | None, check_scale: bool) -> pd.DataFrame:
    """Baits x genes, each over the samples in which both are measured."""
    expression = _named(X, check_scale, min_samples=4)
    columns = match_genes(baits, expression.genes, synonyms=True)
    absent = columns < 0
    if absent.all():
        raise no_shared_genes(baits, expression)
    if absent.any():
        raise GeneError(f"The data lacks the baits {listing(np.array(baits)[absent])}. Correct or drop them.")
    sums = _add_up(expression, partial(_sums_with_baits, columns), normalize)
    r = pd.DataFrame(pearson(*sums), baits, expression.genes)
    flat = r.index[r.count(axis=1) == 0]
    if len(flat):
        raise GeneError(f"The baits {listing(flat)} do not vary, or are not measured. Drop them.")
    return r


def _sums_with_baits(columns: np.ndarray, logs: Any, gaps: Any, rows: slice) -> np.ndarray:
    baits = to_dense(logs[:, columns]).T
    measured = 1 - gaps[:, columns].toarray().T
    n, x, xx = (term.sum(axis=1, keepdims=True) - term @ gaps for term in (measured, baits, baits**2))
    return np.array([n, x, measured @ logs, xx, measured @ (logs * logs), baits @ logs])


def _one_spelling(tables: dict[str, pd.DataFrame]) -> list[pd.DataFrame]:
    """The tables, with each gene named as in the first that has it."""
    known, renamed = pd.Index([], dtype=object), []
    for table in tables.values():
        places = match_genes(table.columns, known)
        names = table.columns.to_numpy(dtype=object, copy=True)
        names[places >= 0] = known[places[places >= 0]]
        names = pd.Index(names, dtype=object)
        renamed.append(table.set_axis(names.where(~names.duplicated(keep=False), table.columns), axis=1))
        known = known.append(names[places < 0])
    for name, table in zip(tables, renamed, strict=True):
        others = [other for other in renamed if other is not table]
        if others and not any(table.columns.isin(other.columns).any() for other in others):
            raise GeneError(
                f"The dataset {name!r} shares no gene with the others; its own are named "
                f"{listing(table.columns, 3)}. Use one kind of gene id for all."
            )
    return renamed


def _highest_first(values: pd.Series) -> list[str]:
    return values.round(_DIGITS).sort_index().sort_values(ascending=False, kind="stable").index.tolist()


def _without_empty(modules: dict[str, list[str]], remedy: str) -> dict[str, list[str]]:
    empty = [name for name, genes in modules.items() if not genes]
    if len(empty) == len(modules):
        raise InputError(f"No gene qualifies for {listing(empty)}.", Remedy(remedy))
    if empty:
        cause = f"No gene qualifies for {listing(empty)}, which are left out."
        warnings.warn(DataWarning(cause, Remedy(remedy)), stacklevel=3)
    return {name: genes for name, genes in modules.items() if genes}

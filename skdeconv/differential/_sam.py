"""Significance analysis of microarrays (SAM) on whole tissue."""

from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation
from sklearn.utils import check_random_state, check_scalar

from skdeconv._expression import Expression, listing
from skdeconv._results import note_tested, read_results
from skdeconv._solvers.permutations import fdr_at_cutoffs, sum_over_permutations, tail_counts
from skdeconv.differential._groups import choose_groups, contrast_name, one_column
from skdeconv.exceptions import DesignError, InputError, Remedy

_FEWEST_GENES_FOR_SEARCH = 500
_VALUES_IN_A_BATCH = 2**20
_FEWEST_SHARED_GENES = 50
_MOST_UNEVEN = 1.2


def whole_tissue_sam(
    X: Any,
    y: Any,
    *,
    control: Any = None,
    case: Any = None,
    s0: float | None = None,
    pseudocount: float = 1.0,
    normalize: bool = True,
    n_permutations: int = 200,
    check_scale: bool = True,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Test each gene between groups in the bulk itself, whatever the cells: two-class unpaired SAM.

    On ``log2(X + pseudocount)``, ``statistic = effect / (se + s0)``, as in R's samr. A gene's FDR is the mean
    number of genes that reach its absolute statistic under permuted labels, over the number that really do.
    A change in composition alone moves many genes here.

    Parameters
    ----------
    X : array, DataFrame or AnnData of shape (n_samples, n_genes)
        Expression of independent samples, on the linear scale.
    y : array-like of shape (n_samples,)
        Each sample's group.
    control, case : optional
        As for :class:`CellTypeSpecificDE`.
    s0 : float, optional
        By default samr's: the percentile of ``se`` that makes the statistic's spread depend least on ``se``,
        or the 5th percentile under 500 genes.
    pseudocount : float, default=1
        Use 0 to get back exactly the logs of array intensities.
    normalize : bool, default=True
        Whether to scale the samples to one depth, by the median of their ratios, if depths differ by over
        a fifth. A panel of under 500 genes is never scaled.
    n_permutations : int, default=200
    check_scale : bool, default=True
        Whether to refuse expression that looks logged.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional

    Returns
    -------
    DataFrame
        A row for each contrast and gene: ``gene``, ``cell_type`` (always "Whole tissue", so that the table
        goes wherever ``results_`` does), ``contrast``, ``mean_control``, ``mean_case``, ``effect`` and ``se``
        (all four on the log2 scale), ``log2_fold_change`` (the effect), ``s0``, ``statistic`` and ``fdr``.
        A gene with NaN in a compared sample is not tested, and has NaN from ``effect`` on.

    Examples
    --------
    >>> from skdeconv.datasets import make_cohort
    >>> cohort = make_cohort()
    >>> table = whole_tissue_sam(cohort.expression, cohort.groups)
    >>> bool(table.nlargest(10, "statistic").gene.isin(cohort.changes.gene).all())
    True
    """
    check_scalar(n_permutations, "n_permutations", Integral, min_val=1)
    check_scalar(pseudocount, "pseudocount", Real, min_val=0)
    check_scalar(0 if s0 is None else s0, "s0", Real, min_val=0)
    expression = Expression(X, check_scale=check_scale)
    groups = one_column(expression.align(y), "The group")
    control, cases = choose_groups(groups, control, case)
    small = [group for group in (control, *cases) if groups.isin([group]).sum() < 2]
    if small:
        raise DesignError(f"The groups {listing(small)} have one sample, but SAM needs two. Drop them.")
    logs = _logs(expression, pseudocount, normalize)
    genes = pd.RangeIndex(expression.shape[1]) if expression.genes is None else expression.genes
    seed = check_random_state(random_state).randint(2**31 - 1)
    permute = partial(sum_over_permutations, n_permutations=n_permutations, seed=seed, n_jobs=n_jobs)

    tables = []
    for group in cases:
        rows = groups.isin([control, group]).to_numpy()
        values, is_case = logs[rows], groups.isin([group]).to_numpy()[rows]
        names = {"gene": genes, "cell_type": "Whole tissue", "contrast": contrast_name(group, control)}
        means = {"mean_control": values[~is_case].mean(axis=0), "mean_case": values[is_case].mean(axis=0)}
        complete = np.flatnonzero(~np.isnan(values).any(axis=0))
        if not complete.size:
            raise InputError("Every gene is NaN in some sample. Drop the samples that lack many genes.")
        found = _test(values[:, complete], is_case, s0, permute, n_permutations)
        tables.append(pd.DataFrame(names | means).join(found.set_axis(complete)))
    table = pd.concat(tables, ignore_index=True)
    note_tested(table, read_results(table)["gene"].unique())
    return table


def _logs(expression: Expression, pseudocount: float, normalize: bool) -> np.ndarray:
    values = expression.dense()
    if pseudocount == 0 and (values == 0).any():
        raise InputError(
            "The expression holds zeros, which have no log.",
            Remedy("Use a pseudocount above 0, as in {}.", "pseudocount", 1),
        )
    if normalize:
        values /= _median_ratios(values)[:, None]
    return np.log2(np.add(values, pseudocount, out=values), out=values)


def _median_ratios(values: np.ndarray) -> np.ndarray:
    """Each sample's median ratio to the geometric mean, or 1 for all if they are normalised already."""
    if values.shape[1] < _FEWEST_GENES_FOR_SEARCH:  # most genes of a panel may truly change
        return np.ones(len(values))
    shared = (values > 0).all(axis=0)
    if shared.sum() < _FEWEST_SHARED_GENES:
        raise InputError(
            f"Only {shared.sum()} genes are above 0 in every sample, too few to compare depths. Drop failed "
            "samples.",
            Remedy("Or normalise the samples yourself, and use {}.", "normalize", False),
        )
    logs = np.log(values[:, shared])
    depths = np.exp(np.median(logs - logs.mean(axis=0), axis=1))
    return depths if depths.max() > _MOST_UNEVEN * depths.min() else np.ones(len(values))


def _test(logs: np.ndarray, is_case: np.ndarray, s0: float | None, permute: Any, n: int) -> pd.DataFrame:
    centred = logs - logs[0]  # first, so that a constant gene is exactly zero
    centred -= centred.mean(axis=0)
    squares = (centred**2).sum(axis=0)
    (effect,), (se,) = _differences(centred, squares, is_case[None])
    s0 = _fudge_factor(effect, se) if s0 is None else s0
    statistic = _ratio(effect, se + s0)

    # Just under each gene's own statistic, so that it counts itself, and so do equal splits.
    sizes, place = np.unique(np.abs(statistic), return_inverse=True)
    cutoffs = sizes * (1 - 1e-9)
    count = partial(_count_beyond, centred, squares, s0, cutoffs)
    permuted = permute(count, is_case, batch_size=max(1, _VALUES_IN_A_BATCH // max(logs.shape)))
    observed = tail_counts(np.sort(statistic), cutoffs).sum(axis=0)
    # The real labels are one of the permutations, so no FDR is zero.
    fdr = np.where(statistic == 0, 1, fdr_at_cutoffs((permuted + observed) / (n + 1), observed)[place])
    figures = {"effect": effect, "se": se, "log2_fold_change": effect, "s0": s0, "statistic": statistic}
    return pd.DataFrame(figures | {"fdr": fdr})


def _differences(
    centred: np.ndarray, squares: np.ndarray, splits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each split (n_splits, n_samples) of centred genes: case less control, and its pooled error."""
    n, n_case = splits.shape[1], splits[0].sum()
    weight = 1 / n_case + 1 / (n - n_case)
    effect = (splits.astype(float) @ centred) * weight
    within = squares - effect**2 / weight
    within[within < 1e-13 * squares] = 0
    return effect, np.sqrt(within * weight / (n - 2))


def _ratio(effect: np.ndarray, error: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.divide(effect, error, out=np.zeros_like(effect), where=effect != 0)


def _count_beyond(
    centred: np.ndarray, squares: np.ndarray, s0: float, cutoffs: np.ndarray, splits: np.ndarray
) -> np.ndarray:
    effect, se = _differences(centred, squares, splits)
    return tail_counts(np.sort(_ratio(effect, se + s0), axis=None), cutoffs).sum(axis=0)


def _fudge_factor(effect: np.ndarray, se: np.ndarray) -> float:
    """The s0 under which the statistic's spread differs least between 100 bins of ``se``."""
    if len(se) < _FEWEST_GENES_FOR_SEARCH or not se.any():
        return float(np.quantile(se, 0.05))
    se = se.round(12)  # low counts give equal errors, which rounding noise must not split between bins
    edges = np.unique(np.quantile(se, np.linspace(0, 1, 101)))
    effect, varying = effect[se > 0], se[se > 0]
    shares = np.linspace(0, 1, 21)
    candidates = np.append(0, np.quantile(se, shares[1:]))
    statistics = effect[:, None] / (varying[:, None] + candidates)
    bins = np.maximum(edges.searchsorted(varying), 1)
    spreads = np.array([median_abs_deviation(statistics[bins == each]) for each in np.unique(bins)])
    unevenness = _ratio(spreads.std(axis=0), spreads.mean(axis=0))
    return float(np.quantile(varying, shares[unevenness.argmin()]))

"""Recognise, by their values, the rows of a table that were computed from its samples.

Every function takes finite values of shape (n_rows, n_genes), and gives a mask of the rows.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import eigh
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from skdeconv.io._words import squeeze

_MOST_ROWS = 300  # are compared with each other, at a cost that grows with their square
_GENES_FOR_A_ROW = 4  # with fewer, some of the other rows fit any row by chance
_MOST_MEANS = 20
_GENES_OF_A_SPREAD = 50  # the highest, in which rounding matters least
_ROUNDING = 1e-3  # of a gene's level
_EXACT_FIT = 1e-5  # the share of a row's sum of squares that the others leave unexplained
_GROUPS_TO_TRY = 3  # for a median; rows that always lie above and below it make spurious ones
_QUARTILES, _GENES_OF_A_QUARTILE = (0, 0.25, 0.5, 0.75, 1), 6

# Rank correlations among the higher genes. The samples of one study reach the first, and test statistics,
# which follow expression only in being 0 for silent genes, stay below the second.
_ALIKE, _UNRELATED = 0.7, 0.4
_OTHER_SCALE = 3  # times higher or lower than every sample


def are_statistics(values: np.ndarray) -> np.ndarray:
    """Whether each row is unlike the majority in the way of a p-value, a log ratio or a test statistic."""
    top, negative = values.max(axis=1), (values < 0).mean(axis=1)
    is_expression = (negative == 0) & (top > 5)
    found = _follow_no_sample(values)
    if is_expression.mean() >= 0.5:
        is_probability = (values % 1).any(axis=1) & (negative == 0) & (top > 0.5) & (top <= 1)
        found |= is_probability | (negative > 0.2)
    return found


def _follow_no_sample(values: np.ndarray) -> np.ndarray:
    """Whether each row has neither the samples' order of genes nor their scale.

    Another tissue, or a sample with mislabelled genes, still has the scale. A failed library is mostly 0.
    """
    typical = np.median(values, axis=0)
    is_high = typical > np.median(typical)
    found = np.zeros(len(values), dtype=bool)
    if not is_high.any():
        return found
    high = values[:, is_high]
    agreement = _unit_ranks(high) @ _unit_ranks(typical[is_high])
    is_sample = agreement > _ALIKE
    if is_sample.sum() < 2 or is_sample.mean() <= 0.5:
        return found
    level = abs(high).mean(axis=1)
    is_lower = _OTHER_SCALE * level < level[is_sample].min()
    is_higher = level > _OTHER_SCALE * level[is_sample].max()
    is_filled = (high != 0).mean(axis=1) > 0.9
    return (agreement < _UNRELATED) & (is_lower | is_higher) & is_filled


def _unit_ranks(values: np.ndarray) -> np.ndarray:
    """Centred ranks of length 1, whose products are Spearman's correlations."""
    ranks = rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2
    return ranks / np.maximum(np.linalg.norm(ranks, axis=-1, keepdims=True), 1)


def are_spreads(values: np.ndarray) -> np.ndarray:
    """Whether each row is a multiple of the standard deviation, variance or CV of some neighbouring rows."""
    found = np.zeros(len(values), dtype=bool)
    if len(values) > _MOST_ROWS:
        return found
    genes = values[:, np.argsort(np.median(values, axis=0))[-_GENES_OF_A_SPREAD:]]
    level = np.maximum(np.median(genes, axis=0), _ROUNDING)  # or else globin alone sets a row's direction
    rows = _unit_rows(genes / level)
    for start in range(len(values) - 1):
        sizes = np.arange(2, len(values) - start + 1)[:, None]
        means, squares = (np.cumsum(genes[start:] ** power, axis=0)[1:] / sizes for power in (1, 2))
        spreads = np.sqrt(abs(squares - means**2))
        statistics = np.array([means, spreads, spreads**2, spreads / np.maximum(abs(means), _ROUNDING)])
        is_copy, *is_spread = _unit_rows(statistics / level) @ rows.T > 1 - _EXACT_FIT
        found |= (is_spread & ~is_copy).any(axis=(0, 1))  # one sample at several depths has its own spread
    return found


def _unit_rows(values: np.ndarray) -> np.ndarray:
    return values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), np.finfo(float).tiny)


def are_summaries(values: np.ndarray, names: pd.Index) -> np.ndarray:
    """Whether each row is the mean, the sum, the median or a quartile of some others."""
    found = np.zeros(len(values), dtype=bool)
    level = abs(values).mean(axis=0)
    high = np.argsort(-level)[: np.sum(level > np.median(level))]  # rounding and ties matter least there
    scaled = values[:, high] / level[high]
    for _ in range(2):  # the mean of all samples shows once those of the groups are gone
        left = ~found
        if 2 < left.sum() <= min(_MOST_ROWS, values.shape[1] / _GENES_FOR_A_ROW) and high.size:
            found[left] = _are_means(scaled[left], names[left]) | _are_quantiles(scaled[left])
        if not found.any():
            break
    return found


def _are_means(values: np.ndarray, names: pd.Index) -> np.ndarray:
    """Regress each row on the others, whose weights show the group of a mean or a sum."""
    gram = values @ values.T + 1e-9 * np.eye(len(values))
    unexplained = 1 / np.diag(np.linalg.inv(gram)) / np.diag(gram)
    n_suspects = min(_MOST_MEANS, np.sum(unexplained < _EXACT_FIT))
    found = np.zeros(len(values), dtype=bool)
    for row in np.argsort(unexplained)[:n_suspects]:
        weights, _ = nnls(np.delete(values, row, axis=0).T, values[row], maxiter=10**4)
        members = _heaviest(np.insert(weights, row, 0))
        # Half of one sample and half of another may be a designed mixture, unless the names tell.
        is_named = all(squeeze(names[row]) in squeeze(name) for name in names[members])
        if len(members) > 2 or (len(members) == 2 and is_named):
            group = values[members]
            found[row] = _agree(values[row], group.mean(axis=0)) or _agree(values[row], group.sum(axis=0))
    return found


def _are_quantiles(values: np.ndarray) -> np.ndarray:
    """Only a row that is never the highest or the lowest alone can be one, and few samples are such rows."""
    ordered = np.sort(values, axis=0)
    is_extreme = (values < ordered[1] - _ROUNDING) | (values > ordered[-2] + _ROUNDING)
    found = np.zeros(len(values), dtype=bool)
    values, suspects = values.astype("float32"), np.flatnonzero(~is_extreme.any(axis=1))
    for row in suspects.tolist():
        groups = _balanced_groups(values[row], np.delete(values, row, axis=0))
        found[row] = any(_is_quantile(values[row], group, 0.5) for group in groups)
    for row, group, q in _likely_neighbours(values, suspects):
        found[row] = found[row] or _is_quantile(values[row], group, q)
    return found


def _likely_neighbours(values: np.ndarray, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, float]]:
    """Each of ``rows`` with the runs of other rows whose quartile or extreme it is in the first few genes."""
    few = values[:, :_GENES_OF_A_QUARTILE]
    rows = rows[few[rows].all(axis=1)]  # a failed library agrees with low quantiles in its zeros
    for size in range(3, len(values) if rows.size else 0):
        runs = np.quantile(sliding_window_view(few, size, axis=0), _QUARTILES, axis=2)
        for q, of_runs in zip(_QUARTILES, runs, strict=True):
            for start, k in np.argwhere(cdist(of_runs, few[rows], "chebyshev") < _ROUNDING):
                if not start <= rows[k] < start + size:
                    yield rows[k], values[start : start + size], q


def _balanced_groups(row: np.ndarray, others: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of which as many lie above the row as below it, in each gene: their signs add up to 0."""
    gaps = others - row
    signs = np.sign(gaps) * (abs(gaps) > _ROUNDING)
    _, directions = eigh(signs @ signs.T, subset_by_index=(0, min(_GROUPS_TO_TRY, len(others)) - 1))
    for weights in directions.T:
        yield others[_heaviest(abs(weights))]


def _is_quantile(row: np.ndarray, group: np.ndarray, q: float) -> bool:
    if len(group) < 3 or not _agree(row, np.quantile(group, q, axis=0)):
        return False
    # A sample that stands twice is the median of any group that holds its twin and lies around it.
    return not any(_agree(row, member) for member in group)


def _heaviest(weights: np.ndarray) -> np.ndarray:
    return np.flatnonzero(weights > 0.5 * weights.max())


def _agree(row: np.ndarray, other: np.ndarray) -> bool:
    """Whether nine in ten values are the same, but for rounding."""
    return bool(np.mean(abs(row - other) < _ROUNDING) > 0.9)

"""Tell the samples of a table from statistics, group means, ids and a second unit."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from skdeconv._expression import listing
from skdeconv.exceptions import Remedy
from skdeconv.io._table import Table
from skdeconv.io._words import split_unit, squeeze, statistics

LIST_THEM = Remedy("Or use {} to list the columns to read.", "columns")

_UNITS_BY_PREFERENCE = ("tpm", "fpkm", "rpkm", "unstranded", "count", "reads", "raw", "cpm")
# Values tell only in a table of some length. So many genes are judged, and so many columns compared.
_FEWEST_GENES, _GENES_TO_JUDGE, _MOST_COLUMNS, _MOST_MEANS = 200, 4000, 300, 20


def in_one_unit(names: dict[int, str], sample: str, table: Table) -> dict[int, str]:
    """The samples by column, in one of their units. Columns that are bare units measure ``sample``."""
    units: dict[str, dict[int, str]] = {}
    for j, name in names.items():
        stem, unit = split_unit(name)
        units.setdefault(unit, {})[j] = stem
    n_units = Counter(stem for columns in units.values() for stem in set(columns.values()))
    if max(n_units.values(), default=1) == 1:
        return names

    def rank(unit: str) -> tuple[int, bool, int]:
        liking = next((k for k, word in enumerate(_UNITS_BY_PREFERENCE) if word in unit), 99 if unit else 50)
        return -sum(n_units[stem] > 1 for stem in units[unit].values()), "log" in unit, liking

    chosen = units[min(units, key=rank)]
    if n_units[""] < 2:
        others = [name for j, name in names.items() if j not in chosen]
        table.warn(f"The columns {listing(others)} were left out, as the samples in another unit.", LIST_THEM)
    return {j: stem or sample for j, stem in chosen.items()}


def only_samples(values: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Samples x genes, without the rows that their names or their values show to be no samples."""
    judged = values.to_numpy()[:, :: max(1, values.shape[1] // _GENES_TO_JUDGE)]
    judged = np.nan_to_num(judged[:, np.isfinite(judged).mean(axis=0) > 0.5], posinf=0, neginf=0)
    derived = np.isin(np.arange(len(values)), list(statistics(list(values.index))))
    if judged.shape[1] >= _FEWEST_GENES:
        top, negative = judged.max(axis=1), (judged < 0).mean(axis=1)
        is_chance = (judged % 1).any(axis=1) & (negative == 0) & (top > 0.5) & (top <= 1)
        if np.mean((negative == 0) & (top > 5)) >= 0.5:  # these are expression; the others are not like it
            derived |= is_chance | (negative > 0.2)
        for _ in range(2):  # the mean of all samples shows once those of the groups are gone
            if 2 < (~derived).sum() <= min(_MOST_COLUMNS, judged.shape[1] / 4):
                derived[~derived] = _are_group_means(judged[~derived], values.index[~derived])
        _refuse_odd_columns(judged[~derived], values.index[~derived], table)
    if derived.any():
        table.warn(f"{listing(values.index[derived])} were left out, as statistics or means.", LIST_THEM)
    return values[~derived] if derived.any() else values


def _are_group_means(values: np.ndarray, names: pd.Index) -> np.ndarray:
    """Whether each row is the mean or the sum of some others, found by regressing it on all of them."""
    level = abs(values).mean(axis=0)
    high = level > np.median(level)
    scaled = values[:, high] / level[high]  # high values, in which rounding matters least
    gram = scaled @ scaled.T + 1e-9 * np.eye(len(values))
    unexplained, found = 1 / np.diag(np.linalg.inv(gram)) / np.diag(gram), np.zeros(len(values), dtype=bool)
    for j in np.argsort(unexplained)[: min(_MOST_MEANS, np.sum(unexplained < 1e-5))]:
        weights = np.insert(nnls(np.delete(scaled, j, axis=0).T, scaled[j], maxiter=10**4)[0], j, 0)
        members = np.flatnonzero(weights > 0.5 * weights.max())
        # Half of one sample and half of another may be a designed mixture, unless the names tell.
        is_named = all(squeeze(names[j]) in squeeze(name) for name in names[members])
        if len(members) > 2 or (len(members) == 2 and is_named):
            total = scaled[members].sum(axis=0)
            found[j] = any(np.mean(abs(scaled[j] - total / k) < 1e-3) > 0.9 for k in (1, len(members)))
    return found


def _refuse_odd_columns(values: np.ndarray, names: pd.Index, table: Table) -> None:
    is_whole, is_zero = (values % 1 == 0).all(axis=1), values == 0
    is_halved = 2 * is_whole.sum() == len(values) and is_zero.any()
    if is_halved and np.mean(is_zero[is_whole] == is_zero[~is_whole]) > 0.95:
        cause = f"{listing(names[is_whole])} and the others look like the same samples in another unit."
        raise table.error(f"{cause} Keep one unit.", LIST_THEM)
    # Counts tie and have zeros, and other units have fractions. Ids, lengths and positions do not.
    is_distinct = np.array([np.unique(row).size > 0.98 * row.size for row in values])
    is_id = is_whole & (is_distinct | (~is_zero.any(axis=1) & (np.median(is_zero.mean(axis=1)) > 0.05)))
    if 0 < 2 * is_id.sum() < len(values):
        cause = f"Unlike the others, {listing(names[is_id])} holds whole numbers like ids or lengths."
        raise table.error(f"{cause} Remove it.", LIST_THEM)

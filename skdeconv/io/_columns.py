"""Tell the samples of a table from statistics, group means, ids and a second unit."""

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv.exceptions import Remedy
from skdeconv.io._table import Table
from skdeconv.io._words import split_unit, squeeze

LIST_THEM = Remedy("Or use {} to list the columns to read.", "columns")

_UNITS_BY_PREFERENCE = ("tpm", "fpkm", "rpkm", "unstranded", "count", "reads", "raw", "cpm")
# Values tell only in a table of some length. So many genes are judged, and so many columns compared.
_FEWEST_GENES, _GENES_TO_JUDGE, _MOST_COLUMNS = 200, 4000, 500


def in_one_unit(names: dict[int, str], sample: str, table: Table) -> dict[int, str]:
    """The columns and their samples. Where samples are there in several units, one unit is chosen.

    ``sample`` is the name for a file whose columns are all measures of one sample, as salmon's are.
    """
    units: dict[str, dict[int, str]] = {}
    for j, name in names.items():
        stem, unit = split_unit(name)
        units.setdefault(unit, {})[j] = stem
    stems = [stem for columns in units.values() for stem in set(columns.values())]
    if len(set(stems)) == len(stems):
        return names

    def rank(unit: str) -> tuple[int, bool, int]:
        liking = next((k for k, word in enumerate(_UNITS_BY_PREFERENCE) if word in unit), 99 if unit else 50)
        return -sum(stems.count(stem) > 1 for stem in units[unit].values()), "log" in unit, liking

    chosen = units[min(units, key=rank)]
    if stems.count("") < 2:
        others = [name for j, name in names.items() if j not in chosen]
        table.warn(f"The columns {listing(others)} were left out, as the samples in another unit.", LIST_THEM)
    return {j: stem or sample for j, stem in chosen.items()}


def only_samples(values: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Samples x genes, without the rows that their values show to be no samples."""
    judged = values.to_numpy()[:, :: max(1, values.shape[1] // _GENES_TO_JUDGE)]
    judged = judged[:, np.isfinite(judged).mean(axis=0) > 0.5]
    if judged.shape[1] < _FEWEST_GENES or len(judged) < 2:
        return values
    judged = np.nan_to_num(judged, posinf=0, neginf=0)
    is_whole = (judged % 1 == 0).all(axis=1)
    top, is_signed = judged.max(axis=1), (judged < 0).mean(axis=1) > 0.2
    is_chance = ~is_whole & (judged >= 0).all(axis=1) & (top > 0.5) & (top <= 1)
    is_plain = (judged >= 0).all(axis=1) & (top > 5)
    derived = (is_signed | is_chance) & (2 * is_plain.sum() >= len(judged))
    if 2 < len(judged) <= min(_MOST_COLUMNS, judged.shape[1] / 4):
        derived |= _are_group_means(judged, values.index)
    if derived.any():
        table.warn(f"{listing(values.index[derived])} were left out, as statistics or means.", LIST_THEM)
        values, judged, is_whole = values[~derived], judged[~derived], is_whole[~derived]
    _refuse_odd_columns(judged, is_whole, values.index, table)
    return values


def _are_group_means(values: np.ndarray, names: pd.Index) -> np.ndarray:
    """Whether each row is the mean or the sum of some others, found by regressing it on all of them."""
    level = abs(values).mean(axis=0)
    high = level >= np.quantile(level[level > 0], 0.5) if level.any() else level > 0
    scaled = values[:, high] / level[high]  # high values, in which rounding matters least
    inverse = np.linalg.inv(scaled @ scaled.T + 1e-9 * np.eye(len(values)))
    found = np.zeros(len(values), dtype=bool)
    for j, weights in enumerate(np.eye(len(values)) - inverse / np.diag(inverse)[:, None]):
        members = np.flatnonzero(weights > 0.5 * weights.max())
        # Half of one sample and half of another may be a designed mixture, unless the names tell.
        if len(members) > 2 or (
            len(members) == 2 and all(squeeze(names[j]) in squeeze(n) for n in names[members])
        ):
            total = scaled[members].sum(axis=0)
            found[j] = any(np.mean(abs(scaled[j] - total / k) < 1e-3) > 0.9 for k in (1, len(members)))
    return found


def _refuse_odd_columns(values: np.ndarray, is_whole: np.ndarray, names: pd.Index, table: Table) -> None:
    is_zero = values == 0
    if (
        2 * is_whole.sum() == len(values)
        and is_zero.any()
        and (is_zero[is_whole] == is_zero[~is_whole]).all()
    ):
        raise table.error(
            f"{listing(names[is_whole])} hold counts, and {listing(names[~is_whole])} look like the same "
            "samples in another unit. Keep one unit.",
            LIST_THEM,
        )
    # Counts tie and have zeros, and other units have fractions. Ids, lengths and positions do not.
    is_distinct = np.array([np.unique(row).size > 0.98 * row.size for row in values])
    is_id = is_whole & (is_distinct | (~is_zero.any(axis=1) & (np.median(is_zero.mean(axis=1)) > 0.05)))
    if 0 < 2 * is_id.sum() < len(values):
        raise table.error(
            f"Unlike the other columns, {listing(names[is_id])} holds whole numbers that look like ids or "
            "lengths. Remove it.",
            LIST_THEM,
        )

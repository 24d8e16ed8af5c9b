"""Tell the samples of a table from statistics, group means, ids and a second unit."""

from collections import Counter

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv.exceptions import Remedy
from skdeconv.io._derived import are_spreads, are_statistics, are_summaries
from skdeconv.io._table import MOST_NAMED, Table
from skdeconv.io._words import split_unit, statistics

LIST_THEM = Remedy("Or use {} to list the columns to read.", "columns")

_UNITS_BY_PREFERENCE = ("tpm", "fpkm", "rpkm", "unstranded", "count", "reads", "raw", "cpm")
_MEASURES = ("tpm", "pkm", "cpm", "count", "counts", "reads")
_FEWEST_GENES = 200  # the values of a shorter table tell nothing
_GENES_TO_JUDGE = 4000


def in_one_unit(names: dict[int, str], sample: str, table: Table) -> dict[int, str]:
    """The samples by column, in one of their units. Columns that are bare units measure ``sample``."""
    units: dict[str, dict[int, str]] = {}
    for j, name in names.items():
        stem, unit = split_unit(name)
        units.setdefault(unit, {})[j] = stem
    n_units = Counter(stem for columns in units.values() for stem in set(columns.values()))
    # Beside a bare "TPM", short words are the sample's other measures. Samples would be numbered.
    bare = {j for unit, stems in units.items() for j in stems if not stems[j] and unit.endswith(_MEASURES)}
    if len(bare) == 1 and not any(map(str.isdigit, "".join(names.values()))):
        units = {"": dict.fromkeys(bare, "")}
    elif max(n_units.values(), default=1) == 1:
        return names

    def rank(unit: str) -> tuple[int, bool, int, bool]:
        """The unit that most samples have comes first, then linear ones, the preferred ones, and none."""
        n_samples = sum(n_units[stem] > 1 for stem in units[unit].values())
        places = [place for place, word in enumerate(_UNITS_BY_PREFERENCE) if word in unit]
        return -n_samples, "log" in unit, min(places, default=len(_UNITS_BY_PREFERENCE)), unit != ""

    chosen = units[min(units, key=rank)]
    others = listing((name for j, name in names.items() if j not in chosen), MOST_NAMED)
    if others and n_units[""] < 2:
        table.warn(
            f"The columns {others} were left out, as another unit or measure of the samples.", LIST_THEM
        )
    return {j: stem or sample for j, stem in chosen.items()}


def only_samples(values: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Samples x genes, without the rows that their names or their values show to be no samples."""
    judged = values.to_numpy()[:, :: max(1, values.shape[1] // _GENES_TO_JUDGE)]
    judged = np.nan_to_num(judged[:, np.isfinite(judged).mean(axis=0) > 0.5], posinf=0, neginf=0)
    derived = np.isin(np.arange(len(values)), list(statistics(list(values.index))))
    if judged.shape[1] >= _FEWEST_GENES:
        derived |= are_statistics(judged) | are_spreads(judged)
        derived[~derived] = are_summaries(judged[~derived], values.index[~derived])
        _refuse_odd_columns(judged[~derived], values.index[~derived], table)
    if derived.any():
        table.warn(
            f"{listing(values.index[derived], MOST_NAMED)} were left out, as statistics or averages.",
            LIST_THEM,
        )
    return values[~derived] if derived.any() else values


def _refuse_odd_columns(values: np.ndarray, names: pd.Index, table: Table) -> None:
    is_whole, is_zero = (values % 1 == 0).all(axis=1), values == 0
    is_halved = 2 * is_whole.sum() == len(values) and is_zero.any()
    if is_halved and np.mean(is_zero[is_whole] == is_zero[~is_whole]) > 0.95:
        cause = f"{listing(names[is_whole])} and the others look like the same samples in another unit."
        raise table.error(f"{cause} Keep one unit.", LIST_THEM)
    # Counts tie and have zeros, and other units have fractions. Ids, lengths and positions do not.
    is_distinct = np.array([np.unique(row).size > 0.98 * row.size for row in values])
    others_have_zeros = np.median(is_zero.mean(axis=1)) > 0.05
    is_id = is_whole & (is_distinct | (others_have_zeros & ~is_zero.any(axis=1)))
    if 0 < 2 * is_id.sum() < len(values):
        cause = f"Unlike the others, {listing(names[is_id])} holds whole numbers like ids or lengths."
        raise table.error(f"{cause} Remove it.", LIST_THEM)

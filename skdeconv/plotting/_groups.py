"""The samples' groups, in the order in which they are drawn."""

from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import align

_MOST_GROUPS = 30


def group_labels(groups: Any, table: pd.DataFrame) -> pd.Series:
    labels = pd.DataFrame(align(groups, table.index, "groups"))
    if labels.shape[1] != 1:
        raise ValueError(f"groups must hold one label for each sample, not {labels.shape[1]} columns.")
    if (n_groups := labels.nunique().item()) > _MOST_GROUPS:
        raise ValueError(f"groups has {n_groups:,} values, and a plot holds {_MOST_GROUPS}. Merge some.")
    return labels.iloc[:, 0]


def group_codes(groups: Any, table: pd.DataFrame, first: Any = ()) -> tuple[np.ndarray, list[Any]]:
    """Each sample's group as a number, and the groups: ``first``, the rest sorted, then the unlabelled."""
    labels = group_labels(groups, table)
    found = pd.factorize(labels, sort=True)[1].tolist()
    names = list(dict.fromkeys([*(name for name in first if name in found), *found]))
    codes = pd.Index(names, dtype=object).get_indexer(labels.astype(object))
    return (codes, names) if codes.min() >= 0 else (codes % (len(names) + 1), [*names, "no group"])

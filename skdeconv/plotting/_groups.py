"""The samples' groups and the types' lineages, in the order in which they are drawn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import align
from skdeconv.basis import ancestors
from skdeconv.exceptions import InputError

_MOST_GROUPS = 30


def by_lineage(table: pd.DataFrame, parents: Mapping[Any, Any] | None) -> np.ndarray:
    """An order of the types that keeps each lineage together, and puts the more abundant branches first."""
    paths = [ancestors(name, parents or {}) for name in table.columns]
    sizes: dict[Any, float] = {}
    for path, mean in zip(paths, table.mean().fillna(0), strict=True):
        for node in path:
            sizes[node] = sizes.get(node, 0) + mean
    places = {node: (-size, place) for place, (node, size) in enumerate(sizes.items())}
    return np.array(sorted(range(len(paths)), key=lambda column: [places[node] for node in paths[column]]))


def group_labels(groups: Any, table: pd.DataFrame) -> pd.Series:
    labels = pd.DataFrame(align(groups, table.index, "groups"))
    if labels.shape[1] != 1:
        raise InputError(f"groups must hold one label for each sample, not {labels.shape[1]} columns.")
    n_groups = labels.nunique().item()
    if n_groups > _MOST_GROUPS:
        raise InputError(f"groups has {n_groups:,} values, and a plot holds {_MOST_GROUPS}. Merge some.")
    return labels.iloc[:, 0]


def group_codes(groups: Any, table: pd.DataFrame, first: Any = ()) -> tuple[np.ndarray, list[Any]]:
    """Each sample's group as a number, and the groups: ``first``, the rest sorted, then the unlabelled."""
    labels = group_labels(groups, table)
    found = pd.factorize(labels, sort=True)[1].tolist()
    names = list(dict.fromkeys([*(name for name in first if name in found), *found]))
    codes = pd.Index(names, dtype=object).get_indexer(labels.astype(object))
    if codes.min() >= 0:
        return codes, names
    return np.where(codes < 0, len(names), codes), [*names, "no group"]

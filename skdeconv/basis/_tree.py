"""The tree of cell types: check a given one, or find one in the profiles."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from skdeconv._expression import listing
from skdeconv.exceptions import InputError

_ALIKE = 0.4  # types of one lineage are this much closer together than the most distant branches


def ancestors(node: Any, parents: Mapping[Any, Any]) -> list[Any]:
    """The path from a node's widest lineage down to the node itself."""
    path = [node]
    while path[0] in parents:
        if parents[path[0]] in path:
            raise InputError(f"The lineages {listing(path)} are each other's parents. Make them a tree.")
        path.insert(0, parents[path[0]])
    return path


def lineage_among(node: Any, parents: Mapping[Any, Any], names: pd.Index) -> Any:
    """The node itself or its nearest ancestor that is among ``names``, or None."""
    return next((name for name in reversed(ancestors(node, parents)) if name in names), None)


def checked_parents(parents: Mapping[Any, Any], types: pd.Index) -> dict[Any, Any]:
    """A user's tree, whose leaves must be the types. A type given as its own parent has none."""
    if any(map(pd.api.types.is_list_like, dict(parents).values())):
        raise InputError("The tree must give one lineage for each type, and not the types of each lineage.")
    parents = {child: parent for child, parent in dict(parents).items() if pd.notna(parent)}
    lineages = {parent for child, parent in parents.items() if child != parent}
    both = [name for name in types if name in lineages]
    if both:
        raise InputError(
            f"{listing(both)} is both a cell type and the lineage of other types. Rename one of the two."
        )
    parents = {child: parent for child, parent in parents.items() if child != parent}
    unknown = [child for child in parents if child not in types and child not in lineages]
    if unknown:
        raise InputError(
            f"A parent is given for {listing(unknown)}, but the cell types are {listing(types, 40)}. "
            "Spell the types as their labels do."
        )
    for child in parents:
        ancestors(child, parents)
    return parents


def find_parents(logs: np.ndarray, types: pd.Index) -> dict[Any, str]:
    """Lineages of the types that are much alike, from the log levels of their markers as genes x types."""
    merges = linkage(logs.T, "average")
    clusters = fcluster(merges, _ALIKE * merges[-1, 2], "distance")
    parents: dict[Any, str] = {}
    for members in types.groupby(clusters).values():
        if 1 < len(members) < len(types):
            parents |= dict.fromkeys(members, f"Like {members[0]}")
    return parents

"""Labels of sorted samples, and which of them count as one cell type."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import pandas as pd

from skdeconv._expression import Expression, as_names, listing
from skdeconv.exceptions import DataWarning, InputError

Result = TypeVar("Result")
States = dict[str, list[str]]


def labels_of(expression: Expression, values: Any, what: str) -> pd.Index:
    """One label for each sample, as text."""
    aligned = expression.align(values, what)
    if aligned.ndim == 2 and aligned.shape[1] != 1:
        raise InputError(f"{what} must be one label for each sample, not {aligned.shape[1]} columns.")
    labels = as_names(aligned.to_numpy(dtype=object).ravel())
    missing = labels == ""
    if missing.any():
        raise InputError(
            f"{what} has no label for the samples {listing(expression.index[missing])}. Label or drop them."
        )
    return labels


def as_labels(labels: Any) -> list[str]:
    """One label, or several, as a list of text."""
    return as_names(labels if pd.api.types.is_list_like(labels) else [labels]).tolist()


def as_states(states: Mapping[Any, Any] | None) -> States:
    """For each cell type in ``states``, the labels that count as it, its own name among them."""
    if states is None:
        return {}
    if not isinstance(states, Mapping):
        raise TypeError("states must be a dict from cell type to labels, as in {'T': ['CD4 T', 'CD8 T']}.")
    groups = (as_labels([name]) + as_labels(labels) for name, labels in states.items())
    return {group[0]: group for group in groups}


def all_types(labels: Iterable[str], states: States) -> list[str]:
    """The cell types that some labels stand for, in sorted order."""
    labels, grouped = set(labels), {label for group in states.values() for label in group}
    return sorted({name for name, group in states.items() if labels & set(group)} | (labels - grouped))


def warn_of_unknown_states(labels: Iterable[str], states: States) -> None:
    """A misspelt state would leave the real one among the types that its own target is compared with."""
    labels = set(labels)
    unknown = [label for group in states.values() for label in group[1:] if label not in labels]
    if unknown:
        warnings.warn(DataWarning(f"No sample is labelled as the states {listing(unknown)}."), stacklevel=3)


def for_each_reference(references: Any, func: Callable[[Any, Any], Result]) -> dict[str, Result]:
    """``func(X, cell_types)`` for each dataset, with errors that name the dataset."""
    pairs = list(references.values()) if isinstance(references, Mapping) else []
    if not pairs or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError("references must be a dict of datasets, as in {'name': (X, cell_types)}.")
    results = {}
    for name, (X, cell_types) in references.items():
        try:
            results[str(name)] = func(X, cell_types)
        except InputError as error:
            raise type(error)(f"In the dataset {name!r}: {error.cause}", *error.remedies) from error
        except ValueError as error:
            raise InputError(f"In the dataset {name!r}: {error}") from error
    return results

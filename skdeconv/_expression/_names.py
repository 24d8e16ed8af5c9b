"""Names as text, and samples matched by name."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from skdeconv.exceptions import InputError, Remedy


def listing(names: Iterable[Any], limit: int = 5) -> str:
    """The first few names, for an error message."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def as_names(labels: Iterable[Any]) -> pd.Index:
    """Labels as stripped text, so that 931, 931.0 and "931 " are one name. Missing ones become ""."""
    values = labels.tolist() if isinstance(labels, pd.Index) else labels
    return pd.Index([v.strip() if isinstance(v, str) else _as_text(v) for v in values], dtype=object)


def _as_text(label: Any) -> str:
    if pd.isna(label) is True:
        return ""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def is_numbering(labels: pd.Index) -> bool:
    """Whether labels are only the 0, 1, 2, ... that pandas and AnnData make up."""
    return all(str(label) == str(position) for position, label in enumerate(labels))


def align(values: Any, samples: pd.Index, what: str = "y") -> Any:
    """One entry for each sample, as a Series (1-D input) or DataFrame (2-D) indexed by ``samples``.

    Entries are matched by name where both sides have names, and extra entries are dropped.
    """
    if values is None:
        raise InputError(f"This estimator requires {what} to be passed, but the target {what} is None.")
    if isinstance(values, str):
        raise TypeError(
            f"{what} is the text {values!r}, but one value for each sample is needed. "
            f"Pass the column itself, as in adata.obs[{values!r}]."
        )
    if not isinstance(values, pd.Series | pd.DataFrame):
        values = _as_pandas(values, what)
        if not isinstance(values.index, pd.RangeIndex):  # a dict has names
            return align(values, samples, what)
    elif not values.index.equals(samples):
        ours, theirs = as_names(samples), as_names(values.index)
        absent = ours[~ours.isin(theirs)]
        numbered = is_numbering(samples), is_numbering(values.index)
        if absent.empty and not all(numbered):
            values = _by_name(values, ours, theirs, what)
        elif not any(numbered):
            raise InputError(
                f"{what} has no entry for the samples {listing(absent)}; its own are named "
                f"{listing(theirs, 3)}. Give them entries under the same names, or drop them."
            )
    if len(values) != len(samples):
        raise InputError(
            f"Found inconsistent numbers of samples: {what} has {len(values)} entries for {len(samples)} "
            "samples. Give one for each sample.",
            Remedy("Expression must be samples x genes (transpose with .T)."),
        )
    return values.set_axis(samples)


def _as_pandas(values: Any, what: str) -> Any:
    if isinstance(values, dict | pd.Categorical):
        return pd.Series(values)
    array = np.asarray(values)
    if array.dtype.kind == "U":  # numpy would spell a missing label "nan"
        array = np.asarray(values, dtype=object)
    if array.ndim not in (1, 2):
        raise InputError(f"{what} must have one entry or one row for each sample, not shape {array.shape}.")
    return pd.Series(array) if array.ndim == 1 else pd.DataFrame(array)


def _by_name(values: Any, ours: pd.Index, theirs: pd.Index, what: str) -> Any:
    needed = theirs.isin(ours)
    values, theirs = values[needed], theirs[needed]
    repeated = [*ours[ours.duplicated()], *theirs[theirs.duplicated()]]
    if repeated:
        raise InputError(
            f"{what} cannot be matched to the samples by name, because {listing(dict.fromkeys(repeated))} "
            "occur more than once. Give each sample a name of its own."
        )
    return values.iloc[theirs.get_indexer(ours)]

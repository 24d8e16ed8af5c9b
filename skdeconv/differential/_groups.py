"""What a column of a sample sheet holds: groups, of which one is the control, or a quantity."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.exceptions import DataWarning, DesignError, Remedy

_CONTROL_WORDS = {
    *("control", "controls", "ctrl", "ctl", "healthy", "hc", "normal", "untreated", "unstimulated"),
    *("placebo", "vehicle", "mock", "baseline", "wt", "wildtype", "wild type", "stable", "false"),
    *("uninfected", "noninfected", "non-infected", "unexposed", "sham"),
}
OUTCOMES = ("auto", "groups", "continuous")
HALVES = ("low", "high")
FEWEST_IN_A_GROUP = 3
_MOST_GROUPS = 50
_FEW_CODES, _MOST_CODES = 5, 12  # whole numbers with this many values surely, and at most, name categories


def is_continuous(y: pd.Series, outcome: str, control: Any, case: Any) -> bool:
    """Whether ``y`` is a quantity. With ``"auto"``, numbers are unless they can be taken for groups."""
    if outcome not in OUTCOMES:
        raise ValueError(f"outcome must be one of {listing(OUTCOMES)}, not {outcome!r}.")
    named = control is not None or case is not None
    values = y.astype(object).infer_objects()
    numeric = pd.api.types.is_numeric_dtype(values)
    if outcome == "auto":
        if named or not numeric or isinstance(y.dtype, pd.CategoricalDtype):
            return False
        sizes = values.value_counts()
        many = len(sizes) > _MOST_CODES or (len(sizes) > _FEW_CODES and sizes.min() < FEWEST_IN_A_GROUP)
        return len(sizes) > 2 and (many or bool((values % 1).any()))
    if outcome == "continuous":
        if not numeric:
            words = values[pd.to_numeric(values, errors="coerce").isna()]
            raise DesignError(
                f"A continuous outcome must be numbers, but it holds the text "
                f"{listing((words if len(words) else values).unique())}. Give each sample a number."
            )
        if named:
            raise DesignError("A continuous outcome has no control or case group. Name neither.")
        if values.nunique() < 2:
            raise DesignError("The outcome is the same in every sample, so there is nothing to compare.")
    return outcome == "continuous"


def choose_groups(groups: Any, control: Any = None, case: Any = None) -> tuple[Any, list[Any]]:
    """The control label and the case labels, from one label a sample (a Series).

    Without ``control``, it is the first category of an ordered categorical, the lowest number (False before
    True), or the one label such as "control" or "healthy"; failing those, the first in the alphabet, with a
    warning. Without ``case``, every other group is a case.
    """
    groups = one_column(groups, "The group")
    levels = list(groups.drop_duplicates().sort_values(key=None if _has_order(groups) else as_names))
    if len(levels) < 2:
        raise DesignError(
            f"The samples are of only one class, {listing(levels)}, but two groups or more are compared."
        )
    fractional = len(levels) > _FEW_CODES and any(isinstance(level, float) and level % 1 for level in levels)
    if len(levels) > _MOST_GROUPS or fractional:
        raise DesignError(
            f"The groups look continuous ({listing(levels)}), but each must hold several samples.",
            Remedy("If they are a quantity, name no control, and test it with {}.", "outcome", "continuous"),
        )
    cases = None if case is None else [_find(c, levels, "case") for c in np.ravel(np.array(case, object))]
    if control is None:
        control = _usual_control([level for level in levels if level not in (cases or [])], groups)
    control = _find(control, levels, "control")
    if cases is not None and (not cases or control in cases):
        raise DesignError(f"The cases must be groups other than the control, {control!r}.")
    return control, list(dict.fromkeys(cases or [level for level in levels if level != control]))


def contrast_name(case: Any, control: Any) -> str:
    """The name of the comparison whose effects are case minus control."""
    return " vs ".join(as_names([case, control]))


def one_column(values: Any, what: str) -> pd.Series:
    """Aligned labels as a Series without gaps."""
    if isinstance(values, pd.DataFrame):
        if values.shape[1] != 1:
            raise DesignError(f"{what} must hold one label for each sample, not {values.shape[1]} columns.")
        values = values.iloc[:, 0]
    gaps = values.isna() | values.isin([np.inf, -np.inf])
    if gaps.any():
        raise DesignError(
            f"{what} is missing (NaN or infinite) for the samples {listing(values.index[gaps])}. "
            "Fill it in, or drop them."
        )
    return values


def _has_order(groups: pd.Series) -> bool:
    if isinstance(groups.dtype, pd.CategoricalDtype) and groups.dtype.ordered:
        return True
    return pd.api.types.is_numeric_dtype(groups.astype(object).infer_objects())


def _find(label: Any, levels: list[Any], what: str) -> Any:
    for level, name in zip(levels, as_names(levels), strict=True):
        if level == label or name == label:
            return level
    raise DesignError(f"The {what} {label!r} is not among the groups, which are {listing(levels)}.")


def _usual_control(levels: list[Any], groups: pd.Series) -> Any:
    if not levels:
        raise DesignError("Every group is named as a case, which leaves none as the control.")
    if len(levels) == 1 or _has_order(groups):
        return levels[0]
    named = [level for level in levels if str(level).strip().lower() in _CONTROL_WORDS]
    if len(named) == 1:
        return named[0]
    cause = (
        f"No control group was named, so effects are measured from {levels[0]!r}, the first of "
        f"{listing(levels)}."
    )
    warnings.warn(DataWarning(cause, Remedy("Choose it with {}.", "control")), stacklevel=5)
    return levels[0]


def halves(outcome: pd.Series) -> pd.Series:
    """Whether each value is "low" or "high", against the mean."""
    values = outcome.to_numpy(dtype=float)
    return pd.Series(np.where(values > values.mean(), HALVES[1], HALVES[0]), outcome.index, name=outcome.name)


def as_covariate(column: pd.Series, name: Any, *, guess: bool) -> pd.Series:
    """Numbers, or else categories. With ``guess``, a few whole numbers are categories too."""
    values = one_column(column, f"The covariate {name!r}").infer_objects()
    if pd.api.types.is_numeric_dtype(values):
        # Batches are often numbered, and as categories a few doses or stages lose nothing.
        few = values.nunique() <= min(_MOST_CODES, len(values) / 5) and not (values.astype(float) % 1).any()
        return values.astype("category") if (guess and few) or values.dtype == bool else values.astype(float)
    words = pd.to_numeric(values.astype(str), errors="coerce").isna()
    if 0 < words.mean() < 0.5 and values[~words].nunique() > 2:
        raise DesignError(
            f"The covariate {name!r} holds numbers, but also {listing(values[words].unique())}. Replace "
            "these with numbers, or drop those samples. If its values are categories, give them all names."
        )
    if guess and values.nunique() > len(values) / 2:
        raise DesignError(
            f"The covariate {name!r} is not numeric, and has {values.nunique()} categories for {len(values)} "
            f"samples ({listing(values.unique())}). Convert it to numbers if it is a quantity.",
            Remedy("If it names people, give it as {}.", "subjects"),
        )
    return values.astype("category").cat.remove_unused_categories()

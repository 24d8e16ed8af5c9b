"""Who is compared with whom: groups, contrasts, covariates and subjects."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.exceptions import DataWarning, DesignError, Remedy

_CONTROL_WORDS = {
    *("control", "controls", "ctrl", "ctl", "healthy", "hc", "normal", "untreated", "unstimulated"),
    *("placebo", "vehicle", "mock", "baseline", "wt", "wildtype", "wild type", "stable", "false"),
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


@dataclass(frozen=True)
class Contrast:
    """The samples of one comparison.

    Attributes
    ----------
    name : str
    rows : ndarray of shape (n,)
        Their positions in the cohort.
    side : ndarray of shape (n,)
        0 for a control and 1 for a case. A quantity is scaled to the mean and spread of two equal groups.
    step : float
        The units of the outcome from a side of 0 to one of 1.
    covariates : ndarray of shape (n, n_columns)
        Centred, of unit variance and of full rank.
    subjects : ndarray of shape (n,)
        Numbered from 0.
    """

    name: str
    rows: np.ndarray
    side: np.ndarray
    step: float
    covariates: np.ndarray
    subjects: np.ndarray

    @property
    def case(self) -> np.ndarray:
        """A mask of the cases, or of the samples whose outcome is above the mean."""
        return self.side > 0.5

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of subjects among the controls and among the cases."""
        return np.unique(self.subjects[~self.case]).size, np.unique(self.subjects[self.case]).size


@dataclass(frozen=True)
class Plan:
    """All the comparisons of a study.

    Attributes
    ----------
    outcome : {"groups", "continuous"}
    control : label or None
    cases : list of labels
    labels : Series
        Each sample's group, or its half of a continuous outcome.
    contrasts : list of Contrast
    """

    outcome: str
    control: Any
    cases: list[Any]
    labels: pd.Series
    contrasts: list[Contrast]

    @property
    def groups(self) -> list[Any]:
        """The labels that are compared, starting with the control."""
        return list(HALVES) if self.outcome == "continuous" else [self.control, *self.cases]

    @property
    def rows(self) -> np.ndarray:
        """The positions of the samples that are in any contrast."""
        return np.flatnonzero(self.labels.isin(self.groups))

    @property
    def controls(self) -> np.ndarray:
        return self.labels.isin(self.groups[:1]).to_numpy()


def make_plan(y: pd.Series, outcome: str, control: Any, case: Any, covariates: Any, subjects: Any) -> Plan:
    """Covariates and subjects are aligned with ``y``, or None."""
    y = one_column(y, "The outcome")
    if is_continuous(y, outcome, control, case):
        return Plan("continuous", None, [], halves(y), [continuous_contrast(y, covariates, subjects)])
    control, cases = choose_groups(y, control, case)
    return Plan(
        "groups", control, cases, y, [group_contrast(y, c, control, covariates, subjects) for c in cases]
    )


def halves(outcome: pd.Series) -> pd.Series:
    """Whether each value is "low" or "high", against the mean."""
    values = outcome.to_numpy(dtype=float)
    return pd.Series(np.where(values > values.mean(), HALVES[1], HALVES[0]), outcome.index, name=outcome.name)


def group_contrast(groups: pd.Series, case: Any, control: Any, covariates: Any, subjects: Any) -> Contrast:
    """One group against the control. Covariates and subjects are aligned with ``groups``, or None."""
    rows = np.flatnonzero(groups.isin([case, control]))
    side = groups.isin([case]).to_numpy(dtype=float)[rows]
    return _contrast(contrast_name(case, control), rows, side, 1.0, covariates, subjects)


def continuous_contrast(outcome: pd.Series, covariates: Any, subjects: Any) -> Contrast:
    """All samples along a quantity, under the name of its Series."""
    values = outcome.to_numpy(dtype=float)
    step = 2 * values.std()
    name = "outcome" if outcome.name is None else str(outcome.name)
    return _contrast(
        name, np.arange(values.size), (values - values.mean()) / step + 0.5, step, covariates, subjects
    )


def _contrast(
    name: str, rows: np.ndarray, side: np.ndarray, step: float, covariates: Any, subjects: Any
) -> Contrast:
    numbers = np.arange(rows.size)
    if subjects is not None:
        numbers = pd.factorize(one_column(subjects.iloc[rows], "The subject"))[0]
    table = pd.DataFrame(index=rows) if covariates is None else pd.DataFrame(covariates).iloc[rows]
    return Contrast(name, rows, side, step, encode_covariates(table, side, name), numbers)


def encode_covariates(covariates: pd.DataFrame, side: np.ndarray, contrast: str) -> np.ndarray:
    """An orthogonal basis of the covariates, with a column for each quantity and each category."""
    blocks = [np.empty((side.size, 0))]
    basis = blocks[0]
    for name, column in covariates.items():
        values = one_column(column, f"The covariate {name!r}")
        values = values.infer_objects()
        numeric = pd.api.types.is_numeric_dtype(values)
        if not numeric:
            _refuse_stray_words(values.astype(str), name)
        # Batches are often numbered, and as categories a few doses or stages lose nothing.
        coded = (
            numeric
            and values.nunique() <= min(_MOST_CODES, side.size / 5)
            and not (values.astype(float) % 1).any()
        )
        if coded or not numeric:
            if values.nunique() > side.size / 2:
                raise DesignError(
                    f"The covariate {name!r} is not numeric, and has {values.nunique()} categories for "
                    f"{side.size} samples ({listing(values.unique())}). Convert it to numbers if it is a "
                    "quantity.",
                    Remedy("If it names people, give it as {}.", "subjects"),
                )
            values = pd.get_dummies(values.astype(str))
        block = values.to_numpy(dtype=float).reshape(side.size, -1)
        block = block[:, np.ptp(block, axis=0) > 0]
        blocks.append((block - block.mean(axis=0)) / block.std(axis=0))
        left, singular, _ = np.linalg.svd(np.hstack(blocks), full_matrices=False)
        basis = left[:, singular > 1e-7 * np.sqrt(side.size)]
        if np.sum((basis.T @ side) ** 2) > (1 - 1e-6) * side.var() * side.size:
            raise DesignError(
                f"The covariate {name!r}, alone or with those before it, is completely confounded with the "
                f"outcome in {contrast!r}, so no method can tell their effects apart. Drop it only if you "
                "trust that it has no effect."
            )
    return basis * np.sqrt(side.size)


def _refuse_stray_words(values: pd.Series, name: Any) -> None:
    words = pd.to_numeric(values, errors="coerce").isna()
    if 0 < words.mean() < 0.5 and values[~words].nunique() > 2:
        raise DesignError(
            f"The covariate {name!r} holds numbers, but also {listing(values[words].unique())}. Replace "
            "these with numbers, or drop those samples. If its values are categories, give them all names."
        )

"""Who is compared with whom: groups, contrasts, covariates and subjects."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import as_names, listing

_CONTROL_WORDS = {
    *("control", "controls", "ctrl", "ctl", "healthy", "hc", "normal", "untreated", "unstimulated"),
    *("placebo", "vehicle", "mock", "baseline", "wt", "wildtype", "wild type", "stable", "false"),
}
_MOST_GROUPS, _MOST_CODES = 50, 12


def choose_groups(groups: Any, control: Any = None, case: Any = None) -> tuple[Any, list[Any]]:
    """The control label and the case labels, from one label a sample (a Series).

    Without ``control``, it is the first category of an ordered categorical, the lowest number (False before
    True), or the one label such as "control" or "healthy"; failing those, the first in the alphabet, with a
    warning. Without ``case``, every other group is a case.
    """
    groups = one_column(groups, "y")
    levels = list(groups.drop_duplicates().sort_values(key=None if _has_order(groups) else as_names))
    if len(levels) < 2:
        raise ValueError(f"y holds only one class, {listing(levels)}, but two groups or more are compared.")
    if len(levels) > _MOST_GROUPS or any(isinstance(level, float) and level % 1 for level in levels):
        raise ValueError(f"y looks continuous ({listing(levels)}), but it must name each sample's group.")
    cases = None if case is None else [_find(c, levels, "case") for c in np.ravel(np.array(case, object))]
    if control is None:
        control = _usual_control([level for level in levels if level not in (cases or [])], groups)
    control = _find(control, levels, "control")
    if cases is not None and (not cases or control in cases):
        raise ValueError(f"case must name groups other than the control, {control!r}.")
    return control, list(dict.fromkeys(cases or [level for level in levels if level != control]))


def contrast_name(case: Any, control: Any) -> str:
    """The name of the comparison whose effects are case minus control."""
    return " vs ".join(as_names([case, control]))


def one_column(values: Any, what: str) -> pd.Series:
    """Aligned labels as a Series without gaps."""
    if isinstance(values, pd.DataFrame):
        if values.shape[1] != 1:
            raise ValueError(f"{what} must hold one label for each sample, not {values.shape[1]} columns.")
        values = values.iloc[:, 0]
    if (gaps := values.isna() | values.isin([np.inf, -np.inf])).any():
        raise ValueError(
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
    raise ValueError(f"{what}={label!r} is not among the groups in y, which are {listing(levels)}.")


def _usual_control(levels: list[Any], groups: pd.Series) -> Any:
    if not levels:
        raise ValueError("case names every group, which leaves none as the control.")
    if len(levels) == 1 or _has_order(groups):
        return levels[0]
    if len(named := [level for level in levels if str(level).strip().lower() in _CONTROL_WORDS]) == 1:
        return named[0]
    warnings.warn(
        f"No control group was named, so effects are measured from {levels[0]!r}, the first of "
        f"{listing(levels)}. Choose with control=.",
        stacklevel=4,
    )
    return levels[0]


@dataclass(frozen=True)
class Contrast:
    """The samples of one comparison.

    Attributes
    ----------
    name : str
    rows : ndarray of shape (n,)
        Their positions in the cohort.
    case : ndarray of bool, of shape (n,)
    covariates : ndarray of shape (n, n_columns)
        Centred, of unit variance and of full rank.
    subjects : ndarray of shape (n,)
        Numbered from 0.
    """

    name: str
    rows: np.ndarray
    case: np.ndarray
    covariates: np.ndarray
    subjects: np.ndarray

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of subjects among the controls and among the cases."""
        return np.unique(self.subjects[~self.case]).size, np.unique(self.subjects[self.case]).size


def make_contrast(groups: pd.Series, case: Any, control: Any, covariates: Any, subjects: Any) -> Contrast:
    """One group against the control. Covariates and subjects are aligned with ``groups``, or None."""
    rows = np.flatnonzero(groups.isin([case, control]))
    name, is_case = contrast_name(case, control), groups.isin([case]).to_numpy()[rows]
    numbers = np.arange(rows.size)
    if subjects is not None:
        numbers = pd.factorize(one_column(subjects.iloc[rows], "subjects"))[0]
    table = pd.DataFrame(index=rows) if covariates is None else pd.DataFrame(covariates).iloc[rows]
    return Contrast(name, rows, is_case, _encode(table, is_case, name), numbers)


def _encode(covariates: pd.DataFrame, case: np.ndarray, contrast: str) -> np.ndarray:
    """An orthogonal basis of the covariates, with a column for each quantity and each category."""
    blocks = [np.empty((case.size, 0))]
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
            and values.nunique() <= min(_MOST_CODES, case.size / 5)
            and not (values.astype(float) % 1).any()
        )
        if coded or not numeric:
            if values.nunique() > case.size / 2:
                raise ValueError(
                    f"The covariate {name!r} is not numeric, and has {values.nunique()} categories for "
                    f"{case.size} samples ({listing(values.unique())}). Convert it to numbers if it is a "
                    "quantity, or pass it as subjects= if it names people."
                )
            values = pd.get_dummies(values.astype(str))
        block = values.to_numpy(dtype=float).reshape(case.size, -1)
        block = block[:, np.ptp(block, axis=0) > 0]
        blocks.append((block - block.mean(axis=0)) / block.std(axis=0))
        left, singular, _ = np.linalg.svd(np.hstack(blocks), full_matrices=False)
        basis = left[:, singular > 1e-7 * np.sqrt(case.size)]
        if np.sum((basis.T @ case) ** 2) > (1 - 1e-6) * case.var() * case.size:
            raise ValueError(
                f"The covariate {name!r}, alone or with those before it, is completely confounded with the "
                f"groups in {contrast!r}, so no method can tell their effects apart. Drop it only if you "
                "trust that it has no effect."
            )
    return basis * np.sqrt(case.size)


def _refuse_stray_words(values: pd.Series, name: Any) -> None:
    words = pd.to_numeric(values, errors="coerce").isna()
    if 0 < words.mean() < 0.5 and values[~words].nunique() > 2:
        raise ValueError(
            f"The covariate {name!r} holds numbers, but also {listing(values[words].unique())}. Replace "
            "these with numbers, or drop those samples. If its values are categories, give them all names."
        )

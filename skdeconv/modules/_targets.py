"""Which cell type each module is judged for."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.exceptions import DataWarning, InputError, Remedy
from skdeconv.modules._cell_types import States
from skdeconv.modules._mdi import Dataset, TargetContrast, average

_USE_STATES = Remedy("Say which labels count as a target with {}.", "states")


def contrast_each(studies: dict[str, Dataset], targets: Any, states: States) -> dict[str, TargetContrast]:
    """Each module's target against the other labels, in each study."""
    codes, types = pd.factorize(np.asarray(targets, dtype=object))
    contrasts = {}
    for name, study in studies.items():
        is_target = np.column_stack([study.labels.isin(states.get(kind, [kind])) for kind in types])
        contrasts[name] = TargetContrast(study, is_target[:, codes])
    return contrasts


def best_targets(studies: dict[str, Dataset], states: States) -> np.ndarray:
    """For each module the type with the highest MaxDiff, or "" if it has none."""
    # Only a type that is highest in some study can have an average MaxDiff above 0.
    grouped = [label for labels in states.values() for label in labels]
    tops = [study.labels[np.nan_to_num(study.means, nan=-1).argmax(axis=0)] for study in studies.values()]
    candidates = [top.where(~top.isin(grouped), "") for top in tops]
    candidates += [[name] * len(tops[0]) for name in states]
    max_diffs = []
    for targets in candidates:
        contrasts = list(contrast_each(studies, targets, states).values())
        max_diffs.append(average(contrasts, [contrast.max_diff for contrast in contrasts]))
    best = np.nan_to_num(max_diffs, nan=-np.inf).argmax(axis=0)
    names = np.array(candidates, dtype=object)[best, np.arange(len(best))]
    return np.where(np.isnan(max_diffs).all(axis=0), "", names)


def given_targets(targets: Any, modules: pd.Index) -> pd.Series:
    """The target of each module, or "", followed by those of any modules that have no scores."""
    if isinstance(targets, str):
        return pd.Series(targets.strip(), modules)
    if not isinstance(targets, Mapping | pd.Series):
        raise TypeError(
            f"targets must be a dict or Series from module to cell type, or one type, not {type(targets)}."
        )
    if isinstance(targets, pd.Series) and not targets.index.is_unique:
        distinct = targets.groupby(level=0, sort=False).unique()
        targets = distinct.map(lambda types: types[0] if len(types) == 1 else list(types))
    given = dict(zip(as_names(targets.keys()), (target for _, target in targets.items()), strict=True))
    several = [name for name, target in given.items() if pd.api.types.is_list_like(target)]
    if several:
        raise InputError(
            f"The targets give several cell types for {listing(several)}. Give each module one.", _USE_STATES
        )
    names = as_names(modules)
    if not names.isin(list(given)).any():
        raise InputError(
            f"The targets name the modules {listing(given, 3)}, but those scored are {listing(names, 3)}.",
            Remedy("X must be scores from ModuleScorer, which names them for a DataFrame or AnnData."),
        )
    unscored = [name for name in given if name not in names]
    index = pd.Index([*modules, *unscored], name="module")
    return pd.Series(as_names(given.get(name) for name in [*names, *unscored]), index)


def check_targets(
    contrasts: list[TargetContrast], targets: pd.Series, labels: list[str], states: States
) -> None:
    """Warn of targets that no dataset has, and refuse to go on if no module can be judged."""
    absent = [name for name in targets.unique() if name and not set(states.get(name, [name])) & set(labels)]
    cause = f"No dataset has the target cell types {listing(absent)}; the labels are {listing(labels, 10)}."
    if any(contrast.usable.any() for contrast in contrasts):
        if absent:
            warnings.warn(DataWarning(f"{cause} Their modules are excluded.", _USE_STATES), stacklevel=3)
    elif absent:
        raise InputError(cause, _USE_STATES)
    else:
        raise InputError(
            "MDI needs a dataset with scores above 0 for a target, and another cell type: not one class."
        )

"""Errors and warnings as the command line words them: a remedy names a flag, or is left out."""

import math
import shlex
import warnings
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from skdeconv.cli._parser import flag_of
from skdeconv.exceptions import DataWarning, InputError, Remedy

# Python parameters, and the flags that set them wherever a command has that flag. The options for reading
# are not here, since they apply to one file each: see ``about``.
_SAME_NAME = (
    *("alternative", "basis", "case", "compartments", "control", "covariates", "design", "fdr", "merge"),
    *("method", "min_genes", "outcome", "share", "states", "subjects", "targets", "term"),
)
_FLAGS = {name: flag_of(name) for name in _SAME_NAME} | {
    "donors": "--donor",
    "mrna_per_cell": "--rna-per-cell",
    "n_permutations": "--permutations",
    "parents": "--lineage",
    "proportions": "--fractions",
}
# Flags that take no value: the parameter, and the one value that the flag gives it.
_SWITCHES = {
    "check_scale": ("--no-check-scale", False),
    "on_unexplained": ("--keep-unexplained", "warn"),
    "unexplained": ("--unexplained-share", True),
}


def worded(problem: Exception, options: Namespace) -> str:
    """The text of an error or a warning, for the command that ``options`` belong to."""
    if isinstance(problem, InputError | DataWarning):
        return problem.message(partial(_spelled, options))
    return str(problem)


@contextmanager
def about(path: Path, flags: Mapping[str, str] | None = None) -> Iterator[None]:
    """Name the file in an error about its content. ``flags`` are those that set its reader's parameters."""

    def flagged(remedies: tuple[Remedy, ...]) -> list[Remedy]:
        return [replace(each, option=(flags or {}).get(each.option or "", each.option)) for each in remedies]

    def named(cause: str) -> str:
        return cause if str(path) in cause else f"{path}: {cause}"

    try:
        with warnings.catch_warnings(record=True) as caught:
            yield
    except InputError as error:
        raise type(error)(named(error.cause), *flagged(error.remedies)) from error
    except ValueError as error:
        raise InputError(named(str(error))) from error
    for warning in (each.message for each in caught):
        if isinstance(warning, DataWarning):
            warning = type(warning)(named(warning.cause), *flagged(warning.remedies))
        warnings.warn(warning, stacklevel=1)


def _spelled(options: Namespace, remedy: Remedy) -> str | None:
    if remedy.option is None:
        return None
    if remedy.option in _SWITCHES:
        flag, value = _SWITCHES[remedy.option]
        offered = _has_flag(options, flag) and remedy.value in (None, value)
        return remedy.spelled(flag) if offered else None
    if remedy.option.startswith("--"):
        return remedy.spelled(_typed(remedy.option, remedy.value))
    flag = _FLAGS.get(remedy.option, "")
    return remedy.spelled(_typed(flag, remedy.value)) if _has_flag(options, flag) else None


def _has_flag(options: Namespace, flag: str) -> bool:
    return hasattr(options, flag.removeprefix("--").removeprefix("no-").replace("-", "_"))


def _typed(flag: str, value: Any) -> str:
    """A flag and its value, as they are typed in a shell."""
    if value is None or value is ...:
        return flag
    if isinstance(value, Mapping) and flag == "--control":
        return " ".join(_typed(flag, f"{column}={group}") for column, group in value.items())
    if isinstance(value, Mapping):
        return " ".join(_typed(flag, [name, *_listed(members)]) for name, members in value.items())
    words = [shlex.quote("e" if each == math.e else str(each)) for each in _listed(value)]
    if len(words) == 1 and str(_listed(value)[0]).startswith("-"):  # or it would be taken for a flag
        return f"{flag}={words[0]}"
    return " ".join([flag, *words])


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]

"""The errors and warnings that skdeconv raises.

Each holds its cause as text and its remedies as data, so that Python and the command line can each spell a
remedy in their own way.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

__all__ = [
    "BasisFileError",
    "DataWarning",
    "DesignError",
    "FileFormatError",
    "GeneError",
    "InputError",
    "MissingTypeWarning",
    "Remedy",
    "ScaleError",
    "UnexplainedWarning",
]


@dataclass(frozen=True)
class Remedy:
    """One thing that the user can do about an error or a warning.

    Parameters
    ----------
    advice : str
        A whole sentence, with ``{}`` where the option goes.
    option : str, optional
        The Python parameter that the advice is about. Without one, the advice holds for Python alone.
    value : object, optional
        The value to give that parameter, if one is known.

    Examples
    --------
    >>> str(Remedy("Read it with {}.", "log_base", 2))
    'Read it with log_base=2.'
    """

    advice: str
    option: str | None = None
    value: Any = None

    def spelled(self, option: str) -> str:
        """The advice as some interface words it.

        Parameters
        ----------
        option : str
            The words that take the place of the parameter, such as ``"--log-base 2"``.

        Returns
        -------
        str
        """
        return self.advice.replace("{}", option)

    def __str__(self) -> str:
        if self.value is None:
            return self.spelled(f"{self.option}=...")
        is_e = isinstance(self.value, float) and self.value == math.e
        return self.spelled(f"{self.option}={'numpy.e' if is_e else repr(self.value)}")


class _Advice(Exception):
    """A cause, in words that hold for any interface, and the remedies that name an option."""

    def __init__(self, cause: str, *remedies: Remedy) -> None:
        super().__init__(cause, *remedies)
        self.cause, self.remedies = cause, remedies

    def message(self, spell: Callable[[Remedy], str | None] = str) -> str:
        """The cause, and then each remedy.

        Parameters
        ----------
        spell : callable, default=str
            Words a remedy, or returns None to leave it out.

        Returns
        -------
        str
        """
        return " ".join([self.cause, *filter(None, map(spell, self.remedies))])

    def __str__(self) -> str:
        return self.message()


class InputError(_Advice, ValueError):
    """Input that cannot be used as it is. The other errors are kinds of this one."""


class ScaleError(InputError):
    """Expression that is not on the linear scale."""


class GeneError(InputError):
    """Genes that cannot be matched, or too few of those that are needed."""


class FileFormatError(InputError):
    """A file that cannot be read without guessing."""


class BasisFileError(FileFormatError):
    """A basis file that is damaged, or that a newer version wrote."""


class DesignError(InputError):
    """Groups, covariates or fractions with which the comparison cannot be made."""


class DataWarning(_Advice, UserWarning):
    """Something in the data that bears on the result. The other warnings are kinds of this one."""


class UnexplainedWarning(DataWarning):
    """Samples that are not a mixture of the basis's cell types."""


class MissingTypeWarning(DataWarning):
    """Samples that hold much of a cell type that the basis lacks."""

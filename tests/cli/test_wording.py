import io
import math
import shlex
import warnings
from pathlib import Path

import pytest

from skdeconv._progress import tracked
from skdeconv.cli import _console
from skdeconv.cli._parser import make_parser
from skdeconv.cli._wording import about, worded
from skdeconv.exceptions import DataWarning, InputError, Remedy, ScaleError

RUN = make_parser().parse_args(["run", "bulk.csv"])


@pytest.mark.parametrize(
    ("option", "value"),
    [("term", "-ve"), ("case", ["very ill", "it's"]), ("merge", {"T": ["CD4 T", "x"], "M": ["a", "b"]})],
)
def test_a_remedy_typed_into_a_shell_gives_the_value(option, value):
    typed = worded(InputError("", Remedy("{}", option, value)), RUN)
    assert getattr(make_parser().parse_args(["run", "bulk.csv", *shlex.split(typed)]), option) == value


def test_remedies_without_a_flag_in_this_command_are_left_out():
    error = ScaleError(
        "Cause.",
        Remedy("Transpose it with .T."),
        Remedy("Lower {}.", "min_genes"),
        Remedy("Read it with {}.", "log_base", math.e),
        Remedy("Pass {}.", "check_scale", False),
    )
    assert "log_base=numpy.e. Pass check_scale=False." in str(error)
    assert worded(error, RUN) == "Cause. Pass --no-check-scale."
    with pytest.raises(ScaleError) as raised, about(Path("a.csv"), {"log_base": "--signature-log-base"}):
        raise error
    expected = "a.csv: Cause. Read it with --signature-log-base e. Pass --no-check-scale."
    assert worded(raised.value, RUN) == expected


def test_a_warning_gets_its_files_flag_and_names_no_folder(capsys):
    options = make_parser().parse_args(["run", "private/bulk.csv"])
    with _console.collected_warnings(options) as messages, about(options.bulk, {"sheet": "--sheet"}):
        warnings.warn(DataWarning("Cause.", Remedy("Pass {}.", "sheet", "a b")), stacklevel=1)
    assert messages == ["bulk.csv: Cause. Pass --sheet 'a b'."]


@pytest.mark.parametrize("on_terminal", [True, False])
def test_a_loop_shows_a_bar_on_a_terminal_alone(monkeypatch, on_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: on_terminal
    monkeypatch.setattr("sys.stdout", screen)
    monkeypatch.setattr(_console, "_SECONDS_BEFORE_A_BAR", 0)
    with _console.step("Counting"):
        assert list(tracked(iter("abc"), 3, "letters")) == ["a", "b", "c"]
    assert ("of 3 letters" in screen.getvalue()) == on_terminal

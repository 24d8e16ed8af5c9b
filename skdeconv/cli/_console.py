"""Progress, findings and warnings on the terminal."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from skdeconv._progress import watched_by
from skdeconv.cli._parser import input_paths
from skdeconv.cli._wording import worded

_SECONDS_BEFORE_A_BAR = 0.5
_BAR = "  {percentage:3.0f}%|{bar:30}| {n_fmt} of {total_fmt} {desc}, {remaining} left"


@contextmanager
def step(title: str) -> Iterator[None]:
    """Announce some work. On a terminal, each of its long loops shows a bar."""
    print(f"{title} ...", flush=True)
    with watched_by(_with_bar):
        yield


def _with_bar(items: Iterable[Any], total: int, what: str) -> Iterable[Any]:
    if total < 2:
        return items
    # disable=None leaves the bar out of log files.
    return tqdm(
        items,
        what,
        total,
        file=sys.stdout,
        disable=None,
        leave=False,
        delay=_SECONDS_BEFORE_A_BAR,
        bar_format=_BAR,
    )


def conclude(findings: Iterable[str], options: Namespace) -> None:
    print("", *(f"- {finding}" for finding in findings), "", sep="\n")
    print(f"Open {options.out / 'report.html'}")


@contextmanager
def collected_warnings(options: Namespace) -> Iterator[list[str]]:
    """Gather each warning meant for users once, for the report, and print them if all goes well."""
    messages: list[str] = []
    paths = sorted(input_paths(options), key=lambda path: len(str(path)), reverse=True)

    def keep(warning: Warning, category: type[Warning], *where: object, **more: object) -> None:
        text = worded(warning, options)
        for path in paths:  # reports are passed on, so they name no folders
            text = text.replace(str(path), path.name or str(path))
        if issubclass(category, UserWarning) and text not in messages:
            messages.append(text)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the tables have the names in full
        warnings.showwarning = keep  # type: ignore[assignment]
        yield messages
    for message in messages:
        print(f"skdeconv: warning: {message}", file=sys.stderr)

"""Progress and warnings on the terminal."""

import sys
import threading
import time
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skdeconv.cli._parser import input_paths
from skdeconv.cli._wording import as_flags

_SECONDS_BETWEEN_SIGNS = 10


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Name the file in an error about its content."""
    try:
        yield
    except ValueError as error:
        if str(path) in str(error):
            raise
        raise ValueError(f"{path}: {error}") from error


@contextmanager
def step(title: str) -> Iterator[None]:
    """Announce some work, and show signs of life while it lasts."""
    print(f"{title} ...", flush=True)
    start, done = time.monotonic(), threading.Event()

    def tick() -> None:
        while not done.wait(_SECONDS_BETWEEN_SIGNS):
            print(f"  still working, {time.monotonic() - start:.0f} s", flush=True)

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def collected_warnings(options: Namespace) -> Iterator[list[str]]:
    """Gather each warning meant for users once, for the report, and print them if all goes well."""
    messages: list[str] = []

    def keep(message: Warning | str, category: type[Warning], *where: object, **more: object) -> None:
        text = as_flags(str(message), options)
        for path in input_paths(options):  # reports are passed on, so they name no folders
            text = text.replace(str(path), path.name)
        if issubclass(category, UserWarning) and text not in messages:
            messages.append(text)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the tables have the names in full
        warnings.showwarning = keep  # type: ignore[assignment]
        yield messages
    for message in messages:
        print(f"skdeconv: warning: {message}", file=sys.stderr)

"""Progress, warnings and errors, in the words of the command line."""

import re
import sys
import threading
import time
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skdeconv.cli._parser import input_paths

_SECONDS_BETWEEN_SIGNS = 10
_OPTION = re.compile(
    r"\b(log_base|log_offset|genes_in|gene_column|columns|sheet|layer|decimal|encoding|control|case|subjects"
    r"|method|min_genes)=(?:\[([^]]*)\])?"
)
_PHRASES = {
    r"Convert it with \S+unlog\(X, base=2\), or read it with": "Pass",
    r"with \S+unlog\(X, base=2\)": "with log_base=2",
    r"check_scale=False": "--no-check-scale",
    r"skdeconv\.preprocessing\.collapse_probes": "--probes",
    r"Transpose it with \.T": "Say where they are in the file with --genes-in",
    r" See coverage_\.": "",
    r"diagnose\(X\) gives the figures.*": "The table of fit quality gives the figures.",
}


def as_flags(message: str) -> str:
    """A library's message, with the remedies that it names in Python spelled as options."""
    for phrase, wording in _PHRASES.items():
        message = re.sub(phrase, wording, message)
    message = _OPTION.sub(lambda found: f"--{found[1].replace('_', '-')} {found[2] or ''}", message)
    return re.sub(r"(--[a-z-]+) (?=[ .,](?:\s|$)| )", r"\1", message)


@contextmanager
def about(path: Path, log_flag: str = "--log-base") -> Iterator[None]:
    """Name the file in an error about its content, and the option that gives its log base."""
    try:
        yield
    except ValueError as error:
        message = as_flags(str(error)).replace("--log-base", log_flag)
        raise ValueError(message if str(path) in message else f"{path}: {message}") from error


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
        text = as_flags(str(message))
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

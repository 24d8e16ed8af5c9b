"""The ``skdeconv`` command."""

import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from skdeconv.cli._parser import make_parser
from skdeconv.cli._wording import as_flags

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A failure is one message on standard error."""
    options = make_parser().parse_args(arguments)
    if isinstance(sys.stdout, TextIOWrapper):  # a log file on Windows has no Greek for gamma-delta T cells
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too cleans up
    try:
        # Imported late, so that --help does not wait for matplotlib.
        import_module(f"skdeconv.cli._{options.command.replace('-', '_')}").main(options)
    except KeyboardInterrupt:
        print("skdeconv: interrupted. Earlier results are as they were.", file=sys.stderr)
        return 130
    except Exception as error:
        if options.traceback:
            raise
        print(f"skdeconv: error: {as_flags(_message(error), options)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. An h5ad or zarr file is read in blocks, and needs less."
    if isinstance(error, ValueError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}. Run again with --traceback to see where this happened."

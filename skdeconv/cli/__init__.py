"""The ``skdeconv`` command."""

import errno
import gc
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from skdeconv.cli._parser import make_parser
from skdeconv.cli._wording import worded

__all__ = ["main"]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the words after ``skdeconv``, and return the exit status. A failure is one line on stderr."""
    options = make_parser().parse_args(arguments)
    if isinstance(sys.stdout, TextIOWrapper):  # a log file on Windows has no Greek for gamma-delta T cells
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too cleans up
    try:
        if arguments is None:  # the process is ours, and the libraries' objects are no garbage
            gc.disable()
        # Imported late, so that --help does not wait for the numerical libraries.
        command = import_module(f"skdeconv.cli._{options.command.replace('-', '_')}")
        if arguments is None:
            gc.freeze()
            gc.enable()
        command.main(options)
    except KeyboardInterrupt:
        print("skdeconv: interrupted. Earlier results are as they were.", file=sys.stderr)
        return 130
    except Exception as error:
        if options.traceback:
            raise
        print(f"skdeconv: error: {_message(error, options)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _message(error: Exception, options: Namespace) -> str:
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return (
            "There is no room to write: the disk is full, or your quota is used up. Earlier results are as "
            "they were. Free some space, or choose an --out on another disk."
        )
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. An h5ad or zarr file is read in blocks, and needs less."
    if isinstance(error, ValueError | OSError):
        return worded(error, options)
    return f"{type(error).__name__}: {error}. Run again with --traceback to see where this happened."

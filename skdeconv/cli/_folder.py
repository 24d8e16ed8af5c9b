"""Put results into a folder, all of them or none, and lose nothing of the user's."""

import itertools
import os
import shutil
import signal
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from skdeconv._expression import listing
from skdeconv.cli._parser import input_paths
from skdeconv.cli._record import (
    ALWAYS_WRITTEN,
    RECORD,
    is_result_name,
    may_be_edited,
    recorded_files,
    was_edited,
    write_record,
)
from skdeconv.exceptions import DataWarning, InputError

# A run writes into a hidden folder, its stage. There it holds a lock for as long as it lives, and sets
# the earlier results aside while its own move out.
_STAGE, _LOCK, _ASIDE = ".incomplete-", "lock", "earlier"


def check_folder(options: Namespace, names: Iterable[str]) -> None:
    """Refuse, before any work is done, a folder in which the files ``names`` cannot safely be written."""
    out = options.out
    check_writable(out)
    if out.resolve() in {path.resolve() for path in input_paths(options)}:
        raise InputError(f"{out} is also an input, and results would be read as data. Choose another --out.")
    _clear_dead_stages(out)
    _files_to_replace(options, [*ALWAYS_WRITTEN, *names])


def check_writable(folder: Path) -> None:
    """Refuse a folder that can neither be written to nor made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not a folder that can be written to. Choose another --out.")


@contextmanager
def staged(options: Namespace) -> Iterator[Path]:
    """A folder to write into, whose files replace the earlier results only once all are complete."""
    out = options.out
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    stage = Path(mkdtemp(prefix=_STAGE, dir=out))
    try:
        with FileLock(stage / _LOCK):
            yield stage
            names = sorted(path.name for path in stage.iterdir() if path.name != _LOCK)
            write_record(stage, names, options)
            _move_out(stage, [*names, RECORD], options)
    finally:
        with _deaf_to_interrupts():
            _discard(stage, out)
            if is_new and not any(out.iterdir()):
                out.rmdir()


def _files_to_replace(options: Namespace, names: list[str]) -> dict[str, str | None]:
    """The last run's files, with their checksums. Whatever else is in the folder belongs to the user."""
    out = options.out
    earlier = {name: digest for name, digest in recorded_files(out).items() if os.path.lexists(out / name)}
    strangers = [name for name in names if name not in earlier and os.path.lexists(out / name)]
    if strangers:
        raise InputError(
            f"The results would replace your {listing(strangers)} in {out}, which no earlier run recorded as "
            "its own. Choose another --out."
        )
    inputs = {path.resolve() for path in input_paths(options)}
    precious = [name for name in earlier if (out / name).is_dir() or (out / name).resolve() in inputs]
    if precious:
        raise InputError(
            f"The results would replace your {listing(precious)} in {out}. Choose another --out."
        )
    if earlier and not options.overwrite:
        raise InputError(
            f"{out} already holds {listing(earlier, 3)}. Choose another --out, or pass --overwrite."
        )
    return earlier


def _move_out(stage: Path, names: list[str], options: Namespace) -> None:
    """Swap the earlier results for the stage's. The last of ``names`` is the record, which ends the swap."""
    out = options.out
    earlier = _files_to_replace(options, names)  # again, since the folder may have changed during the run
    copies = [_keep_copy(out / name) for name in may_be_edited(out, earlier)]
    if copies:
        cause = f"Results that may have been edited since the last run are kept as {listing(copies)}."
        warnings.warn(DataWarning(cause), stacklevel=1)
    with _deaf_to_interrupts():
        (stage / _ASIDE).mkdir()
        for name in earlier:
            (out / name).replace(stage / _ASIDE / name)
        for name in names:
            (stage / name).replace(out / name)


def _keep_copy(path: Path) -> str:
    copies = (path.with_stem(f"{path.stem}.edited-{number}") for number in itertools.count(1))
    copy = next(copy for copy in copies if not os.path.lexists(copy))
    shutil.copy2(path, copy, follow_symlinks=False)
    return copy.name


def _discard(stage: Path, out: Path) -> None:
    """Remove a stage. If its swap stopped half way, first bring back the earlier results."""
    if (stage / RECORD).exists() and (stage / _ASIDE).exists():
        for name, checksum in recorded_files(stage).items():
            if not (stage / name).exists() and not was_edited(out / name, checksum):
                (out / name).unlink(missing_ok=True)
        for path in (stage / _ASIDE).iterdir():
            if not os.path.lexists(out / path.name):
                path.replace(out / path.name)
    shutil.rmtree(stage)


def _clear_dead_stages(out: Path) -> None:
    """Discard what killed runs left behind. The system has freed their locks."""
    for stage in filter(_is_stage, out.glob(f"{_STAGE}*")):
        with suppress(Timeout, PermissionError):  # a run that is still alive, or another user's
            with FileLock(stage / _LOCK, blocking=False):
                pass
            _discard(stage, out)


def _is_stage(path: Path) -> bool:
    if path.is_symlink() or not path.is_dir() or not os.access(path, os.R_OK):
        return False
    return all(entry.name in (_LOCK, _ASIDE) or is_result_name(entry.name) for entry in path.iterdir())


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)

"""Put results into a folder, all of them or none."""

import json
import os
import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from skdeconv._expression import listing
from skdeconv.cli._parser import input_paths
from skdeconv.report import versions

_RECORD = "run.json"
_TABLES = ("fractions", "intervals", "fit", "basis", "composition", "cell_types", "genes", "enrichment")
_TABLES_OF_OTHERS = ("recovery", "true_fractions", "true_genes", "ranking", "per_dataset", "jaccard")
_RESULTS = {
    *(_RECORD, "report.html", "results.xlsx", "results.h5ad"),
    *(f"{name}.tsv" for name in _TABLES + _TABLES_OF_OTHERS),
}


def check_folder(options: Namespace) -> None:
    """Refuse, before any work is done, a folder that cannot be used or whose results would be lost."""
    out = options.out
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"{nearest} is not a folder that can be written to. Choose another --out.")
    _refuse_to_lose(options, _earlier(out))


@contextmanager
def staged(options: Namespace) -> Iterator[Path]:
    """A folder to write into, whose files replace the earlier results only once all are complete."""
    out = options.out
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".incomplete-", dir=out) as name:
        yield (stage := Path(name))
        new = sorted(path.name for path in stage.iterdir())
        given = {key: value for key, value in vars(options).items() if value not in (None, [], {})}
        record = {"options": given, "versions": versions(), "files": [*new, _RECORD]}
        (stage / _RECORD).write_text(json.dumps(record, indent=2, default=str), encoding="utf-8")
        old = sorted({*_earlier(out), *(name for name in [*new, _RECORD] if os.path.lexists(out / name))})
        _refuse_to_lose(options, old)
        (aside := stage / "earlier").mkdir()
        moves = [(out / name, aside / name) for name in old]
        _move_all(moves + [(stage / name, out / name) for name in [*new, _RECORD]])


def _earlier(out: Path) -> list[str]:
    """The files of the last run into this folder. Whatever else is there belongs to the user."""
    try:
        names = [_RECORD, *json.loads((out / _RECORD).read_text(encoding="utf-8"))["files"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return sorted(name for name in _RESULTS.intersection(names) if (out / name).exists())


def _refuse_to_lose(options: Namespace, names: list[str]) -> None:
    inputs = {path.resolve() for path in input_paths(options)}
    paths = [options.out / name for name in names]
    if precious := [path for path in paths if path.is_dir() or path.resolve() in inputs]:
        raise ValueError(f"The results would replace your {listing(precious)}. Choose another --out.")
    if names and not options.overwrite:
        raise ValueError(
            f"{options.out} already holds {listing(names, 3)}. Choose another --out, or pass --overwrite."
        )


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Deaf to interrupts, and undone on failure, as when Windows has a workbook open."""
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((source, target))
    except OSError:
        for source, target in reversed(done):
            target.replace(source)
        raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)

"""run.json: what a run was asked to do, and which files of the folder are its own."""

import hashlib
import json
import re
from argparse import Namespace
from pathlib import Path

from skdeconv.exceptions import InputError
from skdeconv.report import versions

RECORD = "run.json"
# Version 1 has no "format" and no checksums. Version 2 adds them, basis.h5ad and verdicts.tsv, and
# version 3 trends.tsv and a table of each cell type's expression.
FORMAT = 3
_FIELDS = {"format", "options", "versions", "files", "sha256"}

# What each part of an analysis writes, so that a folder can be checked before the work starts.
FRACTION_FILES = ("fractions.tsv",)
BASIS_FILES = ("intervals.tsv", "fit.tsv", "basis.tsv", "basis.h5ad")
COMPARISON_FILES = ("composition.tsv", "cell_types.tsv", "genes.tsv")
VERDICT_FILES = ("verdicts.tsv", "trends.tsv")
ENRICHMENT_FILES = ("enrichment.tsv",)
TRUTH_FILES = ("recovery.tsv", "true_fractions.tsv", "true_genes.tsv")
RANKING_FILES = ("ranking.tsv", "per_dataset.tsv", "jaccard.tsv")
ALWAYS_WRITTEN = (RECORD, "report.html", "results.xlsx", "results.h5ad")
DEMO_FILES = FRACTION_FILES + BASIS_FILES + COMPARISON_FILES + VERDICT_FILES + TRUTH_FILES
_RESULT_NAMES = {*ALWAYS_WRITTEN, *DEMO_FILES, *ENRICHMENT_FILES, *RANKING_FILES}


def is_result_name(name: str) -> bool:
    """Whether a run may write a file of this name. No other is ever replaced, whatever a record lists."""
    return name in _RESULT_NAMES or bool(re.fullmatch(r"expression_[^/\\]+\.tsv", name))


def write_record(folder: Path, names: list[str], options: Namespace) -> None:
    record = {
        "format": FORMAT,
        "options": {key: value for key, value in vars(options).items() if value not in (None, [], {})},
        "versions": versions(),
        "files": [*names, RECORD],
        "sha256": {name: _file_digest(folder / name) for name in names},
    }
    (folder / RECORD).write_text(json.dumps(record, indent=2, default=str), encoding="utf-8")


def recorded_files(folder: Path) -> dict[str, str | None]:
    """The files that a run wrote here, with their checksums where it noted them.

    There are none if run.json is absent or is another program's.
    """
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        writer = record["versions"]["skdeconv"]
        is_newer = record.get("format", 1) > FORMAT
        names = set(filter(is_result_name, [RECORD, *record["files"]]))
        checksums = dict(record.get("sha256", {}))
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    if is_newer:
        raise InputError(
            f"{folder} holds the results of skdeconv {writer}, in a format that this version does not know. "
            "Choose another --out."
        )
    return {name: checksums.get(name) for name in sorted(names)}


def may_be_edited(folder: Path, files: dict[str, str | None]) -> list[str]:
    """The recorded files that have changed, or have no checksum to tell. Version 1 has none at all."""
    names = [name for name, checksum in files.items() if not checksum or was_edited(folder / name, checksum)]
    # The record cannot hold its own checksum, but a note in it shows as another field.
    if RECORD in names and set(json.loads((folder / RECORD).read_bytes())) == _FIELDS:
        names.remove(RECORD)
    return names


def was_edited(path: Path, checksum: str | None) -> bool:
    """Whether a file is known to have changed since it was recorded."""
    return checksum is not None and path.is_file() and _file_digest(path) != checksum


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

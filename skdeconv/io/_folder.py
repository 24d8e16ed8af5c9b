"""Join a folder that has one file for each sample. Every file in it is either used or named."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from statistics import mode

import pandas as pd
from anndata import AnnData

from skdeconv._expression import listing
from skdeconv._progress import tracked
from skdeconv.exceptions import DataWarning, FileFormatError
from skdeconv.io._table import MOST_NAMED, read_table

# What salmon, kallisto, RSEM and STAR write. Genes come before transcripts.
_OUTPUTS = "quant.genes.sf quant.sf abundance.tsv genes.results isoforms.results ReadsPerGene.out.tab"
_NOTE = re.compile(r"(?:readme|licen[sc]e|manifest|metadata|samples?(?:.?sheet)?)(?:\.\w+)*", re.I)
_FORMAT = "tsv|txt|csv|tab|tabular|out|counts?|htseq|sf|quant|rcc|xlsx"
_TABLE = re.compile(rf".*[._](?:{_FORMAT})(?:\.gz|\.bz2|\.xz)?", re.I)
_TOOL = "abundance|genes?|isoforms|results|rsem|featurecounts|gz|bz2|xz"
_ENDING = re.compile(rf"(?:(?:^|[._-])(?:{_TOOL}|{_FORMAT})|[._-]?ReadsPerGene)+$", re.I)
_SIZES_APART = 20  # a file that is so many times larger than a sample's holds reads, and is not opened


def is_note(file: Path) -> bool:
    return bool(_NOTE.fullmatch(file.name))


def sample_name(file: Path) -> str:
    """A file's name without the endings that tools add, or else the name of its folder."""
    return _ENDING.sub("", file.name) or file.absolute().parent.name


def read_folder(folder: Path, read: Callable[[Path], AnnData]) -> AnnData:
    """One study from the files of its samples, which must have the same genes."""
    files = all_files(folder)
    with warnings.catch_warnings(record=True, action="always") as caught:
        samples = _samples(folder, list(filter(Path.is_file, files)), read)
    # What holds for the file of each sample is said once.
    for message in {str(each.message).rpartition(": ")[2]: each.message for each in caught}.values():
        warnings.warn(message, stacklevel=3)
    joined = pd.concat(samples.values()).set_axis(_names(folder, samples))
    name_the_rest(folder, [file for file in files if file not in samples], set(joined.index))
    return AnnData(joined)


def _samples(folder: Path, files: list[Path], read: Callable[[Path], AnnData]) -> dict[Path, pd.DataFrame]:
    samples = _read_alike(_likely_files(folder, files), read)
    # The others may be samples too, which were renamed or filed elsewhere.
    names, first = set(_names(folder, samples)), next(iter(samples))
    largest = _SIZES_APART * first.stat().st_size
    for file in files:
        if file not in samples and "*" not in _kind(folder, file, names) and file.stat().st_size < largest:
            with suppress(ValueError):
                values = read(file).to_df()
                if _is_alike(values, samples[first]) and _are_whole(values) == _are_whole(samples[first]):
                    samples[file] = values
    return samples


def all_files(folder: Path) -> list[Path]:
    """Those of subfolders too, less an earlier run's results and the hidden files of macOS and Excel."""
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [f for f in folders if f[0] != "." and not Path(parent, f, "results.h5ad").exists()]
        # A link to a folder above would lead round in circles.
        folders[:] = [
            f for f in folders if not Path(parent).resolve().is_relative_to(Path(parent, f).resolve())
        ]
        files += [Path(parent, name) for name in names if name[0] not in ".~"]
    return sorted(files)


def _likely_files(folder: Path, files: list[Path]) -> list[Path]:
    """Those that are named as a tool names its output, or else the tables at the depth where most lie."""
    kinds = [[f for f in files if f.name.removesuffix(".gz").endswith(end)] for end in _OUTPUTS.split()]
    tables = [file for file in files if _TABLE.fullmatch(file.name) and not is_note(file)]
    files = max(kinds, key=len) or tables
    if not files:
        raise FileFormatError(f"{folder} is a folder, but not one with a table for each sample.")
    depth = mode(len(file.parts) for file in files)
    return [file for file in files if len(file.parts) == depth]


def _read_alike(files: list[Path], read: Callable[[Path], AnnData]) -> dict[Path, pd.DataFrame]:
    """The files that list the usual genes. One that has only some of them is an error: it may be cut."""
    found, errors = {}, {}
    for file in tracked(files, len(files), "files"):
        try:
            found[file] = read(file).to_df()
        except FileFormatError as error:
            errors[file] = error
    if not found:
        raise errors[files[0]]
    widths = Counter(values.shape[1] for values in found.values())
    usual = max(
        found, key=lambda file: (len(found[file]) == 1, widths[found[file].shape[1]] * found[file].size)
    )
    samples = {file: values for file, values in found.items() if _is_alike(values, found[usual])}
    genes = found[usual].columns
    for file in errors:
        if genes.isin(re.findall(r'[^\s",;]+', " ".join(read_table(file).rows))).any():
            raise errors[file]
    for file, values in found.items():
        if file in samples or not (values.columns.isin(genes).any() or 2 * values.shape[1] > len(genes)):
            continue
        if len(values) > 1:
            raise FileFormatError(f"{file} has {len(values)} samples, not one. Read it on its own.")
        raise FileFormatError(
            f"Only one of {usual} and {file} has {listing(genes.symmetric_difference(values.columns), 3)}. "
            "One may be truncated, counted with another annotation, or no sample's. Replace or remove it."
        )
    return samples


def _is_alike(values: pd.DataFrame, other: pd.DataFrame) -> bool:
    return len(values) == 1 and values.columns.symmetric_difference(other.columns, sort=False).empty


def _are_whole(values: pd.DataFrame) -> bool:
    return not (values.to_numpy() % 1 > 0).any()


def _names(folder: Path, files: Collection[Path]) -> pd.Index:
    """The samples are named after their files, or else after the first level of folders that differ."""
    paths = [[sample_name(file), *file.relative_to(folder).parts[-2::-1]] for file in files]
    for names in zip(*paths, strict=False):
        if len(set(names)) == len(names):
            return pd.Index(names, dtype=object)
    repeated = mode(path[0] for path in paths)
    rivals = listing(file for file in files if sample_name(file) == repeated)
    raise FileFormatError(f"{folder} has several files for one sample: {rivals}. Keep one.")


def _kind(folder: Path, file: Path, samples: Collection[str]) -> str:
    """A file's path within the folder, with * for the sample that it is named after."""
    parts = []
    for part in file.relative_to(folder).parts:
        ends = [mark.start() for mark in re.finditer(r"[._-]|$", part) if part[: mark.start()] in samples]
        parts.append("*" + part[ends[-1] :] if ends else part)
    return "/".join(parts)


def name_the_rest(folder: Path, files: list[Path], samples: Collection[str]) -> None:
    """What many samples have, such as a log, is named once and last."""
    kinds = [_kind(folder, file, samples) for file in files]
    counts = Counter(kinds)
    names = [
        file.relative_to(folder).as_posix()
        for file, kind in zip(files, kinds, strict=True)
        if counts[kind] == 1
    ]
    names += [kind for kind, count in counts.items() if count > 1]
    if names:
        cause = f"{folder}: {len(samples):,} files were read, and {listing(names, MOST_NAMED)} were left out."
        warnings.warn(DataWarning(cause), stacklevel=4)

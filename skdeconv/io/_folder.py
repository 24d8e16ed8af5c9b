"""Join a folder that has one file for each sample."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from anndata import AnnData

from skdeconv._expression import listing
from skdeconv._progress import tracked
from skdeconv.exceptions import FileFormatError

# What salmon, kallisto, RSEM and STAR write. Genes come before transcripts.
_OUTPUTS = "quant.genes.sf quant.sf abundance.tsv genes.results isoforms.results ReadsPerGene.out.tab"
_NOTE = re.compile(r"(?:[.~]|readme|licen[sc]e|manifest|metadata\.|samples?(?:.?sheet)?\.\w+$)", re.I)
_TABLE = re.compile(r".*[._](?:tsv|txt|csv|tab|tabular|out|counts?|htseq|sf)(?:\.gz|\.bz2|\.xz)?", re.I)
_TOOL = "quant|abundance|genes?|isoforms|results|rsem|htseq|featurecounts|counts?|out|sf|tab|tabular"
_ENDING = re.compile(rf"(?:(?:^|[._-])(?:{_TOOL}|tsv|txt|csv|gz|bz2|xz)|[._-]?ReadsPerGene)+$", re.I)


def tables_in(folder: Path, pattern: str = "*") -> list[Path]:
    """The files of a folder, less notes and the hidden ones that macOS and Excel leave."""
    return sorted(file for file in folder.glob(pattern) if file.is_file() and not _NOTE.match(file.name))


def sample_name(file: Path) -> str:
    """A file's name without the endings that tools add, or else the name of its folder."""
    return _ENDING.sub("", file.name) or file.absolute().parent.name


def _sample_files(folder: Path) -> dict[str, Path]:
    """Each sample's file, in the folder or in a folder of its own."""
    files = tables_in(folder) + tables_in(folder, "*/*")
    kinds = [[f for f in files if f.name.removesuffix(".gz").endswith(end)] for end in _OUTPUTS.split()]
    tables = [file for file in files if _TABLE.fullmatch(file.name)]
    files = max(kinds, key=len) or [file for file in tables if file.parent == folder] or tables
    if not files:
        raise FileFormatError(f"{folder} is a folder, but not one with a table for each sample.")
    for names in (pd.Index(map(sample_name, files)), pd.Index(file.parent.name for file in files)):
        if names.is_unique:
            return dict(zip(names, files, strict=True))
    raise FileFormatError(f"{folder} has several files for one sample, among {listing(files)}. Keep one.")


def read_folder(folder: Path, read: Callable[[Path], AnnData]) -> AnnData:
    """One study from the files of its samples, which must have the same genes."""
    files, samples = _sample_files(folder), list[pd.DataFrame]()
    for name, file in tracked(files.items(), len(files), "files"):
        values = read(file).to_df()
        if len(values) != 1:
            raise FileFormatError(f"{file} has {len(values)} samples, not one. Read it on its own.")
        samples.append(values.set_axis([name]))
        odd = values.columns.symmetric_difference(samples[0].columns)
        if odd.size:
            raise FileFormatError(
                f"Only one of {next(iter(files.values()))} and {file} has {listing(odd, 3)}. One may be "
                "truncated, counted with another annotation, or no sample's file. Replace or remove it."
            )
    return AnnData(pd.concat(samples))

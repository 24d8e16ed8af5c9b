"""Join a folder that has one file for each sample."""

import re
from pathlib import Path

import pandas as pd

from skdeconv._expression import listing
from skdeconv.exceptions import FileFormatError

# What salmon, kallisto, RSEM and STAR write. Genes come before transcripts.
_OUTPUTS = "quant.genes.sf quant.sf abundance.tsv genes.results isoforms.results ReadsPerGene.out.tab"
_NO_SAMPLE = re.compile(
    r"[.~].*|readme.*|licen[sc]e.*|manifest.*|samples?(?:.?sheet)?\.\w+|metadata\.\w+", re.I
)
_TABLE = re.compile(r".*[._](?:tsv|txt|csv|tab|tabular|out|counts?|htseq|sf)(?:\.gz|\.bz2|\.xz)?", re.I)
_ENDING = re.compile(
    r"(?:(?:^|[._-])(?:quant|abundance|genes?|isoforms|results|rsem|htseq|featurecounts|counts?|out|sf|tab|"
    r"tabular|tsv|txt|csv|gz|bz2|xz)|[._-]?ReadsPerGene)+$",
    re.I,
)


def tables_in(folder: Path, pattern: str = "*") -> list[Path]:
    """The files of a folder, less notes and the hidden ones that macOS and Excel leave."""
    return sorted(
        file for file in folder.glob(pattern) if file.is_file() and not _NO_SAMPLE.fullmatch(file.name)
    )


def sample_name(file: Path) -> str:
    """A file's name without the endings that tools add, or else the name of its folder."""
    return _ENDING.sub("", file.name) or file.absolute().parent.name


def sample_files(folder: Path) -> dict[str, Path]:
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


def joined(samples: dict[str, pd.DataFrame], files: dict[str, Path]) -> pd.DataFrame:
    """Samples x genes from one-row tables, which must have the same genes."""
    first = next(iter(samples))
    for name, values in samples.items():
        if len(values) != 1:
            raise FileFormatError(f"{files[name]} has {len(values)} samples, not one. Read it on its own.")
        odd = values.columns.symmetric_difference(samples[first].columns)
        if odd.size:
            raise FileFormatError(
                f"Only one of {files[first]} and {files[name]} has {listing(odd, 3)}. One may be truncated, "
                "or counted with another annotation, or no sample's file. Replace or remove it."
            )
    return pd.concat(samples.values()).set_axis(pd.Index(samples, dtype=object))

"""Read sample sheets."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from skdeconv._expression import align, as_names, listing
from skdeconv.exceptions import DataWarning, FileFormatError, Remedy
from skdeconv.io._annotations import by_sample, sheet_cells, typed
from skdeconv.io._cls import read_cls
from skdeconv.io._labels import sample_column, under_names
from skdeconv.io._layouts import gct_parts, is_gct, is_series_matrix, series_samples
from skdeconv.io._stores import as_text, is_store, store_samples
from skdeconv.io._table import MOST_NAMED, StrPath, Table, existing, read_table

_TOPIC = "sample|meta|pheno|clinical|design|annot"


def read_samples(
    path: StrPath,
    *,
    samples: Iterable[object] | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a sample sheet, or the sample annotations in an expression file.

    Parameters
    ----------
    path : str or path
        A table with a row for each sample; a GEO series matrix, GCT 1.3, h5ad or zarr; or,
        given ``samples``, a CLS file, whose labels become the column ``class``.
    samples : list of str, optional
        The samples of the expression. The column that has most of them is then taken for the ids, such as the
        titles in a series matrix. Rows whose names R or a tool spelled otherwise get these names, with a
        warning.
    id_column : str, optional
        The column of sample ids. By default one named like ``sample`` or ``Sample ID``, or else the first
        that tells the rows apart.
    sheet, encoding : str, optional
        As in `read_anndata`.

    Returns
    -------
    DataFrame of shape (n_samples, n_annotations)
        Indexed by the ids as text. Columns of numbers are numeric, and missing values are NaN.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "samples.csv").write_text("group;Sample ID;age\\ncase;001;41,5\\ncontrol;NA;38")
    ...     read_samples(Path(folder, "samples.csv"))
           group   age
    001     case  41.5
    NA   control  38.0
    """
    samples = None if samples is None else as_names(samples)
    path = existing(path)
    if _is_cls(path):
        if samples is None:
            raise FileFormatError(f"{path} is a CLS file, which names no samples.", Remedy("Use read_cls."))
        return read_cls(path, samples=samples, encoding=encoding).to_frame()
    if is_store(path):
        rows = store_samples(path)
        if id_column is not None or samples is not None:
            text = as_text(rows)
            rows.index = pd.Index(text.iloc[:, sample_column(text, id_column, samples, path)].tolist())
    else:
        text, table = _cells(read_table(path, sheet=sheet, encoding=encoding, topic=_TOPIC), samples)
        rows = typed(by_sample(text, sample_column(text, id_column, samples, path), table)[0], table)
    return rows if samples is None else under_names(rows, samples, path)


def _is_cls(path: Path) -> bool:
    return ".cls" in map(str.lower, path.suffixes)


def _cells(table: Table, samples: pd.Index | None) -> tuple[pd.DataFrame, Table]:
    """A sheet as text, and the table of its rows."""
    if is_series_matrix(table) or is_gct(table):
        obs = gct_parts(table)[2] if is_gct(table) else series_samples(table)
        return pd.concat([obs.index.to_series(name=""), obs], axis=1).reset_index(drop=True), table
    text, table = sheet_cells(table, set() if samples is None else set(samples))
    first = text.iloc[0].tolist() if not any(text.columns) else list(text.columns)
    if samples is not None and len(set(first) & set(samples)) > 1:
        raise table.error("The samples are the columns. Transpose the sheet, to give each a row.")
    if not any(text.columns):
        raise table.error(f"{listing(first)} looks like a sample. Add a header, such as 'sample,group'.")
    return text.drop_duplicates(), table


@contextmanager
def _as_sheet_of(source: Path) -> Iterator[None]:
    """The options that an error offers would be taken for those of the expression's file."""
    try:
        yield
    except FileFormatError as error:
        raise FileFormatError(f"The sheet for {source} cannot be used. {error.cause}") from None


def names_in_sheet(path: Path, source: Path) -> Collection[str] | None:
    """All that a sheet holds, before it is known which column has the ids. None if it names no samples."""
    if _is_cls(path):
        return None
    with _as_sheet_of(source):
        if is_store(path):
            return set(as_text(store_samples(path)).to_numpy().ravel())
        table = read_table(path, topic=_TOPIC)
        return {cell for row in range(len(table)) for cell in table.cells(row)}


def listed_samples(sheet: Path, found: pd.Index, source: Path) -> pd.DataFrame:
    """The sheet's rows for those of a file's columns that it lists. What either has besides is named."""
    with _as_sheet_of(source):
        rows = read_samples(sheet, samples=found)
    unlisted, unused = found[~found.isin(rows.index)], rows.index[~rows.index.isin(found)]
    if len(unlisted) == len(unused) > 0 and get_close_matches(unlisted[0], unused, cutoff=0.5):
        raise FileFormatError(
            f"{sheet} has no row for the samples {listing(unlisted)}, and {source} lacks {listing(unused)}. "
            "If these are the same, spell them alike. If not, remove those rows from the sheet."
        )
    if unlisted.size:
        cause = (
            f"{source}: {listing(unlisted, MOST_NAMED)} were left out, as {sheet.name} has no row for them."
        )
        warnings.warn(DataWarning(cause), stacklevel=3)
    if unused.size:
        cause = f"{sheet}: The rows {listing(unused, MOST_NAMED)} were not used, as {source} lacks them."
        warnings.warn(DataWarning(cause), stacklevel=3)
    return align(rows, found[found.isin(rows.index)], str(sheet))

"""Read sample sheets."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.exceptions import FileFormatError, Remedy
from skdeconv.io._cls import read_cls
from skdeconv.io._header import find_header
from skdeconv.io._labels import distinct, is_row_numbers, sample_column
from skdeconv.io._layouts import gct_parts, is_gct, is_series_matrix, series_samples
from skdeconv.io._numbers import decimal_mark, is_missing, is_number, parse
from skdeconv.io._stores import as_text, is_store, store_samples
from skdeconv.io._table import StrPath, Table, existing, read_table
from skdeconv.io._words import is_summary, names_ids

# In a column of labels these are answers, not gaps: a treatment can be "None", and a marker "-".
_LABELS = {"none", "null", "nd", "-"}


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
        Delimited text or .xlsx with a row for each sample; a GEO series matrix, GCT 1.3, h5ad or zarr; or,
        given ``samples``, a CLS file, whose labels become the column ``class``.
    samples : list of str, optional
        The samples of the expression. The column that has most of them is then taken for the ids, such as the
        titles in a series matrix. The rows are not reordered: estimators match them by name.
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
    if is_store(path):
        obs = store_samples(path)
        if id_column is None and samples is None:
            return obs
        text = as_text(obs)
        return obs.set_axis(pd.Index(text.iloc[:, sample_column(text, id_column, samples, path)].tolist()))
    if ".cls" in map(str.lower, path.suffixes):
        if samples is None:
            raise FileFormatError(f"{path} is a CLS file, which names no samples.", Remedy("Use read_cls."))
        return read_cls(path, samples=samples, encoding=encoding).to_frame()
    table = read_table(path, sheet=sheet, encoding=encoding, topic="sample|meta|pheno|clinical|design|annot")
    if is_series_matrix(table) or is_gct(table):
        obs = gct_parts(table)[2] if is_gct(table) else series_samples(table)
        text = pd.concat([obs.index.to_series(name=""), obs], axis=1).reset_index(drop=True)
    else:
        text, table = sheet_cells(table, set() if samples is None else set(samples))
        first = text.iloc[0].tolist() if not any(text.columns) else list(text.columns)
        if samples is not None and len(set(first) & set(samples)) > 1:
            raise table.error("The samples are the columns. Transpose the sheet, to give each a row.")
        if not any(text.columns):
            raise table.error(f"{listing(first)} looks like a sample. Add a header, such as 'sample,group'.")
    text = text.drop_duplicates()
    return typed(by_sample(text, sample_column(text, id_column, samples, path), table)[0], table)


def sheet_cells(table: Table, known: Collection[str]) -> tuple[pd.DataFrame, Table]:
    """The cells under the header, and the table of those rows."""
    header, body = find_header(table, is_matrix=False, known=known)
    names = [name.lstrip("# ") or name for name in header]
    return pd.DataFrame(map(body.cells, range(len(body))), columns=names, dtype=object), body


def by_sample(text: pd.DataFrame, column: int, table: Table) -> tuple[pd.DataFrame, pd.Index]:
    """The other columns, indexed by the one that names the samples, and the rows kept: all but totals."""
    ids = text.iloc[:, column]
    is_total = text.iloc[:, 0].map(is_summary) | ids.map(is_summary)
    # Totals stand at the end; elsewhere "Total" or "SD" may be a sample.
    kept = ~is_total[::-1].cummin()[::-1] | is_total.all()
    text, ids = text[kept], ids[kept]
    if (ids == "").any():
        cause = f"This row has no sample name in the column {ids.name!r}. Name it or remove it."
        raise table.error(cause, row=ids.index[ids == ""][0])
    index = pd.Index(ids.tolist(), dtype=object)
    table.refuse_repeats(index, "sample")
    others = [j for j, name in enumerate(text.columns) if j != column and (name or any(text.iloc[:, j]))]
    others = [j for j in others if j or not is_row_numbers(text.columns[j], text.iloc[:, j].tolist())]
    obs = text.iloc[:, others].set_axis(index)
    return obs.set_axis(distinct([name or "id" for name in obs.columns]), axis=1), text.index


def typed(text: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Annotations with numbers as numbers, gaps as NaN, and one spelling for each label."""
    columns = {name: _typed_column(str(name), cells.tolist(), table) for name, cells in text.items()}
    return pd.DataFrame(columns, index=range(len(text))).set_axis(text.index)


def _typed_column(name: str, cells: list[str], table: Table) -> pd.Series:
    filled = {cell for cell in cells if not is_missing(cell)}
    is_numeric = all(is_number(cell) and not re.match(r"0\d|\d{16}|.*%|(?i:inf)", cell) for cell in filled)
    if is_numeric and not (filled and names_ids(name)) and (filled or not any(cells)):
        try:
            decimal = decimal_mark(table, filled)
            numbers = [parse(cell, decimal) for cell in cells]
        except ValueError:  # 1,234 could be either, so it stays as it was written
            numbers = [None]
        if None not in numbers:
            series = pd.Series(numbers, dtype=float)
            return series.astype("int64") if ((series % 1 == 0) & (series.abs() < 2**53)).all() else series
    spelling = _spellings(name, cells, table)
    labels = [None if is_missing(cell) and cell.lower() not in _LABELS else spelling[cell] for cell in cells]
    series = pd.Series(labels, dtype=object)
    return series.where(series.notna())


def _spellings(name: str, cells: list[str], table: Table) -> dict[str, str]:
    """The commonest spelling of each label, where several differ only in letter case or a final stop."""
    commonest: dict[str, str] = {}
    spelling, counts = {}, Counter(cells)
    for cell in sorted(counts, key=lambda c: (-counts[c], not c.isascii(), c.endswith("."), c.isupper())):
        # In genotypes such as Aa and aa, and in ids, the case carries meaning.
        keeps_case = names_ids(name) or is_missing(cell) or re.fullmatch(r"(?:([a-z])/?\1)+", cell.lower())
        key = unicodedata.normalize("NFKC", cell).casefold().removesuffix(".")
        spelling[cell] = cell if keeps_case else commonest.setdefault(key, cell)
    changed = [cell for cell in spelling if spelling[cell] != cell]
    if changed:
        table.warn(
            f"In the column {name!r}, {listing(changed)} were read as {listing(map(spelling.get, changed))}. "
            "Labels that differ must differ in more than letter case."
        )
    return spelling

"""Read sample sheets."""

from collections.abc import Iterable

import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.exceptions import FileFormatError, Remedy
from skdeconv.io._annotations import by_sample, sheet_cells, typed
from skdeconv.io._cls import read_cls
from skdeconv.io._labels import sample_column
from skdeconv.io._layouts import gct_parts, is_gct, is_series_matrix, series_samples
from skdeconv.io._stores import as_text, is_store, store_samples
from skdeconv.io._table import StrPath, existing, read_table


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

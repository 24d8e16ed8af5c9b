"""Read sample sheets and class labels."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.io._header import is_remark, n_filled
from skdeconv.io._labels import is_row_numbers, sample_column
from skdeconv.io._layouts import distinct, gct_parts, is_gct, is_series_matrix, series_samples
from skdeconv.io._matrix import refuse_repeats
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
    sheet : str, optional
        The sheet of a workbook that has several tables.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    DataFrame of shape (n_samples, n_annotations)
        Indexed by the ids as text. Columns of numbers are numeric, and missing values are NaN.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "samples.csv").write_text("group;Sample ID;age\\ncase;001;41,5\\ncontrol;NA;38")
    ...     read_samples(Path(folder, "samples.csv"))
           group   age
    001     case  41.5
    NA   control  38.0
    """
    samples = None if samples is None else as_names(samples)
    if is_store(path := existing(path)):
        obs = store_samples(path)
        if id_column is None and samples is None:
            return obs
        text = as_text(obs)
        return obs.set_axis(pd.Index(text.iloc[:, sample_column(text, id_column, samples, path)].tolist()))
    if ".cls" in map(str.lower, path.suffixes):
        if samples is None:
            raise ValueError(
                f"{path} is a CLS file, which names no samples. Pass them as samples=, or use read_cls."
            )
        return read_cls(path, samples=samples, encoding=encoding).to_frame()
    table = read_table(path, sheet=sheet, encoding=encoding, topic="sample|meta|pheno|clinical|design|annot")
    if is_series_matrix(table) or is_gct(table):
        obs = gct_parts(table)[2] if is_gct(table) else series_samples(table)
        text = pd.concat([obs.index.to_series(name=""), obs], axis=1).reset_index(drop=True)
    else:
        text, table = sheet_cells(table, samples)
    text = text.drop_duplicates()
    return typed(by_sample(text, sample_column(text, id_column, samples, path), table)[0], table)


def sheet_cells(table: Table, samples: pd.Index | None) -> tuple[pd.DataFrame, Table]:
    """The cells under the header, and the table of those rows."""
    rows = [table.cells(i) for i in range(len(table))]
    sizes = [sum(map(bool, cells)) for cells in rows]
    usual = sorted(sizes)[len(sizes) // 2]
    start = _header_row(table, rows, sizes, usual)
    header = rows[start][: n_filled(rows[start])]
    body = [i for i in range(start + 1, len(rows)) if not _is_note(rows[i], usual, samples)]
    if not body:
        raise table.error("There is a header but no samples or other rows. Add them under it.")
    if samples is not None and sum(name in samples for name in header) > 1:
        raise table.error(
            "The samples are the columns. Transpose the sheet to have a row for each sample.", start
        )
    if _is_data(header, [rows[i] for i in body], samples):
        raise table.error(
            f"{listing(header)} looks like a sample. Add a header, such as 'sample,group'.", start
        )
    widths = [n_filled(rows[i]) for i in body]
    is_short = 2 * widths.count(len(header) + 1) > len(body) and all(len(rows[i]) > len(header) for i in body)
    is_numbered = is_row_numbers("", [rows[i][0] for i in body])
    if is_short and header[0] and (is_numbered or not names_ids(header[0])):  # R's row names have no header
        header = ["", *header]
    width = min(len(rows[i]) for i in [start, *body])
    for i, n in zip(body, widths, strict=True):
        if n > max(len(header), width):
            raise table.error(
                f"The row {rows[i][0]!r} has {n} cells, but the header has {len(header)}. Put quotes around "
                "text that holds the separator, or name the extra column.",
                i,
            )
    cells = [(rows[i] + [""] * len(header))[: len(header)] for i in body]
    return pd.DataFrame(
        cells, columns=[name.lstrip("# ") or name for name in header], dtype=object
    ), table.take(body)


def _header_row(table: Table, rows: list[list[str]], sizes: list[int], usual: int) -> int:
    """A title or comment is narrower than the header, or has an empty line under it."""
    wide = [i for i in range(min(len(rows), 100)) if sizes[i] >= max(usual - 1, min(usual, 2), 1)] or [0]
    titles = {i for i in wide[:-1] if table.lines[i + 1] > table.lines[i] + 1 or rows[i][0].startswith("#")}
    start = None
    for k, i in enumerate(wide):
        # "patient" or "donor" in a row of data is a label, and recurs in its column.
        others = [cells for cells in rows[:200] if cells is not rows[i]]
        is_named = any(
            names_ids(name) and all(cells[j : j + 1] != [name] for cells in others)
            for j, name in enumerate(rows[i])
        )
        is_first = not k or wide[k - 1] in titles or all(sizes[j] < sizes[i] for j in wide[:k])
        if is_named and is_first and (start is None or not any(map(is_number, rows[i]))):
            start = i
    return next((i for i in wide if i not in titles), wide[0]) if start is None else start


def _is_note(cells: list[str], usual: int, samples: pd.Index | None) -> bool:
    first = next(filter(None, cells), "")
    if samples is not None and first in samples:
        return False
    return sum(map(bool, cells)) == 1 < usual and is_remark(cells)


def _is_data(header: list[str], rows: list[list[str]], samples: pd.Index | None) -> bool:
    """Whether the header is in truth the first sample: it names one, or is like the other rows."""
    if any(map(names_ids, header)):
        return False
    repeats = any(
        name and name in (cells[j : j + 1] or [""]) for cells in rows for j, name in enumerate(header)
    )
    if re.search(r"\d", header[0]) and re.sub(r"\d+", "0", header[0]) == re.sub(r"\d+", "0", rows[0][0]):
        return True
    return repeats or (samples is not None and any(name in samples for name in header))


def by_sample(text: pd.DataFrame, column: int, table: Table) -> tuple[pd.DataFrame, pd.Index]:
    """The other columns, indexed by the one that names the samples, and the rows kept: all but totals."""
    ids = text.iloc[:, column]
    is_total = text.iloc[:, 0].map(is_summary) | ids.map(is_summary)
    # Totals stand at the end; elsewhere "Total" or "SD" may be a sample.
    kept = ~is_total[::-1].cummin()[::-1] | is_total.all()
    text, ids = text[kept], ids[kept]
    if (ids == "").any():
        row = ids.index[ids == ""][0]
        raise table.error(
            f"This row has no sample name in the column {ids.name!r}. Name it or remove it.", row
        )
    index = pd.Index(ids.tolist(), dtype=object)
    refuse_repeats(index, "sample", table)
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
    spelling = _spellings(name, cells, table.path)
    labels = [None if is_missing(cell) and cell.lower() not in _LABELS else spelling[cell] for cell in cells]
    series = pd.Series(labels, dtype=object)
    return series.where(series.notna())


def _spellings(name: str, cells: list[str], path: Path) -> dict[str, str]:
    """The commonest spelling of each label, where several differ only in letter case or a final stop."""
    commonest: dict[str, str] = {}
    spelling = {}
    for cell, _ in Counter(cells).most_common():
        # In genotypes such as Aa and aa, and in ids, the case carries meaning.
        keeps_case = names_ids(name) or is_missing(cell) or re.fullmatch(r"(?:([a-z])/?\1)+", cell.lower())
        key = unicodedata.normalize("NFKC", cell).casefold().removesuffix(".")
        spelling[cell] = cell if keeps_case else commonest.setdefault(key, cell)
    if changed := [cell for cell in spelling if spelling[cell] != cell]:
        warnings.warn(
            f"{path}: In the column {name!r}, {listing(changed)} were read as "
            f"{listing(map(spelling.get, changed))}. Labels that differ must differ in more than letter "
            "case.",
            stacklevel=2,
        )
    return spelling


def read_cls(
    path: StrPath, *, samples: Iterable[object] | None = None, encoding: str | None = None
) -> pd.Series:
    """Read the class labels that accompany a GCT file.

    Parameters
    ----------
    path : str or path
        A categorical CLS file, or a ``#numeric`` one with a single profile.
    samples : list of str, optional
        CLS names no samples: its labels are in the order of the expression file. Pass that file's samples
        before you filter or reorder them, so that the labels can be matched by name from then on.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    Series of shape (n_samples,)

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "groups.cls").write_text("3 2 1\\n# Stable ACR\\n0 0 1")
    ...     read_cls(Path(folder, "groups.cls"), samples=["s1", "s2", "s3"]).to_dict()
    {'s1': 'Stable', 's2': 'Stable', 's3': 'ACR'}
    """
    table = read_table(path, encoding=encoding)
    rows = [row.replace('"', "").replace(";", " ").strip(", \t") for row in table.rows]
    if rows[0].lower() == "#numeric" and len(rows) > 2:
        values = [parse(cell, ".") for cell in " ".join(rows[2:]).split()]
        if None in values:
            raise table.error(
                "A numeric CLS file must hold one profile of numbers. Save each in its own file."
            )
        labels = pd.Series(values, name="class", dtype=float)
    else:
        labels = pd.Series(_classes(table, rows), name="class", dtype=object)
    if samples is None:
        return labels
    if len(names := as_names(samples)) != len(labels):
        raise table.error(
            f"There are {len(labels)} labels for {len(names)} samples. Pass all samples of its GCT file."
        )
    return labels.set_axis(names)


def _classes(table: Table, rows: list[str]) -> list[str]:
    counts = re.split(r"[\s,]+", rows[0])
    if len(rows) < 3 or len(counts) < 2 or not all(map(str.isdecimal, counts)) or not rows[1].startswith("#"):
        raise table.error(
            "A CLS file has three lines, such as '3 2 1', '# Stable ACR' and '0 0 1'. Correct it."
        )
    names, labels = (re.findall(r"[^\s,]+", line) for line in (rows[1][1:], " ".join(rows[2:])))
    used = list(dict.fromkeys(labels))
    if (len(labels), len(names)) != (int(counts[0]), int(counts[1])):
        raise table.error(
            f"{counts[0]} samples in {counts[1]} classes are declared, but there are {len(labels)} labels "
            f"({listing(used)}) and the classes {listing(names)}. Correct this line; names cannot have "
            "spaces.",
            0,
        )
    by_name = {name.casefold(): name for name in names}
    if set(used) <= set(names) or all(label.casefold() in by_name for label in used):
        return [label if label in names else by_name[label.casefold()] for label in labels]
    # GSEA gives the names to the labels in order of appearance, and GenePattern by number.
    in_order = all(map(str.isdecimal, used)) and used == sorted(used, key=int)
    if len(used) != len(names) or not in_order:
        raise table.error(
            f"The labels appear in the order {listing(used)}, so it is not certain which of {listing(names)} "
            "each stands for. Write the names of the classes on this line instead.",
            2,
        )
    return [names[used.index(label)] for label in labels]

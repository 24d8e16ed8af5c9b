"""Read measured or estimated cell fractions."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.optimize import lsq_linear

from skdeconv._expression import as_names, listing, match_samples
from skdeconv.exceptions import InputError, Remedy
from skdeconv.io._annotations import by_sample
from skdeconv.io._columns import LIST_THEM
from skdeconv.io._header import find_header
from skdeconv.io._labels import sample_column, under_names
from skdeconv.io._matrix import Matrix
from skdeconv.io._table import StrPath, Table, read_table
from skdeconv.io._words import annotations, names_samples, squeeze, statistics

_CELL_TYPE = re.compile(
    r"cell|[cz]yte|phil|phage|blast|neuron|glia|thelial|treg|^(?:b|t|nk|[mp]?dc|cd\d+.*|neut|lymph|mono|eos|baso)s?$"
)
_PERCENT_HEADER = re.compile(r"^%[ _]?|[ _]?[(\[]?(?:%|\bpercent|_percent|_pct)[)\]]?$", re.I)
_BLOOD_COUNT = re.compile(r"(?:total[ _.])?(?:wbc|hb|hgb|hct|mcv|mchc?|rdw)(?![a-z0-9])", re.I)
_ROUNDING = 1.05  # the most that rounded fractions add up to


def read_fractions(
    path: StrPath,
    *,
    samples: Iterable[object] | None = None,
    samples_in: Literal["rows", "columns"] | None = None,
    percent: bool | None = None,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read cell fractions, such as a blood differential, flow cytometry or CIBERSORT's results.

    Percentages are divided by 100. Rows are not made to sum to 1, since the measured types may overlap or
    leave some cells out. Totals, text, and columns such as ``P-value`` and ``Age`` are left out.

    Parameters
    ----------
    path : str or path
        Delimited text or .xlsx.
    samples : list of str, optional
        The samples of the expression, which tell the axis and the column of the ids.
    samples_in : {"rows", "columns"}, optional
        By default the names tell, or else the axis that sums to 1.
    percent : bool, optional
        Whether bare numbers are percentages. By default they are if some pass 1.
    columns : list of str, optional
        The file's columns that hold fractions.
    sheet, decimal, encoding : str, optional
        As in `read_anndata`.

    Returns
    -------
    DataFrame of shape (n_samples, n_types)

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "counts.csv").write_text(",s1,s2\\nNeutrophils,60%,75%\\nLymphocytes,40%,25%")
    ...     read_fractions(Path(folder, "counts.csv"))
        Neutrophils  Lymphocytes
    s1         0.60         0.40
    s2         0.75         0.25
    """
    if samples_in not in (None, "rows", "columns"):
        raise InputError(f'samples_in must be "rows" or "columns", not {samples_in!r}.')
    table = read_table(path, sheet=sheet, encoding=encoding, topic="frac|prop|percent|flow|facs|diff|cbc")
    matrix = Matrix(*find_header(table, is_matrix=True))
    if not any(matrix.header):
        raise table.error("No header was found. Add a first row that names the columns.")
    known = None if samples is None else as_names(samples)
    blood_counts = {j for j, name in enumerate(matrix.header) if _BLOOD_COUNT.match(name)}
    chosen = matrix.value_columns(columns, annotations(matrix.header) | blood_counts)
    values, text = matrix.read(chosen, decimal, percent=True)
    in_header = known is not None and _has_more_of(known, list(values.columns), text)
    column = sample_column(text, None, None if in_header else known, table.path)
    labels, rows = by_sample(text, column, matrix.body)
    values = values.loc[rows].set_axis(labels.index)
    has_sign = _has_percent_signs(matrix.body.take(rows), chosen)
    if samples_in is None and known is not None:
        samples_in = "columns" if in_header else "rows"
    if (samples_in or _sample_axis(values, text.columns[column], table)) == "columns":
        values = values.drop(values.index[sorted(annotations(list(values.index)))]).T
    if columns is None:
        values = _without_statistics(values, bool(statistics(matrix.header)), table)
    values = _as_fractions(values, percent, has_sign, table)
    values.columns = values.columns.map(lambda name: _PERCENT_HEADER.sub("", name) or name)
    table.refuse_repeats(values.index, "sample")
    table.refuse_repeats(values.columns, "cell type")
    return values if known is None else under_names(values, known, table.path)


def _without_statistics(values: pd.DataFrame, is_estimate: bool, table: Table) -> pd.DataFrame:
    """Where the first columns make up each whole sample, a later one must be a sum of those.

    In measurements it may also be a subset of one.
    """
    filled = values.dropna(how="all").fillna(0)
    totals = filled.cumsum(axis=1)
    is_whole = ((totals - 1).abs().max() < 0.002) | ((totals - 100).abs().max() < 0.2)
    n_types = is_whole.argmax() + 1 if is_whole.any() else len(is_whole)
    types, others = filled.to_numpy()[:, :n_types], []
    for name, cells in filled.iloc[:, n_types:].items():
        slack = 0.01 * types[0].sum()
        is_subset = (
            not is_estimate and cells.min() >= 0 and (cells.to_numpy() - slack <= types.T).all(axis=1).any()
        )
        is_sum = abs(types @ lsq_linear(types, cells, (0, 1)).x - cells).max() < slack
        if not (is_subset or is_sum or _CELL_TYPE.search(squeeze(name))):
            others.append(name)
    if others:
        cause = f"{listing(others)} were left out, as the columns before them add up to the whole sample."
        table.warn(cause, LIST_THEM)
    return values.drop(columns=others)


def _has_more_of(samples: pd.Index, header: list[str], text: pd.DataFrame) -> bool:
    """Whether the header has more of the samples than any column has."""
    lists = [header, *(cells for _, cells in text.items())]
    above, *beside = ((match_samples(samples, list(set(names))) >= 0).sum() for names in lists)
    return bool(above > max(beside, default=0))


def _has_percent_signs(body: Table, columns: Iterable[int]) -> bool:
    rows = [[cells[j] for j in columns] for cells in map(body.cells, range(len(body)))]
    if not any("%" in cell for cells in rows for cell in cells):
        return False
    for i, cells in enumerate(rows):
        bare = [cell for cell in cells if "%" not in cell and re.search("[1-9]", cell)]
        if bare:
            raise body.error(f"{bare[0]!r} has no percent sign, but others have. Write all alike.", row=i)
    return True


def _share_of_types(names: pd.Index) -> float:
    found = sum(bool(_CELL_TYPE.search(squeeze(_PERCENT_HEADER.sub("", name)))) for name in names)
    return found / len(names) if found >= min(2, len(names)) else 0  # one "B" may be a sample


def _mostly_one(totals: pd.Series) -> bool:
    return bool(np.mean(abs(totals - 1) < 0.03) >= 0.8)


def _sample_axis(values: pd.DataFrame, corner: str, table: Table) -> str:
    """Where the samples are, by the first sign that tells: the sums, the names of types, the first header."""
    beside, above = map(_share_of_types, values.axes)
    whole = 100 if values.max(axis=None) > _ROUNDING else 1
    across, down = (_mostly_one(values.sum(axis=axis) / whole) for axis in (1, 0))
    for in_rows, in_columns in (
        (across and above >= beside, down and beside >= above),
        (above > beside + 0.25, beside > above + 0.25),
        (names_samples(corner), bool(re.search("cell|type|population|tissue", corner, re.I))),
    ):
        if in_rows != in_columns:
            return "rows" if in_rows else "columns"
    raise table.error(
        f"The samples may be the rows ({listing(values.index, 2)}) or the columns "
        f"({listing(values.columns, 2)}). Write 'sample' above the names of the samples.",
        Remedy("Or say which, as in {}.", "samples_in", "rows"),
    )


def _as_fractions(values: pd.DataFrame, percent: bool | None, has_sign: bool, table: Table) -> pd.DataFrame:
    """Cells with a percent sign have been divided already."""
    marked = np.array([bool(_PERCENT_HEADER.search(name)) for name in values.columns])
    if has_sign:
        percent = False
    elif percent is None and (values > _ROUNDING).any(axis=None):
        _refuse_mixed_units(values, marked, table)
        percent = True
    elif percent is None and marked.any() and abs(values.sum(axis=1).median() - 1) > 0.15:
        # A spreadsheet stores 60% as 0.6 under the same header, whereas rare types truly stay below 1%.
        raise table.error(
            f"The header {values.columns[marked][0]!r} says percent, but no value passes 1. Write each "
            "value with its percent sign.",
            Remedy("Or use {} if 0.5 means 0.5%, and False if it means 50%.", "percent", True),
        )
    values = values / 100 if percent else values
    outside = ((values < -1e-6) | (values > _ROUNDING)).any()
    if outside.any():
        cause = f"{listing(values.columns[outside])} have values below 0 or above 100%, so are not fractions."
        raise table.error(f"{cause} Divide cell counts by each sample's total.", LIST_THEM)
    return values.clip(lower=0)


def _refuse_mixed_units(values: pd.DataFrame, marked: np.ndarray, table: Table) -> None:
    totals = values.sum(axis=1, min_count=1)
    if marked.any() and not marked.all():
        cause = f"Some columns are percentages, but {listing(values.columns[~marked])} may not be."
        raise table.error(f"{cause} Remove the columns in other units.", LIST_THEM)
    small = totals.index[totals.between(0.8, _ROUNDING)]
    if totals.max() > 80 and small.size:
        raise table.error(f"{listing(small)} have fractions, and others percentages. Use one unit.")
    if values.shape[1] > 1 and totals.median() < 30 and not marked.any():
        raise table.error(
            f"The values pass 1 but sum to only about {totals.median():.3g} in a sample, so they may be "
            "cell counts. Divide counts by each sample's total. For percentages, add % to each header.",
            Remedy("Or use {}.", "percent", True),
        )

"""Formats with a fixed layout: GEO series matrices, GCT, and the counts of STAR and htseq-count."""

import re

import pandas as pd

from skdeconv._expression import listing
from skdeconv.io._header import n_filled, with_header
from skdeconv.io._labels import distinct
from skdeconv.io._matrix import Matrix
from skdeconv.io._numbers import is_number
from skdeconv.io._table import Table


def is_series_matrix(table: Table) -> bool:
    return table.rows[0].lstrip('"').lower().startswith(("!series_", "!sample_"))


def is_gct(table: Table) -> bool:
    return bool(re.fullmatch(r'"?#1[.,][23]["\s,;]*', table.rows[0]))


def unwritten_header(table: Table) -> list[str]:
    """The header for a table that has none: STAR's, or one sample's counts, named after the file."""
    cells = table.cells(0)
    if cells[0] == "N_unmapped" and n_filled(cells) == 4:
        return ["gene", "unstranded", "stranded_first", "stranded_second", *cells[4:]]
    counts = [j for j, cell in enumerate(cells) if j and is_number(cell)]
    if counts != [n_filled(cells) - 1]:
        raise table.error(
            f"No header was found: the table begins with {listing(cells, 4)}. Add a first row that "
            "names the columns; if those names are numbers, begin it with 'gene' or 'sample'."
        )
    return [*["gene"] * counts[0], table.path.name.split(".")[0], *cells[counts[0] + 1 :]]


def series_parts(table: Table) -> tuple[Matrix, list[int], pd.DataFrame]:
    """The matrix, its columns of values, and the sample annotations."""
    keys = [row[:30].lstrip('"').lower() for row in table.rows]
    begin, end = (
        next((i for i, key in enumerate(keys) if key.startswith(f"!series_matrix_table_{mark}")), None)
        for mark in ("begin", "end")
    )
    if begin is None or end is None:
        raise table.error(
            "The line !series_matrix_table_end is missing, so the file is truncated. Download it again."
        )
    if end - begin <= 2:
        raise table.error(
            "This series matrix has sample annotations but no values, as is usual for RNA-seq. Read the "
            "counts from the series' supplementary file, and this file as their sample sheet."
        )
    header, body = with_header(table.cells(begin + 1), table.take(range(begin + 2, end)))
    return Matrix(header, body), [j for j, name in enumerate(header) if j and name], series_samples(table)


def series_samples(table: Table) -> pd.DataFrame:
    """A row for each sample. Each characteristic gets a column, on whichever line a sample has it."""
    rows = [
        table.cells(i) for i, row in enumerate(table.rows) if row.lstrip('"').lower().startswith("!sample_")
    ]
    fields = [(key[len("!Sample_") :].lower(), cells) for key, *cells in rows]
    accessions = next((cells[: n_filled(cells)] for key, cells in fields if key == "geo_accession"), [])
    if not accessions or any(len(cells) < len(accessions) for _, cells in fields):
        raise table.error("The !Sample_ lines are missing or truncated. Download the file again.")
    records: list[dict[str, list[str]]] = [{} for _ in accessions]
    taken = {key for key, _ in fields}
    for key, cells in fields:
        for record, cell in zip(records, cells, strict=False):
            name, value, match = key, cell, re.fullmatch(r"(.+?): ?(.*)", cell)
            if match and key.startswith("characteristics"):
                name, value = match[1].strip(), match[2].strip()
                name += key.removeprefix("characteristics") if name in taken or key[-1] != "1" else ""
            if value:
                record.setdefault(name, []).append(value)
    frame = pd.DataFrame([{name: "; ".join(values) for name, values in record.items()} for record in records])
    return frame.fillna("").set_index("geo_accession")


def _gct_shape(table: Table) -> tuple[int, int, int, int]:
    """The declared numbers of genes, samples, annotation columns and annotation rows."""
    counts = re.findall(r"[^\s\",;]+", table.rows[1]) if len(table) > 2 else []
    is_old = table.rows[0].lstrip('"')[3] == "2"
    if len(counts) != (2 if is_old else 4) or not all(map(str.isdecimal, counts)):
        raise table.error(
            "The second line of a GCT file gives its numbers of rows and samples (and in version 1.3 those "
            "of its annotation columns and rows), and the header follows. Correct it, or delete the first "
            "two lines."
        )
    n_genes, n_samples, *n_notes = map(int, counts)
    n_columns, n_rows = (1, 0) if is_old else n_notes
    return n_genes, n_samples, n_columns, n_rows


def gct_parts(table: Table) -> tuple[Matrix, list[int], pd.DataFrame]:
    """The matrix, its columns of values, and the sample annotations."""
    n_genes, n_samples, n_columns, n_rows = _gct_shape(table)
    header, first = table.cells(2), 1 + n_columns
    found = (len(table) - 3 - n_rows, n_filled(header) - first)
    if found != (n_genes, n_samples):
        raise table.error(
            f"This GCT file declares {n_genes:,} rows and {n_samples:,} samples but has {found[0]:,} and "
            f"{found[1]:,}. If it is truncated, download it again; if it was edited, correct this line.",
            row=1,
        )
    columns = list(range(first, first + n_samples))
    notes = [table.cells(i) + [""] * len(header) for i in range(3, 3 + n_rows)]
    samples = pd.DataFrame(
        [[cells[j] for cells in notes] for j in columns],
        index=[header[j] for j in columns],
        columns=distinct([cells[0] for cells in notes]),
    )
    return Matrix(*with_header(header, table.take(range(3 + n_rows, len(table))))), columns, samples

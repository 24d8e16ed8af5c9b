"""Formats with a fixed layout: GEO series matrices, GCT, STAR, htseq-count and NanoString."""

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


def without_controls(table: Table) -> Table:
    """Of NanoString's RCC file, the counts of the genes. Any other table is left as it is."""
    if not table.rows[0].startswith("<Header>"):
        return table
    marks = [i for i, row in enumerate(table.rows) if re.match("</?Code_Summary>", row)]
    if len(marks) != 2:
        raise table.error("There is no </Code_Summary>, so the file is truncated. Copy it again.")
    header, *rows = range(marks[0] + 1, marks[1])
    return table.take(
        [header, *(i for i in rows if table.rows[i].startswith(("Endogenous", "Housekeeping")))]
    )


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


def series_parts(table: Table) -> tuple[Matrix, dict[int, str], pd.DataFrame]:
    """The matrix, its columns of values, and the sample annotations."""
    keys = [row[:30].lstrip('"').lower() for row in table.rows]
    marks = [i for i, key in enumerate(keys) if key.startswith("!series_matrix_table_")]
    if len(marks) < 2:
        raise table.error("There is no !series_matrix_table_end, so the file is truncated. Fetch it again.")
    begin, end = marks[:2]
    if end - begin <= 2:
        raise table.error(
            "This series matrix has sample annotations but no values, as is usual for RNA-seq. Read the "
            "counts from the series' supplementary file, and this file as their sample sheet."
        )
    header, body = with_header(table.cells(begin + 1), table.take(range(begin + 2, end)))
    return Matrix(header, body), {j: gsm for j, gsm in enumerate(header) if j and gsm}, series_samples(table)


def series_samples(table: Table) -> pd.DataFrame:
    """A row for each sample. Each characteristic gets a column, on whichever line a sample has it."""
    rows = [table.cells(i) for i, row in enumerate(table.rows) if re.match('"?!sample_', row, re.I)]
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
    table.refuse_repeats(pd.Index(accessions), "sample")
    return frame.fillna("").set_index("geo_accession")


def gct_parts(table: Table) -> tuple[Matrix, dict[int, str], pd.DataFrame]:
    """The matrix, its columns of values, and the sample annotations."""
    counts = re.findall(r"[^\s\",;]+", table.rows[1]) if len(table) > 2 else []
    is_old = table.rows[0].lstrip('"')[3] == "2"
    if len(counts) != (2 if is_old else 4) or not all(map(str.isdecimal, counts)):
        raise table.error(
            "The second line of a GCT file gives its numbers of rows and samples, and in version 1.3 of "
            "annotation columns and rows. Correct it, or delete the first two lines."
        )
    n_genes, n_samples, *n_notes = map(int, counts)
    n_columns, n_rows = (1, 0) if is_old else n_notes
    header, first = table.cells(2), 1 + n_columns
    found = (len(table) - 3 - n_rows, n_filled(header) - first)
    if found != (n_genes, n_samples):
        raise table.error(
            f"This GCT file declares {n_genes:,} rows and {n_samples:,} samples but has {found[0]:,} and "
            f"{found[1]:,}. If it is truncated, download it again; if it was edited, correct this line.",
            row=1,
        )
    columns = {j: header[j] for j in range(first, first + n_samples)}
    notes = [table.cells(i) + [""] * len(header) for i in range(3, 3 + n_rows)]
    by_sample = [[cells[j] for cells in notes] for j in columns]
    samples = pd.DataFrame(by_sample, list(columns.values()), distinct([cells[0] for cells in notes]))
    return Matrix(*with_header(header, table.take(range(3 + n_rows, len(table))))), columns, samples

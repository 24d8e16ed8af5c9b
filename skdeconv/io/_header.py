"""Find the header and the body of a table of numbers, among titles, units and footers."""

import re
from collections import Counter
from collections.abc import Sequence

from skdeconv._expression import listing
from skdeconv.io._genes import count_genes
from skdeconv.io._numbers import is_missing, is_number, looks_numeric
from skdeconv.io._table import Table, clean, spread
from skdeconv.io._words import names_ids

# The header is looked for in this corner of the table.
_ROWS, _COLUMNS = 500, 100


def find_header(table: Table) -> tuple[list[str], Table]:
    """The header, with a cell for each column, and the rows of data, all of its width."""
    sample = [table.split(i) for i in spread(range(len(table)), 50)]
    with_numbers = [cells for cells in sample if any(is_number(clean(cell)) for cell in cells[:_COLUMNS])]
    if not with_numbers or max(map(len, with_numbers)) < 2:
        raise table.error(
            f"No table of names and numbers was found; the last row is {table.rows[-1][:60]!r}. It needs a "
            "header and rows of values, with tabs, commas or semicolons between the cells."
        )
    counts = Counter(
        j for cells in with_numbers for j, cell in enumerate(cells[:_COLUMNS]) if is_number(clean(cell))
    )
    numeric = sorted(j for j in counts if j and 2 * counts[j] >= max(counts.values())) or [0]
    rows = _rows_of_names(table, numeric)
    if not rows:
        if len(with_numbers[-1]) == 2 and table.rows[-1].startswith("__"):  # HTSeq writes no header
            return with_header(["gene", table.path.name.split(".")[0]], table)
        raise table.error(
            f"No header was found: the table begins with {listing(table.cells(0), 4)}. Add a first row that "
            "names the columns; if those names are numbers, begin it with 'gene' or 'sample'."
        )
    row = _best_header(table, rows, numeric)
    return with_header(table.cells(row), table.take(range(max(rows) + 1, len(table))))


def _pick(cells: list[str], columns: Sequence[int]) -> list[str]:
    return [cells[j] for j in columns if j < len(cells) and cells[j]]


def _is_unique(names: list[str]) -> bool:
    return len(set(names)) == len(names)


def _rows_of_names(table: Table, numeric: list[int]) -> list[int]:
    """The rows above the data that span the columns of numbers: the header, and any of groups or units."""
    rows, named = [], False
    for i in range(min(len(table), _ROWS)):
        cells = table.cells(i)
        below = table.cells(i + 1) if i + 1 < len(table) and not named else []
        # R leaves out the header's first cell, so its names stand one column to the left.
        is_short = len(cells) == len(below) - 1
        is_padded = not names_ids(cells[0]) and any(map(is_number, _pick(below, numeric)))
        is_left = n_filled(cells) == numeric[-1] and (is_short or is_padded)
        names = _pick(["", *cells] if is_left else cells, numeric)
        if 2 * len(names) <= len(numeric) or all(map(is_missing, names)):
            if named and any(map(is_number, names)):
                break
            continue
        heads_columns = is_short or not cells[0] or names_ids(cells[0]) or names_ids(cells[-1])
        if named or not heads_columns:
            is_data = looks_numeric if named else is_number
            if 2 * sum(map(is_data, names)) >= sum(not is_missing(name) for name in names):
                break
        if named and count_genes(cells[:1]):
            break
        rows.append(i)
        named = named or (_is_unique(names) and (heads_columns or len(numeric) > 1))
    return rows


def _best_header(table: Table, rows: list[int], numeric: list[int]) -> int:
    cells = {i: table.cells(i) for i in rows}
    for test in (
        lambda i: _is_unique(_pick(cells[i], numeric)),
        lambda i: not cells[i][0].startswith("#"),
        lambda i: names_ids(cells[i][0]),
        lambda i: table.lines[i] + 1 in table.lines[i + 1 : i + 2],  # a title has an empty line under it
    ):
        rows = [i for i in rows if test(i)] or rows
    if len(rows) > 1:
        raise table.error(
            f"Lines {table.lines[rows[0]]} and {table.lines[rows[1]]} could both be the header "
            f"({listing(cells[rows[0]], 3)}; {listing(cells[rows[1]], 3)}). Keep one row of names."
        )
    return rows[0]


def n_filled(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def is_remark(cells: list[str]) -> bool:
    """Whether a row is a comment or a footer: a phrase in the first cell, and next to nothing else."""
    filled = [cell for cell in cells if cell.strip()]
    if (
        not filled
        or len(filled) > 2
        or (len(filled) == 2 and (len(cells) == 2 or is_number(filled[1].strip())))
    ):
        return not filled
    return bool(re.search(r"\w \w|:|^\W", filled[0].strip()))


def with_header(header: list[str], body: Table) -> tuple[list[str], Table]:
    """Bring a header and the rows under it to one width, and drop remarks."""
    end = len(body)
    while end and is_remark(body.split(end - 1)):
        end -= 1
    if not end:
        raise body.error("There is a header but no data. Export or download the file again.")
    body = body.take(range(end))
    sample = [body.split(i) for i in spread(range(end), 50)]
    usual = Counter(map(len, sample)).most_common(1)[0][0]
    filled = max(n_filled(cells) for cells in sample if len(cells) == usual)
    first, second, last = (
        any(is_number(clean(cells[j])) for cells in sample if len(cells) > j) for j in (0, 1, filled - 1)
    )
    is_short = n_filled(header) == (usual if header[-1] else filled) - 1
    names_are_last = first and not last and not header[-1] and (second or filled == 2)
    # R's row names have no header, and may be row numbers before a column of genes.
    if is_short and header[0] and not names_are_last and not (second and names_ids(header[0])):
        header = ["", *header]
    header = header[: n_filled(header)]
    width, kept = max(usual, len(header)), []
    for i, row in enumerate(body.rows):
        if row.count(body.sep) != width - 1 or row.startswith("#") or body.sep == " ":
            cells = body.split(i)
            if (len(cells) != width or row.startswith("#")) and is_remark(cells):
                continue
            if len(cells) < len(header) or n_filled(cells) > width:
                raise body.error(_misfit(cells, header, i == end - 1), i)
            if len(cells) != width:
                body.rows[i] = body.join((cells + [""] * width)[:width])
        kept.append(i)
    return header + [""] * (width - len(header)), body.take(kept)


def _misfit(cells: list[str], header: list[str], is_last: bool) -> str:
    if len(cells) > len(header):
        remedy = "Put quotes around names and numbers that hold the separator, or save with tabs."
    elif is_last:
        remedy = "The file looks truncated: copy or download it again."
    else:
        remedy = "Write NA for each missing value."
    return f"The row {cells[0][:40]!r} has {len(cells)} cells, but the header has {len(header)}. {remedy}"

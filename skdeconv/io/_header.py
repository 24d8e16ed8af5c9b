"""Find the header and the body of a table, among titles, units and footers.

A matrix holds numbers under its header. A sheet holds anything, and may list names that are ``known``.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from skdeconv._expression import listing
from skdeconv.io._genes import count_genes
from skdeconv.io._numbers import is_missing, is_number, looks_numeric
from skdeconv.io._table import Table, clean, spread
from skdeconv.io._words import names_ids

# The header is looked for in this corner of the table, and a table's shape is judged by so many rows.
_ROWS, _COLUMNS, _SAMPLED_ROWS = 500, 100, 50


def find_header(table: Table, is_matrix: bool, known: Collection[str] = ()) -> tuple[list[str], Table]:
    """The header, with a cell for each column, and the rows of data. With no header, its cells are empty."""
    table = _without_preamble(table)
    sample = [table.split(i)[:_COLUMNS] for i in spread(range(len(table)), _SAMPLED_ROWS)]
    is_value = is_number if is_matrix else bool
    counts = Counter(j for cells in sample for j, cell in enumerate(cells) if is_value(clean(cell)))
    if is_matrix and (not counts or max(map(len, sample)) < 2):
        raise table.error(
            f"No table of names and numbers was found; the last row is {table.rows[-1][:60]!r}. It needs a "
            "header and rows of values, with tabs, commas or semicolons between the cells."
        )
    columns = sorted(j for j in counts if j and 2 * counts[j] >= max(counts.values())) or [0]
    rows = _rows_of_names(table, columns, is_matrix, known)
    if not rows:
        return with_header([], table, is_matrix, known)
    header = _joined(table, rows, columns) if is_matrix else None
    start = max(rows) + 1  # a matrix may have rows of units or groups
    if header is None:
        row = _best_header(table, rows, columns, is_matrix)
        header, start = table.cells(row), start if is_matrix else row + 1
    return with_header(header, table.take(range(start, len(table))), is_matrix, known)


def _without_preamble(table: Table) -> Table:
    """The table from the first row that begins like "Sample ID" on, if an empty line stands above that."""
    for i in range(min(len(table) // 2 + 1, _SAMPLED_ROWS)):
        cells = [cell for cell in table.cells(i)[:_COLUMNS] if cell]
        if len(cells) > 1 and names_ids(cells[0]) and not is_number(cells[1]):
            return table.take(range(i, len(table))) if i and table.has_gap_under(i - 1) else table
    return table


def _pick(cells: list[str], columns: Sequence[int]) -> list[str]:
    return [cells[j] for j in columns if j < len(cells) and cells[j]]


def _is_unique(names: list[str]) -> bool:
    return len(set(names)) == len(names)


def _rows_of_names(table: Table, columns: list[int], is_matrix: bool, known: Collection[str]) -> list[int]:
    """The rows above the data that span the columns of values: the header, titles, groups and units."""
    rows, named, is_value = [], False, is_number if is_matrix else bool
    for i in range(min(len(table), _ROWS)):
        cells = table.cells(i)
        below = table.cells(i + 1) if i + 1 < len(table) and not named else []
        # R leaves out the header's first cell, so its names stand one column to the left.
        is_short = len(cells) == len(below) - 1
        may_be_left = not names_ids(cells[0]) or (columns == [1] and not is_matrix)
        is_padded = may_be_left and any(map(is_value, _pick(below, columns)))
        is_left = n_filled(cells) == columns[-1] and (is_short or is_padded)
        names = _pick(["", *cells] if is_left else cells, columns)
        if 2 * len(names) <= len(columns) or all(map(is_missing, names)):
            if named and any(map(is_number, names)):
                break
            continue
        heads_columns = is_short or not cells[0] or names_ids(cells[0]) or names_ids(cells[-1])
        if is_matrix:
            n_numbers = sum(map(looks_numeric if named else is_number, names))
            is_data = (named or not heads_columns) and 2 * n_numbers >= sum(not is_missing(n) for n in names)
            is_data = is_data or (named and count_genes(cells[:1]) > 0)
        else:
            is_data = not is_left and _is_like_the_rows_below(table, i, known)
        if is_data:
            break
        rows.append(i)
        if not is_matrix and not (is_left or cells[0].startswith("#") or table.has_gap_under(i)):
            break
        named = named or (is_matrix and _is_unique(names) and (heads_columns or len(columns) > 1))
    return rows


def _is_like_the_rows_below(table: Table, row: int, known: Collection[str]) -> bool:
    """Whether a row of a sheet has a known name, a label that recurs, or an id such as S1 above S2."""
    cells = table.cells(row)
    if any(cell in known for cell in cells):
        return True
    below = [table.cells(i) for i in range(row + 1, min(row + _ROWS, len(table)))]
    recurs = [cell != "" and any(cell in other[j : j + 1] for other in below) for j, cell in enumerate(cells)]
    names_a_column = any(names_ids(cell) and not again for cell, again in zip(cells, recurs, strict=True))
    if names_a_column or (below and below[0][0] and not cells[0]):
        return False
    shapes = [re.sub(r"\d+", "0", other[0]) for other in (cells, *below[:1])]
    is_numbered = shapes[1:] == shapes[:1] and "0" in shapes[0]
    return is_numbered or (any(recurs) and cells[1:] != ["0"])


def _joined(table: Table, rows: list[int], columns: list[int]) -> list[str] | None:
    """Two rows that tell the columns apart only together, such as samples above their measures."""
    parts = [table.cells(i) for i in rows]
    if len(parts) != 2 or len(parts[0]) != len(parts[1]) or any(_is_unique(_pick(p, columns)) for p in parts):
        return None
    header = [
        parts[1][0],
        *(f"{above} {below}".strip() for above, below in list(zip(*parts, strict=True))[1:]),
    ]
    return header if _is_unique(_pick(header, columns)) else None


def _best_header(table: Table, rows: list[int], columns: list[int], is_matrix: bool) -> int:
    cells = {i: table.cells(i) for i in rows}
    for test in (
        lambda i: not is_matrix or _is_unique(_pick(cells[i], columns)),
        lambda i: not cells[i][0].startswith("#") or names_ids(cells[i][0]),
        lambda i: names_ids(cells[i][0]) and n_filled(cells[i]) > 1,
        lambda i: not table.has_gap_under(i),
        lambda i: not is_matrix or n_filled(cells[i]) > 1,  # a title
    ):
        rows = [i for i in rows if test(i)] or rows
    if is_matrix and len(rows) > 1:
        raise table.error(
            f"Lines {table.lines[rows[0]]} and {table.lines[rows[1]]} could both be the header "
            f"({listing(cells[rows[0]], 3)}; {listing(cells[rows[1]], 3)}). Keep one row of names."
        )
    return rows[0]


def n_filled(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def _is_remark(cells: list[str], is_matrix: bool, known: Collection[str]) -> bool:
    """Whether a row is a comment or a footer: a phrase in the first cell, and next to nothing else."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    is_pair = is_matrix and len(filled) == 2 < len(cells) and not is_number(filled[1])
    if len(filled) != 1 and not is_pair:
        return not filled
    return filled[0] not in known and bool(re.search(r"\w \w|:|^\W", filled[0]))


def with_header(
    header: list[str], body: Table, is_matrix: bool = True, known: Collection[str] = ()
) -> tuple[list[str], Table]:
    """Bring a header and the rows under it to one width, and drop remarks."""
    is_list = len(header) == 1 and not any(body.sep in row for row in body.rows[:_ROWS])
    end = len(body)
    while end and not is_list and _is_remark(body.split(end - 1), is_matrix, known):
        end -= 1
    if not end:
        raise body.error("There is a header but no samples or other rows. Export or download the file again.")
    sample = [body.cells(i) for i in spread(range(end), _SAMPLED_ROWS)]
    usual = Counter(map(len, sample)).most_common(1)[0][0]
    if header and _lacks_first_cell(header, [cells for cells in sample if len(cells) == usual], is_matrix):
        header = ["", *header]
    # Only a matrix has its unnamed columns judged later, by their values.
    room = usual if is_matrix or not header else max(min(usual, len(header)), n_filled(header))
    header = header[: n_filled(header)]
    width, kept = max(room, len(header)), []
    for i, row in enumerate(body.rows[:end]):
        if not is_matrix or row.count(body.sep) != width - 1 or row.startswith("#") or body.sep == " ":
            cells = body.split(i)
            is_odd = not (is_matrix or is_list) or len(cells) != width or row.startswith("#")
            if is_odd and _is_remark(cells, is_matrix, known):
                continue
            if (is_matrix and len(cells) < (len(header) or width)) or n_filled(cells) > width:
                raise body.error(_misfit(cells, len(header) or width, i == end - 1), row=i)
            if len(cells) != width:
                body.rows[i] = body.join((cells + [""] * width)[:width])
        kept.append(i)
    return header + [""] * (width - len(header)), body.take(kept)


def _lacks_first_cell(header: list[str], rows: list[list[str]], is_matrix: bool) -> bool:
    """Whether a header has no cell over the row names, as R writes it. A spreadsheet pads it at its end."""
    last = n_filled(header)
    if not header[0] or len(rows[0]) <= last or any(any(cells[last + 1 :]) for cells in rows):
        return False
    first, second, extra = ([cells[j] for cells in rows] for j in (0, 1, last))
    if not any(map(is_number, extra)) and 2 * sum(map(bool, extra)) <= len(extra):
        return False  # notes in the margin
    if not is_matrix:
        is_index = last == 1 or not names_ids(header[0]) or first == second or all(map(str.isdigit, first))
        return is_index and (_is_unique(first) or not _is_unique(extra) or bool(header[-1]))
    begins, goes_on, ends = (any(map(is_number, cells)) for cells in (first, second, extra))
    names_are_last = begins and not ends and not header[-1] and (goes_on or last == 1)
    return not names_are_last and not (goes_on and names_ids(header[0]))


def _misfit(cells: list[str], width: int, is_last: bool) -> str:
    if len(cells) > width:
        remedy = "Name every column. Put quotes around cells that hold the separator, or save with tabs."
    elif is_last:
        remedy = "The file looks truncated: copy or download it again."
    else:
        remedy = "Write NA for each missing value."
    return f"The row {cells[0][:40]!r} has {len(cells)} cells, but the header has {width}. {remedy}"

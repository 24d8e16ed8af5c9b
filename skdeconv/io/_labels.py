"""Choose the column that names the samples or the genes."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.io._genes import count_genes, count_symbols
from skdeconv.io._numbers import is_nameless
from skdeconv.io._words import names_genes, names_ids, names_samples, squeeze

_SAMPLE_ID = re.compile(r"(?:input)?(?:sample|mixture)s?(?:id|name|identifier)?s?")
_SYMBOL_HEADER = re.compile(r"symbol|genename|featurename")


def find_column(text: pd.DataFrame, name: str, path: Path) -> int:
    """The position of a column, in any letter case if need be."""
    header = list(text.columns)
    found = [j for j, h in enumerate(header) if h == name] or [
        j for j, h in enumerate(header) if squeeze(h) == squeeze(name)
    ]
    if not found:
        raise ValueError(f"{path} has no column of names called {name!r}, only {listing(header, 10)}.")
    return found[0]


def _columns(text: pd.DataFrame) -> dict[int, list[str]]:
    """The columns that hold something, less row numbers if there is anything else."""
    columns = {j: cells for j, cells in enumerate(text.to_numpy(dtype=object).T.tolist()) if any(cells)}
    return {j: cells for j, cells in columns.items() if not is_row_numbers(text.columns[j], cells)} or columns


def is_row_numbers(name: str, cells: list[str]) -> bool:
    unnamed = squeeze(name) in ("", "x", "no", "nr", "index", "row", "unnamed0")
    return unnamed and all(cell.isdigit() and (cell == "0" or cell[0] != "0") for cell in cells if cell)


def gene_names(text: pd.DataFrame, column: str | None, path: Path) -> list[str]:
    """The gene of each row, or "". Symbols are preferred, and another id stands in where one is missing."""
    columns = _columns(text)
    if column is not None:
        return ["" if is_nameless(cell) else cell for cell in text.iloc[:, find_column(text, column, path)]]
    header = list(text.columns)
    usable = [
        j
        for j, cells in columns.items()
        if not header[j] or names_ids(header[j]) or count_genes(cells) or 2 * len(set(cells)) > len(cells)
        if names_ids(header[j]) or not header[j] or not all(cell.isdigit() for cell in cells)
    ]
    if not usable:
        raise ValueError(
            f"{path} has no column of gene names. Add one as the first column; if it holds numbers, such as "
            "Entrez ids, give it the header 'gene_id'."
        )
    symbols = {j: count_symbols(set(columns[j])) for j in usable}
    ids = min(
        usable, key=lambda j: not (names_genes(header[j]) or header[j].lower() in ("", "name", "id", "index"))
    )
    # An earlier column wins unless a later one has clearly more symbols.
    named = [j for j in usable if symbols[j] and 2 * symbols[j] > max(symbols.values())]
    named = named or [
        j for j in usable if _SYMBOL_HEADER.search(squeeze(header[j])) and " " not in "".join(columns[j])
    ]
    pairs = zip(columns[named[0] if named else ids], columns[ids], strict=True)
    return [next((cell for cell in pair if not is_nameless(cell)), "") for pair in pairs]


def sample_column(
    text: pd.DataFrame, column: str | None, samples: Iterable[object] | None, path: Path
) -> int:
    """The position of the sample ids: the column that has the known samples, or else is named so."""
    if column is not None:
        return find_column(text, column, path)
    if not (columns := _columns(text)):
        raise ValueError(f"{path} has no column of sample names. Add one, with the header 'sample'.")
    if samples is not None:
        known = as_names(samples)
        found = [len(set(known) & set(cells)) for cells in text.to_numpy(dtype=object).T.tolist()]
        if not max(found):
            raise ValueError(
                f"{path}: No column has the samples {listing(known, 3)}; the first has "
                f"{listing(next(iter(columns.values())), 3)}. Use the same names as in the expression file."
            )
        best = {j: text.iloc[:, j].tolist() for j, n in enumerate(found) if n == max(found)}
        columns = {j: cells for j, cells in best.items() if j in columns} or best

    def rank(j: int) -> tuple[bool, ...]:
        name, cells = text.columns[j], columns[j]
        is_unique = len(set(cells)) == len(cells) and all(cells)
        is_named = bool(_SAMPLE_ID.fullmatch(squeeze(name)))
        return (
            is_unique and not name,
            is_named,
            is_unique,
            j == 0 and names_ids(name),
            names_samples(name),
            names_ids(name),
        )

    return max(columns, key=rank)

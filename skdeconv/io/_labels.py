"""Choose the column that names the samples or the genes."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique

from skdeconv._expression import ABSENT, AMBIGUOUS, as_names, gene_keys, listing, match_samples, rewritten
from skdeconv.exceptions import DataWarning, FileFormatError
from skdeconv.io._genes import count_genes, count_symbols
from skdeconv.io._numbers import is_nameless, is_number
from skdeconv.io._words import names_genes, names_ids, names_samples, squeeze

_SAMPLE_ID = re.compile(r"(?:input)?(?:sample|mixture)s?(?:id|name|identifier)?s?")
_SYMBOL_HEADER = re.compile(r"symbol|genename|featurename")
# GENCODE names a transcript "ENST...|ENSG...|OTTHUMG...|OTTHUMT...|CD4-201|CD4|3049|protein_coding|".
_GENCODE = re.compile(r"ENS\w+\S*?\|ENS(?:[^|]*\|){4}([^|]+)\|.*")


def find_column(text: pd.DataFrame, name: str, path: Path) -> int:
    """The position of a column, in any letter case if need be."""
    header = list(text.columns)
    found = [j for j, other in enumerate(header) if squeeze(other) == squeeze(name)]
    if not found:
        raise FileFormatError(f"{path} has no column of names called {name!r}, only {listing(header, 10)}.")
    return header.index(name) if name in header else found[0]


def _filled(text: pd.DataFrame) -> dict[int, list[str]]:
    """The columns that hold something, less row numbers if there is anything else."""
    columns = {j: cells for j, cells in enumerate(text.to_numpy(dtype=object).T.tolist()) if any(cells)}
    return {j: cells for j, cells in columns.items() if not is_row_numbers(text.columns[j], cells)} or columns


def is_row_numbers(name: str, cells: list[str]) -> bool:
    unnamed = squeeze(name) in ("", "x", "no", "nr", "index", "row", "unnamed0")
    return unnamed and all(cell.isdigit() and (cell == "0" or cell[0] != "0") for cell in cells if cell)


def distinct(names: list[str]) -> pd.Index:
    """Names with ".1", ".2" and so on added to repeats, as R and pandas do."""
    return make_index_unique(pd.Index(names, dtype=object), join=".")


def without_numbering(names: list[str]) -> list[str]:
    """The reverse: B, B.1 and B.2 are all B."""
    written, stems = set(names), (re.sub(r"\.\d+$", "", name) for name in names)
    return [stem if stem in written else name for name, stem in zip(names, stems, strict=True)]


def count_shared(text: pd.DataFrame, names: Iterable[object]) -> list[int]:
    """How many of some genes or probes each column has."""
    wanted = set(gene_keys(names))
    return [len(wanted.intersection(gene_keys(cells))) for _, cells in text.items()]


def gene_names(
    text: pd.DataFrame, column: str | None, known: Iterable[object] | None, path: Path
) -> tuple[list[str], list[str]]:
    """The gene of each row, or "", and the ids that best tell the rows apart.

    Symbols are preferred, unless another column has more of the ``known`` genes. An id stands in for a gap.
    """
    columns = _filled(text)
    finest = max(columns.values(), key=lambda cells: len(set(cells)), default=[""] * len(text))
    if column is not None:
        return ["" if is_nameless(c) else c for c in text.iloc[:, find_column(text, column, path)]], finest
    header = list(text.columns)
    usable = [j for j, cells in columns.items() if _may_name_genes(header[j], cells)]
    if not usable:
        raise FileFormatError(f"{path} has no column of gene names. Add one, with the header 'gene'.")
    symbols = {j: count_symbols(set(columns[j])) for j in usable}
    plain = ("", "name", "id", "index")
    ids = next((j for j in usable if names_genes(header[j]) or header[j].lower() in plain), usable[0])
    if re.search("transcript|isoform", header[ids], re.I):
        ids = next((j for j in usable if squeeze(header[j]).startswith("gene")), ids)
    # An earlier column wins unless a later one has clearly more symbols.
    named = [j for j in usable if symbols[j] and 2 * symbols[j] > max(symbols.values())]
    headed = [j for j in usable if _SYMBOL_HEADER.search(squeeze(header[j]))]
    named = named or [j for j in headed if " " not in "".join(columns[j])]
    chosen = named[0] if named else ids
    if known is not None:
        shared = count_shared(text, known)
        chosen = max([chosen, *usable], key=lambda j: shared[j])
    pairs = zip(columns[chosen], columns[ids], strict=True)
    genes = [next((cell for cell in pair if not is_nameless(cell)), "") for pair in pairs]
    return [_GENCODE.sub(r"\1", gene) if "|" in gene else gene for gene in genes], finest


def _may_name_genes(header: str, cells: list[str]) -> bool:
    """Whether a column is headed like ids, or else holds words that are genes or mostly differ."""
    if not header or names_ids(header):
        return True
    if all(cell.isdigit() for cell in cells):
        return False
    return count_genes(cells) > 0 or 2 * len(set(cells)) > len(cells)


def sample_column(
    text: pd.DataFrame, column: str | None, samples: Iterable[object] | None, path: Path
) -> int:
    """The position of the sample ids: the column that has the known samples, or else is named so."""
    if column is not None:
        return find_column(text, column, path)
    columns = _filled(text)
    if not columns:
        raise FileFormatError(f"{path} has no column of sample names. Add one, with the header 'sample'.")
    if samples is not None:
        known = as_names(samples)
        found = [len(set(known) & set(cells)) for cells in text.to_numpy(dtype=object).T.tolist()]
        if not max(found):
            found = [_count_rewritten(text.columns[j], columns.get(j, []), known) for j in range(len(found))]
        if not max(found):
            raise FileFormatError(
                f"{path}: No column has the samples {listing(known, 3)}; the first has "
                f"{listing(next(iter(columns.values())), 3)}. Use the same names as in the expression file."
            )
        best = {j: text.iloc[:, j].tolist() for j, n in enumerate(found) if n == max(found)}
        columns = {j: cells for j, cells in best.items() if j in columns} or best

    def rank(j: int) -> tuple[bool, ...]:
        name, cells = text.columns[j], columns[j]
        is_unique = len(set(cells)) == len(cells) and all(cells)
        is_named = bool(_SAMPLE_ID.fullmatch(squeeze(name)))
        is_first = j == 0 and names_ids(name)
        return is_unique and not name, is_named, is_unique, is_first, names_samples(name), names_ids(name)

    return max(columns, key=rank)


def _count_rewritten(header: str, cells: list[str], known: pd.Index) -> int:
    """How many samples a column has in another spelling. An age or a group may stand in a name by chance."""
    names = list(dict.fromkeys(cells))
    if not names_ids(header) and (len(names) < len(cells) or (header and all(map(is_number, names)))):
        return 0
    return int((match_samples(known, names) != ABSENT).sum())


def under_names(rows: pd.DataFrame, samples: pd.Index, path: Path) -> pd.DataFrame:
    """The rows of a sheet, under the names that the samples have in the expression."""
    if rows.index.has_duplicates:
        return rows
    samples = samples.unique()
    found = match_samples(samples, rows.index)
    if (found == AMBIGUOUS).any():
        raise FileFormatError(
            f"{path}: It is not clear which rows are the samples {listing(samples[found == AMBIGUOUS])}; the "
            f"rows are named {listing(rows.index, 3)}. Give each sample a row, named as in the expression."
        )
    samples, found = samples[found >= 0], found[found >= 0]
    cause = rewritten(samples, rows.index[found])
    if not cause:
        return rows
    if len(set(found)) < len(found):
        cause += f" {listing(samples[pd.Index(found).duplicated(keep=False)])} share their patients' rows."
        rows = rows.assign(patient=rows.get("patient", rows.index))
    warnings.warn(DataWarning(f"{path}: {cause}"), stacklevel=3)
    unused = np.setdiff1d(np.arange(len(rows)), found)
    return pd.concat([rows.iloc[found].set_axis(samples), rows.iloc[unused]])

"""Read gene sets."""

import re
from functools import partial
from itertools import dropwhile, zip_longest
from pathlib import Path
from typing import Any

from skdeconv._expression import listing
from skdeconv.exceptions import FileFormatError
from skdeconv.io._dates import undo_dates
from skdeconv.io._folder import all_files, is_note, name_the_rest
from skdeconv.io._genes import count_genes
from skdeconv.io._header import with_header
from skdeconv.io._numbers import is_missing, is_nameless, parse
from skdeconv.io._table import StrPath, Table, existing, read_table
from skdeconv.io._words import squeeze

_SET_COLUMNS = "source geneset gsname term pathway module set setname signature celltype"
_GENE_COLUMNS = "target genesymbol symbol gene genes genename marker geneid"
_HEADING = re.compile(r"x|v1|0|module|(?:id|name|marker|(?:hgnc)?symbol|genes?(?:symbol|name|id|list)?)s?")
_LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".grp", ".xlsx")

GeneSets = dict[str, list[str]]


def read_gene_sets(path: StrPath, *, sheet: str | None = None, encoding: str | None = None) -> GeneSets:
    """Read gene sets or modules.

    Parameters
    ----------
    path : str or path
        A GMT or GMX file; a long table with the columns ``source`` and ``target``, as in decoupler; a file
        with one column of genes, which is one set named after the file; or a folder of such files.
    sheet, encoding : str, optional
        As in `read_anndata`.

    Returns
    -------
    dict of str to list of str
        The genes of each set, each once, in the file's order.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "sets.csv").write_text("source,target\\nB,CD19\\nB,MS4A1\\nT,CD3E")
    ...     read_gene_sets(Path(folder, "sets.csv"))
    {'B': ['CD19', 'MS4A1'], 'T': ['CD3E']}
    """
    path = existing(path)
    read = partial(read_table, sheet=sheet, encoding=encoding, topic="set|module|pathway|marker")
    sets = _from_folder(path, encoding) if path.is_dir() else _from_file(read(path))
    names = list(dict.fromkeys(gene for genes in sets.values() for gene in genes if not is_nameless(gene)))
    if not names:
        raise FileFormatError(f"{path} lists no genes. Check that it was saved whole.")
    symbols = dict(zip(names, undo_dates(names, path), strict=True))
    return {name: list(dict.fromkeys(filter(None, map(symbols.get, genes)))) for name, genes in sets.items()}


def _from_folder(folder: Path, encoding: str | None) -> GeneSets:
    sets: GeneSets = {}
    files = all_files(folder)
    lists = [f for f in files if f.parent == folder and f.suffix.lower() in _LIST_SUFFIXES and not is_note(f)]
    for file in lists:
        if file.stem in sets:
            raise FileFormatError(f"{folder} has two files for the set {file.stem!r}. Remove one.")
        table = read_table(file, encoding=encoding)
        genes = _one_column(table, _cells(table))
        if genes is None:
            raise table.error("Each file in a folder of gene sets must be one column of genes.")
        sets[file.stem] = genes
    if not sets:
        raise FileFormatError(f"{folder} has no files of genes, ending in {listing(_LIST_SUFFIXES)}.")
    name_the_rest(folder, [file for file in files if file not in lists], sets)
    return sets


def _cells(table: Table) -> dict[int, list[str]]:
    return {i: table.cells(i) for i in range(len(table)) if not table.rows[i].startswith("#")}


def _from_file(table: Table) -> GeneSets:
    rows = _cells(table)
    for i, cells in list(rows.items())[:20]:
        is_long = all(_position(cells, known) is not None for known in (_SET_COLUMNS, _GENE_COLUMNS))
        if is_long and not count_genes(cells):
            return _from_pairs(*with_header(cells, table.take([j for j in rows if j > i]), is_matrix=False))
    is_gmt = ".gmt" in table.path.name.lower()
    second = table.cells(min(1, len(table) - 1))
    if ".gmx" in table.path.name.lower() or (not is_gmt and len(second) > 1 and set(second) == {"na"}):
        # GMX is GMT on its side. An empty line of descriptions is not among the rows.
        across = list(rows.values())
        across[1:1] = [[]] if table.has_gap_under(0) else []
        columns = [list(column) for column in zip_longest(*across, fillvalue="") if any(column[2:])]
        return _from_gmt(table, [(0, column) for column in columns])
    genes = None if is_gmt else _one_column(table, rows)
    if genes is not None:
        return {table.path.stem: genes}
    lines = {i: cells for i, cells in rows.items() if any(cells[2:])}
    described = sum(is_missing(cells[1]) or bool(re.search("[ :]", cells[1])) for cells in lines.values())
    if lines and (is_gmt or 2 * described > len(lines)):
        return _from_gmt(table, list(lines.items()))
    raise table.error(
        f"These are not gene sets in a known layout; the first cells are {listing(table.cells(0))}. Give a "
        ".gmt file (on each line a name, a description and genes, with tabs between), a table with the "
        "columns 'source' and 'target', or one column of genes."
    )


def _one_column(table: Table, rows: dict[int, list[str]]) -> list[str] | None:
    """The genes of a one-column table, which R or pandas may have numbered; None if it has more columns."""
    filled = [[cell for cell in cells if cell] for cells in rows.values()]
    if table.sep == " " and all(len(cells) == 1 for cells in filled[1:]):
        filled[:1] = [[" ".join(cells)] for cells in filled[:1]]
    if any(len(cells) > 2 or (len(cells) == 2 and not cells[0].isdigit()) for cells in filled):
        return None
    genes = [cells[-1] for cells in filled if cells]

    def is_heading(cell: str) -> bool:
        names_the_file = squeeze(cell) == squeeze(table.path.stem) and ("_" in cell or not cell.isupper())
        return names_the_file or " " in cell or bool(_HEADING.fullmatch(squeeze(cell)))

    return list(dropwhile(is_heading, genes))


def _position(header: list[str], known: str) -> Any:
    names = [squeeze(cell) for cell in header]
    return next((names.index(name) for name in known.split() if name in names), None)


def _from_pairs(header: list[str], table: Table) -> GeneSets:
    source, target = _position(header, _SET_COLUMNS), _position(header, _GENE_COLUMNS)
    weight = _position(header, "weight mor")
    sets: GeneSets = {}
    for i, cells in _cells(table).items():
        if not cells[target]:
            continue
        if not cells[source]:
            raise table.error(f"The gene {cells[target]!r} has no set. Name the set on every row.", row=i)
        if weight is not None and (parse(cells[weight].replace(",", "."), ".") or 0) < 0:
            cause = f"{cells[target]!r} has a negative weight in {cells[source]!r}, but genes count alike."
            raise table.error(f"{cause} Keep the positive rows, or make a set of each direction.", row=i)
        sets.setdefault(cells[source], []).extend(re.split(" ?[,;] ?", cells[target]))
    return sets


def _from_gmt(table: Table, rows: list[tuple[int, list[str]]]) -> GeneSets:
    sets: GeneSets = {}
    for i, (name, _, *cells) in rows:
        genes = [re.sub(r",\d\.\d+$", "", cell) for cell in cells if cell]  # Enrichr appends a weight
        if not name:
            raise table.error("This set has no name. Put one in the first cell.", row=i)
        if set(sets.setdefault(name, genes)) != set(genes):
            raise table.error(f"An earlier set with other genes is also named {name!r}. Rename one.", row=i)
    members = {gene for genes in sets.values() for gene in genes}
    seconds = [cells[1] for _, cells in rows if cells[1] not in cells[0] and cells[1] not in cells[2:]]
    genes = [cell for cell in seconds if not is_missing(cell) and (cell in members or count_genes([cell]))]
    if 5 * len(genes) > len(rows):
        raise table.error(
            f"In GMT the second cell of a line is a description, but here it is a gene: {listing(genes)}. "
            "Insert a description, such as 'na', after each name."
        )
    return sets

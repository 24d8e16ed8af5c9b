"""Recognise the names of genes and probes."""

import re
from collections.abc import Iterable

from skdeconv._expression import PROBE_ID, SEQUENCE_ID

# Genes that most tables have, and after which nobody names a sample or a cell type.
_SYMBOL = re.compile(
    r"A1BG|A2M|AAAS|ACTB|ALB|B2M|BCL2|CCL\d+|CD2[2478]|CD3[DEG]|CD79[AB]|CD8[AB]|COL\d+A\d|CXC[LR]\d+|EEF1A1|"
    r"FCGR\d[AB]|GAPDH|GNLY|GZM[ABHK]|HBB|HLA-[A-G]\w*|IL\d+R\w*|LYZ|MS4A\d+|NKG7|PTPRC|RP[LS]\d+A?|"
    r"S100A\d+|SLC\d+A\d+|TMEM\d+|TNFR?SF\d+|VIM|ZNF\d+",
    re.I,
)
_OTHER_ID = re.compile(rf"{PROBE_ID.pattern}|{SEQUENCE_ID.pattern}|gene.?\d+", re.I)


def count_symbols(names: Iterable[str]) -> int:
    """How many names are well-known gene symbols."""
    return sum(map(bool, map(_SYMBOL.fullmatch, names)))


def count_genes(names: list[str]) -> int:
    """How many names are well-known symbols, or ids of genes or probes."""
    return count_symbols(names) + sum(map(bool, map(_OTHER_ID.fullmatch, names)))

"""Read the class labels of GSEA and GenePattern."""

import re
from collections.abc import Iterable

import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.io._numbers import parse
from skdeconv.io._table import StrPath, Table, read_table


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
        As in `read_anndata`.

    Returns
    -------
    Series of shape (n_samples,)

    Examples
    --------
    >>> groups = read_cls("Leukemia.cls", samples=bulk.index)  # doctest: +SKIP
    """
    table = read_table(path, encoding=encoding)
    rows = [row.replace('"', "").replace(";", " ").strip(", \t") for row in table.rows]
    if rows[0].lower() == "#numeric" and len(rows) > 2:
        values = [parse(cell, ".") for cell in " ".join(rows[2:]).split()]
        if None in values:
            raise table.error("A numeric CLS file must hold one profile. Save each in a file of its own.")
        labels = pd.Series(values, name="class", dtype=float)
    else:
        labels = pd.Series(_classes(table, rows), name="class", dtype=object)
    if samples is None:
        return labels
    names = as_names(samples)
    if len(names) != len(labels):
        raise table.error(f"There are {len(labels)} labels for {len(names)} samples. Use its own GCT file.")
    return labels.set_axis(names)


def _classes(table: Table, rows: list[str]) -> list[str]:
    counts = re.split(r"[\s,]+", rows[0])
    if len(rows) < 3 or len(counts) < 2 or not all(map(str.isdecimal, counts)) or not rows[1].startswith("#"):
        raise table.error("A CLS file must have three lines, such as '3 2 1', '# Stable ACR' and '0 0 1'.")
    names, labels = (re.findall(r"[^\s,]+", line) for line in (rows[1][1:], " ".join(rows[2:])))
    used = list(dict.fromkeys(labels))
    if (len(labels), len(names)) != (int(counts[0]), int(counts[1])):
        raise table.error(
            f"{counts[0]} samples in {counts[1]} classes are declared, but there are {len(labels)} labels "
            f"({listing(used)}) and the classes {listing(names)}, which cannot have spaces. Correct it.",
            row=0,
        )
    by_name = {name.casefold(): name for name in names}
    if set(used) <= set(names) or all(label.casefold() in by_name for label in used):
        return [label if label in names else by_name[label.casefold()] for label in labels]
    # GSEA gives the names to the labels in order of appearance. Their numbers or initials must not disagree.
    if all(map(str.isdecimal, used)):
        in_order = used == sorted(used, key=int)
    else:
        meant = [[name for name in names if name.casefold().startswith(label.casefold())] for label in used]
        in_order = all(name in fits or not fits for name, fits in zip(names, meant, strict=False))
    if len(used) != len(names) or not in_order:
        raise table.error(
            f"The labels appear in the order {listing(used)}, so it is not certain which of {listing(names)} "
            "each stands for. Write the names of the classes on this line instead.",
            row=2,
        )
    return [names[used.index(label)] for label in labels]

"""Users' names, drawn as plain text that fits."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis

from skdeconv._expression import as_names, current_symbols

SMALL = 8
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
STARS_KEY = "* FDR ≤ 0.05   ** FDR ≤ 0.01"
_LONGEST = 64


def shortened(names: Iterable[Any], width: int = _LONGEST) -> list[str]:
    """Names with the middle cut out of long ones, unless two would then read the same."""
    full = [" ".join(str(name).split()) for name in names]
    tail = width // 3
    short = [n if len(n) <= width else f"{n[: width - tail - 1]}…{n[-tail:]}" for n in full]
    readings = Counter(cut for cut, _ in set(zip(short, full, strict=True)))
    return [cut if readings[cut] == 1 else name for cut, name in zip(short, full, strict=True)]


def shown_genes(genes: pd.Index) -> dict[Any, str]:
    """Each gene's name for a reader. An Ensembl or Entrez id gives way to its symbol."""
    names = as_names(genes)
    is_id = names.str.fullmatch(r"\d+|ENS(?:MUS|RNO)?G[\d.]+")
    if genes.dtype.kind == "i" or not is_id.any():  # the columns of an array are only numbered
        return dict(zip(genes, names, strict=True))
    return dict(zip(genes, np.where(is_id, current_symbols(names), names), strict=True))


def inches(names: Iterable[Any]) -> float:
    """Roughly the width of the longest name, once shortened."""
    return max((sum(0.077 if c.isupper() else 0.064 for c in n) for n in shortened(names)), default=0)


def set_title(ax: Axes, *lines: Any, width: int = 30) -> None:
    text = "\n".join(
        textwrap.fill(line, width, break_on_hyphens=False) for line in shortened(lines, 3 * width)
    )
    ax.set_title(text, fontsize=SMALL + 1, **PLAIN)


def set_names(
    axis: Axis, names: Iterable[Any], positions: Any = None, *, room: float = np.inf, counts: Any = None
) -> None:
    """Tick labels. Along x they are turned if wider than the ``room``, in inches, that each has."""
    labels = shortened(names)
    style: dict[str, Any] = {}
    if inches(labels) > room:
        angle = 90 if room < 0.2 or inches(labels) > 1.6 else 45
        style = {"rotation": angle, "ha": "right", "rotation_mode": "anchor"}
        style["va"] = "center" if angle == 90 else "top"
    if counts is not None:
        gap = "\n" if isinstance(axis, XAxis) and not style else " "
        labels = [f"{label}{gap}(n = {n})" for label, n in zip(labels, counts, strict=True)]
    axis.set_ticks(range(len(labels)) if positions is None else positions, labels, **PLAIN, **style)


def add_legend(ax: Axes, handles: Sequence[Artist], names: Iterable[Any], title: str | None = None) -> None:
    """A legend to the right of the Axes."""
    legend = ax.legend(
        handles,
        ["name"] * len(handles),  # some versions of matplotlib drop labels that start with "_"
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        fontsize=SMALL,
        title=title,
        title_fontsize=SMALL,
        alignment="left",
        ncols=1 + (len(handles) - 1) // 24,
    )
    for text, name in zip(legend.get_texts(), shortened(names), strict=True):
        text.set(text=name, **PLAIN)


def add_note(ax: Axes, text: str) -> None:
    """Figures in the top left corner of a panel."""
    ax.text(0.04, 0.98, text, transform=ax.transAxes, va="top", fontsize=SMALL, **PLAIN)


def stars(fdr: float) -> str:
    return "**" if fdr <= 0.01 else "*" if fdr <= 0.05 else ""


def telling_columns(table: pd.DataFrame, columns: list[str]) -> list[str]:
    """The columns worth printing in a label: the cell type, and the others where they vary."""
    return [name for name in columns if name in ("cell_type", "direction") or table[name].nunique() > 1]

"""Every sample's fractions."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from skdeconv.exceptions import InputError
from skdeconv.metrics import as_fractions
from skdeconv.plotting._canvas import Target, label_panels, nothing_to_show, panel
from skdeconv.plotting._groups import by_lineage, group_codes
from skdeconv.plotting._marks import colour, hatch
from skdeconv.plotting._text import PLAIN, SMALL, add_legend, inches, set_names, shortened

_MOST_NAMED_SAMPLES, _MOST_STACKED_TYPES, _MOST_TYPES = 80, 24, 200


def plot_fractions(
    proportions: Any, groups: Any = None, *, parents: Mapping[Any, Any] | None = None, ax: Target = None
) -> Axes:
    """A stacked bar for each sample, sorted by the most abundant type within each group.

    Over 80 samples go unnamed. If there are then over 8 types, each type gets a lane of its own.

    Parameters
    ----------
    proportions : DataFrame of shape (n_samples, n_types)
    groups : array-like of shape (n_samples,), optional
    parents : dict, optional
        Each type's lineage, such as ``basis.parents``. The types of a lineage then lie together and, if there
        are over 8 types, take shades of one colour.
    ax : Axes or empty Figure, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.datasets import make_cohort
    >>> cohort = make_cohort()
    >>> ax = plot_fractions(cohort.fractions, cohort.groups, ax=Figure())
    """
    table = as_fractions(pd.DataFrame(proportions).astype(float)).fillna(0)
    n_samples, n_types = table.shape
    if table.empty:
        return nothing_to_show(ax, "No fractions")
    if n_types > _MOST_TYPES:
        raise InputError(
            f"proportions has {n_types:,} types, and a plot holds {_MOST_TYPES}. Is it transposed?"
        )
    codes, names = (np.zeros(n_samples, int), []) if groups is None else group_codes(groups, table)
    layers = by_lineage(table, parents)
    order = np.lexsort((-table.iloc[:, table.mean().argmax()].to_numpy(), codes))
    table, codes = table.iloc[order, layers], codes[order]
    named, hatched = n_samples <= _MOST_NAMED_SAMPLES, bool(hatch(n_types - 1))
    in_lanes = n_types > _MOST_STACKED_TYPES or (hatched and not named)

    gap = max(0.6, n_samples / _MOST_NAMED_SAMPLES)  # between groups, in bars
    x = np.arange(n_samples) + codes * gap
    width = max(0.14 * x[-1], 2.5) if named else 9
    rooms = width * (np.bincount(codes) + 0.6) / (x[-1] + 1)
    titles = [_fitted(name, room) for name, room in zip(names, rooms, strict=False)]
    above = max((1.15 * inches([title]) if turned else 0.3 for title, turned in titles), default=0)
    height = max(3, (0.3 if in_lanes else 0.19) * n_types) + 0.6 + above + named * inches(table.index)
    axes = panel(ax, (width + 1.5 + inches(table.columns), height))

    half = 0.44 if named else 0.5
    edges = np.column_stack([x - half, x + half]).ravel()
    # A type keeps its colour from plot to plot, unless colours repeat and neighbours might share one.
    families = pd.Series([(parents or {}).get(name, name) for name in table.columns], dtype=object)
    numbers = pd.factorize(families)[0] if hatched else layers
    if in_lanes:
        _lanes(axes, table, edges, numbers * bool(parents))
    else:
        _stack(axes, table, edges, numbers)
    set_names(axes.xaxis, table.index if named else [], x if named else [], room=width / n_samples)
    for code, (title, turned) in enumerate(titles):
        style = {"rotation": 90 * turned, "ha": "center", "va": "bottom", "fontsize": SMALL + 1, **PLAIN}
        axes.text(x[codes == code].mean(), 1.02, title, transform=axes.get_xaxis_transform(), **style)
    axes.set_xlim(-0.6, x[-1] + 0.6)
    across = "" if named else f"{n_samples:,} samples"
    label_panels([axes], across, "Share, from 0 to the type's largest" if in_lanes else "Share of the sample")
    return axes


def _stack(ax: Axes, table: pd.DataFrame, edges: np.ndarray, numbers: np.ndarray) -> None:
    levels = np.vstack([np.zeros(len(table)), table.to_numpy().T.cumsum(axis=0)])
    handles = []
    for layer, number in enumerate(numbers):
        paleness = 0.9 * (numbers[:layer] == number).sum() / (numbers == number).sum()
        shade = (1 - paleness) * np.array(to_rgb(colour(number))) + paleness
        style: dict[str, Any] = {"facecolor": tuple(shade), "hatch": hatch(number), "edgecolor": "white"}
        _bars(ax, edges, levels[layer], levels[layer + 1], **style)
        handles.append(Patch(linewidth=0, **style))
    add_legend(ax, handles[::-1], table.columns[::-1])
    ax.set_ylim(0, max(1, levels.max()))
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _lanes(ax: Axes, table: pd.DataFrame, edges: np.ndarray, numbers: np.ndarray) -> None:
    largest = table.to_numpy().max(axis=0)
    for lane, shares in enumerate(table.to_numpy().T):
        floor = np.full(len(table), float(lane))
        _bars(ax, edges, floor, floor + 0.9 * shares / (largest[lane] or 1), facecolor=colour(numbers[lane]))
    names = [f"{name} (max {top:.1%})" for name, top in zip(table.columns, largest, strict=True)]
    set_names(ax.yaxis, names, np.arange(len(names)) + 0.3)
    ax.set_ylim(0, len(names))


def _bars(ax: Axes, edges: np.ndarray, low: np.ndarray, high: np.ndarray, **style: Any) -> None:
    """One outline for all the bars, not a rectangle each, so that large cohorts stay light."""
    low, high = (np.column_stack([ends, np.zeros_like(ends)]).ravel()[:-1] for ends in (low, high))
    ax.stairs(high, edges, baseline=low, fill=True, linewidth=0, antialiased=False, **style)


def _fitted(name: Any, room: float) -> tuple[str, bool]:
    """A group's name on up to three lines of ``room`` inches, or else to be turned upright."""
    lines = textwrap.wrap(shortened([name])[0], max(1, int(12 * room)), break_long_words=False)
    if len(lines) <= 3 and 1.15 * inches(lines) <= room:
        return "\n".join(lines), False
    return shortened([name], 24)[0], True

"""Every sample's fractions."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from skdeconv.metrics import as_fractions
from skdeconv.plotting._canvas import Target, label_panels, nothing_to_show, panel
from skdeconv.plotting._groups import group_codes
from skdeconv.plotting._marks import colour, hatch
from skdeconv.plotting._text import PLAIN, SMALL, add_legend, inches, set_names, shortened

_MOST_NAMED_SAMPLES, _MOST_TYPES = 80, 200


def plot_fractions(proportions: Any, groups: Any = None, *, ax: Target = None) -> Axes:
    """A stacked bar for each sample, sorted by the most abundant type within each group.

    Over 80 samples go unnamed. If there are then over 8 types, each type gets a lane of its own.

    Parameters
    ----------
    proportions : DataFrame of shape (n_samples, n_types)
    groups : array-like of shape (n_samples,), optional
    ax : Axes or empty Figure, optional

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
        raise ValueError(
            f"proportions has {n_types:,} types, and a plot holds {_MOST_TYPES}. Is it transposed?"
        )
    codes, names = (np.zeros(n_samples, int), []) if groups is None else group_codes(groups, table)
    by_abundance = np.argsort(-table.mean().to_numpy(), kind="stable")
    order = np.lexsort((-table.iloc[:, by_abundance[0]].to_numpy(), codes))
    table, codes = table.iloc[order, by_abundance], codes[order]
    named, hatched = n_samples <= _MOST_NAMED_SAMPLES, bool(hatch(n_types - 1))
    in_lanes = n_types > 24 or (hatched and not named)

    x = np.arange(n_samples) + codes * max(0.6, n_samples / 80)
    width = max(0.14 * x[-1], 2.5) if named else 9
    rooms = width * (np.bincount(codes) + 0.6) / (x[-1] + 1)
    titles = [_fitted(name, room) for name, room in zip(names, rooms, strict=False)]
    above = max((1.15 * inches([title]) if turned else 0.3 for title, turned in titles), default=0)
    height = max(3, (0.3 if in_lanes else 0.19) * n_types) + 0.6 + above + named * inches(table.index)
    axes = panel(ax, (width + 1.5 + inches(table.columns), height))

    half = 0.44 if named else 0.5
    edges = np.column_stack([x - half, x + half]).ravel()
    if in_lanes:
        _lanes(axes, table, edges)
    else:
        # A type keeps its colour from plot to plot, unless colours repeat and neighbours might share one.
        _stack(axes, table, edges, np.arange(n_types) if hatched else by_abundance)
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
        style: dict[str, Any] = {"facecolor": colour(number), "hatch": hatch(number), "edgecolor": "white"}
        _bars(ax, edges, levels[layer], levels[layer + 1], **style)
        handles.append(Patch(linewidth=0, **style))
    add_legend(ax, handles[::-1], table.columns[::-1])
    ax.set_ylim(0, max(1, levels.max()))
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _lanes(ax: Axes, table: pd.DataFrame, edges: np.ndarray) -> None:
    largest = table.to_numpy().max(axis=0)
    for lane, shares in enumerate(table.to_numpy().T):
        floor = np.full(len(table), float(lane))
        _bars(ax, edges, floor, floor + 0.9 * shares / (largest[lane] or 1), facecolor=colour(0))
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

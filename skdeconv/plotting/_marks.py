"""Colours that colour-blind readers can tell apart, and marks that several plots share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy import stats

from skdeconv.plotting._canvas import Target, panel
from skdeconv.plotting._text import PLAIN, SMALL, inches, set_names

# Okabe and Ito's palette. Past its eight colours, hatches and markers tell things apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "++")
_MARKERS = "os^DvPX"
UP, DOWN, GREY = "#D55E00", "#0072B2", "#B8B8B8"

_CELL, _SMALL_CELL = 0.17, 0.12  # inches for a row of a heat map
_MANY_NAMES, _MOST_NAMES = 60, 160  # past these, names are set smaller, and then left out
_CELLS_ACROSS = 400  # of the grid by which points are thinned
_BRIGHTNESS = (0.3, 0.6, 0.1)  # of red, green and blue to the eye


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def hatch(number: int) -> str:
    return _HATCHES[number // len(_COLOURS) % len(_HATCHES)]


def marker(number: int) -> str:
    return _MARKERS[number % len(_MARKERS)]


def thinned(points: np.ndarray) -> np.ndarray:
    """Of (n_points, 2), one in each cell of a grid finer than a dot: it looks the same, and draws fast."""
    if len(points) < _CELLS_ACROSS:
        return points
    cells = ((points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-12) * _CELLS_ACROSS).astype(int)
    return points[np.unique(cells @ [_CELLS_ACROSS + 1, 1], return_index=True)[1]]


def heat_map(
    ax: Target,
    values: pd.DataFrame,
    label: str,
    *,
    limits: tuple[float, float],
    cmap: str = "Blues",
    notes: pd.DataFrame | None = None,
    cell: float = _CELL,
    size: tuple[float, float] | None = None,
) -> Axes:
    """A table as colours, grey where NaN. Rows or columns too many to read go unnamed.

    A caller that gives the figure's ``size`` names the columns itself.
    """
    n_rows, n_columns = values.shape
    named_rows, named_columns = n_rows <= _MOST_NAMES, n_columns <= _MOST_NAMES and size is None
    if _MANY_NAMES < n_rows <= _MOST_NAMES and size is None:
        cell = _SMALL_CELL
    width = n_columns * max(cell, min(0.5, 4 / n_columns)) if named_columns else 8
    height = max(1.6, n_rows * cell) if named_rows else 6
    fitting = (
        width + 1.4 + max(named_rows * inches(values.index), 1),
        height + 0.7 + named_columns * inches(values.columns),
    )
    axes = panel(ax, size or fitting)
    width, height = size or (width, height)
    colours = colormaps[cmap].with_extremes(bad=GREY)
    grid = values.to_numpy(dtype=float)
    image = axes.imshow(grid, colours, aspect="auto", interpolation="nearest", origin="upper")
    image.set_clim(*limits)
    set_names(axes.yaxis, values.index if named_rows else [])
    set_names(axes.xaxis, values.columns if named_columns else [], room=0.9 * width / n_columns)
    axes.tick_params(length=0, labelsize=SMALL if cell >= _CELL else SMALL - 1.5)
    axes.spines[:].set(visible=True, linewidth=0.5)
    axes.grid(False)
    _add_colour_bar(axes, image, label, (width, height))
    if notes is not None:
        _write_in_cells(axes, image, notes)
    return axes


def _add_colour_bar(ax: Axes, image: Any, label: str, size: tuple[float, float]) -> None:
    """A bar of one size whatever the map's, with an arrow at each end that some values pass."""
    values, (low, high) = image.get_array().compressed(), image.get_clim()
    ends = {(False, False): "neither", (True, False): "min", (False, True): "max", (True, True): "both"}
    extend = ends[(values < low).any(), (values > high).any()]
    width, height = size
    bar = ax.figure.colorbar(
        image, ax=ax, shrink=min(1, 2.2 / height), aspect=14, extend=extend, anchor=(0, 1), pad=0.15 / width
    )
    bar.set_label(label, fontsize=SMALL)
    bar.ax.tick_params(labelsize=SMALL)


def _write_in_cells(ax: Axes, image: Any, notes: pd.DataFrame) -> None:
    is_dark = image.to_rgba(image.get_array())[..., :3] @ _BRIGHTNESS < 0.5
    style = {"ha": "center", "va": "center", "fontsize": SMALL - 1, **PLAIN}
    for (row, column), note in np.ndenumerate(notes.fillna("").to_numpy()):
        if note:
            ax.text(column, row, note, color="white" if is_dark[row, column] else "black", **style)


def scatter_with_line(ax: Axes, x: Any, y: Any) -> None:
    """Points, and their least-squares line with its 95% confidence band."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    known = np.isfinite(x) & np.isfinite(y)
    x, y, n = x[known], y[known], known.sum()
    ax.scatter(x, y, s=16 if n < 200 else 5, color=colour(0), alpha=0.75, linewidths=0, zorder=3)
    if n < 3 or np.ptp(x) == 0:
        return
    fit, along = stats.linregress(x, y), np.linspace(x.min(), x.max(), 50)
    line = fit.intercept + fit.slope * along
    half = stats.t.ppf(0.975, n - 2) * fit.stderr * np.sqrt(x.var() + (along - x.mean()) ** 2)
    ax.plot(along, line, color="black", linewidth=1)
    ax.fill_between(along, line - half, line + half, color=GREY, alpha=0.4, linewidth=0)


def leave_headroom(ax: Axes, share: float) -> None:
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + share * (high - low))

"""Where a plot is drawn."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skdeconv.exceptions import InputError
from skdeconv.plotting._text import SMALL

Target = Axes | Figure | Sequence[Axes] | np.ndarray | None

_MOST_PANELS = 200


def grid_columns(n: int) -> int:
    """Up to five panels in a row, with the rows evenly filled."""
    return ceil(n / ceil(n / 5)) if n else 1


def panels(
    ax: Target, n: int, size: tuple[float, float], *, n_columns: int | None = None, margin: float = 0
) -> list[Axes]:
    """``n`` Axes in ``ax``. A figure of our own gives each ``size`` inches, plus ``margin`` for a legend."""
    if n > _MOST_PANELS:
        raise InputError(f"This would be {n:,} panels, and a figure holds {_MOST_PANELS}. Plot a subset.")
    n_columns = n_columns or grid_columns(n)
    shape = (ceil(n / n_columns), n_columns)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure()
    place = ax.get_subplotspec() if isinstance(ax, Axes) else None
    if isinstance(ax, Figure):
        if ax.axes:
            raise InputError("A Figure passed as ax must be empty. Pass some of its Axes instead.")
        ax.set_size_inches(shape[1] * size[0] + margin, shape[0] * size[1])
        ax.set_layout_engine("constrained")
        grid = ax.add_gridspec(*shape)
        axes = [ax.add_subplot(grid[i]) for i in range(n)]
    elif n > 1 and place is not None and isinstance(ax, Axes):
        parts = place.subgridspec(*shape)
        axes = [ax.figure.add_subplot(parts[i]) for i in range(n)]
        ax.remove()
    else:
        axes = list(np.asarray(ax, dtype=object).ravel()[:n])
        if not all(isinstance(each, Axes) for each in axes):
            raise TypeError(f"ax must be Axes, a list of Axes or an empty Figure, not {type(ax).__name__}.")
        if len(axes) < n:
            raise InputError(f"This plot has {n} panels, but ax holds {len(axes)}. Pass {n} Axes, or none.")
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=SMALL)
    return axes


def panel(ax: Target, size: tuple[float, float]) -> Axes:
    return panels(ax, 1, size)[0]


def nothing_to_show(ax: Target, why: str) -> Axes:
    """A note in place of a plot, since an empty result is no error."""
    axes = panel(ax, (4.5, 0.8))
    axes.text(0.5, 0.5, why, ha="center", va="center", transform=axes.transAxes)
    axes.set_axis_off()
    return axes


def label_panels(axes: list[Axes], x: str = "", y: str = "", n_columns: int | None = None) -> None:
    """Name the axes along the left and the bottom of a grid."""
    n_columns = n_columns or grid_columns(len(axes))
    for each in axes[::n_columns]:
        each.set_ylabel(y, fontsize=SMALL + 1, parse_math=False, usetex=False)
    for each in axes[-n_columns:]:
        each.set_xlabel(x, fontsize=SMALL + 1, parse_math=False, usetex=False)

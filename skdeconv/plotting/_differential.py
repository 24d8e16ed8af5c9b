"""Calls against FDR, and volcano plots."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import StrMethodFormatter

from skdeconv._results import analyses, check_fdr, key_columns, read_results, surest_first
from skdeconv.plotting._canvas import Target, grid_columns, label_panels, nothing_to_show, panels
from skdeconv.plotting._marks import DOWN, GREY, UP, thinned
from skdeconv.plotting._text import PLAIN, SMALL, add_legend, inches, set_title, shortened, telling_columns

_SIDES = ((1, "greater", "Up", UP, "-"), (-1, "less", "Down", DOWN, "--"))
_VOLCANO = (2.7, 2.7)  # inches
_HIGHEST_STRENGTH = 20  # in -log10 FDR; a few surer genes would flatten all the others


def plot_fdr_curves(de: Any, *, fdr: float | None = None, ax: Target = None) -> list[Axes]:
    """The number of genes called up and down in each cell type, at each FDR.

    Parameters
    ----------
    de : fitted CellTypeSpecificDE, TimeCourse or DataFrame
        An estimator gives the paper's two one-sided tests, from ``fdr_curves_``. A table of results gives
        its own calls, split by direction, so ``de.results_`` shows the counts of a two-sided test.
    fdr : float, optional
        Where to draw the cut-off. By default the estimator's, or 0.1.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.datasets import make_cohort
    >>> from skdeconv.differential import whole_tissue_sam
    >>> cohort = make_cohort()
    >>> axes = plot_fdr_curves(whole_tissue_sam(cohort.expression, cohort.groups), ax=Figure())
    """
    fdr, table = _cutoff(de, fdr), getattr(de, "fdr_curves_", de)
    one_sided = "n_calls" in getattr(table, "columns", ())
    table = table if one_sided else read_results(de)
    if table.empty:
        return [nothing_to_show(ax, "No gene was tested")]
    drawn, n_columns = _titled_panels(table, ax, (2.1, 2.2), margin=1.3)
    most = 10
    for axes, rows in drawn:
        handles = []
        for sign, alternative, _, colour, dashes in _SIDES:
            if one_sided:
                calls = rows[rows["alternative"] == alternative].groupby("fdr")["n_calls"].max().cummax()
            else:
                calls = rows["fdr"][np.sign(rows["statistic"]) == sign].value_counts().sort_index().cumsum()
            calls = calls[calls.index < 1]
            x, y = [0, *calls.index, 1], [0, *calls, np.max(calls.to_numpy(), initial=0)]
            handles += axes.step(x, y, where="post", color=colour, linestyle=dashes, linewidth=1.3)
            most = max(most, y[-1])
        handles.append(axes.axvline(fdr, color="black", linestyle=":", linewidth=0.9))
    for axes, _ in drawn:
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.set(xlim=(0, 1), ylim=(-0.2, 1.5 * most), xticks=[0, 0.5, 1])
    all_axes = [axes for axes, _ in drawn]
    names = ["Up", "Down", f"FDR {fdr:g}"]
    add_legend(all_axes[n_columns - 1], handles, names, "One-sided tests" if one_sided else None)
    label_panels(all_axes, "False discovery rate", "Genes called", n_columns)
    return all_axes


def plot_volcano(de: Any, *, fdr: float | None = None, n_labels: int = 6, ax: Target = None) -> list[Axes]:
    """Each gene's fold change against its FDR, in each cell type. Triangles lie above the axis's range.

    Parameters
    ----------
    de : fitted CellTypeSpecificDE, TimeCourse or DataFrame of results
    fdr : float, optional
        Genes at or below it are coloured. By default the estimator's, or 0.1.
    n_labels : int, default=6
        The most called genes to name in each panel. One that would cover another name is passed over.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.datasets import make_cohort
    >>> from skdeconv.differential import whole_tissue_sam
    >>> cohort = make_cohort()
    >>> axes = plot_volcano(whole_tissue_sam(cohort.expression, cohort.groups), ax=Figure())
    """
    fdr, table = _cutoff(de, fdr), read_results(de, ("statistic", "fdr", "log2_fold_change"))
    table = table[np.isfinite(table["log2_fold_change"].astype(float))]
    if table.empty:
        return [nothing_to_show(ax, "No gene was tested")]
    with np.errstate(divide="ignore"):
        strength = -np.log10(table["fdr"])
    highest = strength.replace(np.inf, 0).max()
    ceiling = max(min(highest, _HIGHEST_STRENGTH), -np.log10(fdr)) + 0.3
    table = table.assign(y=strength.clip(upper=ceiling), beyond=strength > ceiling)
    drawn, n_columns = _titled_panels(table, ax, _VOLCANO, margin=1.2)
    for axes, rows in drawn:
        side = np.sign(rows["statistic"]) * (rows["fdr"] <= fdr)
        _draw_points(axes, rows, side)
        axes.axhline(-np.log10(fdr), color="black", linestyle=":", linewidth=0.9)
        reach = 1.1 * max(rows["log2_fold_change"].abs().max(), 1)
        axes.set(xlim=(-reach, reach), ylim=(-0.03 * ceiling, 1.25 * ceiling))
        for sign, alternative, word, _, _ in _SIDES:
            if _setting(de, "alternative", "two-sided") in ("two-sided", alternative):
                count = f"{(side == sign).sum():,} {word.lower()}"
                corner = "right" if sign > 0 else "left"
                axes.text(
                    0.5 + 0.47 * sign, 0.99, count, size=SMALL, ha=corner, va="top", transform=axes.transAxes
                )
        _name_genes(axes, rows[side != 0], n_labels)
    all_axes = [axes for axes, _ in drawn]
    handles = [Line2D([], [], color=colour, marker="o", markersize=4, ls="") for colour in (UP, DOWN, GREY)]
    handles.append(Line2D([], [], color="black", linestyle=":", linewidth=0.9))
    names = ["Up", "Down", "Not called", f"FDR {fdr:g}"]
    if table["beyond"].any():
        handles.append(Line2D([], [], color="black", marker="^", markersize=4, ls=""))
        names.append("Off the scale")
    add_legend(all_axes[n_columns - 1], handles, names)
    label_panels(all_axes, "log2 fold change", "-log10 FDR", n_columns)
    return all_axes


def _draw_points(ax: Axes, rows: pd.DataFrame, side: pd.Series) -> None:
    """``side`` is 1 for a gene that is called up, -1 for one that is called down, and else 0."""
    for sign, colour in ((0, GREY), (1, UP), (-1, DOWN)):
        for beyond, points in rows[side == sign].groupby("beyond"):
            shown = points[["log2_fold_change", "y"]].to_numpy(dtype=float)
            x, y = (shown if sign else thinned(shown)).T
            shape, size = ("^", 14) if beyond else ("o", 7 if sign else 4)
            ax.scatter(x, y, size, colour, marker=shape, linewidths=0, rasterized=True)


def _setting(de: Any, name: str, default: Any) -> Any:
    """A parameter of the estimator, or of those of a time course. A table has none."""
    first = next(iter(getattr(de, "estimators_", {}).values()), de)
    return default if isinstance(first, pd.DataFrame) else getattr(first, name, default)


def _cutoff(de: Any, fdr: float | None) -> float:
    fdr = _setting(de, "fdr", 0.1) if fdr is None else fdr
    check_fdr(fdr)
    return fdr


def _titled_panels(
    table: pd.DataFrame, ax: Target, size: tuple[float, float], margin: float
) -> tuple[list[tuple[Axes, pd.DataFrame]], int]:
    """A panel for each analysis, with a row for each time point or contrast if they share their types."""
    parts, keys = list(analyses(table)), key_columns(table)
    n_types = table["cell_type"].nunique()
    regular = n_types < len(parts) and 1 < n_types <= 8 and len(parts) % n_types == 0
    n_columns = n_types if regular else grid_columns(len(parts))
    titled = ["cell_type", *(name for name in telling_columns(table, keys) if name != "cell_type")]
    axes = panels(ax, len(parts), size, n_columns=n_columns, margin=margin)
    for each, (key, _) in zip(axes, parts, strict=True):
        set_title(each, *(key[name] for name in titled))
    return list(zip(axes, (rows for _, rows in parts), strict=True)), n_columns


def _name_genes(ax: Axes, called: pd.DataFrame, n_labels: int) -> None:
    """Name the surest calls, each above or below its point, wherever no other name stands yet."""
    strongest = surest_first(called).head(10 * n_labels)
    places = ax.transLimits.transform(strongest[["log2_fold_change", "y"]].to_numpy(dtype=float))
    halo = withStroke(linewidth=2, foreground="white")
    style = {"ha": "center", "va": "center", "size": SMALL - 1.5, "path_effects": [halo], **PLAIN}
    taken: list[tuple[float, float, float]] = []
    for name, (x, y) in zip(shortened(strongest["gene"], 18), places, strict=True):
        half = inches([name]) / (_VOLCANO[0] - 0.5) / 2
        centre = np.clip(x, half + 0.01, 1 - half)
        for height in (y + 0.04, y - 0.045):
            free = all(abs(centre - a) > half + w or abs(height - b) > 0.06 for a, b, w in taken)
            if free and len(taken) < n_labels:
                ax.text(centre, height, name, transform=ax.transAxes, **style)
                taken.append((centre, height, half))
                break

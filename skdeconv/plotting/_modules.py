"""Gene modules: their overlap, their scores in sorted cells, and their MDI."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import align, as_names, listing
from skdeconv.exceptions import InputError
from skdeconv.modules import MDIRanker, Validation, jaccard
from skdeconv.plotting._canvas import Target, label_panels, nothing_to_show, panels
from skdeconv.plotting._marks import GREY, colour, heat_map, leave_headroom, scatter_with_line
from skdeconv.plotting._text import SMALL, add_note, inches, set_names, set_title

_MOST_NAMED_MODULES = 60


def plot_jaccard(modules: Any, targets: Any = None, *, ax: Target = None) -> Axes:
    """A heat map of the share of genes that each two modules have in common.

    Parameters
    ----------
    modules : dict, path or DataFrame
        Anything that ``skdeconv.modules.jaccard`` takes, or the square table that it returns.
    targets : dict or Series, optional
        Each module's cell type. Modules are then grouped and labelled by type.
    ax : Axes or empty Figure, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = plot_jaccard({"a": ["CD19", "CD22"], "b": ["CD19", "MS4A1"]}, ax=Figure())
    """
    is_square = isinstance(modules, pd.DataFrame) and modules.index.equals(modules.columns)
    table = modules if is_square else jaccard(modules)
    if targets is None:
        return heat_map(ax, table, "Jaccard index", limits=(0, 1))
    types = pd.Series(targets).astype(object).reindex(table.index).fillna("no target").astype(str)
    types = types.sort_values(kind="stable")
    axes = heat_map(ax, table.loc[types.index, types.index], "Jaccard index", limits=(0, 1), size=(6.4, 5.4))
    _name_blocks(axes.xaxis, types, 4.4)
    _name_blocks(axes.yaxis, types, np.inf)
    return axes


def _name_blocks(axis: Axis, types: pd.Series, length: float) -> None:
    """Label runs of modules by their type, in place of their names, along an axis of ``length`` inches."""
    sizes = types.groupby(types, sort=False).size()
    ends = sizes.cumsum().to_numpy() - 0.5
    room = length * sizes.min() / len(types)
    set_names(axis, sizes.index, ends - sizes.to_numpy() / 2, room=room, counts=sizes)
    rule = axis.axes.axvline if isinstance(axis, XAxis) else axis.axes.axhline
    for end in ends[:-1]:
        rule(end, color="black", linewidth=0.6)


def plot_module_types(ranker: MDIRanker, *, dataset: Any = None, ax: Target = None) -> Axes:
    """A heat map of each module's mean score in each sorted cell type, in the order of the ranking.

    Past 60 modules, they are labelled only by their target.

    Parameters
    ----------
    ranker : fitted MDIRanker
    dataset : optional
        Needed if the ranker saw several, since their scores are not on one scale.
    ax : Axes or empty Figure, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> scores = pd.DataFrame({"m1": [9.0, 3, 2, 2, 1], "m2": [8.0, 6, 5, 7, 4]})
    >>> ranker = MDIRanker("B").fit(scores, ["B", "T", "NK", "Monocyte", "Neutrophil"])
    >>> ax = plot_module_types(ranker, ax=Figure())
    """
    check_is_fitted(ranker, "profiles_")
    datasets = list(ranker.profiles_.index.unique("dataset"))
    if dataset is None and len(datasets) == 1:
        dataset = datasets[0]
    if dataset not in datasets:
        raise InputError(f"Choose one of the ranker's datasets, {listing(datasets, 20)}, with dataset=.")
    ranking = ranker.ranking_
    table = ranker.profiles_.loc[dataset].T.reindex(ranking.index)
    draw = partial(heat_map, ax, label="Mean module score", limits=(table.min().min(), table.max().max()))
    if len(table) <= _MOST_NAMED_MODULES:
        names = [f"{module} ({target})" for module, target in ranking["cell_type"].items()]
        return draw(table.set_axis(names), cmap="viridis")
    size = (8.5 + inches(table.columns), 2 + 0.2 * table.shape[1])
    axes = draw(table.T, cmap="viridis", size=size)
    _name_blocks(axes.xaxis, ranking["cell_type"].astype(str), 7)
    label_panels([axes], "Modules, by target and falling MDI", "Sorted cells")
    return axes


def plot_mdi(ranker: MDIRanker, *, n_modules: int = 40, ax: Target = None) -> list[Axes]:
    """Each cell type's modules in order of MDI, with 95% intervals. Excluded modules are hollow and last.

    Parameters
    ----------
    ranker : fitted MDIRanker
    n_modules : int, default=40
        The most for each type.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> scores = pd.DataFrame({"m1": [9.0, 3, 2, 2, 1], "m2": [8.0, 6, 5, 7, 4]})
    >>> ranker = MDIRanker("B").fit(scores, ["B", "T", "NK", "Monocyte", "Neutrophil"])
    >>> axes = plot_mdi(ranker, ax=Figure())
    """
    check_is_fitted(ranker, "ranking_")
    if n_modules < 1:
        raise InputError(f"n_modules must be at least 1, not {n_modules!r}.")
    ranking = ranker.ranking_.dropna(subset="mdi")
    if ranking.empty:
        return [nothing_to_show(ax, "No module has an MDI")]
    by_type = list(ranking.groupby("cell_type", sort=False, observed=True))
    n_rows, n_columns = min(n_modules, max(len(rows) for _, rows in by_type)), min(len(by_type), 3)
    axes = panels(ax, len(by_type), (2.3 + inches(ranking.index), 1.1 + 0.15 * n_rows), n_columns=n_columns)
    for each, (name, every) in zip(axes, by_type, strict=True):
        rows = every.head(n_modules)
        y, kept = np.arange(len(rows)), (rows["excluded"] == "").to_numpy()
        each.axvline(0, color=GREY, linewidth=0.8)
        each.hlines(y, rows["mdi_low"], rows["mdi_high"], color=colour(0), linewidth=1)
        each.scatter(rows["mdi"][kept], y[kept], 18, colour(0), zorder=3)
        if not kept.all():
            hollow = each.scatter(rows["mdi"][~kept], y[~kept], 18, "white", edgecolors="#555555", zorder=3)
            each.legend([hollow], ["Excluded"], loc="best", fontsize=SMALL - 1, handletextpad=0)
        set_names(each.yaxis, rows.index)
        each.grid(axis="y", color="#EEEEEE")
        each.set(ylim=(n_rows - 0.3, -0.7), axisbelow=True)
        set_title(each, name, *([f"best {len(rows)} of {len(every)}"] if len(rows) < len(every) else []))
        label_panels([each], "MDI")
    limits = [each.get_xlim() for each in axes]
    for each in axes:
        each.set_xlim(np.min(limits), np.max(limits))
    return axes


def plot_mdi_validation(validation: Validation, *, ax: Target = None) -> list[Axes]:
    """Each module's MDI against its covariance with cell numbers, or its difference between groups.

    Parameters
    ----------
    validation : Validation
        From ``skdeconv.modules.validate_mdi``.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.modules import validate_mdi
    >>> scores = pd.DataFrame({"m1": [9.0, 3, 2, 2, 1], "m2": [8.0, 6, 5, 7, 4], "m3": [7.0, 6, 6, 5, 6]})
    >>> ranker = MDIRanker("B").fit(scores, ["B", "T", "NK", "Monocyte", "Neutrophil"])
    >>> validation = validate_mdi(ranker, scores, cell_numbers=pd.DataFrame({"B": [90, 4, 2, 3, 1]}))
    >>> axes = plot_mdi_validation(validation, ax=Figure())
    """
    if not isinstance(validation, Validation):
        raise TypeError(f"Pass what skdeconv.modules.validate_mdi returns, not {type(validation).__name__}.")
    by_type = list(validation.modules.groupby("cell_type", observed=True))
    if not by_type:
        return [nothing_to_show(ax, "No module could be tested")]
    axes = panels(ax, len(by_type), (2.5, 2.6))
    for each, (name, rows) in zip(axes, by_type, strict=True):
        scatter_with_line(each, rows["mdi"], rows["response"])
        rho, p_value = validation.summary.loc[name, ["rho", "p_value"]]
        figures = "" if pd.isna(rho) else f"Spearman's rho {rho:.2f}\np = {p_value:.2g}, "
        add_note(each, f"{figures}{len(rows)} modules")
        leave_headroom(each, 0.2)
        set_title(each, name)
    what = "Covariance with cell numbers" if validation.measure == "covariance" else "Difference in score"
    label_panels(axes, "MDI", what)
    return axes


def plot_scores_against_cells(scores: pd.DataFrame, cell_numbers: Any, *, ax: Target = None) -> list[Axes]:
    """Some modules' scores against one type's measured numbers, on one scale, with their covariance.

    Parameters
    ----------
    scores : DataFrame of shape (n_samples, n_modules)
    cell_numbers : Series of shape (n_samples,)
        Counts or fractions in any unit; NaN where not measured.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> axes = plot_scores_against_cells(pd.DataFrame({"m1": [5.0, 6, 8]}), [10, 20, 30], ax=Figure())
    """
    scores = pd.DataFrame(scores).astype(float)
    numbers = pd.DataFrame(align(cell_numbers, scores.index, "cell_numbers")).astype(float)
    if numbers.shape[1] != 1:
        raise InputError(f"cell_numbers must be those of one type, not of {listing(numbers.columns)}.")
    if scores.empty:
        return [nothing_to_show(ax, "No scores")]
    axes = panels(ax, scores.shape[1], (2.5, 2.6))
    for each, (name, column) in zip(axes, scores.items(), strict=True):
        scatter_with_line(each, numbers.iloc[:, 0], column)
        add_note(each, f"Covariance {column.cov(numbers.iloc[:, 0]):.3g}")
        set_title(each, name)
    # Equal spans, so that slopes compare.
    span = 1.15 * max(np.ptp(each.get_ylim()) for each in axes)
    for each in axes:
        low = np.mean(each.get_ylim()) - span * 0.5 / 1.15
        each.set_ylim(low, low + span)
    named = isinstance(numbers.columns[0], str)
    label_panels(axes, f"Measured {as_names(numbers.columns)[0] if named else 'cells'}", "Module score")
    return axes

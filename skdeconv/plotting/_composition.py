"""Fractions and scores, by group and over time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from skdeconv._expression import align
from skdeconv.differential import compare_composition
from skdeconv.exceptions import InputError
from skdeconv.metrics import as_fractions
from skdeconv.plotting._canvas import Target, grid_columns, label_panels, nothing_to_show, panels
from skdeconv.plotting._groups import by_lineage, group_codes, group_labels
from skdeconv.plotting._marks import GREY, colour, leave_headroom, marker
from skdeconv.plotting._text import (
    SMALL,
    STARS_KEY,
    add_legend,
    inches,
    set_names,
    set_title,
    shortened,
    stars,
)


def plot_composition(
    proportions: Any,
    groups: Any,
    *,
    tests: pd.DataFrame | None = None,
    parents: Mapping[Any, Any] | None = None,
    subjects: Any = None,
    ax: Target = None,
) -> list[Axes]:
    """Boxes and points of each type's fraction in each group, with the FDR of the difference.

    Parameters
    ----------
    proportions : DataFrame of shape (n_samples, n_types)
    groups : array-like of shape (n_samples,)
    tests : DataFrame, optional
        From ``compare_composition``; by default it is called here.
    parents : dict, optional
        Each type's lineage, such as ``basis.parents``, whose types are then drawn together.
    subjects : array-like of shape (n_samples,), optional
        A line joins the samples of each.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.datasets import make_cohort
    >>> cohort = make_cohort()
    >>> len(plot_composition(cohort.fractions, cohort.groups, ax=Figure()))
    6
    """
    table = as_fractions(pd.DataFrame(proportions).astype(float))
    if parents:
        table = table.iloc[:, by_lineage(table, parents)]
    axes = _boxes(table * 100, groups, tests, ax, subjects)
    label_panels(axes, y="Share of the sample (%)")
    return axes


def plot_interaction(
    proportions: Any, factors: pd.DataFrame, *, subjects: Any = None, ax: Target = None
) -> list[Axes]:
    """Each type's mean fraction along one factor, with a line for each level of another.

    Parameters
    ----------
    proportions : DataFrame of shape (n_samples, n_types)
    factors : DataFrame of shape (n_samples, 2)
        Such as the time and the arm, or the ``factors_`` of a fitted test.
    subjects : array-like of shape (n_samples,), optional
        A thin line joins the samples of each.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.datasets import make_cohort
    >>> cohort = make_cohort()
    >>> sheet = pd.DataFrame({"day": [0, 7] * 24, "arm": cohort.groups})
    >>> axes = plot_interaction(cohort.fractions, sheet, ax=Figure())
    """
    table = 100 * as_fractions(pd.DataFrame(proportions).astype(float))
    factors = pd.DataFrame(align(factors, table.index, "factors"))
    if factors.shape[1] != 2:
        raise InputError(f"factors must have two columns, such as time and arm, not {factors.shape[1]}.")
    (steps, times), (lines, arms) = (group_codes(column, table) for _, column in factors.items())
    people, x = _people(subjects, table), steps + np.linspace(-0.1, 0.1, len(arms))[lines]
    width = max(1.9, 0.6 * len(times) + 0.5)
    axes = panels(ax, table.shape[1], (width, 2.5), margin=inches(arms) + 0.8)
    for each, (name, column) in zip(axes, table.items(), strict=True):
        handles, values = [], column.to_numpy()
        for number in range(len(arms)):
            own, shade = lines == number, colour(number)
            each.plot(x[own], values[own], ".", color=shade, markersize=4, alpha=0.6, mew=0)
            _join(each, x[own], values[own], people[own], shade)
            means = pd.Series(values[own]).groupby(x[own]).mean()
            handles += each.plot(
                means.index, means.to_numpy(), color=shade, marker=marker(number), markersize=4, lw=1.8
            )
        each.set_xlim(-0.4, len(times) - 0.6)
        each.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        set_names(each.xaxis, shortened(times, 20), room=(width - 0.5) / len(times))
        set_title(each, name, width=int(11 * width))
    add_legend(axes[grid_columns(len(axes)) - 1], handles, arms)
    label_panels(axes, y="Share of the sample (%)")
    return axes


def plot_scores(
    scores: Any, groups: Any, *, tests: pd.DataFrame | None = None, label: str = "Score", ax: Target = None
) -> list[Axes]:
    """Boxes and points of each column in each group: ratio scores, module scores or single genes.

    Parameters
    ----------
    scores : DataFrame of shape (n_samples, n_scores)
    groups : array-like of shape (n_samples,)
    tests : DataFrame, optional
        As for :func:`plot_composition`.
    label : str, default="Score"
        The name of the y axis.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> axes = plot_scores(pd.DataFrame({"ratio": [1, 2, 3, 7, 8, 9]}), list("aaabbb"), ax=Figure())
    """
    axes = _boxes(pd.DataFrame(scores).astype(float), groups, tests, ax)
    label_panels(axes, y=label)
    return axes


def _boxes(
    table: pd.DataFrame, groups: Any, tests: pd.DataFrame | None, ax: Target, subjects: Any = None
) -> list[Axes]:
    if table.empty:
        return [nothing_to_show(ax, "No values")]
    tests = _default_tests(table, groups, subjects) if tests is None else tests
    codes, names = group_codes(groups, table, tests["control"].unique())
    if tests.duplicated(["cell_type", "case"]).any():
        raise InputError("tests holds several time points. Pass one, or use plot_composition_over_time.")
    labels = shortened(names, 20)
    width = max(1.9, 0.6 * len(names) + 0.5)
    room = (width - 0.5) / len(names)
    axes = panels(ax, table.shape[1], (width, 2.5 + (inches(labels) > room) * 0.7 * (inches(labels) + 0.5)))
    jitter = np.random.default_rng(0).uniform(-0.18, 0.18, len(table))
    for each, (name, column) in zip(axes, table.items(), strict=True):
        values = column.to_numpy()
        for code in range(len(names)):
            own = (codes == code) & np.isfinite(values)
            _box(each, code, values[own])
            size = 12 if len(table) < 150 else 4
            each.scatter(code + jitter[own], values[own], size, colour(code), alpha=0.75, linewidths=0)
        _join(each, codes + jitter, values, _people(subjects, table), GREY)
        counts = np.bincount(codes, np.isfinite(values)).astype(int)
        each.set_xlim(-0.5, len(names) - 0.5)
        each.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        set_names(each.xaxis, labels, room=room, counts=counts)
        set_title(each, name, width=int(11 * width))
        _bracket(each, tests[tests["cell_type"] == name], names)
    return axes


def _people(subjects: Any, table: pd.DataFrame) -> np.ndarray:
    if subjects is None:
        return np.arange(len(table))
    return pd.factorize(align(subjects, table.index, "subjects"))[0]


def _join(ax: Axes, x: np.ndarray, y: np.ndarray, people: np.ndarray, shade: str) -> None:
    """One thin line through the points of each person."""
    order = np.lexsort((x, people))
    breaks = np.flatnonzero(np.diff(people[order])) + 1
    if breaks.size + 1 < people.size:
        x, y = (np.insert(values[order], breaks, np.nan) for values in (x, y))
        ax.plot(x, y, color=shade, lw=0.5, alpha=0.6, zorder=0)


def _box(ax: Axes, centre: int, values: np.ndarray) -> None:
    """The median, the quartiles and the range as one line, which draws far faster than a box plot's seven."""
    if not values.size:
        return
    low, first, median, third, high = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    x = centre + 0.3 * np.array([-1, 1, 1, -1, -1, np.nan, -1, 1, np.nan, 0, 0, np.nan, 0, 0])
    y = [first, first, third, third, first, np.nan, median, median, np.nan, low, first, np.nan, third, high]
    ax.plot(x, y, color="black", linewidth=0.8)


def _default_tests(table: pd.DataFrame, groups: Any, subjects: Any) -> pd.DataFrame:
    labels = group_labels(groups, table)
    known, n_groups = labels.notna().to_numpy(), labels.nunique()
    if n_groups < 2:
        return pd.DataFrame(columns=["cell_type", "control", "case", "fdr"])
    # Between two groups, the test is the same whichever is the control.
    control = pd.factorize(labels, sort=True)[1][0] if n_groups == 2 else None
    subjects = None if subjects is None else align(subjects, table.index, "subjects")[known]
    return compare_composition(
        table[known], labels[known], control=control, subjects=subjects, outcome="groups"
    )


def _bracket(ax: Axes, tests: pd.DataFrame, names: list[Any]) -> None:
    """A bar from the control to each other group, under its FDR."""
    tests = tests[tests["fdr"].notna() & tests["control"].isin(names) & tests["case"].isin(names)]
    top, span = ax.get_ylim()[1], np.ptp(ax.get_ylim())
    step = span * 0.13 * (1 + len(tests) / 10)
    for level, test in enumerate(tests.itertuples()):
        ends, y = [names.index(test.control), names.index(test.case)], top + level * step
        ax.plot(ends, [y, y], color="black", linewidth=0.8, scalex=False, scaley=False)
        text = f"FDR {test.fdr:.2g} {stars(test.fdr)}".strip()
        ax.annotate(text, (np.mean(ends), y), (0, 2), textcoords="offset points", ha="center", size=SMALL - 1)
    ax.set_ylim(top=top + len(tests) * step)


def plot_composition_over_time(tests: Any, *, ax: Target = None) -> list[Axes]:
    """Each group's mean fraction and its bootstrap interval at each time point, with stars for differences.

    Parameters
    ----------
    tests : DataFrame or TimeCourse
        From ``compare_composition(..., time=...)`` or ``fit_time_course``.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.datasets import make_cohort
    >>> cohort = make_cohort()
    >>> tests = compare_composition(cohort.fractions, cohort.groups, time=[0, 7] * 24)
    >>> axes = plot_composition_over_time(tests, ax=Figure())
    """
    tests = getattr(tests, "composition_", tests)
    if not {"time", "mean_case"} <= set(getattr(tests, "columns", ())):
        raise InputError("Pass the table from compare_composition(..., time=...), or a TimeCourse.")
    if tests.empty:
        return [nothing_to_show(ax, "No fractions")]
    times = pd.factorize(tests["time"], sort=True)[1].tolist()
    groups = list(dict.fromkeys([*tests["control"], *tests["case"]]))
    by_type = list(tests.groupby("cell_type", sort=False, observed=True))
    width = max(2.2, min(0.4 * len(times) + 0.6, 4))
    room = (width - 0.6) / len(times)
    labels = shortened(times, 20)
    size = (width, 2.5 + (inches(labels) > room) * 0.7 * inches(labels))
    axes = panels(ax, len(by_type), size, margin=max(inches(groups) + 0.7, 1.3))
    scale = 1 if (tests["mean_case"] > 1.5).any() else 100
    offsets = np.linspace(-0.2, 0.2, len(groups) + 2)[1:-1]
    for each, (name, rows) in zip(axes, by_type, strict=True):
        handles = []
        for number, group in enumerate(groups):
            side = "control" if number == 0 else "case"
            own = rows[rows[side] == group].drop_duplicates("time").sort_values("time")
            x = np.array([times.index(time) for time in own["time"]]) + offsets[number]
            mean, low, high = (scale * own[f"{figure}_{side}"] for figure in ("mean", "low", "high"))
            each.vlines(x, low, high, color=colour(number), linewidth=1)
            handles += each.plot(x, mean, color=colour(number), marker=marker(number), markersize=4, lw=1.2)
            if side == "case":
                shade = colour(number) if len(groups) > 2 else "black"
                _add_stars(each, x, own["fdr"], 1.06 - 0.06 * number, shade)
        leave_headroom(each, 0.04 + 0.07 * (len(groups) - 1))
        each.set_xlim(-0.4, len(times) - 0.6)
        set_names(each.xaxis, labels, room=room)
        set_title(each, name, width=int(11 * width))
    add_legend(axes[grid_columns(len(axes)) - 1], handles, groups, STARS_KEY.replace("   ", "\n"))
    label_panels(axes, y="Mean share (%)")
    return axes


def _add_stars(ax: Axes, places: np.ndarray, fdrs: pd.Series, height: float, shade: str) -> None:
    """``height`` is a share of the panel's."""
    for place, fdr in zip(places, fdrs, strict=True):
        ax.text(
            place, height, stars(fdr), transform=ax.get_xaxis_transform(), color=shade, ha="center", va="top"
        )

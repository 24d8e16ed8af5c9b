"""The verdicts on all genes, and the evidence on single ones."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import Expression, listing, match_genes
from skdeconv._results import surest_first
from skdeconv.differential import CellTypeSpecificDE
from skdeconv.exceptions import GeneError, InputError
from skdeconv.plotting._canvas import Target, label_panels, nothing_to_show, panels
from skdeconv.plotting._marks import GREY, colour, marker, thinned
from skdeconv.plotting._text import SMALL, add_legend, inches, set_title, shown_genes

_VERDICTS = {
    "unchanged": ("No change shown", GREY),
    "composition": ("Explained by cell numbers", colour(1)),
    "undetermined": ("Cause undetermined", colour(2)),
    "unresolved": ("Changed, type unresolved", colour(4)),
    "placed": ("Placed in a cell type", colour(7)),
}
_MOST_COLUMNS = 3


def plot_verdicts(de: CellTypeSpecificDE, *, ax: Target = None) -> list[Axes]:
    """Each gene's change in the tissue against its change beyond composition, coloured by its verdict.

    Cell numbers explain the genes along the horizontal line, and have no part in those on the diagonal.

    Parameters
    ----------
    de : fitted CellTypeSpecificDE
        Of the default method.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each contrast.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.datasets import make_cohort
    >>> cohort = make_cohort(n_per_group=10)
    >>> de = CellTypeSpecificDE().fit(cohort.expression, cohort.groups, proportions=cohort.fractions)
    >>> axes = plot_verdicts(de, ax=Figure())
    """
    check_is_fitted(de, "results_")
    if de.genes_ is None:
        raise InputError("csSAM gives no verdicts. Fit the default method.")
    contrasts = list(de.genes_.groupby("contrast", sort=False))
    n_columns = min(len(contrasts), _MOST_COLUMNS)
    axes = panels(ax, len(contrasts), (4, 3.6), n_columns=n_columns, margin=2)
    for each, (name, genes) in zip(axes, contrasts, strict=True):
        for verdict, (_, shade) in _VERDICTS.items():
            points = genes.loc[genes["verdict"] == verdict, ["bulk_log2_fold_change", "log2_fold_change"]]
            each.plot(*thinned(points.to_numpy()).T, ".", color=shade, markersize=3, mew=0, rasterized=True)
        each.axhline(0, color="black", linewidth=0.6)
        each.axline((0, 0), slope=1, color="black", linestyle=":", linewidth=0.6)
        set_title(each, name, width=45)
    handles = [
        Line2D([], [], color=shade, marker="o", markersize=4, ls="") for _, shade in _VERDICTS.values()
    ]
    add_legend(axes[n_columns - 1], handles[::-1], [words for words, _ in _VERDICTS.values()][::-1])
    label_panels(axes, "log2 fold change in the tissue", "log2 fold change beyond composition", n_columns)
    return axes


def plot_gene(
    de: CellTypeSpecificDE,
    X: Any,
    y: Any = None,
    genes: Any = None,
    *,
    cell_type: Any = None,
    n_genes: int = 6,
    ax: Target = None,
) -> list[Axes]:
    """A gene's bulk expression against a type's fraction, with the points and the line of each group.

    If cell numbers explain a gene, the groups lie on one line. If it changed within cells, they differ at the
    same fraction. Expression is at equal depth, on a log scale, and is not adjusted for covariates.

    Parameters
    ----------
    de : fitted CellTypeSpecificDE
    X : array, DataFrame or AnnData
        The expression that it was fitted on.
    y : array-like of shape (n_samples,), optional
        The outcome of a fit without a design. By default the fit's own groups are drawn.
    genes : str or list of str, optional
        By default the surest calls, with the types taking turns and compartments last.
    cell_type : str, optional
        By default the type in which each gene is surest to have changed.
    n_genes : int, default=6
        The most calls to show, if no gene is named.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each gene.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.datasets import make_cohort
    >>> cohort = make_cohort(n_per_group=10)
    >>> de = CellTypeSpecificDE().fit(cohort.expression, cohort.groups, proportions=cohort.fractions)
    >>> axes = plot_gene(de, cohort.expression, cohort.groups, "G0007", cell_type="B", ax=Figure())
    """
    check_is_fitted(de, "results_")
    shown = _chosen_results(de, genes, cell_type, n_genes)
    if shown.empty:
        return [nothing_to_show(ax, "No gene was placed in a cell type")]
    expression = Expression(X, check_scale=False)
    if not expression.index.equals(de.proportions_.index):
        raise InputError("The samples are not those of the fit. Give the same expression, in the same order.")
    usable = expression.index.isin(de.groups_.index)
    wanted = shown["gene"].unique()
    available = np.arange(expression.shape[1]) if expression.genes is None else expression.genes
    values = pd.DataFrame(expression.dense(match_genes(wanted, available))[usable], columns=wanted)
    values = values.div(de.depths_.to_numpy(), axis=0)
    labels, title = de.groups_, None
    if de.outcome_ == "continuous":
        title = str(shown["contrast"].iloc[0]).replace("$", "")
    elif y is not None and de.design is None:
        labels = pd.DataFrame(expression.align(y)).iloc[usable, 0]
    groups = list(de.profiles_)
    symbols = shown_genes(de.profiles_[groups[0]].index)

    n_columns = min(len(shown), _MOST_COLUMNS)
    axes = panels(ax, len(shown), (2.6, 2.3), n_columns=n_columns, margin=inches(groups) + 0.8)
    for each, (gene, name) in zip(axes, shown[["gene", "cell_type"]].itertuples(index=False), strict=True):
        x, level = 100 * de.proportions_[name].to_numpy()[usable], values[gene].to_numpy()
        level = np.maximum(level, level[level > 0].min() / 2)  # a zero has no place on a log scale
        handles = [
            _draw_group(each, x, level, labels.isin([group]).to_numpy(), n) for n, group in enumerate(groups)
        ]
        _log_axis(each, level)
        each.xaxis.set_major_locator(MaxNLocator(4))
        set_title(each, symbols[gene])
        label_panels([each], f"{name} ({'relative RNA, ' if name in de.compartments_ else ''}%)")
    for each in axes[::n_columns]:
        each.set_ylabel("Bulk expression", fontsize=SMALL + 1)
    add_legend(axes[n_columns - 1], handles, groups, title)
    return axes


def _chosen_results(de: CellTypeSpecificDE, genes: Any, cell_type: Any, n_genes: int) -> pd.DataFrame:
    """One row of the results for each panel."""
    results = de.results_
    if cell_type is not None:
        results = results[results["cell_type"] == cell_type]
        if results.empty:
            tested = listing(de.results_["cell_type"].unique(), 30)
            raise InputError(f"The type {cell_type!r} was not tested. Choose among {tested}.")
    if genes is None:
        calls = surest_first(results[results["fdr"] <= de.fdr]).drop_duplicates("gene")
        turn = calls.groupby("cell_type").cumcount() + n_genes * calls["cell_type"].isin(de.compartments_)
        return calls.iloc[np.argsort(turn.to_numpy(), kind="stable")[:n_genes]]
    wanted, tested = np.ravel(np.array(genes, dtype=object)), pd.Index(results["gene"].unique())
    positions = match_genes(wanted, tested)
    if (positions < 0).any():
        raise GeneError(f"The genes {listing(wanted[positions < 0])} were not tested, or not measured.")
    surest = surest_first(results[results["gene"].isin(tested[positions])]).drop_duplicates("gene")
    return surest.set_index("gene").loc[tested[positions]].reset_index(names="gene")


def _draw_group(ax: Axes, x: np.ndarray, level: np.ndarray, own: np.ndarray, number: int) -> Line2D:
    own = own & np.isfinite(level)
    x, level = x[own], level[own]
    style: dict[str, Any] = {"marker": marker(number), "markersize": 3.5, "mew": 0, "alpha": 0.75, "ls": ""}
    (points,) = ax.plot(x, level, color=colour(number), **style)
    if np.unique(x).size > 2:
        ends = np.array([x.min(), x.max()])
        ax.plot(ends, np.exp(np.polyval(np.polyfit(x, np.log(level), 1), ends)), color=colour(number), lw=1)
    return points


def _log_axis(ax: Axes, level: np.ndarray) -> None:
    """A log scale with a few round ticks, whether the values span a doubling or many powers of ten."""
    ax.set_yscale("log")
    low, high = np.nanmin(level), np.nanmax(level)
    digits = 1 if high > 5 * low else 2
    ax.set_yticks(np.unique([float(f"{tick:.{digits}g}") for tick in np.geomspace(low, high, 4)]))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))

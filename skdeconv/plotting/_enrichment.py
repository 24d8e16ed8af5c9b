"""Heat maps of enriched sets and of overlaps between gene lists."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from skdeconv._expression import listing
from skdeconv._results import key_columns
from skdeconv.exceptions import InputError
from skdeconv.plotting._canvas import Target, nothing_to_show
from skdeconv.plotting._marks import heat_map
from skdeconv.plotting._text import SMALL, STARS_KEY, stars, telling_columns

_MOST_COUNTED_LISTS = 40  # past it, the cells are too small for their counts


def plot_enrichment(table: pd.DataFrame, *, n_sets: int = 30, ax: Target = None) -> Axes:
    """A heat map of the most enriched sets or tissues in each gene list.

    Parameters
    ----------
    table : DataFrame
        From ``over_representation`` (drawn as -log10 FDR), ``preranked_gsea`` (the normalised enrichment
        score) or ``median_enrichment``. Grey cells were not tested.
    n_sets : int, default=30
        The most rows. Significant sets go first, and the lists take turns to add their next best.
    ax : Axes or empty Figure, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.enrichment import median_enrichment
    >>> results = pd.DataFrame({"gene": ["CD19", "CD22"], "cell_type": "B", "statistic": 4.0, "fdr": 0.01})
    >>> table = median_enrichment(results, pd.DataFrame({"spleen": [8, 6]}, index=["CD19", "CD22"]))
    >>> ax = plot_enrichment(table, ax=Figure())
    """
    kinds = [name for name in ("fold_enrichment", "nes", "median_enrichment") if name in table.columns]
    if not kinds:
        raise InputError(
            "plot_enrichment takes a table from over_representation, preranked_gsea or median_enrichment, "
            f"not one with the columns {listing(table.columns)}."
        )
    if n_sets < 1:
        raise InputError(f"n_sets must be at least 1, not {n_sets!r}.")
    if table.empty:
        return nothing_to_show(ax, "No gene list to test for enrichment")
    kind, keys = kinds[0], key_columns(table)
    table = table.reset_index(drop=True)
    table["list"] = _labels(table, telling_columns(table, keys if kind == "nes" else [*keys, "direction"]))
    if kind == "median_enrichment":
        table = table.assign(name=table["tissue"], order=-table[kind], fdr=np.nan, value=table[kind])
        label, least = "Median enrichment", 1e-9
    elif kind == "nes":
        table = table.assign(name=table["gene_set"], order=table["p_value"], value=table[kind])
        label, least = "Normalised enrichment score", 2
    else:
        strength = -np.log10(table["fdr"].clip(lower=1e-300))
        table = table.assign(name=table["gene_set"], order=table["p_value"], value=strength)
        label, least = "-log10 FDR", 3

    lists = table.sort_values(keys, kind="stable", key=_keeping_time_order)["list"].unique()
    rows = _best_rows(table[table["overlap"] > 0] if "overlap" in table else table, lists, n_sets)
    if rows.empty:
        return nothing_to_show(ax, "No called gene is in any set")
    values, fdr = (
        table.pivot(index="name", columns="list", values=name).loc[rows, lists] for name in ("value", "fdr")
    )
    top = np.nanmax([values.abs().max().max(), least])
    limits, cmap = ((0, min(top, 10)), "Blues") if kind == "fold_enrichment" else ((-top, top), "RdBu_r")
    axes = heat_map(ax, values, label, limits=limits, cmap=cmap, notes=fdr.map(stars))
    if kind != "median_enrichment":
        key = STARS_KEY if (table["fdr"] <= 0.05).any() else "No set reaches FDR 0.05"
        key += "   grey: no test" if values.isna().to_numpy().any() else ""
        axes.set_title(key, loc="right", fontsize=SMALL)
    return axes


def _keeping_time_order(column: pd.Series) -> pd.Series:
    return column if column.name == "time" else column.astype(str)


def _labels(table: pd.DataFrame, columns: list[str]) -> list[str]:
    return [", ".join(map(str, row)) for row in table[columns].itertuples(index=False)]


def _best_rows(table: pd.DataFrame, lists: np.ndarray, n_sets: int) -> pd.Series:
    """The sets to show, grouped under the list in which each is strongest."""
    ranked = table.dropna(subset="order").sort_values("order", kind="stable")
    turn = ranked.groupby("list").cumcount().mask(ranked["fdr"] > 0.05)
    chosen = ranked.assign(turn=turn).sort_values(["turn", "order"])["name"].unique()[:n_sets]
    best = ranked[ranked["name"].isin(chosen)].drop_duplicates("name")
    return best["name"].iloc[np.argsort(pd.Index(lists).get_indexer(best["list"]), kind="stable")]


def plot_overlap(table: pd.DataFrame, *, ax: Target = None) -> Axes:
    """The genes that each two lists share, coloured by Jaccard index, with stars for more than chance.

    Parameters
    ----------
    table : DataFrame
        From ``list_overlap``.
    ax : Axes or empty Figure, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.enrichment import list_overlap
    >>> results = pd.DataFrame({"gene": [*range(100)] * 2, "cell_type": ["B"] * 100 + ["NK"] * 100})
    >>> results = results.assign(statistic=3.0, fdr=np.where(results.gene < 30, 0.01, 0.9))
    >>> ax = plot_overlap(list_overlap(results), ax=Figure())
    """
    if "cell_type_a" not in table.columns:
        raise InputError("plot_overlap takes the table that skdeconv.enrichment.list_overlap returns.")
    if table.empty:
        return nothing_to_show(ax, "No two gene lists to compare")
    ends = pd.concat(
        [table.filter(regex=f"_{side}$").rename(columns=lambda name: name[:-2]) for side in "ab"],
        ignore_index=True,
    )
    keys = [*key_columns(ends), "direction"]
    ends["list"] = _labels(ends, telling_columns(ends, keys))
    sizes = ends.sort_values(keys, key=_keeping_time_order).groupby("list", sort=False)["size"].max()
    a, b = sizes.index.get_indexer(ends["list"]).reshape(2, -1)
    enriched = table["fdr"].where(table["overlap"] > table["expected"])
    jaccard, notes = np.full((len(sizes),) * 2, np.nan), np.full((len(sizes),) * 2, "", dtype=object)
    jaccard[a, b] = jaccard[b, a] = table["jaccard"]
    notes[a, b] = notes[b, a] = [f"{n}{stars(q)}" for n, q in zip(table["overlap"], enriched, strict=True)]
    values = pd.DataFrame(jaccard, [f"{name} ({size})" for name, size in sizes.items()], sizes.index)
    legible = pd.DataFrame(notes) if len(sizes) <= _MOST_COUNTED_LISTS else None
    top = max(table["jaccard"].max(), 0.1)
    axes = heat_map(ax, values, "Jaccard index", limits=(0, top), notes=legible, cell=0.42)
    if legible is not None:
        axes.set_title(f"Shared genes; above chance at\n{STARS_KEY}", loc="right", fontsize=SMALL)
    return axes

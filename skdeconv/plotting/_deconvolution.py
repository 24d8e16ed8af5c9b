"""The basis, the choice of alpha, and estimates against measurements."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skdeconv.basis import Basis
from skdeconv.exceptions import InputError
from skdeconv.metrics import Merge, agreement, paired_fractions
from skdeconv.plotting._canvas import Target, label_panels, panels
from skdeconv.plotting._marks import colour, heat_map, scatter_with_line
from skdeconv.plotting._text import SMALL, set_title


def plot_agreement(
    measured: Any, estimated: Any, *, merge: Merge | None = None, ax: Target = None
) -> list[Axes]:
    """Estimated against measured fractions of each type, with adjusted R², RMSE and the line of equality.

    Parameters
    ----------
    measured, estimated, merge
        As for :func:`skdeconv.metrics.agreement`.
    ax : Axes, list of Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> measured = pd.DataFrame({"B": [0.1, 0.2, 0.3]})
    >>> axes = plot_agreement(measured, measured + 0.05, ax=Figure())
    """
    x, y = paired_fractions(measured, estimated, merge)
    figures = agreement(x, y)
    axes = panels(ax, x.shape[1], (2.4, 3))
    for each, (name, row) in zip(axes, figures.iterrows(), strict=True):
        scatter_with_line(each, 100 * x[name], 100 * y[name])
        both = 100 * pd.concat([x[name], y[name]]).dropna()
        low, high = (both.min(), both.max()) if len(both) else (0, 100)
        margin = 0.06 * (high - low) or 1
        limits = (low - margin, high + margin)
        each.plot(limits, limits, color="#555555", linestyle="--", linewidth=0.8, zorder=1)
        each.set(xlim=limits, ylim=limits, box_aspect=1)
        for axis in (each.xaxis, each.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        fit = "" if np.isnan(row["adjusted_r2"]) else f"adj. R² {row['adjusted_r2']:.2f}, "
        error = f"RMSE {100 * row['rmse']:.1f} points" if row["n"] else "not measured"
        set_title(each, f"{name} (n = {row['n']:.0f})", width=28)
        each.set_title(f"{each.get_title()}\n{fit}{error}", fontsize=SMALL)
    label_panels(axes, "Measured (%)", "Estimated (%)")
    return axes


def plot_basis(model: Any, *, ax: Target = None) -> Axes:
    """A heat map of the basis: each marker as a share of its highest type, sorted by that type.

    Parameters
    ----------
    model : estimator, Basis or DataFrame of shape (n_genes, n_types)
        Anything fitted that has a ``basis_``, or a Pipeline, WithReference or search around one.
    ax : Axes or empty Figure, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skdeconv.datasets import make_profiles
    >>> ax = plot_basis(make_profiles(n_genes=200), ax=Figure())
    """
    basis = _basis_of(model)
    shares = basis.div(basis.max(axis=1), axis=0).fillna(0)
    values = shares.to_numpy()
    axes = heat_map(
        ax,
        shares.iloc[np.lexsort((values.sum(axis=1), values.argmax(axis=1)))],
        "Expression, as a share\nof the gene's highest",
        limits=(0, 1),
    )
    axes.set_ylabel(f"{len(basis):,} genes", fontsize=SMALL + 1)
    return axes


def _basis_of(model: Any) -> pd.DataFrame:
    if isinstance(model, pd.DataFrame):
        return model.astype(float)
    if isinstance(model, Pipeline):
        return _basis_of(model[-1])
    if isinstance(model, FrozenEstimator):
        return _basis_of(model.estimator)
    if isinstance(model, Basis):
        return model.profiles.loc[model.markers]
    if getattr(model, "basis_", None) is not None:
        table = _basis_of(model.basis_)
        return table[table.index.isin(getattr(model, "markers_", table.index))]
    for wrapped in ("best_estimator_", "estimator_", "deconvolver_"):
        if getattr(model, wrapped, None) is not None:
            return _basis_of(getattr(model, wrapped))
    raise TypeError(f"This {type(model).__name__} has no basis_. Pass a fitted deconvolver, or a DataFrame.")


def plot_alpha_curve(search: Any, X: Any, y: Any = None, *, ax: Target = None) -> list[Axes]:
    """The error, the number of genes and the condition number of the basis at each alpha of a search.

    A search keeps only its best model, so the others are fitted again. Other parameters are held at their
    best values.

    Parameters
    ----------
    search : fitted GridSearchCV
        Over the ``alpha`` of a BasisMatrixSelector, usually inside WithReference.
    X, y
        What the search was fitted on. WithReference needs no y.
    ax : Axes, list of three Axes or empty Figure, optional

    Returns
    -------
    list of Axes
        One for each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.model_selection import GridSearchCV, StratifiedKFold
    >>> from skdeconv import BasisMatrixSelector
    >>> from skdeconv.datasets import make_profiles, make_reference
    >>> reference, labels = make_reference(make_profiles(["T", "B"], n_genes=100))
    >>> search = GridSearchCV(BasisMatrixSelector(), {"alpha": [1, 0.5]}, cv=StratifiedKFold(2))
    >>> axes = plot_alpha_curve(search.fit(reference, labels), reference, labels, ax=Figure())
    """
    check_is_fitted(search, "cv_results_")
    best, results = search.best_params_, pd.DataFrame(search.cv_results_)
    keys = [key for key in best if key.split("__")[-1] == "alpha"]
    if len(keys) != 1:
        raise InputError(f"The search must be over one parameter called alpha, but is over {list(best)}.")
    alpha = keys[0]
    results = results[[params | {alpha: best[alpha]} == best for params in results["params"]]]
    results = results.dropna(subset="mean_test_score").sort_values(f"param_{alpha}")
    bases = [
        _basis_of(clone(search.estimator).set_params(**params).fit(X, y)) for params in results["params"]
    ]
    is_rmse = search.scoring is None and not hasattr(search.estimator, "alpha")
    curves = {
        "RMSE" if is_rmse else "Score": results["mean_test_score"] * (-1 if is_rmse else 1),
        "Genes in the basis": [len(basis) for basis in bases],
        "Condition number": [np.linalg.cond(basis.dropna().to_numpy()) for basis in bases],
    }
    axes = panels(ax, 3, (4.4, 1.6), n_columns=1)
    for each, (name, values) in zip(axes, curves.items(), strict=True):
        each.plot(
            results[f"param_{alpha}"].astype(float), values, "o-", color=colour(0), markersize=4, lw=1.2
        )
        each.axvline(best[alpha], color="black", linestyle=":", linewidth=0.9)
        each.ticklabel_format(axis="y", useOffset=False)
        label_panels([each], "alpha (1 is the lasso)" if each is axes[-1] else "", name)
    axes[1].yaxis.set_major_locator(MaxNLocator(4, integer=True))
    set_title(axes[0], f"Chosen: alpha = {best[alpha]:g}")
    return axes

"""What each part of the two default models buys: the figures with that part taken out.

    python benchmarks/ablation.py [DATA_FOLDER]

No study has a part in the basis or the RNA per cell that it is scored with. A study counts as worse or
better if its r less twice its RMSE moves by 0.005.
"""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from unittest import mock

import _ablation_genes
import accuracy
import build_blood
import build_blood_fine as fine
import build_tumour
import numpy as np
import pandas as pd
import spots
import tissues
from _data import Data, data_from_arguments, show
from tumours import overall

from skdeconv import QPDeconvolver
from skdeconv._solvers import robust
from skdeconv.basis import Basis, learn_basis
from skdeconv.deconvolution import _fit
from skdeconv.metrics import agreement

Change = Callable[[Basis], Basis]
OWN = {
    "retina_nuclei": "retina",
    "retina_consensus": "retina",
    "pancreas_baron": "pancreas_mixtures",
    "brain_zhang": "brain_mixtures",
}


def without_background() -> AbstractContextManager:
    return mock.patch.object(_fit, "quantile", lambda values, q: np.zeros(len(values)))


# Each part is a setting to switch off, or a change to the basis.
SETTINGS: dict[str, Callable[[], AbstractContextManager]] = {
    "nothing": nullcontext,
    "counting noise": lambda: mock.patch.object(robust, "PSEUDO_READS", 1e-3),
    "reserves for shallow samples": lambda: mock.patch.object(_fit, "SHALLOW", 0),
    "the prior on the shares": lambda: mock.patch.object(_fit, "PRIOR", 1e-3),
    "the background": without_background,
    "the floor of a profile": lambda: mock.patch.object(robust, "FLOOR", 1e-6),
    "the weights on outliers": lambda: mock.patch.object(robust, "OUTLYING", 1e3),
}
CHANGES: dict[str, Change] = {
    "the genes' weights": lambda basis: replace(basis, ranking=basis.ranking.assign(weight=1.0)),
    "platform directions": lambda basis: replace(basis, directions=basis.directions[[]]),
}


def blood(data: Data, change: Change) -> pd.DataFrame:
    cohorts, shares = accuracy.load_cohorts(data), {}
    for name, (bulk, _) in cohorts.items():
        basis = change(build_blood.learn_blood(data, build_blood.own_study(name)))
        shares[name] = QPDeconvolver(basis, on_unexplained="warn").fit_transform(bulk)
    return accuracy.by_cohort(accuracy.as_cells(shares, cohorts), cohorts)


def tumours(data: Data, change: Change) -> pd.DataFrame:
    basis, names = change(build_tumour.learn_tumour(data)), build_tumour.COHORTS + build_tumour.SET_ASIDE
    rows = {}
    for name in names:
        sizes = build_tumour.with_rna_per_cell(basis, data, [n for n in names if n != name]).rna_per_cell
        cells = build_tumour.rna_shares(basis, data, name) / sizes
        found = cells.div(cells.sum(axis=1), axis=0)
        rows[name] = overall(agreement(build_tumour.cohort(data, name)[1], found, merge=build_tumour.MERGE))
    return pd.DataFrame(rows).T.rename(columns={"rmse": "RMSE"})


@cache
def own_basis(data: Data, name: str) -> Basis:
    cells, labels = data.labelled(f"tissue_references/{name}")
    return learn_basis(cells, labels.where(labels != "whole_cortex"))


def own_references(data: Data, change: Change) -> pd.DataFrame:
    rows = {}
    for name, samples in OWN.items():
        bulk, measured = tissues.tissue(data, samples)
        found = QPDeconvolver(change(own_basis(data, name)), on_unexplained="warn").fit_transform(bulk)
        rows[name] = tissues.judge(found, measured, {})
    return pd.DataFrame(rows).T[["r", "RMSE"]]


def shallow_spots(data: Data, change: Change) -> pd.DataFrame:
    def method(basis: Basis, counts: pd.DataFrame) -> pd.DataFrame:
        return QPDeconvolver(change(basis), on_unexplained="warn").fit_transform(counts)

    return pd.DataFrame(
        {study: spots.agreement(data, study, 300, method, draws=2) for study in spots.STUDIES}
    ).T


def figures(data: Data, change: Change = replace) -> pd.DataFrame:
    suites = {"blood": blood, "tumours": tumours, "own": own_references, "spots": shallow_spots}
    return pd.concat({name: suite(data, change) for name, suite in suites.items()})


def fractions(data: Data) -> pd.DataFrame:
    found = {}
    for part, switched_off in SETTINGS.items():
        with switched_off():
            found[part] = figures(data)
    found |= {part: figures(data, change) for part, change in CHANGES.items()}
    rows = {}
    for part, table in found.items():
        gain = (table - found["nothing"]) @ pd.Series({"r": 1, "RMSE": -2})
        means = table.groupby(level=0, sort=False).mean()
        rows[part] = {suite: f"{r:.3f} / {rmse:.3f}" for suite, (r, rmse) in means.iterrows()}
        rows[part] |= {"worse": (gain < -0.005).sum(), "better": (gain > 0.005).sum()}
    return pd.DataFrame(rows).T


def subtypes(data: Data) -> pd.DataFrame:
    """The mean r and RMSE of the 17 blood types, with and without the prior on their splits."""
    rows = {}
    for part, prior in {"nothing": _fit.SPLIT_PRIOR, "the usual splits": 0}.items():
        with mock.patch.object(_fit, "SPLIT_PRIOR", prior):
            for name in fine.SPLIT_COHORTS:
                rows[part, name] = overall(
                    fine.judged(*fine.comparable(data, name, fine.fine_without(data, name)))
                )
    return pd.DataFrame(rows).T


def main() -> None:
    warnings.simplefilter("ignore")
    data = data_from_arguments(__doc__)
    show("Fractions: r / RMSE without each part, and the studies that get worse or better", fractions(data))
    show("Subtypes", subtypes(data))
    show("Genes in cell types", _ablation_genes.rows(data))


if __name__ == "__main__":
    main()

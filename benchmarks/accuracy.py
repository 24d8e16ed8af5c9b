"""Estimated against measured fractions in eleven real cohorts of blood, beside other methods.

    python benchmarks/accuracy.py [DATA_FOLDER]

A cohort has no part in the basis or in the RNA per cell that it is scored with, and neither has its study.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import _peers
import numpy as np
import pandas as pd
from _data import Data, as_shares, data_from_arguments, show
from build_blood import COHORTS, MERGE, SET_ASIDE, TYPES, blood_without, comparable, read_cohort
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, QPDeconvolver, WithReference
from skdeconv.basis import learn_basis
from skdeconv.deconvolution._calibration import fit_mrna
from skdeconv.metrics import agreement, rmse

SCORED = COHORTS + SET_ASIDE

Cohorts = dict[str, tuple[pd.DataFrame, pd.DataFrame]]  # the bulk samples and their measured fractions
Estimates = dict[str, pd.DataFrame]


def load_cohorts(data: Data) -> Cohorts:
    return {name: read_cohort(data, name) for name in SCORED}


def r_and_rmse(measured: pd.DataFrame, estimated: pd.DataFrame) -> dict[str, float]:
    """The mean r within types, which is 0 for a constant, and the RMSE of all values."""
    return {"r": agreement(measured, estimated).r.fillna(0).mean(), "RMSE": rmse(measured, estimated)}


def by_cohort(estimates: Estimates, cohorts: Cohorts) -> pd.DataFrame:
    rows = {name: r_and_rmse(*comparable(cohorts[name][1], found)) for name, found in estimates.items()}
    return pd.DataFrame(rows).T


def blood_estimates(data: Data, cohorts: Cohorts, **options: Any) -> Estimates:
    """Each cohort's fractions under the blood basis that was built without it."""
    return {
        name: QPDeconvolver(blood_without(data, name), **options).fit_transform(bulk)
        for name, (bulk, _) in cohorts.items()
    }


def as_cells(rna_shares: Estimates, cohorts: Cohorts) -> Estimates:
    """Another method's estimates as shares of cells, by the RNA per cell that the other cohorts give it."""
    cells = {}
    for name, shares in rna_shares.items():
        others = [(rna_shares[other], cohorts[other][1]) for other in SCORED if other != name]
        cells[name] = as_shares(shares / fit_mrna(others, pd.Series(1.0, TYPES), MERGE))
    return cells


def one_study_methods(cells: pd.DataFrame, labels: pd.Series) -> dict[str, Callable[[Any], pd.DataFrame]]:
    """Methods that learn from one study of sorted cells, and give shares of RNA."""
    paper = make_pipeline(BasisMatrixSelector(alpha=0.5, prefilter="contrast"), QPDeconvolver(method="log2"))
    peers = {"NNLS": _peers.nnls, "nu-SVR": _peers.nu_svr, "DWLS": _peers.dwls}
    return {
        "own reference": QPDeconvolver(learn_basis(cells, labels)).fit_transform,
        "paper's recipe": lambda bulk: WithReference(paper, cells, labels).fit(bulk).predict(bulk),
        **{name: partial(_peers.deconvolve, fit, cells, labels) for name, fit in peers.items()},
    }


def compare_methods(data: Data, cohorts: Cohorts) -> None:
    rna = {"blood basis": blood_estimates(data, cohorts, share="rna")}
    cells = {"blood basis": blood_estimates(data, cohorts)}
    for method, estimate in one_study_methods(*data.reference("linsley")).items():
        rna[method] = {name: estimate(bulk) for name, (bulk, _) in cohorts.items()}
        cells[method] = as_cells(rna[method], cohorts)

    figures = pd.concat(
        {
            share: pd.concat({method: by_cohort(found, cohorts) for method, found in estimates.items()})
            for share, estimates in {"RNA": rna, "cells": cells}.items()
        },
        axis=1,
    )
    show("Mean of the cohorts", figures.groupby(level=0, sort=False).mean())
    aside = figures[figures.index.get_level_values(1).isin(SET_ASIDE)]
    show("Mean of those that shaped no setting", aside.groupby(level=0, sort=False).mean())
    for figure in ("r", "RMSE"):
        show(f"By cohort, shares of cells: {figure}", figures["cells", figure].unstack(sort=False))
    by_type = {
        name: agreement(*comparable(cohorts[name][1], found)) for name, found in cells["blood basis"].items()
    }
    for figure in ("r", "bias"):
        show(f"The blood basis by type: {figure}", pd.concat(by_type)[figure].unstack(0)[SCORED])

    # Shannon et al. score shares of all leukocytes.
    measured = cohorts["kidney"][1][["Lymphocyte"]]
    rows = {method: agreement(measured, found["kidney"], merge=MERGE) for method, found in cells.items()}
    show(
        "Kidney lymphocytes (the paper's training set: 0.70, 0.081)", pd.concat(rows)[["adjusted_r2", "rmse"]]
    )


def compare_options(data: Data, cohorts: Cohorts) -> pd.DataFrame:
    variants: dict[str, dict[str, Any]] = {
        "default": {},
        "method=linear": {"method": "linear"},
        "method=log2": {"method": "log2"},
        "learn_offsets=True": {"learn_offsets": True},
    }
    found = {name: blood_estimates(data, cohorts, **options) for name, options in variants.items()}
    return pd.DataFrame({name: by_cohort(estimates, cohorts).mean() for name, estimates in found.items()}).T


def calibrated(data: Data, cohorts: Cohorts, n_measured: int = 5, repeats: int = 10) -> pd.DataFrame:
    """RMSE on the rest of a cohort, before and after calibrating to a few of its samples."""
    rng, rows = np.random.default_rng(0), []
    for name, (bulk, measured) in cohorts.items():
        model = QPDeconvolver(blood_without(data, name)).fit(bulk)
        before = model.predict(bulk)
        for _ in range(repeats):
            known = rng.choice(measured.index, n_measured, replace=False)
            after = model.calibrate(bulk.loc[known], measured.loc[known]).predict(bulk)
            errors = [rmse(*comparable(measured.drop(known), found.drop(known))) for found in (before, after)]
            rows.append([name, *errors])
    return pd.DataFrame(rows, columns=["cohort", "before", "after"]).groupby("cohort", sort=False).mean()


def main() -> None:
    data = data_from_arguments(__doc__)
    cohorts = load_cohorts(data)
    compare_methods(data, cohorts)
    show("Options of the fit, with the blood basis", compare_options(data, cohorts))
    show("RMSE with five measured samples", calibrated(data, cohorts))


if __name__ == "__main__":
    main()

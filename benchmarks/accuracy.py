"""Estimated against measured fractions in five real cohorts, beside other methods.

    python benchmarks/accuracy.py [DATA_FOLDER]

Wherever RNA per cell is used, it is fitted with the scored cohort left out.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import _peers
import numpy as np
import pandas as pd
from _data import COHORTS, Data
from build_blood import MERGE, mrna_per_cell
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, QPDeconvolver, WithReference
from skdeconv.metrics import agreement, merge_types, rmse

Cohorts = dict[str, tuple[pd.DataFrame, pd.DataFrame]]
Method = Callable[[pd.DataFrame], pd.DataFrame]


def as_shares(table: pd.DataFrame) -> pd.DataFrame:
    return table.div(table.sum(axis=1), axis=0).fillna(0)


def comparable(measured: pd.DataFrame, estimated: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both as shares of the measured types."""
    return as_shares(measured), as_shares(merge_types(estimated, MERGE)[measured.columns])


def left_out_mrna(shares: Cohorts) -> dict[str, pd.Series]:
    """For each cohort, the RNA per cell that the other cohorts give."""
    return {name: mrna_per_cell([shares[other] for other in shares if other != name]) for name in shares}


def measure(method: Method, cohorts: Cohorts) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A method's figures for each cohort, and for each cohort and type."""
    shares = {name: (method(bulk), measured) for name, (bulk, measured) in cohorts.items()}
    overall, by_type = {}, {}
    for name, mrna in left_out_mrna(shares).items():
        estimated, measured = shares[name]
        plain, scaled = comparable(measured, estimated), comparable(measured, estimated / mrna)
        by_type[name] = agreement(*scaled)[["r", "rmse", "bias"]].fillna(0)
        overall[name] = {
            "r, RNA": agreement(*plain).r.fillna(0).mean(),
            "RMSE, RNA": rmse(*plain),
            "r, cells": by_type[name].r.mean(),
            "RMSE, cells": rmse(*scaled),
        }
    return pd.DataFrame(overall).T, pd.concat(by_type)


def blood(bulk: pd.DataFrame, **options: Any) -> pd.DataFrame:
    return QPDeconvolver(basis="blood", share="rna", **options).fit_transform(bulk)


def blood_without(part: str, bulk: pd.DataFrame) -> pd.DataFrame:
    """The blood basis with one of its parts switched off."""
    model = QPDeconvolver(basis="blood", share="rna", on_unexplained="warn").fit(bulk)
    whole = model._mixture
    off = {
        "directions": whole.directions[:, :0],
        "weights": np.sign(whole.weights),
        "silent": whole.silent & False,
    }
    model._mixture = replace(whole, **{part: off[part]})
    return model.predict(bulk)


def methods(cells: pd.DataFrame, labels: pd.Series) -> dict[str, Method]:
    """All but the blood basis learn from one study of sorted cells."""
    paper = make_pipeline(BasisMatrixSelector(alpha=0.5, prefilter="contrast"), QPDeconvolver(method="log2"))
    peers = {"NNLS": _peers.nnls, "nu-SVR": _peers.nu_svr, "DWLS": _peers.dwls}
    return {
        "blood basis": blood,
        "own reference": make_pipeline(BasisMatrixSelector(), QPDeconvolver()).fit(cells, labels).predict,
        "paper's recipe": lambda bulk: WithReference(paper, cells, labels).fit(bulk).predict(bulk),
        **{name: partial(_peers.deconvolve, fit, cells, labels) for name, fit in peers.items()},
    }


def kidney_lymphocytes(compared: dict[str, Method], cohorts: Cohorts) -> pd.DataFrame:
    """Shares of all leukocytes, as Shannon et al. score them."""
    bulk, measured = cohorts["kidney"]
    others = [(blood(X), y) for name, (X, y) in cohorts.items() if name != "kidney"]
    estimates = {name: method(bulk) for name, method in compared.items()}
    estimates["blood basis"] = as_shares(estimates["blood basis"] / mrna_per_cell(others))
    rows = {
        name: agreement(measured[["Lymphocyte"]], e, merge=MERGE).iloc[0] for name, e in estimates.items()
    }
    return pd.DataFrame(rows).T[["adjusted_r2", "rmse"]]


def calibrated(cohorts: Cohorts, n_measured: int = 5, repeats: int = 10) -> pd.DataFrame:
    """RMSE on the rest of a cohort, before and after calibrating to a few of its samples."""
    rng, rows = np.random.default_rng(0), []
    for name, mrna in left_out_mrna({name: (blood(X), y) for name, (X, y) in cohorts.items()}).items():
        bulk, measured = cohorts[name]
        model = QPDeconvolver(basis="blood", mrna_per_cell=mrna).fit(bulk)
        for _ in range(repeats):
            known = rng.choice(measured.index, n_measured, replace=False)
            tuned = model.calibrate(bulk.loc[known], measured.loc[known], merge=MERGE)
            errors = [
                rmse(*comparable(measured.drop(known), m.predict(bulk.drop(known)))) for m in (model, tuned)
            ]
            rows.append([name, *errors])
    return pd.DataFrame(rows, columns=["cohort", "before", "after"]).groupby("cohort", sort=False).mean()


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def data_from_arguments() -> Data:
    return Data(*map(Path, sys.argv[1:2]))


def main() -> None:
    data = data_from_arguments()
    cohorts = {name: data.cohort(name) for name in COHORTS}
    compared = methods(*data.reference("linsley"))
    results = {name: measure(method, cohorts) for name, method in compared.items()}
    overall, by_type = (pd.concat({name: pair[i] for name, pair in results.items()}) for i in (0, 1))
    show("Mean of the cohorts", overall.groupby(level=0, sort=False).mean())
    show("By cohort", overall)
    for figure in by_type:
        show(f"By type, shares of cells: {figure}", by_type[figure].unstack(0)[list(compared)])
    show("Kidney lymphocytes (the paper's training set: 0.70, 0.081)", kidney_lymphocytes(compared, cohorts))

    variants: dict[str, Method] = {
        "no platform directions": partial(blood_without, "directions"),
        "equal gene weights": partial(blood_without, "weights"),
        "no array background": partial(blood_without, "silent"),
        "method=linear": partial(blood, method="linear"),
        "method=log2": partial(blood, method="log2"),
        "learn_offsets=True": partial(blood, learn_offsets=True),
    }
    figures = {name: measure(method, cohorts)[0].mean() for name, method in variants.items()}
    show("Variants of the blood basis", pd.DataFrame(figures).T)
    show("RMSE with five measured samples", calibrated(cohorts))


if __name__ == "__main__":
    main()

"""A reference of one's own on retina, pancreas, brain and PBMC, beside NNLS and DWLS.

    python benchmarks/tissues.py [DATA_FOLDER]

Estimates and measurements are taken as shares of the measured types, and a blanked sample as all zeros.
"""

import warnings

import _peers
import pandas as pd
from _data import Data, as_shares, data_from_arguments, show
from accuracy import r_and_rmse

from skdeconv import QPDeconvolver
from skdeconv.basis import correct_platform, learn_basis
from skdeconv.exceptions import DataWarning

PEERS = {"NNLS": _peers.nnls, "DWLS": _peers.dwls}

# For each measured type, a pattern for the reference's labels that make it up. They are model-labelled.
HAO = {"B": "B cells|Plasma cells", "CD4 T": ".*CD4.*|Tregs", "CD8 T": ".*CD8", "T": "T.*"}
HAO |= {"NK": "NK cells", "Monocyte": "Monocytes"}


def judge(estimated: pd.DataFrame, measured: pd.DataFrame, patterns: dict[str, str]) -> dict[str, float]:
    """The agreement on the measured types, each being the sum of the estimated ones that fit its pattern."""
    members = {name: estimated.columns.str.fullmatch(patterns.get(name, name)) for name in measured}
    summed = pd.DataFrame({name: estimated.loc[:, mask].sum(axis=1) for name, mask in members.items()})
    return r_and_rmse(as_shares(measured), as_shares(summed)) | {
        "blanked": estimated.isna().all(axis=1).sum()
    }


def tissue(data: Data, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    return data.expression(f"tissues/{name}"), data.table(f"tissues/{name}/truth.tsv")


def all_methods(cells: pd.DataFrame, labels: pd.Series, bulk: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Shares of RNA. The peers get every row at one depth, as the basis does."""
    peers = {
        name: _peers.deconvolve(fit, as_shares(cells) * 1e6, labels, bulk) for name, fit in PEERS.items()
    }
    return {"skdeconv": QPDeconvolver(learn_basis(cells, labels)).fit_transform(bulk)} | peers


def own_references(data: Data) -> pd.DataFrame:
    rows = {}
    for reference, samples in [
        ("retina_nuclei", "retina"),
        ("retina_consensus", "retina"),
        ("pancreas_baron", "pancreas_mixtures"),
        ("brain_zhang", "brain_mixtures"),
    ]:
        cells, labels = data.labelled(f"tissue_references/{reference}")
        pure, (bulk, measured) = labels != "whole_cortex", tissue(data, samples)
        for method, estimated in all_methods(cells[pure], labels[pure], bulk).items():
            rows[reference, method] = judge(estimated, measured, {}) | {"n": len(bulk)}
    return pd.DataFrame.from_dict(rows, orient="index")


def islets(data: Data) -> pd.DataFrame:
    """Nothing was counted in these real islets, but their beta cells should fall as HbA1c rises."""
    hba1c, rows = data.table("tissues/islets/samples.tsv").hba1c, {}
    reference = data.labelled("tissue_references/pancreas_baron")
    for method, estimated in all_methods(*reference, data.expression("tissues/islets")).items():
        rows[method] = {"r with HbA1c": estimated.beta.corr(hba1c), "mean share": estimated.beta.mean()}
    return pd.DataFrame(rows).T


def paired_correction(data: Data) -> pd.DataFrame:
    """The retinas, before and after a correction by four other retinas that were measured both ways."""
    pairs = data.expression("tissues/retina_pairs"), data.table("tissues/retina_pairs/nuclei.tsv.gz").T
    (bulk, measured), rows = tissue(data, "retina"), {}
    for reference in ("retina_nuclei", "retina_consensus"):
        basis = learn_basis(*data.labelled(f"tissue_references/{reference}"))
        for stage, used in {"before": basis, "after": correct_platform(basis, *pairs)}.items():
            rows[reference, stage] = judge(QPDeconvolver(used).fit_transform(bulk), measured, {})
    return pd.DataFrame.from_dict(rows, orient="index")


def single_cells_on_pbmc(data: Data) -> pd.DataFrame:
    """The mean over three cohorts. The reference has no neutrophils, so they are left out of the truth."""
    cells, labels = data.labelled("single_cell/hao")
    basis, rows = learn_basis(cells, labels), {}
    for cohort in ("finotello", "monaco", "hoek"):
        bulk, measured = data.cohort(cohort)
        estimates = {"skdeconv, cells": QPDeconvolver(basis, share="cell").fit_transform(bulk)}
        for method, estimated in (estimates | all_methods(cells, labels, bulk)).items():
            rows[method, cohort] = judge(estimated, measured[measured.columns.intersection(HAO)], HAO)
    return pd.DataFrame.from_dict(rows, orient="index").groupby(level=0, sort=False).mean()


def main() -> None:
    warnings.simplefilter("ignore", DataWarning)
    data = data_from_arguments(__doc__)
    show("Own references", own_references(data))
    show("Beta cells in real islets", islets(data))
    show("Paired correction", paired_correction(data))
    show("hao on three PBMC cohorts (Rectangle 1.7: r 0.73, RMSE 0.089)", single_cells_on_pbmc(data))


if __name__ == "__main__":
    main()

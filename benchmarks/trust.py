"""How far the intervals, the unexplained share and the verdict on a sample can be trusted.

python benchmarks/trust.py [DATA_FOLDER]
"""

import warnings

import anndata as ad
import numpy as np
import pandas as pd
from _data import COHORTS, STUDIES, Data
from accuracy import as_shares, blood, data_from_arguments, left_out_mrna, show
from build_blood import MERGE, TISSUE_CELLS
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, QPDeconvolver
from skdeconv.io import read_expression
from skdeconv.metrics import merge_types, rmse


def designed(data: Data, name: str) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.DataFrame]:
    """A set's pure samples and their labels, and its mixtures and their exact fractions."""
    values, samples = data.expression(f"mixtures/{name}"), data.table(f"mixtures/{name}/samples.tsv")
    labels = samples.cell_type[samples.kind == "pure"]
    fractions = data.table(f"mixtures/{name}/proportions.tsv").drop(labels.index)
    return values.loc[labels.index], labels, values.loc[fractions.index], fractions


def covered(model: QPDeconvolver, bulk: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """The share of true fractions inside the 90% intervals, and the intervals' mean width."""
    lower, upper = (end[truth.columns] for end in model.predict_interval(bulk))
    inside = (lower <= truth) & (truth <= upper)
    return {
        "coverage": inside.to_numpy().mean(),
        "worst type": inside.mean().min(),
        "width": (upper - lower).to_numpy().mean(),
        "RMSE": rmse(truth, model.predict(bulk)),
    }


def interval_coverage(data: Data) -> pd.DataFrame:
    rows = {}
    for name in ("rat", "cell_lines"):
        pure, labels, mixed, fractions = designed(data, name)
        rows["own reference", name] = covered(QPDeconvolver().fit(pure, labels), mixed, fractions)
    cohorts = {name: data.cohort(name) for name in COHORTS}
    own = QPDeconvolver().fit(*data.reference("linsley"))
    for name, mrna in left_out_mrna({name: (blood(X), y) for name, (X, y) in cohorts.items()}).items():
        bulk, measured = cohorts[name]
        models = {
            "blood basis": QPDeconvolver(basis="blood", mrna_per_cell=mrna).fit(bulk),
            "linsley, RNA": own,
        }
        for label, model in models.items():
            # The measured types are taken to fill together the share that they are estimated to.
            total = merge_types(model.predict(bulk), MERGE)[measured.columns].sum(axis=1)
            truth = as_shares(measured).mul(total, axis=0).drop(columns=list(MERGE), errors="ignore")
            rows[label, name] = covered(model, bulk, truth)
    return pd.DataFrame(rows).T.sort_index()


def dropped_tissue(data: Data) -> pd.DataFrame:
    """The unexplained share of the rat mixtures, with each tissue in turn missing from the reference."""
    pure, labels, mixed, fractions = designed(data, "rat")
    rows = {}
    for tissue in [*fractions.columns, "none"]:
        kept = labels != tissue
        found = QPDeconvolver(unexplained=True).fit(pure[kept], labels[kept]).predict(mixed).Unexplained
        error = found - fractions.get(tissue, 0)
        r = found.corr(fractions[tissue]) if tissue in fractions else np.nan
        rows[tissue] = {"RMSE": np.sqrt((error**2).mean()), "bias": error.mean(), "r": r}
    return pd.DataFrame(rows).T


def blood_samples(data: Data) -> dict[str, pd.DataFrame]:
    linsley = data.expression("references/linsley")
    whole = linsley[data.table("references/linsley/samples.tsv").cell_type == "Whole Blood"]
    shallow = np.random.default_rng(0).poisson(as_shares(whole) * 20_000)
    kang = ad.read_h5ad(data.path / "single_cell/kang.h5ad")
    return {
        **{name: data.cohort(name)[0] for name in COHORTS},
        "NanoString whole blood": read_expression(data.path / "formats/GSE117751_series_matrix.txt"),
        "linsley whole blood": whole,
        "the same at 20,000 reads": pd.DataFrame(shallow, whole.index, whole.columns),
        "kang, summed by donor and stimulus": kang.to_df()
        .groupby(kang.obs.donor.astype(str) + kang.obs.group.astype(str))
        .sum(),
        **{f"sorted, {study}": data.reference(study)[0] for study in STUDIES},
    }


def other_samples(data: Data) -> dict[str, pd.DataFrame]:
    hpca, corces = data.expression("references/hpca"), data.expression("references/corces")
    tissue, leukocytes = hpca.loc[TISSUE_CELLS], data.reference("hpca")[0].mean()
    return {
        "cells of solid tissue": tissue,
        **{
            f"the same with {part:.0%} blood": (1 - part) * tissue + part * leukocytes
            for part in (0.2, 0.5, 0.7)
        },
        "rat liver, brain and lung": data.expression("mixtures/rat"),
        "marrow progenitors": corces.drop(data.reference("corces")[1].index),
        "macrophages": hpca.loc[["Macrophage", "M1(IFNg)", "M2(IL-4)", "M(IFNa)"]],
    }


def verdicts(data: Data) -> pd.DataFrame:
    """Each set's figures under the blood basis, and how many samples a basis from one study passes."""
    own = make_pipeline(BasisMatrixSelector(), QPDeconvolver()).fit(*data.reference("linsley"))
    rows = {}
    for name, samples in (blood_samples(data) | other_samples(data)).items():
        figures = QPDeconvolver(basis="blood").fit(samples).diagnose(samples)
        rows[name] = {
            "n": len(samples),
            "explained": figures.explained.sum(),
            **{
                key: f"{figures[key].min():.2f} to {figures[key].max():.2f}"
                for key in ("r", "support", "unexplained", "foreign")
            },
            "explained by linsley": own[-1].diagnose(own[0].transform(samples)).explained.sum(),
        }
    return pd.DataFrame(rows).T


def main() -> None:
    warnings.filterwarnings("ignore", "Most markers")  # the NanoString panel has a fifth of them
    data = data_from_arguments()
    show("90% intervals", interval_coverage(data))
    show("Unexplained share, by the tissue dropped from the rat reference", dropped_tissue(data))
    show("Verdicts", verdicts(data))


if __name__ == "__main__":
    main()

"""Measure the tumour basis on real tumours, on simulated mixtures of a study that it lacks, and on blood.

python benchmarks/tumours.py [DATA_FOLDER]
"""

import warnings
from dataclasses import replace

import _data  # noqa: F401  (it puts tools/ on the path)
import numpy as np
import pandas as pd
from build_tumour import (
    COHORTS,
    MERGE,
    SET_ASIDE,
    TUMOURS,
    TYPES,
    cohort,
    learn_tumour,
    log_lengths,
    single_types,
    states,
    tumour_without,
)
from judging import spread
from public_data import Data, data_from_arguments

from skdeconv import QPDeconvolver
from skdeconv.metrics import agreement, merge_types

N_MIXTURES = 50
BLOOD = ["cohorts/" + name for name in ("kidney", "finotello", "newman", "hoek", "sdy420", "monaco")]
BLOOD += ["patients/covid", "patients/sepsis"]
BECHT = {
    "NK.cells": ["NK"],
    "B.cell": ["B", "Plasma"],
    "monocytic.lineage": ["Macrophage", "Dendritic"],
    "neutrophils": ["Neutrophil"],
    "CD8.T.cell": ["CD4 T", "CD8 T"],  # probably all T cells
}


def overall(figures: pd.DataFrame) -> dict[str, float]:
    return {"r": figures["r"].fillna(0).mean(), "rmse": np.sqrt((figures["rmse"] ** 2).mean())}


def real_tumours(data: Data) -> pd.DataFrame:
    """Shares of all cells, with each cohort left out of the RNA per cell and of the intervals."""
    names, rows = COHORTS + SET_ASIDE, {}
    found = {
        name: QPDeconvolver(tumour_without(data, name)).fit_transform(cohort(data, name)[0]) for name in names
    }
    singles = {name: single_types(data, name) for name in names}
    for name, single in singles.items():
        bulk, measured = cohort(data, name)
        elsewhere = spread((singles[n], found[n][singles[n].columns]) for n in names if n != name)
        basis = replace(tumour_without(data, name), spread=elsewhere)
        lower, upper = QPDeconvolver(basis).fit(bulk).predict_interval(bulk)
        inside = (lower[single.columns] <= single) & (single <= upper[single.columns])
        rows[name] = overall(agreement(measured, found[name].fillna(0), merge=MERGE)) | {
            "covered": inside.to_numpy()[single.notna()].mean(),
            "width": (upper - lower).mean(axis=None),
        }
    return pd.DataFrame(rows).T


def array_mixtures(data: Data) -> dict[str, float]:
    """Real RNA of five immune types in that of a colon cancer line, as shares of the immune RNA."""
    measured = data.table("tumours/becht/proportions.tsv")
    shares = QPDeconvolver(basis="tumour", share="rna").fit_transform(data.expression("tumours/becht"))
    immune = merge_types(shares, BECHT)[measured.columns]
    return overall(agreement(measured, immune.div(immune.sum(axis=1), axis=0)))


def mix(profiles: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulated tumours with 30% to 90% of their RNA from the remainder, and their shares of RNA."""
    kinds = profiles.index.where(profiles.index.isin(TYPES), "Other")
    types = [name for name in TYPES if name in kinds]
    other = rng.uniform(0.3, 0.9, N_MIXTURES)
    shares = pd.DataFrame(
        rng.dirichlet(np.ones(len(types)), N_MIXTURES) * (1 - other[:, None]), columns=types
    )
    shares["Other"] = other
    bulk = np.zeros((N_MIXTURES, profiles.shape[1]))
    for name, share in shares.items():
        own = profiles[kinds == name].to_numpy()
        blends = rng.dirichlet(np.full(len(own), 0.3), N_MIXTURES)  # each sample has a few of the states
        bulk += share.to_numpy()[:, None] * (blends @ own)
    return pd.DataFrame(bulk, columns=profiles.columns), shares


def unseen_tumours(data: Data) -> pd.DataFrame:
    """Each kind of tumour, mixed from its study's states and fitted by a basis without that study."""
    rows = {}
    for folder in TUMOURS:
        bulk, shares = mix(states(data, folder), np.random.default_rng(0))
        found = QPDeconvolver(basis=learn_tumour(data, (folder,)), share="rna").fit_transform(bulk)
        figures = agreement(shares, found[shares.columns].fillna(0))
        of_other = figures.loc["Other", ["r", "bias"]].add_suffix(" of Other").to_dict()
        rows[folder] = overall(figures) | of_other | {"blank": found["Other"].isna().sum()}
    return pd.DataFrame(rows).T


def counts_against_tpm(data: Data) -> float:
    """The largest change in a sample's fractions when counts are divided by gene length, on average."""
    counts = cohort(data, "tcga_colon")[0]
    tpm = counts / np.exp(log_lengths(data)).reindex(counts.columns, fill_value=1)
    model = QPDeconvolver(basis="tumour")
    return (model.fit_transform(counts) - model.fit_transform(tpm)).abs().max(axis=1).mean()


def verdicts(data: Data) -> pd.DataFrame:
    rows = {}
    for folder in [
        *(f"tumours/{name}" for name in [*COHORTS, *SET_ASIDE, "becht", "geomx_lung", "melanoma_nivolumab"]),
        "tissues/gtex",
        *BLOOD,
    ]:
        passed = QPDeconvolver(basis="tumour").fit_transform(data.expression(folder))["Other"].notna()
        rows[folder] = {"passed": passed.sum(), "samples": len(passed)}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data = data_from_arguments(__doc__)
    print("Real tumours, left out", real_tumours(data).round(3).to_string(), sep="\n")
    print("\nBecht's arrays: r {r:.3f}, RMSE {rmse:.3f}".format(**array_mixtures(data)))
    print("\nSimulated tumours of a kind left out", unseen_tumours(data).round(3).to_string(), sep="\n")
    print(f"\nCounts against TPM: {counts_against_tpm(data):.3f}")
    print("\nSamples that get fractions", verdicts(data).to_string(), sep="\n")

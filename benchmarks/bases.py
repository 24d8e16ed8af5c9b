"""The bases of 17 blood types and of brain, each judged with the cohort and its study left out.

python benchmarks/bases.py [DATA_FOLDER]
"""

import warnings

import pandas as pd
from _data import Data, show
from build_blood_fine import FINE_COHORTS, fine_cohort, fine_without, judged
from build_brain import build as build_brain
from public_data import data_from_arguments

from skdeconv import QPDeconvolver
from skdeconv.metrics import agreement

BRAIN_TYPES = {"Astro": "Astrocyte", "Oligo": "Oligodendrocyte", "Micro": "Microglia", "Endo": "Endothelial"}


def fine_types(data: Data) -> pd.DataFrame:
    """Each cohort's r and RMSE by type. A subtype's r is that of its share of its own lineage."""
    figures = {cohort: judged(data, cohort, fine_without(data, cohort)) for cohort in FINE_COHORTS}
    return pd.concat(figures, names=["cohort"])[["r", "rmse"]]


def dendritic_markers(data: Data) -> pd.Series:
    """What finotello's measured mDC follow: the genes of dendritic cells, or of non-classical monocytes."""
    bulk, measured = fine_cohort(data, "finotello")
    genes = ["CD1C", "FCER1A", "CLEC10A", "FCGR3A", "CDKN1C"]
    return bulk[genes].corrwith(measured["mDC"] / measured.sum(axis=1)).rename("r")


def absent_types(data: Data) -> pd.Series:
    """The mean shares of the granulocytes in PBMC, which hold no neutrophils or eosinophils."""
    fractions = QPDeconvolver(basis=fine_without(data, "hoek")).fit_transform(data.cohort("hoek")[0])
    return fractions[["Neutrophil", "Eosinophil"]].mean().rename("mean share")


def brain_mixtures(data: Data) -> pd.DataFrame:
    """Simulated mixtures of Darmanis et al.'s cells, against their shares of the RNA."""
    model = QPDeconvolver(basis=build_brain(data, leave_out=("single_cell/darmanis",)))
    truth = data.table("tissues/brain_mixtures/truth.tsv").rename(columns=BRAIN_TYPES)
    return agreement(truth, model.fit_transform(data.expression("tissues/brain_mixtures")))[["r", "rmse"]]


def brain_verdict(data: Data) -> pd.DataFrame:
    """How many of GTEx's tissues get fractions."""
    tissues = data.expression("tissues/gtex")
    explained = QPDeconvolver(basis="brain").fit(tissues).diagnose(tissues)["explained"]
    kinds = pd.Series("other organs", tissues.index).mask(tissues.index.str.contains("Brain"), "other brain")
    kinds = kinds.mask(tissues.index.str.contains("Brain.*[Cc]ortex"), "cortex")
    return explained.groupby(kinds).agg(["size", "sum"]).set_axis(["tissues", "explained"], axis=1)


def main() -> None:
    warnings.simplefilter("ignore")
    data = data_from_arguments(__doc__)
    show("17 blood types", fine_types(data))
    show("Genes against the measured mDC of finotello", dendritic_markers(data).to_frame())
    show("Granulocytes in hoek's PBMC", absent_types(data).to_frame())
    show("Brain, simulated mixtures", brain_mixtures(data))
    show("Brain, verdict", brain_verdict(data))


if __name__ == "__main__":
    main()

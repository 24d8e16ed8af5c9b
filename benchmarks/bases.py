"""The basis of 17 blood types, judged with each cohort and its study left out.

python benchmarks/bases.py [DATA_FOLDER]
"""

import warnings

import pandas as pd
from _data import Data, show
from build_blood_fine import FINE_COHORTS, comparable, fine_cohort, fine_without, judged
from public_data import data_from_arguments

from skdeconv import QPDeconvolver


def fine_types(data: Data) -> pd.DataFrame:
    """Each cohort's r and RMSE by type. A subtype's r is that of its share of its own lineage."""
    figures = {
        cohort: judged(*comparable(data, cohort, fine_without(data, cohort))) for cohort in FINE_COHORTS
    }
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


def main() -> None:
    warnings.simplefilter("ignore")
    data = data_from_arguments(__doc__)
    show("17 blood types", fine_types(data))
    show("Genes against the measured mDC of finotello", dendritic_markers(data).to_frame())
    show("Granulocytes in hoek's PBMC", absent_types(data).to_frame())


if __name__ == "__main__":
    main()

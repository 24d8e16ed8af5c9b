"""Rebuild the bundled basis of 17 blood types.

    python tools/build_blood_fine.py [DATA_FOLDER]

It splits the six types of the blood basis. Nothing more is fitted to the cohorts, which only judge it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from blood_subtypes import LINEAGES, learn_subtypes
from build_blood import OWN_STUDY, SOURCES, blood_without, learn_blood, with_rna_per_cell
from pooling import mean_agreement, save
from public_data import COHORTS, Data, data_from_arguments

from skdeconv import QPDeconvolver
from skdeconv.basis import Basis, refine_basis
from skdeconv.metrics import agreement, merge_types

FINE_COHORTS = ["sdy420", "monaco", "finotello", "kidney"]
# Round figures for the percentage of the RNA in adult blood, between whole blood and PBMC.
USUAL = {
    "Naive B": 5, "Memory B": 2, "Plasma": 0.5, "Naive CD4 T": 10, "Memory CD4 T": 12, "Treg": 2,
    "Naive CD8 T": 5, "Memory CD8 T": 9, "Gamma-delta T": 2, "NK": 8, "Classical monocyte": 22,
    "Non-classical monocyte": 4, "mDC": 2, "pDC": 0.7, "Neutrophil": 15, "Eosinophil": 1, "Basophil": 0.7,
    "Red cell": 1, "Platelet": 1,
}  # fmt: skip
# These types take their RNA per cell from another, times the ratio of their UMI counts in Hao et al.
BY_UMI = {
    "Plasma": ("Naive B", "Plasma cells", "B cells"),
    "mDC": ("Classical monocyte", "mDC", "Monocytes"),
    "pDC": ("Classical monocyte", "pDC", "Monocytes"),
}
LIKE = {"Gamma-delta T": "Memory CD8 T", "Eosinophil": "Neutrophil", "Basophil": "Neutrophil"}
LYMPHOCYTES = [*LINEAGES["B"], *LINEAGES["CD4 T"], *LINEAGES["CD8 T"], "Gamma-delta T", "NK"]
MERGE = LINEAGES | {"Conventional CD4 T": ["Naive CD4 T", "Memory CD4 T"], "Lymphocyte": LYMPHOCYTES}


def refined(data: Data, blood: Basis, leave_out: tuple[str, ...] = ()) -> Basis:
    """The six types of ``blood``, split by the subtypes of all studies but those in ``leave_out``."""
    basis = refine_basis(blood, learn_subtypes(data, leave_out), usual=USUAL)
    cells, labels = data.labelled("single_cell/hao")
    umis, sizes = cells.sum(axis=1).groupby(labels).mean(), pd.Series(basis.rna_per_cell).copy()
    for name, (other, ours, theirs) in BY_UMI.items():
        sizes[name] = sizes[other] * umis[ours] / umis[theirs]
    for name, other in LIKE.items():
        sizes[name] = sizes[other]
    return replace(basis, rna_per_cell=sizes.round(2), parents={**basis.parents, "Gamma-delta T": "T"})


def fine_without(data: Data, cohort: str) -> Basis:
    """The basis that a cohort is judged by: neither the cohort nor its study has any part in it."""
    return refined(data, blood_without(data, cohort), (OWN_STUDY[cohort],) if cohort in OWN_STUDY else ())


def judged(data: Data, cohort: str, basis: Basis) -> pd.DataFrame:
    """Each measured type's agreement, as shares of the measured cells.

    A subtype's r is that of its share of its own lineage, since a constant split scores well on plain r.
    """
    measured = data.table(f"cohorts/{cohort}/fine_truth.tsv")
    estimated = QPDeconvolver(basis=basis).fit_transform(
        data.expression(f"cohorts/{cohort}").loc[measured.index]
    )
    tables = measured, merge_types(estimated, MERGE)[measured.columns]
    figures = agreement(*(table.div(table.sum(axis=1), axis=0).fillna(0) for table in tables))
    for subtypes in LINEAGES.values():
        family = [name for name in measured if np.isin(MERGE.get(name, [name]), subtypes).all()]
        if len(family) > 1:
            splits = (table[family].div(table[family].sum(axis=1), axis=0).fillna(0) for table in tables)
            figures.loc[family, "r"] = agreement(*splits).r
    return figures


def build(data: Data) -> Basis:
    return replace(
        refined(data, with_rna_per_cell(learn_blood(data), data, COHORTS)),
        agreement=mean_agreement(judged(data, cohort, fine_without(data, cohort)) for cohort in FINE_COHORTS),
        name="blood_fine",
        description="human whole blood and PBMC, in 17 types",
        sources=SOURCES,
    )


if __name__ == "__main__":
    fine = build(data_from_arguments(__doc__))
    save(fine)
    print(fine, fine.agreement.assign(rna_per_cell=fine.rna_per_cell), sep="\n")

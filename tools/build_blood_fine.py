"""Rebuild the bundled basis of 17 blood types.

    python tools/build_blood_fine.py [DATA_FOLDER]

It splits the six types of the blood basis. The cohorts with measured subtypes give one constant for each
subtype, its RNA per cell within its lineage.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from blood_subtypes import LINEAGES, USUAL, learn_subtypes
from build_blood import COHORTS, SET_ASIDE, SOURCES, blood_without, learn_blood, own_study, with_rna_per_cell
from judging import spread
from pooling import mean_agreement, save
from public_data import Data, data_from_arguments

from skdeconv import QPDeconvolver
from skdeconv.basis import Basis, refine_basis
from skdeconv.metrics import agreement, merge_types

SPLIT_COHORTS = ["sdy420", "monaco"]  # they measure every subtype
FINE_COHORTS = [*SPLIT_COHORTS, "finotello", "kidney"]
# Outside the lineages, RNA per cell follows from the UMI counts of Hao et al., or is another type's.
BY_UMI = ["mDC", "pDC"]
LIKE = {"Gamma-delta T": "Memory CD8 T", "Eosinophil": "Neutrophil", "Basophil": "Neutrophil"}
LYMPHOCYTES = [*LINEAGES["B"], *LINEAGES["CD4 T"], *LINEAGES["CD8 T"], "Gamma-delta T", "NK"]
MERGE = LINEAGES | {"Conventional CD4 T": ["Naive CD4 T", "Memory CD4 T"], "Lymphocyte": LYMPHOCYTES}


def refined(data: Data, blood: Basis, leave_out: tuple[str, ...] = ()) -> Basis:
    """The six types of ``blood``, split by the subtypes of all studies but those in ``leave_out``."""
    basis = refine_basis(blood, learn_subtypes(data, leave_out), usual=USUAL)
    cells, labels = data.labelled("single_cell/hao")
    umis, sizes = cells.sum(axis=1).groupby(labels).mean(), pd.Series(basis.rna_per_cell).copy()
    sizes[BY_UMI] = sizes["Classical monocyte"] * umis[BY_UMI] / umis["Monocytes"]
    for name, other in LIKE.items():
        sizes[name] = sizes[other]
    return replace(basis, rna_per_cell=sizes.round(2), parents={**basis.parents, "Gamma-delta T": "T"})


def fine_cohort(data: Data, cohort: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    measured = data.table(f"cohorts/{cohort}/fine_truth.tsv")
    return data.expression(f"cohorts/{cohort}").loc[measured.index], measured


def with_calibrated_splits(basis: Basis, data: Data, cohorts: Collection[str]) -> Basis:
    """The basis with RNA per cell that brings each subtype's mean share nearer the measured one."""
    excess = []
    for bulk, measured in (fine_cohort(data, cohort) for cohort in cohorts):
        estimated = QPDeconvolver(basis=basis).fit_transform(bulk)
        for subtypes in LINEAGES.values():
            if set(subtypes) <= set(measured):
                logs = np.log(estimated[subtypes].mean() / measured[subtypes].mean())
                excess.append(logs - np.average(logs, weights=measured[subtypes].mean()))
    # Cohorts disagree about the splits, so equal RNA per cell counts as one more of them.
    mean_excess = pd.concat(excess).groupby(level=0).sum() / (len(cohorts) + 1)
    factors = np.exp(mean_excess).reindex(basis.types, fill_value=1)
    return replace(basis, rna_per_cell=(basis.rna_per_cell * factors).round(2).rename("mrna_per_cell"))


def fine_without(data: Data, cohort: str) -> Basis:
    """The basis that a cohort is judged by: neither the cohort nor its study has any part in it."""
    basis = refined(data, blood_without(data, cohort), own_study(cohort))
    return with_calibrated_splits(basis, data, [name for name in SPLIT_COHORTS if name != cohort])


def comparable(data: Data, cohort: str, basis: Basis) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The measured and estimated fractions, as shares of the measured cells."""
    bulk, measured = fine_cohort(data, cohort)
    estimated = merge_types(QPDeconvolver(basis=basis).fit_transform(bulk), MERGE)[measured.columns]
    measured, estimated = (table.div(table.sum(axis=1), axis=0).fillna(0) for table in (measured, estimated))
    return measured, estimated


def judged(measured: pd.DataFrame, estimated: pd.DataFrame) -> pd.DataFrame:
    """Each measured type's agreement.

    A subtype's r is that of its share of its own lineage, since a constant split scores well on plain r.
    """
    tables = measured, estimated
    figures = agreement(*tables)
    for subtypes in LINEAGES.values():
        family = [name for name in measured if np.isin(MERGE.get(name, [name]), subtypes).all()]
        if len(family) > 1:
            splits = (table[family].div(table[family].sum(axis=1), axis=0).fillna(0) for table in tables)
            figures.loc[family, "r"] = agreement(*splits).r
    return figures


def build(data: Data) -> Basis:
    basis = refined(data, with_rna_per_cell(learn_blood(data, ()), data, COHORTS + SET_ASIDE))
    left_out = [comparable(data, cohort, fine_without(data, cohort)) for cohort in FINE_COHORTS]
    return replace(
        with_calibrated_splits(basis, data, SPLIT_COHORTS),
        agreement=mean_agreement(judged(*tables) for tables in left_out),
        spread=spread(left_out).reindex(basis.types),
        name="blood_fine",
        description="human whole blood and PBMC, in 17 types",
        sources=SOURCES,
    )


if __name__ == "__main__":
    fine = build(data_from_arguments(__doc__))
    save(fine)
    print(fine, fine.agreement.assign(rna_per_cell=fine.rna_per_cell), sep="\n")

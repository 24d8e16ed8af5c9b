"""Rebuild the bundled basis of blood.

    python tools/build_blood.py [DATA_FOLDER]

Genes, profiles, weights and platform directions come from sorted cells alone. The cohorts with measured
fractions give one constant for each cell type, its RNA per cell.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache

import pandas as pd
from blood_subtypes import COMPARTMENTS, LEAST_STUDIES, LINEAGES, SOURCE, USUAL, learn_subtypes
from pooling import mean_agreement, save, stacked, study_means
from public_data import COHORTS, STUDIES, Data, data_from_arguments
from red_cells import with_red_cells

from skdeconv import QPDeconvolver
from skdeconv.basis import Basis, learn_basis, refine_basis
from skdeconv.basis._markers import typical_level
from skdeconv.deconvolution._calibration import fit_mrna
from skdeconv.metrics import agreement, merge_types

TYPES = ["B", "CD4 T", "CD8 T", "NK", "Monocyte", "Neutrophil"]
RARE_TYPES = ["Plasma", "mDC", "pDC", "Eosinophil", "Basophil"]
RARE_FLOOR = 0.5  # of the typical gene; the ratio of two levels below it says nothing
N_MARKERS = 100  # seven studies bear out more markers than one would
PARENTS = {"CD4 T": "T", "CD8 T": "T", "T": "Lymphocyte", "B": "Lymphocyte", "NK": "Lymphocyte"}
NOT_IN_BLOOD = [
    "Fibroblast",
    "Mural",
    "Endothelial",
    "Epithelial",
    "Melanocyte",
    "Astrocyte",
    "Neuron",
    "Adipocyte",
    "Keratinocyte",
    "Hepatocyte",
    "Blood progenitor",
]
MERGE = {"T": ["CD4 T", "CD8 T"], "Lymphocyte": ["B", "CD4 T", "CD8 T", "NK"]}
OWN_STUDY = {"hoek": "hoek_sorted", "monaco": "monaco"}  # the reference that a cohort's own study gave
SOURCES = (
    "Sorted cells, model-labelled from the publishers' labels: Linsley et al. 2014 (GSE60424); Corces et al. "
    "2016; Hoek et al. 2015 (GSE64655); the BLUEPRINT consortium, as compiled by Nadel et al. 2021; Abbas et "
    "al. 2005 (GSE22886); Mabbott et al. 2013 (GSE49910); Novershtern et al. 2011 (GSE24759).",
    "RNA per cell is fitted to the measured fractions of Shen-Orr et al. 2010 (GSE20300), Finotello et al. "
    "2019 (GSE107572), Newman et al. 2019 (GSE127813), Hoek et al. 2015 (GSE64655) and ImmPort SDY420 as "
    "used by Aran et al. 2017.",
    SOURCE,
)


@cache
def sorted_means(data: Data, study: str) -> pd.DataFrame:
    """Types x genes: one study's mean profiles of the white cells, and of platelets if it has them."""
    sheet = data.table(f"references/{study}/samples.tsv")
    labels = sheet.cell_type.map(re.escape).groupby(sheet.lineage_model_labelled).agg("|".join)
    types = labels[labels.index.isin(TYPES)].to_dict()
    if study == "dmap":  # its neutrophil profile holds NK and T cells
        del types["Neutrophil"]
    return study_means(data, f"references/{study}", types | {"Platelet": "Platelets?"})


@cache
def learn_blood(data: Data, leave_out: tuple[str, ...] = ()) -> Basis:
    """The basis without its RNA per cell, from all studies but those in ``leave_out``."""
    means = {f"references/{study}": sorted_means(data, study) for study in STUDIES if study not in leave_out}
    studies = with_red_cells(data, means)
    basis = learn_basis(
        **stacked(studies, TYPES + COMPARTMENTS, LEAST_STUDIES),
        arrays=[folder for folder in studies if data.is_array(folder)],
        parents=PARENTS,
        compartments=COMPARTMENTS,
        foreign=NOT_IN_BLOOD,
        n_markers=N_MARKERS,
    )
    return replace(basis, uncounted=rare_profiles(basis, learn_subtypes(data, leave_out)))


def rare_profiles(basis: Basis, subtypes: Basis) -> pd.DataFrame:
    """The rare types' profiles, with each gene brought to the level that the six types give it."""
    profiles = refine_basis(basis, subtypes).profiles
    usual = pd.Series(USUAL)
    theirs = sum(
        profiles[members] @ usual[members] / usual[members].sum()
        for members in (LINEAGES.get(name, [name]) for name in TYPES)
    )
    ours = basis.profiles[TYPES].sum(axis=1)
    floor = RARE_FLOOR * typical_level(basis.profiles.to_numpy())
    return profiles[RARE_TYPES].mul((ours + floor) / (theirs + floor), axis=0)


def with_rna_per_cell(basis: Basis, data: Data, cohorts: Collection[str]) -> Basis:
    """The basis with the RNA per cell that suits these cohorts best, relative to a CD4 T cell."""
    model = QPDeconvolver(basis=basis, share="rna")
    pairs = [(model.fit_transform(bulk), measured) for bulk, measured in map(data.cohort, cohorts)]
    sizes = fit_mrna(pairs, pd.Series(1.0, index=TYPES, name="mrna_per_cell"), MERGE)
    return replace(basis, rna_per_cell=(sizes / sizes["CD4 T"]).round(2), share="cell")


@cache
def blood_without(data: Data, cohort: str) -> Basis:
    """The basis that a cohort is judged by: neither the cohort nor its study has any part in it."""
    basis = learn_blood(data, leave_out=(OWN_STUDY[cohort],) if cohort in OWN_STUDY else ())
    return with_rna_per_cell(basis, data, [name for name in COHORTS if name != cohort])


def comparable(measured: pd.DataFrame, estimated: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables as shares of the measured types. A sample without an estimate counts as all zeros."""
    estimated = merge_types(estimated, MERGE)[measured.columns]
    measured, estimated = (table.div(table.sum(axis=1), axis=0).fillna(0) for table in (measured, estimated))
    return measured, estimated


def build(data: Data) -> Basis:
    left_out = []
    for cohort in [*COHORTS, "monaco"]:
        bulk, measured = data.cohort(cohort)
        estimated = QPDeconvolver(basis=blood_without(data, cohort)).fit_transform(bulk)
        left_out.append(agreement(*comparable(measured, estimated)))
    return replace(
        with_rna_per_cell(learn_blood(data), data, COHORTS),
        agreement=mean_agreement(left_out),
        name="blood",
        description="human whole blood and PBMC, in six types",
        sources=SOURCES,
    )


if __name__ == "__main__":
    blood = build(data_from_arguments(__doc__))
    save(blood)
    print(blood, blood.agreement.assign(rna_per_cell=blood.rna_per_cell), sep="\n")

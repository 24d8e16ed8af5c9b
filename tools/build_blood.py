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
from judging import spread
from pooling import mean_agreement, per_million, save, stacked, study_means
from public_data import STUDIES, Data, data_from_arguments
from red_cells import with_red_cells

from skdeconv import QPDeconvolver
from skdeconv._expression import current_symbols
from skdeconv.basis import Basis, known_markers, learn_basis, refine_basis, typical_level
from skdeconv.deconvolution._calibration import fit_mrna
from skdeconv.metrics import agreement, merge_types

TYPES = ["B", "CD4 T", "CD8 T", "NK", "Monocyte", "Neutrophil"]
RARE_TYPES = ["Plasma", "mDC", "pDC", "Eosinophil", "Basophil"]
RARE_FLOOR = 0.5  # of the typical gene; the ratio of two levels below it says nothing
COHORTS = ["kidney", "finotello", "newman", "hoek", "sdy420", "monaco", "cmipb"]
SET_ASIDE = ["sdy67", "nadel", "chiche", "singh"]  # no setting was chosen with these in view
IN_SOME_ORGAN = 50  # transcripts in a million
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
SOURCES = (
    "Sorted cells, model-labelled from the publishers' labels: Linsley et al. 2014 (GSE60424); Corces et al. "
    "2016; Hoek et al. 2015 (GSE64655); the BLUEPRINT consortium, as compiled by Nadel et al. 2021; Abbas et "
    "al. 2005 (GSE22886); Mabbott et al. 2013 (GSE49910); Novershtern et al. 2011 (GSE24759).",
    "The genes that give other tissues away are those that the GTEx project finds in some organ.",
    "RNA per cell is fitted to the measured fractions of Shen-Orr et al. 2010 (GSE20300), Finotello et al. "
    "2019 (GSE107572), Newman et al. 2019 (GSE127813), Hoek et al. 2015 (GSE64655), ImmPort SDY420 as used "
    "by Aran et al. 2017, Monaco et al. 2019 (GSE107011), Shinde et al. 2024 (CMI-PB), Zimmermann et al. "
    "2016 (ImmPort SDY67), Nadel et al. 2021, Chiche et al. 2014 (GSE49454) and Singh et al. 2013.",
    SOURCE,
)


read_cohort = cache(Data.cohort)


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
def learn_blood(data: Data, leave_out: tuple[str, ...]) -> Basis:
    """The basis without its RNA per cell, from all studies but those in ``leave_out``."""
    means = {f"references/{study}": sorted_means(data, study) for study in STUDIES if study not in leave_out}
    studies = with_red_cells(data, means)
    basis = learn_basis(
        **stacked(studies, TYPES + COMPARTMENTS, LEAST_STUDIES),
        arrays=[folder for folder in studies if data.is_array(folder)],
        parents=PARENTS,
        compartments=COMPARTMENTS,
        foreign=NOT_IN_BLOOD,
    )
    return replace(
        basis,
        roles=telling_roles(basis, data),
        uncounted=rare_profiles(basis, learn_subtypes(data, leave_out)),
    )


def telling_roles(basis: Basis, data: Data) -> pd.Series:
    """The control genes, less those that are silent in all organs too. Reading them only takes time."""
    organs = data.expression("tissues/gtex")
    highest = per_million(organs).max().set_axis(current_symbols(organs.columns))
    roles, expressed = basis.roles, highest.index[highest > IN_SOME_ORGAN]
    return roles[(roles != "silent") | roles.index.isin(expressed.union(known_markers().index))]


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


@cache
def rna_shares(basis: Basis, data: Data, cohort: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A cohort's shares of RNA, and its measured fractions."""
    bulk, measured = read_cohort(data, cohort)
    return QPDeconvolver(basis=basis, share="rna").fit_transform(bulk), measured


def with_rna_per_cell(basis: Basis, data: Data, cohorts: Collection[str]) -> Basis:
    """The basis with the RNA per cell that suits these cohorts best, relative to a CD4 T cell."""
    pairs = [rna_shares(basis, data, cohort) for cohort in cohorts]
    sizes = fit_mrna(pairs, pd.Series(1.0, index=TYPES, name="mrna_per_cell"), MERGE)
    return replace(basis, rna_per_cell=(sizes / sizes["CD4 T"]).round(2), share="cell")


def own_study(cohort: str) -> tuple[str, ...]:
    """The references that a cohort's own study gave."""
    return {"hoek": ("hoek_sorted",), "monaco": ("monaco",)}.get(cohort, ())


@cache
def blood_without(data: Data, cohort: str) -> Basis:
    """The basis that a cohort is judged by: neither the cohort nor its study has any part in it."""
    basis = learn_blood(data, own_study(cohort))
    return with_rna_per_cell(basis, data, [name for name in COHORTS + SET_ASIDE if name != cohort])


def comparable(measured: pd.DataFrame, estimated: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables as shares of the measured types. A sample without an estimate counts as all zeros."""
    estimated = merge_types(estimated, MERGE)[measured.columns]
    measured, estimated = (table.div(table.sum(axis=1), axis=0).fillna(0) for table in (measured, estimated))
    return measured, estimated


def build(data: Data) -> Basis:
    left_out = []
    for cohort in COHORTS + SET_ASIDE:
        bulk, measured = read_cohort(data, cohort)
        left_out.append(comparable(measured, QPDeconvolver(blood_without(data, cohort)).fit_transform(bulk)))
    return replace(
        with_rna_per_cell(learn_blood(data, ()), data, COHORTS + SET_ASIDE),
        agreement=mean_agreement(agreement(*tables) for tables in left_out),
        spread=spread(left_out).reindex(TYPES),
        name="blood",
        description="human whole blood and PBMC, in six types",
        sources=SOURCES,
    )


if __name__ == "__main__":
    blood = build(data_from_arguments(__doc__))
    save(blood)
    print(blood, blood.agreement.assign(rna_per_cell=blood.rna_per_cell), sep="\n")

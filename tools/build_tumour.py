"""Rebuild the bundled basis of solid tumours.

    python tools/build_tumour.py [DATA_FOLDER]

Genes, profiles, weights and platform directions come from single cells and sorted cells alone. The cohorts
with measured fractions give one constant for each cell type, its RNA per cell.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from judging import spread
from pooling import mean_agreement, per_million, save, stacked
from public_data import Data, data_from_arguments
from scipy.optimize import least_squares

from skdeconv import QPDeconvolver
from skdeconv._expression import current_symbols
from skdeconv.basis import Basis, learn_basis
from skdeconv.metrics import agreement, merge_types

LINEAGES = {
    "Lymphoid": ["B", "Plasma", "CD4 T", "CD8 T", "NK"],
    "Myeloid": ["Macrophage", "Dendritic", "Mast", "Neutrophil"],
    "Stromal": ["Endothelial", "Fibroblast"],
}
PARENTS = {name: lineage for lineage, names in LINEAGES.items() for name in names}
TYPES = list(PARENTS)

# Model-labelled: for each study, a pattern for the publishers' names of the states of each type. Dividing
# and mixed states are left out, and so are blood monocytes, which would make the markers of macrophages
# those of monocytes. A name that is not a type's is an example of the remainder.
TUMOURS = {
    "tumour_references/tirosh_melanoma": {
        "B": "B cells",
        "CD4 T": r"CD4\+|regulatory",
        "CD8 T": r"CD8\+",
        "NK": "Natural killer",
        "Macrophage": "Macrophages",
        "Dendritic": "Dendritic",
        "Endothelial": "Endothelial",
        "Fibroblast": "Cancer associated",
        "Melanoma": "Melanoma",
    },
    "tumour_references/wu_breast": {
        "B": "B cells",
        "Plasma": "Plasmablasts",
        "CD4 T": r"T_cells.*CD4\+",
        "CD8 T": r"T_cells.*CD8\+",
        "NK": "T_cells.*NK_cells",
        "Macrophage": "Myeloid.*(Macrophage|Monocyte|LAM[12])",
        "Dendritic": "Myeloid.*DC",
        "Endothelial": "Endothelial",
        "Fibroblast": "CAFs|PVL",
        "Breast cancer": "Cancer",
        "Breast epithelium": "Luminal|Mature Luminal|Myoepithelial",
    },
    "tumour_references/xing_lung": {
        "Plasma": "B_cell_[12]",
        "B": "B_cell_0",
        "CD4 T": "CD4",
        "CD8 T": "CD8",
        "NK": "NK",
        "Macrophage": "Macrophage|Monocyte",
        "Dendritic": "p?DCs",
        "Mast": "Mast",
        "Neutrophil": "Granulocytes",
        "Endothelial": "Endothelial",
        "Fibroblast": "Fibroblast",
        "Lung cancer": "Malignant",
        "Lung epithelium": "AT[12]|Basal|Ciliated|Club|EPCAM",
    },
    "tumour_references/li_kidney": {
        "B": "B-cell",
        "Plasma": "Plasma.*Ig",
        "CD4 T": r"T-cell_CD4\+(?!.*patient)",
        "CD8 T": r"T-cell_CD8\+(?!.*Cycling)",
        "NK": "NK_(?!.*(ILC|KRT|FXYD2|SPARC))",
        "Macrophage": "Myeloid_(?!.DC)",
        "Dendritic": "(Myeloid|pDC)_.DC",
        "Mast": "Mast",
        "Endothelial": "EC_(?!CCL5|Collagen|Cycling|Pericyte)",
        "Fibroblast": "Fibro_(?!CDH19|MHC)",
        "Kidney cancer": "RCC",
        "Kidney epithelium": "Epi",
    },
}
OTHER_STUDIES = {
    "references/monaco": {
        "B": ".*B-cell",
        "Plasma": "Plasmablast",
        "CD4 T": ".*CD4|T-reg",
        "CD8 T": ".*CD8",
        "NK": "NK",
        "Dendritic": ".*DC",
        "Neutrophil": "neutrophil",
    },
    "references/blueprint": {
        "B": r".*B\.cell",
        "CD4 T": r".*CD4\.",
        "CD8 T": ".*CD8",
        "NK": ".*killer",
        "Macrophage": "macrophage",
        "Neutrophil": ".*neutrophil",
    },
    "references/linsley": {
        "B": "B-",
        "CD4 T": "CD4",
        "CD8 T": "CD8",
        "NK": "NK",
        "Neutrophil": "Neutrophils",
    },
    "references/hoek_sorted": {"B": "B ", "NK": "NK", "Dendritic": "myeloid DC", "Neutrophil": "neutrophils"},
    "references/bluecode": {
        "Endothelial": "Endothelial",
        "Fibroblast": "Fibroblast",
        "Cultured epithelium": "Epithelial|Hair|Melanocyte",
    },
    "references/hpca": {
        "B": "B_cells",
        "CD4 T": r"T_cells_\(CD4",
        "CD8 T": r"T_cells_\(CD8",
        "NK": "NK",
        "Macrophage": r"Macrophage|M[12]\(",
        "Dendritic": "Dendritic",
        "Neutrophil": "Neutrophils",
        "Endothelial": "Endothelial",
        "Fibroblast": "Fibroblasts",
        "Platelet": "Platelets",
    },
    "tissue_references/pancreas_baron": {
        "Macrophage": "macrophage",
        "Mast": "mast",
        "Endothelial": "endothelial",
        "Fibroblast": ".*stellate",
        "Pancreas": "acinar|ductal|alpha|beta",
    },
    "tissue_references/brain_zhang": {
        "Macrophage": "Micro",
        "Endothelial": "Endo",
        "Brain": "Astro|Neuron|Oligo",
    },
}
# These follow the clone or the protocol, and some studies dropped them.
UNSTEADY = r"IG[HKL][VJCGAMDE]|MT-|MTRNR|RP[LS]\d"
N_MARKERS = 100  # the types are rare in a tumour, so each marker is noisy

COHORTS = [
    "tcga_colon",
    "tcga_stomach",
    "tcga_bile_duct",
    "tcga_lung_pairs",
    "racle",
    "hippen",
    "ovarian_stained",
]
SET_ASIDE = [
    "tcga_uterus",
    "tcga_kidney_pairs",
    "lung_pseudobulk",
]  # no setting was chosen with these in view
MERGE = {
    "Malignant": ["Other"],
    "B and plasma": ["B", "Plasma"],
    "T": ["CD4 T", "CD8 T"],
    "Myeloid": ["Macrophage", "Dendritic"],
    "Leukocyte": LINEAGES["Lymphoid"] + LINEAGES["Myeloid"],
}
# Columns of the published tables that stand for single types, where `truth.tsv` has only their sums.
SINGLE_TYPES = {
    "racle": {"B": ["B cell"], "CD4 T": ["T cell CD4+"], "CD8 T": ["T cell CD8+"], "NK": ["NK cell"]},
    "hippen": {
        "B": ["B cells"],
        "Plasma": ["Plasma cells"],
        "NK": ["NK cells"],
        "Macrophage": ["Macrophages", "Monocytes"],
        "Dendritic": ["DC", "pDC"],
        "Mast": ["Mast cells"],
        "Endothelial": ["Endothelial cells"],
        "Fibroblast": ["Fibroblasts"],
        "Other": ["Epithelial cells"],
    },
}
SOURCES = (
    "Cell states of tumours, as pooled and labelled by the authors of InstaPrism: Tirosh et al. 2016; Wu et "
    "al. 2021; Xing et al. 2021; Li et al. 2022. Their grouping into types is model-labelled.",
    "Sorted and cultured cells, model-labelled from the publishers' labels: Linsley et al. 2014 (GSE60424); "
    "Hoek et al. 2015 (GSE64655); the BLUEPRINT and ENCODE consortia, as compiled by Nadel et al. 2021; "
    "Mabbott et al. 2013 (GSE49910); Baron et al. 2016 (GSE84133); Zhang et al. 2016 (GSE73721).",
    "Monaco et al. 2019 (GSE107011), as processed by the Human Protein Atlas v22 (proteinatlas.org), which "
    "gives it under CC BY-SA 3.0 (https://creativecommons.org/licenses/by-sa/3.0/). This basis is computed "
    "in part from it, and is under the same licence.",
    "Gene lengths are the ratio of counts to TPM in Finotello et al. 2019 (GSE107572).",
    "RNA per cell is fitted to the measured fractions of six kinds of tumour from TCGA (purity from Aran et "
    "al. 2015 and the PanCanAtlas, leukocytes from Thorsson et al. 2018), Racle et al. 2017 (GSE93722), "
    "Hippen et al. 2023, Jimenez-Sanchez et al. 2020 (GSE146965), and Vanderbilt lung tumours as labelled "
    "by the authors of multideconv.",
)
# Round figures for the RNA in a cell, over that in a malignant one. The fit starts from them.
SIZES = {
    "B": 0.2, "Plasma": 0.6, "CD4 T": 0.2, "CD8 T": 0.2, "NK": 0.2, "Macrophage": 0.6, "Dendritic": 0.6,
    "Mast": 0.3, "Neutrophil": 0.1, "Endothelial": 0.5, "Fibroblast": 0.7, "Other": 1.0,
}  # fmt: skip
RESTRAINT = 0.1  # the error in one cohort's fractions that is worth a change of 1 in a type's log size
# Blood is fitted with up to this share of RNA from the cells of solid tissue.
SOLID = {("Endothelial", "Fibroblast", "Other"): 0.25}


@cache
def states(data: Data, folder: str) -> pd.DataFrame:
    """States x genes: a study's profiles under current symbols, with their types as the index."""
    values = data.expression(folder)
    sheet = data.table(f"{folder}/samples.tsv")
    values = values.set_axis(current_symbols(values.columns), axis=1)
    values = values.loc[:, ~values.columns.str.match(UNSTEADY)]
    if not data.is_array(folder):
        values = per_million(values)
    means = values.groupby(sheet.get("cell_state", sheet["cell_type"])).mean()
    patterns = (TUMOURS | OTHER_STUDIES)[folder]
    members = {name: means[means.index.str.match(pattern)] for name, pattern in patterns.items()}
    return pd.concat(members).droplevel(1)


@cache
def learn_tumour(data: Data, leave_out: tuple[str, ...] = ()) -> Basis:
    """The basis without its RNA per cell, from all studies but those in ``leave_out``."""
    studies = {folder: states(data, folder) for folder in TUMOURS | OTHER_STUDIES if folder not in leave_out}
    seen = pd.concat(studies[folder].columns.to_series() for folder in TUMOURS if folder in studies)
    studies = {folder: table.filter(seen.unique()) for folder, table in studies.items()}
    labels = pd.concat(table.index.to_series() for table in studies.values()).unique()
    remainder = [label for label in labels if label not in [*TYPES, "Platelet"]]
    basis = learn_basis(
        **stacked(studies, [*TYPES, "Platelet", *remainder]),
        arrays=[folder for folder in studies if data.is_array(folder)],
        parents=PARENTS,
        compartments=["Platelet"],
        remainder=remainder,
        n_markers=N_MARKERS,
        check_scale=False,  # each study is linear, but some run low once the unsteady genes are gone
    )
    lengths = log_lengths(data).reindex(basis.directions.index, fill_value=0)
    directions = np.column_stack([basis.directions, lengths])
    return replace(basis, directions=pd.DataFrame(directions, basis.directions.index), parenchyma=SOLID)


@cache
def log_lengths(data: Data) -> pd.Series:
    """The direction in which counts differ from TPM, from one study that gives its samples as both."""
    counts = data.table("cohorts/finotello/counts.tsv.gz").sum(axis=1)
    tpm = data.table("cohorts/finotello/expression.tsv.gz").sum(axis=1)
    lengths = np.log(counts[counts > 0] / tpm[tpm > 0]).dropna()
    return (lengths - lengths.median()).set_axis(current_symbols(lengths.index))


@cache
def cohort(data: Data, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A cohort's tumours, and their measured shares of all cells."""
    measured = data.table(f"tumours/{name}/truth.tsv")
    return data.expression(f"tumours/{name}").loc[measured.index], measured


@cache
def rna_shares(basis: Basis, data: Data, name: str) -> pd.DataFrame:
    return QPDeconvolver(basis=basis, share="rna", on_unexplained="warn").fit_transform(cohort(data, name)[0])


def with_rna_per_cell(basis: Basis, data: Data, cohorts: Collection[str]) -> Basis:
    """The basis with the RNA per cell that suits these cohorts, under a log-normal prior about `SIZES`."""
    start = pd.Series(SIZES, name="mrna_per_cell")[basis.types]

    def errors(change: np.ndarray) -> np.ndarray:
        parts = [RESTRAINT * change]
        for name in cohorts:
            measured, cells = cohort(data, name)[1], rna_shares(basis, data, name) / (start * np.exp(change))
            estimated = merge_types(cells.div(cells.sum(axis=1), axis=0), MERGE)[measured.columns]
            gaps = (estimated - measured).to_numpy()[measured.notna()]
            parts.append(gaps / np.sqrt(gaps.size))
        return np.concatenate(parts)

    sizes = start * np.exp(least_squares(errors, np.zeros(len(start))).x)
    return replace(basis, rna_per_cell=(sizes / sizes["Other"]).round(2), share="cell")


@cache
def tumour_without(data: Data, name: str) -> Basis:
    """The basis that a cohort is judged by, in which it has no part."""
    return with_rna_per_cell(
        learn_tumour(data), data, [other for other in COHORTS + SET_ASIDE if other != name]
    )


def single_types(data: Data, name: str) -> pd.DataFrame:
    """A cohort's measured shares of those types that it measured one by one."""
    if name not in SINGLE_TYPES:
        return cohort(data, name)[1].rename(columns={"Malignant": "Other"}).filter(list(SIZES))
    published = data.table(f"tumours/{name}/proportions.tsv")
    return pd.DataFrame({kind: published[parts].sum(axis=1) for kind, parts in SINGLE_TYPES[name].items()})


def build(data: Data) -> Basis:
    left_out = []
    for name in COHORTS + SET_ASIDE:
        estimated = QPDeconvolver(basis=tumour_without(data, name)).fit_transform(cohort(data, name)[0])
        measured = single_types(data, name)
        left_out.append((measured, estimated[measured.columns].fillna(0)))
    return replace(
        with_rna_per_cell(learn_tumour(data), data, COHORTS + SET_ASIDE),
        agreement=mean_agreement(agreement(*tables) for tables in left_out),
        spread=spread(left_out).reindex(list(SIZES)),
        name="tumour",
        description="human solid tumours, in immune and stromal types and the rest",
        sources=SOURCES,
    )


if __name__ == "__main__":
    tumour = build(data_from_arguments(__doc__))
    save(tumour)
    print(tumour, tumour.agreement.assign(rna_per_cell=tumour.rna_per_cell), sep="\n")

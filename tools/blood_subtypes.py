"""The pool of studies that tell fine blood types apart. Both bundled bases of blood draw on it."""

from functools import cache

from pooling import stacked, study_means
from public_data import Data
from red_cells import with_red_cells

from skdeconv.basis import Basis, learn_basis

COMPARTMENTS = ["Red cell", "Platelet"]
LINEAGES = {
    "B": ["Naive B", "Memory B", "Plasma"],
    "CD4 T": ["Naive CD4 T", "Memory CD4 T", "Treg"],
    "CD8 T": ["Naive CD8 T", "Memory CD8 T"],
    "Monocyte": ["Classical monocyte", "Non-classical monocyte"],
}
TYPES = [
    *LINEAGES["B"], *LINEAGES["CD4 T"], *LINEAGES["CD8 T"], "Gamma-delta T", "NK", *LINEAGES["Monocyte"],
    "mDC", "pDC", "Neutrophil", "Eosinophil", "Basophil",
]  # fmt: skip
# Round figures for the percentage of the RNA in adult blood, between whole blood and PBMC.
USUAL = {
    "Naive B": 5, "Memory B": 2, "Plasma": 0.5, "Naive CD4 T": 10, "Memory CD4 T": 12, "Treg": 2,
    "Naive CD8 T": 5, "Memory CD8 T": 9, "Gamma-delta T": 2, "NK": 8, "Classical monocyte": 22,
    "Non-classical monocyte": 4, "mDC": 2, "pDC": 0.7, "Neutrophil": 15, "Eosinophil": 1, "Basophil": 0.7,
    "Red cell": 1, "Platelet": 1,
}  # fmt: skip

# For each study, patterns for the publishers' labels that make up our types.
LABELS = {
    "references/monaco": {
        "Naive B": "naive B-cell",
        "Memory B": ".* memory B-cell",
        "Plasma": "Plasmablast",
        "Naive CD4 T": "naive CD4 T-cell",
        "Memory CD4 T": "Memory CD4 T-cell .*",
        "Treg": "T-reg",
        "Naive CD8 T": "naive CD8 T-cell",
        "Memory CD8 T": ".* memory CD8 T-cell|MAIT T-cell",
        "Gamma-delta T": ".* gdTCR",
        "NK": "NK-cell",
        "Classical monocyte": "classical monocyte",
        "Non-classical monocyte": "(non-classical|intermediate) monocyte",
        "mDC": "myeloid DC",
        "pDC": "plasmacytoid DC",
        "Neutrophil": "neutrophil",
        "Basophil": "basophil",
    },
    "references/hpa_blood": {
        "Naive B": "naive_B_cell",
        "Memory B": "memory_B_cell",
        "Naive CD4 T": "naive_CD4_T_cell",
        "Memory CD4 T": "memory_CD4_T_cell",
        "Treg": "T_reg",
        "Naive CD8 T": "naive_CD8_T_cell",
        "Memory CD8 T": "memory_CD8_T_cell",
        "Gamma-delta T": "gdT_cell",
        "NK": "NK_cell",
        "Classical monocyte": "classical_monocyte",
        "Non-classical monocyte": "non_classical_monocyte",
        "mDC": "myeloid_DC",
        "pDC": "plasmacytoid_DC",
        "Neutrophil": "neutrophil",
        "Eosinophil": "eosinophil",
        "Basophil": "basophil",
    },
    "references/blueprint": {
        "Naive B": ".*naive.B.cell",
        "Memory B": "memory.B.cell",
        "Naive CD4 T": "CD4.positive..alpha.beta.T.cell",
        "Memory CD4 T": "memory.CD4.*",
        "Memory CD8 T": "memory.CD8.*",
        "NK": ".*natural.killer.cell",
        "Classical monocyte": ".*classical.monocyte",
        "Neutrophil": "mature.neutrophil",
    },
    "references/iris": {
        "Naive B": "Bcell-naïve",
        "Memory B": "Bcell-Memory.*",
        "Plasma": "PlasmaCell-FromPBMC",
        "NK": "NKcell-control",
        "Classical monocyte": "Monocyte-Day0",
        "Neutrophil": "Neutrophil-Resting",
    },
    "references/hpca": {
        "NK": "NK_cells",
        "Classical monocyte": r"Monocytes_CD14\+CD16-",
        "Non-classical monocyte": r"Monocytes_CD16\+CD14-",
        "mDC": r"Dendritic_cells_\(BDCA1\+\)",
        "pDC": r"Dendritic_cells_\(plasmacytoid\+\)",
        "Neutrophil": "Neutrophils",
        "Platelet": "Platelets",
    },
    "references/dmap": {
        "Naive B": "Naïve B-cells",
        "Memory B": "Mature B-cell class .*",
        "Naive CD4 T": r"Naive CD4\+ T-cell",
        "Memory CD4 T": r"CD4\+ .* Memory",
        "Naive CD8 T": r"Naive CD8\+ T-cell",
        "Memory CD8 T": r"CD8\+ .* Memory.*",
        "NK": r"Mature NK cell_CD56\+ CD16\+ CD3-",
        "Classical monocyte": "Monocyte",
    },
    "references/linsley": {"NK": "NK", "Classical monocyte": "Monocytes", "Neutrophil": "Neutrophils"},
    "references/corces": {"NK": "NKcell", "Classical monocyte": "Mono"},
    "references/hoek_sorted": {
        "NK": "NK cells",
        "Classical monocyte": "monocytes",
        "mDC": "myeloid DC",
        "Neutrophil": "neutrophils",
    },
    "single_cell/hao": {
        "Plasma": "Plasma cells",
        "Treg": "Tregs",
        "NK": "NK cells",
        "Classical monocyte": "Monocytes",
        "mDC": "mDC",
        "pDC": "pDC",
        "Platelet": "Platelet",
    },
    "single_cell/zheng": {
        "Naive CD4 T": "naivet",
        "Memory CD4 T": "memoryt",
        "Treg": "regulatoryt",
        "Naive CD8 T": "naivecytotoxic",
        "NK": "nk",
        "Classical monocyte": "monocytes",
    },
    "single_cell/kang": {
        "Naive CD4 T": "CD4 Naive T",
        "Memory CD4 T": "CD4 Memory T",
        "Memory CD8 T": "CD8 T",
        "NK": "NK",
        "Classical monocyte": "CD14 Mono",
        "Non-classical monocyte": "CD16 Mono",
        "mDC": "DC",
        "pDC": "pDC",
    },
}
LEAST_STUDIES = 3  # for a gene
SOURCE = (
    "Subtypes, model-labelled from the publishers' labels: Monaco et al. 2019 (GSE107011) and Uhlen et al. "
    "2019, both from the Human Protein Atlas, which gives them under CC BY-SA 3.0 "
    "(https://creativecommons.org/licenses/by-sa/3.0/); the same notice holds for these profiles. Also Hao "
    "et al. 2021 (GSE164378), Zheng et al. 2017, Kang et al. 2018 (GSE96583), and the studies of the six "
    "types."
)

_means = cache(lambda data, folder: study_means(data, folder, LABELS[folder]))


@cache
def learn_subtypes(data: Data, leave_out: tuple[str, ...] = ()) -> Basis:
    """A basis of the subtypes alone, from all studies but those in ``leave_out``."""
    folders = [folder for folder in LABELS if folder.split("/")[1] not in leave_out]
    studies = with_red_cells(data, {folder: _means(data, folder) for folder in folders})
    return learn_basis(
        **stacked(studies, TYPES + COMPARTMENTS, LEAST_STUDIES),
        arrays=[folder for folder in folders if data.is_array(folder)],
        parents={subtype: lineage for lineage, subtypes in LINEAGES.items() for subtype in subtypes},
        compartments=COMPARTMENTS,
    )

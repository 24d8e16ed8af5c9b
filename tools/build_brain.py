"""Rebuild the bundled basis of human cortex.

    python tools/build_brain.py [DATA_FOLDER]

No real cortex with measured fractions was at hand, so nothing is fitted to any, and no agreement is claimed.
"""

from dataclasses import replace

from pooling import save, stacked, study_means
from public_data import Data, data_from_arguments

from skdeconv.basis import Basis, learn_basis

# Patterns for the publishers' labels that make up our types.
LABELS = {
    "Neuron": r"Neuron|L\d.*|LAMP5|PAX6|PVALB|SST|VIP",
    "Astrocyte": "Astro|Astrocyte",
    "Oligodendrocyte": "Oligo|Oligodendrocyte",
    "Microglia": "Micro|Microglia",
    "Endothelial": "Endo|Endothelial",
}
STUDIES = [
    "tissue_references/brain_zhang",
    "single_cell/darmanis",
    "tissue_references/brain_allen",
    "tissue_references/brain_lake",
]
SOURCES = (
    "Model-labelled from the publishers' labels: immunopanned cells of Zhang et al. 2016 (GSE73721); single "
    "cells of Darmanis et al. 2015 (GSE67835); nuclei of Lake et al. 2018, as averaged by Sutton et al. "
    "2022; nuclei of the Allen Institute's human cortical areas, as averaged in NanoString's "
    "CellProfileLibrary (CC BY 4.0). The profiles are pooled, and so changed.",
)


def build(data: Data, leave_out: tuple[str, ...] = ()) -> Basis:
    studies = {folder: study_means(data, folder, LABELS) for folder in STUDIES if folder not in leave_out}
    basis = learn_basis(**stacked(studies, list(LABELS), least_studies=2), parents={}, foreign=["Epithelial"])
    return replace(basis, name="brain", description="human cortex", sources=SOURCES)


if __name__ == "__main__":
    brain = build(data_from_arguments(__doc__))
    save(brain)
    print(brain)

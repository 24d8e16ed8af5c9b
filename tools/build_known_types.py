"""Rebuild the markers of well-known human cell types, by which a type that a basis lacks is named.

python tools/build_known_types.py [DATA_FOLDER]
"""

import re

import numpy as np
import pandas as pd
from pooling import study_means
from public_data import Data, data_from_arguments

from skdeconv.basis import robust_total
from skdeconv.basis._bundled import FOLDER

N_MARKERS = 25
FLOOR = 15  # per million; a marker must stand out from the background of arrays too
LEAST_LEAD = 2.7  # times the next type
LEAST_STUDIES = 0.6  # share of all that must measure a gene
LOW_STUDIES = 0.25  # quantile of a type's studies in which a marker must still have that lead
# These follow the donor or the protocol, or have no lasting name.
UNSTEADY = r"IG[HKL][VJD]|TR[ABGD][VJ]|MT-|MTRNR|RP[LS]\d|HLA-|RP\d+-|A[CLP]\d{6}|LINC"

SORTED_BLOOD = {
    "B": "B.cells|Bcell|naive B-cell|Switched memory B-cell",
    "T": "CD[48]|CD[48]Tcell|T cells|naive CD. T-cell|Central memory CD8 T-cell|Memory CD4 T-cell Th1",
    "NK": "NK|NK.?cells?",
    "Monocyte": "[Mm]onocytes|Mono|classical monocyte",
    "Neutrophil": "[Nn]eutrophils?",
    "Plasma": "Plasmablast",
    "Blood progenitor": "HSC|MPP|LMPP|Progenitor cell",
    "Red cell": "Ery",
}
TUMOURS = {
    "B": "B.cells?",
    "T": "T.?cells?",
    "Macrophage": "Macrophage.*|Myeloid",
    "Fibroblast": "CAFs|Fibro.*|Cancer associated fibroblasts",
    "Mural": "PVL",
    "Endothelial": "Endo.*",
    "Epithelial": ".*Epithelial|Epi|Malignant",
    "Melanocyte": "Melanoma cells",
    "Mast": "Mast",
}
BRAIN = {"Neuron": "Neuron", "Astrocyte": "Astro", "Oligodendrocyte": "Oligo"}
STUDIES = {
    **{f"references/{name}": SORTED_BLOOD for name in ("linsley", "corces", "hoek_sorted", "monaco")},
    **{
        f"tumour_references/{name}": TUMOURS
        for name in ("tirosh_melanoma", "wu_breast", "xing_lung", "li_kidney")
    },
    "tissue_references/brain_zhang": BRAIN,
    "single_cell/darmanis": BRAIN,
}
# Types that share most markers. Each is set against all types but its kin.
KIN = [["Monocyte", "Macrophage"], ["Fibroblast", "Mural"]]
# These only keep their genes from marking other types.
NEVER_LARGE = ["Plasma", "Mast", "Macrophage", "Red cell"]

# Types that one study alone has. They are set against its other samples and against the types above.
ORGANS = {
    "tissue_references/retina_nuclei": {"Rod": "Rod", "Muller glia": "MG", "Bipolar cell": "BC"},
    "tissue_references/pancreas_baron": {"Beta cell": "beta", "Alpha cell": "alpha", "Acinar cell": "acinar"},
    "tissues/gtex": {
        "Hepatocyte": "Liver",
        "Cardiomyocyte": "Heart.*",
        "Skeletal muscle": "Muscle - Skeletal",
        "Kidney tubule": "Kidney - Cortex",
        "Enterocyte": "Colon - Transverse|Small Intestine.*",
        "Adipocyte": "Adipose.*|Breast.*",
        "Keratinocyte": "Skin.*|Esophagus - Mucosa|Vagina",
    },
}


def known_markers(data: Data) -> pd.DataFrame:
    studies = {folder: study_means(data, folder, types) for folder, types in STUDIES.items()}
    genes = pd.Index(sorted(set().union(*studies.values())))
    means = pd.concat({folder: study.reindex(columns=genes).copy() for folder, study in studies.items()})
    measured = means.notna().groupby(level=0).any().mean() >= LEAST_STUDIES
    by_type = means.fillna(0).groupby(level=1)
    levels, lowest, tables = by_type.median().T, by_type.quantile(LOW_STUDIES).T, []
    for name in levels.columns.drop(NEVER_LARGE):
        kin = next((group for group in KIN if name in group), [name])
        own = measured & (levels.idxmax(axis=1) == name)
        rivals = levels.drop(columns=kin).max(axis=1)
        tables.append(best_markers(name, levels[name], (lowest[name] + FLOOR)[own] / (rivals + FLOOR)))
    for folder, types in ORGANS.items():
        for name, pattern in types.items():
            labels = data.labelled(folder)[1]
            others = {label: re.escape(label) for label in labels[~labels.str.fullmatch(pattern)]}
            organ = study_means(data, folder, others | {name: pattern}).T
            rivals = np.fmax(organ[list(others)].max(axis=1), levels.max(axis=1).reindex(organ.index))
            tables.append(best_markers(name, organ[name], (organ[name] + FLOOR) / (rivals + FLOOR)))
    table = pd.concat(tables).rename_axis("gene")
    return table[~table.index.duplicated(keep=False)]


def best_markers(name: str, profile: pd.Series, lead: pd.Series) -> pd.DataFrame:
    """The genes with the greatest lead over other types, and their shares of the type's RNA."""
    genes = lead[(lead > LEAST_LEAD) & ~lead.index.str.match(UNSTEADY)].nlargest(N_MARKERS).index
    return pd.DataFrame(
        {"cell_type": name, "share": profile[genes] / robust_total(profile.to_numpy()[:, None])}
    )


if __name__ == "__main__":
    table = known_markers(data_from_arguments(__doc__))
    table.to_csv(FOLDER / "known_types.tsv", sep="\t", float_format="%.3g")
    for name, markers in table.groupby("cell_type"):
        print(f"{name}: {' '.join(markers.index)}")

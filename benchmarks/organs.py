"""The bases of organs: on simulated mixtures of a study that is left out, and on real tissue.

python benchmarks/organs.py [DATA_FOLDER]
"""

import warnings

import numpy as np
import pandas as pd
from _data import Data, data_from_arguments, show
from organ_checks import fractions, on_directions, on_mixtures
from organ_recipe import BASES

from skdeconv import QPDeconvolver
from skdeconv.basis import load_basis

# The tissues of GTEx that hold each organ's own cells.
AKIN = {
    "brain": "Brain",
    "colon": "Colon|Intestine",
    "heart": "Heart",
    "kidney": "Kidney",
    "liver": "Liver",
    "lung": "Lung",
    "muscle": "Muscle",
    "pancreas": "Pancreas",
    "skin": "Skin",
}
# Other real samples: the basis, the folder, and the rows of its samples.tsv.
OWN_SAMPLES = [
    ("brain", "tissues/nigra_parkinson", None),
    ("kidney", "tumours/tcga_kidney_pairs", "group == 'normal'"),
    ("liver", "tumours/tcga_bile_duct", "group == 'normal'"),
    ("lung", "tumours/tcga_lung_pairs", "group == 'normal'"),
    ("pancreas", "tissues/islets", None),
    ("mouse_blood", "tissues/mouse_blood", None),
    ("mouse_brain", "tissues/mouse_cns", None),
    ("mouse_brain", "mixtures/rat", "cell_type == 'Brain'"),
    ("mouse_kidney", "tissues/mouse_kidney_apol1", None),
    ("mouse_liver", "mixtures/rat", "cell_type == 'Liver'"),
    ("mouse_lung", "tissues/mouse_lung_flu", None),
    ("mouse_lung", "mixtures/rat", "cell_type == 'Lung'"),
]


def samples(data: Data, folder: str, rows: str | None) -> pd.DataFrame:
    bulk = data.expression(folder)
    return bulk if rows is None else bulk.loc[data.table(f"{folder}/samples.tsv").query(rows).index]


def explained(name: str, bulk: pd.DataFrame) -> pd.Series:
    return QPDeconvolver(name).fit(bulk).diagnose(bulk)["explained"]


def mixtures(data: Data) -> pd.DataFrame:
    """Over each basis's studies and types: the mean r, and by how many times a level is off."""
    figures = pd.concat({name: on_mixtures(data, name) for name in BASES}, names=["basis"])
    off = np.maximum(figures["fold"], 1 / figures["fold"]).groupby("basis", sort=False)
    r = figures["r"].groupby("basis", sort=False)
    return pd.DataFrame({"r": r.mean(), "lowest r": r.min(), "median fold": off.median(), "worst": off.max()})


def own_samples(data: Data) -> pd.DataFrame:
    """How many real samples of its own organ each basis explains, and the type that it finds most of."""
    rows = {}
    for name, folder, query in OWN_SAMPLES:
        bulk = samples(data, folder, query)
        mean = fractions(load_basis(name), bulk).mean()
        rows[name, folder] = len(bulk), explained(name, bulk).sum(), mean.idxmax(), mean.max()
    return pd.DataFrame(rows.values(), pd.Index(rows), ["samples", "explained", "main type", "its share"])


def other_organs(data: Data) -> pd.DataFrame:
    """Which of GTEx's tissues get fractions."""
    tissues, rows = data.expression("tissues/gtex"), {}
    for name, akin in AKIN.items():
        passed, own = explained(name, tissues), tissues.index.str.contains(akin)
        wrongly = tissues.index[passed & ~own]
        rows[name] = own.sum(), passed[own].sum(), (~own).sum(), len(wrongly), ", ".join(wrongly)
    return pd.DataFrame(rows.values(), list(rows), ["own", "explained", "others", "passed", "which"])


def main() -> None:
    warnings.simplefilter("ignore")
    data = data_from_arguments(__doc__)
    show("Counted cells of mouse blood and spleen", load_basis("mouse_blood").agreement)
    directions = {name: on_directions(data, load_basis(name)) for name in BASES}
    show("Known changes", pd.concat({name: table for name, table in directions.items() if len(table)}))
    show("Real samples of the organ", own_samples(data))
    show("The tissues of GTEx", other_organs(data))
    show("Simulated mixtures", mixtures(data))


if __name__ == "__main__":
    main()

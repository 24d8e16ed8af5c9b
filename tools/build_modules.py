"""Derive the bundled blood modules from seven studies of sorted cells.

python tools/build_modules.py [DATA_FOLDER]
"""

from pathlib import Path

import pandas as pd
from public_data import STUDIES, Data, data_from_arguments

import skdeconv.modules
from skdeconv.modules import derive_by_fold_change

References = dict[str, tuple[pd.DataFrame, pd.Series]]

# The studies are taken as published. Scaling them first gives modules that follow cell counts no better.
SETTINGS = {"fold": 2, "share": 0.9, "min_datasets": 2, "max_genes": 10, "normalize": False}

# Model-labelled: a pattern for the studies' own names of each type's subsets and states.
PATTERNS = {
    "T": r"CD[48](?!\d)|Tcell|T[ _]cells|NKT",
    "B": r"^(?:Mature |Naïve )?B[-_ ]?cell|\.B\.cell",
    "NK": r"NK(?!T)|natural\.killer",
    "Monocyte": r"(?i)^mono(?!cyte-Day7)|classical\.monocyte",
    "Neutrophil": r"(?i)neutrophil(?!ic)",
}
# Two mixtures, and a neutrophil profile that carries NK and T signal.
IMPURE = ["Whole Blood", "PBMC", "Granulocyte (Neutrophil)"]


def load_references(data: Data) -> References:
    """The pure samples of each study, under the study's own labels."""
    references = {}
    for study in STUDIES:
        labels = data.table(f"references/{study}/samples.tsv").cell_type
        labels = labels[~labels.isin(IMPURE)]
        references[study] = data.expression(f"references/{study}").loc[labels.index], labels
    return references


def find_states(references: References) -> dict[str, list[str]]:
    labels = pd.concat([labels for _, labels in references.values()]).drop_duplicates()
    return {name: labels[labels.str.contains(pattern)].tolist() for name, pattern in PATTERNS.items()}


def derive(references: References, settings: dict = SETTINGS) -> dict[str, list[str]]:
    return derive_by_fold_change(references, list(PATTERNS), states=find_states(references), **settings)


if __name__ == "__main__":
    modules = derive(load_references(data_from_arguments(__doc__)))
    lines = ("\t".join([name, "derived by skdeconv", *genes]) + "\n" for name, genes in modules.items())
    path = Path(skdeconv.modules.__file__).parent / "data" / "blood.gmt"
    path.write_text("".join(lines), encoding="utf-8")
    print(f"Wrote {path}")

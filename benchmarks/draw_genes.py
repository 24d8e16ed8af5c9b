"""Draw the README's figure of genes. Usage: python benchmarks/draw_genes.py [DATA_FOLDER]"""

from pathlib import Path

from _data import data_from_arguments
from matplotlib.figure import Figure

from skdeconv import CellTypeSpecificDE, plotting
from skdeconv._expression import current_symbols

GENES = ["CD3E", "IFI27", "CD177"]

if __name__ == "__main__":
    data = data_from_arguments(__doc__)
    bulk, groups = data.expression("patients/covid"), data.table("patients/covid/samples.tsv")["group"]
    bulk.columns = current_symbols(bulk.columns.astype(str))
    de = CellTypeSpecificDE(basis="blood", control="healthy").fit(bulk, groups)
    print(de.genes_["verdict"].value_counts(), de.genes_.set_index("gene").loc[GENES].T, sep="\n")

    figure = Figure((11.5, 3.2), layout="constrained")
    panels = figure.subplots(1, 1 + len(GENES), width_ratios=[1.4] + [1] * len(GENES))
    plotting.plot_verdicts(de, ax=panels[0])
    plotting.plot_gene(de, bulk, groups, GENES, ax=list(panels[1:]))
    figure.savefig(Path(__file__).parents[1] / "docs/images/genes.png", dpi=130)

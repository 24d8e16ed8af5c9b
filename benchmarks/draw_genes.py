"""Draw the README's figure of genes. Usage: python benchmarks/draw_genes.py [DATA_FOLDER]"""

from pathlib import Path

from _data import data_from_arguments
from matplotlib.figure import Figure

from skdeconv import CellTypeSpecificDE, plotting

if __name__ == "__main__":
    data = data_from_arguments(__doc__)
    bulk, groups = data.expression("patients/covid"), data.table("patients/covid/samples.tsv")["group"]
    de = CellTypeSpecificDE(basis="blood", control="healthy").fit(bulk, groups)
    calls = de.cell_types_.set_index("cell_type")[["n_up", "n_down"]]
    print(de.genes_["verdict"].value_counts(), calls, sep="\n")

    figure = Figure((11.5, 3.2), layout="constrained")
    verdicts, types = figure.subplots(1, 2)
    plotting.plot_verdicts(de, ax=verdicts)
    types.bar_label(types.barh(calls.index, calls["n_up"], color="#D55E00", label="Up"), padding=2)
    down = types.barh(calls.index, -calls["n_down"], color="#0072B2", label="Down")
    types.bar_label(down, [count or "" for count in calls["n_down"]], padding=2)  # 0 would cover the other
    types.set(title="Genes placed in each type", xticks=[], xmargin=0.12)
    types.spines[["top", "right", "bottom"]].set_visible(False)
    types.legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs/images/genes.png", dpi=130)

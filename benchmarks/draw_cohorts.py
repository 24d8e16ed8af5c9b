"""Draw the README's figure. Usage: python benchmarks/draw_cohorts.py [DATA_FOLDER]"""

from pathlib import Path

from _data import COHORTS
from accuracy import blood, comparable, data_from_arguments, left_out_mrna
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from skdeconv.metrics import agreement, rmse

STYLES = {
    "Neutrophil": ("#D55E00", "o"),
    "Monocyte": ("#56B4E9", "s"),
    "Lymphocyte": ("#000000", "P"),
    "T": ("#888888", "X"),
    "CD4 T": ("#E69F00", "^"),
    "CD8 T": ("#009E73", "v"),
    "B": ("#0072B2", "D"),
    "NK": ("#CC79A7", "*"),
}

if __name__ == "__main__":
    cohorts = map(data_from_arguments().cohort, COHORTS)
    shares = {name: (blood(bulk), measured) for name, (bulk, measured) in zip(COHORTS, cohorts, strict=True)}
    figure = Figure((11, 3), layout="constrained")
    panels = figure.subplots(1, len(COHORTS), sharey=True)
    for ax, (name, mrna) in zip(panels, left_out_mrna(shares).items(), strict=True):
        x, y = comparable(shares[name][1], shares[name][0] / mrna)
        ax.axline((0, 0), slope=1, color="0.7", linewidth=0.8, zorder=0)
        for kind in x:
            ax.scatter(x[kind], y[kind], 14, STYLES[kind][0], marker=STYLES[kind][1], alpha=0.75, lw=0)
        title = f"{name}, n = {len(x)}\nr {agreement(x, y).r.mean():.2f}, RMSE {rmse(x, y):.3f}"
        ax.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], aspect="equal", xlabel="Measured")
        ax.set_title(title, fontsize=10)
    panels[0].set(ylabel="Estimated", yticks=[0, 0.5, 1])
    marks = [Line2D([], [], color=colour, marker=marker, linestyle="") for colour, marker in STYLES.values()]
    figure.legend(marks, STYLES, loc="outside lower center", ncols=len(STYLES), frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs/images/cohorts.png", dpi=130)

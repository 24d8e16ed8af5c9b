"""Draw the README's figure of fractions. Usage: python benchmarks/draw_cohorts.py [DATA_FOLDER]"""

from pathlib import Path

from _data import data_from_arguments
from accuracy import blood_estimates, load_cohorts, r_and_rmse
from build_blood import comparable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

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
    data = data_from_arguments(__doc__)
    cohorts = load_cohorts(data)
    figure = Figure((11.5, 5), layout="constrained")
    grid = figure.subplots(2, 6, sharey=True)
    *panels, key = grid.flat
    for ax, (name, estimated) in zip(panels, blood_estimates(data, cohorts).items(), strict=True):
        x, y = comparable(cohorts[name][1], estimated)
        ax.axline((0, 0), slope=1, color="0.7", linewidth=0.8, zorder=0)
        for kind in x:
            ax.scatter(x[kind], y[kind], 14, STYLES[kind][0], marker=STYLES[kind][1], alpha=0.75, lw=0)
        title = "{}, n = {}\nr {r:.2f}, RMSE {RMSE:.3f}".format(name, len(x), **r_and_rmse(x, y))
        ax.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], aspect="equal", xlabel="Measured")
        ax.set_title(title, fontsize=10)
    for ax in grid[:, 0]:
        ax.set(ylabel="Estimated", yticks=[0, 0.5, 1])
    marks = [Line2D([], [], color=colour, marker=marker, linestyle="") for colour, marker in STYLES.values()]
    key.legend(marks, STYLES, loc="center", frameon=False)
    key.set_axis_off()
    figure.savefig(Path(__file__).parents[1] / "docs/images/cohorts.png", dpi=130)

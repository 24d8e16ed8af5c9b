"""Draw the figure of the noise model. Usage: python benchmarks/draw_fit.py [DATA_FOLDER]"""

from pathlib import Path

import numpy as np
from _data import data_from_arguments
from matplotlib.figure import Figure

from skdeconv._expression import match_genes
from skdeconv._solvers.robust import PSEUDO_READS
from skdeconv.basis import load_basis
from skdeconv.deconvolution._fit import Mixture

if __name__ == "__main__":
    sample, basis = data_from_arguments(__doc__).expression("patients/covid").iloc[0], load_basis("blood")
    thinned = np.random.default_rng(0).binomial(sample.to_numpy(int), 3000 / sample.sum())
    genes = basis.profiles.index
    columns = match_genes(genes, sample.index)
    figure = Figure((8, 3.6), layout="constrained")
    for ax, counts in zip(figure.subplots(1, 2), (sample.to_numpy(), thinned), strict=True):
        x = np.where(columns >= 0, counts[columns], np.nan)
        fit = Mixture(basis, genes).fit(x[None])
        observed = x[fit.columns[0]]
        fitted = (observed + PSEUDO_READS) * np.exp(-fit.residuals[0]) - PSEUDO_READS
        level = np.geomspace(1e-3, fitted.max(), 200)
        reach = np.exp(2 * fit.scatter[0] * np.sqrt(level / (level + PSEUDO_READS)))
        low, high = ((level + PSEUDO_READS) * factor - PSEUDO_READS for factor in (1 / reach, reach))
        ax.fill_between(level, low.clip(0), high, color="#56B4E9", alpha=0.3, lw=0)
        ax.scatter(fitted.clip(0), observed, 5, "#222222", alpha=0.5, lw=0)
        ax.set(xscale="symlog", yscale="symlog", xlabel="Fitted reads", ylabel="Observed reads")
        ax.set(xlim=(0, None), ylim=(-0.2, None), title=f"{counts.sum():,.0f} reads")
    figure.savefig(Path(__file__).parents[1] / "docs/images/fit.png", dpi=110)

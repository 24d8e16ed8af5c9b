"""Spatial spots with known cells, thinned to few counts, beside plain Poisson EM.

    python benchmarks/spots.py [DATA_FOLDER]

Each field's spots are fitted to the cells of the other fields. A blank spot counts as all zeros.
"""

import warnings
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from _data import Data, data_from_arguments, show
from accuracy import r_and_rmse

from skdeconv import QPDeconvolver
from skdeconv.basis import Basis, learn_basis
from skdeconv.exceptions import DataWarning

STUDIES = ["seqfish_cortex", "seqfish_bulb"]
COMMON = ["Excitatory", "Inhibitory", "Astrocyte", "Oligodendrocyte", "Microglia", "Endothelial"]
Method = Callable[[Basis, pd.DataFrame], pd.DataFrame]


@cache
def fields(data: Data, study: str) -> list[tuple[Basis, pd.DataFrame]]:
    """For each field, the basis of the others and its own spots."""
    cells, sheet = data.expression(f"spots/{study}_cells"), data.table(f"spots/{study}_cells/samples.tsv")
    by_field = data.expression(f"spots/{study}").groupby(data.table(f"spots/{study}/samples.tsv").fov)
    return [(learn_basis(cells, sheet.cell_type.where(sheet.fov != fov)), spots) for fov, spots in by_field]


def default(basis: Basis, counts: pd.DataFrame) -> pd.DataFrame:
    return QPDeconvolver(basis).fit_transform(counts)


def poisson_em(basis: Basis, counts: pd.DataFrame) -> pd.DataFrame:
    profiles = basis.profiles.filter(counts.columns, axis=0)
    H = (profiles / profiles.sum()).to_numpy() + 1e-12
    X, shares = counts[profiles.index].to_numpy(), np.ones((len(counts), H.shape[1]))
    for _ in range(100):
        shares *= X / (shares @ H.T) @ H
    return pd.DataFrame(shares / shares.sum(axis=1, keepdims=True), counts.index, basis.types)


def agreement(data: Data, study: str, depth: float, method: Method = default, draws: int = 5) -> pd.Series:
    """The mean r and RMSE of the common types over some thinnings, which differ much when shallow."""
    rng, truth, figures = np.random.default_rng(0), data.table(f"spots/{study}/truth.tsv"), []
    for _ in range(draws if np.isfinite(depth) else 1):
        parts = []
        for basis, spots in fields(data, study):
            kept = np.minimum(depth / spots.sum(axis=1), 1).to_numpy()[:, None]
            thinned = pd.DataFrame(rng.binomial(spots.to_numpy(int), kept), spots.index, spots.columns)
            parts.append(method(basis, thinned))
        found = pd.concat(parts).fillna(0).filter(truth.filter(COMMON).columns)
        figures.append(r_and_rmse(truth[found.columns], found))
    return pd.DataFrame(figures).mean()


def main() -> None:
    warnings.simplefilter("ignore", DataWarning)
    data = data_from_arguments(__doc__)
    rows = {
        (depth, name): sum(agreement(data, study, depth, method) for study in STUDIES) / len(STUDIES)
        for depth in (np.inf, 3000, 1000, 300)
        for name, method in {"skdeconv": default, "Poisson EM": poisson_em}.items()
    }
    show("Mean of the two studies, by the most counts in a spot", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()

"""False discoveries and power of CellTypeSpecificDE, beside csSAM and a plain interaction regression.

Usage: python benchmarks/discovery.py [PART ...] [--data FOLDER] [--repeats N]
The parts are simulated, shuffled, mixtures and interferon; by default all run.
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from _cohorts import BLOOD, Design, Study, mix_donors, simulate
from _data import DEFAULT_FOLDER, Data
from scipy import stats

from skdeconv.differential import CellTypeSpecificDE

FDR = 0.1
METHODS = ["default", "csSAM", "regression"]
DESIGNS = {
    "Base": Design(),
    "Exact fractions, no shift": Design(error=0, shift=0),
    "10 a group": Design(sizes=(10, 10)),
    "100 a group": Design(sizes=(100, 100)),
    "60 controls, 12 cases": Design(sizes=(60, 12)),
    "Error 0.4": Design(error=0.4),
    "Biased fractions": Design(bias=0.6),
    "Monocytes not reported": Design(unreported=("Monocyte",)),
    "Monocytes change, but are not reported": Design(unreported=("Monocyte",), changed=("Monocyte", "B")),
    "Counts, cases a third as deep": Design(depth=200, case_depth=1 / 3),
    "Median count 3, cases three times as deep": Design(depth=3, case_depth=3),
    "Median count 5, 80 controls, 8 cases a quarter as deep": Design(sizes=(80, 8), depth=5, case_depth=0.25),
    "Folds 1.2 to 1.8, 50 a group": Design(folds=(1.2, 1.8), sizes=(50, 50)),
    "NK cells alone change": Design(changed=("NK",)),
    "T and NK cells change together": Design(changed=("CD4 T", "CD8 T", "NK"), together=True),
    "All types change together": Design(changed=tuple(BLOOD.index), together=True),
    "30% of genes change": Design(share_changed=0.3),
    "30% rise, in neutrophils": Design(share_changed=0.3, share_up=1, changed=("Neutrophil",)),
    "Cases respond unevenly, in monocytes": Design(response_spread=0.6, changed=("Monocyte",), share_up=1),
    "About 8 genes change, in neutrophils": Design(changed=("Neutrophil",), share_changed=0.004),
    "200 genes": Design(n_genes=200),
    "Confounded batch": Design(batch=0.3),
    "Confounded batch, in CD4 T cells only": Design(batch=0.7, batch_in="CD4 T"),
    "Hidden factors and outliers": Design(hidden=0.1, outliers=0.005),
    "Paired": Design(pairing="paired"),
    "16 donors a group, three times each": Design(pairing="repeated", sizes=(48, 48)),
    "No change": Design(changed=()),
    "No change, 100 a group": Design(changed=(), sizes=(100, 100)),
    "No change, confounded batch": Design(changed=(), batch=0.3),
}


def interaction_regression(study: Study) -> np.ndarray:
    """The signs of the calls by least squares on fractions and fractions x group, as in TOAST.

    Covariates enter as main effects; each type's t-tests are adjusted by Benjamini-Hochberg.
    """
    X, W = study.X.to_numpy(dtype=float), study.proportions.to_numpy()
    covariates = [study.extras["covariates"]] if "covariates" in study.extras else []
    design = np.column_stack([W * (study.y == "case").to_numpy()[:, None], W, *covariates])
    inverse, df = np.linalg.pinv(design), len(X) - design.shape[1]
    coefficients = inverse @ X
    variance = ((X - design @ coefficients) ** 2).sum(axis=0) / df + 1e-12
    t = (coefficients / np.sqrt(np.outer((inverse**2).sum(axis=1), variance)))[: W.shape[1]].T
    return np.sign(t) * (stats.false_discovery_control(2 * stats.t.sf(np.abs(t), df)) <= FDR)


def normalised(X: pd.DataFrame) -> pd.DataFrame:
    """Counts divided by each sample's median ratio to the genes' means. Intensities are left alone."""
    if (X.to_numpy() % 1).any():
        return X
    means = X.mean()
    return X.div((X / means).loc[:, means > means.quantile(0.5)].median(axis=1), axis=0)


def calls(study: Study, method: str) -> pd.DataFrame:
    """Genes x reported types: 1 if called up, -1 if called down, else 0."""
    if method != "default":  # the others expect normalised samples, and take no subjects
        study = replace(study, X=normalised(study.X))
    if method == "regression":
        return pd.DataFrame(interaction_regression(study), study.X.columns, study.proportions.columns)
    de = CellTypeSpecificDE(
        basis=study.basis, method="cssam" if method == "csSAM" else "bayes", control="control", random_state=0
    )
    de.fit(study.X, study.y, proportions=study.proportions, **({} if method == "csSAM" else study.extras))
    signs = de.results_.assign(sign=np.sign(de.results_.statistic) * (de.results_.fdr <= FDR))
    table = signs.pivot(index="gene", columns="cell_type", values="sign")
    return table.reindex(index=study.X.columns, columns=study.proportions.columns, fill_value=0)


def tally(study: Study, method: str) -> tuple[int, int]:
    """True calls, which have the right gene, type and sign, and false ones."""
    called = calls(study, method)
    true = int((called * study.truth[called.columns] > 0).to_numpy().sum())
    return true, int(np.count_nonzero(called)) - true


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def simulated(data: Data, repeats: int) -> None:
    print_row(
        ["Design", "Changes", *(f"{method}: {figure}" for method in METHODS for figure in ("true", "FDP"))]
    )
    reference = data.reference("linsley")
    for name, design in DESIGNS.items():
        studies = [simulate(*reference, design, 1000 + seed) for seed in range(repeats)]
        row = [name, f"{np.mean([np.count_nonzero(study.truth) for study in studies]):.0f}"]
        for method in METHODS:
            true, false = np.array([tally(study, method) for study in studies]).T
            row += [f"{true.mean():.0f}", f"{np.mean(false / np.maximum(true + false, 1)):.2f}"]
        print_row(row)


def shuffled(data: Data, repeats: int) -> None:
    print_row(["Cohort", *(f"{method}: runs with a call, most calls" for method in METHODS)])
    for name in ["kidney", "sdy420", "newman"]:
        X, W = data.cohort(name)
        if name == "newman":  # 12 samples allow three types
            W = W[["Neutrophil", "Monocyte"]].assign(Other=1 - W.Neutrophil - W.Monocyte)
        X, W, found = X.loc[:, (X > 0).mean() > 0.5], W.div(W.sum(axis=1), axis=0), []
        for rng in map(np.random.default_rng, range(1000, 1000 + 2 * repeats)):
            genes = X.iloc[:, rng.choice(X.shape[1], 2000, replace=False)]
            y = pd.Series(rng.permutation(np.resize(["control", "case"], len(X))), X.index)
            study = Study(genes, y, W, pd.DataFrame(0, genes.columns, W.columns))
            found.append([tally(study, method)[1] for method in METHODS])
        print_row([name, *(f"{np.count_nonzero(n)} of {len(n)}, {n.max()}" for n in np.transpose(found))])


def mixtures(data: Data, repeats: int) -> None:
    """Rat tissues mixed in known shares, split by composition: nothing differs within a tissue."""
    W = data.table("mixtures/rat/proportions.tsv")
    W = W[W.max(axis=1) < 1]
    X, found = data.expression("mixtures/rat").loc[W.index], []
    for rng in map(np.random.default_rng, range(1000, 1000 + 2 * repeats)):
        genes = X.iloc[:, rng.choice(X.shape[1], 2000, replace=False)]
        richer = (W[rng.choice(W.columns)].rank() + rng.normal(0, 6, len(W))).rank() > len(W) / 2
        study = Study(
            genes, richer.map({True: "case", False: "control"}), W, pd.DataFrame(0, genes.columns, W.columns)
        )
        found.append([tally(study, method)[1] for method in METHODS])
    print_row(
        f"{method}: {n:.1f} false calls" for method, n in zip(METHODS, np.mean(found, axis=0), strict=True)
    )


def interferon(data: Data, repeats: int) -> None:
    cells = ad.read_h5ad(data.path / "single_cell" / "kang.h5ad")
    hallmarks = [
        line.split("\t")
        for line in (data.path / "formats" / "h.all.v7.0.symbols.gmt").read_text().splitlines()
    ]
    wanted = cells.var_names.intersection(
        next(h for h in hallmarks if h[0] == "HALLMARK_INTERFERON_ALPHA_RESPONSE")
    )
    print_row(
        [
            "Samples a group, error, donors given",
            *(f"{m}: of {len(wanted)} up in monocytes, monocyte calls, other calls" for m in METHODS),
        ]
    )
    for size, error, paired in [(24, 0.0, False), (24, 0.2, False), (8, 0.2, True), (24, 0.2, True)]:
        counts = []
        for seed in range(1000, 1000 + repeats):
            study = mix_donors(cells, ["Monocyte"], seed, n_per_group=size, error=error)
            study = study if paired else replace(study, extras={})
            for called in (calls(study, method) for method in METHODS):
                inside = np.count_nonzero(called.Monocyte)
                counts.append(
                    [(called.Monocyte[wanted] > 0).sum(), inside, np.count_nonzero(called) - inside]
                )
        means = np.reshape(counts, (repeats, len(METHODS), 3)).mean(axis=0)
        print_row([f"{size}, {error}, {paired}", *(", ".join(f"{n:.0f}" for n in row) for row in means)])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulated, shuffled, mixtures, interferon)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](Data(arguments.data), arguments.repeats)

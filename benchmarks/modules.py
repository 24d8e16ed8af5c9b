"""Measure the bundled modules against published ones, MDI on real cohorts, and its intervals.

python benchmarks/modules.py [data folder]
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from _data import COHORTS, DEFAULT_FOLDER, Data

from skdeconv.io import read_gene_sets
from skdeconv.modules import MDIRanker, ModuleScorer, load_blood_modules, rank_modules, validate_mdi

sys.path.append(str(Path(__file__).parents[1] / "tools"))
from build_modules import SETTINGS, References, derive, find_states, load_references

Modules = dict[str, list[str]]

VARIANTS: dict[str, dict] = {
    "bundled": {},
    "5 genes": {"max_genes": 5},
    "20 genes": {"max_genes": 20},
    "50 genes": {"max_genes": 50},
    "all genes": {"max_genes": None},
    "share 0.75": {"share": 0.75},
    "share 1": {"share": 1},
    "4 datasets": {"min_datasets": 4},
}


def rank(modules: Modules, references: References, targets: dict[str, str]) -> MDIRanker:
    states = find_states(references)
    return rank_modules(modules, references, targets, states=states, min_genes=1, n_bootstraps=0)


def without(references: References, study: str) -> References:
    return {name: reference for name, reference in references.items() if name != study}


def held_out(references: References, published: Modules, targets: dict[str, str]) -> pd.DataFrame:
    """MDI in each study of modules that were derived from, or chosen on, the other studies."""
    tables = {}
    for study, reference in references.items():
        others = without(references, study)
        mdi = rank(published, {study: reference}, targets).mdi_.dropna()
        in_order = rank(published, others, targets).ranking_.index
        table = {
            "published, chosen": mdi.reindex(in_order).groupby(targets).first(),
            "published, hindsight": mdi.groupby(targets).max(),
        }
        for name, changes in VARIANTS.items():
            modules = derive(others, SETTINGS | changes)
            table[name] = rank(modules, {study: reference}, {name: name for name in modules}).mdi_
        tables[study] = pd.DataFrame(table).dropna(subset="published, hindsight")
    return pd.concat(tables, names=["study", "cell_type"])


def load_cohort(data: Data, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    bulk, fractions = data.cohort(name)
    if "CD4 T" in fractions:
        fractions["T"] = fractions["CD4 T"] + fractions["CD8 T"]
    return bulk, fractions


def on_cohorts(
    data: Data, references: References, published: Modules, ranker: MDIRanker
) -> list[pd.DataFrame]:
    """How modules follow the measured fractions, and how well MDI foretells that."""
    rows, rho = {}, {}
    for name in COHORTS:
        bulk, fractions = load_cohort(data, name)
        # The hoek cohort and the hoek_sorted reference come from one study.
        bundled = derive(without(references, "hoek_sorted")) if name == "hoek" else load_blood_modules()[0]
        ours = ModuleScorer(bundled).fit_transform(bulk)
        theirs = ModuleScorer(published, min_genes=1).fit_transform(bulk)
        rho[name] = validate_mdi(ranker, theirs, cell_numbers=fractions).summary.rho
        for cell_type in ours.columns.intersection(fractions.columns):
            ranking = ranker.ranking_[ranker.ranking_.cell_type == cell_type]
            rivals = theirs[ranking.index.intersection(theirs.columns, sort=False)]
            for measure, of in {
                "r": fractions[cell_type].corr,
                "covariance": fractions[cell_type].cov,
            }.items():
                own, others = of(ours[cell_type]), rivals.apply(of)
                rows[measure, name, cell_type] = {
                    "bundled": own,
                    "published, chosen": others.iloc[0],
                    "published, hindsight": others.max(),
                    "published, median": others.median(),
                }
    following = pd.DataFrame(rows).T.rename_axis(["measure", "cohort", "cell_type"])
    return [following.loc["r"], following.loc["covariance"], pd.DataFrame(rho).T]


def interval_coverage(n_per_type: int, n_modules: int = 4000) -> float:
    """The share of 95% intervals that hold the true MDI, on simulated scores of six types."""
    rng = np.random.default_rng(n_per_type)
    means = np.vstack([rng.uniform(6, 12, n_modules), rng.uniform(2, 6, (5, n_modules))])
    spreads, types = rng.uniform(0.1, 0.6, means.shape), np.repeat(np.arange(6), n_per_type)
    ranking = (
        MDIRanker("0").fit(np.abs(rng.normal(means[types], spreads[types])), types).ranking_.sort_index()
    )
    true = 1 - means[1:].mean(axis=0) / means[0]
    return float(((ranking.mdi_low <= true) & (true <= ranking.mdi_high)).mean())


def show(title: str, table: pd.DataFrame) -> None:
    means = table.groupby("cell_type").mean()
    means.loc["all"] = table.mean()
    means.loc[f"bundled wins, of {len(table)}"] = table.lt(table.bundled, axis=0).sum()
    print(f"\n{title}\n{means.T.round(3).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_FOLDER)
    data = Data(parser.parse_args().data)
    # Some studies lack a cell type, or the genes of a small module.
    warnings.filterwarnings("ignore", "Modules with too few genes|No dataset has the target")
    references = load_references(data)
    published = read_gene_sets(data.path / "modules" / "immune.gmt")
    targets = data.table("modules/targets.tsv").target_model_labelled.to_dict()
    ranker = rank(published, references, targets)
    print(ranker.ranking_.loc[ranker.best_modules_.index, ["cell_type", "mdi", "n_datasets"]].round(3))

    show("MDI in the study left out", held_out(references, published, targets))
    r, covariance, rho = on_cohorts(data, references, published, ranker)
    show("Pearson's r with measured fractions", r)
    show("Covariance with measured fractions", covariance)
    print(f"\nSpearman's rho of MDI and covariance, mean {rho.stack().mean():.2f}\n{rho.round(2)}")
    print("\nCoverage of 95% intervals:", {n: round(interval_coverage(n), 3) for n in (2, 3, 5, 20)})

"""How often the downstream tests report something when the groups do not differ.

Usage: python benchmarks/downstream.py [data folder]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from _data import DEFAULT_FOLDER, Data

from skdeconv import CellTypeSpecificDE
from skdeconv.differential import compare_composition, whole_tissue_sam
from skdeconv.enrichment import over_representation, preranked_gsea
from skdeconv.io import read_gene_sets

N_SHUFFLES = 20


def shuffled_labels(data: Data) -> pd.DataFrame:
    """The findings of each analysis of the kidney cohort, for each shuffle of its groups."""
    bulk, _ = data.cohort("kidney")
    fractions = data.table("cohorts/kidney/proportions.tsv").drop(columns="Basophils")
    groups = data.table("cohorts/kidney/samples.tsv")["group"]
    hallmarks = read_gene_sets(data.path / "formats/h.all.v7.0.symbols.gmt")
    rng, rows = np.random.default_rng(0), []
    for _ in range(N_SHUFFLES):
        labels = pd.Series(rng.permutation(groups), groups.index)
        de = CellTypeSpecificDE(method="cssam", control="Stable", random_state=0)
        de.fit(bulk, labels, proportions=fractions)
        tables = {
            "compare_composition": compare_composition(fractions, labels, control="Stable"),
            "whole_tissue_sam": whole_tissue_sam(bulk, labels, control="Stable"),
            "over_representation": over_representation(de, hallmarks),
            "preranked_gsea": preranked_gsea(de, hallmarks),
            "preranked_gsea, fdr=1": preranked_gsea(de, hallmarks, fdr=1),
        }
        rows.append({name: int((table["fdr"] <= 0.05).sum()) for name, table in tables.items()})
    return pd.DataFrame(rows)


def coverage(n_per_group: int) -> float:
    """The share of 2,000 simulated groups whose 95% interval holds the true mean of a skewed fraction."""
    fractions = np.random.default_rng(0).beta(3, 27, (2 * n_per_group, 1000))
    table = compare_composition(fractions, np.repeat(["control", "case"], n_per_group))
    held = [(table[f"low_{side}"] <= 0.1) & (table[f"high_{side}"] >= 0.1) for side in ("control", "case")]
    return float(np.mean(held))


if __name__ == "__main__":
    findings = shuffled_labels(Data(Path(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_FOLDER))
    print(f"Findings at FDR 0.05 in {N_SHUFFLES} shuffles of the labels")
    print(pd.DataFrame({"shuffles with any": (findings > 0).sum(), "median number": findings.median()}))
    print("Coverage of 95% intervals:", {n: round(coverage(n), 3) for n in (5, 9, 24)})

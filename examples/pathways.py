"""A simulated cohort, from expression to enriched pathways and a ratio score on a second platform.

Run it as ``python examples/pathways.py``. It writes pathways.png and ratio.png in the current folder.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, CellTypeSpecificDE, QPDeconvolver
from skdeconv.datasets import make_cohort, make_reference
from skdeconv.differential import RatioScorer, compare_composition
from skdeconv.enrichment import over_representation
from skdeconv.plotting import plot_enrichment, plot_scores

rng = np.random.default_rng(0)
cohort = make_cohort(n_per_group=60, changed=["Monocyte"], n_changed=60)
bulk, later = train_test_split(cohort.expression, test_size=40, stratify=cohort.groups, random_state=0)

# With real data, use skdeconv.io.read_gene_sets("ReactomePathways.gmt"). Here two sets hold true changes.
gene_sets = {f"Unrelated {i}": list(rng.choice(bulk.columns, 30, replace=False)) for i in range(20)}
gene_sets["Induced in monocytes"] = list(cohort.changes.query("log2_fold_change > 0").gene)
gene_sets["Repressed in monocytes"] = list(cohort.changes.query("log2_fold_change < 0").gene)

# Which cells are in each sample, and do the groups differ in that? Labels are matched to samples by name.
deconvolver = make_pipeline(BasisMatrixSelector(), QPDeconvolver()).fit(*make_reference())
fractions = deconvolver.predict(bulk)
composition = compare_composition(fractions, cohort.groups, control="control")
print(composition[["cell_type", "mean_control", "mean_case", "fdr"]].round(3), end="\n\n")

# Which genes changed in which cells, and in which pathways are they?
de = CellTypeSpecificDE(control="control", random_state=0).fit(bulk, cohort.groups, proportions=fractions)
pathways = over_representation(de, gene_sets)
print(pathways.query("fdr <= 0.05")[["cell_type", "direction", "gene_set", "overlap", "fdr"]], end="\n\n")
figure = Figure()
plot_enrichment(pathways, n_sets=8, ax=figure)
figure.savefig("pathways.png", dpi=150)

# New samples, on a platform that has a third of the genes and its own efficiency for each.
panel = later.iloc[:, ::3]
panel = panel * pd.Series(rng.lognormal(0, 0.5, panel.shape[1]), panel.columns)
scorer = RatioScorer(de.results_, cell_types=["Monocyte"], panel=panel.columns).fit(bulk)
scores = scorer.transform(panel)
auc = roc_auc_score(cohort.groups[scores.index] == "case", scores["ratio"])
print(f"A ratio of {len(scorer.genes_)} genes separates the new samples with an AUC of {auc:.2f}")
figure = Figure()
plot_scores(scores, cohort.groups, label="Monocyte ratio", ax=figure)
figure.savefig("ratio.png", dpi=150)

"""Choose between rival gene modules for B and NK cells, and test the choice on bulk samples.

All data is simulated.
"""

from skdeconv.datasets import make_cohort, make_profiles, make_reference
from skdeconv.modules import ModuleScorer, derive_by_fold_change, jaccard, rank_modules, validate_mdi

# Two studies of sorted cells. The second measured fewer genes, and has its own name for B cells.
profiles = make_profiles()
other_profiles = profiles.sample(frac=0.8, random_state=0).rename(columns={"B": "CD19+"})
references = {"first": make_reference(profiles), "second": make_reference(other_profiles, random_state=1)}
states = {"B": ["CD19+"]}

# Rival modules: one derived here, and stand-ins for published ones with ever more unrelated genes.
modules: dict[str, list[str]] = {}
targets: dict[str, str] = {}
for cell_type, markers in derive_by_fold_change(references, ["B", "NK"], states=states).items():
    rivals = {f"{cell_type} derived": markers[:20]}
    for n_unrelated in (5, 10, 15, 20):
        unrelated = profiles.index.difference(markers)[:n_unrelated]
        rivals[f"{cell_type} with {n_unrelated} unrelated"] = [*markers[: 20 - n_unrelated], *unrelated]
    modules |= rivals
    targets |= dict.fromkeys(rivals, cell_type)
print("Overlap with the derived B module:", jaccard(modules)["B derived"].round(2).to_string(), sep="\n")

ranker = rank_modules(modules, references, targets, states=states)
print("\nRanking:", ranker.ranking_.round(3).to_string(), sep="\n")

cohort = make_cohort(profiles)
scores = ModuleScorer(modules).fit_transform(cohort.expression)
validation = validate_mdi(ranker, scores, cell_numbers=cohort.fractions)
print("\nMDI against covariance with the true fractions:", validation.summary.round(3), sep="\n")
print("\nThe best module of each type in the bulk samples:", ranker.transform(scores).head(), sep="\n")

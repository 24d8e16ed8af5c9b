"""Both stages on simulated data: sorted cells to a basis, to fractions, to each type's changed genes."""

from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, CellTypeSpecificDE, QPDeconvolver
from skdeconv.datasets import make_cohort, make_reference
from skdeconv.metrics import agreement

reference, cell_types = make_reference()
cohort = make_cohort(changed=["Neutrophil", "CD4 T"], shift=0.4)

model = make_pipeline(BasisMatrixSelector(), QPDeconvolver()).fit(reference, cell_types)
fractions = model.predict(cohort.expression)
print(agreement(cohort.fractions, fractions).round(3), end="\n\n")

for method in ("bayes", "cssam"):
    de = CellTypeSpecificDE(method=method, control="control", random_state=0)
    de.fit(cohort.expression, cohort.groups, proportions=fractions)
    called = de.results_.query("fdr <= 0.1")
    true = called.merge(cohort.changes, on=["gene", "cell_type"])
    print(
        f"{method}: found {len(true)} of {len(cohort.changes)} changes, with {len(called) - len(true)} false"
    )

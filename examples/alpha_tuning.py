"""Tune the selector's alpha on simulated blood of which only the lymphocytes were counted."""

import pandas as pd
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, QPDeconvolver, WithReference
from skdeconv.datasets import make_cohort, make_reference
from skdeconv.metrics import agreement

LYMPHOCYTES = ["B", "CD4 T", "CD8 T", "NK"]
ALPHA = "estimator__basismatrixselector__alpha"


def main() -> None:
    reference, labels = make_reference(noise=0.5)
    training, test = make_cohort(random_state=1), make_cohort(random_state=2)
    counted = pd.DataFrame({"Lymphocyte": training.fractions[LYMPHOCYTES].sum(axis=1)})

    pipeline = make_pipeline(BasisMatrixSelector(prefilter="contrast"), QPDeconvolver())
    model = WithReference(pipeline, reference, labels, merge={"Lymphocyte": LYMPHOCYTES})
    # The model learns nothing from the mixtures, so all of them can be scored at once.
    # A tie goes to the first candidate, so a falling grid prefers the smaller basis.
    every_sample = PredefinedSplit([0] * len(counted))
    search = GridSearchCV(model, {ALPHA: [1.0, 0.8, 0.6, 0.4, 0.2]}, cv=every_sample, error_score="raise")
    search.fit(training.expression, counted)

    results = search.cv_results_
    print(pd.DataFrame({"alpha": results[f"param_{ALPHA}"], "rmse": -results["mean_test_score"]}))
    selector = search.best_estimator_.estimator_[0]
    print(f"\nalpha = {selector.alpha} keeps {len(selector.basis_)} genes. On a second simulated cohort:")
    print(agreement(test.fractions, search.predict(test.expression)).round(3))


if __name__ == "__main__":
    main()

"""Each sample's expression in one type, against the cells that were mixed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdeconv import CellTypeExpression
from skdeconv.basis import as_basis
from skdeconv.datasets import make_cohort, make_profiles
from skdeconv.exceptions import DataWarning, DesignError

PROFILES = make_profiles(["Neutrophil", "CD4 T", "B"], n_genes=900)
BASIS = replace(as_basis(PROFILES), parents={"CD4 T": "Lymphocyte", "B": "Lymphocyte"})
RNG = np.random.default_rng(0)
W = pd.DataFrame(RNG.dirichlet([6, 4, 0.6], 60), columns=PROFILES.columns).rename(index="s{}".format)
CELLS = {
    name: pd.DataFrame(RNG.lognormal(0, 0.2, (60, 900)), W.index, own.index) * own
    for name, own in PROFILES.items()
}
X = sum(cells.mul(W[name], axis=0) for name, cells in CELLS.items())

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def follows(estimate, cells):
    return np.log(estimate).corrwith(np.log(cells[estimate.columns])).median()


@pytest.mark.parametrize("proportions", [None, W])
def test_it_follows_the_cells_far_better_than_the_bulk_and_has_their_scale(proportions):
    model = CellTypeExpression(BASIS, "CD4 T")
    own = model.fit_transform(X.mul(np.geomspace(1, 9, 60), axis=0), proportions=proportions)
    assert follows(own, CELLS["CD4 T"]) > max(0.85, follows(X[own.columns], CELLS["CD4 T"]) + 0.2)
    assert (own / CELLS["CD4 T"][own.columns]).stack().median() == pytest.approx(1, abs=0.1)
    shares = PROFILES["CD4 T"] * W["CD4 T"].mean() / (PROFILES @ W.mean())
    assert (model.gene_shares_ - shares).abs().median() < 0.03
    assert (
        list(own.columns) == list(model.get_feature_names_out()) == list(X.columns[model.gene_shares_ >= 0.5])
    )


def test_a_lineage_and_a_merged_type_are_the_sum_of_their_members():
    lineage = CellTypeExpression(BASIS, "Lymphocyte").fit(X)
    merged = CellTypeExpression(BASIS, "Lymphs", merge={"Lymphs": ["CD4 T", "B"]}).fit(X)
    assert lineage.rna_share_ == pytest.approx(1 - W.Neutrophil.mean(), abs=0.03)
    assert (lineage.gene_shares_ - merged.gene_shares_).abs().median() < 0.03


def test_a_rare_or_unknown_type_is_refused():
    with pytest.raises(DesignError, match=r"'B' gives [56]\.\d% of these samples' RNA"):
        CellTypeExpression(BASIS, "B").fit(X)
    with pytest.raises(ValueError, match="no type or lineage 'NK'"):
        CellTypeExpression(BASIS, "NK").fit(X)


def test_a_sample_without_the_type_gets_nan():
    without = pd.concat([X[:2], CELLS["Neutrophil"][2:3]])
    with pytest.warns(DataWarning, match="'s2' have almost no CD4 T"):
        own = CellTypeExpression(BASIS, "CD4 T").fit(X).transform(without)
    assert own.isna().mean(axis=1).tolist() == [0, 0, 1]


def test_it_feeds_a_classifier_under_cross_validation():
    cohort = make_cohort(PROFILES, changed=["CD4 T"], n_changed=100)
    model = make_pipeline(CellTypeExpression(BASIS, "CD4 T"), StandardScaler(), LogisticRegression())
    assert cross_val_score(model, cohort.expression, cohort.groups, cv=3, error_score="raise").mean() > 0.9


def test_genes_that_malignant_cells_share_with_stroma_follow_purity_less_than_in_the_bulk(shared):
    bulk = shared.expression("tumours/tcga_colon")
    purity = shared.table("tumours/tcga_colon/truth.tsv").Malignant
    model = CellTypeExpression("tumour", "Other")
    own = model.fit_transform(bulk)
    genes = model.gene_shares_[own.columns].nsmallest(2000).index
    ours, theirs = (np.log(x[genes] / x[genes].mean() + 0.1).corrwith(purity).median() for x in (own, bulk))
    assert own.shape[1] > 3000 and abs(ours) < abs(theirs) / 2

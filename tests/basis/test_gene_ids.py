"""Any basis finds its human genes under any kind of id."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import mix
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, QPDeconvolver
from skdeconv.basis import learn_basis, load_basis

BLOOD = load_basis("blood")
TABLE = pd.read_csv(
    files("skdeconv._expression") / "data/human_genes.tsv.gz", sep="\t", index_col=0, dtype=str
)
NAMES = TABLE.reindex(BLOOD.profiles.index).dropna(subset=["entrez", "ensembl"])
ENSEMBL = NAMES.ensembl.str.split().str[0]
PROFILES = BLOOD.profiles.loc[NAMES.index, BLOOD.types]
BULK, TRUTH = mix(PROFILES, n=3, noise=0.1, concentration=3)
IDS = {
    "lower case": NAMES.index.str.lower(),
    "entrez": NAMES.entrez.astype(int),
    "ensembl": ENSEMBL,
    "versioned": ENSEMBL + ".12",
    "ensembl|symbol": ENSEMBL + ".3|" + NAMES.index,
    "symbol_ensembl": NAMES.index + "_" + ENSEMBL,
    "gene:ensembl": "gene:" + ENSEMBL,
    "symbol|entrez": NAMES.index + "|" + NAMES.entrez,
    "?|entrez": "?|" + NAMES.entrez,
    "symbol (entrez)": NAMES.index + " (" + NAMES.entrez + ")",
    "mixed": ENSEMBL.where(np.arange(len(NAMES)) % 2 == 0, NAMES.index),
}


def named(table, kind):
    return table.set_axis(list(IDS[kind]), axis=1)


def fractions(X):
    return QPDeconvolver("blood").fit_transform(X)


@pytest.mark.parametrize("kind", IDS)
def test_a_bundled_basis_knows_its_genes_by_any_id(kind):
    assert_allclose(fractions(named(BULK, kind)), fractions(BULK), atol=1e-3)


@pytest.mark.parametrize(("ours", "theirs"), [("entrez", "versioned"), ("ensembl", "lower case")])
def test_so_do_a_learned_basis_a_table_and_a_pipeline(ours, theirs):
    reference, bulk = named(PROFILES.T, ours), named(BULK, theirs)
    for model in (
        QPDeconvolver(learn_basis(reference, reference.index)).fit(bulk),
        QPDeconvolver(reference.T).fit(bulk),
        make_pipeline(BasisMatrixSelector(), QPDeconvolver()).fit(reference, reference.index),
    ):
        assert_allclose(model.predict(bulk), model.predict(named(BULK, ours)), atol=1e-3)
        assert_allclose(model.predict(bulk)[TRUTH.columns], TRUTH, atol=0.03)


def test_a_former_symbol_counts_unless_the_current_one_is_there():
    gene = NAMES.aliases.reindex(BLOOD.markers).first_valid_index()
    former = NAMES.aliases[gene].split()[0]
    assert_allclose(fractions(BULK.rename(columns={gene: former})), fractions(BULK), atol=1e-9)
    assert_allclose(fractions(BULK.assign(**{former: 0.0})), fractions(BULK), atol=1e-9)

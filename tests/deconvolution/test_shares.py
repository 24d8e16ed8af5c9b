"""A result bears the name of the share that it is."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from simulated import mix, single_cells
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, QPDeconvolver
from skdeconv.basis import learn_basis
from skdeconv.datasets import make_profiles, make_reference
from skdeconv.exceptions import InputError

PROFILES = make_profiles(["a", "b", "c"], n_genes=5000)
SIZES = pd.Series({"a": 1.0, "b": 4.0, "c": 2.0})
PER_CELL = PROFILES * SIZES
BULK, CELL_SHARES = mix(PER_CELL, concentration=3)
RNA_SHARES = (CELL_SHARES * SIZES).div(CELL_SHARES @ SIZES, axis=0)
TRUTH = {"RNA share": RNA_SHARES, "cell share": CELL_SHARES, "profile share": CELL_SHARES}
CELLS, LABELS = single_cells(PROFILES, 300, 2000, SIZES)


def two_steps(**options):
    return make_pipeline(BasisMatrixSelector(cv=2), QPDeconvolver(**options))


def assert_is(found, name, atol=0.03):
    assert found.columns.name == name
    assert_allclose(found, TRUTH[name], atol=atol)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({}, "RNA share"),
        ({"method": "linear"}, "profile share"),
        ({"mrna_per_cell": SIZES}, "cell share"),
        ({"mrna_per_cell": SIZES, "share": "rna"}, "RNA share"),
        ({"mrna_per_cell": dict.fromkeys("abc", 1)}, "cell share"),  # the columns are per cell already
        ({"mrna_per_cell": dict.fromkeys("abc", 1), "method": "linear"}, "cell share"),
        ({"share": "rna", "method": "linear"}, "profile share"),
    ],
)
def test_a_table_of_means_per_cell(options, name):
    assert_is(QPDeconvolver(PER_CELL, **options).fit_transform(BULK), name, atol=1e-6)


@pytest.mark.parametrize("model", [QPDeconvolver(), two_steps()], ids=["alone", "pipeline"])
def test_the_same_table_learned_from_gives_the_same_answer(model):
    assert_is(model.fit(PER_CELL.T, PER_CELL.columns).predict(BULK), "RNA share", atol=1e-6)


@pytest.mark.parametrize("make", [QPDeconvolver, two_steps])
@pytest.mark.parametrize(("share", "name"), [(None, "RNA share"), ("cell", "cell share")])
def test_umi_counts_give_either_share(make, share, name):
    assert_is(make(share=share).fit(CELLS, LABELS).predict(BULK), name)


def test_rna_per_cell_is_that_of_all_genes_whatever_the_method():
    fitted = two_steps(share="cell", method="log2").fit(CELLS, LABELS)
    assert_allclose(fitted[-1].mrna_per_cell_, learn_basis(CELLS, LABELS).rna_per_cell)
    assert_allclose(fitted[-1].mrna_per_cell_, SIZES / SIZES.mean(), rtol=0.08)


def test_a_study_that_is_sequenced_deeper_does_not_make_its_cells_larger():
    deep, deep_labels = single_cells(PROFILES[["a", "c"]], 300, 10_000, SIZES[["a", "c"]])
    counts, studies = scipy.sparse.vstack([CELLS.X, deep.X]), [0] * 900 + [1] * 600
    sizes = learn_basis(counts, [*LABELS, *deep_labels], studies=studies).rna_per_cell
    assert_allclose(sizes, SIZES / SIZES.mean(), rtol=0.08)


@pytest.mark.parametrize(
    "reference",
    [
        (CELLS.to_df().div(CELLS.to_df().sum(axis=1), axis=0) * 1e4, LABELS),
        (np.round(make_reference(PER_CELL, n_per_type=12)[0]), np.repeat(["a", "b", "c"], 12)),
    ],
    ids=["normalised cells", "reads of sorted samples"],
)
def test_shares_of_cells_are_refused_where_totals_say_nothing(reference):
    with pytest.raises(InputError, match="need the RNA per cell"):
        QPDeconvolver(share="cell").fit(*reference)


def test_given_rna_per_cell_makes_cells_the_default():
    basis = learn_basis(PROFILES.T, PROFILES.columns, rna_per_cell=SIZES[::-1])
    assert_is(QPDeconvolver(basis).fit_transform(BULK), "cell share", atol=1e-6)
    assert_is(QPDeconvolver(basis, share="rna").fit_transform(BULK), "RNA share", atol=1e-6)


def test_calibration_finds_the_rna_per_cell_of_a_table_per_cell():
    model = QPDeconvolver(PER_CELL).fit(BULK).calibrate(BULK, CELL_SHARES[:4])
    assert_is(model.predict(BULK), "cell share", atol=1e-3)

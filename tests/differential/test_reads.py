"""What a read is worth, in tables whose reads are known."""

import numpy as np
import pytest

from skdeconv import CellTypeSpecificDE
from skdeconv.datasets import make_cohort
from skdeconv.differential.model import one_read


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    return rng.poisson(rng.lognormal(2, 2.5, 5000), (8, 5000)).astype(float)


@pytest.mark.parametrize("unit", [1, 0.37])
def test_a_read_of_counts_is_exact_in_any_unit(counts, unit):
    counts[0, 0] = np.nan
    assert one_read(counts * unit) == unit


def test_a_read_of_tpm_is_near_that_of_a_usual_gene_and_not_of_the_longest(counts):
    tpm = counts / np.random.default_rng(1).lognormal(0, 1, counts.shape[1])
    assert tpm[tpm > 0].min() < 0.1 and 0.5 < one_read(tpm) < 2


def test_genes_that_are_off_in_one_group_do_not_make_a_read_large():
    rng = np.random.default_rng(0)
    values = rng.lognormal(5, 1, 2000) * rng.lognormal(0, 0.2, (8, 2000))
    assert one_read(values) == 0
    values[:4, :20] = 0
    assert one_read(values) == values[values > 0].min()


def test_genes_with_hardly_a_read_are_left_out_however_many_others_have_none():
    cohort, rng = make_cohort(), np.random.default_rng(0)
    X = cohort.expression.round() + 10
    X = X.assign(faint=rng.poisson(0.5, len(X)))
    X = X.reindex(columns=[*X, *(f"silent {i}" for i in range(2 * X.shape[1]))], fill_value=0)
    de = CellTypeSpecificDE().fit(X, cohort.groups, proportions=cohort.fractions)
    assert de.excluded_genes_["faint"] == "hardly any reads"

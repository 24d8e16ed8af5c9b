from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import mix

from skdeconv import QPDeconvolver
from skdeconv.basis import as_basis, correct_platform, learn_basis
from skdeconv.datasets import make_profiles
from skdeconv.exceptions import DataWarning, InputError
from skdeconv.metrics import rmse

NUCLEI = make_profiles(["a", "b", "c"], n_genes=1000)
# Whole tissue shows every gene at another level, and the markers of one type all higher.
FACTORS = np.random.default_rng(0).lognormal(0, 0.5, 1000) * np.where(NUCLEI.idxmax(axis=1) == "a", 3, 1)
SUMS = mix(NUCLEI, n=4, seed=1, concentration=5)[0]
PAIRED = 70 * SUMS * FACTORS
BULK, TRUTH = mix(NUCLEI.mul(FACTORS, axis=0))
BASIS = as_basis(NUCLEI)


def error(basis):
    return rmse(TRUTH, QPDeconvolver(basis).fit_transform(BULK))


def test_four_pairs_remove_the_bias_of_a_platform():
    assert error(BASIS) > 0.1
    assert error(correct_platform(BASIS, PAIRED, SUMS)) < 0.02
    assert_allclose(BASIS.profiles, NUCLEI)


def test_a_table_may_stand_for_the_basis():
    assert error(correct_platform(NUCLEI, PAIRED, SUMS)) == error(correct_platform(BASIS, PAIRED, SUMS))


def test_a_corrected_basis_claims_none_of_the_old_ones_checks():
    checked = replace(BASIS, checks={"a": "mixtures"}, agreement=pd.DataFrame({"cohorts": 2}, ["b"]))
    corrected = correct_platform(checked, PAIRED, SUMS)
    assert (corrected.checks, corrected.agreement["cohorts"].sum()) == ({}, 0)


def test_pairs_and_genes_are_matched_by_name_and_cells_by_their_sample(contain):
    cells = pd.concat([0.5 * SUMS, 1.5 * SUMS[::-1], BULK[-1:]]).iloc[:, ::-1]
    owners = cells.index.to_numpy()
    cells.index = [f"cell {i}" for i in range(len(cells))]
    found = correct_platform(BASIS, pd.concat([BULK[5:6], PAIRED]), contain(cells), owners)
    assert_allclose(found.profiles, correct_platform(BASIS, PAIRED, SUMS).profiles)


def test_rewritten_names_are_paired_and_samples_without_cells_are_named():
    with pytest.warns(DataWarning, match="'S1', 'S2' were taken for 's1', 's2'"):
        found = correct_platform(BASIS, PAIRED.rename({"s1": "S1", "s2": "S2"}), SUMS)
    assert_allclose(found.profiles, correct_platform(BASIS, PAIRED, SUMS).profiles)
    with pytest.warns(DataWarning, match="'donor 3' have no cells.*other 3"):
        correct_platform(BASIS, PAIRED.rename({"s3": "donor 3"}), SUMS)


@pytest.mark.parametrize(
    ("bulk", "cells", "cause"),
    [
        (PAIRED.to_numpy(), SUMS, "matched by name"),
        (PAIRED.rename("x{}".format), SUMS, "named 'xs0'.*'s0'"),
        (PAIRED.set_axis(["s0", "s0", "s1", "s2"]), SUMS, "a name of its own"),
        (PAIRED.iloc[:, :100], SUMS, "too few of the basis's markers"),
        (PAIRED.mul([0, 1, 1, 1], axis=0), SUMS, "no expression"),
        (np.log2(PAIRED + 1), SUMS, "looks logged"),
    ],
)
def test_bad_pairs_are_refused(bulk, cells, cause):
    with pytest.raises(InputError, match=cause):
        correct_platform(BASIS, bulk, cells)


@pytest.mark.filterwarnings("ignore::skdeconv.exceptions.MissingTypeWarning")
def test_four_other_retinas_improve_the_fractions_of_real_retinas(shared):
    basis = learn_basis(*shared.labelled("tissue_references/retina_nuclei"))
    pairs = shared.expression("tissues/retina_pairs"), shared.table("tissues/retina_pairs/nuclei.tsv.gz").T
    bulk, truth = shared.expression("tissues/retina"), shared.table("tissues/retina/truth.tsv")
    before, after = (
        rmse(truth, QPDeconvolver(used).fit_transform(bulk).loc[truth.index].fillna(0))
        for used in (basis, correct_platform(basis, *pairs))
    )
    assert after < 0.85 * before

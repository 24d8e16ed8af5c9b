from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skdeconv import QPDeconvolver
from skdeconv.basis import learn_basis, read_basis
from skdeconv.exceptions import GeneError, InputError, UnexplainedWarning

TYPES = ["B", "T", "Stroma"]
EXAMPLES = [f"tumour {number}" for number in range(8)]
N_GENES = 3000


def simulate():
    """Profiles of three types, platelets and twelve tumours. Each tumour has some types' markers too."""
    rng = np.random.default_rng(0)
    names = [*TYPES, "Platelet", *(f"tumour {number}" for number in range(12))]
    values = np.exp(rng.normal(4, 1, N_GENES) + rng.normal(0, 0.1, (len(names), N_GENES)))
    for row in range(4):
        values[np.arange(len(names)) != row, 100 * row : 100 * row + 100] = 0
        values[row, 100 * row : 100 * row + 100] *= 5
    values[:4, 400:500] = 0
    values[:, 500:700] = 0
    values[4:, 700:2000] *= np.exp(rng.normal(0, 1.2, (12, 1300)))
    values[4:, :700] += 200 * (rng.random((12, 700)) < 0.04)
    profiles = pd.DataFrame(values, names).add_prefix("gene")
    return profiles.div(profiles.sum(axis=1), axis=0) * 1e6


PROFILES = simulate()
UNSEEN = PROFILES.iloc[-4:]
TRUTH = pd.DataFrame(
    [[0.02, 0.05, 0.1, 0.83], [0.3, 0.2, 0.1, 0.4], [0, 0.01, 0.4, 0.59], [0, 0, 0, 1]],
    UNSEEN.index,
    [*TYPES, "Other"],
)
BULK = TRUTH[TYPES] @ PROFILES.loc[TYPES] + UNSEEN.mul(TRUTH["Other"], axis=0)


def learn(profiles=PROFILES, **options):
    reference = profiles.iloc[:-4]
    options = {"remainder": EXAMPLES, "compartments": ["Platelet"]} | options
    return learn_basis(reference, reference.index.to_numpy(), **options)


def fractions(basis, X):
    return QPDeconvolver(basis=basis).fit_transform(X)[TRUTH.columns]


@pytest.fixture(scope="module")
def basis():
    return learn()


@pytest.mark.filterwarnings("error")
def test_types_are_measured_beside_a_remainder_that_was_never_seen(basis):
    assert basis.remainder == basis.types[-1] == "Other"
    assert_allclose(fractions(basis, 7 * BULK), TRUTH, atol=0.03)


def test_a_closed_basis_of_the_same_examples_does_worse(basis):
    reference = PROFILES.iloc[:-4]
    labels = np.where(reference.index.isin(EXAMPLES), "Other", reference.index)
    closed = QPDeconvolver(
        basis=learn_basis(reference, labels, compartments=["Platelet"]), on_unexplained="warn"
    )
    assert (fractions(basis, BULK) - TRUTH).abs().mean(axis=None) < (
        closed.fit_transform(BULK) - TRUTH
    ).abs().mean(axis=None)


def test_an_arrays_background_does_not_pass_for_rare_types(basis):
    found = fractions(basis, BULK + 30)
    assert_allclose(found[:3], fractions(basis, BULK)[:3], atol=0.005)
    # Without a background, pure remainder lends each absent type 0.7%, which the background then takes.
    assert_allclose(found[3:], TRUTH[3:], atol=0.005)


def test_a_filter_on_expression_does_not_pass_for_background(basis):
    filtered = BULK.loc[:, BULK.mean() > 5]
    assert_allclose(fractions(basis, filtered), fractions(basis, BULK), atol=0.005)


@pytest.mark.parametrize("filtered", [False, True])
def test_only_samples_with_a_compartment_and_no_remainder_are_blanked(basis, filtered):
    shares = pd.DataFrame({"B": [0.5, 0.49], "T": 0.5, "Platelet": [0, 0.01]}, ["node", "blood"])
    X = shares @ PROFILES.loc[shares.columns]
    X.loc["bleeding tumour"] = BULK.iloc[0] + 0.02 * PROFILES.loc["Platelet"]
    with pytest.warns(UnexplainedWarning, match="samples 'blood', so"):
        found = fractions(basis, X.drop(columns=PROFILES.columns[400:500]) if filtered else X)
    assert found.dropna().index.tolist() == X.index.drop("blood").tolist()


def test_the_order_of_genes_and_labels_is_immaterial(basis):
    other = learn(PROFILES.iloc[:, ::-1], remainder=EXAMPLES[::-1])
    assert_allclose(fractions(other, BULK), fractions(basis, BULK), atol=1e-6)


def test_it_survives_its_file(basis, tmp_path):
    basis.write(tmp_path / "open.h5ad")
    read = read_basis(tmp_path / "open.h5ad")
    assert read.remainder == "Other"
    assert fractions(read, BULK + 30).equals(fractions(basis, BULK + 30))


def test_parents_only_group_the_types(basis):
    grouped = learn(parents={"B": "Lymphoid", "T": "Lymphoid"})
    assert grouped.members("Lymphoid") == ["B", "T"]
    assert fractions(grouped, BULK).equals(fractions(replace(basis, parents={}), BULK))


def test_single_cells_give_the_remainders_rna_per_cell():
    rng = np.random.default_rng(0)
    labels = np.repeat([*TYPES, *EXAMPLES[:2]], 30)
    sizes = np.where(np.isin(labels, TYPES), 2e-3, 6e-3)
    cells = pd.DataFrame(rng.poisson(PROFILES.loc[labels] * sizes[:, None]), columns=PROFILES.columns)
    rna = learn_basis(cells, labels, remainder=EXAMPLES[:2]).rna_per_cell
    assert rna["Other"] / rna["B"] == pytest.approx(3, rel=0.05)


def test_bad_input_is_refused(basis):
    with pytest.raises(InputError, match="'tumor' must be among the labels"):
        learn(remainder="tumor")
    with pytest.raises(InputError, match="Add that label"):
        learn(PROFILES.rename({"Stroma": "Other"}))
    with pytest.raises(InputError, match="cannot be a compartment"):
        learn(compartments=["Other"])
    with pytest.raises(GeneError, match="only 400 genes"):
        learn(PROFILES.iloc[:, :400] + 1)
    with pytest.raises(InputError, match="other cells itself"):
        QPDeconvolver(basis=basis, unexplained=True).fit(BULK)
    with pytest.raises(InputError, match="method='robust'"):
        QPDeconvolver(basis=basis, method="linear").fit(BULK)

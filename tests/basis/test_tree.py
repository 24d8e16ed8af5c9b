import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from simulated import mix

from skdeconv import QPDeconvolver
from skdeconv.basis import learn_basis
from skdeconv.basis._tree import cut_levels
from skdeconv.datasets import make_profiles, make_reference
from skdeconv.exceptions import InputError

LINEAGES = make_profiles(["B", "Mono", "T"], n_genes=1500)
SUBTYPES = make_profiles(["CD4", "CD8", "Treg"], n_genes=1500, random_state=1)
SUBTYPES = (SUBTYPES.div(SUBTYPES.mean(axis=1), axis=0) ** 0.3).mul(LINEAGES["T"], axis=0)
PROFILES = LINEAGES.drop(columns="T").join(SUBTYPES / SUBTYPES.sum() * 1e6).sort_index(axis=1)
X, LABELS = make_reference(PROFILES, n_per_type=2, noise=0)
TREE = {"CD4": "Helper", "Treg": "Helper", "Helper": "T", "CD8": "T", "T": "Lymphocyte", "B": "Lymphocyte"}


def test_members_are_found_at_any_depth():
    basis = learn_basis(X, LABELS, parents=TREE)
    assert [basis.members(node) for node in ("Treg", "Helper", "Lymphocyte")] == [
        ["Treg"],
        ["CD4", "Treg"],
        ["B", "CD4", "CD8", "Treg"],
    ]
    with pytest.raises(InputError, match=r"no type or lineage 'NK'.*'Helper'"):
        basis.members("NK")


def test_each_level_splits_the_one_above():
    levels = [level.tolist() for level in cut_levels(PROFILES.columns, TREE)]
    assert levels == [[0, 0, 0, 1, 0], [0, 1, 1, 2, 1], [0, 1, 2, 3, 1], [0, 1, 2, 3, 4]]


def test_types_that_are_much_alike_form_a_lineage_unless_told_not_to():
    basis = learn_basis(X, LABELS)
    assert [basis.members(name) for name in set(basis.parents.values())] == [["CD4", "CD8", "Treg"]]
    assert learn_basis(X, LABELS, parents={}).parents == {}
    assert learn_basis(*make_reference(LINEAGES)).parents == {}


@given(st.lists(st.sampled_from(["x", "y", None]), min_size=5, max_size=5), st.booleans())
def test_exact_mixtures_are_recovered_under_any_tree(lineages, nested):
    parents = dict(zip(PROFILES.columns, lineages, strict=True))
    parents |= {"x": "top"} if nested and "x" in lineages else {}
    bulk, truth = mix(PROFILES, concentration=0.3)
    assert_allclose(
        QPDeconvolver(learn_basis(X, LABELS, parents=parents)).fit_transform(bulk), truth, atol=1e-6
    )


def test_a_column_of_a_cell_table_serves_as_the_tree():
    obs = pd.DataFrame({"fine": LABELS, "coarse": LABELS.replace(["CD4", "CD8", "Treg"], "T")})
    basis = learn_basis(X, obs.fine, parents=obs.drop_duplicates().set_index("fine").coarse)
    assert basis.parents == dict.fromkeys(["CD4", "CD8", "Treg"], "T")


def test_calibration_and_score_know_the_lineages():
    bulk, truth = mix(PROFILES * [1, 1, 1, 4, 1])
    measured = pd.DataFrame({"Lymphocyte": 1 - truth.Mono})
    model = QPDeconvolver(learn_basis(X, LABELS, parents=TREE)).fit(bulk)
    calibrated = model.calibrate(bulk, measured)
    assert_allclose(calibrated.predict(bulk), truth, atol=2e-3)
    assert calibrated.score(bulk, measured) > -2e-3 > -0.1 > model.score(bulk, measured.Lymphocyte)


@pytest.mark.parametrize(
    ("parents", "cause"),
    [
        ({"CD5": "T"}, "given for 'CD5'"),
        ({"Treg": "CD4"}, "'CD4' is both a cell type and the lineage"),
        ({"CD4": "x", "x": "y", "y": "x"}, "each other's parents"),
        ({"T": ["CD4", "CD8"]}, "one lineage for each type"),
    ],
)
def test_a_bad_tree_is_refused(parents, cause):
    with pytest.raises(InputError, match=cause):
        learn_basis(X, LABELS, parents=parents)


@pytest.mark.filterwarnings("ignore::skdeconv.exceptions.DataWarning")
def test_twelve_kinds_of_neuron_do_not_soak_up_real_sorted_glia(shared):
    nuclei = shared.labelled("tissue_references/brain_allen")
    cells, kinds = shared.labelled("tissue_references/brain_zhang")
    glia = cells[kinds.isin(["Astro", "Micro", "Oligo"])]

    def neurons(parents):
        model = QPDeconvolver(learn_basis(*nuclei, parents=parents), on_unexplained="warn")
        return np.mean(model.fit_transform(glia).filter(regex=r"^(L\d|LAMP|PAX|PVALB|SST|VIP)").sum(axis=1))

    assert neurons(None) < min(0.15, neurons({}))

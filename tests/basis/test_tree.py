import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import mix

from skdeconv import QPDeconvolver
from skdeconv.basis import learn_basis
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


def test_types_that_are_much_alike_form_a_lineage_unless_told_not_to():
    basis = learn_basis(X, LABELS)
    assert [basis.members(name) for name in set(basis.parents.values())] == [["CD4", "CD8", "Treg"]]
    assert learn_basis(X, LABELS, parents={}).parents == {}
    assert learn_basis(*make_reference(LINEAGES)).parents == {}


def test_the_tree_changes_no_fraction():
    bulk = mix(PROFILES, noise=0.3)[0]
    with_tree, without = (QPDeconvolver(learn_basis(X, LABELS, parents=tree)) for tree in (TREE, {}))
    assert_allclose(with_tree.fit_transform(bulk), without.fit_transform(bulk), atol=1e-12)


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
def test_many_subtypes_of_one_lineage_take_little_from_real_cells_of_others(shared):
    def taken(reference, lineage, samples):
        profiles, labels = shared.labelled(reference)
        subtypes = labels[labels.str.fullmatch(lineage)]
        assert len(subtypes) >= 7 and len(samples) >= 10
        model = QPDeconvolver(
            learn_basis(profiles, labels.mask(labels.str.contains("PBMC"))), on_unexplained="warn"
        )
        return model.fit_transform(samples)[subtypes].sum(axis=1, skipna=False).mean(skipna=False)

    brain, kinds = shared.labelled("tissue_references/brain_zhang")
    glia = brain[kinds.isin(["Astro", "Micro", "Oligo"])]
    assert taken("library/human_brain_habib", "(ex|GABA).*", glia) < 0.01
    blood, lineages = shared.reference("linsley")
    others = blood[~lineages.isin(["CD4 T", "CD8 T"])]
    assert taken("references/monaco", ".*(T-cell|T-reg|gdTCR).*", others) < 0.02

"""The bases of organs, and the recipe that makes them."""

import subprocess
import sys
import warnings
from importlib.resources import files

import numpy as np
import organ_recipe
import organs
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from organ_checks import mixtures, on_directions
from organ_recipe import BASES, PARENTS, STUDIES

from skdeconv import CellTypeSpecificDE, QPDeconvolver
from skdeconv.basis import learn_basis, list_bases, load_basis
from skdeconv.cli import main
from skdeconv.exceptions import UnexplainedWarning

MOUSE = [name for name in BASES if name.startswith("mouse_")]
SOLID = [name for name in BASES if "parenchyma" in BASES[name]]


def simulated(name, n=60):
    """Noisy mixtures of a basis's own profiles, and their shares."""
    basis = load_basis(name)
    main_types = basis.types.isin(next(iter(basis.parenchyma), basis.types))
    bulk, truth = mixtures(basis.profiles[basis.types].T, main_types)
    return bulk[:n].rename("s{}".format), truth[:n].rename("s{}".format)


def advice(basis, bulk):
    with pytest.warns(UnexplainedWarning) as caught:
        assert QPDeconvolver(basis).fit_transform(bulk).isna().all(axis=None)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("name", BASES)
def test_a_basis_is_what_the_table_says(name):
    basis = load_basis(name)
    assert list(basis.types) == BASES[name]["types"]
    assert basis.parents.items() <= PARENTS.items()
    assert list(basis.parenchyma.values()) == ([BASES[name]["least"]] if name in SOLID else [])
    assert basis.share == "rna"


@pytest.mark.parametrize("name", list_bases().index.unique("basis"))
def test_a_name_tells_the_species(name):
    """The search for the best basis relies on it."""
    assert load_basis(name).species == ("mouse" if name.startswith("mouse_") else "human")


@pytest.mark.parametrize("name", BASES)
def test_a_basis_credits_its_studies_and_gives_their_licences_addresses(name):
    sources, studies = " ".join(load_basis(name).sources), BASES[name]["studies"]
    assert studies and all(STUDIES[study]["credit"] in sources for study in studies)
    assert "licen" in sources.rpartition("https://")[2]
    licences = {STUDIES[study].get("licence") for study in studies}
    assert ("creativecommons.org/licenses/by-sa/3.0" in sources) == ("atlas" in licences)
    assert ("creativecommons.org/licenses/by/4.0" in sources) == ("library" in licences)


def test_the_list_tells_measured_from_checked_from_unchecked(capsys):
    trust = list_bases()["trust"]
    assert set(trust["blood"]) == set(trust["mouse_blood"]) == {"measured"}
    assert trust["mouse_kidney"][["Macrophage", "Podocyte"]].tolist() == ["checked", "not checked"]
    assert set(trust["skin"]) == {"not checked"}
    main(["list-bases"])
    kidney = capsys.readouterr().out.split("--basis mouse_kidney")[1].split("\n\n")[0].splitlines()
    assert kidney[0].endswith("shares of RNA")
    assert kidney[1].split() == ["Podocyte", "not", "checked"]
    assert "only checked: should fall in APOL1" in kidney[2]


def test_importing_reads_no_data():
    code = """
import sys
opened = []
sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
import skdeconv, skdeconv.basis._bundled as bundled
skdeconv.QPDeconvolver("liver")
assert not bundled._read_bundled.cache_info().currsize
assert not [path for path in opened if "_genes.tsv" in path]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", BASES)
def test_counts_tpm_and_a_panel_give_the_true_shares(shared, name):
    bulk, truth = simulated(name, 6)
    lengths = shared.table(f"genes/{load_basis(name).species}.tsv.gz").groupby("symbol")["length"].max()
    counts = bulk * lengths.reindex(bulk.columns).to_numpy()
    panel = bulk.sample(2000, axis=1, random_state=0)
    for X, tolerance in ((bulk, 0.02), (counts, 0.02), (panel, 0.05)):
        assert_allclose(QPDeconvolver(name).fit_transform(X), truth, atol=tolerance)


@pytest.mark.parametrize("name", MOUSE)
def test_mouse_ids_and_rat_genes_give_the_same_shares(name):
    bulk, truth = simulated(name, 3)
    mouse, rat = (
        pd.read_csv(files("skdeconv._expression") / f"data/{species}_genes.tsv.gz", sep="\t", dtype=str)
        for species in ("mouse", "rat")
    )
    mouse = mouse.set_index("symbol")
    rat_ids = mouse["human"].map(rat.dropna(subset="human").set_index("human")["ensembl"])
    for ids in (mouse["ensembl"], mouse["entrez"], rat_ids):
        ids = ids.reindex(bulk.columns).dropna().str.split().str[0]
        with warnings.catch_warnings(action="error"):
            found = QPDeconvolver(name).fit_transform(bulk[ids.index].set_axis(ids, axis=1))
        assert_allclose(found, truth, atol=0.03)


@pytest.mark.parametrize("name", BASES)
def test_stage_two_places_a_change_in_the_organs_own_cells(name):
    basis, (bulk, truth) = load_basis(name), simulated(name, 24)
    kind, is_case = truth.mean().idxmax(), np.arange(len(bulk)) % 2 == 1
    given = basis.profiles[basis.types] * truth.mean()
    own = given[kind][given[kind] > 0.95 * given.sum(axis=1)].nlargest(20).index[::2]
    bulk.loc[is_case, own] *= 3
    de = CellTypeSpecificDE(basis=name, control="healthy").fit(bulk, np.where(is_case, "ill", "healthy"))
    called = de.results_[de.results_["fdr"] <= de.fdr]
    right = called["gene"].isin(own) & (called["cell_type"] == kind)
    assert right.sum() >= 0.8 * len(own) > 0
    assert (~right).sum() <= 3


@pytest.mark.parametrize("name", BASES)
def test_the_warning_names_the_basis_that_fits_best(name):
    wrong = "liver" if name == "brain" else "brain"
    wrong = f"mouse_{'liver' if 'brain' in name else 'brain'}" if name in MOUSE else wrong
    assert f"basis={name!r}" in advice(wrong, simulated(name, 3)[0])


def test_real_tissue_is_pointed_to_its_organ_also_from_a_users_own_basis(shared):
    tissues, own = shared.expression("tissues/gtex"), learn_basis(*shared.labelled("library/human_liver"))
    for tissue, name in {"Muscle - Skeletal": "muscle", "Lung": "lung", "Whole Blood": "blood"}.items():
        assert f"basis={name!r}" in advice(own, tissues.loc[[tissue]])
    assert "basis='mouse_kidney'" in advice("blood", shared.expression("tissues/mouse_kidney_apol1"))


def test_few_other_organs_get_fractions(shared):
    verdicts = organs.other_organs(shared)
    assert (verdicts[["own", "others"]].min() > 0).all()
    assert verdicts["explained"].equals(verdicts["own"])
    assert (verdicts["passed"] <= 0.1 * verdicts["others"]).all()
    assert not verdicts["which"].str.contains("Blood").any()


@pytest.mark.parametrize("name", MOUSE)
def test_no_other_organ_of_mice_or_rats_gets_fractions(shared, name):
    verdicts = [
        organs.explained(name, organs.samples(shared, folder, rows))
        for own, folder, rows in organs.OWN_SAMPLES
        if own in MOUSE and own != name and folder != "tissues/mouse_lung_flu"  # which has too few genes
    ]
    assert set(pd.concat(verdicts)) == {False}


def test_real_samples_of_the_organ_keep_their_numbers(shared):
    verdicts = organs.own_samples(shared)
    assert (verdicts["explained"] / verdicts["samples"]).min(skipna=False) >= 0.95


@pytest.mark.parametrize("name", ["colon", "heart", "kidney", "liver", "lung", "muscle", "skin"])
def test_an_organ_that_is_two_thirds_scar_keeps_its_numbers(shared, name):
    tissues = shared.expression("tissues/gtex")
    scar = [0.5, 0.3, 0.2] @ tissues.loc[["Cells - Transformed fibroblasts", "Artery - Coronary", "Spleen"]]
    healthy = tissues[tissues.index.str.contains(organs.AKIN[name].replace("Colon|Intestine", "Transverse"))]
    before, after = (QPDeconvolver(name).fit_transform(X) for X in (healthy, healthy / 3 + 2 * scar / 3))
    assert (after["Fibroblast"] - before["Fibroblast"]).min(skipna=False) > 0


@pytest.mark.parametrize("name", ["liver", "pancreas", "mouse_brain", "mouse_kidney", "mouse_lung"])
def test_known_changes_are_found(shared, name):
    assert on_directions(shared, load_basis(name))["auc"].min() > 0.75


def test_ambient_rna_is_taken_out(monkeypatch):
    pure = pd.DataFrame(np.kron(np.eye(3), np.full(30, 100.0)), list("abc")).assign(everywhere=500.0)
    pure = organ_recipe.per_million(pure)
    soiled = pd.DataFrame([[1, 0, 0], [0.2, 0.8, 0], [0.1, 0, 0.9]], pure.index, pure.index) @ pure
    monkeypatch.setattr(organ_recipe, "published_means", lambda data, study: soiled)
    assert_allclose(organ_recipe.cleaned_means.__wrapped__(None, "simulated"), pure, atol=1e-6)


@pytest.mark.parametrize("name", ["heart", "mouse_liver"])
def test_the_recipe_rebuilds_the_bundled_basis(shared, name):
    bulk = simulated(name, 3)[0]
    rebuilt = QPDeconvolver(organ_recipe.build(shared, name)).fit_transform(bulk)
    assert_allclose(rebuilt, QPDeconvolver(name).fit_transform(bulk), atol=2e-3)


def test_a_kidney_is_not_said_to_lack_the_tubule_that_its_basis_has_by_segment(shared):
    kidney = shared.expression("tissues/gtex").loc[["Kidney - Cortex"]]
    for basis in ("kidney", learn_basis(*shared.labelled("library/human_kidney"))):
        assert QPDeconvolver(basis).fit(kidney).diagnose(kidney)["missing"].item() != "Kidney tubule"


def test_mouse_blood_under_the_human_basis_is_pointed_to_its_own(shared):
    with pytest.warns(UserWarning, match="mouse genes.*basis='mouse_blood'"):
        QPDeconvolver("blood").fit_transform(shared.expression("tissues/mouse_blood"))

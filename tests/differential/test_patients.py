"""The default test on real patients, against what is known of their cells."""

import numpy as np
import pytest

from skdeconv import CellTypeSpecificDE
from skdeconv._expression import current_symbols

WHITE = ["B", "CD4 T", "CD8 T", "NK", "Monocyte", "Neutrophil"]


@pytest.fixture(scope="module")
def covid(shared):
    bulk = shared.expression("patients/covid")
    bulk = bulk.set_axis(current_symbols(bulk.columns), axis=1)
    return bulk, shared.table("patients/covid/samples.tsv").group[bulk.index]


@pytest.fixture(scope="module")
def de(covid):
    return CellTypeSpecificDE(basis="blood", control="healthy").fit(*covid)


def places(de, gene):
    return set(de.results_.query("gene == @gene and fdr <= 0.1").cell_type)


@pytest.mark.parametrize(
    ("genes", "cell_type"),
    [("CD177 MMP9 HP ANKRD22", "Neutrophil"), ("MARCO ALDH1A1 TGFBI", "Monocyte"), ("LRRN3", "CD4 T")],
)
def test_known_responses_are_in_their_cells(de, genes, cell_type):
    assert all(places(de, gene) == {cell_type} for gene in genes.split())


def test_monocyte_genes_that_follow_severity_are_not_laid_on_neutrophils(de):
    sources = de.genes_.set_index("gene").cell_types
    for gene in "SIGLEC1", "ADAMTS2", "VSIG4", "C1QB":
        assert places(de, gene) <= {"Monocyte"} and sources[gene] not in ("", "Neutrophil")


def test_dividing_cells_are_not_taken_for_red_ones(de):
    for gene in "MKI67", "TOP2A", "ASPM", "DLGAP5", "KIF4A", "CCNB1", "STIL":
        assert not places(de, gene)


def test_the_loss_of_uncounted_cells_is_composition(de):
    verdicts = de.genes_.set_index("gene").verdict
    of_eosinophils_and_red_cells = [
        "ALOX15",
        "SIGLEC8",
        "PRSS33",
        "IL5RA",
        "MS4A2",
        "ALAS2",
        "SLC4A1",
        "FKBP8",
    ]
    assert set(verdicts[of_eosinophils_and_red_cells]) == {"composition"}


@pytest.mark.parametrize(
    ("basis", "reference", "cell"),
    [("blood", "hpca", "Platelets"), ("blood", "hpa_blood", "eosinophil"), (None, "hpca", "Platelets")],
)
def test_added_cells_make_hardly_a_call_in_the_white_cells_of_sequenced_blood(
    shared, covid, de, basis, reference, cell
):
    bulk, groups = covid
    added, rng = shared.expression(f"references/{reference}").loc[cell], np.random.default_rng(1)
    healthy = bulk.loc[groups == "healthy", bulk.columns.intersection(added.index)[::2]]
    is_case = rng.permutation(len(healthy)) % 2 == 1
    amounts = healthy.sum(axis=1) * np.where(is_case, 0.06, 0.02) * rng.lognormal(0, 0.3, len(healthy))
    mixed = healthy + np.outer(amounts, added[healthy.columns] / added[healthy.columns].sum())
    fractions = de.proportions_.loc[healthy.index, WHITE]
    found = CellTypeSpecificDE(basis=basis).fit(mixed, is_case, proportions=fractions)
    assert (found.genes_.bulk_fdr <= 0.1).sum() > 100
    assert found.results_.query("fdr <= 0.1").cell_type.isin(WHITE).sum() <= 3

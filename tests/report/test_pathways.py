"""Which of the over-represented sets the report shows."""

import pytest

from skdeconv import CellTypeSpecificDE
from skdeconv.datasets import make_cohort, make_profiles
from skdeconv.enrichment import over_representation
from skdeconv.report._pathways import SET_FDR, telling_sets

PROFILES = make_profiles(["Neutrophil", "Monocyte", "CD4 T", "B"], n_genes=3000)


@pytest.fixture(scope="module")
def de():
    cohort = make_cohort(PROFILES, changed=["Monocyte"], n_changed=300, fold_change=2)
    return CellTypeSpecificDE(basis=PROFILES).fit(
        cohort.expression, cohort.groups, proportions=cohort.fractions
    )


def shown(de, gene_sets):
    """The sets that pass the plain test among the monocytes' raised genes, and those that are kept."""
    tests = over_representation(de, gene_sets)
    tables = tests[tests.fdr <= SET_FDR], telling_sets(tests, de, gene_sets)
    return [set(table.query("cell_type == 'Monocyte' and direction == 'up'").gene_set) for table in tables]


def raised(de):
    return list(de.results_.query("cell_type == 'Monocyte' and fdr <= 0.1 and effect > 0").gene)


def test_a_set_of_all_that_a_type_expresses_is_no_finding(de):
    parts = de.profiles_["control"] * de.proportions_.mean()
    identity = parts.index[parts.Monocyte > 0.2 * parts.sum(axis=1)]
    response = raised(de)[:15]
    assert shown(de, {"identity": identity, "response": response}) == [{"identity", "response"}, {"response"}]


def test_a_set_that_only_repeats_a_sharper_one_is_left_out(de):
    genes, others = raised(de), list(PROFILES.index.difference(raised(de))[:10])
    gene_sets = {"first": genes[:12], "echo": genes[:10] + others, "second": genes[12:22] + others}
    assert shown(de, gene_sets) == [{"first", "echo", "second"}, {"first", "second"}]

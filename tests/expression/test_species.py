"""Mouse and rat genes match by any id, and human ones through orthologs."""

from importlib.resources import files

import build_rodent_ids
import numpy as np
import pandas as pd
import pytest

from skdeconv._expression import _ids, current_symbols, match_genes, ortholog_keys, species_of
from skdeconv.enrichment import check_gene_sets
from skdeconv.modules import ModuleScorer

TABLES = {
    species: pd.read_csv(
        files("skdeconv._expression") / f"data/{species}_genes.tsv.gz", sep="\t", dtype=str, na_filter=False
    )
    for species in ("human", "mouse", "rat")
}
P53 = {
    "human": ["TP53", "7157", "ENSG00000141510.18"],
    "mouse": ["Trp53", "22059", "ENSMUSG00000059552.13", "ENSMUSG00000059552|Trp53", "Trp53|22059"],
    "rat": ["24842", "ENSRNOG00000010756"],
}
NAMES_OF_P53 = [name for names in P53.values() for name in names]


def names(species, kind):
    """Every fifth gene that has all kinds of id."""
    table = TABLES[species].query("entrez != '' and ensembl != ''")[::5]
    if kind in ("upper", "lower"):
        return getattr(table["symbol"].str, kind)()
    return table[kind].str.split().str[0]


@pytest.mark.parametrize("name", NAMES_OF_P53)
def test_a_gene_and_its_orthologs_match_by_any_id(name):
    assert [match_genes([name], [other])[0] for other in NAMES_OF_P53] == [0] * len(NAMES_OF_P53)
    assert ortholog_keys([name]).tolist() == ["TP53"]


@pytest.mark.parametrize("kind", ["symbol", "upper", "lower", "entrez", "ensembl"])
@pytest.mark.parametrize("species", TABLES)
def test_a_table_tells_its_species_and_its_genes(species, kind):
    symbols, given = names(species, "symbol"), names(species, kind)
    assert species_of(given) == species
    assert match_genes(symbols, given).tolist() == list(range(len(symbols)))
    assert current_symbols(given).tolist() == symbols.tolist()


@pytest.mark.parametrize(
    "genes",
    [
        None,
        [],
        np.arange(20_000),
        np.arange(11_000, 23_000),
        [f"gene{n}" for n in range(100)],
        [f"ENSDARG{n:011}" for n in range(100)],
        ["Act5C", "Adh", "Antp", "Ubx", "Sxl", "Dl", "Kr", "Abd-B"],
    ],
    ids=["none", "empty", "columns", "numbers among mouse ids", "simulated", "zebrafish", "fly"],
)
def test_other_names_have_no_species(genes):
    assert species_of(genes) is None


def test_mouse_entrez_ids_match_among_as_many_that_the_table_lacks():
    ids = [*names("mouse", "entrez"), *range(102_630_000, 102_634_000)]
    symbols = names("mouse", "symbol")
    assert match_genes(symbols, ids).tolist() == list(range(len(symbols)))


@pytest.mark.parametrize(
    ("wanted", "available", "positions"),
    [
        (["LYZ", "INS", "CD8B", "FCGR3A"], ["Lyz1", "Lyz2", "Ins1", "Ins2", "Cd8b1", "Fcgr4"], [1, 3, 4, 5]),
        (["ZNF423", "MT-CO1", "TRAC", "MALAT1"], ["Zfp423", "mt-Co1", "Trac", "Malat1"], [0, 1, 2, 3]),
        (["CXCL8"], ["Cxcl1", "Cxcl2"], [-1]),
        (["Selenop", "Jchain"], ["Igj", "Sepp1"], [1, 0]),
        (["SELENOP", "JCHAIN"], ["Igj", "Sepp1"], [1, 0]),
        (["H2-Ea", "Trp53", "Cd8b1"], ["RT1-Da", "RT1-Ba", "RT1-Bb", "Tp53", "Cd8b"], [0, 3, 4]),
        (["LYZ2", "LY6G", "CD19"], ["Cd19", "Ly6g", "Lyz2", "Lyzl1"], [2, 1, 0]),
    ],
    ids=["closest", "renamed", "none", "former", "former, of human", "rat", "mouse names in capitals"],
)
def test_known_orthologs(wanted, available, positions):
    assert match_genes(wanted, available).tolist() == positions


def test_a_namesake_that_is_no_ortholog_does_not_match():
    mouse = TABLES["mouse"]
    capitals = mouse["symbol"].str.upper()
    namesakes = mouse["symbol"][capitals.isin(TABLES["human"]["symbol"]) & (capitals != mouse["human"])]
    namesakes = [name for name in namesakes if not name.isupper()]
    assert len(namesakes) > 20
    positions = match_genes([name.upper() for name in namesakes], namesakes)
    assert (positions != np.arange(len(namesakes))).all()


def test_human_gene_sets_and_modules_serve_mice():
    genes = {"set": ["TP53", "LYZ", "CD8B"]}
    mouse = pd.DataFrame([[1.0, 3.0, 7.0, 900.0]], columns=["Trp53", "Lyz2", "Cd8b1", "Alb"])
    check_gene_sets(genes, mouse.columns, min_size=3)
    assert ModuleScorer(genes).fit_transform(mouse).iloc[0, 0] == pytest.approx(2)


def test_human_genes_load_no_other_table():
    _ids._name_table.cache_clear()
    assert match_genes(["JCHAIN", "HLA-E"], ["IGJ", "CD2", "ENSG00000204592"]).tolist() == [0, 2]
    assert _ids._name_table.cache_info().currsize == 1


@pytest.mark.parametrize(
    ("folder", "species"),
    [("tissues/mouse_cns", "mouse"), ("mixtures/rat", "rat"), ("cohorts/kidney", "human")],
)
def test_real_tables_tell_their_species(shared, folder, species):
    assert species_of(shared.expression(folder).columns) == species


@pytest.mark.parametrize("species", ["mouse", "rat"])
def test_the_tool_rebuilds_the_table(shared, species):
    assert (
        build_rodent_ids.build(species, shared.path).to_numpy().tolist()
        == TABLES[species].to_numpy().tolist()
    )

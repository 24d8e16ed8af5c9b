from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdeconv._expression import _ids, current_symbols, match_genes

MS4A1 = "ENSG00000156738"
TABLE = pd.read_csv(Path(_ids.__file__).parent / "data/human_genes.tsv.gz", sep="\t", na_filter=False)
SYMBOLS, ENTREZ = TABLE["symbol"], TABLE.set_index("symbol")["entrez"]
RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "name",
    [
        "ms4a1",
        "LEU-16",
        931,
        931.0,
        MS4A1,
        f"{MS4A1}.17",
        f"{MS4A1}.17|MS4A1",
        f"MS4A1_{MS4A1}",
        f"gene:{MS4A1}",
        "MS4A1|931",
        "?|931",
        "MS4A1 (931)",
        "MS4A1 (2)",
    ],
)
@pytest.mark.parametrize("other", ["MS4A1", "931", MS4A1, "LEU-16"])
def test_every_kind_of_name_matches_every_other(name, other):
    assert match_genes([name], ["CD4", other]).tolist() == [1]
    assert match_genes([other], ["CD4", name]).tolist() == [1]


@pytest.mark.parametrize(
    ("wanted", "available", "positions"),
    [
        (["JCHAIN"], ["IGJ", "JCHAIN"], [1]),
        (["IGJ"], ["IGJ", "JCHAIN"], [0]),
        (["3512"], ["IGJ", "JCHAIN"], [1]),
        (["IGJ", "JCHAIN"], ["3512"], [-1, 0]),
        (["IGJ", "JCHAIN"], ["IGJ"], [0, -1]),
        (["Dl", "dl"], ["DL"], [-1, -1]),
        (["Cat"], ["CAT", "cat"], [-1]),
        (["ADGRE2", "ADGRE5", "SEPTIN6", "SEPTIN2"], ["CD97", "SEPT2"], [-1, 0, -1, 1]),
        (["CD4", "CD4"], ["920"], [0, 0]),
        (["FCGR3A", "FCGR3B"], ["CD16"], [-1, -1]),
        (["PTGS2", "MT-CO2"], ["COX2"], [-1, -1]),
        (["MT-CO2", "MT-ND4"], ["ENSG00000198712", "ND4"], [0, 1]),
        (["CD4", "CD19"], ["CD4|CD19"], [-1, -1]),
        (["CD99"], ["ENSG00000002586.20_PAR_Y", "ENSG00000002586.20"], [1]),
        (["CD99"], ["ENSG00000002586.20_PAR_Y|CD99"], [-1]),
        (["MS4A1"], [f"{MS4A1}.9", f"{MS4A1}.17"], [1]),
        (["HLA-DRA"], ["HLA.DRA"], [0]),
        (["H2-Aa", "Ly6g"], ["Ly6g|546644", "ENSMUSG00000036594|H2-Aa"], [1, 0]),
        (["?|1000000001"], ["?|1000000002"], [-1]),
        ([], ["CD4"], []),
    ],
)
def test_the_surest_name_wins_and_doubtful_ones_do_not_match(wanted, available, positions):
    assert match_genes(wanted, available).tolist() == positions


def test_synonyms_share_a_column_on_request():
    assert match_genes(["IGJ", "JCHAIN", "Jchain", "3512"], ["JCHAIN"], synonyms=True).tolist() == [0] * 4


NAMES = [
    "MS4A1",
    "Ms4a1",
    "LEU-16",
    "931",
    MS4A1,
    f"{MS4A1}.1",
    "IGJ",
    "JCHAIN",
    "JCHAIN|3512",
    "920",
    "x",
    "X",
]
LISTS = st.lists(st.sampled_from(NAMES), unique=True)


@settings(derandomize=True, deadline=None)
@given(LISTS, LISTS)
def test_matches_are_one_to_one_whatever_the_order(wanted, available):
    def pairs(wanted, available):
        positions = match_genes(wanted, available)
        return {name: available[at] for name, at in zip(wanted, positions, strict=True) if at >= 0}

    found = pairs(wanted, available)
    assert found == pairs(sorted(wanted), sorted(available, reverse=True))
    assert len(set(found.values())) == len(found)
    assert current_symbols(wanted).is_unique


@pytest.mark.parametrize(
    "numbers",
    [
        np.arange(1, 4),
        np.arange(1, 501),
        np.arange(1, 20_001),
        np.arange(1001, 9001),
        RNG.choice(10_000, 3000, replace=False),
        RNG.choice(np.arange(12, 45_016), 20_000, replace=False),
        np.arange(7_892_501, 7_925_000),
    ],
    ids=["3", "500", "20,000", "offset", "filtered", "Agilent features", "Affymetrix ST"],
)
def test_other_numbers_do_not_pass_for_entrez_ids(numbers):
    assert (match_genes(SYMBOLS[:15_000], numbers) < 0).all()
    assert (match_genes(numbers, SYMBOLS[:15_000]) < 0).all()
    assert current_symbols(numbers).tolist() == numbers.astype(str).tolist()


def test_numbered_columns_do_not_match_a_reference_in_entrez_ids():
    assert (match_genes(ENTREZ[:15_000:7], np.arange(1, 20_001)) < 0).all()


def test_entrez_ids_match_though_some_are_withdrawn():
    ids = [*ENTREZ[:20_000:4], *range(12_000, 12_600)]
    assert match_genes(ENTREZ.index[:20_000:4], ids).tolist() == list(range(5000))


def test_other_species_do_not_match_through_aliases():
    assert match_genes(["MCM5"], ["CDC46"]).tolist() == [0]
    yeast = "ACT1 CDC28 CDC2 SEC61 RAD6 SNF2 TOR1 PHO85 HSP90 CDC46 CDC47 CDC54 CDC21 SRB7 SPT16 SPT5 RPB1"
    yeast += " RPB2 RPB3 RPB5 SEC18 APG5 APG7 APG12 PRP8 PRP19 TOM20 TIM23 TOM40 RAD54 RAD30 RRP4 RRP6 SSU72"
    orfs = [f"YAL{number:03}C" for number in range(100)]
    assert match_genes(["MCM5"], yeast.split() + orfs).tolist() == [-1]


def test_small_letters_take_aliases_only_in_a_list_of_human_names():
    human = SYMBOLS[:40].str.lower().tolist()
    assert match_genes(["JCHAIN"], ["igj", *human]).tolist() == [0]
    assert match_genes(["JCHAIN"], ["igj", *human, *(f"zgc:{n}" for n in range(60))]).tolist() == [-1]


def test_current_symbols():
    names = ["IGJ", "GPR56", "ADGRG1", "C10orf54", "920", "x"]
    assert current_symbols(names).tolist() == ["JCHAIN", "GPR56", "ADGRG1", "VSIR", "CD4", "x"]
    assert current_symbols(["Cd19", "Igj"]).tolist() == ["Cd19", "Jchain"]


def test_exact_matches_do_not_load_the_table(monkeypatch):
    monkeypatch.setattr(_ids, "_name_table", None)
    assert match_genes(["CD4", "cd19"], ["CD19", "CD4", "IGJ"]).tolist() == [1, 0]


def test_an_old_array_finds_most_of_its_genes_in_a_new_table(shared):
    old, new = (shared.expression(name).columns for name in ("cohorts/kidney", "patients/covid"))
    assert (match_genes(old, new) >= 0).mean() > 0.85

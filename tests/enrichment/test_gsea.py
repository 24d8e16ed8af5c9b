import sys

import numpy as np
import pandas as pd
import pytest

from skdeconv.enrichment import preranked_gsea

pytest.importorskip("gseapy")

RNG = np.random.default_rng(0)
GENES = np.array([f"Gene;{i}" for i in range(300)])
RESULTS = pd.DataFrame(
    {"gene": GENES, "cell_type": "B", "effect": RNG.normal(size=300), "se": RNG.uniform(1, 3, 300)}
)
RESULTS.loc[:19, "effect"] += 3
SETS = {"raised": GENES[:20], **{f"random {i}": RNG.choice(GENES, 25, replace=False) for i in range(6)}}


def running_sum_peak(ranked, is_member):
    """The enrichment score of Subramanian et al. (2005)."""
    hits = np.abs(ranked) * is_member
    walk = np.cumsum(hits / hits.sum() - ~is_member / (~is_member).sum())
    return walk[np.abs(walk).argmax()]


def test_scores_and_p_values_follow_the_definition():
    table = preranked_gsea(RESULTS, SETS, n_permutations=5000).set_index("gene_set")
    ranking = (RESULTS.effect / RESULTS.se).set_axis(GENES).sort_values(ascending=False)
    rng = np.random.default_rng(1)
    null = np.array([running_sum_peak(ranking.to_numpy(), rng.permutation(300) < 25) for _ in range(5000)])
    for name, row in table.iterrows():
        assert row.es == pytest.approx(running_sum_peak(ranking.to_numpy(), ranking.index.isin(SETS[name])))
        assert row.direction == ("up" if row.es > 0 else "down")
        if name != "raised":
            alike = np.abs(null[null * row.es > 0])
            assert row.p_value == pytest.approx((alike >= abs(row.es)).mean(), abs=0.05)
            assert row.nes == pytest.approx(row.es / alike.mean(), rel=0.03)
    assert 0 < table.fdr["raised"] < 1e-4
    assert table.genes["raised"].startswith(ranking.index[ranking.index.isin(GENES[:20])][0])


def test_order_of_ties_and_sets_and_jobs_change_nothing(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    tied = RESULTS.assign(effect=RESULTS.effect.round(), se=1.0)
    other = preranked_gsea(tied.sample(frac=1, random_state=0), dict(reversed(SETS.items())), n_jobs=2)
    pd.testing.assert_frame_equal(other, preranked_gsea(tied, SETS), check_exact=True)
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_a_gene_family_gains_nothing_from_its_place_in_the_alphabet():
    genes = [f"G{i:03}" for i in range(300)]
    results = RESULTS.assign(gene=genes, effect=[1.0, -1.0] * 150, se=1.0)
    assert preranked_gsea(results, {"family": genes[:60:2] + genes[1:60:2]}).p_value[0] > 0.05


def test_a_set_of_unchanged_genes_scores_zero():
    results = RESULTS.assign(effect=RESULTS.effect.mask(RESULTS.index < 20, 0))
    row = preranked_gsea(results, SETS).set_index("gene_set").loc["raised"]
    assert (row.es, row.p_value) == (0, 1)


def test_a_gene_without_error_ranks_with_the_strongest():
    table = preranked_gsea(RESULTS.assign(se=RESULTS.se.mask(RESULTS.index == 0, 0)), SETS)
    assert table.gene_set[0] == "raised"
    assert np.isfinite(table.nes).all()


def test_many_sets_and_types_each_get_one_row():
    sets = {f"set {i}": GENES[i : i + 15] for i in range(130)}
    flipped = RESULTS.assign(cell_type="NK", effect=-RESULTS.effect)
    table = preranked_gsea(pd.concat([RESULTS, flipped]), sets, n_permutations=100)
    scores = table.pivot(index="gene_set", columns="cell_type", values="es")
    assert scores.shape == (130, 2)
    np.testing.assert_allclose(scores.B, -scores.NK)


def test_only_types_with_a_called_gene_are_ranked():
    results = pd.concat([RESULTS.assign(fdr=[0.05] + [1] * 299), RESULTS.assign(cell_type="NK", fdr=0.6)])
    assert set(preranked_gsea(results, SETS).cell_type) == {"B"}
    assert set(preranked_gsea(results, SETS, fdr=1).cell_type) == {"B", "NK"}
    with pytest.warns(UserWarning, match="no cell type was ranked"):
        assert preranked_gsea(results, SETS, fdr=0.01).empty


def test_without_gseapy_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "gseapy", None)
    with pytest.raises(ImportError, match="pip install gseapy"):
        preranked_gsea(RESULTS, SETS)


def test_too_few_permutations_are_refused():
    with pytest.raises(ValueError, match="n_permutations"):
        preranked_gsea(RESULTS, SETS, n_permutations=0)

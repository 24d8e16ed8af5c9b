import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from skdeconv._expression import _storage
from skdeconv.modules import ModuleScorer

GENES = [f"GENE{i}" for i in range(30)]
MODULES = {"first": GENES[:6], "second": GENES[4:20], "pair": GENES[-2:]}


def counts(seed=0, n_samples=20):
    rng = np.random.default_rng(seed)
    values = rng.geometric(0.01, (n_samples, 30)) * (rng.random((n_samples, 30)) < 0.7)
    return pd.DataFrame(values.astype(float), [f"s{i}" for i in range(n_samples)], GENES)


def mean_logs(X, modules=MODULES):
    return pd.DataFrame({name: np.log2(X.filter(genes) + 1).mean(axis=1) for name, genes in modules.items()})


def coherence(X, modules=MODULES):
    logs = np.log2(X + 1)
    by_module = [
        np.mean([logs[gene].corr(logs[genes].drop(columns=gene).mean(axis=1)) for gene in genes])
        for genes in modules.values()
    ]
    return np.mean(by_module)


def assert_same(ours, expected):
    assert [list(axis) for axis in ours.axes] == [list(axis) for axis in expected.axes]
    np.testing.assert_allclose(ours, expected, rtol=1e-10)


def test_every_container_gives_mean_logs_and_coherence(contain, monkeypatch):
    monkeypatch.setattr(_storage, "BLOCK_VALUES", 200)
    X = counts()
    X.iloc[3, 5] = np.nan
    scorer, held = ModuleScorer(MODULES), contain(X)
    assert_same(scorer.fit_transform(held), mean_logs(X))
    assert_same(scorer.transform(held), mean_logs(X))
    assert scorer.score(held) == pytest.approx(coherence(X))


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_geometric_is_the_geometric_mean_of_the_logs(convert):
    X = counts().to_numpy(copy=True)
    X[:, 1:4] += 1
    X[2, 1] = np.nan
    with pytest.warns(UserWarning, match="'zeros' score 0"):
        scorer = ModuleScorer({"zeros": [0, 1, 2], "none": [1, 2, 3]}, method="geometric", min_genes=2)
        scores = scorer.fit_transform(convert(X))
    expected = [stats.gmean(np.log2(X[:, i : i + 3] + 1), axis=1, nan_policy="omit") for i in (0, 1)]
    assert isinstance(scores, np.ndarray)
    np.testing.assert_allclose(scores.T, expected)


@given(st.integers(0, 1000), st.permutations(GENES), st.booleans())
def test_a_score_depends_only_on_its_own_sample_and_genes(seed, order, as_sparse):
    X = counts(seed)
    other = X[order].iloc[:3].rename(columns=str.lower).assign(extra=7.0)
    if as_sparse:
        other = other.astype(pd.SparseDtype(float, 0.0))
    assert_same(ModuleScorer(MODULES).fit(X).transform(other), mean_logs(X)[:3])


def test_sparse_input_is_never_densified():
    size = 200_000  # 320 GB if dense
    X = sparse.csr_array((np.full(size, 15.0), (np.arange(size), np.arange(size))))
    scores = ModuleScorer({"all": range(size), "half": range(size // 2)}).fit(X).transform(X[[0, size - 1]])
    top = np.log2(1e6 + 1)
    np.testing.assert_allclose(scores / top, np.array([[1, 2], [1, 0]]) / size)
    np.testing.assert_allclose(ModuleScorer({"a": range(4)}).fit_transform(X)[:5, 0], [top / 4] * 4 + [0])


def test_a_sparse_value_stored_in_parts_is_added_before_the_log():
    X = sparse.csr_array(([3.0, 4.0, 1.0], [1, 1, 0], [0, 3]), (1, 2))
    assert ModuleScorer({"a": [0, 1]}).fit_transform(X).item() == 2
    assert X.nnz == 3


def test_modules_come_from_tables_files_and_folders(tmp_path):
    table = pd.DataFrame(
        [(m, g) for m, genes in MODULES.items() for g in genes], columns=["source", "target"]
    )
    table.to_csv(tmp_path / "table.csv", index=False)
    lines = ["\t".join([name, "na", *genes]) for name, genes in MODULES.items()]
    (tmp_path / "modules.gmt").write_text("\n".join(lines))
    (tmp_path / "folder").mkdir()
    for name, genes in MODULES.items():
        (tmp_path / "folder" / f"{name}.csv").write_text("\n".join(genes))
    X, weighted = counts(), pd.concat([table.assign(weight=0.5), table[:1].assign(target="GENE25", weight=0)])
    for source in [
        table,
        weighted,
        tmp_path / "table.csv",
        str(tmp_path / "modules.gmt"),
        tmp_path / "folder",
    ]:
        assert_same(ModuleScorer(source).fit_transform(X)[list(MODULES)], mean_logs(X))


def test_spellings_of_a_gene_count_once_and_match_in_every_module():
    X = counts()
    scorer = ModuleScorer({"a": ["GENE1", "gene1", " GENE2", None], "b": ["Gene1", "gene2"]})
    assert_same(scorer.fit_transform(X), mean_logs(X, dict.fromkeys("ab", GENES[1:3])))
    assert scorer.coverage_.n_genes.tolist() == [2, 2]
    assert scorer.modules_["b"] == ["GENE1", "GENE2"]


def test_entrez_ids_are_names_and_not_positions():
    X = pd.DataFrame([[1, 3, 255]], columns=[2, 931, 1])
    assert ModuleScorer({"a": [1, "931"]}).fit_transform(X).a.item() == 5


def test_modules_with_too_few_genes_are_reported_and_left_out():
    absent = [f"absent{i}" for i in range(20)]
    modules = {
        "ok": GENES[:3] + absent[:9],
        "two": GENES[:2] + absent[:1],
        "thin": GENES[:4] + absent,
        "no": [],
    }
    with pytest.warns(UserWarning, match="two: 2 of 3 genes, needs 3"):
        scorer = ModuleScorer(modules).fit(counts())
    assert scorer.coverage_.to_dict("list") == {
        "n_genes": [12, 3, 24, 0],
        "n_found": [3, 2, 4, 0],
        "n_needed": [3, 3, 5, 1],
        "scored": [True, False, False, False],
    }
    assert list(scorer.transform(counts())) == list(scorer.get_feature_names_out()) == ["ok"]
    with pytest.warns(UserWarning, match="no: 0 of 0"):
        assert list(scorer.set_params(min_genes=2).fit_transform(counts())) == ["ok", "two", "thin"]


def test_a_gene_that_is_never_measured_is_not_found():
    X = counts().assign(GENE0=np.nan)
    X.iloc[0, 1] = np.nan
    assert ModuleScorer(MODULES).fit(X).modules_["first"] == GENES[1:6]


def test_genes_lost_after_fit_are_skipped_until_too_few_remain():
    scorer, X = ModuleScorer(MODULES).fit(counts()), counts(1).drop(columns=["GENE0", "GENE29"])
    with pytest.warns(UserWarning, match="'pair' score NaN"):
        assert_same(scorer.transform(X), mean_logs(X).assign(pair=np.nan))


def test_coherence_counts_a_constant_gene_as_zero_and_skips_single_genes():
    X = counts().assign(GENE1=lambda X: X.GENE0, GENE2=5.0)
    assert ModuleScorer({"a": GENES[:3], "single": GENES[9:10]}).fit(X).score(X) == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="two measured genes"):
        ModuleScorer({"single": GENES[:1]}).fit(X).score(X)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"modules": {}}, ValueError, "empty"),
        ({"modules": {"a": []}}, ValueError, "empty"),
        ({"modules": GENES}, TypeError, "dict from name to genes"),
        ({"modules": {"a": "GENE1"}}, TypeError, "must be a list"),
        ({"modules": {"a": {"GENE1": -1}}}, TypeError, "must be a list"),
        ({"modules": {1: GENES, "1": GENES}}, ValueError, "name of its own"),
        ({"modules": "missing.gmt"}, FileNotFoundError, "missing.gmt"),
        ({"modules": pd.DataFrame({"set": ["a"], "gene": ["GENE1"]})}, ValueError, "'source'"),
        ({"modules": pd.DataFrame({"source": ["a", None], "target": GENES[:2]})}, ValueError, "name"),
        ({"modules": pd.DataFrame({"source": "a", "target": GENES, "weight": -1})}, ValueError, "negative"),
        ({"modules": {"a": ["1007_s_at"]}}, ValueError, "1007_s_at.*GENE0"),
        ({"min_genes": 17}, ValueError, "lower min_genes"),
        ({"min_genes": 0}, ValueError, "min_genes"),
        ({"method": "median"}, ValueError, "geometric"),
    ],
)
def test_bad_options_are_refused(options, error, cause):
    with pytest.raises(error, match=cause):
        ModuleScorer(MODULES).set_params(**options).fit(counts())


def test_bad_expression_is_refused():
    X, scorer = counts(), ModuleScorer(MODULES)
    with pytest.raises(ValueError, match="Transpose"):
        scorer.fit(X.T)
    with pytest.raises(ValueError, match="only numbered"):
        scorer.fit(X.to_numpy())
    with pytest.raises(ValueError, match="looks logged"):
        scorer.fit(ad.AnnData(np.log2(X + 1)))
    with pytest.raises(ValueError, match="none of the modules' genes"):
        scorer.fit(X).transform(X[GENES[21:25]])
    assert scorer.set_params(check_scale=False).fit_transform(np.log2(X + 1)).shape == (20, 3)


@pytest.mark.parametrize(
    "columns",
    [["JCHAIN", "MS4A1"], ["IGJ", "MS4A1|931"], [3512, 931], ["ENSG00000132465.12", "ENSG00000156738"]],
)
def test_modules_and_data_may_use_any_human_ids(columns):
    X = pd.DataFrame([[255, 3], [0, 15]], columns=columns)
    modules = {"symbols": ["JCHAIN", "MS4A1"], "former": ["IGJ", "MS4A1"], "Entrez": [3512, 931]}
    np.testing.assert_allclose(ModuleScorer(modules).fit_transform(X), [[5] * 3, [2] * 3])


def test_aliases_can_be_turned_off():
    X = pd.DataFrame([[255, 3]], columns=["IGJ", "MS4A1"])
    scorer = ModuleScorer({"B": ["JCHAIN", "MS4A1"]}, min_genes=1, aliases=False)
    assert scorer.fit(X).modules_ == {"B": ["MS4A1"]}


def survey(n_genes):
    """Raw counts of the modules' genes among many others."""
    others = np.random.default_rng(0).geometric(0.01, (20, n_genes - 30))
    return counts().join(pd.DataFrame(others, counts().index, dtype=float).add_prefix("OTHER"))


def per_million(X):
    return X.div(X.sum(axis=1) / 1e6, axis=0)


def test_every_container_is_scaled_to_a_million(contain, monkeypatch):
    monkeypatch.setattr(_storage, "BLOCK_VALUES", 2000)
    X = survey(150)
    X.iloc[3, [5, 99]] = np.nan
    scorer, held = ModuleScorer(MODULES), contain(X)
    assert_same(scorer.fit_transform(held), mean_logs(per_million(X)))
    assert scorer.score(held) == pytest.approx(coherence(per_million(X)))


@given(st.floats(1, 100), st.integers(0, 19))
def test_neither_depth_nor_other_samples_move_a_score(depth, row):
    X = survey(1000) * 0.37  # estimated counts are not whole
    scorer = ModuleScorer(MODULES).fit(X)
    assert_same(scorer.transform(depth * X[row : row + 1]), scorer.transform(X)[row : row + 1])


def test_the_users_own_scale_is_kept_on_request_for_a_panel_and_for_the_published_score():
    X, panel = survey(1000) + 1, survey(500) + 0.5
    assert_same(ModuleScorer(MODULES, normalize=False).fit_transform(X), mean_logs(X))
    assert_same(ModuleScorer(MODULES).fit_transform(panel), mean_logs(panel))
    assert_same(ModuleScorer(MODULES, normalize=True).fit_transform(panel), mean_logs(per_million(panel)))
    published = ModuleScorer(MODULES, method="geometric").fit_transform(X)
    np.testing.assert_allclose(published["first"], stats.gmean(np.log2(X[MODULES["first"]] + 1), axis=1))


def test_a_few_genes_are_not_scaled_by_their_own_total_after_a_fit_on_all():
    with pytest.raises(ValueError, match=r"30 genes are too few.*normalize=False"):
        ModuleScorer(MODULES).fit(survey(1000)).transform(counts())


@pytest.mark.parametrize("as_sparse", [False, True])
def test_rescaled_logs_and_one_logged_sample_among_many_are_refused(shared, as_sparse):
    def score(X):
        adata = ad.AnnData(X)
        adata.X = sparse.csr_matrix(adata.X) if as_sparse else adata.X
        return ModuleScorer("blood").fit_transform(adata)

    X = shared.expression("patients/covid").astype(float)
    assert score(X).notna().all(axis=None)
    with pytest.raises(ValueError, match="looks logged"):
        score(per_million(np.log2(X + 1)))
    X.iloc[1] = np.log2(X.iloc[1] + 1)
    with pytest.raises(ValueError, match=f"'{X.index[1]}' looks logged"):
        score(X)

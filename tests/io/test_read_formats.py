"""GCT, series matrices, counting tools' output, h5ad and zarr."""

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skdeconv._expression import Expression
from skdeconv.io import _expression, read_anndata, read_cls, read_expression, read_gene_sets, read_samples

VALUES = {"ACTB": {"s1": 1.5, "s2": 2.0}, "LYZ": {"s1": 3.0, "s2": 0.0}}
GCT = "#1.2\n2\t2\nNAME\tDescription\ts1\ts2\nACTB\t60\t1.5\t2\nLYZ\t4069\t3\t0\n"
GCT_13 = (
    "#1.3\n2\t2\t2\t2\nid\tdesc\tscore\ts1\ts2\ngroup\tna\tna\tcase\tcontrol\nage\tna\tna\t41\t38\n"
    "ACTB\tactin\t7\t1.5\t2\nLYZ\tlysozyme\t8\t3\t0\n"
)
SERIES = (
    '!Series_title\t"A study, with a stray " in it"\n\n'
    '!Sample_title\t"first"\t"second"\n'
    '!Sample_geo_accession\t"s1"\t"s2"\n'
    '!Sample_characteristics_ch1\t"age: 41"\t"group: control"\n'
    '!Sample_characteristics_ch1\t"group: case"\t""\n'
    '!series_matrix_table_begin\n"ID_REF"\t"s1"\t"s2"\n"ACTB"\t1.5\t2\n"LYZ"\t3\t0\n!series_matrix_table_end\n'
)
FEATURE_COUNTS = (
    '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"\n'
    "Geneid\tChr\tStart\tEnd\tStrand\tLength\ts1\ts2\n"
    "ACTB\t7;7\t100;300\t200;400\t-;-\t202\t1.5\t2\nLYZ\t12\t500\t900\t+\t401\t3\t0\n"
)


def through_excel(text, sep=","):
    rows = [line.replace('"', "").replace(",", "").split("\t") for line in text.splitlines()]
    return "\r\n".join(sep.join(row + [""] * (max(map(len, rows)) - len(row))) for row in rows)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", [GCT, GCT_13, SERIES, FEATURE_COUNTS], ids=["1.2", "1.3", "GEO", "counts"])
@pytest.mark.parametrize("resave", [str, through_excel, lambda text: through_excel(text, "\t")])
def test_format_is_told_by_its_content(save, text, resave):
    assert read_expression(save(resave(text))).to_dict() == VALUES


@pytest.mark.parametrize("text", [GCT_13, SERIES], ids=["GCT", "GEO"])
def test_annotations_come_with_the_values(save, text):
    path = save(text)
    for obs in (read_samples(path), read_anndata(path).obs):
        assert obs["group"].to_dict() == {"s1": "case", "s2": "control"}
        assert obs.loc["s1", "age"] == 41


def test_symbols_in_a_description_are_preferred_to_ensembl_ids(save):
    text = GCT.replace("ACTB\t60", "ENSG00000075624.13\tACTB").replace("LYZ\t4069", "ENSG00000090382.6\tLYZ")
    assert read_expression(save(text)).to_dict() == VALUES


def test_series_without_values_still_annotates_a_supplementary_table(save):
    path = save(SERIES.replace('"ACTB"\t1.5\t2\n"LYZ"\t3\t0\n', ""))
    with pytest.raises(ValueError, match="supplementary"):
        read_expression(path)
    assert read_samples(path, samples=["second", "first"])["group"].to_dict() == {
        "first": "case",
        "second": "control",
    }


def test_htseq_file_is_one_sample_named_after_it(save):
    path = save("ACTB\t5\nLYZ\t0\n__no_feature\t90\n", "donor1.counts.txt")
    assert read_expression(path).to_dict("index") == {"donor1": {"ACTB": 5, "LYZ": 0}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GCT.rsplit("LYZ")[0], "declares 2 rows and 2 samples but has 1 and 2"),
        (GCT.replace("2\t2\n", "", 1), "second line of a GCT"),
        (GCT.replace("s2", "s1"), "More than one sample"),
        (SERIES[:-30], "truncated"),
        (SERIES.replace("!Sample_geo", "!Other_geo"), "!Sample_ lines are missing"),
    ],
)
def test_damaged_file_is_refused(save, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_expression(save(text))


@pytest.fixture(params=["h5ad", "zarr"])
def store(request, tmp_path):
    def write(adata):
        getattr(adata, f"write_{request.param}")(path := tmp_path / f"data.{request.param}")
        return path

    return write


def annotated(values, **parts):
    frame = pd.DataFrame(VALUES)
    return ad.AnnData(values(frame.to_numpy()), frame[[]].assign(group=["a", "b"]), frame.T[[]], **parts)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_store_stays_on_disk_and_its_log_is_undone_once(store, kind):
    path = store(annotated(lambda values: kind(np.log1p(values)), uns={"log1p": {"base": None}}))
    adata = read_anndata(path)
    assert not isinstance(adata.X, np.ndarray)
    assert not sparse.issparse(adata.X)
    assert adata.obs["group"].tolist() == read_samples(path)["group"].tolist() == ["a", "b"]
    for values in (Expression(adata).dense(), read_expression(path), read_expression(path, log_base=np.e)):
        np.testing.assert_allclose(values, pd.DataFrame(VALUES))
    with pytest.raises(ValueError, match="declares a log"):
        read_expression(path, log_base=2)


def test_scaled_store_is_read_as_it_is_and_other_matrices_only_on_request(store):
    adata = annotated(lambda values: values - 2, layers={"counts": pd.DataFrame(VALUES).to_numpy()})
    adata.raw = annotated(lambda values: values * 2)
    path = store(adata)
    assert read_expression(path).loc["s2", "LYZ"] == -2
    assert read_expression(path, layer="counts").to_dict() == VALUES
    assert read_expression(path, layer="raw").loc["s1", "LYZ"] == 6
    with pytest.raises(ValueError, match=r"no 'tpm', only 'X', 'counts', 'raw'"):
        read_expression(path, layer="tpm")
    with pytest.raises(ValueError, match="do not apply"):
        read_expression(path, columns=["s1"])


def test_store_without_x_names_its_layers(store):
    adata = annotated(np.asarray)
    with pytest.raises(ValueError, match=r"no 'X', only 'counts'"):
        read_expression(store(ad.AnnData(obs=adata.obs, var=adata.var, layers={"counts": adata.X})))


def test_symbols_in_var_name_the_genes(store):
    adata = annotated(np.asarray)
    adata.var = pd.DataFrame({"feature_name": ["ACTB", "LYZ"]}, index=["ENSG00000075624", "ENSG00000090382"])
    path = store(adata)
    assert read_expression(path).to_dict() == VALUES
    assert list(read_expression(path, gene_column="index")) == list(adata.var_names)


def test_store_too_large_for_a_frame_can_still_be_opened(store, monkeypatch):
    monkeypatch.setattr(_expression, "MAX_VALUES", 3)
    path = store(annotated(sparse.csr_matrix))
    with pytest.raises(ValueError, match=r"past the limit.*read_anndata"):
        read_expression(path)
    assert read_anndata(path).shape == (2, 2)


def test_other_or_damaged_hdf5_is_refused(tmp_path):
    with h5py.File(path := tmp_path / "matrix.h5", "w") as file:
        file["matrix"] = np.ones(1000)
    with pytest.raises(ValueError, match="not AnnData"):
        read_expression(path)
    (cut := tmp_path / "cut.h5ad").write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ValueError, match="truncated"):
        read_expression(cut)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Leukemia_hgu95av2.gct", {"skiprows": 2, "usecols": lambda name: name != "Description"}),
        ("GSE117751_series_matrix.txt", {"comment": "!"}),
        ("GSE27174_series_matrix.txt.gz", {"comment": "!"}),
        ("GSE60424_GEOSubmit_FC1to11_normalized_counts.txt.gz", {}),
    ],
)
def test_real_files_agree_with_pandas(shared, name, options):
    expected = pd.read_csv(shared.path / "formats" / name, sep="\t", index_col=0, **options).T
    frame = read_expression(shared.path / "formats" / name)
    assert (list(frame.index), list(frame)) == (list(expected.index), list(map(str, expected)))
    np.testing.assert_array_equal(frame, expected)


def test_real_annotations_and_gene_sets(shared):
    formats = shared.path / "formats"
    assert set(read_samples(formats / "GSE117751_series_matrix.txt")["diagnosis"].value_counts()) == {14}
    assert read_cls(formats / "Leukemia.cls").tolist() == ["ALL"] * 24 + ["AML"] * 24
    lines = [line.split("\t") for line in (formats / "h.all.v7.0.symbols.gmt").read_text().splitlines()]
    assert read_gene_sets(formats / "h.all.v7.0.symbols.gmt") == {cells[0]: cells[2:] for cells in lines}


@pytest.mark.parametrize("end", ["\r", "\n", "\r\n\r\n"])
def test_line_breaks_in_a_series_text_are_spaces(save, end):
    path = save(SERIES.replace('"first"', f'"first{end}one"').replace("with a", f"with{end}a"))
    assert read_expression(path).to_dict() == VALUES
    assert read_samples(path)["title"].tolist() == ["first one", "second"]


def test_the_genes_at_hand_choose_between_ids_and_symbols(store):
    adata, ids = annotated(np.asarray), ["ENSG00000075624", "ENSG00000090382"]
    adata.var = pd.DataFrame({"feature_name": ["ACTB", "LYZ"]}, index=ids)
    path = store(adata)
    assert list(read_expression(path, genes=[f"{ids[0]}.5"])) == ids
    assert (
        list(read_expression(path, genes=["LYZ"]))
        == list(read_expression(path, genes=["60"]))
        == list(VALUES)
    )


def test_bare_tables_of_seuratdisk_are_read(tmp_path):
    adata = annotated(sparse.csr_matrix)
    adata.raw = adata.copy()
    adata.write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad", "r+") as file:
        del file["raw/var"], file["obs"]
        file["raw/var/_index"], file["obs/_index"] = [b"ACTB", b"LYZ"], [b"s1", b"s2"]
        file["obs/type"], file["obs/__categories/type"] = [1, 0], [b"B", b"T"]
    assert read_expression(tmp_path / "a.h5ad", layer="raw").to_dict() == VALUES
    assert read_samples(tmp_path / "a.h5ad")["type"].to_dict() == {"s1": "T", "s2": "B"}


def test_the_note_of_a_log_is_applied_only_to_the_matrices_that_it_describes(store):
    rng = np.random.default_rng(0)
    counts, other = rng.lognormal(3, 2, (2, 6, 300))
    counts = counts.round()
    layers = {
        "counts": counts,
        "copy": np.log1p(other),
        "log2": np.log2(other + 1),
        "whole": np.log2(counts + 1),
    }
    path = store(ad.AnnData(np.log1p(other), layers=layers, uns={"log1p": {"base": None}}))
    for layer, linear in {"counts": counts, "copy": other, "whole": counts}.items():
        np.testing.assert_allclose(Expression(read_anndata(path, layer=layer)).dense(), linear)
    with pytest.raises(ValueError, match="looks logged"):
        Expression(read_anndata(path, layer="log2"))
    np.testing.assert_allclose(read_expression(path, layer="log2", log_base=2, log_offset=1), other)


def test_counts_in_x_leave_the_note_to_a_layer(store):
    values = np.random.default_rng(0).lognormal(3, 2, (6, 300))
    path = store(ad.AnnData(values.round(), layers={"log": np.log1p(values)}, uns={"log1p": {"base": None}}))
    np.testing.assert_allclose(read_expression(path), values.round())
    np.testing.assert_allclose(read_expression(path, layer="log"), values)

"""Only samples are read as samples, and the rows of one gene become one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skdeconv.exceptions import DataWarning, FileFormatError
from skdeconv.io import read_anndata, read_expression, read_signature
from skdeconv.io._columns import only_samples
from skdeconv.io._table import Table

rng = np.random.default_rng(0)
SAMPLES = ["ctl_1", "ctl_2", "ctl_3", "SD_1", "FC_2", "FDR_3"]
COUNTS = pd.DataFrame(
    rng.poisson(rng.lognormal(3, 3, (600, 1)) * rng.gamma(5, 0.2, (600, 6))), columns=SAMPLES
)
COUNTS = COUNTS.rename("ZNF{}".format).rename_axis("gene")
TPM = COUNTS / COUNTS.sum() * 1e6


def assert_read(path, expected=COUNTS, **options):
    found = read_expression(path, **options)
    assert (list(found.index), list(found)) == (list(expected), list(expected.index))
    np.testing.assert_allclose(found, expected.T)


@pytest.mark.parametrize(
    "names",
    [
        "logFC,logCPM,F,PValue,FDR",
        "logFC,unshrunk.logFC,logCPM,LR,PValue,FDR",
        "logFC,AveExpr,t,P.Value,adj.P.Val,B",
        "baseMean,baseMeanA,baseMeanB,foldChange,log2FoldChange,lfcSE,stat,pval,padj",
        "value_1,value_2,log2(fold_change),test_stat,p_value,q_value",
        "KO_vs_WT.log2FC,KO_vs_WT.FDR,KO_vs_WT.t",
        "FC (treated),p-value (treated),FDR step up",
        "mean_ctl,Mean (case),case.avg,ctl SD,SEM_case,ctlMedian",
        "SEM,Std. Dev.,Standard error,IQR",
    ],
)
def test_statistics_are_known_by_their_names(save, names):
    extra = pd.DataFrame({name: rng.gamma(1, 2, 600) for name in names.split(",")}, COUNTS.index)
    with pytest.warns(DataWarning, match="taken for annotations"):
        assert_read(save(extra.join(COUNTS).to_csv()))


@pytest.mark.parametrize(
    "values",
    [
        COUNTS.iloc[:, 3:].mean(axis=1).round(2),
        COUNTS.iloc[:, :3].sum(axis=1),
        COUNTS.iloc[:, :2].mean(axis=1),
        COUNTS.iloc[:, ::2].median(axis=1),
        COUNTS.iloc[:, 2:].median(axis=1),
        rng.uniform(size=600),
        rng.normal(size=600),
        rng.f(1, 8, size=600),
    ],
    ids=["mean", "sum", "mean of two", "median of three", "median of four", "p-value", "fold change", "F"],
)
@pytest.mark.parametrize("transpose", [False, True])
def test_statistics_under_other_names_are_known_by_their_values(save, values, transpose):
    table = COUNTS.assign(ctl=values)
    with pytest.warns(DataWarning, match="'ctl' were left out"):
        assert_read(save((table.T if transpose else table).to_csv()))


@pytest.mark.parametrize("group", [SAMPLES, SAMPLES[:3], SAMPLES[3:]])
@pytest.mark.parametrize("spread", ["std", "sem", "var", lambda row: 100 * row.std() / max(row.mean(), 1e-9)])
def test_spreads_under_other_names_are_known_by_their_values(save, group, spread):
    with pytest.warns(DataWarning, match="'noise' were left out"):
        assert_read(save(COUNTS.assign(noise=COUNTS[group].agg(spread, axis=1).round(2)).to_csv()))


@pytest.mark.parametrize("group", [SAMPLES, SAMPLES[:3], SAMPLES[2:]])
@pytest.mark.parametrize("levels", [[0.25], [0.75], [0.25, 0.5, 0.75], [0, 0.25, 0.5, 0.75, 1]])
def test_quartiles_are_known_by_their_values(save, group, levels):
    added = COUNTS[group].quantile(levels, axis=1).rename("{:.0%}".format).T
    with pytest.warns(DataWarning, match=f"'{added.columns[-1]}' were left out"):
        assert_read(save(COUNTS.join(added).to_csv()))


@pytest.mark.filterwarnings("error")
def test_a_nearly_empty_cell_is_no_quartile_of_others(shared):
    cells = shared.expression("spots/seqfish_cortex_cells")[:100]
    assert only_samples(cells, Table(Path("cells.tsv"), "\t", [], [])) is cells


def test_the_mean_of_all_samples_does_not_hide_those_of_the_groups(save):
    means = {
        "A": COUNTS.iloc[:, :3].mean(axis=1),
        "B": COUNTS.iloc[:, 3:].mean(axis=1),
        "All": COUNTS.mean(axis=1),
    }
    with pytest.warns(DataWarning, match="'A', 'B', 'All' were left out"):
        assert_read(save(COUNTS.assign(**means).to_csv()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "table",
    [
        COUNTS.set_axis(list("ABCDEF"), axis=1),
        COUNTS.set_axis(["P1_norm", "P1_tum", "P2_norm", "P2_tum", "RAW 1", "RAW 2"], axis=1),
        COUNTS.add_suffix("_count"),
        COUNTS.add_suffix(".AVG_Signal"),
        COUNTS.assign(mix=COUNTS.iloc[:, :2].mean(axis=1)),
        np.log2(TPM + 0.01),
        COUNTS.assign(twin=COUNTS["ctl_1"]),
        COUNTS.assign(x2=2 * COUNTS["ctl_1"], x5=5 * COUNTS["ctl_1"]),
        COUNTS.assign(mislabelled=rng.permutation(COUNTS["ctl_1"])),
        COUNTS.assign(failed=rng.poisson(0.2, 600)),
    ],
)
def test_samples_that_resemble_statistics_stay(save, table):
    assert_read(save(table.to_csv()), table)


def test_real_samples_stay_and_their_medians_and_statistics_go(shared):
    table = Table(Path("real.tsv"), "\t", [], [])
    for folder in shared.table("index.tsv").index:
        if folder.endswith(".h5ad"):
            continue
        values = shared.expression(folder).iloc[:, ::5].reset_index(drop=True).rename(index="s{}".format)
        assert only_samples(values, table) is values, folder
        if folder.startswith(("patients", "cohorts")):
            first, second = values[::2], values[1::2]
            gap = (np.log2(first + 1).mean() - np.log2(second + 1).mean()) ** 2
            added = pd.DataFrame({"A": first.median(), "B": second.median(), "score": gap}).T
            with pytest.warns(DataWarning, match="'A', 'B', 'score' were left out"):
                assert only_samples(pd.concat([values, added]), table).equals(values), folder


def test_a_signature_may_be_all_means(save):
    assert read_signature(save(TPM.add_prefix("mean ").to_csv())).shape == TPM.shape


@pytest.mark.parametrize(
    ("counts", "other"), [("{}_count", "{}_fpkm"), ("{}", "{} (TPM)"), ("RawCounts.{}", "TPM.{}")]
)
def test_one_of_two_units_is_read(save, counts, other):
    path = save(COUNTS.rename(columns=counts.format).join(TPM.rename(columns=other.format)).to_csv())
    with pytest.warns(DataWarning, match="another unit"):
        assert_read(path, TPM)
    assert_read(path, COUNTS.rename(columns=counts.format), columns=list(map(counts.format, SAMPLES)))


def test_measures_beside_a_bare_unit_are_one_sample(save):
    measures = pd.DataFrame(
        {"eeln": rng.uniform(200, 5000, 600), "tpm": TPM["ctl_1"], "ecount": COUNTS["ctl_1"]}
    )
    with pytest.warns(DataWarning, match="'eeln', 'ecount' were left out"):
        assert_read(save(measures.to_csv(), "ctl_1.quant"), TPM[["ctl_1"]])


@pytest.mark.parametrize(
    ("measures", "expected"),
    [
        (["raw_count", "scaled_estimate", "transcript_id"], COUNTS),
        (["raw_counts", "median_length_normalized", "RPKM"], TPM),
    ],
)
def test_firehose_has_three_columns_for_each_sample(save, measures, expected):
    barcodes = {name: f"TCGA-AA-000{i}-01A" for i, name in enumerate(SAMPLES)}
    last = TPM if "RPKM" in measures else COUNTS.map(lambda _: "uc002qsd.3,uc002qsf.1")
    parts = pd.concat([COUNTS, TPM / 1e6, last], axis=1, keys=measures).swaplevel(axis=1)[SAMPLES]
    above = ["Hybridization REF", *map(barcodes.get, parts.columns.get_level_values(0))]
    path = save("\t".join(above) + "\n" + parts.droplevel(0, axis=1).to_csv(sep="\t"))
    with pytest.warns(DataWarning, match="another unit"):
        assert_read(path, expected.rename(columns=barcodes))


def test_a_second_unit_under_other_names_is_refused(save):
    with pytest.raises(FileFormatError, match="same samples in another unit"):
        read_expression(save(COUNTS.join(TPM, lsuffix=".x", rsuffix=".y").to_csv()))


@pytest.mark.parametrize(
    ("ids", "merged"), [("ENST{:011d}.1", 1), ("NM_{}", 1), ("{}_at", 0.7), ("ILMN_{}", 0.7), (None, 1)]
)
@pytest.mark.parametrize("log_base", [None, 2])
def test_parts_of_a_gene_are_added_up_and_probes_are_not(save, ids, merged, log_base):
    rows = pd.concat([TPM * 0.7, TPM * 0.3])
    rows = rows if log_base is None else np.log2(rows + 1)
    if ids:
        rows.insert(0, "id", [ids.format(i) for i in range(1200)])
    assert_read(save(rows.to_csv()), TPM * merged, log_base=log_base)


def test_intensities_by_symbol_give_their_largest_value(save):
    intensities = TPM + 20.5
    assert_read(save(pd.concat([intensities / 2, intensities]).to_csv()), intensities)


def test_a_row_pasted_twice_counts_once_but_equal_transcripts_count_twice(save):
    assert_read(save(pd.concat([COUNTS, COUNTS[:50]]).to_csv()))
    halves = pd.concat([TPM / 2] * 2).assign(id=[f"ENST{i:011d}" for i in range(1200)])
    assert_read(save(halves.to_csv()), TPM)


def test_logs_are_not_added_up(save):
    with pytest.warns(DataWarning, match="cannot be added up.*log_base"):
        assert_read(save(np.log2(pd.concat([TPM, TPM / 2]) + 1).to_csv()), np.log2(TPM + 1))


@pytest.mark.parametrize("header", ["B,T,B,B", "B,T,B.1,B.2"])
def test_cell_types_over_the_columns_become_labels(save, header):
    path = save(f"GeneSymbol,{header}\nCD19,5,0,7,9\nCD3E,0,8,0,1\n")
    cells = read_anndata(path, labels_in_header=True)
    assert cells.obs["cell_type"].to_dict() == {"B": "B", "T": "T", "B.1": "B", "B.2": "B"}
    assert cells.X[:, 0].tolist() == [5, 0, 7, 9]
    assert read_anndata(save(COUNTS.to_csv()), labels_in_header=True).obs.columns.empty

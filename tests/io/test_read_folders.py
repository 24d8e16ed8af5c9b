"""One file for each sample, as counting tools write them."""

import gzip
import warnings

import pytest

from skdeconv.exceptions import DataWarning, FileFormatError
from skdeconv.io import read_anndata, read_expression

GENCODE = "ENST0000000000{0}.1|ENSG00000075624.1|-|-|ACTB-20{0}|ACTB|900|protein_coding|"
# Each tool's file name, its content with {} for ACTB's value, and a file that lies beside it.
TOOLS = {
    "STAR": (
        "{}_ReadsPerGene.out.tab",
        "N_unmapped\t9\t9\t9\nN_multimapping\t8\t8\t8\nN_noFeature\t1\t5\t5\nN_ambiguous\t2\t1\t1\n"
        "ACTB\t{}\t1\t2\nLYZ\t3\t2\t1\n",
        "{}_SJ.out.tab",
    ),
    "htseq-count": ("{}.counts.txt", "ACTB\t{}\nLYZ\t3\n__no_feature\t90\n", "README.txt"),
    "htseq-count with names": ("{}.tsv", "ENSG1\tACTB\t{}\nENSG2\tLYZ\t3\n__no_feature\t\t90\n", "._{}.tsv"),
    "counts alone": ("{}_counts.csv", "ACTB,{}\nLYZ,3\n", "samples.csv"),
    "featureCounts": (
        "{}.txt",
        "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\ta.bam\n"
        "ACTB\t7\t1\t9\t-\t9\t{}\nLYZ\t12\t1\t9\t+\t9\t3\n",
        "{}.txt.summary",
    ),
    "salmon": (
        "{}/quant.sf",
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\n"
        f"{GENCODE.format(1)}\t900\t750.5\t{{}}\t70.2\n{GENCODE.format(2)}\t900\t750.5\t0\t0\n"
        "LYZ\t800\t650.5\t3\t20\n",
        "{}/cmd_info.json",
    ),
    "kallisto": (
        "{}/abundance.tsv",
        "target_id\tlength\teff_length\test_counts\ttpm\nACTB\t900\t750.5\t70.2\t{}\nLYZ\t800\t650.5\t20\t3\n",
        "{}/run_info.json",
    ),
    "piscem": (
        "{}.quant",
        "target_name\tlen\teeln\ttpm\tecount\nACTB\t900\t750.5\t{}\t70.2\nLYZ\t800\t650.5\t3\t20\n",
        "{}.meta_info.json",
    ),
    "NanoString": (
        "{}.RCC",
        "<Header>\nFileVersion,1.7\n</Header>\n\n<Lane_Attributes>\nID,1\nFovCount,555\n</Lane_Attributes>\n\n"
        "<Code_Summary>\nCodeClass,Name,Accession,Count\nPositive,POS_A(128),ERCC_00117.1,9000\n"
        "Housekeeping,ACTB,NM_001101.2,{}\nEndogenous,LYZ,NM_000239.2,3\nNegative,NEG_A(0),ERCC_00096.1,8\n"
        "</Code_Summary>\n\n<Messages>\n</Messages>\n",
        "panel.RLF",
    ),
    "RSEM's isoforms": (
        "{}.isoforms.results",
        "transcript_id\tgene_id\tlength\teffective_length\texpected_count\tTPM\tFPKM\tIsoPct\n"
        "t1\tACTB\t900\t750.5\t70\t{}\t4.1\t100\nt2\tLYZ\t800\t650.5\t9\t1\t0.7\t33.3\n"
        "t3\tLYZ\t800\t650.5\t18\t2\t1.4\t66.7\n",
        "{}.stat/log",
    ),
    "RSEM": (
        "{}.genes.results",
        "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n"
        "ACTB\tt1,t2\t900.00\t750.50\t70.00\t{}\t4.10\nLYZ\tt3\t800.00\t650.50\t20.00\t3.00\t2.20\n",
        "{}.isoforms.results",
    ),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_folder_has_a_file_for_each_sample(save, tmp_path, tool):
    name, content, other = TOOLS[tool]
    for sample, value in {"gene_A_1": 5, "B.2_1": 7}.items():
        path = save(content.format(value), name.format(sample))
        save("something else", other.format(sample))
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = read_expression(tmp_path)
    assert found.to_dict("index") == {"B.2_1": {"ACTB": 7, "LYZ": 3}, "gene_A_1": {"ACTB": 5, "LYZ": 3}}
    told = " ".join(str(warning.message) for warning in caught)
    assert told.count("another unit") == (tool == "piscem")
    assert (repr(other.format("*")) in told) != other.startswith(".")
    assert read_expression(path).to_numpy().tolist() == [[7, 3]]


def test_another_measure_can_be_chosen_and_files_may_be_compressed(save, tmp_path):
    save(gzip.compress(TOOLS["STAR"][1].format(5).encode()), "a/ReadsPerGene.out.tab.gz")
    assert read_expression(tmp_path, columns=["stranded_second"]).to_dict("index") == {
        "a": {"ACTB": 2, "LYZ": 1}
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "odd",
    ["rerun/c.txt", "a year/later/c.txt", "c.tsv", "c_counts.dat", "c", "Manifestation.txt", "c/counts.txt"],
)
def test_a_sample_is_found_under_a_rarer_name_or_in_a_subfolder(save, tmp_path, odd):
    for value, name in enumerate(["a.txt", "b.txt", odd]):
        save(f"ACTB\t{value}\nLYZ\t3\n", name)
    assert sorted(read_expression(tmp_path)["ACTB"]) == [0, 1, 2]


def test_what_is_not_read_is_named(save, tmp_path):
    for name in ("a.txt", "b.txt", "c.txt", "old/a.txt"):
        save("ACTB\t1\nB2M\t5\nLYZ\t2\n", name)
    save("ACTB\t0.5\nB2M\t5\nLYZ\t2\n", "old/another unit.txt")
    save("gene\ta\tb\nACTB\t1\t1\n", "old/merged.txt")
    save("sample\tgroup\na\twell\nb\till\n", "design.txt")
    save("", "results/results.h5ad")
    (tmp_path / "z.txt").symlink_to("moved away")
    (tmp_path / "old" / "up").symlink_to(tmp_path)
    with pytest.warns(
        DataWarning, match="'design.txt', 'old/a.txt', 'old/another unit.txt', 'old/merged.txt', 'z.txt'"
    ):
        assert list(read_expression(tmp_path).index) == ["a", "b", "c"]


def test_samples_are_named_after_the_folders_that_differ(save, tmp_path):
    for name in ("a", "b"):
        save(TOOLS["kallisto"][1].format(5), f"{name}/kallisto/abundance.tsv")
    assert list(read_expression(tmp_path).index) == ["a", "b"]


def test_gdcs_download_is_read_with_its_notes_and_its_own_sheet(save, tmp_path):
    counts = (
        "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first\t"
        "stranded_second\ttpm_unstranded\tfpkm_unstranded\tfpkm_uq_unstranded\nN_unmapped\t\t\t9\t9\t9\t\t\t\n"
        "ENSG00000075624.17\tACTB\tprotein_coding\t80\t40\t41\t{}.5\t2.1\t2.2\n"
        "ENSG00000090382.7\tLYZ\tprotein_coding\t20\t10\t11\t3.5\t1.1\t1.2\n"
    )
    rows = ["File ID\tFile Name\tCase ID\tSample ID\tSample Type"]
    for i, kind in enumerate(["Primary Tumor", "Solid Tissue Normal", "Primary Tumor"]):
        name = f"9{i}f-77b.rna_seq.augmented_star_gene_counts.tsv"
        save(counts.format(i), f"0{i}a-41c/{name}")
        save("id\tcategory\tnotes\n5\tGeneral\tPrior malignancy\n", f"0{i}a-41c/annotations.txt")
        save("", f"0{i}a-41c/logs/{name}.parcel")
        rows.insert(1, f"0{i}a-41c\t{name}\tTCGA-AA-000{i}\tTCGA-AA-000{i}-01A\t{kind}")
    save("id\tfilename\tmd5\tsize\n", "MANIFEST.txt")
    with pytest.warns(DataWarning) as caught:
        adata = read_anndata(tmp_path, samples=save("\n".join(rows), "gdc_sample_sheet.2024-05-01.tsv"))
    assert any("annotations.txt" in str(warning.message) for warning in caught)
    assert dict(zip(adata.obs["Sample ID"], adata.X[:, 0], strict=True)) == {
        f"TCGA-AA-000{i}-01A": i + 0.5 for i in range(3)
    }


def test_genes_are_joined_by_name(save, tmp_path):
    save("ACTB\t1\nLYZ\t2\n", "a.txt")
    save("LYZ\t4\nACTB\t3\n", "b.txt")
    assert read_expression(tmp_path)["ACTB"].to_dict() == {"a": 1, "b": 3}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.txt", "ACTB\t1\nB2M\t5\n", "b.txt has 'LYZ'.*truncated"),
        ("b.txt", "gene\ts1\ts2\nACTB\t1\t2\n", "b.txt has 2 samples"),
        ("b.txt", "ACTB\t1\nB2M\t5\nLYZ", "b.txt.*truncated"),
        ("b.txt", "", "b.txt is empty"),
        ("a.tsv", "ACTB\t1\nB2M\t5\nLYZ\t2\n", "several files for one sample"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(save, tmp_path, name, content, cause):
    save("ACTB\t1\nB2M\t5\nLYZ\t2\n", "a.txt")
    save(content, name)
    with pytest.raises(FileFormatError, match=cause):
        read_expression(tmp_path)

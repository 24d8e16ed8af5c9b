"""One file for each sample, as counting tools write them."""

import gzip

import pytest

from skdeconv.exceptions import FileFormatError
from skdeconv.io import read_expression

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
    "RSEM": (
        "{}.genes.results",
        "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n"
        "ACTB\tt1,t2\t900.00\t750.50\t70.00\t{}\t4.10\nLYZ\tt3\t800.00\t650.50\t20.00\t3.00\t2.20\n",
        "{}.isoforms.results",
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tool", TOOLS)
def test_folder_has_a_file_for_each_sample(save, tmp_path, tool):
    name, content, other = TOOLS[tool]
    for sample, value in {"gene_A_1": 5, "B.2_1": 7}.items():
        path = save(content.format(value), name.format(sample))
        save("something else", other.format(sample))
    assert read_expression(tmp_path).to_dict("index") == {
        "B.2_1": {"ACTB": 7, "LYZ": 3},
        "gene_A_1": {"ACTB": 5, "LYZ": 3},
    }
    assert read_expression(path).to_numpy().tolist() == [[7, 3]]


def test_another_measure_can_be_chosen_and_files_may_be_compressed(save, tmp_path):
    save(gzip.compress(TOOLS["STAR"][1].format(5).encode()), "a/ReadsPerGene.out.tab.gz")
    assert read_expression(tmp_path, columns=["stranded_second"]).to_dict("index") == {
        "a": {"ACTB": 2, "LYZ": 1}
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
        ("a.tsv", "ACTB\t1\n", "several files for one sample"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(save, tmp_path, name, content, cause):
    save("ACTB\t1\nB2M\t5\nLYZ\t2\n", "a.txt")
    save(content, name)
    with pytest.raises(FileFormatError, match=cause):
        read_expression(tmp_path)

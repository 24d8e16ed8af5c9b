import pytest

from skdeconv.io import read_mapping

PROBES = ["1_at", "2_at", "3_at"]
TABLES = {
    "no header": "1_at\tCD19\n2_at\tCD4\n",
    "row names and one column": ",x\n1_at,CD19\n2_at,CD4\n",
    "R's short header": '"x"\n"1_at" "CD19"\n"2_at" "CD4"\n',
    "Gene ST": "ID\tgene_assignment\tcategory\n"
    "1_at\tNM_1 // CD19 // B // 16p /// T1 // CD19 // B // 16p\tmain\n"
    "2_at\tNM_2 // CD4 // T // 12p\tmain\n3_at\t---\tcontrol\n",
    "symbols first": "symbol,probe\nCD19,1_at\nCD4,2_at\nNA,3_at\n",
    "GEO platform": "^PLATFORM = GPL0\n!Platform_title = chip\n#ID = probe\n#Gene Symbol = symbol, if any\n"
    "!platform_table_begin\nID\tGene Title\tGene Symbol\tENTREZ_GENE_ID\n1_at\tB antigen\tCD19\t930\n"
    "2_at\tT antigen\tCD4\t920\n3_at\t\t\t\n!platform_table_end\n",
    "BioMart": "Gene stable ID,Transcript stable ID,Gene name,AFFY probe\nG1,T1,CD19,1_at\nG1,T2,CD19,1_at\n"
    "G2,T3,CD4,2_at\nG3,T4,CD8A,\n",
    "AnnotationDbi": '"","PROBEID","SYMBOL","GENENAME"\n"1","1_at","CD19","B antigen"\n"2","2_at","CD4",\n',
}


@pytest.mark.parametrize("layout", TABLES)
def test_tables_of_probes_are_read(tmp_path, layout):
    (path := tmp_path / "platform.txt").write_text(TABLES[layout])
    genes = read_mapping(path, PROBES)
    assert list(genes.items()) == [("1_at", "CD19"), ("2_at", "CD4")]


def test_an_unclear_column_must_be_named(tmp_path):
    (path := tmp_path / "platform.csv").write_text("probe,old,new\n1_at,IGJ,JCHAIN\n")
    with pytest.raises(ValueError, match="column="):
        read_mapping(path, PROBES)
    assert read_mapping(path, PROBES, column="new").tolist() == ["JCHAIN"]

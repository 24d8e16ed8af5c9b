"""Rebuild the bundled table of human gene ids from Bioconductor's org.Hs.eg.db.

    python tools/build_gene_ids.py [path of org.Hs.eg.sqlite] [DATA_FOLDER]

Debian and Ubuntu install the database with ``apt install r-bioc-org.hs.eg.db``.
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
from public_data import DEFAULT_FOLDER, Data

DATABASE = "/usr/lib/R/site-library/org.Hs.eg.db/extdata/org.Hs.eg.sqlite"
TARGET = Path(__file__).parents[1] / "skdeconv/_expression/data/human_genes.tsv.gz"
# Tables of all genes, under the symbols of earlier years.
OLD_TABLES = ["cohorts/kidney", "tissues/gtex", "tissue_references/pancreas_baron", "tumours/tcga_colon"]

GENES = """
    select _id, gene_id as entrez, symbol, gene_type,
           _id in (select _id from chromosomes where chromosome = 'MT') as mitochondrial
    from genes join gene_info using (_id) join genetype using (_id)
    where gene_type != 'biological-region'
"""
ALIASES = "select _id, upper(alias_symbol) as name from alias"
ENSEMBL = """
    select _id, ensembl_id as name, (_id, ensembl_id) in (select * from ensembl2ncbi) as confirmed
    from ensembl
"""


def build(database: str = DATABASE, folder: str | Path = DEFAULT_FOLDER) -> pd.DataFrame:
    """One row for each gene: its symbol, Entrez id, Ensembl ids, and the aliases that clearly mean it."""
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        genes, aliases, ensembl = (pd.read_sql(query, connection) for query in (GENES, ALIASES, ENSEMBL))
    genes = genes.set_index("_id")
    genes["symbol"] = with_mitochondrial_prefix(genes)
    # A few mapped traits bear the symbol of a real gene.
    genes = genes.sort_values("gene_type", key=lambda kind: kind == "unknown", kind="stable")
    genes = genes[~genes["symbol"].str.upper().duplicated()].sort_index()

    genes["ensembl"] = joined(own_ensembl_ids(ensembl, genes))
    old_names = [Data(Path(folder)).expression(table).columns.str.upper() for table in OLD_TABLES]
    genes["aliases"] = joined(own_aliases(aliases, genes, old_names))
    return genes[["symbol", "entrez", "ensembl", "aliases"]].fillna("")


def with_mitochondrial_prefix(genes: pd.DataFrame) -> pd.Series:
    """NCBI calls MT-CO1 "COX1" and MT-TF "TRNF", but HGNC and most expression tables do not."""
    short = genes["symbol"].replace({"^COX": "CO", "^TRN": "T", "^CYTB$": "CYB"}, regex=True)
    return genes["symbol"].mask(genes["mitochondrial"] == 1, "MT-" + short)


def own_ensembl_ids(ensembl: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """An id that is listed for several genes goes to the one clear owner, or to none."""
    ensembl = ensembl.join(genes["symbol"], on="_id", how="inner")
    unnamed = ensembl["symbol"].str.match(r"LOC\d")
    read_through = ensembl["symbol"].str.partition("-")[2].isin(genes["symbol"])
    claim = 2 * ~(unnamed | read_through) + ensembl["confirmed"]
    strongest = ensembl[claim == claim.groupby(ensembl["name"]).transform("max")]
    return strongest.drop_duplicates("name", keep=False)


def own_aliases(aliases: pd.DataFrame, genes: pd.DataFrame, old_names: list[pd.Index]) -> pd.DataFrame:
    """The aliases that belong to one gene, are no gene's symbol, and are spelled like a symbol.

    NCBI does not tell a former symbol from a nickname: CD97 was the symbol of ADGRE5, and is a nickname of
    ADGRE2. An old table does, since it has CD97 as a symbol, and ADGRE2 under another one.
    """
    symbols = genes["symbol"].str.upper()
    aliases = aliases[aliases["_id"].isin(genes.index) & ~aliases["name"].isin(symbols)].drop_duplicates()
    aliases = aliases[aliases["name"].str.fullmatch(r"[A-Z][A-Z0-9._-]{2,}")]
    is_shared = aliases["name"].duplicated(keep=False)
    own, shared, former = aliases[~is_shared], aliases[is_shared], []
    for names in old_names:
        named = symbols.index[symbols.isin(names)].union(own["_id"][own["name"].isin(names)])
        left = shared[shared["name"].isin(names) & ~shared["_id"].isin(named)]
        former.append(left.drop_duplicates("name", keep=False))
    return pd.concat([own, pd.concat(former).drop_duplicates().drop_duplicates("name", keep=False)])


def joined(names: pd.DataFrame) -> pd.Series:
    return names.sort_values("name").groupby("_id")["name"].agg(" ".join)


if __name__ == "__main__":
    table = build(*sys.argv[1:])
    table.to_csv(TARGET, sep="\t", index=False, compression={"method": "gzip", "mtime": 0})
    print(f"{len(table):,} genes, {TARGET.stat().st_size:,} bytes")

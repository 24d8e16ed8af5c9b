"""Rebuild the bundled tables of each gene's exonic length and GC content.

python tools/build_gene_traits.py [DATA_FOLDER]
"""

from pathlib import Path

from public_data import data_from_arguments

from skdeconv._expression import current_symbols

TARGET = Path(__file__).parents[1] / "skdeconv/differential/model/data"

if __name__ == "__main__":
    data = data_from_arguments(__doc__)
    for species in "human", "mouse":
        genes = data.table(f"genes/{species}.tsv.gz").dropna()
        # Symbols change, so the id names a gene wherever it is known.
        by_id = current_symbols(genes.index)
        sure = by_id != genes.index
        genes = genes.assign(symbol=by_id.where(sure, genes["symbol"]), sure=sure)
        genes = genes.sort_values(["sure", "length"], ascending=False, kind="stable")
        table = genes.drop_duplicates("symbol").set_index("symbol")[["length", "gc"]].round(2).sort_index()
        table.to_csv(TARGET / f"{species}.tsv.gz", sep="\t", compression={"method": "gzip", "mtime": 0})
        print(f"{species}: {len(table):,} genes")

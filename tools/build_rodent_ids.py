"""Rebuild the bundled tables of mouse and rat gene ids, with each gene's human ortholog.

    python tools/build_rodent_ids.py [DATA_FOLDER]

It reads the bundled human table, so run it after build_gene_ids.py.
"""

from pathlib import Path

import pandas as pd
from public_data import data_from_arguments

TABLES = Path(__file__).parents[1] / "skdeconv/_expression/data"
TAXA = {"mouse": "10090", "rat": "10116"}


def build(species: str, data: Path) -> pd.DataFrame:
    """One row for each gene: its symbol, Entrez id, Ensembl ids, aliases and human ortholog."""
    human = pd.read_csv(TABLES / "human_genes.tsv.gz", sep="\t", dtype=str, na_filter=False)
    pairs = pd.read_csv(data / "genes/orthologs.tsv.gz", sep="\t", dtype=str)
    pairs = pairs[pairs["taxon_id"] == TAXA[species]]
    # Only the mouse has a list of all its genes. It is the newer source, so its symbols count.
    listed = pd.read_csv(data / "genes/mouse.tsv.gz", sep="\t") if species == "mouse" else pairs
    listed = listed[["ensembl", "symbol"]].dropna().drop_duplicates("ensembl")
    pairs = pairs.assign(
        former=pairs["symbol"],
        symbol=pairs["ensembl"].map(listed.set_index("ensembl")["symbol"]).fillna(pairs["symbol"]),
        human=pairs["human_entrez"].map(human.set_index("entrez")["symbol"]),
        support=pairs["support_n"].astype(int),
    )
    names = pd.concat([listed, pairs]).sort_values("support", ascending=False, kind="stable")

    symbols = names["symbol"].drop_duplicates().sort_values()
    genes = pd.DataFrame(index=pd.Index(symbols[~symbols.str.upper().duplicated()]))
    for kind in ("entrez", "ensembl"):
        genes[kind] = joined(names.dropna(subset=kind).drop_duplicates(kind), kind)
    orthologs = best_orthologs(pairs.dropna(subset="human"), genes.index, human["symbol"])
    genes["aliases"] = joined(aliases(pairs, orthologs, human, genes.index), "alias")
    genes["human"] = orthologs
    return genes.fillna("").reset_index()


def best_orthologs(pairs: pd.DataFrame, symbols: pd.Index, human_symbols: pd.Series) -> pd.Series:
    """By symbol, one human gene, and none twice.

    A listed pair of one name goes first, then pairs in which no rival of either gene has more support. HCOP
    lacks most non-coding genes and antigen receptors, so two genes of one name that it omits are a pair too.
    """
    pairs = pairs.assign(namesakes=pairs["symbol"].str.upper() == pairs["human"].str.upper())
    best = [
        pairs["support"] == pairs.groupby(side)["support"].transform("max") for side in ("symbol", "human")
    ]
    ranked = pairs[pairs["namesakes"] | (best[0] & best[1])].sort_values(
        ["namesakes", "support", "symbol", "human"], ascending=[False, False, True, True]
    )
    omitted = pd.Series(symbols.str.upper(), symbols)
    omitted = omitted[
        omitted.isin(human_symbols) & ~omitted.isin(pairs["human"]) & ~symbols.isin(pairs["symbol"])
    ]
    chosen: dict[str, str] = {}
    taken = set()
    for symbol, human in [*zip(ranked["symbol"], ranked["human"], strict=True), *omitted.items()]:
        if symbol not in chosen and human not in taken:
            chosen[symbol] = human
            taken.add(human)
    return pd.Series(chosen)


def aliases(
    pairs: pd.DataFrame, orthologs: pd.Series, human: pd.DataFrame, symbols: pd.Index
) -> pd.DataFrame:
    """Former symbols. Orthologs are renamed together, so the human gene lends its names."""
    human_names = (human["symbol"] + " " + human["aliases"]).str.split().set_axis(human["symbol"])
    borrowed = orthologs.map(human_names).explode()
    found = pd.concat([pairs.set_index("symbol")["former"], borrowed]).str.upper()
    found = found[~found.isin(symbols.str.upper()) & ~found.str.contains(r"\dORF\d| ")].drop_duplicates()
    return found.rename("alias").rename_axis("symbol").reset_index()


def joined(names: pd.DataFrame, kind: str) -> pd.Series:
    return names.sort_values(kind).groupby("symbol")[kind].agg(" ".join)


if __name__ == "__main__":
    for species in TAXA:
        target = TABLES / f"{species}_genes.tsv.gz"
        table = build(species, data_from_arguments(__doc__).path)
        table.to_csv(target, sep="\t", index=False, compression={"method": "gzip", "mtime": 0})
        print(f"{species}: {len(table):,} genes, {target.stat().st_size:,} bytes")

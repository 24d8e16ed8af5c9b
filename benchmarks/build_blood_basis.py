"""Rebuild the bundled blood basis from seven public studies of sorted cells.

    python benchmarks/build_blood_basis.py [DATA_FOLDER] [--annotation org.Hs.eg.sqlite]

Genes, profiles, weights and platform directions come from the sorted cells alone. The cohorts with
measured fractions give one constant for each cell type, its RNA per cell.
"""

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from _data import COHORTS, DEFAULT_FOLDER, STUDIES, Data

import skdeconv.deconvolution
from skdeconv import QPDeconvolver
from skdeconv.deconvolution._blood import TYPES
from skdeconv.deconvolution._calibration import fit_mrna
from skdeconv.deconvolution._markers import choose_even, choose_markers

MERGE = {"T": ["CD4 T", "CD8 T"], "Lymphocyte": ["B", "CD4 T", "CD8 T", "NK"]}
ANNOTATION = Path("/usr/lib/R/site-library/org.Hs.eg.db/extdata/org.Hs.eg.sqlite")  # r-bioc-org.hs.eg.db
TARGET = Path(skdeconv.deconvolution.__file__).parent / "data"

TISSUE_CELLS = [
    "MSC",
    "Bronchial_Epithelial_cells",
    "Fibroblasts",
    "Endothelial_cells",
    "Adipocytes",
    "Keratinocytes",
    "Schwann_cells",
    "Smooth_muscle_cells",
]
TYPICAL_RNA = np.array([0.08, 0.25, 0.14, 0.10, 0.25, 0.18])  # between whole blood and PBMC
ARRAY_BACKGROUND = 0.35  # quantile of an array's intensities
LOG_FLOOR = 0.005  # of the mean expression
LEAST_VARIANCE = 0.15
LEVEL_SHARE = 0.2  # how far a study's overall gene levels count among the directions
N_DIRECTIONS, N_SILENT = 12, 150


def read_annotation(path: Path) -> pd.DataFrame:
    """By current symbol: the Entrez id, the Ensembl ids, and the aliases that no other gene has."""
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        genes, ensembl, aliases = (
            pd.read_sql(f"select symbol, {column} as name from gene_info join {table} using (_id)", database)
            for table, column in [("genes", "gene_id"), ("ensembl", "ensembl_id"), ("alias", "alias_symbol")]
        )
    aliases = (
        aliases.assign(name=aliases.name.str.upper()).drop_duplicates().drop_duplicates("name", keep=False)
    )
    aliases = aliases[
        ~aliases.name.isin(genes.symbol.str.upper()) & aliases.name.str.fullmatch(r"[A-Z][\w.-]{2,}")
    ]
    columns = {"entrez": genes.drop_duplicates("symbol", keep=False), "ensembl": ensembl, "aliases": aliases}
    joined = {key: t.sort_values("name").groupby("symbol").name.agg(" ".join) for key, t in columns.items()}
    return pd.DataFrame(joined).dropna(subset=["entrez", "ensembl"]).fillna("")


def with_current_symbols(expression: pd.DataFrame, annotation: pd.DataFrame) -> pd.DataFrame:
    aliases = annotation.aliases.str.split().explode().dropna()
    current = pd.Series(aliases.index, index=aliases.to_numpy())
    renamed = expression.columns.str.upper().map(current[~current.isin(expression.columns)])
    expression = expression.set_axis(renamed.where(renamed.notna(), expression.columns), axis=1)
    return expression.loc[
        :, expression.columns.isin(annotation.index) & ~expression.columns.duplicated(False)
    ]


def read_study(data: Data, study: str, annotation: pd.DataFrame) -> pd.DataFrame:
    """Types x genes: one study's mean profiles, less the background if it used arrays."""
    cells, labels = data.reference(study)
    keep = labels.isin(TYPES) & ~(
        (study == "dmap") & (labels == "Neutrophil")
    )  # that one holds NK and T cells
    profiles = QPDeconvolver().fit(with_current_symbols(cells[keep], annotation), labels[keep]).basis_.T
    if data.table("index.tsv").platform[f"references/{study}"] == "array":
        profiles = (profiles - np.quantile(profiles, ARRAY_BACKGROUND)).clip(lower=0)
    return profiles


def pool(studies: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, np.ndarray]:
    """Genes x types with a mean of 1, and studies x types x genes: each study's log distance from it."""
    stacked = pd.concat(studies).sort_index(axis=1)
    stacked = stacked.loc[:, stacked.notna().groupby(level=0).any().sum() >= len(studies) - 1]
    names, types = (stacked.index.get_level_values(level) for level in (0, 1))
    basis = QPDeconvolver().fit(stacked.reset_index(drop=True), types, studies=names).basis_[TYPES]
    basis /= basis.to_numpy().mean()
    profiles = np.stack([study.reindex(index=TYPES, columns=basis.index) for study in studies.values()])
    expected = np.where(np.isnan(profiles), np.nan, basis.T)
    units = (np.nanmean(profiles**0.5, axis=(1, 2)) / np.nanmean(expected**0.5, axis=(1, 2))) ** 2
    return basis, np.log((profiles / units[:, None, None] + LOG_FLOOR) / (expected + LOG_FLOOR))


def describe_genes(basis: pd.DataFrame, distances: np.ndarray, tissue: pd.Series) -> pd.DataFrame:
    """The genes that ship, each with its role, profile, weight and platform directions."""
    H = basis.to_numpy()
    # A study's level of a gene is judged in the types that express it; what is left is particular to a type.
    expressed = np.ma.masked_invalid(distances)
    level = np.ma.average(expressed, axis=1, weights=np.broadcast_to(H.T + LOG_FLOOR, distances.shape))
    particular = (expressed - level[:, None]).filled(0)
    variance = level.var(axis=0).filled(np.inf)

    marker = choose_markers(H)
    steady = ~marker & (variance < np.median(variance))
    even = np.zeros(len(H), dtype=bool)
    even[steady] = choose_even(H[steady])
    quiet = ~marker & (H.max(axis=1) < 0.03)
    silent = basis.index.isin(tissue.reindex(basis.index[quiet]).nlargest(N_SILENT).index)

    weight = np.where(marker, 1 / (variance + LEAST_VARIANCE), 0)
    weight /= weight[marker].mean()
    part = H * TYPICAL_RNA / (H @ TYPICAL_RNA + 0.01 * H.max(axis=1) + 0.02)[:, None]
    shifts = np.vstack([*(particular * part.T), LEVEL_SHARE * (level - level.mean(axis=0)).filled(0)])
    _, sizes, axes = np.linalg.svd(shifts[:, marker] / np.sqrt(len(distances)), full_matrices=False)
    axes = (axes * np.sign(axes.sum(axis=1, keepdims=True)) * sizes[:, None])[:N_DIRECTIONS]
    # The solver's prior is set against genes of variance 1, and a typical marker's is a quarter.
    directions = pd.DataFrame(2 * axes.T, index=basis.index[marker]).add_prefix("direction_")

    table = basis.mul(~silent, axis=0).assign(weight=weight).join(directions).fillna(0)
    table.insert(0, "role", np.select([marker, even, silent], ["marker", "even", "silent"], ""))
    return table[table.role != ""].rename_axis(index="symbol", columns=None)


def tissue_expression(data: Data, annotation: pd.DataFrame) -> pd.Series:
    """How strongly cells from solid tissue express each gene."""
    cells = with_current_symbols(data.expression("references/hpca"), annotation)
    return np.log(cells.loc[TISSUE_CELLS]).mean() - np.log(cells.drop(TISSUE_CELLS)).median()


def rna_shares(data: Data) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
    """Each cohort's RNA shares under the bundled basis, and its measured fractions."""
    cohorts = {name: data.cohort(name) for name in COHORTS}
    model = QPDeconvolver(basis="blood", share="rna")
    return {name: (model.fit_transform(bulk), measured) for name, (bulk, measured) in cohorts.items()}


def mrna_per_cell(cohorts: list[tuple[pd.DataFrame, pd.DataFrame]]) -> pd.Series:
    mrna = fit_mrna(cohorts, pd.Series(1.0, index=TYPES, name="mrna_per_cell"), MERGE)
    return (mrna / mrna["CD4 T"]).rename_axis("cell_type")


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the bundled blood basis.")
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--annotation", type=Path, default=ANNOTATION)
    options = parser.parse_args()
    data, annotation = Data(options.data), read_annotation(options.annotation)

    basis, distances = pool({study: read_study(data, study, annotation) for study in STUDIES})
    table = describe_genes(basis, distances, tissue_expression(data, annotation))
    table[TYPES] *= 100  # near transcripts per million
    table.join(annotation).to_csv(TARGET / "blood.tsv", sep="\t", float_format="%.4g")
    mrna = mrna_per_cell(list(rna_shares(data).values()))
    mrna.to_csv(TARGET / "blood_mrna.tsv", sep="\t", float_format="%.2f")
    print(table.role.value_counts().to_string(), mrna.round(2).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()

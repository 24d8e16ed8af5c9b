"""Loaders for the folder of public data that the tools, the benchmarks and the tests read."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import anndata as ad
import pandas as pd

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"
STUDIES = ["linsley", "corces", "hoek_sorted", "blueprint", "iris", "hpca", "dmap"]
COHORTS = ["kidney", "finotello", "newman", "hoek", "sdy420"]


@dataclass(frozen=True)
class Data:
    """A data folder, laid out as docs/development.md describes."""

    path: Path = DEFAULT_FOLDER

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.path / name, sep="\t", index_col=0, keep_default_na=False, na_values="")

    def expression(self, folder: str) -> pd.DataFrame:
        """Samples x genes, linear."""
        stored = self.table(f"{folder}/expression.tsv.gz").astype(float).T
        base = self.table("index.tsv").log_base[folder]
        return base**stored if base > 0 else stored

    def reference(self, study: str) -> tuple[pd.DataFrame, pd.Series]:
        """A study's sorted samples that have a model-labelled lineage, and that lineage."""
        lineage = self.table(f"references/{study}/samples.tsv").lineage_model_labelled.dropna()
        return self.expression(f"references/{study}").reindex(lineage.index), lineage

    def labelled(self, folder: str, column: str = "cell_type") -> tuple[pd.DataFrame, pd.Series]:
        """All samples or cells of a reference, and the types that its publishers gave them."""
        if folder.startswith("single_cell/"):
            cells = ad.read_h5ad(self.path / f"{folder}.h5ad")
            return cells.to_df(), cells.obs[column].astype(str)
        sheet = self.table(f"{folder}/samples.tsv")
        return self.expression(folder), sheet.get(column, sheet.index.to_series())

    def is_array(self, folder: str) -> bool:
        return self.table("index.tsv").platform.get(folder) == "array"

    def cohort(self, study: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A cohort's bulk samples that have measured fractions, and those fractions."""
        measured = self.table(f"cohorts/{study}/truth.tsv")
        return self.expression(f"cohorts/{study}").reindex(measured.index), measured


def data_from_arguments(description: str | None = None) -> Data:
    """The data folder that the command line names, or the one beside the checkout."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_FOLDER)
    return Data(parser.parse_args().data)

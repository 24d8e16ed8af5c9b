"""Loaders for the folder of public data that the benchmarks and the tests on real data read."""

from dataclasses import dataclass
from pathlib import Path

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

    def cohort(self, study: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A cohort's bulk samples that have measured fractions, and those fractions."""
        measured = self.table(f"cohorts/{study}/truth.tsv")
        return self.expression(f"cohorts/{study}").reindex(measured.index), measured

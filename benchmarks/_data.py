"""The public data, and a path to ``tools``, whose scripts rebuild a basis with a study left out."""

import sys
from pathlib import Path

import pandas as pd

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))

from public_data import COHORTS, DEFAULT_FOLDER, STUDIES, Data, data_from_arguments

__all__ = ["COHORTS", "DEFAULT_FOLDER", "STUDIES", "Data", "as_shares", "data_from_arguments", "show"]


def as_shares(table: pd.DataFrame) -> pd.DataFrame:
    """Each row divided by its total. A blank row becomes zeros."""
    return table.div(table.sum(axis=1), axis=0).fillna(0)


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)

"""``skdeconv list-bases``: the bundled bases, and how far to trust each of their types."""

from argparse import Namespace

import pandas as pd

from skdeconv.basis import list_bases

_SHARES = {"cell": "cells", "rna": "RNA"}


def main(options: Namespace) -> None:
    for name, types in list_bases().groupby(level="basis", sort=False):
        print(
            f"--basis {name}: {types['description'].iloc[0]}, in shares of {_SHARES[types['share'].iloc[0]]}"
        )
        kinds = types.index.get_level_values("cell_type")
        for kind, (_, row) in zip(kinds, types.iterrows(), strict=True):
            print(f"{kind:{kinds.str.len().max()}}  {_trust(row)}")
        print()
    print("Only a measured type was compared with counted cells. The bases of the mouse serve rats too.")


def _trust(row: pd.Series) -> str:
    if row["trust"] == "measured":
        cohorts = "1 cohort" if row["cohorts"] == 1 else f"{row['cohorts']} cohorts"
        return f"measured in {cohorts}: r {row['r']:.2f}, RMSE {row['rmse']:.3f}"
    return f"only checked: {row['checks']}" if row["trust"] == "checked" else "not checked"

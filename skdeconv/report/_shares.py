"""The tests of composition, as plain sentences."""

from math import comb
from typing import Any

import pandas as pd

from skdeconv.report._analysis import Analysis
from skdeconv.report._words import joined

COMPOSITION_FDR = 0.05


def differences(analysis: Analysis, contrast: str) -> str:
    """Which types differ in their share, the largest difference first, and which could not be tested."""
    table, rate = analysis.de.composition_, f"FDR {COMPOSITION_FDR:.0%}"
    tests = table[table["contrast"] == contrast]
    untested = tests["cell_type"][tests["fdr"].isna()]
    if len(untested) == len(tests):
        return "The cell types' shares could not be compared."
    end = f" {joined(untested)} could not be tested." if len(untested) else ""
    differing = tests[tests["fdr"] <= COMPOSITION_FDR].sort_values("difference", key=abs, ascending=False)
    if differing.empty:
        return (weakness(table, contrast) or f"No cell type's share differs clearly ({rate}).") + end
    where = f"In {tests['case'].iloc[0]}, the"
    if analysis.kind != "groups" or analysis.continuous:
        where = "The"
    changes = (_change(row, analysis) for row in differing.itertuples())
    return f"{where} share of {joined(changes)} ({rate}).{end}"


def weakness(table: pd.DataFrame, contrast: str) -> str:
    """A rank test of few samples cannot reach a small p-value, however far apart the groups are."""
    first = table[table["contrast"] == contrast].iloc[0]
    test, n, m = first["test"], int(first["n_control"]), int(first["n_case"])
    if test == "regression":
        return ""
    least = 2 / (2**n if test == "signed-rank" else comb(n + m, n))
    if least * table["p_value"].count() <= COMPOSITION_FDR:
        return ""
    what = "any difference in shares" if least > COMPOSITION_FDR else "a difference in one type's share alone"
    return f"There are too few samples for the {test} test to show {what}."


def _change(row: Any, analysis: Analysis) -> str:
    de = analysis.de
    name = row.cell_type if row.cell_type in analysis.compared_fractions() else f"{row.cell_type} RNA"
    if row.test == "regression":  # the plain means may differ the other way, so they are not given
        unit = " per unit" if analysis.continuous and analysis.kind != "groups" else ""
        side = "up" if row.difference > 0 else "down"
        return f"{name} is {side} by {_points(abs(row.difference))} points{unit}"
    # The test goes by ranks, and one extreme sample can pull a mean the other way.
    ranks = de.sources_[row.cell_type][de.groups_.index].rank().groupby(de.groups_).mean()
    is_higher = ranks.loc[row.case] > ranks.loc[row.control]
    means = f"{_points(row.mean_case)}% against {_points(row.mean_control)}%"
    if is_higher != (row.difference > 0):
        means = f"in most samples, though the means are {means}"
    return f"{name} is {'higher' if is_higher else 'lower'} ({means})"


def _points(share: float) -> str:
    return f"{100 * share:.1f}" if share >= 0.01 else f"{100 * share:.2g}"

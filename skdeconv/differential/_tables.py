"""The tables of a fitted test, from the findings of its contrasts."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skdeconv._results import hdf5_name, note_tested
from skdeconv.differential._design import Plan
from skdeconv.differential._findings import ALTERNATIVES, Findings, GeneFindings, Outcome
from skdeconv.differential.model import Sources

_FIELDS = ["mean_control", "mean_case", "effect", "se", "log2_fold_change", "statistic", "fdr"]
_HELD = 0.9
_BACKGROUND = "unknown"


class Tables(NamedTuple):
    genes: Any
    results: pd.DataFrame
    cell_types: pd.DataFrame
    fdr_curves: pd.DataFrame
    profiles: dict[Any, pd.DataFrame]


def tabulate(
    outcome: Outcome,
    plan: Plan,
    sources: Sources,
    fractions: pd.DataFrame,
    genes: pd.Index,
    excluded: dict[Any, str],
    fdr: float,
) -> Tables:
    """``fractions`` has all types, also the ``excluded`` ones, which get no results."""
    types, findings = sources.units.index[: sources.n_tested], outcome.findings
    tested = ~types.isin(list(excluded))
    verdicts, results, summaries, curves = [], [], [], []
    for found, contrast in zip(findings, plan.contrasts, strict=True):
        means = fractions[plan.of(contrast.control, contrast.case)].mean().fillna(fractions.mean())
        summary = _type_table(found, types, tested, fdr).reindex(means.index)
        summary = summary.fillna({"n_up": 0, "n_down": 0}).astype({"n_up": int, "n_down": int})
        summary.insert(0, "mean_fraction", means)
        summary["excluded"] = [excluded.get(name, "") for name in summary.index]
        summaries.append(_named(summary.rename_axis("cell_type").reset_index(), "cell_type", contrast.name))
        results.append(
            _named(
                _result_table(found, fractions[types].mean(), tested, genes, contrast.span),
                "cell_type",
                contrast.name,
            )
        )
        curves.append(_named(_curve_table(found, types, tested), "cell_type", contrast.name))
        if found.genes is not None:
            called = pd.DataFrame(fdr >= found.fdr[tested].T, genes, types[tested])
            portions = pd.DataFrame(found.genes.portion, genes, [*sources.units.index, _BACKGROUND])
            verdicts.append(_named(_verdict_table(found.genes, portions, called, fdr), "gene", contrast.name))

    groups = [group for group in plan.groups if plan.of(group).any()]
    tables = Tables(
        pd.concat(verdicts, ignore_index=True) if verdicts else None,
        pd.concat(results, ignore_index=True),
        pd.concat(summaries, ignore_index=True),
        pd.concat(curves, ignore_index=True),
        {group: pd.DataFrame(own, genes, types) for group, own in zip(groups, outcome.profiles, strict=True)},
    )
    for table in tables.genes, tables.results:
        if table is not None:
            note_tested(table, genes)
    return tables


def _named(table: pd.DataFrame, after: str, contrast: str) -> pd.DataFrame:
    table.insert(table.columns.get_loc(after) + 1, "contrast", contrast)
    return table


def _result_table(
    found: Findings, shares: pd.Series, tested: np.ndarray, genes: pd.Index, span: float
) -> pd.DataFrame:
    """A row for each tested type and gene. ``shares`` are the mean fractions of the model's types."""
    # A hundredth of the gene's bulk level keeps the ratio finite where a type does not express it.
    floor = np.maximum(shares.to_numpy() @ (found.control + found.case) / 200, np.finfo(float).tiny)
    effect = found.case - found.control
    columns = {
        "mean_control": found.control,
        "mean_case": found.case,
        "effect": effect / span,
        "se": found.se / span,
        "log2_fold_change": np.log2((found.case + floor) / (found.control + floor)) / span,
        "statistic": found.statistic,
        "signal_to_noise": np.divide(effect, found.se, out=np.zeros_like(found.se), where=found.se > 0),
        "fdr": found.fdr,
    }
    types = shares.index[tested]
    names = {"gene": genes[np.tile(np.arange(len(genes)), len(types))], "cell_type": types.repeat(len(genes))}
    return pd.DataFrame(
        names | {name: values[tested].ravel() for name, values in columns.items()}, copy=False
    )


def _verdict_table(
    found: GeneFindings, portions: pd.DataFrame, called: pd.DataFrame, fdr: float
) -> pd.DataFrame:
    """A row for each gene. ``portions`` and ``called`` are genes x types, the second for the tested ones."""
    changed, in_tissue = found.fdr <= fdr, found.bulk_fdr <= fdr
    # Cell numbers must account for most of the change, with or without what a technical trend took.
    left = np.sign(found.bulk_change) * np.stack([found.change, found.change + found.technical])
    explained = in_tissue & (left.max(axis=0) <= np.abs(found.bulk_change) / 2)
    verdicts = (
        [called.any(axis=1), changed, explained, in_tissue],
        ["placed", "unresolved", "composition", "undetermined"],
    )

    # The types in which the gene is called come first, and are always listed.
    must = called.reindex(columns=portions.columns, fill_value=False).to_numpy()[changed]
    parts, names = portions.to_numpy()[changed], portions.columns.astype(str).to_numpy()
    order = np.argsort(-(parts + must), axis=1, kind="stable")
    n_listed = (np.take_along_axis(parts, order, axis=1).cumsum(axis=1) < _HELD).sum(axis=1) + 1
    cell_types = np.full(len(portions), "", dtype=object)
    cell_types[changed] = [
        ";".join(names[own[:n]]) for own, n in zip(order, np.maximum(n_listed, must.sum(axis=1)), strict=True)
    ]
    return pd.DataFrame(
        {
            "gene": portions.index,
            "bulk_log2_fold_change": found.bulk_change,
            "bulk_fdr": found.bulk_fdr,
            "log2_fold_change": found.change,
            "fdr": found.fdr,
            "verdict": np.select(*verdicts, "unchanged").astype(object),
            "cell_types": cell_types,
        }
    )


def _curve_table(found: Findings, types: pd.Index, tested: np.ndarray) -> pd.DataFrame:
    """For each tested type and alternative, the most calls that can be made at each FDR, in rising order."""
    fdr, calls = (a[:, tested].swapaxes(0, 1)[..., ::-1] for a in (found.curve_fdr, found.curve_calls))
    last = np.diff(fdr, axis=2, append=np.inf) > 0
    which_type, alternative, _ = np.nonzero(last)
    names = {"cell_type": types[tested][which_type], "alternative": np.array(ALTERNATIVES)[alternative]}
    return pd.DataFrame(names | {"fdr": fdr[last], "n_calls": calls[last]})


def _type_table(found: Findings, types: pd.Index, tested: np.ndarray, fdr: float) -> pd.DataFrame:
    """The calls in each tested type, and the fold change that it could detect."""
    called = found.fdr <= fdr
    best, typical = np.quantile(found.detectable_fold, [0.05, 0.5], axis=1, method="higher")
    columns = {
        "n_up": (called & (found.statistic > 0)).sum(axis=1),
        "n_down": (called & (found.statistic < 0)).sum(axis=1),
        "detectable_fold_change": typical,
        "best_detectable_fold_change": best,
    }
    return pd.DataFrame(columns, types)[tested]


def wide_table(results: pd.DataFrame, genes: Any) -> pd.DataFrame:
    """The long table with a row for each of ``genes``, under column names that HDF5 accepts."""
    parts, several = [], results["contrast"].nunique() > 1
    for (contrast, cell_type), part in results.groupby(["contrast", "cell_type"], sort=False):
        prefix = f"{contrast}: {cell_type}: " if several else f"{cell_type}: "
        parts.append(part.set_index("gene")[_FIELDS].add_prefix(hdf5_name(prefix)))
    return pd.concat(parts, axis=1).reindex(genes)

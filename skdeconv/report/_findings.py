"""The main results, as plain sentences."""

from collections.abc import Iterable

import pandas as pd

from skdeconv.modules import MDIRanker
from skdeconv.report._analysis import Analysis

COMPOSITION_FDR = 0.05


def key_findings(analysis: Analysis) -> list[str]:
    means = analysis.fractions.mean().sort_values(ascending=False)
    shares = joined(f"{name} {share:.1%}" for name, share in means[:8].items())
    findings = [
        f"Mean share of the {analysis.share_of}{', for the commonest types' * (len(means) > 8)}: {shares}."
    ]
    if n_blank := int(analysis.fractions.isna().all(axis=1).sum()):
        findings.append(f"{n_blank:,} of {len(analysis.fractions):,} samples got no fractions.")
    if analysis.de is not None:
        for contrast, types in analysis.de.cell_types_.groupby("contrast", sort=False):
            findings.append(_composition(analysis.composition[analysis.composition["contrast"] == contrast]))
            findings.append(_genes(str(contrast), types, analysis.de.fdr))
    if analysis.enrichment is not None:
        findings.append(_pathways(analysis.enrichment, analysis.de.fdr))
    if analysis.truth is not None:
        recovered = analysis.recovery()
        findings.append(
            f"Against the simulated truth, the fractions have a mean r of {recovered['r'].mean():.2f} and a "
            f"mean RMSE of {recovered['rmse'].mean():.3f}; {recovered['found'].sum()} of the "
            f"{recovered['changed'].sum()} changed genes were found in the right cell type, with "
            f"{counted(recovered['false'].sum(), 'false call')}."
        )
    return findings


def _composition(tests: pd.DataFrame) -> str:
    differing = tests[tests["fdr"] <= COMPOSITION_FDR]
    start = f"{tests['contrast'].iloc[0]}, composition (FDR {COMPOSITION_FDR:.0%})"
    if differing.empty:
        return f"{start}: no cell type's share differs clearly."
    changes = (
        f"{row.cell_type} is {'higher' if row.difference > 0 else 'lower'} "
        f"({row.mean_case:.1%} against {row.mean_control:.1%})"
        for row in differing.itertuples()
    )
    return f"{start}: in {tests['case'].iloc[0]}, {joined(changes)}."


def _genes(contrast: str, types: pd.DataFrame, fdr: float) -> str:
    start, called = f"{contrast}, genes (FDR {100 * fdr:g}%)", types[types["n_up"] + types["n_down"] > 0]
    untested = types["cell_type"][types["excluded"] != ""]
    end = f" {joined(map(str, untested))} could not be tested." if len(untested) else ""
    if called.empty:
        return (
            f"{start}: no change could be placed in a cell type. That does not rule out changes too small "
            f"for a study of this size.{end}"
        )
    counts = (f"{row.n_up:,} up and {row.n_down:,} down in {row.cell_type}" for row in called.itertuples())
    return f"{start}: {'; '.join(counts)}.{end}"


def _pathways(enrichment: pd.DataFrame, fdr: float) -> str:
    found = enrichment[enrichment["fdr"] <= fdr]
    if enrichment.empty:
        return "Gene sets: there were no changed genes to test."
    if found.empty:
        return "Gene sets: none is over-represented among the changed genes."
    best = found.iloc[0]
    return (
        f"Gene sets: {found['gene_set'].nunique():,} over-represented, most clearly {best['gene_set']} among "
        f"the genes {best['direction']} in {best['cell_type']}."
    )


def best_modules(ranker: MDIRanker) -> list[str]:
    findings = []
    for cell_type, modules in ranker.ranking_.groupby("cell_type", sort=False):
        ranked = modules[modules["excluded"] == ""]
        if ranked.empty:
            findings.append(f"{cell_type}: no module could be ranked.")
        else:
            findings.append(
                f"{cell_type}: the best of {counted(len(ranked), 'ranked module')} is {ranked.index[0]} "
                f"(MDI {ranked['mdi'].iloc[0]:.2f} in {counted(ranked['n_datasets'].iloc[0], 'dataset')})."
            )
    return findings


def joined(parts: Iterable[str]) -> str:
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * int(n != 1)}"

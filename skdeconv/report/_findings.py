"""The main results, as plain sentences."""

import pandas as pd

from skdeconv._expression import listing
from skdeconv._results import UNRESOLVED
from skdeconv.modules import MDIRanker
from skdeconv.report._analysis import Analysis
from skdeconv.report._pathways import SET_FDR
from skdeconv.report._shares import differences
from skdeconv.report._words import counted, joined, meaning_of_up

_MOST_TYPES, _MOST_EXAMPLES, _MOST_LISTS = 8, 5, 4


def key_findings(analysis: Analysis) -> list[str]:
    """The summary of an analysis, which starts with the three answers for each contrast."""
    findings = []
    if analysis.de is not None:
        for contrast in analysis.de.cell_types_["contrast"].unique():
            findings += _answers(analysis, contrast)
    if analysis.enrichment is not None:
        findings.append(_pathways(analysis))
    means = analysis.fractions.mean().sort_values(ascending=False)
    shares = joined(f"{name} {share:.1%}" for name, share in means[:_MOST_TYPES].items())
    which = ", for the commonest types" if len(means) > _MOST_TYPES else ""
    findings.append(f"Mean share of the {analysis.share_of}{which}: {shares}.")
    n_blank = int(analysis.fractions.isna().all(axis=1).sum())
    if n_blank:
        why = "" if analysis.quality is None else f": {blank_reasons(analysis.quality['reason'])}"
        findings.append(f"{n_blank:,} of {len(analysis.fractions):,} samples got no fractions{why}.")
    if len(analysis.outliers):
        odd = [
            f"{row.sample} ({row.cell_type} {row.share:.0%}, usually {row.usual:.0%})"
            for row in analysis.outliers[:_MOST_EXAMPLES].itertuples()
        ]
        more = len(analysis.outliers) - len(odd)
        findings.append(
            f"Far from the others in composition: {joined([*odd, f'{more:,} more'] if more else odd)}."
        )
    if analysis.type_expression:
        sizes = (
            f"{counted(table.shape[1], 'gene')} in {name}" for name, table in analysis.type_expression.items()
        )
        findings.append(f"Each sample's own expression was estimated for {joined(sizes)}.")
    if analysis.truth is not None:
        recovered = analysis.recovery()
        findings.append(
            f"Against the simulated truth, the fractions have a mean r of {recovered['r'].mean():.2f} and a "
            f"mean RMSE of {recovered['rmse'].mean():.3f}; {recovered['found'].sum()} of the "
            f"{recovered['changed'].sum()} changed genes were found in the right cell type, with "
            f"{counted(recovered['false'].sum(), 'false call')}."
        )
    return findings


def blank_reasons(reasons: pd.Series) -> str:
    """Why samples got no fractions, in words that name a few of them."""
    groups = reasons[reasons != ""].groupby(reasons, sort=False).groups
    return "; ".join(f"{reason} ({listing(samples, 3)})" for reason, samples in groups.items())


def _answers(analysis: Analysis, contrast: str) -> list[str]:
    """What changed in the tissue, how much of that cell numbers explain, and where the rest changed."""
    de = analysis.de
    rate = f"FDR {100 * de.fdr:g}%"
    cells = differences(analysis, contrast)
    placed = _placed(de.cell_types_[de.cell_types_["contrast"] == contrast])
    side = {"greater": "up", "less": "down"}.get(de.alternative)
    note = f" Only genes that go {side} were looked for." if side else ""
    if de.genes_ is None:
        return [f"{contrast}, composition. {cells}", f"{contrast}, genes ({rate}). {placed}{note}"]

    genes = de.genes_[de.genes_["contrast"] == contrast]
    in_tissue, verdicts = genes[genes["bulk_fdr"] <= de.fdr], genes["verdict"].value_counts()
    tissue = f"{len(in_tissue):,} of {counted(len(genes), 'gene')} changed in the tissue ({rate})"
    if len(in_tissue):
        n_up = int((in_tissue["bulk_log2_fold_change"] > 0).sum())
        tissue += f", {n_up:,} up and {len(in_tissue) - n_up:,} down"
    if analysis.kind != "groups":
        note = f" {meaning_of_up(contrast, analysis.kind)}{note}"
    if "composition" in verdicts:
        cells += (
            f" Cell numbers account for most of the change in {counted(verdicts['composition'], 'gene')}."
        )
    if "undetermined" in verdicts:
        cells += f" For {counted(verdicts['undetermined'], 'changed gene')}, no cause was shown."
    n_changed = verdicts.get("placed", 0) + verdicts.get(UNRESOLVED, 0)
    if n_changed:
        within = f"{counted(n_changed, 'gene')} changed beyond composition. {placed}"
    else:
        within = "No change beyond composition was shown, though the study may be too small to show one."
    if UNRESOLVED in verdicts:
        largest = analysis.leading_unresolved(contrast)["gene"]
        examples = largest[~largest.isin(analysis.faint_genes)][:_MOST_EXAMPLES].map(analysis.symbols)
        led = f", led by {joined(examples)}" if len(examples) else ""
        within += f" For {counted(verdicts[UNRESOLVED], 'gene')} the type is unresolved{led}."
    return [
        f"{contrast}: what changed? {tissue}.{note}",
        f"Do cell numbers explain it? {cells}",
        f"If not, in which cells? {within}",
    ]


def _placed(types: pd.DataFrame) -> str:
    n_calls = (types["n_up"] + types["n_down"]).sort_values(ascending=False, kind="stable")
    called, untested = types.loc[n_calls.index[n_calls > 0]], types["cell_type"][types["excluded"] != ""]
    end = f" Genes could not be tested in {joined(untested)}." if len(untested) else ""
    if called.empty:
        return f"No change could be placed in a cell type.{end}"
    counts = []
    for row in called.itertuples():
        sides = [f"{n:,} {word}" for n, word in [(row.n_up, "up"), (row.n_down, "down")] if n]
        counts.append(f"{joined(sides)} in {row.cell_type}")
    return f"Placed in a type are {'; '.join(counts)}.{end}"


def _pathways(analysis: Analysis) -> str:
    found = analysis.enriched_sets
    if analysis.enrichment.empty:
        return "Gene sets: there were no changed genes to test."
    if found.empty:
        return "Gene sets: none stands out among the changed genes."
    best = found.drop_duplicates(["contrast", "cell_type", "direction"])[:_MOST_LISTS]
    leads = (f"{row.gene_set} ({row.where})" for row in best.itertuples())
    return f"Gene sets (FDR {SET_FDR:.1%}): led by {joined(leads)}."


def best_modules(ranker: MDIRanker) -> list[str]:
    """A sentence on the best module of each cell type."""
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

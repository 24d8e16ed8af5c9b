"""Both stages in order, and their results on disk."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv.cli._console import step
from skdeconv.cli._folder import staged
from skdeconv.cli._inputs import some_samples
from skdeconv.cli._tables import storable, write_tables
from skdeconv.differential import compare_composition
from skdeconv.enrichment import over_representation
from skdeconv.report import Analysis, Design, analysis_report, key_findings


def analyse(bulk: AnnData, source: Any, origin: str, design: Design | None, seed: int) -> Analysis:
    """Fractions from ``source`` (a table of them, or a fitted deconvolver), then the comparison if any."""
    if isinstance(source, pd.DataFrame):
        analysis = Analysis(source, origin, bulk.n_vars, seed)
    else:
        with step(f"Estimating the cell fractions of {bulk.n_obs:,} samples"):
            quality = source.diagnose(bulk)
            if not quality["explained"].any():
                raise ValueError(
                    f"No sample is explained by {origin}. For another tissue or species, give its sorted "
                    "samples or single cells with --reference."
                )
            analysis = Analysis(
                source.predict(bulk), origin, bulk.n_vars, seed, deconvolver=source, quality=quality
            )
            analysis.intervals = source.predict_interval(bulk)
    if design is not None:
        analysis.design = design
        _compare(analysis, design, bulk)
    return analysis


def _compare(analysis: Analysis, design: Design, bulk: AnnData) -> None:
    de, used = design.de, design.groups.notna() & analysis.fractions.notna().any(axis=1)
    fractions, groups = analysis.compared_fractions()[used], design.groups[used]
    with step("Testing each gene in each cell type"):
        X = some_samples(bulk, used, de.check_scale)
        de.fit(X, groups, proportions=fractions, covariates=design.covariates, subjects=design.subjects)
    analysis.composition = compare_composition(
        fractions,
        groups,
        control=de.control_,
        case=de.cases_,
        subjects=design.subjects,
        random_state=analysis.seed,
    )
    if design.gene_sets:
        with step(f"Testing {len(design.gene_sets):,} gene sets"):
            analysis.enrichment = over_representation(de.results_, design.gene_sets, fdr=de.fdr)


def save(analysis: Analysis, bulk: AnnData, messages: list[str], options: Namespace) -> None:
    with step("Writing tables and the report"), staged(options) as folder:
        tables = _tables(analysis)
        write_tables(tables, folder)
        _annotated(analysis, bulk, tables).write_h5ad(folder / "results.h5ad")
        (folder / "report.html").write_text(analysis_report(analysis, messages), encoding="utf-8")
    print("", *(f"- {finding}" for finding in key_findings(analysis)), "", sep="\n")
    print(f"Open {options.out / 'report.html'}")


def _tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    tables = {"fractions": analysis.fractions.rename_axis("sample")}
    if analysis.deconvolver is not None:
        lower, upper = analysis.intervals
        ends = {"fraction": analysis.fractions, "lower": lower, "upper": upper}
        pairs = pd.MultiIndex.from_product(analysis.fractions.axes, names=["sample", "cell_type"])
        long = pd.DataFrame({name: table.to_numpy().ravel() for name, table in ends.items()}, pairs)
        tables["intervals"] = long.reset_index().assign(share_of=analysis.share_of)
        tables["fit"] = analysis.quality.rename_axis("sample")
        tables["basis"] = analysis.deconvolver.basis_.loc[analysis.deconvolver.markers_].rename_axis("gene")
    if analysis.design is not None:
        de = analysis.design.de
        tables |= {
            "composition": analysis.composition,
            "cell_types": de.cell_types_,
            "genes": analysis.ranked_genes(),
        }
    if analysis.enrichment is not None:
        tables["enrichment"] = analysis.enrichment
    if analysis.truth is not None:
        tables["recovery"] = analysis.recovery()
        tables["true_fractions"] = analysis.truth.fractions.rename_axis("sample")
        tables["true_genes"] = analysis.truth.changes
    return tables


def _annotated(analysis: Analysis, bulk: AnnData, tables: dict[str, pd.DataFrame]) -> AnnData:
    """The results beside the expression, unless that is already in an h5ad or zarr file of its own."""
    values = bulk.X if isinstance(bulk.X, np.ndarray) else None
    adata = AnnData(values, storable(bulk.obs), storable(bulk.var[[]]))
    adata.uns["share_of"] = analysis.share_of
    for name, table in tables.items():
        if table.index.name == "sample":
            adata.obsm[name] = storable(table)
        elif not table.empty:
            adata.uns[name] = storable(table)
    if analysis.design is not None:
        adata.varm["de"] = analysis.design.de.to_frame(adata.var_names)
    return adata

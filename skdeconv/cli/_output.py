"""The results of an analysis, as the files of a folder."""

import re
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from pandas.api.types import is_numeric_dtype

from skdeconv._expression import Expression, as_names
from skdeconv._results import hdf5_name, surest_first
from skdeconv.basis import Basis
from skdeconv.cli._console import conclude, step
from skdeconv.cli._folder import staged
from skdeconv.cli._sheets import names_people
from skdeconv.cli._tables import storable, write_h5ad, write_tables, write_tsv
from skdeconv.deconvolution import QPDeconvolver
from skdeconv.io import MARKERS_HEADER
from skdeconv.report import Analysis, Design, analysis_report, key_findings

_LEAST_RECORD_NUMBER = 10_000  # above ages, doses and years


def save(analysis: Analysis, bulk: AnnData, messages: list[str], options: Namespace) -> None:
    with step("Writing tables and the report"), staged(options) as folder:
        tables = _result_tables(analysis)
        write_tables(tables, folder, None if analysis.de is None else analysis.de.fdr)
        for number, (name, table) in enumerate(analysis.type_expression.items(), 1):
            path = folder / f"expression_{re.sub('[^A-Za-z0-9+-]', '_', str(name))[:80]}.tsv"
            path = path.with_stem(f"{path.stem}_{number}") if path.exists() else path
            write_tsv(table.T.reset_index(names="gene", allow_duplicates=True), path)
        write_h5ad(_annotated(analysis, bulk, tables), folder / "results.h5ad")
        if analysis.deconvolver is not None:
            _basis_as_used(analysis.deconvolver).write(folder / "basis.h5ad")
        (folder / "report.html").write_text(analysis_report(analysis, messages), encoding="utf-8")
    conclude(key_findings(analysis), options)


def _basis_as_used(deconvolver: QPDeconvolver) -> Basis:
    """The basis with the run's own share and RNA per cell, so that it gives the same fractions again."""
    if deconvolver.share_ == "cell":
        return replace(deconvolver.fitted_basis_, share="cell", rna_per_cell=deconvolver.mrna_per_cell_)
    return replace(deconvolver.fitted_basis_, share="rna")


def _result_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    tables = {"fractions": analysis.fractions.rename_axis("sample")}
    if analysis.deconvolver is not None:
        lower, upper = analysis.intervals
        ends = {"fraction": analysis.fractions, "lower": lower, "upper": upper}
        pairs = pd.MultiIndex.from_product(analysis.fractions.axes, names=["sample", "cell_type"])
        long = pd.DataFrame({name: table.to_numpy().ravel() for name, table in ends.items()}, pairs)
        tables["intervals"] = long.reset_index().assign(share_of=analysis.share_of)
        tables["fit"] = analysis.quality.rename_axis("sample")
        markers = analysis.deconvolver.basis_.loc[analysis.deconvolver.markers_]
        tables["basis"] = markers.rename_axis(MARKERS_HEADER)
    if (de := analysis.de) is not None:
        tables["composition"] = de.composition_
        if de.genes_ is not None:
            tables["verdicts"] = _with_symbols(surest_first(de.genes_, "log2_fold_change"), analysis.symbols)
            tables["trends"] = de.trends_
        tables["genes"] = _with_symbols(surest_first(de.results_), analysis.symbols)
        tables["cell_types"] = de.cell_types_
    if analysis.enrichment is not None:
        tables["enrichment"] = analysis.enrichment
    if analysis.truth is not None:
        tables["recovery"] = analysis.recovery()
        tables["true_fractions"] = analysis.truth.fractions.rename_axis("sample")
        tables["true_genes"] = analysis.truth.changes
    return tables


def _with_symbols(table: pd.DataFrame, symbols: dict[str, str]) -> pd.DataFrame:
    """Where genes are named by ids, a last column has the symbols under which the report shows them."""
    if all(gene == symbol for gene, symbol in symbols.items()):
        return table
    return table.assign(symbol=table["gene"].map(symbols))


def _annotated(analysis: Analysis, bulk: AnnData, tables: dict[str, pd.DataFrame]) -> AnnData:
    """The results beside the linear expression, unless that was left in an h5ad or zarr file of its own."""
    values, genes = None, bulk.var_names
    if isinstance(bulk.X, np.ndarray):
        expression = Expression(bulk, check_scale=False)
        values = expression.dense()
        genes = genes if expression.genes is None else expression.genes
    obs = _used_columns(analysis.design).reindex(bulk.obs_names)
    adata = AnnData(values, storable(obs), storable(pd.DataFrame(index=genes)))
    adata.uns["share_of"] = analysis.share_of
    for name, table in tables.items():
        if table.index.name == "sample":
            adata.obsm[name] = storable(table)
        elif not table.empty:
            adata.uns[name] = storable(table)
    for name, table in analysis.type_expression.items():
        adata.layers[hdf5_name(name)] = table.reindex(columns=as_names(genes)).to_numpy(np.float32)
    if analysis.design is not None:
        adata.varm["de"] = analysis.design.de.to_frame(adata.var_names)
    return adata


def _used_columns(design: Design | None) -> pd.DataFrame:
    """The annotations that the analysis used. The others may identify people, and results are passed on."""
    if design is None:
        return pd.DataFrame()
    used = pd.concat([design.outcome, design.covariates, design.subjects], axis=1)
    used = used.loc[:, ~used.columns.duplicated()]
    for name, column in used.items():
        if name == getattr(design.subjects, "name", None) or names_people(name):
            used[name] = _as_codes(column, "subject")
        elif name not in design.de.factors_ and _may_be_people(column, design.de.design or ""):
            used[name] = _as_codes(column, "code")
    return used


def _may_be_people(column: pd.Series, formula: str) -> bool:
    """Nothing tells a column of batches that is adjusted for from one of people, whatever its name."""
    if column.nunique() <= 2:
        return False
    if not is_numeric_dtype(column) or re.search(rf"C\(\W*{re.escape(str(column.name))}", formula):
        return True
    return not (column.dropna() % 1).any() and column.min() >= _LEAST_RECORD_NUMBER


def _as_codes(labels: pd.Series, word: str) -> pd.Series:
    """Numbered in the order in which they appear, which tells nothing of their record numbers."""
    return labels.map({label: f"{word} {n}" for n, label in enumerate(labels.dropna().unique(), 1)})

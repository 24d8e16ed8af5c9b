"""``skdeconv rank-modules``: the MDI analysis of a user's modules."""

from argparse import Namespace

import pandas as pd
from anndata import AnnData

from skdeconv.cli._bulk import some_samples
from skdeconv.cli._console import collected_warnings, conclude, step
from skdeconv.cli._folder import check_folder, staged
from skdeconv.cli._record import RANKING_FILES
from skdeconv.cli._references import read_references
from skdeconv.cli._tables import storable, write_h5ad, write_tables
from skdeconv.cli._wording import about
from skdeconv.io import read_gene_sets, read_mapping
from skdeconv.modules import MDIRanker, jaccard, rank_modules
from skdeconv.report import best_modules, ranking_report


def main(options: Namespace) -> None:
    check_folder(options, RANKING_FILES)
    with collected_warnings(options) as messages:
        with step("Reading"):
            with about(options.modules):
                modules = read_gene_sets(options.modules)
            targets = None
            if options.targets:
                with about(options.targets, {"column": "--target-column"}):
                    targets = read_mapping(options.targets, modules, column=options.target_column)
            genes = pd.Index([gene for members in modules.values() for gene in members]).unique()
            datasets = {
                r.name: (some_samples(r.expression, r.labels.notna(), options.check_scale), r.labels.dropna())
                for r in read_references(options, genes)
            }
        with step(f"Ranking {len(modules):,} modules"):
            ranker = rank_modules(
                modules,
                datasets,
                targets,
                states=options.states,
                method=options.method,
                min_genes=options.min_genes,
                check_scale=options.check_scale,
                random_state=options.seed,
            )
            overlap = jaccard(modules).rename_axis("module")
        with step("Writing tables and the report"), staged(options) as folder:
            tables = {"ranking": ranker.ranking_, "per_dataset": ranker.per_dataset_, "jaccard": overlap}
            write_tables(tables, folder)
            write_h5ad(_scores_with_ranking(ranker), folder / "results.h5ad")
            page = ranking_report(ranker, overlap, messages, name=options.modules.name, method=options.method)
            (folder / "report.html").write_text(page, encoding="utf-8")
        conclude(best_modules(ranker), options)


def _scores_with_ranking(ranker: MDIRanker) -> AnnData:
    """Mean scores, with a row for each cell type of each dataset and a column for each module."""
    scores = ranker.profiles_
    obs = storable(scores.index.to_frame(index=False).rename(index=str))
    adata = AnnData(scores.to_numpy(dtype=float), obs, storable(ranker.ranking_.reindex(scores.columns)))
    adata.uns["per_dataset"] = storable(ranker.per_dataset_)
    return adata

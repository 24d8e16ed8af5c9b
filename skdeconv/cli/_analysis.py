"""Both stages in order."""

import warnings
from typing import Any

import pandas as pd
from anndata import AnnData

from skdeconv.cli._console import step
from skdeconv.cli._inputs import some_samples
from skdeconv.differential import compare_composition
from skdeconv.enrichment import over_representation
from skdeconv.exceptions import DataWarning, InputError
from skdeconv.report import Analysis, Design


def analyse(bulk: AnnData, source: Any, origin: str, design: Design | None, seed: int) -> Analysis:
    """Fractions from ``source`` (a table of them, or a fitted deconvolver), then the comparison if any."""
    if isinstance(source, pd.DataFrame):
        analysis = Analysis(source, origin, bulk.n_vars, seed)
    else:
        with step(f"Estimating the cell fractions of {bulk.n_obs:,} samples"):
            fractions, quality = source.predict(bulk), source.diagnose(bulk)
            if fractions.isna().all(axis=None):
                raise InputError(
                    f"No sample is explained by {origin}. For another tissue or species, give its sorted "
                    "samples or single cells with --reference."
                )
            analysis = Analysis(fractions, origin, bulk.n_vars, seed, deconvolver=source, quality=quality)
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
            try:
                analysis.enrichment = over_representation(de.results_, design.gene_sets, fdr=de.fdr)
            except ValueError as error:  # which genes are tested is known only now, and the rest still holds
                cause = f"The gene sets could not be tested. {getattr(error, 'cause', error)}"
                warnings.warn(DataWarning(cause), stacklevel=1)

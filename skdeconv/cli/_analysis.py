"""Both stages in order."""

import warnings
from typing import Any

import pandas as pd
from anndata import AnnData

from skdeconv.cli._bulk import some_samples
from skdeconv.cli._console import step
from skdeconv.deconvolution import QPDeconvolver, deconvolve
from skdeconv.differential import compare_composition
from skdeconv.enrichment import over_representation
from skdeconv.exceptions import DataWarning, InputError, UnexplainedWarning
from skdeconv.report import Analysis, Design


def estimate(bulk: AnnData, deconvolver: QPDeconvolver, origin: str, seed: int) -> Analysis:
    """Stage one. A run in which no sample gets fractions is a failure."""
    title = f"Estimating the cell fractions of {bulk.n_obs:,} samples"
    with step(title), warnings.catch_warnings(record=True) as caught:
        found = deconvolve(deconvolver, bulk)
    raised = [each.message for each in caught]
    if found.fractions.isna().all(axis=None):
        remedies = [r for each in raised if isinstance(each, UnexplainedWarning) for r in each.remedies]
        cause = f"No sample is explained by {origin}."
        if not any(remedy.option == "basis" for remedy in remedies):
            cause += (
                " For another tissue or species, choose a --basis from skdeconv list-bases, or give its "
                "sorted samples or single cells as --reference."
            )
        raise InputError(cause, *remedies)
    for warning in raised:
        warnings.warn(warning, stacklevel=1)
    intervals = tuple(end.reindex_like(found.fractions) for end in (found.lower, found.upper))
    return Analysis(
        found.fractions,
        origin,
        bulk.n_vars,
        seed,
        deconvolver=deconvolver,
        quality=found.diagnostics,
        intervals=intervals,
        basis=found.basis,
    )


def compare(analysis: Analysis, design: Design, bulk: AnnData, *, use_basis: bool = True) -> None:
    """Stage two, whose results are added to ``analysis``."""
    de, used = design.de, design.groups.notna() & analysis.fractions.notna().any(axis=1)
    fractions, outcome = analysis.fractions[used], design.groups[used]
    if analysis.deconvolver is not None:  # any unexplained share is no type, and has no profile
        known = fractions[analysis.deconvolver.fitted_basis_.types]
        fractions = known.div(known.sum(axis=1), axis=0)
    analysis.design, analysis.expression = design, some_samples(bulk, used, de.check_scale)
    de.set_params(basis=analysis.basis if use_basis else None)
    adjusted: dict[str, Any] = {"covariates": design.covariates, "subjects": design.subjects}
    with step("Testing each gene in each cell type"):
        de.fit(analysis.expression, outcome, proportions=fractions, **adjusted)
    analysis.composition = compare_composition(
        analysis.compared_fractions()[used],
        outcome,
        outcome=de.outcome_,
        control=de.control_,
        case=de.cases_ or None,
        random_state=analysis.seed,
        **adjusted,
    )
    if design.gene_sets:
        with step(f"Testing {len(design.gene_sets):,} gene sets"):
            analysis.enrichment = _enrichment(design)


def _enrichment(design: Design) -> pd.DataFrame | None:
    try:
        return over_representation(design.de, design.gene_sets, fdr=design.de.fdr)
    except InputError as error:  # which genes are tested is known only now, and the other results still hold
        warnings.warn(DataWarning(f"The gene sets could not be tested. {error.cause}"), stacklevel=1)
        return None

"""Both stages in order."""

import warnings

from anndata import AnnData

from skdeconv.cli._console import step
from skdeconv.cli._inputs import some_samples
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
        raise InputError(
            f"No sample is explained by {origin}. For another tissue or species, choose a --basis from "
            "skdeconv list-bases, or give its sorted samples or single cells as --reference.",
            *remedies,
        )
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
    )


def compare(analysis: Analysis, design: Design, bulk: AnnData) -> None:
    """Stage two, whose results are added to ``analysis``."""
    analysis.design = design
    de, used = design.de, design.groups.notna() & analysis.fractions.notna().any(axis=1)
    fractions, groups = analysis.compared_fractions()[used], design.groups[used]
    with step("Testing each gene in each cell type"):
        X = some_samples(bulk, used, de.check_scale)
        de.fit(X, groups, proportions=fractions, covariates=design.covariates, subjects=design.subjects)
    analysis.expression = X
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

"""Both stages in order."""

import warnings

import pandas as pd
from anndata import AnnData

from skdeconv._expression import listing
from skdeconv.cli._bulk import some_samples
from skdeconv.cli._console import step
from skdeconv.deconvolution import QPDeconvolver, deconvolve
from skdeconv.differential import CellTypeExpression, apply_merge
from skdeconv.enrichment import over_representation
from skdeconv.exceptions import DataWarning, DesignError, InputError, Remedy, UnexplainedWarning
from skdeconv.report import Analysis, Design, blank_reasons


def estimate(bulk: AnnData, deconvolver: QPDeconvolver, origin: str, seed: int) -> Analysis:
    """Stage one. A run in which no sample gets fractions is a failure."""
    title = f"Estimating the cell fractions of {bulk.n_obs:,} samples"
    with step(title), warnings.catch_warnings(record=True) as caught:
        found = deconvolve(deconvolver, bulk)
    raised = [each.message for each in caught]
    if found.fractions.isna().all(axis=None):
        remedies = [r for each in raised if isinstance(each, UnexplainedWarning) for r in each.remedies]
        reasons = found.diagnostics["reason"]
        cause = f"No sample is explained by {origin}: {blank_reasons(reasons)}."
        if (reasons == "another tissue").any() and not any(remedy.option == "basis" for remedy in remedies):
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
    de, used = design.de, design.compared & analysis.fractions.notna().any(axis=1)
    analysis.design, analysis.expression = design, some_samples(bulk, used, de.check_scale)
    de.set_params(basis=analysis.basis if use_basis else None)
    with step("Testing each gene in each cell type"):
        de.fit(
            analysis.expression,
            design.outcome[used],
            proportions=_of_types(analysis)[used],
            covariates=design.covariates,
            subjects=design.subjects,
        )
    if design.gene_sets:
        with step(f"Testing {len(design.gene_sets):,} gene sets"):
            analysis.enrichment = _enrichment(design)


def express(analysis: Analysis, bulk: AnnData, merge: dict[str, list[str]], check_scale: bool) -> None:
    """Add each sample's expression in every type that allows it."""
    if analysis.basis is None:
        raise InputError(
            "--type-expression needs a basis that knows the types of --fractions. Give it as --basis."
        )
    used = analysis.fractions.notna().any(axis=1)
    X, fractions, refused = some_samples(bulk, used, check_scale), _of_types(analysis)[used], []
    with step("Estimating each sample's expression in each common type"):
        for name in apply_merge(fractions, merge)[0]:
            model = CellTypeExpression(analysis.basis, name, merge=merge, check_scale=check_scale)
            try:
                analysis.type_expression[name] = model.fit_transform(X, proportions=fractions).reindex(
                    used.index
                )
            except DesignError:
                refused.append(name)
    if refused:
        cause = f"Too rare for an expression of their own are the types {listing(refused, 30)}."
        warnings.warn(
            DataWarning(cause, Remedy("Related types can be taken together with {}.", "merge")), stacklevel=1
        )


def _of_types(analysis: Analysis) -> pd.DataFrame:
    """The fractions without any unexplained share, which is no type and has no profile."""
    if analysis.deconvolver is None:
        return analysis.fractions
    known = analysis.fractions[analysis.deconvolver.fitted_basis_.types]
    return known.div(known.sum(axis=1), axis=0).rename_axis(columns=analysis.fractions.columns.name)


def _enrichment(design: Design) -> pd.DataFrame | None:
    try:
        return over_representation(design.de, design.gene_sets, fdr=design.de.fdr)
    except InputError as error:  # which genes are tested is known only now, and the other results still hold
        warnings.warn(DataWarning(f"The gene sets could not be tested. {error.cause}"), stacklevel=1)
        return None

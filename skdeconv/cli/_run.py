"""``skdeconv run``: from a user's files to an analysis."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv._expression import Expression, as_names, listing
from skdeconv.cli._analysis import analyse, save
from skdeconv.cli._console import about, collected_warnings, step
from skdeconv.cli._folder import check_folder
from skdeconv.cli._inputs import (
    Reference,
    as_labels,
    pick_column,
    read_all_gene_sets,
    read_basis,
    read_bulk,
    read_measured,
    read_references,
    read_sheet,
    skipped,
)
from skdeconv.deconvolution import BasisMatrixSelector, QPDeconvolver
from skdeconv.differential import CellTypeSpecificDE
from skdeconv.report import Design

_NEED_GROUPS = ("control", "case", "covariates", "subjects", "merge", "gene_sets")
_PEOPLE = r"(?i)^(donor|subject|patient|participant|individual)(.?id)?$"
_NEED_A_REFERENCE = ("cell_type", "donor")


def main(options: Namespace) -> None:
    _refuse_idle_options(options)
    check_folder(options)
    with collected_warnings(options) as messages:
        with step("Reading"):
            bulk = read_bulk(options)
            bulk.obs = bulk.obs if options.samples is None else read_sheet(options.samples, bulk)
            design = _design(options, bulk.obs) if options.samples or options.group else None
        source, origin = _source(options, bulk)
        analysis = analyse(bulk, source, origin, design, options.seed)
        analysis.title = options.bulk.name
        save(analysis, bulk, messages, options)


def _refuse_idle_options(options: Namespace) -> None:
    own_types = options.references or options.signature or options.fractions
    for names, given, remedy in [
        (_NEED_GROUPS, options.samples or options.group, "groups to compare. Give --samples or --group"),
        (_NEED_A_REFERENCE, options.references, "a reference. Give --reference"),
        (["skip_types"], own_types, "types of your own. Give --reference, --signature or --fractions"),
        (["signature_log_base"], options.signature, "a signature. Give --signature"),
    ]:
        if not given and (idle := next((name for name in names if getattr(options, name)), None)):
            raise ValueError(f"--{idle.replace('_', '-')} needs {remedy}.")


def _design(options: Namespace, sheet: pd.DataFrame) -> Design:
    with about(options.samples or options.bulk):
        groups = as_labels(pick_column(sheet, options.group, "--group", "groups?|condition|class"))
        covariates = [pick_column(sheet, name, "--covariates") for name in options.covariates]
        subjects = pick_column(sheet, options.subjects, "--subjects") if options.subjects else None
    if groups.isna().any():
        blank = listing(groups.index[groups.isna()])
        warnings.warn(f"The samples {blank} have no group, and are left out of the comparison.", stacklevel=1)
    if subjects is None and not options.independent:
        subjects = _evident_subjects(sheet, groups.notna(), options.method)
    de = CellTypeSpecificDE(
        method=options.method,
        control=options.control,
        case=options.case,
        alternative=options.alternative,
        fdr=options.fdr,
        n_permutations=options.permutations,
        check_scale=options.check_scale,
        random_state=options.seed,
        n_jobs=-1,
    )
    table = pd.concat(covariates, axis=1) if covariates else None
    return Design(de, groups, table, subjects, read_all_gene_sets(options.gene_sets), options.merge)


def _evident_subjects(sheet: pd.DataFrame, compared: pd.Series, method: str) -> pd.Series | None:
    """A column such as "patient" in which someone recurs. Taking repeats as independent makes false calls."""
    for name, people in sheet.filter(regex=_PEOPLE).items():
        if people[compared].dropna().duplicated().any():
            if method == "cssam":
                raise ValueError(
                    f"Some samples share a value of {name!r}, but csSAM cannot allow for repeats. Use the "
                    "default method, or pass --independent if they come from different people."
                )
            warnings.warn(
                f"Samples with the same {name!r} were taken as repeats of one person. If they are not, run "
                "again with --independent.",
                stacklevel=1,
            )
            return people
    return None


def _source(options: Namespace, bulk: AnnData) -> tuple[Any, str]:
    """Measured fractions or a fitted deconvolver, and where it comes from, in words."""
    if options.fractions:
        return read_measured(options, bulk.obs_names), options.fractions.name
    deconvolver = QPDeconvolver(basis="blood", check_scale=options.check_scale)
    origin = "the bundled basis of human blood"
    if options.signature:
        origin = f"the signature matrix {options.signature.name}"
        deconvolver.set_params(basis=read_basis(options))
    elif options.references:
        with step("Learning a basis from the reference"):
            references = read_references(options)
            deconvolver.set_params(basis=_learn_basis(references, bulk, options))
        files = ", ".join(reference.name for reference in references)
        origin = f"a basis selected from {files} by specificity and a multinomial elastic net [Shannon]"
    return deconvolver.fit(bulk), origin


def _learn_basis(references: list[Reference], bulk: AnnData, options: Namespace) -> pd.DataFrame:
    labels = pd.concat([reference.labels for reference in references], ignore_index=True)
    labels = labels.mask(labels.isin(skipped(options, labels.dropna().unique())))
    extras: dict[str, Any] = {"genes": as_names(bulk.var_names)}
    if options.donor:
        extras["donors"] = np.concatenate(
            [pick_column(r.sheet, options.donor, "--donor") for r in references]
        )
    X = references[0].expression
    if len(references) > 1:
        studies = [Expression(r.expression, check_scale=False) for r in references]
        X = pd.concat([pd.DataFrame(s.dense(), columns=s.genes) for s in studies], ignore_index=True)
        extras["studies"] = np.repeat([r.name for r in references], [s.shape[0] for s in studies])
    selector = BasisMatrixSelector(n_jobs=-1, check_scale=options.check_scale)
    return selector.fit(X, labels.to_numpy(), **extras).basis_

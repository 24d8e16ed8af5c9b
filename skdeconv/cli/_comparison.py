"""From the sample sheet and the options to the design of a comparison."""

import warnings
from argparse import Namespace
from pathlib import Path

import pandas as pd
from anndata import AnnData

from skdeconv._expression import listing
from skdeconv.cli._sheets import pick_column, read_annotations, text_labels
from skdeconv.cli._wording import about
from skdeconv.differential import CellTypeSpecificDE
from skdeconv.differential._design import is_continuous
from skdeconv.enrichment import check_gene_sets
from skdeconv.exceptions import DataWarning, DesignError
from skdeconv.io import read_gene_sets
from skdeconv.report import Design

_PEOPLE = r"(?i)^(donor|subject|patient|participant|individual)(.?id)?$"


def read_design(options: Namespace, bulk: AnnData) -> Design:
    sheet = read_annotations(options.samples, bulk)
    with about(options.samples or options.bulk):
        groups = _outcome(pick_column(sheet, options.group, "--group", "groups?|condition|class"), options)
        covariates = [pick_column(sheet, name, "--covariates") for name in options.covariates]
        subjects = pick_column(sheet, options.subjects, "--subjects") if options.subjects else None
    if groups.isna().any():
        blank = listing(groups.index[groups.isna()])
        cause = f"The samples {blank} have no group, and are left out of the comparison."
        warnings.warn(DataWarning(cause), stacklevel=1)
    if subjects is None and not options.independent:
        subjects = _evident_subjects(sheet, groups.notna(), options.method)
    de = CellTypeSpecificDE(
        method=options.method,
        merge=options.merge,
        outcome=options.outcome,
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
    de.check_design(groups.dropna(), covariates=table, subjects=subjects)
    gene_sets = _read_all_gene_sets(options.gene_sets, bulk.var_names)
    return Design(de, groups, table, subjects, gene_sets, options.merge)


def _outcome(column: pd.Series, options: Namespace) -> pd.Series:
    """Numbers if the column is a quantity, and otherwise labels as they are typed in options."""
    labels = text_labels(column)
    if labels.isna().all():
        raise DesignError(f"The column {column.name!r} is empty. Fill it in, or choose another with --group.")
    known = column[labels.notna()]
    if is_continuous(known, options.outcome, options.control, options.case):
        return known.astype(float).reindex(column.index)
    return labels


def _evident_subjects(sheet: pd.DataFrame, compared: pd.Series, method: str) -> pd.Series | None:
    """A column such as "patient" in which someone recurs. Taking repeats as independent makes false calls."""
    for name, people in sheet.filter(regex=_PEOPLE).items():
        if not people[compared].dropna().duplicated().any():
            continue
        if method == "cssam":
            raise DesignError(
                f"Some samples share a value of {name!r}, but csSAM cannot allow for repeats. Use the "
                "default method, or pass --independent if they come from different people."
            )
        cause = (
            f"Samples with the same {name!r} were taken as repeats of one person. If they are not, run "
            "again with --independent."
        )
        warnings.warn(DataWarning(cause), stacklevel=1)
        return people
    return None


def _read_all_gene_sets(paths: list[Path], genes: pd.Index) -> dict[str, list[str]]:
    """The sets of several files, each of which must have some of ``genes``.

    A set whose name another set has already is told apart by the number and name of its file.
    """
    sets: dict[str, list[str]] = {}
    for number, path in enumerate(paths, start=1):
        with about(path):
            own = read_gene_sets(path)
            check_gene_sets(own, genes)
        for name, members in own.items():
            is_free = sets.get(name, members) == members
            sets[name if is_free else f"{name} (file {number}, {path.name})"] = members
    return sets

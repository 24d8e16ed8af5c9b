"""From the sample sheet and the options to the design of a comparison."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from skdeconv._expression import listing
from skdeconv.cli._sheets import names_people, pick_column, text_labels
from skdeconv.cli._wording import about
from skdeconv.differential import CellTypeSpecificDE, design_columns, is_continuous
from skdeconv.enrichment import check_gene_sets
from skdeconv.exceptions import DataWarning, DesignError
from skdeconv.io import read_gene_sets
from skdeconv.report import Design


def read_design(options: Namespace, bulk: AnnData) -> Design:
    sheet, control = bulk.obs, _control(options)
    with about(options.samples or options.bulk):
        kept = _kept(sheet, options.keep)
        if options.design:
            names = design_columns(options.design, sheet.columns)
            outcome = pd.concat([_numbers_or_labels(sheet[name][kept]) for name in names], axis=1)
        else:
            column = pick_column(sheet, options.group, "--group", "groups?|condition|class")
            outcome, names = _outcome(column[kept], options, control), [column.name]
        columns = [pick_column(sheet, name, "--covariates") for name in options.covariates]
        covariates = pd.concat(map(_numbers_or_labels, columns), axis=1) if columns else None
        subjects = pick_column(sheet, options.subjects, "--subjects") if options.subjects else None
    outcome = _without_blanks(outcome)
    de = CellTypeSpecificDE(
        method=options.method,
        merge=options.merge,
        outcome=options.outcome,
        design=options.design,
        term=options.term,
        control=control,
        case=options.case,
        alternative=options.alternative,
        fdr=options.fdr,
        n_permutations=options.permutations,
        check_scale=options.check_scale,
        random_state=options.seed,
        n_jobs=-1,
    )
    check = partial(de.check_design, outcome, covariates=covariates)
    check(subjects=subjects)
    if subjects is None and not options.independent:
        subjects = _evident_subjects(sheet.drop(columns=names), outcome.index, check)
    gene_sets = _read_all_gene_sets(options.gene_sets, bulk.var_names)
    return Design(de, outcome.reindex(sheet.index), covariates, subjects, gene_sets, options.merge)


def _without_blanks(outcome: Any) -> Any:
    blank = pd.DataFrame(outcome).isna()
    if blank.any(axis=None):
        lacked = f"value for {listing(blank.columns[blank.any()])}" if outcome.ndim == 2 else "group"
        samples = listing(blank.index[blank.any(axis=1)])
        cause = f"The samples {samples} have no {lacked}, and are left out of the comparison."
        warnings.warn(DataWarning(cause), stacklevel=1)
    return outcome.dropna()


def _control(options: Namespace) -> Any:
    """One group or, with a design, one for each column."""
    pairs = [each.split("=", 1) for each in options.control or []]
    if options.design and pairs and all(len(pair) == 2 for pair in pairs):
        return {column.strip(): group.strip() for column, group in pairs}
    if len(pairs) > 1:
        raise DesignError(
            "--control can be repeated only with --design, as in --control time=pre --control arm=a."
        )
    return options.control[0] if pairs else None


def _kept(sheet: pd.DataFrame, keep: dict[str, list[str]]) -> pd.Series:
    kept = pd.Series(True, sheet.index)
    for name, values in keep.items():
        labels = text_labels(pick_column(sheet, name, "--keep"))
        absent = [value for value in values if value not in set(labels)]
        if absent:
            raise DesignError(
                f"--keep names {listing(absent)}, but {name!r} has {listing(labels.dropna().unique(), 20)}."
            )
        kept &= labels.isin(values)
    if not kept.any():
        raise DesignError("No sample has all the values that --keep asks for. Leave some of them out.")
    return kept


def _numbers_or_labels(column: pd.Series) -> pd.Series:
    """People and categories are often numbered, but their numbers are no quantity."""
    labels = text_labels(column)
    if names_people(column.name) or isinstance(column.dtype, pd.CategoricalDtype):
        return labels
    known = column[labels.notna()].infer_objects()
    return known.reindex(column.index) if known.dtype.kind in "iuf" else labels


def _outcome(column: pd.Series, options: Namespace, control: Any) -> pd.Series:
    """Numbers if the column is a quantity, and otherwise labels as they are typed in options."""
    labels = text_labels(column)
    if labels.isna().all():
        raise DesignError(f"The column {column.name!r} is empty. Fill it in, or choose another with --group.")
    known = column[labels.notna()]
    if is_continuous(known, options.outcome, control, options.case):
        return known.astype(float).reindex(column.index)
    return labels


def _evident_subjects(
    sheet: pd.DataFrame, compared: pd.Index, check: Callable[..., None]
) -> pd.Series | None:
    """A column such as "patient" in which someone recurs. Repeats taken as independent make false calls."""
    for name, people in sheet.items():
        if not names_people(name) or not people[compared].dropna().duplicated().any():
            continue
        cause = (
            f"Samples with the same {name!r} were taken as repeats of one individual. If they are not, run "
            "again with --independent."
        )
        try:
            check(subjects=people)
        except DesignError as error:
            raise DesignError(f"{cause} {error.cause}", *error.remedies) from error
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

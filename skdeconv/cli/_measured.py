"""Fractions that the user measured, and the types of a basis that their names stand for."""

import re
import warnings
from argparse import Namespace
from collections.abc import Iterable

import pandas as pd
from anndata import AnnData

from skdeconv._expression import align, listing, species_of
from skdeconv.basis import Basis, bundled_for
from skdeconv.cli._sheets import skipped
from skdeconv.cli._wording import about
from skdeconv.deconvolution import QPDeconvolver
from skdeconv.differential import apply_merge, refuse_overlap
from skdeconv.differential.model import match_types
from skdeconv.exceptions import DataWarning, DesignError, InputError, Remedy
from skdeconv.io import read_fractions


def read_measured(options: Namespace, samples: pd.Index) -> pd.DataFrame:
    """The table of --fractions, which must have a row for each sample."""
    with about(options.fractions):
        measured = align(read_fractions(options.fractions, samples=samples), samples, str(options.fractions))
        measured = measured.drop(columns=skipped(options, measured.columns))
        if measured.isna().all(axis=None):
            raise InputError("No sample has a fraction. Fill in the table, or leave out --fractions.")
        try:
            refuse_overlap(measured.sum(axis=1, min_count=1).dropna())
        except DesignError as error:
            raise DesignError(error.cause, Remedy("{} leaves columns out.", "--skip-types")) from error
    return measured


def read_calibration(options: Namespace, samples: pd.Index) -> pd.DataFrame:
    """The table of --calibrate, which may cover any of the samples."""
    with about(options.calibrate):
        measured = read_fractions(options.calibrate, samples=samples).dropna(how="all")
        known = measured.index.isin(samples)
        if not known.any():
            raise InputError(
                f"Its samples are named {listing(measured.index, 3)}, and those of the expression "
                f"{listing(samples, 3)}. Use the same names in both."
            )
        if not known.all():
            cause = f"The samples {listing(measured.index[~known])} have no expression, and are left out."
            warnings.warn(DataWarning(cause), stacklevel=1)
        if not (options.references or options.signature):  # else --skip-types is checked against those
            skipped(options, measured.columns)
    return measured[known].drop(columns=options.skip_types, errors="ignore")


def spellings(names: Iterable[str], basis: Basis) -> dict[str, str]:
    """The type or lineage for each name that differs from one only as "neutrophils" or "B cells" do."""
    nodes = [*basis.profiles.columns, *basis.uncounted.columns, *basis.parents.values()]
    by_stem = {_stem(node): node for node in nodes}
    if len(by_stem) < len(set(nodes)):  # the basis's own names differ that little
        return {}
    return {name: by_stem[_stem(name)] for name in names if name not in nodes and _stem(name) in by_stem}


def _stem(name: str) -> str:
    return re.sub(r"(?<=.)(cells?|s)$", "", re.sub(r"[ _.]", "", str(name).lower()))


def merge_for(measured: pd.DataFrame, basis: Basis, merge: dict[str, list[str]]) -> dict[str, list[str]]:
    """``merge``, after the entries that tell stage two what each differently spelled column stands for."""
    spelled = spellings(measured.columns.difference(list(merge)), basis)
    return {name: [node] for name, node in spelled.items()} | merge


def bundled_basis_for(measured: pd.DataFrame, bulk: AnnData, options: Namespace) -> Basis | None:
    """The first bundled basis that knows every measured type and explains most of the samples."""
    # One with an open remainder explains any solid tissue, so it comes last.
    for basis in sorted(
        bundled_for(species_of(bulk.var_names)), key=lambda basis: basis.remainder is not None
    ):
        try:
            match_types(basis, apply_merge(measured, merge_for(measured, basis, options.merge))[1])
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                fit = QPDeconvolver(basis, check_scale=options.check_scale).fit(bulk).diagnose(bulk)
        except InputError:  # other types, or other genes
            continue
        if fit["explained"].mean() > 0.5:
            return basis
    return None

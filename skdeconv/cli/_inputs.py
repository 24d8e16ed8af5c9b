"""Read the files that the options name."""

import os
import re
import warnings
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skdeconv._expression import Expression, align, as_names, listing
from skdeconv.cli._console import about
from skdeconv.cli._parser import READING
from skdeconv.io import (
    read_anndata,
    read_fractions,
    read_gene_sets,
    read_mapping,
    read_samples,
    read_signature,
)
from skdeconv.preprocessing import collapse_probes

_LARGEST_TOTAL = 1.1
_MIXTURES = re.compile(r"(?i)(whole[ _-]?blood|pbmcs?|bulk|mix|mixed|mixture|unsorted)")


@dataclass(frozen=True)
class Reference:
    """A study's sorted samples or cells, with their annotations and types (NaN where not to be used)."""

    name: str
    expression: AnnData
    sheet: pd.DataFrame
    labels: pd.Series


def read_bulk(options: Namespace) -> AnnData:
    with about(options.bulk):
        bulk = read_anndata(options.bulk, **{name: getattr(options, name) for name in READING})
        if options.clip_negative:
            values = bulk.X[:]
            values = values.maximum(0) if sparse.issparse(values) else np.maximum(values, 0)
            bulk = AnnData(values, bulk.obs, bulk.var, bulk.uns)
        Expression(bulk, check_scale=options.check_scale)
        if not bulk.obs_names.is_unique:
            repeated = bulk.obs_names[bulk.obs_names.duplicated()].unique()
            raise ValueError(f"The samples {listing(repeated)} occur twice. Give each a name of its own.")
    if options.probes is None:
        return bulk
    if (genes := read_mapping(options.probes, bulk.var_names)).empty:
        raise ValueError(f"{options.probes} gives no probe a gene. Fill in its column of symbols.")
    return AnnData(collapse_probes(bulk, genes, check_scale=options.check_scale), bulk.obs)


def read_measured(options: Namespace, samples: pd.Index) -> pd.DataFrame:
    measured = align(read_fractions(options.fractions, samples=samples), samples, str(options.fractions))
    measured = measured.drop(columns=skipped(options, measured.columns))
    if (total := measured.sum(axis=1).median()) > _LARGEST_TOTAL:
        raise ValueError(
            f"{options.fractions}: The fractions of a typical sample sum to {total:.0%}, so some of "
            f"{listing(measured.columns, 20)} overlap. Leave those out with --skip-types."
        )
    return measured


def read_basis(options: Namespace) -> pd.DataFrame:
    with about(options.signature):
        basis = read_signature(options.signature, log_base=options.signature_log_base)
        Expression(basis.T, check_scale=options.check_scale)
    return basis.drop(columns=skipped(options, basis.columns))


def skipped(options: Namespace, types: Iterable[str]) -> list[str]:
    """The types to leave out, which must be among ``types``."""
    if unknown := [name for name in options.skip_types if name not in set(types)]:
        raise ValueError(f"--skip-types names {listing(unknown)}, but the types are {listing(types, 30)}.")
    return options.skip_types


def read_sheet(path: Path | None, expression: AnnData) -> pd.DataFrame:
    """The annotations of each sample: from a sheet, or else those that came with the expression."""
    if path is None:
        return expression.obs
    sheet = read_samples(path, samples=expression.obs_names)
    return align(sheet, expression.obs_names, str(path))


def read_references(options: Namespace) -> list[Reference]:
    if not all("expression" in given for given in options.references):
        raise ValueError("Put --reference-samples and the like after the --reference that they describe.")
    paths = [given["expression"].resolve() for given in options.references]
    if len(set(paths)) < len(paths):
        raise ValueError("The same --reference is given twice. Give each study once.")
    # Named from the folder that they share, so that a report tells them apart but shows no private path.
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    names = [path.relative_to(folder).as_posix() for path in paths]
    return [_read_reference(*pair, options) for pair in zip(names, options.references, strict=True)]


def _read_reference(name: str, given: dict[str, Any], options: Namespace) -> Reference:
    path = given["expression"]
    with about(path):
        expression = read_anndata(path, log_base=given.get("log_base"), layer=given.get("layer"))
        Expression(expression, check_scale=options.check_scale)
    sheet = read_sheet(given.get("samples"), expression)
    with about(given.get("samples", path)):
        if sheet.columns.empty:
            raise ValueError(
                "Nothing tells the cell type of each sample. Give a sheet with --reference-samples."
            )
        labels = as_labels(pick_column(sheet, options.cell_type, "--cell-type", "cell.?types?|class"))
    if mixtures := [label for label in labels.dropna().unique() if _MIXTURES.fullmatch(label)]:
        warnings.warn(
            f"{path}: Left {listing(mixtures)} out of the reference, as it is not one cell type.",
            stacklevel=1,
        )
    return Reference(name, expression, sheet, labels.mask(labels.isin(mixtures)))


def read_all_gene_sets(paths: list[Path]) -> dict[str, list[str]]:
    """The sets of several files. A name that an earlier file has too gets its file's name."""
    sets: dict[str, list[str]] = {}
    for path in paths:
        for name, genes in read_gene_sets(path).items():
            sets[name if sets.get(name, genes) == genes else f"{name} ({path})"] = genes
    return sets


def pick_column(table: pd.DataFrame, name: str | None, flag: str, usual: str = "") -> pd.Series:
    """The column that is named, in any letter case; else the only one, or the one with a usual name."""
    if name in table.columns:
        return table[name]
    pattern = usual if name is None else re.escape(name)
    found = [column for column in table.columns if re.fullmatch(pattern, str(column), re.IGNORECASE)]
    if name is None and table.shape[1] == 1:
        found = list(table.columns)
    if len(found) != 1:
        cause = "It is not clear which column to use" if name is None else f"There is no column {name!r}"
        raise ValueError(f"{cause}; the columns are {listing(table.columns, 20) or 'none'}. Use {flag}.")
    return table[found[0]]


def some_samples(adata: AnnData, wanted: pd.Series, check_scale: bool) -> Any:
    """The wanted samples, read into memory only if others must be left out."""
    if wanted.all():
        return adata
    expression = Expression(adata, check_scale=check_scale)
    return expression.select(np.arange(expression.shape[1]))[wanted.to_numpy()]


def as_labels(column: pd.Series) -> pd.Series:
    """Labels as text, as they are typed in options, with NaN for blanks."""
    labels = pd.Series(as_names(column), column.index, dtype=object, name=column.name)
    return labels.mask(labels == "")

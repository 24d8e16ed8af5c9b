"""Read the files that the options name."""

import re
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skdeconv._expression import Expression, align, as_names, listing, stored
from skdeconv.cli._parser import READING
from skdeconv.cli._wording import about
from skdeconv.enrichment import check_gene_sets
from skdeconv.exceptions import FileFormatError, InputError, Remedy, ScaleError
from skdeconv.io import read_anndata, read_gene_sets, read_mapping, read_samples
from skdeconv.preprocessing import collapse_probes

_BULK_FLAGS = {name: f"--{name.replace('_', '-')}" for name in (*READING, "clip_negative")}
# The sum of the values below 0 over that of those above. It is about 1 for z-scores and log ratios.
_MOST_BACKGROUND = 0.2
_SAMPLES_TO_JUDGE_BACKGROUND = 64


def read_bulk(options: Namespace) -> AnnData:
    with about(options.bulk, _BULK_FLAGS):
        bulk = read_anndata(options.bulk, **{name: getattr(options, name) for name in READING})
        if options.clip_negative:
            bulk = _clipped(bulk)
        refuse_wrong_scale(bulk, options)
        if not bulk.obs_names.is_unique:
            repeated = bulk.obs_names[bulk.obs_names.duplicated()].unique()
            raise FileFormatError(
                f"The samples {listing(repeated)} occur twice. Give each a name of its own."
            )
    if options.probes is None:
        return bulk
    with about(options.probes):
        genes = read_mapping(options.probes, bulk.var_names)
        if genes.empty:
            raise FileFormatError("No probe is given a gene. Fill in the column of symbols.")
        return AnnData(collapse_probes(bulk, genes, check_scale=options.check_scale), bulk.obs)


def refuse_wrong_scale(adata: AnnData, options: Namespace) -> None:
    """Judge the scale of a file's values, with the remedy that only a command has."""
    try:
        Expression(adata, check_scale=options.check_scale)
    except ScaleError as error:
        if not 0 < _depth_below_zero(adata.X[:_SAMPLES_TO_JUDGE_BACKGROUND]) <= _MOST_BACKGROUND:
            raise
        clip = Remedy("If they are background-subtracted intensities, pass {}.", "clip_negative")
        raise ScaleError(error.cause, *error.remedies, clip) from error


def _clipped(bulk: AnnData) -> AnnData:
    values = bulk.X[:]
    if _depth_below_zero(values) > _MOST_BACKGROUND:
        raise ScaleError(
            "The values below 0 are too large to be background, so --clip-negative would hide a wrong scale. "
            "Z-scores and log ratios cannot be used: start from unscaled values.",
            Remedy("If they are logs, read them with {}.", "log_base"),
        )
    values = values.maximum(0) if sparse.issparse(values) else np.maximum(values, 0)
    return AnnData(values, bulk.obs, bulk.var, bulk.uns)


def _depth_below_zero(block: Any) -> float:
    values = stored(block)
    below, above = -values.sum(where=values < 0, dtype=float), values.sum(where=values > 0, dtype=float)
    return below / max(above, below, np.finfo(float).tiny)


def skipped(options: Namespace, types: Iterable[str]) -> list[str]:
    """The types to leave out, which must be among ``types``."""
    unknown = [name for name in options.skip_types if name not in set(types)]
    if unknown:
        raise InputError(f"--skip-types names {listing(unknown)}, but the types are {listing(types, 30)}.")
    return options.skip_types


def read_annotations(path: Path | None, expression: AnnData) -> pd.DataFrame:
    """What is known of each sample: from a sheet, or else from the file of the expression."""
    if path is None:
        return expression.obs
    with about(path):
        sheet = read_samples(path, samples=expression.obs_names)
        return align(sheet, expression.obs_names, str(path))


def read_all_gene_sets(paths: list[Path], genes: pd.Index) -> dict[str, list[str]]:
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
        raise InputError(f"{cause}; the columns are {listing(table.columns, 20) or 'none'}. Use {flag}.")
    return table[found[0]]


def some_samples(adata: AnnData, wanted: pd.Series, check_scale: bool) -> Any:
    """The wanted samples, read into memory only if others must be left out."""
    if wanted.all():
        return adata
    expression = Expression(adata, check_scale=check_scale)
    return expression.select(np.arange(expression.shape[1]))[wanted.to_numpy()]


def text_labels(column: pd.Series) -> pd.Series:
    """Labels as text, as they are typed in options, with NaN for blanks."""
    labels = pd.Series(as_names(column), column.index, dtype=object, name=column.name)
    return labels.mask(labels == "")

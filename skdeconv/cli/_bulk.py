"""Read the bulk expression that the options name, and judge its scale."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skdeconv._expression import Expression, listing, stored
from skdeconv.cli._parser import READING, flag_of
from skdeconv.cli._wording import about
from skdeconv.exceptions import FileFormatError, Remedy, ScaleError
from skdeconv.io import read_anndata, read_mapping
from skdeconv.preprocessing import collapse_probes

_BULK_FLAGS = {name: flag_of(name) for name in (*READING, "clip_negative")}
# The sum of the values below 0 over that of those above. It is about 1 for z-scores and log ratios.
_MOST_BACKGROUND = 0.2
_SAMPLES_TO_JUDGE_BACKGROUND = 64


def read_bulk(options: Namespace) -> AnnData:
    with about(options.bulk, _BULK_FLAGS):
        bulk = read_anndata(
            options.bulk, samples=options.samples, **{name: getattr(options, name) for name in READING}
        )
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


def some_samples(adata: AnnData, wanted: pd.Series, check_scale: bool) -> Any:
    """The wanted samples, read into memory only if others must be left out."""
    if wanted.all():
        return adata
    expression = Expression(adata, check_scale=check_scale)
    return expression.select(np.arange(expression.shape[1]))[wanted.to_numpy()]

"""Merge the columns that stand for one gene.

Sequencing divides a gene's reads among its transcripts or loci, so these are added up. Array probes each
measure the whole gene, some of them poorly, so the largest is taken.
"""

import re
import warnings
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression._blocks import stored, to_dense
from skdeconv._expression._names import listing
from skdeconv._expression._scale import FEWEST_GENES, is_whole, looks_logged, off_round_totals
from skdeconv.exceptions import DataWarning, Remedy

PROBE_ID = re.compile(r".+_[as]t|ILMN_\d+|A_\d+_P\d+", re.I)
SEQUENCE_ID = re.compile(
    r"ENS[A-Z]*[GT]\d{11}.*|[NX][MR]_\d+.*|uc\d{3}[a-z]{3}.*|MSTRG\..+|FB(?:gn|tr)\d+", re.I
)

_IDS_TO_JUDGE = 200
_GENES_OF_AN_ARRAY = 1000


def are_parts(block: Any, ids: Sequence[str] = ()) -> bool:
    """Whether the columns of one gene are parts of it, by their ids or else by the values of some samples."""
    ids = ids[:: max(1, len(ids) // _IDS_TO_JUDGE)]
    for pattern, verdict in ((PROBE_ID, False), (SEQUENCE_ID, True)):
        if 2 * sum(bool(pattern.fullmatch(name)) for name in ids) > len(ids):
            return verdict
    values = stored(block)
    n_cells = block.shape[0] * block.shape[1]
    # An array has a background, so even its rounded intensities are neither 0 nor 1.
    if n_cells - np.count_nonzero(values) > 0.001 * n_cells or off_round_totals(block) < 0.02:
        return True
    return is_whole(block) and (block.shape[1] < _GENES_OF_AN_ARRAY or bool((values == 1).any()))


def repeated_columns(block: Any, keys: Any) -> np.ndarray:
    """The columns that repeat an earlier one's key and values, as a row pasted twice does."""
    keys = pd.Index(keys)
    shared = np.flatnonzero(keys.duplicated(keep=False))
    values = to_dense(block[:, shared]).T
    is_repeat = pd.DataFrame(values).assign(key=keys[shared]).duplicated().to_numpy()
    return shared[is_repeat & (np.nan_to_num(values) != 0).any(axis=1)]


def merge_duplicates(frame: pd.DataFrame, ids: Sequence[str] | None = None) -> pd.DataFrame:
    """Samples x genes with one column for each name. ``ids`` names the probe or transcript of each column."""
    named = frame.columns != ""
    ids = list(compress(frame.columns if ids is None else ids, named))
    frame = frame if named.all() else frame.loc[:, named]
    if frame.columns.is_unique:
        return frame
    values = frame.to_numpy()
    adds_up = are_parts(values, ids)
    if adds_up and ((values < 0).any() or (frame.shape[1] >= FEWEST_GENES and looks_logged(values))):
        adds_up = False
        cause = (
            f"The rows of {listing(frame.columns[frame.columns.duplicated()].unique())} cannot be added up, "
            "as they are not on the linear scale, so each gene got the largest of its values."
        )
        warnings.warn(DataWarning(cause, Remedy("Read logs with {}.", "log_base", 2)), stacklevel=3)
    repeats = repeated_columns(values, frame.columns + "\t" + pd.Index(ids, dtype=object))
    kept = np.delete(np.arange(frame.shape[1]), repeats)
    genes = frame.iloc[:, kept].T.groupby(level=0, sort=False)
    return (genes.sum(min_count=1) if adds_up else genes.max()).T

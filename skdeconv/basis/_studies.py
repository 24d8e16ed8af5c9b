"""Pool studies from different platforms, and learn how they differ.

``means`` is studies x types x genes throughout, with NaN where a study lacks a type or a gene.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skdeconv._expression import listing
from skdeconv.exceptions import DataWarning

_POOLING_FLOOR = 0.02  # share of a study's mean expression that is added before taking logs
_DISTANCE_FLOOR = 0.005  # the same, where studies are compared with the pool
_GENE_FLOOR = 0.01  # share of a gene's highest level, under which a type's part in it fades
_RIDGE = 1e-8  # it leaves at zero the study effects that no shared type fixes
_LEAST_VARIANCE = 0.15  # of a gene's log level on a new platform, however well the studies agree
_N_DIRECTIONS = 12
_LEVEL_SHARE = 0.2  # how far a study's overall gene levels count among the directions
_MARKER_ERROR = 0.5  # of a typical marker's log; the solver's prior is set against an error of 1


def warn_of_unlinked(means: np.ndarray, names: pd.Index) -> None:
    has_type = (~np.isnan(means).all(axis=2)).astype(int)
    n_parts, part = connected_components(sparse.csr_array(has_type @ has_type.T))
    if n_parts > 1:
        cause = (
            f"The studies {listing(names[part == 0])} share no cell type with {listing(names[part != 0])}, "
            "so differences between their platforms will pass for differences between cell types. Add "
            "samples of a type that both have, and spell its label alike."
        )
        warnings.warn(DataWarning(cause), stacklevel=2)


def join_studies(
    means: np.ndarray, profiles: np.ndarray, studies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit log mean = type effect + study effect to each gene.

    Returns the pool as genes x types, and ``profiles`` less the effects of their ``studies``.
    """
    measured = ~np.isnan(means)
    genes = measured.any(axis=1)
    shared = genes.all(axis=0)
    scale = np.array([np.nanmean(study[:, shared] if shared.any() else study) for study in means])
    unit = np.exp(np.log(scale).mean())
    logs = np.log(np.nan_to_num(means) / scale[:, None, None] + _POOLING_FLOOR)

    offsets = _study_effects(logs, measured)
    effects = ((logs - offsets[:, None]) * measured).sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
    pool = np.where(measured.any(axis=0), np.exp(effects), np.nan)
    profiles = (profiles / scale[studies, None] + _POOLING_FLOOR) * np.exp(-offsets[studies])
    return unit * np.maximum(pool - _POOLING_FLOOR, 0).T, unit * np.maximum(profiles - _POOLING_FLOOR, 0)


def _study_effects(logs: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Studies x genes, by least squares. Genes that the same studies measure share their equations."""
    type_means = (logs * measured).sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
    departures = ((logs - type_means) * measured).sum(axis=1)
    patterns = np.packbits(measured.reshape(-1, measured.shape[2]), axis=0).T
    offsets = np.empty_like(departures)
    by_pattern = pd.Series(range(len(patterns))).groupby([row.tobytes() for row in patterns])
    for genes in by_pattern.indices.values():
        has = measured[:, :, genes[0]].astype(float)
        n_types = np.maximum(has.sum(axis=1), 1)
        equations = np.diag(n_types * (1 + _RIDGE)) - has / np.maximum(has.sum(axis=0), 1) @ has.T
        offsets[:, genes] = np.linalg.solve(equations, departures[:, genes])
    return offsets


class Disagreement:
    """How the studies depart from their pool H, which is genes x types.

    Attributes
    ----------
    variance : ndarray of shape (n_genes,)
        That of each gene's log level between the studies.
    reliability : ndarray of shape (n_genes,)
        The precision of each gene's level on a new platform.
    """

    def __init__(self, means: np.ndarray, H: np.ndarray) -> None:
        H = H / H.mean()
        expected = np.where(np.isnan(means), np.nan, H.T)
        units = (np.nanmean(means**0.5, axis=(1, 2)) / np.nanmean(expected**0.5, axis=(1, 2))) ** 2
        ratios = (means / units[:, None, None] + _DISTANCE_FLOOR) / (expected + _DISTANCE_FLOOR)
        distances = np.ma.masked_invalid(np.log(ratios))

        # A study's level of a gene is judged in the types that express it; the rest is particular to a type.
        level = np.ma.average(distances, axis=1, weights=np.broadcast_to(H.T + _DISTANCE_FLOOR, means.shape))
        particular = (distances - level[:, None]).filled(0)
        self.variance = level.var(axis=0).filled(np.inf)
        self.reliability = 1 / (self.variance + _LEAST_VARIANCE)

        # A type's departure shifts a mixture by as much as that type gives of the gene.
        floor = _GENE_FLOOR * H.max(axis=1) + _POOLING_FLOOR
        part = H / (H.sum(axis=1) + H.shape[1] * floor)[:, None]
        overall = _LEVEL_SHARE * (level - level.mean(axis=0)).filled(0)
        self._shifts = np.vstack([*(particular * part.T), overall]) / np.sqrt(len(means))

    def directions(self, markers: np.ndarray) -> np.ndarray:
        """Genes x directions: the leading ways in which the studies differ on the markers, for all genes."""
        blends = np.linalg.svd(self._shifts[:, markers], full_matrices=False)[0][:, :_N_DIRECTIONS]
        directions = self._shifts.T @ blends / _MARKER_ERROR
        return directions * np.where(directions[markers].sum(axis=0) < 0, -1, 1)

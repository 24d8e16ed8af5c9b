"""Find a basis's genes in bulk samples, and refuse samples that cannot be fitted."""

import warnings

import numpy as np
import pandas as pd

from skdeconv._expression import Expression, listing, looks_like_mouse, match_genes, no_shared_genes
from skdeconv.basis import Basis
from skdeconv.basis._markers import markers_needed
from skdeconv.basis._mixture import Mixture
from skdeconv.exceptions import DataWarning, GeneError, InputError, Remedy

CHANCE_OVERLAP = 0.01  # two kinds of gene id can have this share of their names in common
_THIN_COVERAGE = 0.35  # share of a type's markers below which the table was most likely filtered


def locate(basis: Basis, mixture: Mixture, expression: Expression) -> np.ndarray:
    """Where each gene that the mixture reads is in the samples, or -1."""
    genes = basis.profiles.index
    matches = match_genes(genes, expression.genes)
    columns, n_found = matches[mixture.read], (matches >= 0).sum()
    if n_found <= CHANCE_OVERLAP * min(len(genes), expression.shape[1]):
        raise no_shared_genes(basis.markers, expression)
    counts, enough = mixture.count_markers(columns[None] >= 0)
    if not enough[0]:
        raise GeneError(
            f"{_too_few(basis, mixture, counts[0])} Among the absent ones are "
            f"{listing(basis.markers.difference(genes[matches >= 0], sort=False))}. Give all genes, "
            "unfiltered. For a small panel, learn the basis from the panel's genes."
        )
    return columns


def warn_of_species(basis: Basis, expression: Expression) -> None:
    """Mouse symbols match human ones through their letter case, which works well enough to go unnoticed."""
    if expression.genes is None or not looks_like_mouse(expression.genes):
        return
    genes = basis.profiles.index
    exact = genes.isin(expression.genes)
    by_case = (match_genes(genes, expression.genes) >= 0) & ~exact
    if by_case.sum() > exact.sum() and not looks_like_mouse(genes):
        cause = (
            "The genes are spelled like those of a mouse or rat, and match the human ones of the basis "
            "through letter case alone. Many markers differ between species, so the fractions are a "
            "rough guide at best. Learn a basis from a reference of the same species."
        )
        warnings.warn(DataWarning(cause), stacklevel=4)


def check_fitted(fits: np.ndarray, basis: Basis, mixture: Mixture, samples: pd.Index, strict: bool) -> None:
    """Name the samples that could not be fitted, or not in their units. Unless ``strict``, they get NaN."""
    failed, off_scale = ~fits["shares"].any(axis=1), fits["off_scale"]
    if (off_scale & ~failed).any():
        cause = (
            f"The samples {listing(samples[off_scale])} are not in the units of the basis, which the linear "
            "fit needs, so their fractions are wrong. Normalise both alike."
        )
        warnings.warn(DataWarning(cause, Remedy("Or use {}.", "method", "robust")), stacklevel=4)
    if not failed.any():
        _warn_of_filtering(fits, basis, mixture)
        return
    short = ~fits["enough"]
    if short.any():
        problem = (
            f"{_too_few(basis, mixture, fits['markers'][short].min(axis=0))} That is in the samples "
            f"{listing(samples[short])}. An absent gene or NaN means not measured: if it stands for no "
            "reads, fill it with 0. Otherwise give all genes, or drop those samples."
        )
    else:
        problem = (
            f"The samples {listing(samples[failed])} are zero on all markers of the basis: they failed, or "
            "are too sparse to fit. Drop them."
        )
    if strict:
        raise (GeneError if short.any() else InputError)(problem)
    warnings.warn(DataWarning(f"{problem} Their fractions are NaN."), stacklevel=4)
    fits["shares"][failed] = np.nan


def _too_few(basis: Basis, mixture: Mixture, counts: np.ndarray) -> str:
    short = (counts < markers_needed(mixture.n_markers)) & mixture.counted
    if not short.any():
        return f"Too few markers were measured to fit: only {counts.sum()} of {mixture.n_markers.sum()}."
    names = basis.profiles.columns
    types = [f"{listing([names[k]])} ({counts[k]} of {mixture.n_markers[k]})" for k in np.flatnonzero(short)]
    return f"Too few markers were measured for {', '.join(types[:20])}."


def _warn_of_filtering(fits: np.ndarray, basis: Basis, mixture: Mixture) -> None:
    """Markers that survive a filter on expression are those that run high, and so does their type."""
    thin = (fits["markers"].max(axis=0, initial=0) < _THIN_COVERAGE * mixture.n_markers) & mixture.counted
    if thin.any() and len(fits):
        cause = (
            f"Most markers of {listing(basis.profiles.columns[thin], 20)} are absent, and so are their "
            "reserves, which can bias the fractions. If genes were filtered, give the unfiltered table."
        )
        warnings.warn(DataWarning(cause), stacklevel=5)

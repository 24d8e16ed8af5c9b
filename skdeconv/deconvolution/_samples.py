"""Find a basis's genes in bulk samples, and refuse samples that cannot be fitted."""

import warnings

import numpy as np
import pandas as pd

from skdeconv._expression import Expression, listing, match_genes, no_shared_genes
from skdeconv.basis import Basis
from skdeconv.deconvolution._model import Model
from skdeconv.exceptions import DataWarning, GeneError, InputError, Remedy

CHANCE_OVERLAP = 0.01  # two kinds of gene id can have this share of their names in common
_THIN_COVERAGE = 0.35  # share of a type's markers below which the table was most likely filtered


def locate(basis: Basis, model: Model, expression: Expression) -> np.ndarray:
    """Where each gene that the model reads is in the samples, or -1."""
    genes = basis.profiles.index
    matches = match_genes(genes, expression.genes)
    columns, n_found = matches[model.read], (matches >= 0).sum()
    if n_found <= CHANCE_OVERLAP * min(len(genes), expression.shape[1]):
        raise no_shared_genes(basis.markers, expression)
    counts, enough = model.markers.count(model.markers.pick(columns[None, model.markers.columns] >= 0))
    if not enough[0]:
        raise GeneError(
            f"{_too_few(basis, model, counts[0])} Among the absent ones are "
            f"{listing(basis.markers.difference(genes[matches >= 0], sort=False))}. Give all genes, "
            "unfiltered. For a small panel, learn the basis from the panel's genes."
        )
    return columns


def check_fitted(records: np.ndarray, basis: Basis, model: Model, samples: pd.Index, strict: bool) -> None:
    """Refuse samples that could not be fitted, unless they are left to the verdict.

    That takes a sample that lacks markers which others have, and an empty one among shallow ones, such as a
    spot beside the tissue. Among deep samples, an empty one is a fault in the table.
    """
    failed, short = np.isnan(records["shares"][:, 0]), ~records["enough"]
    if records["off_scale"].any():
        cause = (
            f"The samples {listing(samples[records['off_scale']])} are not in the units of the basis, which "
            "the linear fit needs, so their fractions are wrong. Normalise both alike."
        )
        warnings.warn(DataWarning(cause, Remedy("Or use {}.", "method", "robust")), stacklevel=4)
    if not short.all():
        _warn_of_filtering(records, basis, model)

    is_judged = "shallow" in (records.dtype.names or ())
    empty = failed & ~short
    if short.any() and (short.all() or not is_judged):
        error: InputError = GeneError(
            f"{_too_few(basis, model, records['markers'][short].min(axis=0))} That is in the samples "
            f"{listing(samples[short])}. An absent gene or NaN means not measured: if it stands for no "
            "reads, fill it with 0. Otherwise give all genes, or drop those samples."
        )
    elif empty.any() and not (is_judged and (records["shallow"] & ~failed).any()):
        error = InputError(
            f"The samples {listing(samples[empty])} are zero on all markers of the basis: they failed, or "
            "are too sparse to fit. Drop them."
        )
    else:
        return
    if strict:
        raise error
    warnings.warn(DataWarning(f"{error} Their fractions are NaN."), stacklevel=4)


def _too_few(basis: Basis, model: Model, counts: np.ndarray) -> str:
    names, wanted = basis.profiles.columns, model.markers.n_markers
    short = np.flatnonzero(counts < model.markers.needed)
    if not short.size:
        return f"Too few markers were measured to fit: only {counts.sum():.0f} of {wanted.sum()}."
    types = [f"{listing([names[k]])} ({counts[k]:.0f} of {wanted[k]})" for k in short]
    return f"Too few markers were measured for {', '.join(types[:20])}."


def _warn_of_filtering(records: np.ndarray, basis: Basis, model: Model) -> None:
    """Markers that survive a filter on expression are those that run high, and so does their type."""
    thin = (records["markers"].max(axis=0) < _THIN_COVERAGE * model.markers.n_markers) & model.counted
    if thin.any():
        cause = (
            f"Most markers of {listing(basis.profiles.columns[thin], 20)} are absent, and so are their "
            "reserves, which can bias the fractions. If genes were filtered, give the unfiltered table."
        )
        warnings.warn(DataWarning(cause), stacklevel=5)

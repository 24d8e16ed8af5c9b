"""Simulated references and cohorts whose truth is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv.exceptions import InputError

# Usual shares of the white cells in adult blood.
_BLOOD = {"Neutrophil": 0.52, "CD4 T": 0.17, "Monocyte": 0.09, "CD8 T": 0.09, "B": 0.07, "NK": 0.06}


@dataclass(frozen=True)
class Cohort:
    """A simulated two-group cohort.

    Attributes
    ----------
    expression : DataFrame of shape (n_samples, n_genes)
    groups : Series of "control" and "case"
    fractions : DataFrame of shape (n_samples, n_types)
        The exact fractions that were mixed.
    changes : DataFrame
        The ``gene``, ``cell_type`` and ``log2_fold_change`` of everything that truly differs.
    """

    expression: pd.DataFrame
    groups: pd.Series
    fractions: pd.DataFrame
    changes: pd.DataFrame


def make_profiles(
    cell_types: Sequence[str] = tuple(_BLOOD), *, n_genes: int = 1000, random_state: int | None = 0
) -> pd.DataFrame:
    """Simulate the mean expression of some cell types, as genes x types, each summing to a million.

    Three genes in ten are markers, 4 to 64 times higher in one type; the others vary a little.

    Parameters
    ----------
    cell_types : list of str, optional
        By default the six types of blood.
    n_genes : int, default=1000
    random_state : int or None, default=0

    Returns
    -------
    DataFrame of shape (n_genes, n_types)

    Examples
    --------
    >>> make_profiles(["liver", "brain"], n_genes=200).shape
    (200, 2)
    """
    rng, n_types = np.random.default_rng(random_state), len(cell_types)
    logs = rng.normal(0, 1.5, (n_genes, 1)) + rng.normal(0, 0.3, (n_genes, n_types))
    markers = rng.permutation(n_genes)[: n_genes * 3 // 10]
    logs[markers] -= 3
    logs[markers, np.arange(markers.size) % n_types] += rng.uniform(2, 6, markers.size)
    profiles = pd.DataFrame(2**logs, [f"G{i + 1:04}" for i in range(n_genes)], list(cell_types))
    return profiles / profiles.sum() * 1e6


def make_reference(
    profiles: pd.DataFrame | None = None,
    *,
    n_per_type: int = 6,
    noise: float = 0.2,
    random_state: int | None = 0,
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate sorted samples of each cell type.

    Parameters
    ----------
    profiles : DataFrame of shape (n_genes, n_types), optional
        Mean expression; by default that of :func:`make_profiles`, as in :func:`make_cohort`.
    n_per_type : int, default=6
    noise : float, default=0.2
        Standard deviation of the natural log of a gene between donors.
    random_state : int or None, default=0

    Returns
    -------
    expression : DataFrame of shape (n_types * n_per_type, n_genes)
    labels : Series

    Examples
    --------
    >>> reference, labels = make_reference(n_per_type=3)
    >>> reference.shape, labels.nunique()
    ((18, 1000), 6)
    """
    profiles = make_profiles() if profiles is None else profiles
    names = [f"{cell_type} {i + 1}" for cell_type in profiles for i in range(n_per_type)]
    labels = pd.Series(profiles.columns.repeat(n_per_type), names, name="cell_type")
    means = np.repeat(profiles.to_numpy().T, n_per_type, axis=0)
    values = means * _scatter(_stream(random_state, 1), noise, means.shape)
    return pd.DataFrame(values, names, profiles.index), labels


def make_cohort(
    profiles: pd.DataFrame | None = None,
    *,
    n_per_group: int = 24,
    changed: Sequence[str] | None = None,
    n_changed: int = 50,
    fold_change: float = 3.0,
    shift: float = 0.0,
    noise: float = 0.1,
    random_state: int | None = 0,
) -> Cohort:
    """Simulate bulk samples of controls and cases, with genes changed in some cell types.

    Parameters
    ----------
    profiles : DataFrame of shape (n_genes, n_types), optional
        Mean expression; by default that of :func:`make_profiles`, as in :func:`make_reference`.
        The six blood types are mixed around their usual shares, and any others around equal shares.
    n_per_group : int, default=24
    changed : list of str, optional
        The types in which genes change; by default the most abundant one.
    n_changed : int, default=50
        Genes that change in each of them, half up and half down, drawn from those of which the type
        expresses at least the average over the types.
    fold_change : float, default=3.0
    shift : float, default=0.0
        Natural log of the factor by which cases have more of the most abundant type.
    noise : float, default=0.1
        Standard deviation of the natural log of a gene between donors, within each type. Measurement
        adds half as much again.
    random_state : int or None, default=0

    Returns
    -------
    Cohort

    Examples
    --------
    >>> cohort = make_cohort(changed=["Monocyte"], n_changed=20)
    >>> cohort.expression.shape, len(cohort.changes)
    ((48, 1000), 20)
    """
    profiles = make_profiles() if profiles is None else profiles
    rng, types = _stream(random_state, 2), profiles.columns
    usual = pd.Series(_BLOOD)[types] if types.isin(list(_BLOOD)).all() else pd.Series(1.0, types)
    changed = [usual.idxmax()] if changed is None else changed
    unknown = [name for name in changed if name not in types]
    if unknown:
        raise InputError(f"changed lists {listing(unknown)}, but the cell types are {listing(types, 30)}.")

    shifted = usual * np.exp(shift * (types == usual.idxmax()))
    concentration = max(25, 2 * len(types))  # at 25, a share of a half has an SD of 0.1 between samples
    centres = [concentration * shares / shares.sum() for shares in (usual, shifted)]
    fractions = np.vstack([rng.dirichlet(centre, n_per_group) for centre in centres])

    log2_folds = pd.DataFrame(0.0, profiles.index, types)
    for name in changed:
        expressed = profiles.index[profiles[name] >= profiles.mean(axis=1)]
        if len(expressed) < n_changed:
            raise InputError(f"{name!r} expresses only {len(expressed)} genes well. Lower n_changed.")
        genes = rng.choice(expressed, n_changed, replace=False)
        log2_folds.loc[genes, name] = np.resize([1, -1], n_changed) * np.log2(fold_change)

    is_case = np.repeat([False, True], n_per_group)
    values = np.zeros((is_case.size, len(profiles)))
    for share, name in zip(fractions.T, types, strict=True):
        means = profiles[name].to_numpy() * 2 ** np.outer(is_case, log2_folds[name])
        values += share[:, None] * means * _scatter(rng, noise, values.shape)
    values *= _scatter(rng, noise / 2, values.shape)

    samples = [f"S{i + 1:03}" for i in range(is_case.size)]
    changes = log2_folds.melt(var_name="cell_type", value_name="log2_fold_change", ignore_index=False)
    return Cohort(
        pd.DataFrame(values, samples, profiles.index),
        pd.Series(np.where(is_case, "case", "control"), samples, name="group"),
        pd.DataFrame(fractions, samples, types),
        changes.query("log2_fold_change != 0").reset_index(names="gene"),
    )


def _stream(seed: int | None, purpose: int) -> np.random.Generator:
    """Separate streams, so that one seed gives a reference and a cohort independent noise."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[purpose]))


def _scatter(rng: np.random.Generator, sd: float, shape: tuple[int, ...]) -> np.ndarray:
    """Log-normal factors with mean 1."""
    return rng.lognormal(-(sd**2) / 2, sd, shape)

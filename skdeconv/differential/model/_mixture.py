"""Each source's share of each sample's RNA, and of each gene. This is the one place that finds them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skdeconv._solvers.amounts import fit_amounts, smooth_fractions
from skdeconv.differential.model._cohort import Cohort
from skdeconv.differential.model._sources import Sources

FEWEST_GUIDES = 50
_LEAST_FRACTION = 0.05  # of the type's mean: a count of 0 does not mean that there are no such cells
# First guesses at the RNA of a source that has no given fraction, and of one too rare to be counted.
_UNGIVEN_SHARE, _RARE_SHARE = 0.02, 0.005
# Standard deviations of a log share: one that was given, a part of one that was, and one that was not.
_GIVEN_DOUBT, _PART_DOUBT, _UNGIVEN_DOUBT, _RARE_DOUBT = 0.3, 0.7, 1.5, 0.5
# Those of a source's log expression around the basis: for a given type, and for any other source.
_PROFILE_DOUBT, _WIDE_DOUBT = 0.7, 1.5
_BLIND_DOUBT = 1.2
_PLATFORM_VARIANCE, _LEAST_VARIANCE = 0.4, 0.01  # of a gene's log around the basis, and around its own mean
_MEAN_WORTH, _MARKER_WORTH = 0.1, 0.25
_N_MARKERS, _LEAST_MARK = 150, 0.1  # a source's markers, and the least share of each that it gives
_FEWEST_MARKS = 3
_AMBIENT = 0.02  # of a gene's level in the tissue: a basis cannot show that a type has less
_DETECTED, _SURELY_DETECTED = 0.012, 0.15  # of the basis's mean: about 0.5 and 5 transcripts in a million
_FOREIGN_RATIO = 4.5  # of a gene that is this much higher than the basis allows, half is unexplained


@dataclass(frozen=True)
class Mixture:
    """How a cohort's genes are made up. Columns are the sources and, last, a background that never varies.

    Attributes
    ----------
    sources : Sources
    usual : ndarray of shape (n_sources + 1,)
        The mean amounts. Those of the sources sum to 1, and the background's is 1.
    parts : ndarray of shape (n_genes, n_sources + 1)
        The share of each gene that each is expected to give at those amounts.
    doubt : ndarray of shape (n_genes, n_sources + 1)
        The standard deviation of the log of each part.
    known : ndarray of bool, of shape (n_genes,)
        Whether the basis has the gene.
    mean_fractions : ndarray of shape (n_given,)
    scale : ndarray of shape (n_sources,)
        What turns the RNA that the fractions imply into rough amounts.
    markers : ndarray
        The genes by which the amounts are corrected, with the ``centre`` and ``noise`` of their misses.
    """

    sources: Sources
    usual: np.ndarray
    parts: np.ndarray
    doubt: np.ndarray
    known: np.ndarray
    mean_fractions: np.ndarray
    scale: np.ndarray
    markers: np.ndarray
    centre: np.ndarray
    noise: np.ndarray

    def profiles(self, offset: np.ndarray, genes: np.ndarray | slice) -> np.ndarray:
        """What the amounts mix into some genes' values, with the cohort's ``offset`` in the background."""
        profiles = self.parts[genes] / self.usual
        profiles[:, -1] += offset[genes]
        return profiles

    def amounts(self, fractions: np.ndarray, logs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """(n_samples, n_sources + 1), for each sample by itself, from its fractions and its markers' logs."""
        amounts = _with_background(
            closed(_implied(self.sources, fractions, self.mean_fractions) * self.scale)
        )
        if self.markers.size:
            profiles, doubt = (
                self.profiles(offset, self.markers),
                np.append(_amount_doubt(self.sources), 1e-3),
            )
            amounts = fit_amounts(logs - self.centre, profiles, self.noise, _MARKER_WORTH, amounts, doubt)
        return _with_background(closed(amounts[:, :-1]))

    def beside(
        self, fractions: pd.DataFrame, rows: np.ndarray, amounts: np.ndarray
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The fractions with the compartments' RNA over that of the counted cells, and with all sources'.

        In the second, a source that too few genes mark is NaN, since its amount is only a guess.
        """
        units, n_given = self.sources.units, self.sources.n_given
        of_units, others = amounts[:, :-1] @ units.to_numpy().T, np.full((len(fractions), len(units)), np.nan)
        others[rows] = (
            of_units * (fractions.to_numpy()[rows].sum(axis=1) / of_units[:, :n_given].sum(axis=1))[:, None]
        )
        n_marks = (self.parts[self.markers, :-1] @ units.to_numpy().T >= _LEAST_MARK).sum(axis=0)
        tables = others[:, : self.sources.n_tested], np.where(n_marks >= _FEWEST_MARKS, others, np.nan)
        names = pd.Index([*fractions.columns, *units.index[n_given:]], name=fractions.columns.name)
        counted, whole = (np.hstack([fractions, table[:, n_given:]]) for table in tables)
        return pd.DataFrame(counted, fractions.index, names[: counted.shape[1]]), pd.DataFrame(
            whole, fractions.index, names
        )


def learn_mixture(sources: Sources, cohort: Cohort, fractions: np.ndarray) -> tuple[Mixture, np.ndarray]:
    """The mixture of a cohort, and its samples' amounts. The design plays no part in either."""
    means, n_genes, nothing = fractions.mean(axis=0), cohort.level.size, np.empty(0, dtype=int)
    rough = _implied(sources, fractions, means)
    known = np.zeros(n_genes, dtype=bool) if sources.profiles is None else ~np.isnan(sources.profiles[:, 0])
    usual, doubt = rough.mean(axis=0), np.full((n_genes, rough.shape[1] + 1), _BLIND_DOUBT)
    if sources.profiles is None:
        parts = np.tile(np.append(0.95 * usual, 0.05), (n_genes, 1))
        if cohort.guides.size >= FEWEST_GUIDES:
            rough = smooth_fractions(cohort.values[:, cohort.guides].T, rough)
        blind = (
            np.append(usual, 1),
            parts,
            doubt,
            known,
            means,
            np.ones(usual.size),
            nothing,
            nothing,
            nothing,
        )
        return Mixture(sources, *blind), _with_background(rough)

    basis, level = sources.profiles[known] / sources.profiles[known].mean(), cohort.level[known]
    usable = (level >= np.quantile(level, 0.3)) & basis.any(axis=1)
    usual = _usual_shares(sources, level[usable], basis[usable], usual)
    scale = usual / rough.mean(axis=0)
    parts = np.tile(np.append(usual / 2, 0.5), (n_genes, 1))
    parts[known] = _expected_parts(sources, cohort, known, basis, closed(rough * scale))
    doubt[known, :-1] = np.where(sources.units[: sources.n_given].any(), _PROFILE_DOUBT, _WIDE_DOUBT)
    for wide in {-1, -1 if sources.remainder is None else sources.remainder}:
        doubt[known, wide] = _WIDE_DOUBT

    given = parts[known, :-1] / (1 + cohort.offset[known, None]) * usable[:, None]
    last = np.sort(given, axis=0)[-min(_N_MARKERS, len(given))]
    markers = np.flatnonzero(known)[(given >= np.maximum(last, _LEAST_MARK)).any(axis=1)]
    mixture = Mixture(
        sources, np.append(usual, 1), parts, doubt, known, means, scale, nothing, nothing, nothing
    )
    logs = cohort.logs(markers).T
    amounts = mixture.amounts(fractions, logs, cohort.offset)
    for _ in range(2 if markers.size else 0):
        misses = logs - np.log(amounts @ mixture.profiles(cohort.offset, markers).T)
        centre = np.nanmean(misses, axis=0)
        noise = np.nanvar(misses - np.nanmedian(misses - centre, axis=1)[:, None], axis=0) + _LEAST_VARIANCE
        mixture = replace(mixture, markers=markers, centre=centre, noise=noise)
        amounts = mixture.amounts(fractions, logs, cohort.offset)
    return mixture, amounts


def _implied(sources: Sources, fractions: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The shares of the RNA that the given fractions imply, with a guess for each other source."""
    owners = sources.units.to_numpy()[: sources.n_given]
    lifted = np.hypot(fractions, _LEAST_FRACTION * means + 1e-9)
    given = closed(lifted / owners.sum(axis=1) @ owners * sources.rna_per_cell)
    return closed(given + ~owners.any(axis=0) * np.where(sources.rare, _RARE_SHARE, _UNGIVEN_SHARE))


def _amount_doubt(sources: Sources) -> np.ndarray:
    owners = sources.units.to_numpy()[: sources.n_given]
    return np.array([_UNGIVEN_DOUBT, _GIVEN_DOUBT, _PART_DOUBT])[(owners.sum(axis=1) @ owners).clip(0, 2)]


def _usual_shares(sources: Sources, level: np.ndarray, basis: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The sources' shares of the cohort's mean. A flat profile takes up an array's background."""
    profiles = _with_background(basis + _AMBIENT / 2 * basis.max(axis=1, keepdims=True) + _DETECTED)
    doubt = np.append(np.where(sources.rare, _RARE_DOUBT, _amount_doubt(sources).clip(0, 1)), 1)
    noise, start = np.full(level.size, _PLATFORM_VARIANCE), np.append(rough, _DETECTED)[None]
    return closed(fit_amounts(np.log(level)[None], profiles, noise, _MEAN_WORTH, start, doubt)[0, :-1])


def _expected_parts(
    sources: Sources, cohort: Cohort, known: np.ndarray, basis: np.ndarray, amounts: np.ndarray
) -> np.ndarray:
    """Follow the basis as far as it accounts for a gene's level in the samples that have least of it."""
    usual, level = amounts.mean(axis=0), cohort.level[known]
    expected = basis @ usual + _DETECTED
    level = level / np.median((level / expected)[expected >= np.median(expected)])
    ratios = (cohort.values[:, known] * level + _DETECTED) / (amounts @ basis.T + _DETECTED)
    tenth = (0.1 * (~np.isnan(ratios)).sum(axis=0)).astype(int)
    excess = np.maximum(np.sort(ratios, axis=0)[tenth, np.arange(tenth.size)], 1)[:, None]

    parts = closed(np.column_stack([(basis + _AMBIENT * expected[:, None]) * usual, 0 * level + _DETECTED]))
    if sources.remainder is not None:
        return (parts + (excess - 1) * (np.arange(usual.size + 1) == sources.remainder)) / excess
    # What is unexplained comes from a source that alone expresses the gene, or else from the background.
    alone = (basis / (basis.sum(axis=1, keepdims=True) + _SURELY_DETECTED)) ** 2
    unexplained = excess**2 / (excess**2 + _FOREIGN_RATIO**2)
    return (1 - unexplained) * parts + unexplained * np.column_stack([alone, 1 - alone.sum(axis=1)])


def _with_background(amounts: np.ndarray) -> np.ndarray:
    return np.column_stack([amounts, np.ones(len(amounts))])


def closed(amounts: np.ndarray) -> np.ndarray:
    """The amounts as shares of each row."""
    return amounts / amounts.sum(axis=-1, keepdims=True)

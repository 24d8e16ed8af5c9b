"""Each source's share of each sample's RNA, and of each gene. This is the one place that finds them."""

from dataclasses import dataclass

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
_FEWEST_MARKS, _QUIET = 3, 0.3  # the lowest genes, up to this quantile, say nothing of the amounts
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
    """

    sources: Sources
    usual: np.ndarray
    parts: np.ndarray
    doubt: np.ndarray
    known: np.ndarray
    mean_fractions: np.ndarray
    scale: np.ndarray

    def profiles(self, offset: np.ndarray, genes: np.ndarray | slice) -> np.ndarray:
        """What the amounts mix into some genes' values, with the cohort's ``offset`` in the background."""
        profiles = self.parts[genes] / self.usual
        profiles[:, -1] += offset[genes]
        return profiles

    def rough_amounts(self, fractions: np.ndarray) -> np.ndarray:
        """(n_samples, n_sources + 1), as each sample's given fractions imply them."""
        return _with_background(closed(_implied(self.sources, fractions, self.mean_fractions) * self.scale))

    def amounts(self, cohort: Cohort, fractions: np.ndarray) -> np.ndarray:
        """The same, corrected by the cohort's markers or, without a basis, by its main components."""
        rough = amounts = self.rough_amounts(fractions)
        if not self.known.any():
            enough = cohort.guides.size >= FEWEST_GUIDES
            return (
                _with_background(smooth_fractions(cohort.values[:, cohort.guides].T, rough[:, :-1]))
                if enough
                else rough
            )
        markers = np.flatnonzero(self.marks(cohort).any(axis=1))
        logs, profiles = cohort.logs(markers).T, self.profiles(cohort.offset, markers)
        doubt = np.append(_amount_doubt(self.sources), 1e-3)
        for _ in range(2 if markers.size else 0):  # each marker's level and noise are learned in turn
            misses = logs - np.log(amounts @ profiles.T)
            centre = np.nanmean(misses, axis=0)
            noise = (
                np.nanvar(misses - np.nanmedian(misses - centre, axis=1)[:, None], axis=0) + _LEAST_VARIANCE
            )
            found = fit_amounts(logs - centre, profiles, noise, _MARKER_WORTH, rough, doubt)
            amounts = _with_background(closed(found[:, :-1]))
        return amounts

    def marks(self, cohort: Cohort) -> np.ndarray:
        """A mask of (n_genes, n_sources): the well-measured genes of which each source gives most."""
        usable = self.known & (cohort.level >= np.quantile(cohort.level, _QUIET))
        given = self.parts[:, :-1] * (usable / (1 + cohort.offset))[:, None]
        return given >= np.maximum(np.sort(given, axis=0)[-min(_N_MARKERS, len(given))], _LEAST_MARK)

    def beside(
        self, cohort: Cohort, fractions: pd.DataFrame, rows: np.ndarray, amounts: np.ndarray
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The fractions with the compartments' RNA over that of the counted cells, and with all sources'.

        In the second, a source that too few genes mark is NaN, since its amount is only a guess.
        """
        units, n_given = self.sources.units.to_numpy(), self.sources.n_given
        of_units, others = amounts[:, :-1] @ units.T, np.full((len(fractions), len(units)), np.nan)
        others[rows] = (
            of_units * (fractions.to_numpy()[rows].sum(axis=1) / of_units[:, :n_given].sum(axis=1))[:, None]
        )
        names = pd.Index(
            [*fractions.columns, *self.sources.units.index[n_given:]], name=fractions.columns.name
        )
        whole = pd.DataFrame(np.hstack([fractions, others[:, n_given:]]), fractions.index, names)
        counted = whole.iloc[:, : fractions.shape[1] + self.sources.n_tested - n_given].copy()
        whole[
            self.sources.units.index[n_given:][
                (units @ self.marks(cohort).sum(axis=0))[n_given:] < _FEWEST_MARKS
            ]
        ] = np.nan
        return counted, whole


def learn_mixture(sources: Sources, cohort: Cohort, fractions: np.ndarray) -> Mixture:
    """How a cohort's genes are made up. The design plays no part in that."""
    means, n_genes = fractions.mean(axis=0), cohort.level.size
    rough = _implied(sources, fractions, means)
    known, usual = np.zeros(n_genes, dtype=bool), rough.mean(axis=0)
    parts, doubt = (
        np.tile(np.append(0.95 * usual, 0.05), (n_genes, 1)),
        np.full((n_genes, usual.size + 1), _BLIND_DOUBT),
    )
    if sources.profiles is not None:
        known = ~np.isnan(sources.profiles[:, 0])
        basis, level = sources.profiles[known] / sources.profiles[known].mean(), cohort.level[known]
        usable = (level >= np.quantile(level, _QUIET)) & basis.any(axis=1)
        usual = _usual_shares(sources, level[usable], basis[usable], usual)
        parts[:] = np.append(usual / 2, 0.5)
        parts[known] = _expected_parts(
            sources, cohort, known, basis, closed(rough * usual / rough.mean(axis=0))
        )
        sure = sources.units[: sources.n_given].any().to_numpy() & (
            np.arange(usual.size) != sources.remainder
        )
        doubt[known] = np.where(np.append(sure, False), _PROFILE_DOUBT, _WIDE_DOUBT)
    return Mixture(sources, np.append(usual, 1), parts, doubt, known, means, usual / rough.mean(axis=0))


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

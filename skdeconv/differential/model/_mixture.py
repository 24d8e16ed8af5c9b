"""Each source's amount in each sample, and its share of each gene. This is the one place that finds them."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skdeconv._solvers.amounts import fit_amounts, smooth_fractions
from skdeconv.differential.model._cohort import Cohort
from skdeconv.differential.model._sources import Sources
from skdeconv.exceptions import DataWarning

FEWEST_GUIDES = 50
_LEAST_FRACTION = 0.05  # of the type's mean: a count of 0 does not mean that there are no such cells
# First guesses at the RNA of a source that has no given fraction, and of one too rare to be counted.
_UNGIVEN_SHARE, _RARE_SHARE = 0.02, 0.005
# Standard deviations of logs: of a given type's amount, of its expression around the basis, and of any other.
_AMOUNT_DOUBT, _PROFILE_DOUBT, _WIDE_DOUBT = 0.3, 0.7, 1.2
_PLATFORM_VARIANCE, _LEAST_VARIANCE = 0.4, 0.01  # of a gene's log around the basis, and around its own mean
_N_MARKERS, _LEAST_MARK = 150, 0.1  # a source's markers, and the least share of each that it gives
_FEWEST_MARKS, _QUIET = 3, 0.3  # the lowest genes, up to this quantile, say nothing of the amounts
_AMBIENT = 0.01  # of a gene's level in the tissue: a basis cannot show that a type has less
_DETECTED = 0.012  # of the basis's mean: about half a transcript in a million
_BACKGROUND = 0.05  # its share of a gene, without a basis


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
        if cohort.guides.size < FEWEST_GUIDES:
            cause = (
                f"Only {cohort.guides.size} genes are well expressed, and {FEWEST_GUIDES} are needed to "
                "correct the fractions, so their errors can pass for changes. Give all measured genes."
            )
            warnings.warn(DataWarning(cause), stacklevel=3)
        elif not self.known.any():
            return _with_background(smooth_fractions(cohort.values[:, cohort.guides].T, rough[:, :-1]))
        markers = np.flatnonzero(self.marks(cohort).any(axis=1))
        logs, profiles = cohort.logs(markers).T, self.profiles(cohort.offset, markers)
        doubt = np.append(_amount_doubt(self.sources), 1e-3)
        for _ in range(2 if markers.size else 0):  # each marker's level and noise are learned in turn
            misses = logs - np.log(amounts @ profiles.T)
            centre = np.nanmean(misses, axis=0)
            noise = np.nanvar(misses - np.nanmedian(misses - centre, axis=1)[:, None], axis=0)
            found = fit_amounts(logs - centre, profiles, noise + _LEAST_VARIANCE, rough, doubt)[:, :-1]
            # Depth follows composition, so the genes are linear only in amounts that keep their own scale.
            amounts = _with_background(found / found.sum(axis=1).mean())
        return amounts

    def marks(self, cohort: Cohort) -> np.ndarray:
        """A mask of (n_genes, n_sources): the well-measured genes of which each source gives most."""
        usable = self.known & (cohort.level >= np.quantile(cohort.level, _QUIET))
        given = self.parts[:, :-1] * (usable / (1 + cohort.offset))[:, None]
        return _among_highest(given) & (given >= _LEAST_MARK)

    def beside(
        self, cohort: Cohort, fractions: pd.DataFrame, rows: np.ndarray, amounts: np.ndarray
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The fractions with the compartments' RNA over that of the counted cells, and with all sources'.

        In the second, a source that too few genes mark is NaN, since its amount is only a guess.
        """
        sources, given = self.sources, fractions.to_numpy()[rows].sum(axis=1, keepdims=True)
        ungiven = sources.units[sources.n_given :]
        counted = amounts[:, :-1] @ sources.counted
        others = pd.DataFrame(np.nan, fractions.index, ungiven.index)
        others.iloc[rows] = amounts[:, :-1] @ ungiven.to_numpy().T * given / counted[:, None]
        marked = ungiven @ self.marks(cohort).sum(axis=0) >= _FEWEST_MARKS
        compartments = others.iloc[:, : sources.n_tested - sources.n_given]
        # A type that was given as absent is among the others too, and must stand only once.
        fractions = fractions.drop(columns=compartments.columns, errors="ignore")
        others = (others * marked.map({True: 1, False: np.nan})).drop(
            columns=fractions.columns, errors="ignore"
        )
        tested, whole = (
            pd.concat([fractions, part], axis=1).rename_axis(columns=fractions.columns.name)
            for part in (compartments, others)
        )
        return tested, whole


def learn_mixture(sources: Sources, cohort: Cohort, fractions: np.ndarray) -> Mixture:
    """How a cohort's genes are made up. The design plays no part in that."""
    means, n_genes = fractions.mean(axis=0), cohort.level.size
    rough = _implied(sources, fractions, means)
    known, usual = np.zeros(n_genes, dtype=bool), rough.mean(axis=0)
    parts = np.tile(np.append((1 - _BACKGROUND) * usual, _BACKGROUND), (n_genes, 1))
    doubt = np.full(parts.shape, _WIDE_DOUBT)
    if sources.profiles is not None:
        known = ~np.isnan(sources.profiles[:, 0])
        basis = sources.profiles[known] / sources.profiles[known].mean()
        usual = _usual_shares(sources, cohort.level[known], basis, usual)
        expected = (basis + _AMBIENT * (basis @ usual + _DETECTED)[:, None]) * usual
        parts[:] = np.append(usual / 2, 0.5)  # a gene that the basis lacks may come from no source of it
        parts[known] = closed(np.column_stack([expected, np.full(len(basis), _DETECTED)]))
        sure = sources.counted
        if sources.remainder is not None:
            excess = _excess(cohort, known, basis, closed(rough * usual / rough.mean(axis=0)))
            parts[known, sources.remainder] += excess - 1
            parts, sure[sources.remainder] = closed(parts), False
        doubt[np.ix_(known, np.flatnonzero(sure))] = _PROFILE_DOUBT
        # What the basis leaves to the background may in truth come from any source.
        doubt[:, :-1] = np.hypot(doubt[:, :-1], _WIDE_DOUBT * parts[:, -1:] * usual / parts[:, :-1])
    return Mixture(sources, np.append(usual, 1), parts, doubt, known, means, usual / rough.mean(axis=0))


def _implied(sources: Sources, fractions: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The shares of the RNA that the given fractions imply, with a guess for each other source."""
    owners, lifted = sources.owners, np.hypot(fractions, _LEAST_FRACTION * means + 1e-9)
    given = closed(lifted / owners.sum(axis=1) @ owners * sources.rna_per_cell)
    return closed(given + ~sources.counted * np.where(sources.rare, _RARE_SHARE, _UNGIVEN_SHARE))


def _amount_doubt(sources: Sources) -> np.ndarray:
    """A source's amount is known only if it was given by itself, and not within a lineage."""
    return np.where(sources.owners.sum(axis=1) @ sources.owners == 1, _AMOUNT_DOUBT, _WIDE_DOUBT)


def _usual_shares(sources: Sources, level: np.ndarray, basis: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The sources' shares of the cohort's mean. A flat profile takes up an array's background."""
    usable = (level >= np.quantile(level, _QUIET)) & basis.any(axis=1)
    profiles = _with_background(basis + _AMBIENT * basis.max(axis=1, keepdims=True) + _DETECTED)[usable]
    doubt = np.append(_amount_doubt(sources), _WIDE_DOUBT)
    logs, start = np.log(level[usable]), np.append(rough, _DETECTED)[None]

    def fitted(genes: np.ndarray) -> np.ndarray:
        noise = np.full(genes.size, _PLATFORM_VARIANCE)
        return closed(fit_amounts(logs[None, genes], profiles[genes], noise, start, doubt)[0, :-1])

    of_all = fitted(np.arange(logs.size))
    of_markers = fitted(np.flatnonzero(_among_highest(closed(profiles[:, :-1])).any(axis=1)))
    # A source that no fraction holds down takes up the platform's bias in the genes that all cells share.
    bounded = ~sources.counted
    if sources.remainder is not None:
        bounded[sources.remainder] = False
    return closed(np.where(bounded, np.minimum(of_all, of_markers), of_all))


def _among_highest(shares: np.ndarray) -> np.ndarray:
    """A mask of the genes of which each source gives most, from (n_genes, n_sources)."""
    return shares >= np.sort(shares, axis=0)[-min(_N_MARKERS, len(shares))]


def _excess(cohort: Cohort, known: np.ndarray, basis: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """How many times higher than the basis allows each gene is, in the samples that have least of it."""
    expected, level = basis @ amounts.mean(axis=0) + _DETECTED, cohort.level[known]
    level = level / np.median((level / expected)[expected >= np.median(expected)])
    ratios = (cohort.values[:, known] * level + _DETECTED) / (amounts @ basis.T + _DETECTED)
    tenth = (~np.isnan(ratios)).sum(axis=0) // 10
    return np.maximum(np.sort(ratios, axis=0)[tenth, np.arange(tenth.size)], 1)


def _with_background(amounts: np.ndarray) -> np.ndarray:
    return np.column_stack([amounts, np.ones(len(amounts))])


def closed(amounts: np.ndarray) -> np.ndarray:
    """The amounts as shares of each row."""
    return amounts / amounts.sum(axis=-1, keepdims=True)

"""Each source's share of each sample's RNA, from rough fractions of some sources and the markers of all."""

import numpy as np

from skdeconv._solvers.amounts import fit_fractions, mean_fractions
from skdeconv._solvers.mixture import Genes
from skdeconv.differential._depth import choose_guides, depths, levels, pseudocounts, weighted_means
from skdeconv.differential._expectation import expect

_TRACE = 1e-9  # of a type that is absent from one group
_LEAST_FRACTION = 0.05  # of the type's mean: a count of 0 does not mean that there are no such cells
# First guesses at the RNA of a source that has no given fraction, and of one too rare to be counted.
_UNGIVEN_SHARE, _RARE_SHARE = 0.02, 0.005
_NOISE_SHARE = 0.012  # it is not fitted to the mean, where it would take up all that the basis has wrong
_QUIET, _LEAST_LEVEL = 0.3, 0.01  # the lowest genes are left out, and no type is taken for quite silent
_N_MARKERS, _LEAST_MARK = 60, 1 / 3  # a source's markers, and the least share of each that it gives
# Standard deviations of a log fraction: one that was given, a part of one that was, and one that was not.
_GIVEN_DOUBT, _PART_DOUBT, _UNGIVEN_DOUBT = 0.3, 0.7, 1.5


def rna_shares(
    X: np.ndarray,
    controls: np.ndarray,
    profiles: np.ndarray,
    rough: np.ndarray,
    owners: np.ndarray,
    rare: np.ndarray,
    remainder: int | None,
) -> np.ndarray:
    """Set each source's usual share by the controls' mean, and then each sample's by the markers.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_genes)
    controls : ndarray of bool, of shape (n_samples,)
    profiles : ndarray of shape (n_genes, n_sources)
        With NaN for a gene that the basis lacks. The last source is technical noise.
    rough : ndarray of shape (n_samples, n_sources)
        The RNA that the given fractions imply, which is 0 for the other sources.
    owners : ndarray of bool, of shape (n_given, n_sources)
        The sources that each given fraction takes in.
    rare : ndarray of bool, of shape (n_sources,)
    remainder : int or None

    Returns
    -------
    ndarray of shape (n_samples, n_sources)
    """
    depth, given = depths(X), owners.sum(axis=0) > 0
    level = weighted_means(X, depth, controls / controls.sum())
    known = ~np.isnan(profiles).any(axis=1)
    usable = known & (level > 0) & (level >= np.quantile(level[known], _QUIET)) & (profiles.max(axis=1) > 0)

    rough = np.where(given, lifted(rough), 1)
    usual = _usual_shares(level[usable], profiles[usable], rough[controls].mean(axis=0), given, rare)
    rough = closed(rough * usual / rough[controls].mean(axis=0))

    expected = expect(profiles[known], level[known], usual, given, remainder)
    shares = closed(np.exp(expected.prior) * np.append(usual, 1))[:, :-1]
    marks = _markers(shares * usable[known, None])
    rows = marks.any(axis=1)
    if not rows.any():
        return rough
    columns = np.flatnonzero(known)[rows]
    unit = levels(X, depth)
    markers = Genes(
        X[:, columns].T / depth / unit[columns, None],
        pseudocounts(X, depth, unit, choose_guides(X))[columns],
        np.zeros(columns.size),
        expected.prior[rows],
        expected.prior_variance[rows],
    )
    in_a_lineage = owners.sum(axis=1) @ owners > 1
    doubt = np.select([~given, in_a_lineage], [_UNGIVEN_DOUBT, _PART_DOUBT], _GIVEN_DOUBT)
    return fit_fractions(markers, marks[rows], rough, doubt, 1.0 - controls)


def _usual_shares(
    level: np.ndarray, profiles: np.ndarray, rough: np.ndarray, given: np.ndarray, rare: np.ndarray
) -> np.ndarray:
    """The sources' shares of a bulk's mean ``level``. So the given fractions may be of cells or of RNA."""
    start = np.select([given, rare], [rough / rough[given].sum(), _RARE_SHARE], _UNGIVEN_SHARE)[:-1]
    reference = profiles[:, :-1] + _LEAST_LEVEL * profiles.max(axis=1, keepdims=True)
    fitted = mean_fractions(level, reference, start)
    # Across platforms the fit is about as far off as a given fraction or a rare type's guess: meet halfway.
    halfway = np.sqrt(start * fitted)
    usual = np.where(rare[:-1], halfway, fitted)
    counted = given[:-1]
    usual[counted] = closed(halfway[counted]) * fitted[counted].sum()
    return closed(np.append(usual, _NOISE_SHARE))


def _markers(shares: np.ndarray) -> np.ndarray:
    """From each source's share of each gene, a mask of the genes that each dominates most."""
    last = np.sort(shares, axis=0)[-min(_N_MARKERS, len(shares))]
    return shares >= np.maximum(last, _LEAST_MARK)


def lifted(fractions: np.ndarray) -> np.ndarray:
    """The fractions, with those near 0 raised to a small part of their type's mean."""
    return np.hypot(fractions, _LEAST_FRACTION * fractions.mean(axis=0) + _TRACE)


def closed(amounts: np.ndarray) -> np.ndarray:
    """The amounts as shares of each row."""
    return amounts / amounts.sum(axis=-1, keepdims=True)

"""What a basis leads one to expect of each gene in a cohort: which sources give it, and how surely."""

from typing import NamedTuple

import numpy as np

# Standard deviations of a source's log expression: around the reference's for a given type and for any other
# source, and around the gene's mean where there is no reference.
_REFERENCE_DOUBT, _OTHER_DOUBT, _BLIND_DOUBT = 0.5, 1.0, 1.2
_BLIND_BACKGROUND = 0.05  # of a gene that has no reference
_AMBIENT = 0.02  # of a gene's bulk level: a reference cannot show that a type has less
# Of the reference's mean expression: about half a transcript in a million, and about five.
_DETECTION_LIMIT, _SURELY_DETECTED = 0.012, 0.15
_PLATFORM_RATIO = 4.5  # of a gene that is this much higher or lower than expected, half counts as unexplained
_LEAST_UNEXPLAINED = 0.1
_SWITCHED_ON = 0.15  # of the highest given type's level


class Expectation(NamedTuple):
    """Columns are the sources and, last, the background.

    Attributes
    ----------
    prior, prior_variance : ndarray of shape (n_genes, n_sources + 1)
        Of the log profile.
    expressed : ndarray of shape (n_genes, n_sources + 1)
        From 0 to 1, how far each has the gene switched on. It is 1 if unknown.
    unexplained : ndarray of shape (n_genes,)
        The share of the gene that may come from cells which the basis lacks.
    known : ndarray of bool, of shape (n_genes,)
        Whether the basis has the gene.
    """

    prior: np.ndarray
    prior_variance: np.ndarray
    expressed: np.ndarray
    unexplained: np.ndarray
    known: np.ndarray


def expect_nothing(n_genes: int, n_sources: int) -> Expectation:
    """Equal expression in all sources, with much doubt."""
    prior = np.tile(np.log(np.append(np.ones(n_sources), _BLIND_BACKGROUND)), (n_genes, 1))
    variance, unknown = np.full(prior.shape, _BLIND_DOUBT**2), np.zeros(n_genes, dtype=bool)
    return Expectation(prior, variance, np.ones(prior.shape), np.zeros(n_genes), unknown)


def expect(
    profiles: np.ndarray, level: np.ndarray, fractions: np.ndarray, given: np.ndarray, remainder: int | None
) -> Expectation:
    """Follow a basis's ``profiles`` as far as they account for the controls' mean ``level`` of each gene.

    ``profiles`` is (n_genes, n_sources), with NaN for a gene that the basis lacks. Its last source is
    technical noise. ``fractions`` are the controls' mean shares of the RNA.
    """
    known = ~np.isnan(profiles).any(axis=1)
    reference = profiles[known] / profiles[known].mean()
    expected = reference @ fractions + 1e-9
    observed = level[known] + 1e-9 * level[known].mean()
    high = expected >= np.median(expected)
    observed /= np.exp(np.median(np.log(observed / expected)[high]))
    doubt = np.where(np.append(given, False), _REFERENCE_DOUBT, _OTHER_DOUBT)
    if remainder is not None:  # it has no true profile, so it takes up whatever the others leave
        left = np.maximum(observed - expected, 0)
        reference[:, remainder] += left / fractions[remainder]
        expected, doubt[remainder] = expected + left, _BLIND_DOUBT

    # A gene far above its expected level has other sources. One far below it has a dead probe or lost reads,
    # and what is left of it is not the transcript that the basis measured.
    ratio = np.exp(np.abs(np.log((observed + _DETECTION_LIMIT) / expected)))
    unexplained = (ratio**2 / (ratio**2 + _PLATFORM_RATIO**2))[:, None]
    explained = np.pad((reference / expected[:, None] + _AMBIENT) * fractions, [(0, 0), (0, 1)])
    explained *= 1 - unexplained
    other = _likely_sources(reference) * unexplained

    result = expect_nothing(*profiles.shape)._replace(known=known)
    result.prior[known] = np.log((explained + other) / np.append(fractions, 1))
    result.prior_variance[known] = ((doubt * explained + _OTHER_DOUBT * other) / (explained + other)) ** 2
    enough = np.maximum(_SWITCHED_ON * reference[:, given].max(axis=1, keepdims=True), _SURELY_DETECTED)
    result.expressed[known, :-1] = np.minimum(reference / enough, 1) ** 2
    result.unexplained[known] = np.maximum(unexplained[:, 0], _LEAST_UNEXPLAINED)
    return result


def _likely_sources(reference: np.ndarray) -> np.ndarray:
    """Who gives a gene's unexplained RNA: a source that alone expresses it, or else the background."""
    cells = reference[:, :-1]
    specific = (cells / (cells.sum(axis=1, keepdims=True) + _SURELY_DETECTED)) ** 2
    return np.column_stack([specific, np.zeros(len(cells)), 1 - specific.sum(axis=1)]) + 1e-9

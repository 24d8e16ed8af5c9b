"""One small weighted ridge regression for each gene, by the sweep operator."""

from typing import NamedTuple

import numpy as np

from skdeconv._solvers.compilation import compiled


class RidgeFits(NamedTuple):
    """The coefficients are ordered as the columns: own, shared, then ``scaled``, whose last ones are tested.

    Attributes
    ----------
    null, full : ndarray of shape (n_genes, n_columns)
        Coefficients without and with the tested columns.
    variances : ndarray of shape (n_genes, n_columns)
        The diagonal of the full fit's inverse penalised Gram matrix.
    information : ndarray of shape (n_genes, n_tested, n_tested)
    score : ndarray of shape (n_genes, n_tested)
        With the other coefficients integrated out, tested coefficients d lower the penalised sum of
        squares by ``2 score'd - d' information d``, before their own penalty.
    """

    null: np.ndarray
    full: np.ndarray
    variances: np.ndarray
    information: np.ndarray
    score: np.ndarray


def fit_ridges(
    responses: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    shared: np.ndarray,
    scaled: np.ndarray,
    scales: np.ndarray,
    penalties: np.ndarray,
    n_tested: int,
    pairs: np.ndarray,
    correlations: np.ndarray,
) -> RidgeFits:
    """Regress each gene's responses on the columns ``own[gene]``, ``shared`` and ``scaled * scales[gene]``.

    Parameters
    ----------
    responses, weights, own, scales : ndarray of shape (n_genes, n_samples)
    shared, scaled : ndarray of shape (n_samples, any)
    penalties : ndarray of shape (n_genes, n_columns)
        Positive; each multiplies the square of its coefficient.
    n_tested : int
    pairs : ndarray of shape (n_pairs, 2)
        Samples whose errors are correlated.
    correlations : ndarray of shape (n_genes,)
    """
    n_genes = len(responses)
    null, full, variances = np.zeros((3, *penalties.shape))
    fits = RidgeFits(
        null, full, variances, np.empty((n_genes, n_tested, n_tested)), np.empty((n_genes, n_tested))
    )
    columns = np.vstack([shared.T, scaled.T])
    arrays = map(
        np.ascontiguousarray, (responses, weights, own, columns, scales, penalties, pairs, correlations)
    )
    _fit(shared.shape[1], *[*arrays, *fits])
    return fits


@compiled(fastmath=True)
def _fit(
    n_shared: int,
    responses: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    columns: np.ndarray,
    scales: np.ndarray,
    penalties: np.ndarray,
    pairs: np.ndarray,
    correlations: np.ndarray,
    null: np.ndarray,
    full: np.ndarray,
    variances: np.ndarray,
    information: np.ndarray,
    score: np.ndarray,
) -> None:
    p, n = penalties.shape[1], columns.shape[1]
    first_tested = p - score.shape[1]
    # Rows padded with zeros to whole vectors keep every loop over them in SIMD registers.
    width = (p + 16) // 16 * 16
    rows, gram, pivot = np.zeros((width, n)), np.zeros((width, width)), np.zeros((1, width))
    roots = np.zeros((2, n))
    for g in range(responses.shape[0]):
        for i in range(n):
            roots[0, i] = np.sqrt(weights[g, i])
            roots[1, i] = roots[0, i] * scales[g, i]
            rows[0, i] = roots[0, i] * own[g, i]
            rows[p, i] = roots[0, i] * responses[g, i]
        for j in range(p - 1):
            kind = int(j >= n_shared)
            for i in range(n):
                rows[j + 1, i] = columns[j, i] * roots[kind, i]
        rho = correlations[g]
        stretch = 1 / np.sqrt(1 - rho * rho)
        for pair in range(pairs.shape[0]):
            a, b = pairs[pair, 0], pairs[pair, 1]
            if weights[g, a] > 0 and weights[g, b] > 0:
                for j in range(p + 1):
                    rows[j, b] = (rows[j, b] - rho * rows[j, a]) * stretch
        np.dot(rows, rows.T, gram)

        for k in range(p):
            if k == first_tested:
                for a in range(k):
                    null[g, a] = gram[a, p]
                for a in range(p - k):
                    score[g, a] = gram[k + a, p]
                    for b in range(p - k):
                        information[g, a, b] = gram[k + a, k + b]
            inverse = 1 / (max(gram[k, k], 0.0) + penalties[g, k])
            for b in range(width):
                pivot[0, b] = gram[k, b] * inverse
            for a in range(p):
                factor = gram[a, k]
                for b in range(width):
                    gram[a, b] -= factor * pivot[0, b]
                gram[a, k] = factor * inverse
            for b in range(width):
                gram[k, b] = pivot[0, b]
            gram[k, k] = -inverse
        for a in range(p):
            full[g, a], variances[g, a] = gram[a, p], -gram[a, a]

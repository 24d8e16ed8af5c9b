"""Fit mixtures of close subtypes, whose split is drawn towards the usual one."""

import numpy as np

from skdeconv._solvers.robust import LogSolver

_SPLIT_SPREAD = 0.7  # standard deviation of the log of a subtype's share of its lineage
_LINEAGE_SPREAD = 3.0  # and of the log of a lineage's share, which hardly restrains it
_LONGEST_STEP = 1.0  # in the log of a share
_LEAST_SHARE = 1e-9


class RestrainedSolver(LogSolver):
    """A `LogSolver` with a normal prior on the log shares, about ``usual``.

    Close subtypes have few markers, and a platform's bias in them would push one subtype to 0 in every
    sample. The prior counts for less as the residuals shrink, so an exact mixture is recovered.

    Parameters
    ----------
    usual : ndarray of shape (n_types,)
        Positive shares.
    lineages : ndarray of shape (n_types,)
        The number of each type's lineage.
    """

    def __init__(
        self,
        H: np.ndarray,
        weights: np.ndarray,
        directions: np.ndarray,
        usual: np.ndarray,
        lineages: np.ndarray,
    ) -> None:
        super().__init__(H, weights, directions, solver=None)
        same = lineages[:, None] == lineages
        lineage_mean = same / same.sum(axis=1, keepdims=True)
        self.precision = (np.eye(len(usual)) - lineage_mean) / _SPLIT_SPREAD**2
        self.precision += (lineage_mean - 1 / len(usual)) / _LINEAGE_SPREAD**2
        self.usual = np.log(usual)

    def _move_shares(self, P: np.ndarray, q: np.ndarray, w: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """A Newton step in the logs of the shares, which keeps them positive."""
        prior = variance[:, None, None] * self.precision
        departure = np.log(np.maximum(w, _LEAST_SHARE)) - self.usual
        pull = w * (q - np.einsum("nij,nj->ni", P, w)) - np.einsum("nij,nj->ni", prior, departure)
        # The data and the prior leave the sum of the shares open; adding 1 to P holds it still.
        curvature = (P + 1) * w[:, :, None] * w[:, None] + prior
        step = np.linalg.solve(curvature, pull[..., None])[..., 0]
        moved = w * np.exp(np.clip(step, -_LONGEST_STEP, _LONGEST_STEP))
        return moved / moved.sum(axis=1, keepdims=True) - w

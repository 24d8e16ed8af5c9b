"""Tie fractions estimated from expression to the given ones.

Expression fixes the span of the fractions, but neither which direction is which type nor how much RNA a type
holds, since that can be traded against each sample's depth.
"""

import numpy as np

_CONTENT_VARIANCE = 0.1  # of a type's RNA content, relative to the mean
_FACTOR_SHRINKAGE = 40.0  # in samples: how far the estimates are trusted to be free of the hidden factors


def content_in(values: np.ndarray, fractions: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The c near 1 for which ``fractions @ c`` best follows positive ``values`` within the groups."""
    n_samples, n_types = fractions.shape
    design, target = np.column_stack([fractions, side]), values / values.mean() - 1
    unexplained = target - design @ np.linalg.lstsq(design, target)[0]
    spread = unexplained @ unexplained / max(n_samples - n_types - 1, 1)
    ridge = np.diag(np.append(np.full(n_types, spread / _CONTENT_VARIANCE), 0) + 1e-9)
    return 1 + np.linalg.solve(design.T @ design + ridge, design.T @ target)[:-1]


def anchor(
    estimated: np.ndarray, factors: np.ndarray, given: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit ``given`` by ``(estimated M + factors N) / (estimated . content)``, with content near ``start``.

    Returns the fitted fractions, and the multiplier of each sample's depth that goes with them.
    """
    n_samples, n_types = given.shape
    columns, shares, content = np.hstack([estimated, factors]), given.mean(axis=0)[:, None], start
    penalty = np.diag(np.append(np.full(n_types, 1e-9), np.full(factors.shape[1], _FACTOR_SHRINKAGE)))
    fitted = columns @ np.linalg.lstsq(columns, given)[0]
    for _ in range(3):
        scale = (estimated @ content).clip(0.2, 5)
        rough, scaled = fitted.clip(0, 1).T, columns / scale[:, None]
        weights = 1 / (rough * (1 - rough) + 0.3 * shares * (1 - shares) + 1e-9) ** 2  # errors are relative
        weights /= weights.mean(axis=1, keepdims=True)
        weighted = scaled.T * weights[:, None]
        solver = np.linalg.solve(weighted @ scaled + penalty, weighted)
        fitted = scaled @ np.einsum("kci,ik->ck", solver, given)

        # One Gauss-Newton step on the content, which shows only in the curvature of the relation.
        errors, slopes = (given - fitted).T, -fitted.T[:, :, None] * scaled[:, :n_types]
        slopes -= scaled @ (solver @ slopes)
        spread = (weights * errors**2).sum(axis=1, keepdims=True) / max(n_samples - n_types - 1, 1) + 1e-8
        pulls = (slopes * (_CONTENT_VARIANCE * weights / spread)[..., None]).reshape(-1, n_types).T
        gram = pulls @ slopes.reshape(-1, n_types) + np.eye(n_types)
        content = content + np.linalg.solve(gram, pulls @ errors.ravel() + start - content)
    totals = fitted.clip(1e-9).sum(axis=1)
    return fitted.clip(1e-9) / totals[:, None], scale * totals

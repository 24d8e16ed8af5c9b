"""The linear algebra of a step in the fit of genes to mixtures. Arrays have genes first."""

from typing import NamedTuple

import numpy as np


class Jacobian(NamedTuple):
    """The derivatives of each gene's log mean by its log profile, its changes and its covariates' effects.

    The first two are ``profile * amounts / mixed`` and that times ``side``. They are kept as factors, which
    makes every sum over the samples one matrix product for all genes.
    """

    profile: np.ndarray
    mixed: np.ndarray
    side: np.ndarray
    amounts: np.ndarray
    covariates: np.ndarray

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """(n_genes, n_samples): the derivatives times each gene's coefficients."""
        n_sources = self.profile.shape[1]
        logs, changes, effects = np.split(coefficients, [n_sources, 2 * n_sources], axis=1)
        moved = (logs * self.profile) @ self.amounts.T + (changes * self.profile) @ self.amounts.T * self.side
        return moved / self.mixed + effects @ self.covariates.T

    def project(self, values: np.ndarray) -> np.ndarray:
        """(n_genes, n_coefficients): the transpose times each gene's values."""
        scaled = values / self.mixed
        sums = [(part @ self.amounts) * self.profile for part in (scaled, scaled * self.side)]
        return np.hstack([*sums, values @ self.covariates])

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """(n_genes, n_coefficients, n_coefficients), with these weights on the samples."""
        amounts, covariates, column = self.amounts, self.covariates, self.profile[..., None]
        once, twice = weights / self.mixed, weights / self.mixed**2
        pairs = column * self.profile[:, None]
        by_power = np.vstack([twice, twice * self.side, twice * self.side**2])
        products = weighted_products(by_power, amounts, amounts)
        flat, tilted, curved = products.reshape(3, *pairs.shape) * pairs
        with_flat = weighted_products(once, amounts, covariates) * column
        with_tilted = weighted_products(once * self.side, amounts, covariates) * column
        own = weighted_products(weights, covariates, covariates)
        last_row = [with_flat.swapaxes(1, 2), with_tilted.swapaxes(1, 2), own]
        return np.block([[flat, tilted, with_flat], [tilted, curved, with_tilted], last_row])

    def columns(self) -> np.ndarray:
        """The derivatives themselves, as (n_genes, n_coefficients, n_samples)."""
        shares = self.profile[..., None] * self.amounts.T / self.mixed[:, None]
        covariates = np.broadcast_to(self.covariates.T, (len(shares), *self.covariates.T.shape))
        return np.concatenate([shares, shares * self.side[:, None], covariates], axis=1)


def weighted_products(weights: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each gene's weights w, ``left.T @ diag(w) @ right``."""
    products = (left[:, :, None] * right[:, None]).reshape(len(left), -1)
    return (weights @ products).reshape(len(weights), left.shape[1], right.shape[1])

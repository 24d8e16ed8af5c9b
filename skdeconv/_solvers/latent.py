"""Learn from many genes what the samples do not say: true fractions, depth, noise and hidden factors."""

from dataclasses import replace

import numpy as np

from skdeconv._solvers.anchor import anchor, content_in
from skdeconv._solvers.mixture import Genes, Linearised, Samples, improve, summarise
from skdeconv._solvers.moderation import shrink_correlations, shrink_variances

_ROUNDS, _MOST_FACTORS = 3, 12
_FRACTION_ERROR = 0.3  # the prior's relative standard deviation; many genes outweigh it


def learn_samples(genes: Genes, level: np.ndarray, samples: Samples) -> Samples:
    """Alternate between fitting the genes to the samples and the samples to the genes that did not change."""
    given, n_covariates = samples.fractions, samples.terms.shape[1]
    genes = improve(genes, samples, robust=False)
    for done in range(_ROUNDS):
        genes = improve(genes, samples)
        current = _Round(genes, level, samples)
        if done == 1:  # by now the error in the fractions is gone, and is not taken for a factor
            factors, penalties = current.factors()
            terms = np.hstack([samples.terms, factors])
            samples = replace(samples, terms=terms, penalties=np.append(samples.penalties, penalties))
            padded = np.insert(genes.coefficients, [n_covariates] * penalties.size, 0, axis=1)
            genes = improve(genes._replace(coefficients=padded), samples)
            current = _Round(genes, level, samples)
        samples = current.refit_samples(given, n_covariates)
        genes = genes._replace(correlation=pair_correlations(current.residuals, samples))
    return samples


def pair_correlations(residuals: np.ndarray, samples: Samples) -> np.ndarray:
    """Each gene's correlation between a subject's two samples."""
    if len(samples.pairs) < 3:
        return np.zeros(len(residuals))
    df = max(len(samples.pairs) - samples.fractions.shape[1], 2)
    return shrink_correlations(residuals[:, samples.pairs[:, 0]], residuals[:, samples.pairs[:, 1]], df)


class _Round:
    """The genes' fits to the samples as they now stand."""

    def __init__(self, genes: Genes, level: np.ndarray, samples: Samples) -> None:
        self.samples, self.model = samples, Linearised(genes, samples)
        self.fits, self.ridges, residuals = summarise(self.model)
        self.variances, _ = shrink_variances(self.fits.unexplained, self.fits.df, level)
        self.residuals = residuals / np.sqrt(self.variances)[:, None]

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """The residuals' components above the Marchenko-Pastur edge, and the penalties of their loadings."""
        n_genes, n_samples = self.residuals.shape
        strengths, directions = np.linalg.eigh(self.residuals.T @ self.residuals / n_genes)
        df = max(round(self.fits.df.mean()), 1)
        strengths, directions = strengths[::-1][:df], directions[:, ::-1]
        n_factors = 0
        while n_factors < min(_MOST_FACTORS, df // 2):
            edge = strengths[n_factors:].mean() * (1 + np.sqrt((df - n_factors) / n_genes)) ** 2
            if strengths[n_factors] <= edge:
                break
            n_factors += 1
        excess = np.maximum(strengths[:n_factors] / strengths[n_factors:].mean() - 1, 0.1)
        return directions[:, :n_factors] * np.sqrt(n_samples * self.samples.noise[:1].T), n_samples / excess

    def refit_samples(self, given: np.ndarray, n_covariates: int) -> Samples:
        """One Gauss-Newton step on each sample's fractions, depth and factors, and then its noise."""
        samples, n_types = self.samples, given.shape[1]
        factors = samples.terms[:, n_covariates:]
        gram, right = self._normal_equations(n_covariates)

        # The prior holds the fractions near the given ones, but leaves their sum, the depth, free.
        precision = 1 / (_FRACTION_ERROR * given + 0.02) ** 2
        pull = precision * given
        prior = np.tile(np.eye(right.shape[1]), (len(given), 1, 1))
        prior[:, :n_types, :n_types] *= precision[:, None]
        prior[:, :n_types, :n_types] -= np.einsum(
            "ij,ik,i->ijk", pull, pull, 0.999999 / (pull * given).sum(1)
        )
        right -= np.einsum("ijk,ik->ij", prior, np.hstack([samples.fractions - given, factors]))
        step = np.linalg.solve(gram + prior, right[..., None])[..., 0]

        amounts, factors = samples.fractions + step[:, :n_types], factors + step[:, n_types:]
        totals = amounts.sum(axis=1).clip(0.5, 2)
        estimated, depth = amounts / totals[:, None], samples.depth * totals
        fractions, scale = anchor(estimated, factors, given, content_in(1 / depth, estimated, samples.side))
        depth *= scale
        return replace(
            samples,
            fractions=fractions,
            depth=depth / depth.mean(),
            terms=np.hstack([samples.terms[:, :n_covariates], factors]),
            noise=self._noise(),
        )

    def _normal_equations(self, n_covariates: int) -> tuple[np.ndarray, np.ndarray]:
        """Of each sample's residuals, with no change allowed, on the genes' profiles and loadings.

        The loadings come from the fit that allows changes, so a change cannot pose as a factor.
        """
        model, n_terms = self.model, self.samples.terms.shape[1]
        profiles = 1 + self.ridges.null[:, 1 + n_terms : -self.fits.score.shape[1]]
        loadings = self.ridges.full[:, 1 + n_covariates : 1 + n_terms]
        evidence = self.fits.explained / self.variances
        unchanged = 1 / (1 + (evidence / (1.3 * np.median(evidence) + 1e-12)) ** 4)
        weights = (model.weights * (unchanged / self.variances)[:, None]).T
        scaled, residuals = weights * model.scales.T, model.residuals(self.ridges.null).T

        def products(weights: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return (weights @ (a[:, :, None] * b[:, None]).reshape(len(a), -1)).reshape(
                len(weights), a.shape[1], b.shape[1]
            )

        corner = products(scaled, profiles, loadings)
        gram = np.block(
            [
                [products(scaled * model.scales.T, profiles, profiles), corner],
                [corner.swapaxes(1, 2), products(weights, loadings, loadings)],
            ]
        )
        return gram, np.hstack([(scaled * residuals) @ profiles, (weights * residuals) @ loadings])

    def _noise(self) -> np.ndarray:
        """Move each sample's two variance multipliers towards what its residuals show."""
        samples, model = self.samples, self.model
        design = np.hstack([samples.terms, samples.mixing]) / np.sqrt(samples.noise[:1].T)
        penalties = np.append(samples.penalties, np.full(samples.mixing.shape[1], 1e-4))
        leverage = (design * np.linalg.solve(design.T @ design + np.diag(penalties), design.T).T).sum(axis=1)
        counting = model.counting / model.variances
        shares = np.stack([1 - counting, counting]) * model.measured
        observed = np.einsum("kgi,gi->ki", shares, self.residuals**2)
        ratio = (observed + 5) / (shares.sum(axis=1) * (1 - leverage) + 5)
        noise = samples.noise * ratio**0.7
        return np.maximum(noise / np.exp(np.log(noise).mean(axis=1, keepdims=True)), 0.5)

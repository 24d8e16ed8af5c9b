"""Learn from a cohort how its platform shows each gene."""

from dataclasses import replace

import numpy as np

from skdeconv._expression import Expression
from skdeconv.deconvolution._mixture import Mixture

FEWEST_SAMPLES = 5
_HALF_TRUST = 4  # samples at which a gene's own figures count for half


def learn_offsets(mixture: Mixture, expression: Expression, columns: np.ndarray, rows: np.ndarray) -> Mixture:
    """The mixture with each gene shifted by its mean residual in some rows, and weighed by its scatter."""
    if rows.sum() < FEWEST_SAMPLES:
        raise ValueError(
            f"learn_offsets needs at least {FEWEST_SAMPLES} samples that the basis explains, but there are "
            f"{rows.sum()}. Fit on the whole cohort, or leave it False."
        )
    residuals = expression.apply(mixture.residuals, columns)[rows]
    n = (~np.isnan(residuals)).sum(axis=0)
    mean = np.nansum(residuals, axis=0) / np.maximum(n, 1)
    squares = np.nansum((residuals - mean) ** 2, axis=0)
    typical = np.median(squares[n > 0] / n[n > 0]) + 1e-4
    variance = (squares + _HALF_TRUST * typical) / (n + _HALF_TRUST)
    weights = mixture.weights * 2 * typical / (variance + typical)
    return replace(mixture, offsets=mean * n / (n + _HALF_TRUST), weights=weights)

"""Learn from a cohort how its platform shows each gene."""

from dataclasses import replace

import numpy as np

from skdeconv._expression import Expression
from skdeconv.deconvolution._mixture import Mixture

FEWEST_SAMPLES = 5
_HALF_TRUST = 4  # samples at which a gene's mean residual counts for half


def learn_offsets(mixture: Mixture, expression: Expression, columns: np.ndarray, rows: np.ndarray) -> Mixture:
    """The mixture with each gene shifted by its mean residual in some rows."""
    if rows.sum() < FEWEST_SAMPLES:
        raise ValueError(
            f"learn_offsets needs at least {FEWEST_SAMPLES} samples that the basis explains, but there are "
            f"{rows.sum()}. Fit on the whole cohort, or leave it False."
        )
    residuals = expression.apply(mixture.residuals, columns)[rows]
    n = (~np.isnan(residuals)).sum(axis=0)
    return replace(mixture, offsets=np.nansum(residuals, axis=0) / (n + _HALF_TRUST))

"""Intervals for the fractions."""

import numpy as np
from scipy.special import ndtri

from skdeconv._solvers.guards import NEGLIGIBLE
from skdeconv.deconvolution._calibration import to_cells

_LEAST_ERROR, _SHARED_ERROR = 0.03, 0.14  # on the arcsine scale: always, and for each unit of scatter


def interval(
    records: np.ndarray, counted: np.ndarray, mrna: np.ndarray, spread: np.ndarray | None, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper ends for the ``counted`` types' shares of the cells, given their RNA per cell.

    They are symmetric in ``arcsin(sqrt(share))``, on which rare and common types err about alike. The error
    has two parts: what the fit implies if its genes err independently, and what they share. That is the
    type's ``spread`` in real cohorts where it was measured, and else it follows the markers' scatter.
    """
    shares = records["shares"][:, counted]
    covariance = records["covariance"][:, counted][:, :, counted]
    cells = to_cells(shares, mrna)
    moves = np.eye(len(mrna)) - cells[:, :, None]  # of the shares, as cells of one type are added
    slopes = moves / mrna / (shares / mrna).sum(axis=1)[:, None, None]
    independent = np.einsum("nik,nik->ni", slopes @ covariance, slopes) / (
        4 * cells * (1 - cells) + NEGLIGIBLE
    )

    shared = np.hypot(_LEAST_ERROR, _SHARED_ERROR * records["residual"][:, None])
    if spread is not None:
        shared = np.where(np.isnan(spread), shared, spread)
    reach = ndtri(0.5 + level / 2) * np.sqrt(np.maximum(independent, 0) + shared**2)
    lower, upper = (
        np.sin(np.clip(np.arcsin(np.sqrt(cells)) + side, 0, np.pi / 2)) ** 2 for side in (-reach, reach)
    )
    return lower, upper

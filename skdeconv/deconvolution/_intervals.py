"""Intervals for the fractions."""

import numpy as np
from scipy.special import ndtri

from skdeconv._solvers.guards import NEGLIGIBLE
from skdeconv.deconvolution._calibration import to_cells

_LEAST_SHARED_ERROR = 0.15  # in a type's log level, however well its markers agree
_SHARED_ERROR = 0.6  # and more, for each unit of the genes' own scatter


def interval(
    fits: np.ndarray, counted: np.ndarray, mrna: np.ndarray, measured_error: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper ends for the ``counted`` types' shares of the cells, given their RNA per cell.

    The error has two parts: what the genes' scatter implies if they err independently, and an error in
    each type's level that its markers share, taken to grow with that scatter. It is never less than the
    type's ``measured_error`` in real cohorts, where that is not NaN.
    """
    shares = fits["shares"][:, counted]
    covariance = fits["covariance"][:, counted][:, :, counted]
    cells = to_cells(shares, mrna)
    moves = np.eye(len(mrna)) - cells[:, :, None]  # of the shares, as cells of one type are added
    slopes = moves / mrna / (shares / mrna).sum(axis=1)[:, None, None]
    independent = np.einsum("nik,nik->ni", slopes @ covariance, slopes)

    # The shared error multiplies a type's odds against the rest, so it is lopsided.
    others = (cells**2).sum(axis=1, keepdims=True) - cells**2
    from_others = np.clip(others / ((1 - cells) ** 2 + NEGLIGIBLE), 0, 1)
    level_variance = _LEAST_SHARED_ERROR**2 + (_SHARED_ERROR * fits["residual"][:, None]) ** 2
    z = ndtri(0.5 + level / 2)
    factor = np.exp(z * np.sqrt(level_variance * (1 + from_others)))
    shared = (cells * f / (cells * f + 1 - cells) - cells for f in (1 / factor, factor))

    spread = z * np.sqrt(np.maximum(independent, 0))
    down, up = (np.fmax(np.hypot(side, spread), z * measured_error) for side in shared)
    return np.maximum(cells - down, 0), np.minimum(cells + up, 1)

"""What either method finds."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

ALTERNATIVES = ("two-sided", "greater", "less")


class GeneFindings(NamedTuple):
    """What the default method finds of each gene as a whole. Changes are on the log2 scale.

    Attributes
    ----------
    bulk_change, bulk_fdr : ndarray of shape (n_genes,)
        In the tissue.
    technical : ndarray of shape (n_genes,)
        The part of that change which follows the gene's length and GC content.
    change, fdr : ndarray of shape (n_genes,)
        Beyond composition.
    portion : ndarray of shape (n_genes, n_units + 1)
        The part of that change which each unit, and last the background, is expected to hold.
    """

    bulk_change: np.ndarray
    bulk_fdr: np.ndarray
    technical: np.ndarray
    change: np.ndarray
    fdr: np.ndarray
    portion: np.ndarray


class Findings(NamedTuple):
    """Arrays of shape (n_types, n_genes), unless noted.

    Attributes
    ----------
    control, case, se, statistic : ndarray
    fdr : ndarray
        Under the chosen alternative.
    curve_fdr, curve_calls : ndarray of shape (n_alternatives, n_types, n_points)
    detectable_fold : ndarray
        The smallest fold change that would usually be called.
    genes : GeneFindings or None
    """

    control: np.ndarray
    case: np.ndarray
    se: np.ndarray
    statistic: np.ndarray
    fdr: np.ndarray
    curve_fdr: np.ndarray
    curve_calls: np.ndarray
    detectable_fold: np.ndarray
    genes: GeneFindings | None = None


class Outcome(NamedTuple):
    """The findings of each contrast, each group's genes x types, and any trends' slopes and p-values."""

    findings: list[Findings]
    profiles: list[np.ndarray]
    trends: tuple[np.ndarray, np.ndarray] | None = None


def errors_to_detect(fdr: float, n_genes: int) -> float:
    """Standard errors by which a lone gene must change to pass ``fdr`` among all genes, 4 times in 5."""
    return float(ndtri(0.8) - ndtri(fdr / 2 / n_genes))

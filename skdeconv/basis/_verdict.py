"""Judge whether a sample is a mixture of a basis's types, and what else it holds."""

import numpy as np
import pandas as pd

from skdeconv.basis._basis import Basis
from skdeconv.basis._known import known_types

# The limits lie between what a tissue's own samples and other tissues give; docs/accuracy.md has the margins.
MISFIT_LIMIT = 0.37
FOREIGN_WEIGHT, MOST_FOREIGN = 6.0, 0.035  # a tissue's own samples can pass that too, if a type is missing
LEAST_R = 0.2  # of observed with fitted log expression
LEAST_SUPPORT = 0.3  # where there are no control genes
MOST_UNEXPLAINED = 0.6  # share of the RNA
MOST_FOREIGN_CELLS = 0.03  # share of the RNA from types that the tissue never holds
LARGE_TYPE = 0.1  # share of the RNA from which a known type counts as missing
MANY_FOREIGN_GENES = 0.06  # share of the high genes from which an unknown type counts as missing
# Under the tumour basis, blood shows up to 0.05 of the remainder's common genes, is fitted with up to 0.23 of
# remainder, and as a rule has over 0.4% of platelet RNA.
LEAST_COMMON_GENES, LEAST_REMAINDER, TRACE_OF_COMPARTMENTS = 0.1, 0.3, 0.002


def misfit(support: np.ndarray, foreign: np.ndarray) -> np.ndarray:
    """One figure for both signs of another tissue. Either counts for nothing where it could not be judged."""
    return np.nan_to_num(1 - support) + FOREIGN_WEIGHT * np.minimum(np.nan_to_num(foreign), MOST_FOREIGN)


def is_elsewhere(common_genes: np.ndarray, remainder: np.ndarray, compartments: np.ndarray) -> np.ndarray:
    """Whether samples are from a place that an open remainder is not for, as blood is for that of tumours.

    Such a sample is fitted with little remainder, and lacks the genes that the remainder's examples have in
    common, or has lost them to a filter on expression. So does a lymph node that a tumour has hardly reached,
    so the sample must also hold RNA from the basis's compartments, such as platelets.
    """
    no_remainder = (np.nan_to_num(common_genes) < LEAST_COMMON_GENES) & (remainder < LEAST_REMAINDER)
    return no_remainder & (compartments > TRACE_OF_COMPARTMENTS)


def is_explained(fits: np.ndarray, basis: Basis, partly: bool) -> np.ndarray:
    """Whether each sample is a mixture of the basis's types or, if ``partly``, holds one."""
    has_controls = ~np.isnan(fits["misfit"])
    fits_at_all = (fits["r"] >= LEAST_R) & (has_controls | ~(fits["support"] < LEAST_SUPPORT))
    if partly:
        return fits_at_all & ~(has_controls & (1 - fits["support"] > basis.misfit_limit))
    foreign_cells = fits["known"][:, known_types().isin(basis.foreign)].sum(axis=1)
    holds_other_cells = (foreign_cells > MOST_FOREIGN_CELLS) | (fits["unexplained"] > MOST_UNEXPLAINED)
    return fits_at_all & ~(fits["misfit"] > basis.misfit_limit) & ~holds_other_cells & ~fits["elsewhere"]


def missing_types(fits: np.ndarray, genes: pd.Index) -> pd.DataFrame:
    """For each sample, the ``type`` that the basis lacks and the ``genes`` that betray it, or empty texts."""
    shares = pd.DataFrame(fits["known"], columns=known_types())
    names = shares.idxmax(axis=1).where(shares.max(axis=1) > LARGE_TYPE, "")
    names = names.mask((names == "") & (fits["foreign"] > MANY_FOREIGN_GENES), "unknown")
    betraying = [
        ", ".join(map(str, genes[positions[positions >= 0]])) if name else ""
        for name, positions in zip(names, fits["betraying"], strict=True)
    ]
    return pd.DataFrame({"type": names, "genes": betraying})

"""Tell which types of a reference make its organ what it is.

Organs share their vessels, stroma and white cells, so those alone fit almost any tissue.
"""

import numpy as np
import pandas as pd

from skdeconv._expression import match_genes
from skdeconv.basis._depth import WHOLE_TRANSCRIPTOME

# Textbook genes of the cells that make an organ, and of those that all organs have.
_ORGANS = {
    "liver": "ALB APOA1 APOA2 FGB",
    "heart": "TNNT2 TNNI3 MYBPC3 ACTC1",
    "muscle": "TNNT3 TNNC2 MYL1 TNNI2",
    "lung": "SFTPC SFTPB SFTPD NAPSA",
    "kidney": "MIOX GPX3 PDZK1 SLC34A1",
    "pancreas": "CPA1 CPB1 CELA3B CTRB1",
    "gut": "PHGR1 LGALS4 KRT20 GUCA2A",
}
_COMMON = [
    "PTPRC LAPTM5 CORO1A CD53",
    "JCHAIN MZB1 DERL3",
    "CPA3 MS4A2 TPSAB1",
    "HBB ALAS2 SLC4A1",
    "PECAM1 CDH5 EGFL7 RAMP2",
    "COL1A2 COL3A1 DCN COL6A2",
    "ACTA2 TAGLN RGS5 NOTCH3",
    "CDH19 MPZ SOX10",
    "ADIPOQ PLIN1 PLIN4",
]
_HIGH, _CLEAR = 3e-4, 1e-4  # shares of a type's RNA
_BEYOND_AMBIENT = 0.2  # of the level in the highest type
_LEAST_SHARE = 0.05  # a disease can take most of the parenchyma


def find_parenchyma(profiles: pd.DataFrame) -> dict[tuple[object, ...], float]:
    """`Basis.parenchyma` for genes x types. It is empty unless they are plainly those of one organ."""
    if len(profiles) < WHOLE_TRANSCRIPTOME or profiles.index.dtype.kind == "i":
        return {}
    shares = profiles / profiles.sum()
    organs = _levels(shares, list(_ORGANS.values())) > _HIGH
    common = _levels(shares, _COMMON)
    is_high = (common > _CLEAR) & (common > _BEYOND_AMBIENT * common.max(axis=1, keepdims=True))
    is_common = is_high.any(axis=0)
    if organs.any(axis=1).sum() != 1 or not is_common.any() or not organs[:, ~is_common].any():
        return {}
    return {tuple(profiles.columns[~is_common]): _LEAST_SHARE}


def _levels(shares: pd.DataFrame, gene_sets: list[str]) -> np.ndarray:
    """Sets x types: the share that all but one of a set's genes reach. An absent gene counts as 0."""
    sets = [genes.split() for genes in gene_sets]
    rows = match_genes([gene for genes in sets for gene in genes], shares.index, synonyms=True)
    values = shares.to_numpy()[rows] * (rows >= 0)[:, None]
    by_set = np.split(values, np.cumsum([len(genes) for genes in sets[:-1]]))
    return np.array([np.sort(of_set, axis=0)[1] for of_set in by_set])

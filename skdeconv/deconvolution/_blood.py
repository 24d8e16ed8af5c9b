"""The bundled basis of blood as plain tables, from which to simulate samples."""

import pandas as pd

from skdeconv.basis import load_basis


def load_blood_basis() -> pd.DataFrame:
    """The profiles of the six white cell types of ``load_basis("blood")``.

    Returns
    -------
    DataFrame of shape (n_genes, 6)
        For equal amounts of each type's RNA. To deconvolve, use ``QPDeconvolver(basis="blood")``.

    Examples
    --------
    >>> load_blood_basis().loc["MS4A1"].idxmax()
    'B'
    """
    basis = load_basis("blood")
    return basis.profiles[basis.types].copy()


def load_blood_mrna() -> pd.Series:
    """The RNA per cell of ``load_basis("blood")``.

    Returns
    -------
    Series
        Relative to a CD4 T cell. It is fitted to cohorts with measured fractions, so it also absorbs what
        bias they share.

    Examples
    --------
    >>> load_blood_mrna().idxmin()
    'Neutrophil'
    """
    return pd.Series(load_basis("blood").rna_per_cell)

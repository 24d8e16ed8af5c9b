"""All that one pass over the samples gives."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from skdeconv.basis import Basis


@dataclass(frozen=True)
class Deconvolution:
    """The result of :func:`deconvolve`. Its tables are DataFrames for a DataFrame or AnnData.

    Attributes
    ----------
    fractions : DataFrame of shape (n_samples, n_types)
        What ``predict`` gives.
    lower, upper : DataFrame of shape (n_samples, n_types)
        What ``predict_interval`` gives. They are None unless the method is ``"robust"``.
    diagnostics : DataFrame
        What ``diagnose`` gives.
    rna_shares : DataFrame of shape (n_samples, n_types + n_compartments)
        Shares of the RNA, with the compartments that ``fractions`` does not count.
    basis : Basis
    """

    fractions: Any
    lower: Any
    upper: Any
    diagnostics: pd.DataFrame
    rna_shares: Any
    basis: Basis

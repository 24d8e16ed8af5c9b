from pathlib import Path

import numpy as np
import pandas as pd

from skdeconv.deconvolution._prefilter import moderated_variances, top_contrasts

R = Path(__file__).parents[1] / "r"


def test_moderated_variances_and_top_contrasts_agree_with_limma():
    data, limma = pd.read_csv(R / "limma_input.csv"), pd.read_csv(R / "limma_output.csv")
    logs, codes = data.iloc[:, 1:].to_numpy(), data.y.to_numpy()
    np.testing.assert_allclose(moderated_variances(logs, codes), limma.variance, rtol=1e-6)
    np.testing.assert_array_equal(top_contrasts(logs, codes), np.flatnonzero(limma.top))


def test_without_replicates_contrasts_rank_by_fold_change():
    logs = np.vstack([np.zeros(40), np.arange(40) - 19.4])
    assert top_contrasts(logs, np.array([0, 1])).tolist() == [0, 39]

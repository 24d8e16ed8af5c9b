from pathlib import Path

import numpy as np
import pandas as pd

from skdeconv.deconvolution._prefilter import moderated_variances, most_specific, top_contrasts

R = Path(__file__).parents[1] / "r"


def test_moderated_variances_and_top_contrasts_agree_with_limma():
    data, limma = pd.read_csv(R / "limma_input.csv"), pd.read_csv(R / "limma_output.csv")
    logs, codes = data.iloc[:, 1:].to_numpy(), data.y.to_numpy()
    np.testing.assert_allclose(moderated_variances(logs, codes), limma.variance, rtol=1e-6)
    np.testing.assert_array_equal(top_contrasts(logs, codes), np.flatnonzero(limma.top))


def test_stray_reads_in_one_cell_make_no_marker():
    codes = np.repeat(np.arange(12), 10)
    values = np.zeros((120, 60))
    values[:10, :20], values[0, 20:40], values[10:20, 40:] = 100, 1000, 100  # steady, stray, another type's
    means = values.reshape(12, 10, 60).mean(axis=1)
    markers = most_specific(np.log2(values + 1), codes, np.log2(means + 1), 50)[1]
    assert markers.tolist() == [*range(20), *range(40, 60)]


def test_without_replicates_contrasts_rank_by_fold_change():
    logs = np.vstack([np.zeros(40), np.arange(40) - 19.4])
    assert top_contrasts(logs, np.array([0, 1])).tolist() == [0, 39]

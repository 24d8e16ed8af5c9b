"""Shallow counts, and the reason for each blank."""

import tracemalloc
from dataclasses import replace

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from simulated import mix

from skdeconv import QPDeconvolver
from skdeconv._expression import _storage
from skdeconv.basis import as_basis
from skdeconv.datasets import make_profiles
from skdeconv.exceptions import UnexplainedWarning

PROFILES = make_profiles(["a", "b", "c", "d"], n_genes=3000)
BASIS = as_basis(PROFILES)


def spots(depth, n=40, seed=0):
    means, truth = mix(PROFILES, n=n, seed=seed)
    counts = np.random.default_rng(seed).poisson(means.div(means.sum(axis=1), axis=0) * depth)
    return pd.DataFrame(counts, means.index, means.columns), truth


def deconvolve(X, basis=BASIS):
    return QPDeconvolver(basis).fit(X).deconvolve(X)


@pytest.mark.filterwarnings("error")
def test_errors_and_intervals_shrink_with_depth_and_the_intervals_hold():
    errors, widths = [], []
    for depth in (300, 3000, 30_000):
        X, truth = spots(depth)
        found = deconvolve(X)
        assert ((found.lower <= truth) & (truth <= found.upper)).mean(axis=None) > 0.88
        errors.append((found.fractions - truth).abs().mean(axis=None))
        widths.append((found.upper - found.lower).mean(axis=None))
    assert errors[0] < 0.05 and errors[0] > 2 * errors[1] > 2 * errors[2]
    assert widths == sorted(widths, reverse=True)


def test_normalised_spots_give_what_their_counts_do():
    X = spots(500)[0]
    assert_allclose(
        deconvolve(X.div(X.sum(axis=1), axis=0) * 1e4).fractions, deconvolve(X).fractions, atol=1e-8
    )


def test_a_spot_owes_nothing_to_deeper_samples_beside_it():
    shallow, deep = spots(300, n=3)[0], spots(10**6, n=3)[0].add_prefix("deep ", axis=0)
    apart = pd.concat([deconvolve(shallow).fractions, deconvolve(deep).fractions])
    assert_allclose(deconvolve(pd.concat([shallow, deep])).fractions, apart, atol=1e-9)


def test_each_blank_has_its_reason_in_the_diagnostics_and_in_a_warning():
    deep = spots(10**6, n=4)[0].astype(float).set_axis(["good", "gaps", "log", "shuffled"])
    deep.loc["gaps", PROFILES.index[30:]] = np.nan
    deep.loc["log"] = 100 * np.log2(deep.loc["log"] + 1)
    deep.loc["shuffled"] = np.random.default_rng(0).permutation(deep.loc["shuffled"])
    X = pd.concat([deep, spots(15, n=1)[0].set_axis(["faint"]), spots(0, n=1)[0].set_axis(["empty"])])
    with pytest.warns(UnexplainedWarning) as told:
        found = QPDeconvolver(BASIS, check_scale=False).fit(X).deconvolve(X)
    reasons = {"gaps": "too few markers", "log": "not linear", "shuffled": "another tissue"}
    reasons |= {"faint": "too few reads", "empty": "too few reads"}
    assert found.diagnostics["reason"].to_dict() == {"good": "", **reasons}
    assert found.fractions.dropna().index.tolist() == ["good"]
    for sample, reason in reasons.items():
        assert [reason in str(w.message) for w in told if repr(sample) in str(w.message)] == [True]


def test_a_sample_without_the_organs_own_cells_is_another_tissue():
    X = pd.DataFrame([[0.1, 0.1, 0.4, 0.4], [0.02, 0.02, 0.48, 0.48]], columns=PROFILES.columns) @ PROFILES.T
    organ = replace(BASIS, parenchyma={("a", "b"): 0.1})
    model = QPDeconvolver(organ).fit(X)
    assert model.diagnose(X)["explained"].all()  # the organ's own stroma
    foreign = X + np.where(PROFILES.max(axis=1).rank() <= 20, PROFILES.max(axis=None), 0)
    assert model.diagnose(foreign)["reason"].tolist() == ["", "another tissue"]


def test_a_sparse_slide_goes_to_obsm_without_being_made_dense(monkeypatch):
    monkeypatch.setattr(_storage, "BLOCK_VALUES", 2**18)
    X, truth = spots(1000, n=100)
    slide = ad.AnnData(sparse.vstack([sparse.csr_matrix(X.to_numpy(np.float32))] * 20), var=X.T[[]])
    model = QPDeconvolver(BASIS).fit(slide)
    tracemalloc.start()
    slide.obsm["fractions"] = model.predict(slide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * slide.n_obs * slide.n_vars / 1.5
    assert np.abs(slide.obsm["fractions"][-100:].to_numpy() - truth.to_numpy()).mean() < 0.03

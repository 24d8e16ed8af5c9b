"""A real cluster of worker processes on loopback gives the results of one process."""

import os
import pickle
import signal

import dask.array as da
import joblib
import numpy as np
import pandas as pd
import pytest
from containers import annotated
from distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, CellTypeSpecificDE, ModuleScorer, QPDeconvolver, WithReference
from skdeconv.datasets import make_cohort, make_profiles, make_reference

PROFILES = make_profiles(["B", "T", "NK"], n_genes=600)  # a sample's diagnostics weigh as much as 65 genes
COHORT = make_cohort(PROFILES, n_per_group=40, n_changed=10)
BULK = COHORT.expression
ESTIMATORS = [QPDeconvolver(basis=PROFILES), ModuleScorer({"a": BULK.columns[:9], "b": BULK.columns[5:30]})]


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def on_workers(fuse):
    """The bulk in chunks that only a worker may read. The first to read the last chunk is killed."""
    home, values = os.getpid(), BULK.to_numpy()

    def read(block_id=None):
        assert os.getpid() != home, "expression was read on the client"
        if block_id[0] == 7 and fuse.exists():
            fuse.unlink()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return values[10 * block_id[0] :][:10]

    return annotated(BULK, da.map_blocks(read, chunks=((10,) * 8, (len(PROFILES),)), meta=np.empty((0, 0))))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_chunks_stay_on_the_workers_and_survive_the_death_of_one(client, estimator, tmp_path, monkeypatch):
    expected, received, gather = estimator.fit_transform(BULK), [], client.gather

    def watched(*args, **kwargs):
        received.append(gather(*args, **kwargs))
        return received[-1]

    monkeypatch.setattr(client, "gather", watched)
    bulk = on_workers(fuse := tmp_path / "fuse")
    estimator.fit(bulk)
    fuse.touch()
    result = estimator.transform(bulk)
    assert not fuse.exists()
    pd.testing.assert_frame_equal(result, expected, check_index_type=False)
    assert 0 < len(pickle.dumps(received)) < BULK.to_numpy().nbytes / 4


def tasks_run(client, fit):
    with joblib.parallel_config("dask"):
        before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
        fit()
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) - before


def test_permutations_run_through_joblib(client):
    client.wait_for_workers(2)
    de = CellTypeSpecificDE(method="cssam", n_permutations=300, random_state=0)
    expected = de.fit(BULK, COHORT.groups, proportions=COHORT.fractions).results_
    de.set_params(n_jobs=-1)
    assert tasks_run(client, lambda: de.fit(BULK, COHORT.groups, proportions=COHORT.fractions)) > 0
    pd.testing.assert_frame_equal(de.results_, expected)


def search(n_jobs):
    steps = make_pipeline(BasisMatrixSelector(n_markers=5, n_jobs=n_jobs), QPDeconvolver())
    grid = {"estimator__basismatrixselector__alpha": [1, 0.5, 0.1]}
    model = WithReference(steps, *make_reference(PROFILES))
    return GridSearchCV(model, grid, cv=PredefinedSplit([0] * len(BULK)), n_jobs=n_jobs, error_score="raise")


def scores(fitted):
    return fitted.cv_results_["mean_test_score"]


def test_a_grid_search_runs_through_joblib(client):
    client.wait_for_workers(2)
    spread = search(-1)
    assert tasks_run(client, lambda: spread.fit(BULK, COHORT.fractions)) > 0
    np.testing.assert_allclose(scores(spread), scores(search(None).fit(BULK, COHORT.fractions)))


def test_threads_within_local_processes_change_nothing():
    parallel, serial = (search(n_jobs).fit(BULK, COHORT.fractions) for n_jobs in (2, None))
    np.testing.assert_allclose(scores(parallel), scores(serial))

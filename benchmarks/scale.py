"""Time and peak memory of each job at one and ten times its size, on simulated data.

Usage: python benchmarks/scale.py. Needs Linux, the dask extra and 5 GB of temporary disk.
"""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import make_pipeline

from skdeconv import BasisMatrixSelector, CellTypeSpecificDE, ModuleScorer, QPDeconvolver
from skdeconv.basis import load_basis
from skdeconv.datasets import make_cohort, make_profiles, make_reference
from skdeconv.io import read_anndata

PROFILES = make_profiles(n_genes=20_000)
Job = Callable[[], object]


def write(path: Path, n_rows: int, profiles: pd.DataFrame) -> None:
    """A file that repeats 500 bulk samples, 500 spots of 5,000 counts, or 1,000 cells of 1,000."""
    import dask.array as da

    types = np.arange(n_rows) % 1000 % profiles.shape[1]
    if path.stem == "cells":
        counts = np.random.default_rng(0).poisson(profiles.to_numpy().T[types[:1000]] / 1000)
        block = sparse.csr_matrix(counts, dtype=np.float32)
    elif path.stem == "spots":
        means = make_cohort(profiles, n_per_group=250).expression.to_numpy()
        counts = np.random.default_rng(0).poisson(5000 * means / means.sum(axis=1, keepdims=True))
        block = sparse.csr_matrix(counts, dtype=np.float32)
    else:
        block = make_cohort(profiles, n_per_group=250).expression.to_numpy(np.float32)
    X = da.concatenate([da.from_array(block, chunks=-1, asarray=False)] * (n_rows // block.shape[0]))
    obs = pd.DataFrame({"cell_type": profiles.columns[types]}).rename(index=str)
    adata = ad.AnnData(X, obs, profiles[[]])
    (adata.write_zarr if path.suffix == ".zarr" else adata.write_h5ad)(path)


def deconvolve(path: Path, basis: Any = PROFILES) -> Job:
    return lambda: QPDeconvolver(basis).fit_transform(read_anndata(path))


def score(path: Path) -> Job:
    rng = np.random.default_rng(0)
    modules = {f"M{i}": rng.choice(PROFILES.index, 40, replace=False) for i in range(300)}
    return lambda: ModuleScorer(modules).fit_transform(read_anndata(path))


def learn(path: Path) -> Job:
    cells = ad.read_h5ad(path, backed="r")
    return lambda: make_pipeline(BasisMatrixSelector(), QPDeconvolver()).fit(cells, cells.obs["cell_type"])


def select(n_genes: int) -> Job:
    reference = make_reference(PROFILES[:n_genes], n_per_type=19, noise=0.6)
    return lambda: BasisMatrixSelector(prefilter=None, n_jobs=-1).fit(*reference)


def compare(n_samples: int, n_types: int = 6, *, with_basis: bool = False, **options: Any) -> Job:
    profiles = make_profiles(list(map(str, range(n_types))), n_genes=20_000)
    cohort = make_cohort(profiles, n_per_group=n_samples // 2)
    de = CellTypeSpecificDE(basis=profiles if with_basis else None, n_jobs=-1, **options)
    return lambda: de.fit(cohort.expression, cohort.groups, proportions=cohort.fractions)


def measure(prepare: Callable[[], Job]) -> tuple[float, float]:
    """Seconds, and the peak gigabytes of the whole process with its libraries and input."""
    job, start = prepare(), time.perf_counter()
    job()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
        return process.submit(function, *arguments).result()


def on_disk(
    job: Callable[[Path], Job], name: str, n_rows: int, profiles: pd.DataFrame = PROFILES
) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        apart(write, path, n_rows, profiles)
        return apart(measure, partial(job, path))


def with_bundled(name: str, n_rows: int) -> tuple[float, float]:
    basis = load_basis(name)
    return on_disk(partial(deconvolve, basis=name), "bulk.h5ad", n_rows, basis.profiles[basis.types])


def in_memory(job: Callable[..., Job], option: str, size: int, **options: Any) -> tuple[float, float]:
    return apart(measure, partial(job, **options, **{option: size}))


JOBS: list[tuple[str, Callable[[int], tuple[float, float]], int]] = [
    ("Fractions from h5ad, by samples", partial(on_disk, deconvolve, "bulk.h5ad"), 5000),
    ("Fractions from zarr, by samples", partial(on_disk, deconvolve, "bulk.zarr"), 5000),
    ("Fractions of sparse spots from h5ad", partial(on_disk, deconvolve, "spots.h5ad"), 5000),
    ("Fractions with `blood_fine`, by samples", partial(with_bundled, "blood_fine"), 1000),
    ("Fractions with `tumour`, by samples", partial(with_bundled, "tumour"), 1000),
    ("300 modules from h5ad, by samples", partial(on_disk, score, "bulk.h5ad"), 5000),
    ("Basis from backed sparse cells, by cells", partial(on_disk, learn, "cells.h5ad"), 50_000),
    ("Elastic net of 114 samples, by genes", partial(in_memory, select, "n_genes"), 2000),
    ("Default test with a basis, by samples", partial(in_memory, compare, "n_samples", with_basis=True), 200),
    (
        "Default test with a basis of 17 types, by samples",
        partial(in_memory, compare, "n_samples", n_types=17, with_basis=True),
        200,
    ),
    ("Default test without a basis, by samples", partial(in_memory, compare, "n_samples"), 200),
    ("csSAM, by samples", partial(in_memory, compare, "n_samples", method="cssam"), 200),
    (
        "csSAM of 2,000 samples, by permutations",
        partial(in_memory, compare, "n_permutations", n_samples=2000, method="cssam"),
        100,
    ),
]

if __name__ == "__main__":
    print("| Job | Size | Seconds | GB | Size x 10 | Seconds | GB |\n|---|--:|--:|--:|--:|--:|--:|")
    for title, run, size in JOBS:
        run(size)  # compiles
        cells = ["{:,} | {:.1f} | {:.2f}".format(n, *run(n)) for n in (size, 10 * size)]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)

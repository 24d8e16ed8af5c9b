"""Time each job beside a peer, in one run, on simulated data.

Usage: python benchmarks/speed.py. Needs the benchmark extra, and Rscript with glmnet.
"""

import os
import subprocess
import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import anndata as ad
import decoupler
import numpy as np
import pandas as pd
import scanpy
from _peers import dwls, nu_svr
from qpsolvers import solve_qp
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

from skdeconv import BasisMatrixSelector, CellTypeSpecificDE, ModuleScorer, QPDeconvolver
from skdeconv.basis import load_basis
from skdeconv.datasets import make_cohort, make_profiles, make_reference

Row = tuple[str, str, float, float]  # the job, the peer, our seconds and the peer's

FIRST_USE = """
import time
from skdeconv import BasisMatrixSelector, CellTypeSpecificDE, datasets
reference, cohort = datasets.make_reference(), datasets.make_cohort()
start = time.perf_counter()
selector = BasisMatrixSelector().fit(*reference)
CellTypeSpecificDE(basis=selector.fitted_basis_).fit(cohort.expression, cohort.groups)
print(time.perf_counter() - start)
"""

GLMNET = """
table <- read.csv(commandArgs(TRUE))
x <- as.matrix(table[-(1:2)])
fit <- function() glmnet::cv.glmnet(x, table$type, family = "multinomial", alpha = 0.5, foldid = table$fold)
cat(min(sapply(1:4, function(i) system.time(fit())[["elapsed"]])))
"""


def best(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, number=1, repeat=4))


def profiles(n_types: int, n_genes: int) -> pd.DataFrame:
    return make_profiles([f"type {k}" for k in range(n_types)], n_genes=n_genes)


def fractions(n_types: int) -> Iterator[Row]:
    basis = profiles(n_types, 550)
    bulk = make_cohort(basis, n_per_group=5000, n_changed=0, noise=0.4).expression
    H, X = basis.to_numpy() / 1e4, bulk.to_numpy() / 1e4

    def one_by_one() -> None:
        gram, total, one, zeros = H.T @ H, np.ones((1, n_types)), np.ones(1), np.zeros(n_types)
        for gradient in -X @ H:
            solve_qp(gram, gradient, A=total, b=one, lb=zeros, solver="daqp")

    linear, robust = (QPDeconvolver(basis, method=method).fit(bulk) for method in ("linear", "robust"))
    size = f"10,000 samples x 550 genes x {n_types} types"
    yield f"Linear QP, {size}", "a qpsolvers loop", best(lambda: linear.predict(bulk)), best(one_by_one)
    svr = 1000 * best(lambda: [nu_svr(H, x) for x in X[:10]])
    yield f"Default fractions, {size}", "nu-SVR, from 10 samples", best(lambda: robust.predict(bulk)), svr


def bundled(name: str, n_samples: int) -> Iterator[Row]:
    """Whole transcriptomes, with the verdict on each. The peer fits only the basis's markers."""
    basis = load_basis(name)
    bulk = make_cohort(basis.profiles[basis.types], n_per_group=n_samples // 2).expression
    H, X = basis.profiles.loc[basis.markers, basis.types].to_numpy(), bulk[basis.markers].to_numpy()
    model = QPDeconvolver(basis).fit(bulk)
    peer = best(lambda: [dwls(H, x) for x in X])
    job = f"Fractions with `{name}`, {n_samples:,} samples"
    yield job, "DWLS", best(lambda: model.predict(bulk)), peer


def numpy_cssam(X: np.ndarray, W: np.ndarray, n_permutations: int = 200) -> None:
    """csSAM's permutations for two groups of one size, without its FDR."""

    def fit_group(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        solver = np.linalg.pinv(W[rows])
        h = solver @ X[rows]
        variance = np.square(X[rows] - W[rows] @ h).sum(axis=0) / (len(rows) - W.shape[1])
        return h.clip(0), np.square(solver).sum(axis=1)[:, None] * variance

    rng = np.random.default_rng(0)
    for _ in range(n_permutations):
        (h1, v1), (h2, v2) = map(fit_group, rng.permutation(len(X)).reshape(2, -1))
        s = np.sqrt((v1 + v2) / 2)
        np.median((h2 - h1) / (s + np.median(s, axis=1)[:, None]), axis=1)


def differential(n_samples: int) -> Iterator[Row]:
    table = profiles(7, 7820)
    cohort = make_cohort(table, n_per_group=n_samples // 2)

    def ours(**options: object) -> float:
        de = CellTypeSpecificDE(n_jobs=-1, **options)
        return best(lambda: de.fit(cohort.expression, cohort.groups, proportions=cohort.fractions))

    peer = best(lambda: numpy_cssam(cohort.expression.to_numpy(), cohort.fractions.to_numpy()))
    size, loop = f"{n_samples} samples x 7,820 genes x 7 types", "a NumPy loop of csSAM, without FDR"
    yield f"csSAM, {size}, 200 permutations", loop, ours(method="cssam", n_permutations=200), peer
    yield f"Default test with a basis, {size}", loop, ours(basis=table), peer


def elastic_net() -> Iterator[Row]:
    X, labels = make_reference(make_profiles(n_genes=2314), n_per_type=19, noise=0.6)
    fold = np.arange(len(X)) % 10
    selector = BasisMatrixSelector(alpha=0.5, prefilter=None, cv=PredefinedSplit(fold), n_jobs=-1)
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame({"type": labels, "fold": fold + 1}).join(np.log2(X + 1))
        file, script = Path(folder, "reference.csv"), Path(folder, "time.R")
        table.to_csv(file, index=False)
        script.write_text(GLMNET)
        peer = float(subprocess.check_output(["Rscript", script, file]))
    yield "Elastic net, 114 x 2,314, 10 folds", "R's cv.glmnet", best(lambda: selector.fit(X, labels)), peer


def modules() -> Iterator[Row]:
    rng, genes = np.random.default_rng(0), pd.Index([f"G{i}" for i in range(10_000)])
    counts = sparse.vstack([sparse.csr_matrix(rng.poisson(0.085, (1000, 10_000))) for _ in range(20)])
    cells = ad.AnnData(counts.astype(np.float32), var=pd.DataFrame(index=genes))
    sets = {f"M{i}": rng.choice(genes, 40, replace=False).tolist() for i in range(300)}
    logged = scanpy.pp.log1p(cells, copy=True)
    net = pd.Series(sets).explode().rename_axis("source").reset_index(name="target").assign(weight=1.0)
    job, ours = "300 modules, 20,000 sparse cells", best(lambda: ModuleScorer(sets).fit_transform(cells))
    five = best(lambda: [scanpy.tl.score_genes(logged, sets[name]) for name in list(sets)[:5]])
    yield job, "scanpy's score_genes, from 5 modules", ours, 60 * five
    yield job, "decoupler's ulm", ours, best(lambda: decoupler.mt.ulm(logged, net))


def first_use() -> float:
    """Seconds for a first two-stage analysis, with nothing compiled yet."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return float(subprocess.check_output([sys.executable, "-c", FIRST_USE], env=environment))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Job | Seconds | Peer | Times faster |\n|---|--:|---|--:|")
    bases = [bundled(name, n_samples) for name in ("blood_fine", "tumour") for n_samples in (100, 1000)]
    tests = [differential(n_samples) for n_samples in (48, 480)]
    for rows in (fractions(7), fractions(22), *bases, *tests, elastic_net(), modules()):
        for job, peer, ours, theirs in rows:
            ratio = theirs / ours
            print(f"| {job} | {ours:.2g} | {peer} | {ratio:,.{int(ratio < 20)}f} |", flush=True)
    print(f"\nFirst analysis, with compilation: {first_use():.1f} s")

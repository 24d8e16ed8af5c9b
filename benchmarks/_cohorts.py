"""Cohorts with known changes: simulated from real sorted cells, or mixed from real single cells."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

BLOOD = pd.Series({"Neutrophil": 0.54, "CD4 T": 0.16, "Monocyte": 0.08, "CD8 T": 0.09, "B": 0.07, "NK": 0.06})
KANG = {
    **dict.fromkeys(["CD14 Mono", "CD16 Mono"], "Monocyte"),
    **dict.fromkeys(["CD4 Naive T", "CD4 Memory T", "T activated"], "CD4 T"),
    **dict.fromkeys(["B", "B Activated"], "B"),
    "CD8 T": "CD8 T",
    "NK": "NK",
}


@dataclass(frozen=True)
class Design:
    """How a cohort is simulated. Spreads are standard deviations of natural logs."""

    sizes: tuple[int, int] = (24, 24)  # controls, cases
    n_genes: int = 2000
    changed: tuple[str, ...] = ("Neutrophil", "CD4 T", "B")
    share_changed: float = 0.05
    folds: tuple[float, float] = (2.0, 4.0)
    share_up: float = 0.5
    together: bool = False  # the same genes change, by the same fold, in all changed types
    response_spread: float = 0.0  # cases respond more or less strongly, in all genes at once
    shift: float = 0.6  # cases have more neutrophils, and the other types move by up to half as much
    error: float = 0.2  # in each reported fraction
    bias: float = 0.0  # each type is over- or under-counted in all samples, and spills into the next
    unreported: tuple[str, ...] = ()
    depth: float = 0.0  # the median gene's count; 0 gives intensities
    case_depth: float = 1.0
    batch: float = 0.0  # a known batch holds 3 in 4 cases and 1 in 4 controls
    batch_in: str = ""  # the batch (think of sex or smoking) acts on this type alone
    hidden: float = 0.0  # three unknown technical factors
    outliers: float = 0.0  # share of values that are off by a factor of about 5
    pairing: str = ""  # "paired": each donor is in both groups; "repeated": three times in one


@dataclass(frozen=True)
class Study:
    """The arguments of ``fit``, and the sign of each true change as genes x types."""

    X: pd.DataFrame
    y: pd.Series
    proportions: pd.DataFrame
    truth: pd.DataFrame
    extras: dict[str, Any] = field(default_factory=dict)
    basis: Any = None


def simulate(cells: pd.DataFrame, lineages: pd.Series, design: Design, seed: int) -> Study:
    """Mix simulated donors, whose genes have the means and the covariance of the sorted ``cells``."""
    rng, case = np.random.default_rng(seed), np.repeat([False, True], design.sizes)
    expressed = np.flatnonzero(cells.mean() > 2)
    logs = np.log(cells.iloc[:, rng.choice(expressed, design.n_genes, replace=False)] + 0.5)
    order = np.arange(case.size)
    donor = {"": order, "paired": order % design.sizes[0], "repeated": order // 3}[design.pairing]

    moved = BLOOD * np.exp(design.shift * np.append(1, rng.uniform(-0.5, 0.5, BLOOD.size - 1)))
    fractions = np.array([rng.dirichlet(30 * (moved / moved.sum() if c else BLOOD)) for c in case])
    log_folds = _changes(design, logs.columns, rng)
    response = case * rng.lognormal(0, design.response_spread, case.size)
    batch = (order % 4 == 0) ^ case
    batch_effect = np.outer(batch, rng.normal(0, design.batch, design.n_genes))
    bulk: np.ndarray = np.zeros((case.size, design.n_genes))
    for share, name in zip(fractions.T, BLOOD.index, strict=True):
        real = logs[lineages == name].to_numpy()
        deviations = real - real.mean(axis=0) - real.mean(axis=1, keepdims=True) + real.mean()
        lasting, passing = rng.normal(size=(2, case.size, len(real)))
        person = (0.55 * lasting[donor] + 0.3 * passing) @ deviations / np.sqrt(len(real))
        person += batch_effect * (design.batch_in in ("", name))
        bulk += share[:, None] * np.exp(real.mean(axis=0) + person + np.outer(response, log_folds[name]))

    technical = rng.normal(0, 0.06, bulk.shape)
    technical += rng.normal(size=(case.size, 3)) @ rng.normal(0, design.hidden, (3, design.n_genes))
    technical += (rng.random(bulk.shape) < design.outliers) * rng.normal(0, 2, bulk.shape)
    bulk *= np.exp(technical)
    if design.depth:
        depths = design.depth * rng.lognormal(0, 0.4, case.size) * np.where(case, design.case_depth, 1)
        bulk = rng.poisson(bulk * depths[:, None] / np.median(bulk))

    reported = fractions * rng.lognormal(0, design.bias, BLOOD.size)
    reported += design.bias / 4 * np.roll(reported, -1, axis=1)
    reported = pd.DataFrame(reported * rng.lognormal(0, design.error, reported.shape), columns=BLOOD.index)
    reported = reported.drop(columns=list(design.unreported))
    extras = {"covariates": batch} if design.batch else {}
    return Study(
        pd.DataFrame(bulk, columns=logs.columns),
        pd.Series(np.where(case, "case", "control")),
        reported.div(reported.sum(axis=1), axis=0),
        np.sign(log_folds),
        extras | ({"subjects": donor} if design.pairing else {}),
    )


def _changes(design: Design, genes: pd.Index, rng: np.random.Generator) -> pd.DataFrame:
    shape = (genes.size, 1 if design.together else len(design.changed))
    signs = (rng.random(shape) < design.share_changed) * np.where(rng.random(shape) < design.share_up, 1, -1)
    log_folds = pd.DataFrame(0.0, genes, BLOOD.index)
    if design.changed:
        log_folds[list(design.changed)] += signs * rng.uniform(
            np.log(design.folds[0]), np.log(design.folds[1]), shape
        )
    return log_folds


def mix_donors(
    cells: AnnData, treated_types: list[str], seed: int, *, n_per_group: int = 24, error: float = 0.0
) -> Study:
    """Sum 1,000 random cells of one donor a sample; in cases, ``treated_types`` are the treated cells.

    Each donor gives as many samples to each group, and borrows from all donors a type that it lacks. The
    truth is the log2 fold change of the pooled cells.
    """
    rng = np.random.default_rng(seed)
    obs = cells.obs.assign(type=cells.obs.cell_type.astype(str).map(KANG), treated=cells.obs.group == "stim")
    shares = obs["type"].value_counts(normalize=True)
    pools = obs.reset_index(drop=True).groupby(["donor", "type", "treated"], observed=True).indices
    case = np.repeat([False, True], n_per_group)
    donors = np.tile(np.resize(obs["donor"].unique(), n_per_group), 2)
    numbers = np.array([rng.multinomial(1000, rng.dirichlet(25 * shares)) for _ in case])
    picks = np.zeros((case.size, cells.n_obs))
    for i, row in enumerate(numbers):
        for name, number in zip(shares.index, row, strict=True):
            treated = case[i] and name in treated_types
            anyone = np.flatnonzero((obs["type"] == name) & (obs["treated"] == treated))
            np.add.at(picks[i], rng.choice(pools.get((donors[i], name, treated), anyone), number), 1)
    counts = sparse.csr_array(cells.X)
    truth = pd.DataFrame(0.0, cells.var_names, shares.index)
    for name in treated_types:
        before, after = (counts[((obs["type"] == name) & (obs["treated"] == t)).to_numpy()] for t in (0, 1))
        truth[name] = np.log2((after.mean(axis=0) + 1e-3) / (before.mean(axis=0) + 1e-3))
    reported = pd.DataFrame(numbers * rng.lognormal(0, error, numbers.shape), columns=shares.index)
    return Study(
        pd.DataFrame(picks @ counts, columns=cells.var_names),
        pd.Series(np.where(case, "case", "control")),
        reported.div(reported.sum(axis=1), axis=0),
        truth,
        {"subjects": donors},
    )

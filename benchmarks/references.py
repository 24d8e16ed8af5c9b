"""Accuracy of bases that are learned from one's own reference of blood, with and without the elastic net.

python benchmarks/references.py [DATA_FOLDER]
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from _data import STUDIES, Data, as_shares, data_from_arguments, show
from accuracy import load_cohorts, r_and_rmse
from build_blood import TYPES
from trust import designed

from skdeconv import BasisMatrixSelector, QPDeconvolver
from skdeconv.basis import Basis, learn_basis
from skdeconv.exceptions import DataWarning, InputError
from skdeconv.metrics import merge_types

COARSE = {"T": ["CD4 T", "CD8 T"], "Lymphocyte": ["B", "CD4 T", "CD8 T", "T", "NK"]}
# Model-labelled lineages of the publishers' single-cell labels; other cells are left out.
LINEAGES = {
    "B": ["bcells", "B", "B Activated"],
    "CD4 T": ["memoryt", "regulatoryt", "thelper", "naivet", "CD4 Naive T", "CD4 Memory T"],
    "CD8 T": ["cytotoxict", "naivecytotoxic", "CD8 T"],
    "NK": ["nk", "NK"],
    "Monocyte": ["monocytes", "CD14 Mono", "CD16 Mono"],
}
SELECTORS = {
    "learn_basis": None,
    "alpha=1": BasisMatrixSelector(alpha=1.0),
    "alpha=0.5": BasisMatrixSelector(),
    "alpha=0": BasisMatrixSelector(alpha=0.0),
    "contrast": BasisMatrixSelector(prefilter="contrast"),
}


@dataclass(frozen=True)
class Task:
    """A reference, and the bulk tables with measured fractions that it is judged on."""

    name: str
    reference: Any
    labels: pd.Series
    targets: dict[str, tuple[pd.DataFrame, pd.DataFrame]]
    options: dict[str, Any] = field(default_factory=dict)


def tasks(data: Data) -> Iterator[Task]:
    cohorts = load_cohorts(data)
    pbmc = {name: cohorts[name] for name in ("hoek", "sdy420")}
    studies = {name: data.reference(name) for name in STUDIES}
    for name, (values, labels) in studies.items():
        labels = labels.where(labels.isin([*TYPES, "T"]))
        targets = cohorts if (labels == "Neutrophil").any() else pbmc
        if name == "hoek_sorted":  # its own cohort has the same donors
            targets = {cohort: pair for cohort, pair in targets.items() if cohort != "hoek"}
        yield Task(name, values, labels, targets)

    chosen = ["linsley", "corces", "blueprint", "iris", "hpca"]
    values, labels = (pd.concat({name: studies[name][part] for name in chosen}) for part in (0, 1))
    origin = labels.index.get_level_values(0)
    values, labels = values.reset_index(drop=True), labels.reset_index(drop=True)
    yield Task("five studies", values, labels, cohorts, {"studies": origin})

    zheng, kang = (ad.read_h5ad(data.path / "single_cell" / f"{name}.h5ad") for name in ("zheng", "kang"))
    resting = kang[kang.obs.group == "ctrl"].copy()
    yield Task("zheng on kang", zheng, lineages(zheng), {"kang": mix_donors(resting)})
    yield Task("zheng on PBMC", zheng, lineages(zheng), pbmc)
    yield Task("kang on PBMC", resting, lineages(resting), pbmc, {"donors": resting.obs.donor})

    for name in ("rat", "cell_lines"):
        pure, labels, mixed, truth = designed(data, name)
        yield Task(name, pure, labels, {name: (mixed, truth)})


def lineages(cells: ad.AnnData) -> pd.Series:
    return cells.obs.cell_type.astype(str).map({m: name for name, ms in LINEAGES.items() for m in ms})


def mix_donors(cells: ad.AnnData, per_donor: int = 6) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sums of 500 random cells of one donor, and the share of the counts that each lineage gave."""
    rng, kinds = np.random.default_rng(0), pd.get_dummies(lineages(cells), dtype=float)
    picks = []
    for donor in np.repeat(np.unique(cells.obs.donor.astype(str)), per_donor):
        own = kinds.to_numpy() * (cells.obs.donor.astype(str) == donor).to_numpy()[:, None]
        chance = own @ (rng.dirichlet(np.full(own.shape[1], 2)) / np.maximum(own.sum(axis=0), 1))
        picks.append(rng.multinomial(500, chance / chance.sum()))
    counts = pd.DataFrame(np.array(picks) * np.asarray(cells.X.sum(axis=1)).ravel() @ kinds.to_numpy())
    shares = as_shares(counts).set_axis(kinds.columns, axis=1)
    return pd.DataFrame(np.array(picks) @ cells.X, columns=cells.var_names), shares


def judge(estimated: pd.DataFrame, measured: pd.DataFrame) -> dict[str, float]:
    """Both sides are taken as shares of the measured types."""
    if "T" in estimated and "CD4 T" in measured:
        measured = merge_types(measured, {"T": COARSE["T"]}).drop(columns=COARSE["T"])
    wanted = [name for name in measured if name in COARSE and name not in estimated]
    merge = {name: [member for member in COARSE[name] if member in estimated] for name in wanted}
    return r_and_rmse(as_shares(measured), as_shares(merge_types(estimated, merge)[measured.columns]))


def basis_of(task: Task, selector: BasisMatrixSelector | None) -> Basis:
    if selector is None:
        return learn_basis(task.reference, task.labels, **task.options)
    return selector.fit(task.reference, task.labels, **task.options).fitted_basis_


def measure(task: Task, selector: BasisMatrixSelector | None = None) -> pd.Series:
    """A task's figures, averaged over its targets. A blanked sample counts as all zeros."""
    basis, figures, n_blank = basis_of(task, selector), [], 0
    for bulk, measured in task.targets.values():
        estimated = QPDeconvolver(basis).fit_transform(bulk)
        figures.append(judge(estimated, measured))
        n_blank += estimated.isna().all(axis=1).sum()
    counts = {"genes": len(basis.markers), "blanked": n_blank}
    return pd.Series(pd.DataFrame(figures).mean().to_dict() | counts)


def main() -> None:
    warnings.simplefilter("ignore", DataWarning)
    rows = {}
    for task in tasks(data_from_arguments(__doc__)):
        for name, selector in SELECTORS.items():
            try:
                rows[task.name, name] = measure(task, selector)
            except InputError as error:  # a small selection can leave a type without markers in some cohort
                print(f"{task.name}, {name}: {error}")
    table = pd.DataFrame(rows).T
    for figure in table:
        show(figure, table[figure].unstack().loc[table.index.unique(0), list(SELECTORS)])


if __name__ == "__main__":
    main()

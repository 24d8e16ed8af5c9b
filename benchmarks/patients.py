"""CellTypeSpecificDE on real patients, beside csSAM and the interaction regression.

Usage: python benchmarks/patients.py [PART ...] [--data FOLDER]
The parts are confirmed, expressible, hidden, shifted, rare, nothing, melanoma, islets and own;
by default all run.
"""

import argparse
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from _cohorts import KANG, Study
from _data import DEFAULT_FOLDER, Data, as_shares, show
from build_blood import learn_blood
from discovery import FDR, calls
from scipy import stats

from skdeconv import CellTypeExpression, CellTypeSpecificDE, QPDeconvolver
from skdeconv._expression import current_symbols
from skdeconv.basis import Basis, learn_basis, load_basis
from skdeconv.exceptions import DataWarning, DesignError

METHODS = ["default", "no basis", "csSAM", "regression"]
PBMC = pd.DataFrame(
    {"control": [0.10, 0.38, 0.20, 0.10, 0.22], "case": [0.10, 0.26, 0.14, 0.10, 0.40]},
    ["B", "CD4 T", "CD8 T", "NK", "Monocyte"],
)
NEUTROPHILIA = pd.DataFrame(  # shares of the RNA
    {"control": [0.38, 0.21, 0.21, 0.10, 0.05, 0.05], "case": [0.69, 0.17, 0.07, 0.03, 0.02, 0.02]},
    ["Neutrophil", "Monocyte", "CD4 T", "CD8 T", "B", "NK"],
)


def make_study(X: pd.DataFrame, is_case: Any, fractions: pd.DataFrame) -> Study:
    groups = pd.Series(np.where(is_case, "case", "control"), X.index)
    return Study(X.loc[:, (X > 0).mean() > 0.1], groups, fractions, pd.DataFrame())


def blood_study(X: pd.DataFrame, is_case: Any, basis: Any = "blood") -> Study:
    fractions = QPDeconvolver(basis=basis).fit_transform(X).dropna()
    return make_study(X.loc[fractions.index], pd.Series(is_case, X.index)[fractions.index], fractions)


def signs(study: Study, method: str, basis: Any = "blood") -> pd.DataFrame:
    """Genes x counted types: 1 if called up, -1 if called down, else 0."""
    if method == "default":
        study = replace(study, basis=basis)
    return calls(study, "default" if method == "no basis" else method)


def sorted_changes(cells: pd.DataFrame, types: pd.Series, is_case: pd.Series) -> pd.DataFrame:
    """Genes x types: the sign of each change that a t test of the sorted cells finds at p < 0.05, else 0."""
    logs, found = np.log2(1e6 * as_shares(cells) + 1), {}
    for name in types.unique():
        cases, controls = logs[(types == name) & is_case], logs[(types == name) & ~is_case]
        if len(cases) > 1:
            test = stats.ttest_ind(cases, controls)
            found[name] = np.where(test.pvalue < 0.05, np.sign(test.statistic), 0)
    return pd.DataFrame(found, cells.columns)


def count_confirmed(called: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    called = called.loc[
        truth.reindex(called.index).notna().all(axis=1), called.columns.intersection(truth.columns)
    ]
    agreeing = called * truth.loc[called.index, called.columns] > 0
    return pd.DataFrame({"calls": (called != 0).sum(), "confirmed": agreeing.sum()})


def linsley(data: Data, basis: Basis) -> Iterator[tuple[Study, pd.DataFrame]]:
    """Whole blood in sepsis and after interferon beta, and the truth from cells of the same draws."""
    X, sheet = data.expression("references/linsley"), data.table("references/linsley/samples.tsv")
    conditions = ["Sepsis", "MS posttreatment"]
    for condition in conditions:
        people = sheet[~sheet.group.isin(set(conditions) - {condition})]
        is_case, types = people.group == condition, people.lineage_model_labelled
        whole, cells = people.index[types.isna()], people.index[types.notna()]
        truth = sorted_changes(X.loc[cells], types[cells], is_case[cells])
        yield blood_study(X.loc[whole], is_case[whole], basis), truth


def pankla(data: Data, basis: Basis) -> Iterator[tuple[Study, pd.DataFrame]]:
    """Sepsis on arrays, and the truth from the sorted cells of Linsley's patients."""
    X = data.expression("patients/sepsis")
    study = blood_study(X, data.table("patients/sepsis/samples.tsv").group[X.index] == "Sepsis", basis)
    truth = next(linsley(data, basis))[1]
    yield study, truth.reindex(study.X.columns)


def liu(data: Data, repeats: int = 4) -> Iterator[tuple[Study, pd.DataFrame]]:
    """Each donor's own cells, mixed here in shares that differ by group and are given with error."""
    cells = ad.read_h5ad(data.path / "patients" / "liu.h5ad")
    sheet = cells.obs.astype(str).rename(columns={"lineage_model_labelled": "type"})
    sheet = sheet[sheet.donor.map(sheet.donor.value_counts()) == len(PBMC)]
    X, ill = 1e6 * as_shares(cells.to_df().loc[sheet.index].astype(float)), sheet.group == "covid"
    truth, donors = sorted_changes(X, sheet["type"], ill), ill.groupby(sheet.donor).any()
    for rng in map(np.random.default_rng, range(1000, 1000 + repeats)):
        usual = PBMC[np.where(donors, "case", "control")].T.to_numpy()
        shares = pd.DataFrame([rng.dirichlet(22 * row) for row in usual], donors.index, PBMC.index)
        weights = shares.stack().loc[list(zip(sheet.donor, sheet["type"], strict=True))].to_numpy()
        given = as_shares(shares * rng.lognormal(0, 0.15, shares.shape))
        yield make_study((X * weights[:, None]).groupby(sheet.donor).sum(), donors, given), truth


def donors_cells(data: Data, study: str) -> tuple[dict[str, pd.DataFrame], pd.DataFrame, pd.Series]:
    """Each type's expression in each donor who has all five, the donors' own shares, and who is a case."""
    cells = ad.read_h5ad(data.path / "patients" / f"{study}.h5ad")
    keys = [cells.obs.donor.astype(str), cells.obs.lineage_model_labelled.astype(str)]
    summed = 1e6 * as_shares(cells.to_df().astype(float).groupby(keys).sum())
    numbers = cells.obs.n_cells.groupby(keys).sum().unstack()[PBMC.index].dropna()
    shares = (
        data.table("patients/liu_composition.tsv").loc[numbers.index]
        if study == "liu"
        else as_shares(numbers)
    )
    is_case = cells.obs.group.isin(["covid", "severe"]).groupby(keys[0]).any()[shares.index]
    return {name: summed.xs(name, level=1).loc[shares.index] for name in PBMC.index}, shares, is_case


def in_own_shares(data: Data, study: str, basis: Basis) -> Iterator[tuple[Study, pd.DataFrame]]:
    """Each donor's cells, mixed here in that donor's shares. The fractions are then estimated."""
    cells, shares, is_case = donors_cells(data, study)
    X, each = sum(own.mul(shares[name], axis=0) for name, own in cells.items()), pd.concat(cells)
    types, donors = (each.index.get_level_values(level) for level in (0, 1))
    truth = sorted_changes(each, pd.Series(types, each.index), is_case[donors].set_axis(each.index))
    yield blood_study(X, is_case, basis), truth


def influenza(data: Data, basis: Basis) -> Iterator[tuple[Study, pd.DataFrame]]:
    """Volunteers before and after they fell ill, and the truth from Linsley's cells after interferon."""
    sheet = data.table("patients/influenza/samples.tsv").query("symptoms == 'sx'")
    study = blood_study(data.expression("patients/influenza").loc[sheet.index], sheet.time != "pre", basis)
    truth = list(linsley(data, basis))[1][1]
    yield replace(study, extras={"subjects": sheet.subject}), truth


def thair(data: Data, basis: Basis) -> Iterator[tuple[Study, pd.DataFrame]]:
    """Whole blood in COVID-19, and the truth from the cells of Liu's patients."""
    study = covid_study(data)
    yield blood_study(study.X, study.y == "case", basis), next(in_own_shares(data, "liu", basis))[1]


def kang(data: Data, basis: Basis) -> Iterator[tuple[Study, pd.DataFrame]]:
    """The sum of each donor's cells, with and without interferon."""
    cells = ad.read_h5ad(data.path / "single_cell" / "kang.h5ad")
    counts, obs = cells.to_df().astype(float), cells.obs.astype(str)
    each, X = (
        counts.groupby([obs.donor, obs.group, *more]).sum() for more in ([obs.cell_type.map(KANG)], [])
    )
    of_each, sheet = (table.index.to_frame(index=False) for table in (each, X))
    truth = sorted_changes(each.reset_index(drop=True), of_each.cell_type, of_each.group == "stim")
    study = blood_study(X.reset_index(drop=True), sheet.group == "stim", basis)
    yield replace(study, extras={"subjects": sheet.donor[study.X.index]}), truth


def without_linsley(data: Data) -> Basis:
    return replace(
        learn_blood(data, ("linsley",)), rna_per_cell=load_basis("blood").rna_per_cell, share="cell"
    )


def confirmed(data: Data) -> None:
    """Calls, and those of them that the sorted cells confirm. The basis has none of Linsley's cells."""
    basis, counts = without_linsley(data), {}
    sources = {"Linsley": linsley(data, basis), "Pankla": pankla(data, basis), "Liu, remixed": liu(data)}
    sources |= {name.title(): in_own_shares(data, name, basis) for name in ("liu", "schulte")}
    sources |= {"Huang": influenza(data, basis), "Thair": thair(data, basis), "Kang": kang(data, basis)}
    for source, studies in sources.items():
        for number, (study, truth) in enumerate(studies):
            for method in METHODS[:2] if source == "Schulte" or study.extras else METHODS:
                own, W = study, study.proportions
                if source == "Linsley" and method in ("csSAM", "regression"):  # three cases allow two types
                    own = replace(study, proportions=W[["Neutrophil"]].assign(Rest=1 - W.Neutrophil))
                counts[source, method, number] = count_confirmed(signs(own, method, basis), truth)
    table = pd.concat(counts).groupby(level=[0, 1, 3], sort=False).sum()
    show("Calls confirmed by sorted cells", table.assign(share=table.confirmed / table.calls))


def covid_study(data: Data) -> Study:
    X = data.expression("patients/covid")
    X = X.set_axis(current_symbols(X.columns), axis=1)
    return blood_study(X, data.table("patients/covid/samples.tsv").group[X.index] == "COVID")


def count_impossible(called: pd.DataFrame, cells: pd.DataFrame, types: pd.Series) -> int:
    """Calls in a type whose sorted cells never reach a twentieth of the gene's level in the highest type."""
    by_type = as_shares(cells).groupby(types)
    silent = (by_type.max() < by_type.mean().max() / 20).T
    return np.count_nonzero(
        called * silent.reindex(index=called.index, columns=called.columns, fill_value=False)
    )


def expressible(data: Data) -> None:
    basis, reference = without_linsley(data), data.reference("linsley")
    sepsis = data.expression("patients/sepsis")
    is_case = data.table("patients/sepsis/samples.tsv").group[sepsis.index] == "Sepsis"
    rows = {}
    for name, study in [("COVID-19", covid_study(data)), ("Sepsis", blood_study(sepsis, is_case))]:
        for method in METHODS:
            called = signs(study, method, basis) != 0
            wrong = count_impossible(called, *reference)
            rows[name, method] = {"calls": called.sum().sum(), "not expressed there": wrong}
    show("Calls in white cells that cannot express the gene", pd.DataFrame(rows).T)


def added_cells(data: Data, repeats: int) -> Iterator[tuple[tuple[str, str], Study]]:
    """Healthy blood in which the groups differ only in the added RNA of one kind of cell."""
    covid = covid_study(data)
    bulks = {"RNA-seq": covid.X[covid.y == "control"], "arrays": data.cohort("sdy420")[0].iloc[:48]}
    corces = data.expression("references/corces")
    added = {
        "platelets": data.expression("references/hpca").loc["Platelets"],
        "erythroblasts": corces[data.table("references/corces/samples.tsv").cell_type == "Ery"].mean(),
        "eosinophils": data.expression("references/hpa_blood").loc["eosinophil"],
        "myeloid progenitors": corces[data.table("references/corces/samples.tsv").cell_type == "GMP"].mean(),
        "plasmablasts": data.expression("references/iris").loc["PlasmaCell-FromPBMC"],
    }
    for platform, bulk in bulks.items():
        for name, profile in added.items():
            X = bulk[bulk.columns.intersection(profile.index)]
            for rng in map(np.random.default_rng, range(1000, 1000 + repeats)):
                is_case = rng.permutation(len(X)) < len(X) / 2
                amounts = X.sum(axis=1) * np.where(is_case, 0.05, 0.015) * rng.lognormal(0, 0.3, len(X))
                mixed = X + np.outer(amounts, profile[X.columns] / profile[X.columns].sum())
                yield (platform, name), blood_study(mixed, is_case)


def hidden(data: Data, repeats: int = 10) -> None:
    rows = [
        (*key, *(np.count_nonzero(signs(study, method)) for method in METHODS))
        for key, study in added_cells(data, repeats)
    ]
    table = pd.DataFrame(rows, columns=["platform", "added", *METHODS])
    found = table.groupby(["platform", "added"], sort=False).agg(["mean", "max"])
    show("False calls in white cells", found)


def other_shares(data: Data, basis: Any, sizes: tuple[int, ...] = (12, 30, 60)) -> Iterator[Study]:
    """Linsley's sorted cells, drawn at random. The cases only have far more neutrophils."""
    X, sheet = data.expression("references/linsley"), data.table("references/linsley/samples.tsv")
    types = sheet.lineage_model_labelled[~sheet.group.isin(["Sepsis", "MS posttreatment"])].dropna()
    cells = {name: as_shares(X.loc[own.index]).to_numpy() for name, own in types.groupby(types)}
    for size in sizes:
        rng, is_case = np.random.default_rng(size), np.arange(2 * size) >= size
        shares = np.array([rng.dirichlet(45 * NEUTROPHILIA.iloc[:, int(case)]) for case in is_case])
        drawn = np.array([rng.choice(cells[name], 2 * size) for name in NEUTROPHILIA.index])
        counts = rng.poisson(2e7 * np.einsum("ik,kig->ig", shares, drawn))
        yield blood_study(pd.DataFrame(counts, columns=X.columns), is_case, basis)


def shifted(data: Data) -> None:
    basis, rows = without_linsley(data), {}
    for study in other_shares(data, basis, (8, 12, 20, 30, 60)):
        genes = CellTypeSpecificDE(basis=basis, control="control").fit(study.X, study.y).genes_
        found = {"in the tissue": genes.bulk_fdr <= FDR, "beyond composition": genes.fdr <= FDR}
        rows[len(study.X)] = pd.DataFrame(found).assign(placed=genes.verdict == "placed").sum()
    show("Changed genes, by samples, when only the shares differ", pd.DataFrame(rows).T)


def uncounted_tests(study: Study, basis: Any = "blood") -> pd.DataFrame:
    """The tests of the sources that have no given fraction."""
    de = CellTypeSpecificDE(basis=basis, control="control")
    tests = de.fit(study.X, study.y, proportions=study.proportions).composition_
    return tests.set_index("cell_type").drop(study.proportions.columns)


def rare(data: Data, repeats: int = 10) -> None:
    """Sources without a fraction: their size, and whether they are found when they moved and when not."""
    sizes = {}
    for name in sorted(path.name for path in (data.path / "cohorts").iterdir()):
        X = data.cohort(name)[0]
        sizes[name] = 100 * uncounted_tests(blood_study(X, np.arange(len(X)) % 2 == 1)).mean_control
    show("RNA, in % of that of the counted cells", pd.DataFrame(sizes).T)

    basis = without_linsley(data)
    shifts = other_shares(data, basis, (8, 12, 20, 30, 60))
    runs = [(("Linsley", "nothing"), uncounted_tests(study, basis)) for study in shifts]
    runs += [(key, uncounted_tests(study)) for key, study in added_cells(data, repeats)]
    keys, tests = zip(*runs, strict=True)
    found = pd.DataFrame([each.fdr <= 0.05 for each in tests], pd.MultiIndex.from_tuples(keys))
    show("Runs in which a source differs, by what was added", found.groupby(level=[0, 1], sort=False).sum())


def nothing(data: Data, repeats: int = 10) -> None:
    """Random groups of a real cohort, on a random third of its genes."""
    X = data.cohort("sdy420")[0]
    fractions, rows = QPDeconvolver(basis="blood").fit_transform(X).dropna(), {}
    sick = data.expression("patients/sepsis").iloc[0]
    designs = {"halves": (50, 50), "3 against 100": (100, 3), "3 against 3": (3, 3), "one outlier": (12, 12)}
    for name, (n_controls, n_cases) in designs.items():
        found = []
        for rng in map(np.random.default_rng, range(1000, 1000 + repeats)):
            some = X.loc[rng.permutation(fractions.index)[: n_controls + n_cases]].sample(
                frac=1 / 3, axis=1, random_state=rng
            )
            if name == "one outlier":  # a case that is half a sepsis patient, from another platform
                shared = some.columns.intersection(sick.index)
                some.loc[some.index[-1], shared] += (
                    sick[shared] * some[shared].iloc[-1].sum() / sick[shared].sum()
                )
            de = CellTypeSpecificDE(basis="blood").fit(
                some, np.arange(len(some)) >= n_controls, proportions=fractions
            )
            found.append([(de.results_.fdr <= FDR).any(), (de.genes_.fdr <= FDR).any()])
        rows[name] = np.sum(found, axis=0)
    show(f"Of {repeats} runs, those with", pd.DataFrame(rows, ["a call", "a changed gene"]).T)


def melanoma(data: Data) -> None:
    """Whether tumours that respond to nivolumab change otherwise than those that progress."""
    X, sheet = (
        data.expression("tumours/melanoma_nivolumab"),
        data.table("tumours/melanoma_nivolumab/samples.tsv"),
    )
    sheet = sheet[sheet.response.isin(["PD", "PRCR"])]
    for design in "~ time", "~ time * response":
        control = {"time": "Pre"} | ({"response": "PD"} if "response" in design else {})
        de = CellTypeSpecificDE(basis="tumour", design=design, control=control)
        de.fit(X.loc[sheet.index], sheet, subjects=sheet.patient)
        show(f"Melanoma, {design}, {len(de.groups_)} samples", de.genes_.verdict.value_counts().to_frame())
        tests = de.composition_[["cell_type", "difference", "p_value", "fdr"]]
        show("Types", tests.merge(de.cell_types_[["cell_type", "n_up", "n_down"]]))


def own(data: Data) -> None:
    """CellTypeExpression against each person's own cells: the median over genes of r across people."""
    X, sheet = data.expression("references/linsley"), data.table("references/linsley/samples.tsv")
    draws, types = sheet.donor.astype(str) + sheet.group, sheet.lineage_model_labelled.fillna("blood")
    cells = {name: 1e6 * as_shares(rows.set_axis(draws[rows.index])) for name, rows in X.groupby(types)}
    studies, basis, rows = {"Linsley": (cells.pop("blood"), cells)}, without_linsley(data), {}
    for study in "liu", "schulte":
        cells, shares, _ = donors_cells(data, study)
        studies[study.title()] = sum(each.mul(shares[name], axis=0) for name, each in cells.items()), cells
    for study, (bulk, cells) in studies.items():
        for name, real in cells.items():
            with suppress(DesignError):
                found = CellTypeExpression(basis, name).fit_transform(bulk).dropna()
                pair = {"ours": found, "bulk": bulk.loc[found.index, found.columns]}
                r = {
                    key: np.log(x + 5).corrwith(np.log(real + 5), drop=True).median()
                    for key, x in pair.items()
                }
                rows[study, name] = {"genes": found.shape[1]} | r
    show("Each sample's expression in one type", pd.DataFrame(rows).T)


def islets(data: Data) -> None:
    """A continuous outcome in another tissue, with a basis from single cells."""
    X, sheet = data.expression("tissues/islets"), data.table("tissues/islets/samples.tsv")
    cells, labels = data.labelled("tissue_references/pancreas_baron")
    common = labels.isin(["alpha", "beta", "delta", "gamma", "acinar", "ductal", "activated_stellate"])
    de = CellTypeSpecificDE(basis=learn_basis(cells[common], labels[common]))
    de.fit(X, sheet.hba1c, covariates=sheet[["age", "bmi", "gender"]])
    show("Islets along HbA1c", de.genes_.verdict.value_counts().to_frame())
    show("The surest changes", de.genes_.nsmallest(12, "fdr").drop(columns="contrast"))
    show("Calls", de.cell_types_[["cell_type", "n_up", "n_down"]])


if __name__ == "__main__":
    everything = confirmed, expressible, hidden, shifted, rare, nothing, melanoma, islets, own
    parts = {part.__name__: part for part in everything}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=DEFAULT_FOLDER)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    for part in arguments.parts:
        parts[part](Data(arguments.data))

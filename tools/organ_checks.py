"""What the basis of an organ is judged on: counted cells, known changes, and mixtures of other studies."""

from dataclasses import replace

import numpy as np
import pandas as pd
from judging import spread
from organ_recipe import BASES, TABLE, at_level, build, is_parenchyma, published_means
from pooling import mean_agreement
from public_data import Data
from sklearn.metrics import roc_auc_score

from skdeconv import QPDeconvolver
from skdeconv.basis import Basis
from skdeconv.metrics import agreement

_N_MIXTURES = 60
_PARENCHYMA_SHARE = 0.75  # of a typical mixture
_SPREAD, _NOISE = 0.7, 0.2  # standard deviations of the log of a type's amount, and of a gene's level


def fractions(basis: Basis, bulk: pd.DataFrame) -> pd.DataFrame:
    """Of all samples, whatever their verdict, which is judged apart."""
    return QPDeconvolver(basis, on_unexplained="warn").fit_transform(bulk)


def about(name: str, section: str) -> list[dict]:
    return [entry for entry in TABLE[section] if entry["basis"] == name]


def with_truth(data: Data, entry: dict) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A folder's samples, and their known shares under our names."""
    truth = data.table(f"{entry['folder']}/truth.tsv").rename(columns=entry["names"])
    return data.expression(entry["folder"]), truth.div(truth.sum(axis=1), axis=0)


def scored(basis: Basis, bulk: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """By type: r, RMSE, and the estimated level as a ``fold`` of the true one."""
    found = fractions(basis, bulk)[truth.columns]
    return agreement(truth, found)[["r", "rmse"]].assign(fold=found.mean() / truth.mean())


def on_directions(data: Data, basis: Basis) -> pd.DataFrame:
    """For each known change in real samples, the AUC of the type's share between cases and controls."""
    rows = []
    for known in about(str(basis.name), "directions"):
        sheet = data.table(f"{known['folder']}/samples.tsv").query(f"{known['cases']} or {known['controls']}")
        is_case = sheet.eval(known["cases"])
        found = fractions(basis, data.expression(known["folder"]).loc[sheet.index])
        for verb, sign in (("rise", 1), ("fall", -1)):
            for kind in known.get(f"{verb}s", []):
                auc = roc_auc_score(is_case, sign * found[kind])
                rows.append(
                    (kind, f"should {verb} in {known['where']}", auc, is_case.sum(), (~is_case).sum())
                )
    columns = ["cell_type", "change", "auc", "cases", "controls"]
    return pd.DataFrame(rows, columns=columns).set_index("cell_type")


def on_mixtures(data: Data, name: str) -> pd.DataFrame:
    """By study and type, the figures on simulated mixtures of a study that is left out of the basis.

    Its cells are summed where they are at hand. Else its mean profiles are mixed as published, ambient RNA
    and all. A study without the organ's parenchyma only lends types, and is not tried.
    """
    organ, cases = BASES[name], {}
    means = {study: at_level(published_means(data, study), organ["types"]) for study in organ["studies"]}
    for study, profiles in means.items():
        of_others = {kind for other in means if other != study for kind in means[other].index}
        profiles = profiles[profiles.index.isin(of_others)]
        main = np.array([is_parenchyma(kind, name) or "parenchyma" not in organ for kind in profiles.index])
        if main.any() and len(profiles) > 2 and organ.get("independent", True):
            cases[study] = mixtures(profiles, main)
    cases |= {sums.get("study", sums["folder"]): with_truth(data, sums) for sums in about(name, "sums")}
    tables = {study: scored(build(data, name, [study]), *case) for study, case in cases.items()}
    none = pd.DataFrame(columns=["r", "rmse", "fold"], dtype=float)
    return pd.concat(tables or {"": none}, names=["study", "cell_type"])


def mixtures(profiles: pd.DataFrame, main: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Samples x genes, and their shares of the RNA, of which the ``main`` types give most."""
    rng = np.random.default_rng(0)
    usual = np.where(main, _PARENCHYMA_SHARE / main.sum(), (1 - _PARENCHYMA_SHARE) / max((~main).sum(), 1))
    amounts = usual * rng.lognormal(0, _SPREAD, (_N_MIXTURES, len(usual)))
    truth = pd.DataFrame(amounts / amounts.sum(axis=1, keepdims=True), columns=profiles.index)
    return truth @ profiles * rng.lognormal(0, _NOISE, (_N_MIXTURES, profiles.shape[1])), truth


def in_words(mixed: pd.DataFrame, directions: pd.DataFrame) -> dict[str, str]:
    """`Basis.checks`, from what `on_mixtures` and `on_directions` gave."""
    checks: dict[str, list[str]] = {}
    for kind, known in directions.iterrows():
        checks.setdefault(str(kind), []).append(f"{known.change} (AUC {known.auc:.2f})")
    for kind, figures in mixed.groupby("cell_type"):
        worst = np.maximum(figures.fold, 1 / figures.fold).max()
        studies = "another study" if len(figures) == 1 else f"{len(figures)} other studies"
        result = f"r {figures.r.mean():.2f}, level off by up to {worst:.1f}-fold"
        checks.setdefault(str(kind), []).append(f"simulated mixtures of {studies} ({result})")
    return {kind: "; ".join(texts) for kind, texts in checks.items()}


def judged(data: Data, basis: Basis) -> Basis:
    """The basis with all that is known of its errors."""
    name = str(basis.name)
    basis = replace(basis, checks=in_words(on_mixtures(data, name), on_directions(data, basis)))
    cohorts = [with_truth(data, cohort) for cohort in about(name, "cohorts")]
    pairs = [(counted, fractions(basis, bulk)) for bulk, counted in cohorts]
    if not pairs:
        return basis
    return replace(basis, agreement=mean_agreement(agreement(*pair) for pair in pairs), spread=spread(pairs))

"""How far the intervals, the unexplained share and the verdict on a sample can be trusted.

python benchmarks/trust.py [DATA_FOLDER]
"""

import warnings
from dataclasses import replace

import anndata as ad
import numpy as np
import pandas as pd
from _data import STUDIES, Data, as_shares, data_from_arguments, show
from accuracy import SCORED, blood_estimates, load_cohorts
from build_blood import MERGE, blood_without, comparable
from judging import spread

from skdeconv import QPDeconvolver
from skdeconv.basis import Basis, learn_basis, load_basis
from skdeconv.exceptions import DataWarning, GeneError
from skdeconv.io import read_expression
from skdeconv.metrics import merge_types, rmse

TISSUE_CELLS = "MSC|Bronchial|Fibroblasts|Endothelial|Adipocytes|Keratinocytes|Schwann|Smooth"
TUMOURS = ["tcga_colon", "hippen", "racle"]
TUMOUR_REFERENCES = ["tirosh_melanoma", "wu_breast", "xing_lung", "li_kidney"]
# Model-labelled from the publishers' labels.
NOT_IMMUNE = "Endo.*|Epi.*|.* Epithelial|Fibro.*|.* fibroblasts|CAFs|PVL|Malignant|Melanoma cells"
CORTEX = "Brain.*[Cc]ortex"
# The GTEx tissues that hold much of a basis's cell types, and count neither for nor against it.
NERVOUS, LEUKOCYTES = "Brain|Nerve|Pituitary", "Blood|Spleen|lymphocytes"


def designed(data: Data, name: str) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.DataFrame]:
    """A set's pure samples and their labels, and its mixtures and their exact fractions."""
    values, samples = data.expression(f"mixtures/{name}"), data.table(f"mixtures/{name}/samples.tsv")
    labels = samples.cell_type[samples.kind == "pure"]
    fractions = data.table(f"mixtures/{name}/proportions.tsv").drop(labels.index)
    return values.loc[labels.index], labels, values.loc[fractions.index], fractions


def covered(model: QPDeconvolver, bulk: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """The share of true fractions inside the 90% intervals, and the intervals' mean width."""
    found = model.deconvolve(bulk)
    lower, upper = found.lower[truth.columns], found.upper[truth.columns]
    inside = (lower <= truth) & (truth <= upper)
    return {
        "coverage": inside.to_numpy().mean(),
        "worst type": inside.mean().min(),
        "width": np.nanmean(upper - lower),
        "RMSE": rmse(truth, found.fractions),
    }


def interval_coverage(data: Data) -> pd.DataFrame:
    rows = {}
    for name in ("rat", "cell_lines"):
        pure, labels, mixed, fractions = designed(data, name)
        rows["own reference", name] = covered(QPDeconvolver().fit(pure, labels), mixed, fractions)
    retina = QPDeconvolver().fit(*data.labelled("tissue_references/retina_nuclei"))
    retinas = data.expression("tissues/retina"), data.table("tissues/retina/truth.tsv")
    rows["own reference", "retina"] = covered(retina, *retinas)

    cohorts, own = load_cohorts(data), learn_basis(*data.reference("linsley"))
    estimates = blood_estimates(data, cohorts)
    tables = {name: comparable(cohorts[name][1], estimates[name]) for name in cohorts}
    for name, (bulk, measured) in cohorts.items():
        elsewhere = spread(pair for other, pair in tables.items() if other != name)
        bases = {"blood basis": replace(blood_without(data, name), spread=elsewhere), "linsley, RNA": own}
        for label, basis in bases.items():
            model = QPDeconvolver(basis).fit(bulk)
            # The measured types are taken to fill together the share that they are estimated to.
            total = merge_types(model.predict(bulk), MERGE)[measured.columns].sum(axis=1)
            truth = as_shares(measured).mul(total, axis=0).drop(columns=list(MERGE), errors="ignore")
            rows[label, name] = covered(model, bulk, truth)
    return pd.DataFrame(rows).T.sort_index(level=0, sort_remaining=False)


def dropped_tissue(data: Data) -> pd.DataFrame:
    """The unexplained share of the rat mixtures, with each tissue in turn missing from the reference."""
    pure, labels, mixed, fractions = designed(data, "rat")
    rows = {}
    for tissue in [*fractions.columns, "none"]:
        kept = labels != tissue
        model = QPDeconvolver(unexplained=True, on_unexplained="warn").fit(pure[kept], labels[kept])
        found = model.predict(mixed).Unexplained
        error = found - fractions.get(tissue, 0)
        r = found.corr(fractions[tissue]) if tissue in fractions else np.nan
        rows[tissue] = {"RMSE": np.sqrt((error**2).mean()), "bias": error.mean(), "r": r}
    return pd.DataFrame(rows).T


def whole_blood(data: Data) -> pd.DataFrame:
    values, labels = data.labelled("references/linsley")
    return values[labels == "Whole Blood"]


def blood_samples(data: Data) -> dict[str, pd.DataFrame]:
    whole = whole_blood(data)
    shallow = np.random.default_rng(0).poisson(as_shares(whole) * 20_000)
    kang = ad.read_h5ad(data.path / "single_cell/kang.h5ad")
    donor_and_stimulus = kang.obs.donor.astype(str) + kang.obs.group.astype(str)
    return {
        **{name: data.cohort(name)[0] for name in SCORED},
        **{name: data.expression(f"patients/{name}") for name in ("covid", "sepsis")},
        "NanoString whole blood": read_expression(data.path / "formats/GSE117751_series_matrix.txt"),
        "linsley whole blood": whole,
        "the same at 20,000 reads": pd.DataFrame(shallow, whole.index, whole.columns),
        "kang, summed by donor and stimulus": kang.to_df().groupby(donor_and_stimulus).sum(),
        **{f"sorted, {study}": data.reference(study)[0] for study in STUDIES},
    }


def other_samples(data: Data) -> dict[str, pd.DataFrame]:
    hpca, corces = data.expression("references/hpca"), data.expression("references/corces")
    tissue, leukocytes = hpca.filter(regex=TISSUE_CELLS, axis=0), data.reference("hpca")[0].mean()
    return {
        "cells of solid tissue": tissue,
        **{f"the same with {part:.0%} blood": (1 - part) * tissue + part * leukocytes for part in (0.5, 0.7)},
        "rat liver, brain and lung": data.expression("mixtures/rat"),
        "marrow progenitors": corces.drop(data.reference("corces")[1].index),
        "macrophages": hpca.loc[["Macrophage", "M1(IFNg)", "M2(IL-4)", "M(IFNa)"]],
        **{f"tumours, {name}": data.expression(f"tumours/{name}") for name in TUMOURS},
    }


def immune_rich_tumours(data: Data, immune_share: float, n_samples: int = 10) -> dict[str, pd.DataFrame]:
    """Random mixtures of the cell states of each kind of tumour, with so much of the RNA from leukocytes."""
    rng, mixtures = np.random.default_rng(0), {}
    for name in TUMOUR_REFERENCES:
        states, labels = data.labelled(f"tumour_references/{name}")
        is_immune = ~labels.str.fullmatch(NOT_IMMUNE)
        immune, rest = (
            rng.dirichlet(np.ones(rows.sum()), n_samples) @ states[rows] for rows in (is_immune, ~is_immune)
        )
        mixtures[name] = immune_share * immune + (1 - immune_share) * rest
    return mixtures


def diagnose(basis: Basis, samples: pd.DataFrame) -> pd.DataFrame:
    return QPDeconvolver(basis).fit(samples).diagnose(samples)


def verdict(basis: Basis, *tables: pd.DataFrame) -> dict[str, float]:
    figures = pd.concat([diagnose(basis, samples) for samples in tables])
    return {
        "n": len(figures),
        "passed": figures.explained.sum(),
        "warned of a type": (figures.explained & (figures.missing != "")).sum(),
        "least misfit": figures.misfit.min(),
        "most misfit": figures.misfit.max(),
    }


def n_passed(basis: Basis, *tables: pd.DataFrame) -> int:
    try:
        return int(verdict(basis, *tables)["passed"])
    except GeneError:  # too few markers were measured
        return 0


def blood_or_not(data: Data) -> pd.DataFrame:
    """Verdicts of the bundled basis, and how many samples a basis from one study of sorted cells passes."""
    sets = {name: [samples] for name, samples in (blood_samples(data) | other_samples(data)).items()}
    for share in (0.5, 0.7, 0.9):
        sets[f"mixed tumours, {share:.0%} immune"] = list(immune_rich_tumours(data, share).values())
    bundled, own = load_basis("blood"), learn_basis(*data.reference("linsley"))
    rows = {
        name: verdict(bundled, *tables) | {"passed by linsley": n_passed(own, *tables)}
        for name, tables in sets.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def own_and_other_tissues(data: Data) -> pd.DataFrame:
    """Each basis's verdicts on real samples of its own tissue, and on the GTEx tissues that are not akin."""
    gtex = data.expression("tissues/gtex")
    bloods, retinas = [bulk for bulk, _ in load_cohorts(data).values()], [data.expression("tissues/retina")]
    zhang, kinds = data.labelled("tissue_references/brain_zhang")
    cortices = [gtex.filter(regex=CORTEX, axis=0), zhang[kinds == "whole_cortex"]]
    cases = {
        "blood": (load_basis("blood"), bloods, LEUKOCYTES),
        "brain": (load_basis("brain"), cortices, NERVOUS),
        "linsley": (learn_basis(*data.reference("linsley")), bloods, LEUKOCYTES),
    }
    for name, own, akin in [
        ("retina_nuclei", retinas, NERVOUS),
        ("retina_consensus", retinas, NERVOUS),
        ("pancreas_baron", [data.expression("tissues/islets")], "Pancreas"),
        ("brain_lake", cortices, NERVOUS),
    ]:
        cases[name] = learn_basis(*data.labelled(f"tissue_references/{name}")), own, akin
    rows = {}
    for name, (basis, own, akin) in cases.items():
        rows[name, "own"] = verdict(basis, *own) | {"limit": basis.misfit_limit}
        rows[name, "other"] = verdict(basis, gtex[~gtex.index.str.contains(akin)])
    return pd.DataFrame.from_dict(rows, orient="index")


def dropped_types(data: Data) -> pd.DataFrame:
    """Whether the user is told, by a warning or a blank, when one large type is dropped from a reference."""
    cases = {
        "linsley": (*data.reference("linsley"), data.cohort("newman")[0]),
        "retina_nuclei": (
            *data.labelled("tissue_references/retina_nuclei"),
            data.expression("tissues/retina"),
        ),
        "pancreas_baron": (
            *data.labelled("tissue_references/pancreas_baron"),
            data.expression("tissues/islets"),
        ),
    }
    rows = {}
    for name, (cells, labels, bulk) in cases.items():
        shares = QPDeconvolver(learn_basis(cells, labels)).fit_transform(bulk).mean()
        for dropped in ["none", *shares.nlargest(4).index]:
            figures = diagnose(learn_basis(cells, labels.where(labels != dropped)), bulk)
            named = figures.missing[figures.missing != ""]
            rows[name, dropped] = {
                "RNA share": shares.get(dropped),
                "n": len(bulk),
                "told": (~figures.explained | (figures.missing != "")).sum(),
                "blanked": (~figures.explained).sum(),
                "named": ", ".join(named.unique()),
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def main() -> None:
    warnings.simplefilter("ignore", DataWarning)
    data = data_from_arguments(__doc__)
    show("90% intervals", interval_coverage(data))
    show("Unexplained share, by the tissue dropped from the rat reference", dropped_tissue(data))
    show("Own and other tissues", own_and_other_tissues(data))
    show("Blood or not", blood_or_not(data))
    show("A type dropped from the reference", dropped_types(data))


if __name__ == "__main__":
    main()

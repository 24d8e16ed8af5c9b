"""One verdict for every basis, mostly on real data."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

from skdeconv import QPDeconvolver
from skdeconv.basis import learn_basis
from skdeconv.datasets import make_profiles
from skdeconv.exceptions import MissingTypeWarning, UnexplainedWarning

NERVOUS = "Brain|Nerve|Pituitary"


@cache
def expression(data, folder):
    return data.expression(folder)


@cache
def basis_of(data, name):
    if name == "linsley":
        return learn_basis(*data.reference(name))
    if name == "blueprint":
        return learn_basis(*data.labelled("references/blueprint"))
    return learn_basis(*data.labelled(f"tissue_references/{name}"))


def diagnose(basis, X):
    return QPDeconvolver(basis).fit(X).diagnose(X)


@pytest.mark.parametrize(
    ("name", "folder", "rows"),
    [
        ("retina_nuclei", "tissues/retina", ""),
        ("retina_consensus", "tissues/retina", ""),
        ("pancreas_baron", "tissues/islets", ""),
        ("brain_lake", "tissues/gtex", "Brain.*[Cc]ortex"),
        ("linsley", "cohorts/newman", ""),
        ("linsley", "cohorts/kidney", ""),
    ],
)
def test_a_tissues_own_samples_pass(shared, name, folder, rows):
    X = expression(shared, folder)
    assert diagnose(basis_of(shared, name), X[X.index.str.contains(rows)]).explained.mean() >= 0.95


@pytest.mark.parametrize(
    ("name", "akin"),
    [
        ("retina_nuclei", NERVOUS),
        ("pancreas_baron", "Pancreas"),
        ("brain_lake", NERVOUS),
        ("linsley", "Blood|Spleen|lymphocytes"),
    ],
)
def test_other_tissues_are_blanked(shared, name, akin):
    gtex = expression(shared, "tissues/gtex")
    with pytest.warns(UnexplainedWarning, match="are NaN"):
        found = QPDeconvolver(basis_of(shared, name)).fit_transform(gtex[~gtex.index.str.contains(akin)])
    assert found.isna().all(axis=1).mean() >= 0.8


def test_a_samples_verdict_owes_nothing_to_the_others(shared):
    basis, gtex = basis_of(shared, "brain_lake"), expression(shared, "tissues/gtex")[::6]
    alone = pd.concat([diagnose(basis, 1000 * gtex.loc[[name]]) for name in gtex.index])
    pd.testing.assert_frame_equal(alone, diagnose(basis, gtex), atol=1e-5, check_dtype=False)


def test_missing_neutrophils_are_named_with_their_genes_and_a_whole_reference_is_left_in_peace(shared):
    cells, labels = shared.reference("linsley")
    whole = basis_of(shared, "linsley")
    blood = expression(shared, "references/linsley").drop(labels.index)
    with warnings.catch_warnings(action="error"):
        QPDeconvolver(whole).fit_transform(blood)

    model = QPDeconvolver(learn_basis(cells, labels.where(labels != "Neutrophil"))).fit(blood)
    with pytest.warns(UserWarning) as told:
        found = model.deconvolve(blood)
    assert "looks like Neutrophil" in str(told.pop(MissingTypeWarning).message)
    assert (found.diagnostics.missing == "Neutrophil").mean() >= 0.9
    genes = found.diagnostics["betrayed by"].mode()[0].split(", ")
    assert len(genes) >= 5
    assert (whole.profiles.loc[genes].idxmax(axis=1) == "Neutrophil").all()


def test_missing_rods_are_betrayed_by_their_own_genes(shared):
    cells, labels = shared.labelled("tissue_references/retina_nuclei")
    whole, retinas = basis_of(shared, "retina_nuclei"), expression(shared, "tissues/retina")
    rods = whole.profiles.loc["RHO"].idxmax()
    figures = diagnose(learn_basis(cells, labels.where(labels != rods)), retinas)
    assert (~figures.explained | (figures.missing != "")).mean() >= 0.8
    genes = figures["betrayed by"][figures.missing != ""].str.split(", ").explode()
    assert (whole.profiles.loc[genes.value_counts().index[:5]].idxmax(axis=1) == rods).mean() >= 0.6


def test_a_table_of_markers_alone_tells_most_other_tissues(shared):
    basis, gtex = basis_of(shared, "linsley"), expression(shared, "tissues/gtex")
    signature = basis.profiles.loc[basis.markers]
    assert diagnose(signature, expression(shared, "cohorts/newman")).explained.all()
    assert diagnose(signature, gtex[~gtex.index.str.contains("Blood|Spleen|lymph")]).explained.mean() < 0.2


@pytest.mark.parametrize("cohort", ["finotello", "newman", "hoek", "nadel", "singh"])
def test_a_table_of_markers_alone_passes_blood_from_a_far_platform(shared, cohort):
    basis = basis_of(shared, "blueprint")
    figures = diagnose(basis.profiles.loc[basis.markers], expression(shared, f"cohorts/{cohort}"))
    assert figures.explained.mean() >= 0.9
    assert (figures.missing == "").all()


@pytest.mark.parametrize(("share", "is_told"), [(0, False), (0.02, False), (0.3, True)])
def test_a_large_missing_type_of_any_name_is_told_on_a_close_platform(share, is_told):
    rng, profiles = np.random.default_rng(1), make_profiles(list("abcde"), n_genes=3000) ** 1.5
    profiles /= profiles.sum()
    shares = pd.DataFrame(rng.dirichlet([5] * 4, 20) * (1 - share), columns=list("abcd")).assign(e=share)
    bulk = shares @ profiles.T * rng.lognormal(0, 0.4, 3000) * rng.lognormal(0, 0.15, (20, 3000))
    figures = diagnose(profiles.drop(columns="e"), 1e6 * bulk)
    assert figures.explained.all()
    assert set(figures.missing) == {"unknown" if is_told else ""}
    if is_told:
        genes = figures["betrayed by"].str.split(", ").explode()
        assert (profiles.loc[genes].idxmax(axis=1) == "e").all()


def test_a_type_that_the_basis_names_is_never_called_missing(shared):
    cells, labels = shared.reference("linsley")
    blood = expression(shared, "references/linsley").drop(labels.index)
    # The profile under that name is wrong, so the neutrophils' genes do stand out.
    misnamed = labels.where(labels != "Neutrophil").replace("NK", "neutrophils")
    found = diagnose(learn_basis(cells, misnamed), blood)
    assert len(found) >= 10 and "Neutrophil" not in set(found.missing)

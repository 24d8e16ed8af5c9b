"""Formulas, agreement with limma on each kind of design, and what must not matter."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdeconv import CellTypeSpecificDE
from skdeconv.datasets import make_cohort, make_profiles
from skdeconv.exceptions import DesignError

R = Path(__file__).parents[1] / "r"
INPUT, LIMMA = (pd.read_csv(R / f"designs_{name}.csv") for name in ("input", "output"))
PROFILES = make_profiles(["Neutrophil", "CD4 T", "B"], n_genes=300)
COHORT = make_cohort(PROFILES, n_changed=20)
X, W = COHORT.expression, COHORT.fractions
# The changed samples are those of the treated arm after its treatment, and the placebo arm's before it.
SHEET = pd.DataFrame(
    {
        "group": COHORT.groups,
        "time": np.repeat(["pre", "post", "post", "pre"], 12),
        "arm": np.repeat(["treated", "placebo", "treated", "placebo"], 12),
        "subject": np.arange(48) % 24,
        "age": np.random.default_rng(0).normal(50, 10, 48),
        "stage": np.arange(48) % 3,
    }
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:Only 9 genes", "ignore:No control")


def fit(design, X=X, sheet=SHEET, subjects=None, proportions=W, **options):
    de = CellTypeSpecificDE(**{"basis": PROFILES, "design": design} | options)
    return de.fit(X, sheet, proportions=proportions, subjects=subjects)


def in_the_tissue(design, paired, kept=slice(None), **options):
    """Nine genes are too few to show a sample's depth, so the logs are limma's own."""
    table = INPUT[kept]
    fractions = np.random.default_rng(0).dirichlet([5, 5], len(table))
    subjects = table.subject if paired else None
    return fit(
        design, 2 ** table.filter(regex="^X"), table, subjects, fractions, basis=None, **options
    ).genes_


@pytest.mark.parametrize(
    ("name", "design", "paired"),
    [
        ("groups", "~ batch + dose + arm", False),
        ("quantity", "~ arm + dose", False),
        ("pairs", "~ time", True),
        ("pairs", "~ subject + time", False),
        ("interaction", "~ time * arm", True),
        ("interaction", "~ subject + time * arm", False),
    ],
)
def test_the_change_in_the_tissue_is_limmas(name, design, paired):
    ours = in_the_tissue(design, paired, control={"time": "pre"} if "time" in design else None)
    theirs = LIMMA[LIMMA.design == name]
    np.testing.assert_allclose(ours.bulk_log2_fold_change, theirs.log2_fold_change, atol=1e-6)
    np.testing.assert_allclose(ours.bulk_fdr, theirs.fdr, rtol=1e-4)


def test_groups_of_people_with_repeats_get_limmas_test_of_their_means():
    ours, theirs = in_the_tissue("~ time + arm", paired=True), LIMMA[LIMMA.design == "repeats"]
    np.testing.assert_allclose(ours[["bulk_log2_fold_change", "bulk_fdr"]], theirs.iloc[:, 1:], rtol=1e-4)


def test_a_partly_paired_study_agrees_with_limmas_blocks():
    """limma takes one correlation for all genes, and each gene has its own here."""
    ours = in_the_tissue("~ time", True, (INPUT.time == "post") | (INPUT.arm == "b"), control="pre")
    theirs = LIMMA[LIMMA.design == "partly paired"]
    np.testing.assert_allclose(ours.bulk_log2_fold_change, theirs.log2_fold_change, atol=0.1)
    assert np.corrcoef(np.log(ours.bulk_fdr), np.log(theirs.fdr))[0, 1] > 0.9


def test_a_formula_gives_what_groups_and_covariates_give_also_from_an_anndata():
    plain = CellTypeSpecificDE(basis=PROFILES).fit(X, SHEET.group, proportions=W, covariates=SHEET.age)
    for de in fit("~ age + group"), fit("~ 0 + group + age", ad.AnnData(X, SHEET), None, term="group"):
        pd.testing.assert_frame_equal(de.results_, plain.results_)
        pd.testing.assert_frame_equal(de.composition_, plain.composition_)
        assert de.score(X, SHEET, W) == pytest.approx(plain.score(X, SHEET.group, W))


def test_an_interaction_is_found_in_its_cells():
    de = fit("~ time * arm", subjects=SHEET.subject, control={"time": "pre"})
    calls = de.results_.query("fdr <= 0.1").merge(COHORT.changes, "left", ["gene", "cell_type"])
    assert len(calls) >= 15 and (np.sign(calls.effect) == np.sign(calls.log2_fold_change_y)).mean() >= 0.9
    assert list(de.profiles_) == ["pre, placebo", "pre, treated", "post, placebo", "post, treated"]


@pytest.mark.parametrize(
    ("design", "options", "names"),
    [
        ("~ time * arm", {"term": "arm:time"}, ["(post vs pre) x (treated vs placebo)"]),
        ("~ time * arm", {"term": "time"}, ["post vs pre at placebo"]),
        ("~ arm + arm:time", {}, ["post vs pre at placebo", "post vs pre at treated"]),
        ("~ time * age", {}, ["(post vs pre) x (age)"]),
        ("~ time + np.log(age)", {}, ["np.log(age)"]),
        ("~ time + stage", {}, ["stage"]),
        ("~ time + C(stage)", {"term": "stage"}, ["1 vs 0", "2 vs 0"]),
        ("~ time + stage", {"control": {"stage": 2}, "case": 1}, ["1 vs 2"]),
    ],
)
def test_contrasts_are_named_for_what_they_compare(design, options, names):
    de = fit(design, **{"control": {"time": "pre"}} | options)
    assert list(de.genes_.contrast.unique()) == list(de.composition_.contrast.unique()) == names


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        ("~ age + C(subject) + arm", {}, r"columns of 'C\(subject\)' are completely confounded"),
        ("~ group + time * arm", {}, "'group', 'time', 'arm' are completely confounded"),
        ("~ sex + arm", {}, "names 'sex', but the sheet has"),
        ("~ arm", {"term": "age"}, "'age' is not among"),
        ("age ~ arm", {}, "one side"),
        ("~ arm +", {}, "not a formula"),
        ("~ time:arm", {}, "beside their own terms"),
        ("~ np.log(stage) + arm", {}, "NaN or infinite"),
        ("~ arm", {"control": {"time": "pre"}}, "named for 'time'"),
        ("~ time * arm", {"control": "x"}, "not clear to which"),
        ("~ arm", {"sheet": SHEET.assign(arm=SHEET.arm[1:])}, "missing.*'S001'"),
        ("~ group * arm * time", {}, "Too few samples.* has 0"),
        ("~ arm", {"method": "cssam"}, "no design"),
        (None, {"term": "arm", "sheet": SHEET.arm}, "belongs to a formula"),
    ],
)
def test_a_design_that_cannot_be_tested_is_refused_with_its_cause(design, options, message):
    with pytest.raises(DesignError, match=message):
        fit(design, **options)


@pytest.mark.parametrize("method", ["bayes", "cssam"])
def test_a_gene_that_only_a_third_group_expresses_is_tested(method):
    groups = pd.Series(["control", "a", "b"] * 16, X.index)
    bulk = X.assign(new=(groups == "b") * W.Neutrophil * 1000)
    found = fit(None, bulk, groups, basis=None, method=method, n_permutations=50, random_state=0)
    table = (found.results_ if method == "cssam" else found.genes_).query("gene == 'new'")
    assert set(table.contrast[table.fdr <= 0.1]) == {"b vs control"}


@settings(max_examples=8)
@given(
    seed=st.integers(0, 1000),
    design=st.sampled_from(["~ age + group", "~ time * arm"]),
    paired=st.booleans(),
    basis=st.booleans(),
)
def test_swapping_the_groups_only_flips_the_signs_and_order_changes_nothing(seed, design, paired, basis):
    cohort = make_cohort(PROFILES, n_changed=20, shift=0.5, noise=0.2, random_state=seed)
    bulk = (cohort.expression / 50).round()[5:]
    shuffled = bulk.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    name, levels = ("group", ["control", "case"]) if "group" in design else ("time", ["pre", "post"])
    ahead, behind = (
        fit(
            design,
            values,
            subjects=SHEET.subject if paired else None,
            proportions=cohort.fractions,
            basis=PROFILES if basis else None,
            control={name: control},
        )
        for values, control in zip([bulk, shuffled], levels, strict=True)
    )
    for table, keys, signed in [
        ("results_", ["cell_type", "gene"], ["effect", "statistic", "log2_fold_change"]),
        ("genes_", ["gene"], ["bulk_log2_fold_change", "log2_fold_change"]),
        ("composition_", ["cell_type"], ["difference"]),
    ]:
        one, other = (getattr(de, table).set_index(keys).sort_index() for de in (ahead, behind))
        np.testing.assert_allclose(one[signed], -other[signed], rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(one.fdr, other.fdr, atol=1e-6)

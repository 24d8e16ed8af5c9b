"""What each plot shows, and what all of them promise."""

import subprocess
import sys
from functools import partial
from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline

from skdeconv import (
    BasisMatrixSelector,
    CellTypeSpecificDE,
    MDIRanker,
    QPDeconvolver,
    WithReference,
    plotting,
)
from skdeconv.datasets import make_cohort, make_profiles, make_reference
from skdeconv.differential import compare_composition, fit_time_course
from skdeconv.enrichment import list_overlap, median_enrichment, over_representation
from skdeconv.modules import validate_mdi

# Read as maths this name would fail to draw, and a legend would skip it.
ODD = r"_$\no$"
TYPES = [ODD, "B", "T"]
PROFILES = make_profiles(TYPES, n_genes=150).add_prefix(ODD, axis=0)
COHORT = make_cohort(PROFILES, n_per_group=20, changed=[ODD, "B"], n_changed=20, fold_change=6, shift=0.5)
X, W, Y = COHORT.expression, COHORT.fractions, COHORT.groups.replace("case", ODD)
DE = CellTypeSpecificDE(method="cssam", n_permutations=20, random_state=0)
SETS = {
    f"{name} {side}": rows.gene
    for (name, side), rows in COHORT.changes.groupby(["cell_type", "log2_fold_change"])
}
SCORES = pd.DataFrame(
    np.eye(5)[:, :1] * [9, 6, 4, 0] + np.eye(5)[:, 1:2] + 2, columns=[f"{ODD}{i}" for i in range(4)]
)


@pytest.fixture(scope="module")
def de():
    return DE.fit(X, Y, proportions=W)


@pytest.fixture(scope="module")
def plots(de):
    ranker = MDIRanker(ODD).fit(SCORES, [*TYPES, "NK", "Monocyte"])
    numbers = pd.Series([9.0, 1, 2, 1, 0], name=ODD)
    default = CellTypeSpecificDE(basis=PROFILES, control="control").fit(X, Y, proportions=W)
    arguments = {
        "gene": (default, X, Y),
        "verdicts": (default,),
        "agreement": (W, W**0.9),
        "basis": (PROFILES,),
        "composition": (W, Y),
        "composition_over_time": (compare_composition(W, Y, time=[ODD, "later"] * 20),),
        "enrichment": (over_representation(de, SETS),),
        "fdr_curves": (de,),
        "fractions": (W.add_prefix(ODD, axis=0), Y.to_numpy()),
        "interaction": (W, pd.DataFrame({"time": [ODD, "later"] * 20, "arm": Y})),
        "jaccard": (SETS,),
        "mdi": (ranker,),
        "mdi_validation": (validate_mdi(ranker, SCORES, cell_numbers=numbers),),
        "module_types": (ranker,),
        "overlap": (list_overlap(de),),
        "scores": (X.iloc[:, :2], Y),
        "scores_against_cells": (SCORES, numbers),
        "volcano": (de,),
    }
    return {
        f"plot_{name}": partial(getattr(plotting, f"plot_{name}"), *given)
        for name, given in arguments.items()
    }


def texts(artist):
    return [text.get_text() for text in artist.findobj(Text) if text.get_visible()]


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize("name", sorted(set(plotting.__all__) - {"plot_alpha_curve"}))
@pytest.mark.filterwarnings("error")
def test_names_stay_text_inside_the_figure_and_settings_are_untouched(plots, name):
    before, figure = matplotlib.rcParams.copy(), Figure()
    drawn = np.ravel(plots[name](ax=figure))
    figure.savefig(BytesIO(), dpi=72)
    assert all(isinstance(axes, Axes) and axes.figure is figure for axes in drawn)
    assert any(ODD in text for text in texts(figure))
    box = figure.get_tightbbox()
    assert (box.min > -0.05).all()
    assert (box.max < figure.get_size_inches() + 0.05).all()
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_pyplot_is_loaded_only_without_ax():
    program = (
        "import sys; from matplotlib.figure import Figure; from skdeconv.plotting import plot_jaccard\n"
        "plot_jaccard({'a': ['x']}, ax=Figure().add_subplot()); print('matplotlib.pyplot' in sys.modules)\n"
        "import matplotlib; matplotlib.use('agg'); print(plot_jaccard({'a': ['x']}).figure.number)"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["False", "1"]


def test_panels_go_into_given_axes_or_replace_a_single_one(de):
    given = Figure().subplots(2, 2)
    assert plotting.plot_volcano(de, ax=given) == list(given.flat[:3])
    figure = Figure((5, 5))
    left, right = figure.subplots(1, 2)
    drawn = plotting.plot_fdr_curves(de, ax=right)
    assert figure.axes == [left, *drawn]
    assert list(figure.get_size_inches()) == [5, 5]


def test_fractions_stack_each_samples_shares_under_its_name():
    shares = pd.DataFrame({"B": [10, 30, 20], "T": [90, 70, 80]}, ["a", "b", "c"])
    ax = plotting.plot_fractions(shares, pd.Series({"c": "x", "b": "x", "a": None}), ax=Figure())
    assert ticks(ax.xaxis) == ["c", "b", "a"]
    np.testing.assert_allclose(
        [patch.get_data().values[::2] for patch in ax.patches], [[0.8, 0.7, 0.9], [1, 1, 1]]
    )
    assert texts(ax.get_legend())[:2] == ["B", "T"]
    assert "no group" in texts(ax)


def test_twenty_types_differ_in_look_or_get_lanes():
    shares = pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(20), 300))
    stacked = plotting.plot_fractions(shares[:30], ax=Figure())
    assert len({(patch.get_facecolor(), patch.get_hatch()) for patch in stacked.patches}) == 20
    assert f"0 (max {shares[0].max():.1%})" in ticks(plotting.plot_fractions(shares, ax=Figure()).yaxis)


def test_long_names_are_cut_unless_they_would_read_the_same():
    names = ["a" * 200, "b" * 50 + "1" + "b" * 50, "b" * 50 + "2" + "b" * 50]
    shown = ticks(plotting.plot_jaccard({name: ["x"] for name in names}, ax=Figure()).yaxis)
    assert len(shown[0]) == 64
    assert shown[1:] == names[1:]


def test_composition_shows_the_tests_that_it_is_given():
    tests = compare_composition(W, Y).assign(fdr=[0.004, 0.04, 0.4])
    axes = plotting.plot_composition(W, Y, tests=tests, ax=Figure())
    assert [ax.texts[0].get_text() for ax in axes] == ["FDR 0.004 **", "FDR 0.04 *", "FDR 0.4"]
    np.testing.assert_allclose(axes[1].collections[0].get_offsets()[:, 1], 100 * W.B[Y == "control"])


def test_lines_join_each_subject_and_each_arms_means():
    people, sheet = np.arange(40) // 2, pd.DataFrame({"day": [0, 7] * 20, "arm": Y})
    joined = plotting.plot_composition(W, sheet.day, subjects=people, ax=Figure())[1].lines[2].get_ydata()
    np.testing.assert_allclose(joined[:5], 100 * np.insert(W.B[:4].to_numpy(), 2, np.nan))
    means = plotting.plot_interaction(W, sheet, subjects=people, ax=Figure())[1].lines[2].get_ydata()
    np.testing.assert_allclose(means, 100 * W.B.groupby([sheet.arm, sheet.day]).mean().iloc[:2])


def test_one_group_is_drawn_without_a_test():
    assert not plotting.plot_composition(W, ["all"] * 40, ax=Figure())[0].texts


def test_a_time_course_has_a_row_of_panels_for_each_time():
    course = fit_time_course(DE, X, Y, [10, 2] * 20, proportions=W)
    axes = plotting.plot_fdr_curves(course, ax=Figure())
    assert [ax.get_title() for ax in axes] == [f"{name}\n{time}" for time in (2, 10) for name in TYPES]
    controls = plotting.plot_composition_over_time(course, ax=Figure())[1].lines[0]
    np.testing.assert_allclose(controls.get_ydata(), [100 * W.B[1:20:2].mean(), 100 * W.B[:20:2].mean()])


def test_curves_and_volcanoes_count_the_calls(de):
    called = de.results_.query("cell_type == 'B' and fdr <= 0.1")
    up, down = (called.statistic > 0).sum(), (called.statistic < 0).sum()
    assert up + down > 10
    assert {f"{up} up", f"{down} down"} <= set(texts(plotting.plot_volcano(de, ax=Figure())[1]))
    one_sided = de.fdr_curves_.query("cell_type == 'B' and alternative == 'greater' and fdr <= 0.1")
    for source, expected in [(de.results_, up), (de, one_sided.n_calls.max())]:
        x, y = np.array(plotting.plot_fdr_curves(source, ax=Figure())[1].lines[0].get_data())
        assert y[x <= 0.1][-1] == expected


def test_a_volcano_keeps_genes_whose_fdr_is_zero(de):
    ax = plotting.plot_volcano(de.results_.assign(fdr=0.0), ax=Figure())[0]
    points = np.vstack([points.get_offsets() for points in ax.collections])
    assert len(points) == 150
    assert points[:, 1].max() < ax.get_ylim()[1]


@pytest.mark.parametrize("column", ["fdr", "nes", "median_enrichment"])
def test_enrichment_cells_hold_their_own_rows_values(de, column):
    table = over_representation(de, SETS)
    if column == "nes":
        table = table.drop_duplicates(["cell_type", "gene_set"]).rename(columns={"fold_enrichment": "nes"})
    if column == "median_enrichment":
        table = (
            median_enrichment(de, PROFILES).rename(columns={"tissue": "gene_set"}).eval("tissue = gene_set")
        )
    ax = plotting.plot_enrichment(table, ax=Figure())
    row = table.iloc[0]
    name = row.cell_type if column == "nes" else f"{row.cell_type}, {row.direction}"
    cell = ax.images[0].get_array()[ticks(ax.yaxis).index(row.gene_set), ticks(ax.xaxis).index(name)]
    assert cell == pytest.approx(-np.log10(row.fdr) if column == "fdr" else row[column])


def test_overlap_stars_only_what_is_above_chance(de):
    pair = list_overlap(de)[:1].assign(overlap=7, fdr=0.001)
    for expected, note in [(1, "7**"), (30, "7")]:
        assert plotting.plot_overlap(pair.assign(expected=expected), ax=Figure()).texts[0].get_text() == note


def test_agreement_states_the_error_of_merged_types():
    measured = pd.DataFrame({"Lymphocyte": 100 * (W.B + W["T"]) + 5})[::-1]
    (ax,) = plotting.plot_agreement(measured, W, merge={"Lymphocyte": ["B", "T"]}, ax=Figure())
    assert ax.get_title() == "Lymphocyte (n = 40)\nadj. R² 1.00, RMSE 5.0 points"


def test_alpha_curve_and_basis_are_those_of_the_search():
    model = WithReference(make_pipeline(BasisMatrixSelector(), QPDeconvolver()), *make_reference(PROFILES))
    grid = {"estimator__basismatrixselector__alpha": [1.0, 0.2]}
    search = GridSearchCV(model, grid, cv=PredefinedSplit([0] * 40)).fit(X, W)
    error, genes, condition = (
        ax.lines[0].get_ydata() for ax in plotting.plot_alpha_curve(search, X, ax=Figure())
    )
    deconvolver = search.best_estimator_.estimator_[-1]
    basis, best = deconvolver.basis_.loc[deconvolver.markers_], 1 - search.best_index_
    np.testing.assert_allclose(error, -search.cv_results_["mean_test_score"][::-1])
    assert (genes[best], condition[best]) == (len(basis), pytest.approx(np.linalg.cond(basis)))
    assert plotting.plot_basis(search, ax=Figure()).images[0].get_array().shape == basis.shape


def test_mdi_is_drawn_in_rank_order_with_excluded_modules_apart(plots):
    (ax,) = plots["plot_mdi"](ax=Figure())
    assert ticks(ax.yaxis) == list(SCORES.columns)
    assert [len(points.get_offsets()) for points in ax.collections[1:]] == [3, 1]


def test_many_modules_are_labelled_by_target():
    scores = pd.DataFrame(np.tile(np.eye(5)[:, :2] * 5 + 2, 40)).add_prefix("m")
    targets = dict(zip(scores, ["B", "T"] * 40, strict=True))
    ranker = MDIRanker(targets).fit(scores, ["B", "T", "NK", "Monocyte", "Neutrophil"])
    modules = {name: [target] for name, target in targets.items()}
    for ax in (
        plotting.plot_module_types(ranker, ax=Figure()),
        plotting.plot_jaccard(modules, targets, ax=Figure()),
    ):
        assert ticks(ax.xaxis) == ["B\n(n = 40)", "T\n(n = 40)"]


def test_empty_results_give_a_note(de):
    for plot, table in [
        (plotting.plot_enrichment, over_representation(de.results_.assign(fdr=1.0), SETS)),
        (plotting.plot_enrichment, over_representation(de, SETS).query("overlap == 0")),
        (plotting.plot_overlap, list_overlap(de.results_.assign(fdr=1.0))),
        (plotting.plot_volcano, de.results_[:0]),
    ]:
        (ax,) = np.ravel(plot(table, ax=Figure()))
        assert ax.texts[0].get_text().startswith("No ")


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: plotting.plot_composition(W, Y, ax=Figure().subplots(2)), ValueError, "3 panels"),
        (
            lambda: plotting.plot_basis(PROFILES, ax=Figure().add_subplot().figure),
            ValueError,
            "must be empty",
        ),
        (lambda: plotting.plot_basis(PROFILES, ax="left"), TypeError, "ax must be"),
        (lambda: plotting.plot_basis(QPDeconvolver()), TypeError, "no basis_"),
        (lambda: plotting.plot_fractions(W, range(40)), ValueError, "40 values"),
        (lambda: plotting.plot_fractions(np.zeros((3, 300))), ValueError, "transposed"),
        (lambda: plotting.plot_scores(np.ones((40, 300)), ["all"] * 40), ValueError, "Plot a subset"),
        (lambda: plotting.plot_composition_over_time(compare_composition(W, Y)), ValueError, "time="),
        (lambda: plotting.plot_volcano(CellTypeSpecificDE()), TypeError, "Fit it first"),
        (lambda: plotting.plot_enrichment(W), ValueError, "over_representation"),
        (lambda: plotting.plot_overlap(W), ValueError, "list_overlap"),
        (lambda: plotting.plot_mdi_validation(W), TypeError, "validate_mdi"),
        (lambda: plotting.plot_scores_against_cells(W, W), ValueError, "one type"),
    ],
)
def test_bad_input_is_refused(draw, error, message):
    with pytest.raises(error, match=message):
        draw()


def test_a_gene_is_drawn_at_equal_depth_against_its_types_fraction(de):
    gene = COHORT.changes.query("cell_type == 'B'").gene.iloc[0]
    (axes,) = plotting.plot_gene(de, X, Y, gene, ax=Figure())
    controls = Y == "control"
    np.testing.assert_allclose(axes.lines[0].get_xdata(), 100 * W.B[controls])
    np.testing.assert_allclose(axes.lines[0].get_ydata(), (X[gene] / de.depths_)[controls])
    assert (axes.get_title(), axes.get_xlabel()) == (gene, "B (%)")
    assert {each.get_xlabel() for each in plotting.plot_gene(de, X, Y, n_genes=2, ax=Figure())} == {
        "B (%)",
        f"{ODD} (%)",
    }


def test_the_types_of_a_lineage_lie_together():
    fractions = pd.DataFrame([[0.3, 0.25, 0.05, 0.4]] * 2, columns=["naive", "NK", "memory", "Neutrophil"])
    axes = plotting.plot_fractions(fractions, parents={"naive": "B", "memory": "B"}, ax=Figure())
    assert texts(axes.get_legend())[:4] == ["NK", "memory", "naive", "Neutrophil"]

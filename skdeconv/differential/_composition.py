"""Differences in composition between groups."""

import re
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.utils import check_random_state, check_scalar

from skdeconv._expression import align, listing
from skdeconv._results import benjamini_hochberg
from skdeconv.differential._design import Plan, make_plan
from skdeconv.differential._formula import read_terms
from skdeconv.differential._fractions import table_of_types
from skdeconv.differential._groups import one_column
from skdeconv.exceptions import DesignError

_FEWEST_FOR_NORMAL = 50  # R's limit for exact tests
_MOST_TYPES, _MOST_TIMES = 1000, 100
_NUMBERED = re.compile(r"(\D*?)((?:(?<=\s)-|^-)?\d+(?:\.\d+)?)(\D*)")  # "day 7", "day -1", "T-2" or "24h"
_DIGITS = 12
_VALUES_IN_A_BATCH = 2**20
# An absent source seems to move by this part of the shift among all, and by this much as cells change state.
_LEAK, _STATE_LEAK = 0.01, 0.001


def compare_composition(
    proportions: Any,
    groups: Any,
    *,
    design: str | None = None,
    term: str | None = None,
    control: Any = None,
    case: Any = None,
    time: Any = None,
    subjects: Any = None,
    covariates: Any = None,
    outcome: str = "auto",
    confidence: float = 0.95,
    n_resamples: int = 2000,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Compare each cell type's fraction between groups, or along a quantity, with intervals of the means.

    Groups get the two-sided test of R's ``wilcox.test``: exact under 50 samples a group without ties, else
    normal with a continuity correction. Any other design gets the linear model of the gene test, with
    jackknife errors (HC3) that leave out a subject at a time. P-values are adjusted by
    Benjamini and Hochberg's method over the whole table. Fractions sum to 1, so a rise in one type shows as
    a fall in the others.

    Parameters
    ----------
    proportions : DataFrame or array of shape (n_samples, n_types)
        Fractions, or any other numbers such as scores; results are in the same unit. NaN is left out.
    groups : array-like of shape (n_samples,), or DataFrame
        Each sample's group, or a quantity. With a ``design``, the sample sheet.
    design, term, control, case, covariates, outcome : optional
        As for :class:`CellTypeSpecificDE`. Each case group is compared with the control.
    time : array-like of shape (n_samples,), optional
        Compare within each time point. Numbers and categoricals keep their order, labels such as "day 7" go
        by their number, and other text by its first appearance.
    subjects : array-like of shape (n_samples,), optional
        A subject's repeats within a group are averaged. If all subjects are in both groups, they get the
        signed-rank test. If only some are, all samples go into the linear model.
    confidence : float, default=0.95
        Of the bootstrap intervals, which are widened as a t interval is, so as to hold in small groups.
    n_resamples : int, default=2000
    random_state : int, RandomState or None, default=0

    Returns
    -------
    DataFrame
        A row for each ``time`` (if given), ``contrast`` and ``cell_type``, with the labels ``control`` and
        ``case``; ``n_control``, ``mean_control``, ``low_control``, ``high_control`` and the same for cases;
        ``difference`` (case less control, after any covariates), ``test``, ``statistic`` (R's W or V with the
        case as x, or t), ``p_value`` and ``fdr``. The last two are NaN where all values are equal or a group
        is absent. For a quantity, the groups are its "low" and "high" halves, and the difference is a slope.
        For an interaction it is the difference of differences, and the groups are the last two of the four.

    Examples
    --------
    >>> fractions = pd.DataFrame({"NK": [0.09, 0.12, 0.10, 0.11, 0.04, 0.06, 0.05, 0.07]})
    >>> table = compare_composition(fractions, ["control"] * 4 + ["rejection"] * 4)
    >>> table[["contrast", "cell_type", "difference", "p_value"]].round(3)
                   contrast cell_type  difference  p_value
    0  rejection vs control        NK       -0.05    0.029
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}.")
    check_scalar(n_resamples, "n_resamples", Integral, min_val=100)
    table = _checked(proportions)
    if not isinstance(proportions, pd.DataFrame | pd.Series) and isinstance(groups, pd.Series | pd.DataFrame):
        table = table.set_axis(groups.index) if len(groups) == len(table) else table
    terms = read_terms(align(groups, table.index, "groups"), design, term, outcome, control, case)
    given = {"covariates": covariates, "subjects": subjects}
    plan = make_plan(
        terms, *(None if v is None else align(v, table.index, what) for what, v in given.items())
    )
    plan.check_estimable()
    times = None if time is None else in_order(align(time, table.index, "time"))[terms.kept]
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    return composition_table(table[terms.kept], plan, times, confidence, n_resamples, seed)


def composition_table(
    table: pd.DataFrame,
    plan: Plan,
    time: pd.Series | None = None,
    confidence: float = 0.95,
    n_resamples: int = 2000,
    seed: int = 0,
) -> pd.DataFrame:
    """The table of :func:`compare_composition`, for the samples of a plan."""
    times = pd.Series(0, table.index) if time is None else time
    plain, rows = not plan.continuous and set(plan.others) <= {"1"}, []
    for when in times.drop_duplicates().sort_values():
        now = (times == when).to_numpy()
        members = {group: now & plan.of(group) for group in plan.groups}
        means = {group: table[own].groupby(plan.subjects[own]).mean() for group, own in members.items()}
        for number, contrast in enumerate(plan.contrasts):
            names = {
                "time": when,
                "contrast": contrast.name,
                "control": contrast.control,
                "case": contrast.case,
            }
            for name in table.columns:
                control, case = (means[group][name].dropna() for group in (contrast.control, contrast.case))
                n_paired = len(control.index.intersection(case.index))
                if plain and (n_paired == 0 or n_paired == len(control) == len(case)):
                    test = _wilcoxon(control, case, paired=n_paired > 0)
                else:
                    test = _regression(table[name].where(now).to_numpy(), plan, number)
                rows.append(
                    names
                    | {"cell_type": name}
                    | _describe(control, case, confidence, n_resamples, seed)
                    | test
                )
    result = pd.DataFrame(rows).astype({"time": times.dtype})
    result["fdr"] = benjamini_hochberg(result["p_value"])
    return result.drop(columns="time") if time is None else result


def beyond_leaks(tests: pd.DataFrame, inferred: pd.Index, plan: Plan) -> pd.DataFrame:
    """The tests, in which an ``inferred`` source must also move more than other cells' RNA could make it.

    Other cells express its markers a little, so even an absent source follows them, and does so surely.
    """
    size = tests["difference"].abs() * tests["contrast"].map({c.name: c.span for c in plan.contrasts})
    shift = size.groupby(tests["contrast"]).transform("sum") / 2
    by_leak = 2 * stats.norm.sf(size / np.hypot(_LEAK * shift, _STATE_LEAK))
    p_values = tests["p_value"].mask(tests["cell_type"].isin(inferred), np.maximum(tests["p_value"], by_leak))
    return tests.assign(p_value=p_values, fdr=benjamini_hochberg(p_values))


def in_order(time: Any) -> pd.Series:
    """Time points as a Series that sorts by time: text goes by its number, or else its appearance."""
    time = one_column(time, "The time").infer_objects()
    if time.nunique() > min(_MOST_TIMES, len(time) / 2):
        raise DesignError(
            f"The time has {time.nunique()} values for {len(time)} samples ({listing(time.unique())}), but "
            "groups are compared within each time point. Bin the times."
        )
    if isinstance(time.dtype, pd.CategoricalDtype):
        return time.cat.remove_unused_categories().cat.as_ordered()
    if time.dtype.kind in "biufMm":
        return time
    labels = list(time.unique())
    matches = {label: _NUMBERED.fullmatch(str(label)) for label in labels}
    parts = {label: found for label, found in matches.items() if found}
    if len(parts) == len(labels) and len({found.group(1, 3) for found in parts.values()}) == 1:
        labels.sort(key=lambda label: float(parts[label][2]))
    return time.astype(pd.CategoricalDtype(labels, ordered=True))


def _checked(proportions: Any) -> pd.DataFrame:
    table = table_of_types(proportions)
    if not 0 < table.shape[1] <= _MOST_TYPES:
        raise ValueError(
            f"proportions has {table.shape[1]:,} columns, but must be samples x cell types, with 1 to "
            f"{_MOST_TYPES:,} of those. For genes, use whole_tissue_sam."
        )
    table = table.astype(float)
    infinite = np.isinf(table).any(axis=1)
    if infinite.any():
        raise DesignError(
            f"The fractions are infinite for {listing(table.index[infinite])}. Set them to NaN."
        )
    return table


def _describe(
    control: pd.Series, case: pd.Series, confidence: float, n_resamples: int, seed: int
) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for side, values in (("control", control), ("case", case)):
        low, high = _interval(np.sort(values.to_numpy()), confidence, n_resamples, seed)
        row |= {
            f"n_{side}": len(values),
            f"mean_{side}": values.mean(),
            f"low_{side}": low,
            f"high_{side}": high,
        }
    return row


def _wilcoxon(a: pd.Series, b: pd.Series, *, paired: bool) -> dict[str, Any]:
    # A solver's 1e-17 is a zero, and must tie with the other zeros.
    unit = np.abs([*a, *b]).max(initial=0)
    digits = _DIGITS - int(np.log10(max(unit, 1)))
    x, y = b.to_numpy(), a.to_numpy()
    statistic, p_value = (
        _signed_rank((x - y).round(digits)) if paired else _rank_sum(x.round(digits), y.round(digits))
    )
    test = "signed-rank" if paired else "rank-sum"
    return {"difference": b.mean() - a.mean(), "test": test, "statistic": statistic, "p_value": p_value}


def _regression(values: np.ndarray, plan: Plan, number: int) -> dict[str, Any]:
    """The linear model of the measured values. The error comes from leaving out each subject in turn."""
    row = {"difference": np.nan, "test": "regression", "statistic": np.nan, "p_value": np.nan}
    measured = ~np.isnan(values)
    if not measured.any():
        return row
    model, merging = plan.model(measured)
    others = np.delete(model.design, number, axis=1)
    estimable = np.linalg.matrix_rank(model.design) > np.linalg.matrix_rank(others)
    if not estimable or max(model.df_within, model.df_between) < 1:
        return row
    target = merging @ values[measured]
    unit = np.ptp(target) or 1
    noise = model.noise(model.squares(target[None] / unit), np.zeros((1, 2)))
    white = model.whiten(np.vstack([model.design.T, target])[None], noise)
    design, target = white[0, :-1].T, white[0, -1]
    solver = np.linalg.pinv(design)
    coefficients = solver @ target
    row["difference"] = coefficients[number] / plan.contrasts[number].span

    residuals, moves = target - design @ coefficients, []
    for own in pd.Series(model.subjects).groupby(model.subjects).indices.values():
        kept = np.linalg.pinv(np.eye(own.size) - design[own] @ solver[:, own], 1e-9)
        moves.append(solver[number, own] @ kept @ residuals[own])
    # A small group decides the error, and so the degrees of freedom.
    leverage = np.bincount(model.subjects, solver[number] ** 2)
    df = min(leverage.sum() ** 2 / (leverage**2).sum() - 1, model.df_within + model.df_between)
    if df >= 1 and np.ptp(values[measured]) > 10.0**-_DIGITS:
        t = coefficients[number] / max(np.linalg.norm(moves), 1e-300)
        row |= {"statistic": t, "p_value": 2 * stats.t.sf(abs(t), df)}
    return row


def _rank_sum(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    n_distinct = len(np.unique([*x, *y]))
    if not len(x) or not len(y) or n_distinct == 1:
        return len(x) * len(y) / 2, np.nan
    exact = max(len(x), len(y)) < _FEWEST_FOR_NORMAL and n_distinct == len(x) + len(y)
    return tuple(stats.mannwhitneyu(x, y, method="exact" if exact else "asymptotic"))


def _signed_rank(differences: np.ndarray) -> tuple[float, float]:
    moved = differences[differences != 0]
    if not len(moved):
        return 0.0, np.nan
    exact = len(np.unique(np.abs(moved))) == len(differences) < _FEWEST_FOR_NORMAL
    test = stats.wilcoxon(moved, correction=True, method="exact" if exact else "approx")
    return stats.rankdata(np.abs(moved))[moved > 0].sum(), test.pvalue


def _interval(values: np.ndarray, confidence: float, n_resamples: int, seed: int) -> tuple[float, float]:
    """The expanded percentile interval: the plain one is too narrow by the ratio of z to t."""
    n = len(values)
    if n < 2:
        return np.nan, np.nan
    tail = stats.norm.cdf(np.sqrt(n / (n - 1)) * stats.t.ppf((1 - confidence) / 2, n - 1))
    rng, batch = np.random.default_rng(seed), max(1, _VALUES_IN_A_BATCH // n)
    sizes = (min(batch, n_resamples - start) for start in range(0, n_resamples, batch))
    means = np.concatenate([rng.choice(values, (size, n)).mean(axis=1) for size in sizes])
    return tuple(np.quantile(means, [tail, 1 - tail]))

"""Test on bulk samples whether MDI predicts which modules follow their cell type."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.utils.validation import check_is_fitted

from skdeconv._expression import align, as_names, listing
from skdeconv.exceptions import InputError, Remedy
from skdeconv.modules._ranker import MDIRanker

_FEWEST = 3  # samples for a covariance, and modules for a correlation
_MOST_FOR_EXACT = 8  # modules; nine have 362,880 orders


@dataclass(frozen=True)
class Validation:
    """What :func:`validate_mdi` found.

    Attributes
    ----------
    modules : DataFrame
        The ``cell_type``, ``mdi`` and ``response`` of each module that could be tested.
    summary : DataFrame
        For each cell type, Spearman's ``rho`` between MDI and response, its two-sided ``p_value``,
        ``n_modules``, and a ``note`` on modules that could not be tested or a missing rho.
    measure : {"covariance", "difference"}
        What ``response`` is.
    """

    modules: pd.DataFrame
    summary: pd.DataFrame
    measure: str


def validate_mdi(
    ranker: MDIRanker,
    scores: pd.DataFrame,
    *,
    cell_numbers: pd.DataFrame | pd.Series | None = None,
    groups: Any = None,
    control: Any = None,
    include_excluded: bool = False,
) -> Validation:
    """Set each module's MDI against its response to known changes in cell numbers.

    This is the validation of Pollara et al. (2017). Give either ``cell_numbers`` or ``groups``.

    Parameters
    ----------
    ranker : MDIRanker
        Fitted on sorted cells.
    scores : DataFrame of shape (n_samples, n_modules)
        The bulk samples' scores from :class:`ModuleScorer`.
    cell_numbers : DataFrame of shape (n_samples, n_types), or a Series named for its type
        Counts or fractions in any unit, NaN where not measured. A module's response is its covariance with
        its target. Types without a column are not tested.
    groups : array or Series of shape (n_samples,)
        Two groups that differ in cell numbers. A module's response is its mean in the other group less
        that in ``control``, so rho is negative for a type that the other group has lost.
    control : label
        The reference group.
    include_excluded : bool, default=False
        Whether to use the modules that have an MDI but were excluded from the ranking.

    Returns
    -------
    Validation

    Examples
    --------
    >>> from skdeconv import ModuleScorer
    >>> from skdeconv.datasets import make_cohort, make_profiles, make_reference
    >>> genes = make_profiles().pipe(lambda p: p.B / p.drop(columns="B").max(axis=1)).nlargest(50).index
    >>> scorer = ModuleScorer({f"m{i}": genes[i : i + 10] for i in range(0, 50, 10)})
    >>> (reference, labels), cohort = make_reference(), make_cohort()
    >>> ranker = MDIRanker("B").fit(scorer.fit_transform(reference), labels)
    >>> result = validate_mdi(ranker, scorer.transform(cohort.expression), cell_numbers=cohort.fractions)
    >>> bool(result.summary.rho["B"] > 0.8)
    True
    """
    if not isinstance(ranker, MDIRanker) or not isinstance(scores, pd.DataFrame):
        raise TypeError("Pass a fitted MDIRanker, then the DataFrame that ModuleScorer gives for the bulk.")
    check_is_fitted(ranker)
    if (cell_numbers is None) == (groups is None):
        raise InputError("Give either cell_numbers or groups, and not both.")
    ranking = ranker.ranking_
    wanted = ranking.mdi.notna() if include_excluded else ranking.excluded == ""
    table = ranking.loc[wanted, ["cell_type", "mdi"]]
    names = as_names(table.index)
    if not names.isin(as_names(scores.columns)).any():
        raise InputError(
            f"The ranked modules are {listing(names, 3) or 'none'}, but the columns of scores are "
            f"{listing(scores.columns, 3)}.",
            Remedy("Score the bulk samples with ModuleScorer and the same modules."),
        )
    scores = scores.set_axis(as_names(scores.columns), axis=1).reindex(columns=names).astype(float)
    if groups is None:
        numbers = _numbers_of(table.cell_type.unique(), cell_numbers, scores.index)
        measured = table.cell_type.isin(list(numbers)).to_numpy()
        table, pairs = table[measured], zip(names[measured], table.cell_type[measured], strict=True)
        response = [_covariance(scores[module], numbers[name]) for module, name in pairs]
    else:
        response = list(_differences(scores, groups, control))
    table = table.assign(response=response)
    summary = pd.DataFrame.from_dict({name: _rho(rows) for name, rows in table.groupby("cell_type")}, "index")
    measure = "covariance" if groups is None else "difference"
    return Validation(table.dropna(), summary.rename_axis("cell_type"), measure)


def _numbers_of(types: np.ndarray, cell_numbers: Any, samples: pd.Index) -> pd.DataFrame:
    given = pd.DataFrame(align(cell_numbers, samples, "cell_numbers"))
    names = as_names(given.columns)
    numbers = given.set_axis(names, axis=1).loc[:, names.isin(types)].astype(float)
    if numbers.empty or numbers.columns.has_duplicates:
        raise InputError(
            f"cell_numbers has the columns {listing(names)}, but the modules' cell types are "
            f"{listing(types)}. Give one column, of the same name, for each type that was measured."
        )
    usable = (numbers.count() >= _FEWEST) & (numbers.nunique() > 1) & ~np.isinf(numbers).any()
    if not usable.all():
        raise InputError(
            f"The numbers of {listing(usable.index[~usable])} must be finite and vary over at least three "
            "samples. Drop those columns."
        )
    return numbers


def _covariance(scores: pd.Series, numbers: pd.Series) -> float:
    both = np.column_stack([scores, numbers])
    both = both[~np.isnan(both).any(axis=1)]
    return np.cov(both.T)[0, 1] if len(both) >= _FEWEST else np.nan


def _differences(scores: pd.DataFrame, groups: Any, control: Any) -> pd.Series:
    labels = as_names(np.ravel(align(groups, scores.index, "groups").to_numpy(dtype=object)))
    levels, control = sorted(set(labels) - {""}), as_names([control])[0]
    if len(levels) != 2:
        raise InputError(f"groups must hold two groups, not {len(levels)}: {listing(levels)}.")
    if control not in levels:
        raise InputError(
            f"The reference group must be one of {listing(levels)}.", Remedy("Name it with {}.", "control")
        )
    return scores[(labels != control) & (labels != "")].mean() - scores[labels == control].mean()


def _rho(rows: pd.DataFrame) -> dict[str, Any]:
    tested, notes = rows.dropna(), []
    untested = rows.index.difference(tested.index)
    if len(untested):
        notes.append(f"too few scores for {listing(untested)}")
    if len(tested) < _FEWEST or min(tested.mdi.nunique(), tested.response.nunique()) < 2:
        rho = p_value = np.nan
        notes.append("rho needs three modules that differ")
    else:
        rho = stats.spearmanr(tested.mdi, tested.response).statistic
        p_value = _p_value(tested.mdi, tested.response)
    return {"rho": rho, "p_value": p_value, "n_modules": len(tested), "note": "; ".join(notes)}


def _p_value(mdi: pd.Series, response: pd.Series) -> float:
    """By permutation for a few modules, where the usual t approximation would give p = 0 for rho = 1."""
    if len(mdi) > _MOST_FOR_EXACT:
        return max(stats.spearmanr(mdi, response).pvalue, 2 / special.factorial(len(mdi)))
    x, y = (values.rank().to_numpy() - (len(mdi) + 1) / 2 for values in (mdi, response))
    # Ranks are multiples of a half, so these sums are exact and ties are counted.
    permuted = np.array(list(permutations(x))) @ y
    return float(np.mean(np.abs(permuted) >= abs(x @ y)))

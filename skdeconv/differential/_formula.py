"""From a formula and a sample sheet to the columns of a design."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import as_names, listing
from skdeconv.differential._design import Contrast, Terms, cell_name, outcome_terms
from skdeconv.differential._groups import HALVES, as_covariate, choose_groups, contrast_name, one_column
from skdeconv.exceptions import DesignError, Remedy


def read_terms(y: Any, design: str | None, term: str | None, outcome: str, control: Any, case: Any) -> Terms:
    """What is compared. ``y`` is the outcome or, with a ``design``, the sample sheet."""
    if design is None:
        if term is not None or isinstance(control, Mapping):
            cause = "A term, or a control for each factor, belongs to a formula."
            raise DesignError(cause, Remedy("Give one, as in {}.", "design", "~ batch + group"))
        return outcome_terms(y, outcome, control, case)
    sheet, formula = pd.DataFrame(y).rename(columns=str), _parsed(design)
    used = design_columns(design, sheet.columns)
    tested = _tested_term(formula, term)
    own = _variables(tested)
    # Where a factor of the term interacts with another, the effect is the one at that other's control.
    wider = [each for each in formula if set(tested.factors) < set(each.factors)]
    compared = [name for name in dict.fromkeys(own + _variables(*wider)) if name in used]
    controls, cases = (_by_factor(given, sheet, compared, used) for given in (control, case))

    table, kept = sheet[used].copy(), np.ones(len(sheet), dtype=bool)
    for name in used:
        column = one_column(table[name], f"The column {name!r}")
        forced = f"C({name})" in design or name in controls or name in cases
        grouped = forced or isinstance(as_covariate(column, name, guess=False).dtype, pd.CategoricalDtype)
        if grouped and (name in compared or name in controls or name in cases):
            first, rest = choose_groups(column, controls.get(name), cases.get(name))
            table[name] = column.astype(object).astype(pd.CategoricalDtype([first, *rest]))
            kept &= table[name].notna().to_numpy()
    table = table[kept].copy()
    for name in used:
        table[name] = as_covariate(table[name], name, guess=False)

    matrix = _matrix(formula, table, design)
    structure = {entry.term: entry for entry in matrix.model_spec.structure}
    blocks = {each: matrix[entry.columns].to_numpy(dtype=float) for each, entry in structure.items()}
    contrasts = _contrasts(structure[tested], table[compared], blocks[tested])
    columns = blocks.pop(tested) / [contrast.span for contrast in contrasts]
    return Terms(
        table[compared], kept, contrasts, columns, {str(name): block for name, block in blocks.items()}
    )


def design_columns(design: str, columns: Any) -> list[str]:
    """The columns of a sample sheet that a formula uses.

    Parameters
    ----------
    design : str
    columns : list of str
        Those of the sheet. A formula that names any other is refused.

    Returns
    -------
    list of str

    Examples
    --------
    >>> design_columns("~ np.log(age) + time * arm", ["arm", "sex", "time", "age"])
    ['age', 'time', 'arm']
    """
    names = _variables(*_parsed(design))
    absent = [name for name in names if name not in columns]
    if absent:
        raise DesignError(
            f"The design names {listing(absent)}, but the sheet has the columns {listing(columns, 20)}. "
            "Put a name with spaces or signs between backticks."
        )
    return names


def _parsed(design: str) -> Any:
    """The terms of a formula, the simplest first. There is always an intercept."""
    from formulaic import Formula, SimpleFormula, errors  # slow to import

    try:
        formula = Formula(design)
    except (errors.FormulaicError, SyntaxError) as error:
        raise DesignError(f"{design!r} is not a formula: {str(error).splitlines()[0]}") from error
    if not isinstance(formula, SimpleFormula) or not any(each.degree for each in formula):
        raise DesignError(f"{design!r} must be a formula with one side, such as '~ batch + group'.")
    return SimpleFormula([*Formula("1"), *(each for each in formula if each.degree)])


def _variables(*terms: Any) -> list[str]:
    factors = [factor for each in terms for factor in each.factors]
    return list(dict.fromkeys(str(name) for factor in factors for name in sorted(factor.required_variables)))


def _tested_term(formula: Any, term: str | None) -> Any:
    if term is None:
        return formula[-1]
    found = [each for each in formula if str(each) == term] or [
        each for each in formula if each == _parsed(term)[-1]
    ]
    found = found or [each for each in formula if set(_variables(each)) == set(_variables(_parsed(term)[-1]))]
    if len(found) != 1 or not found[0].degree:
        raise DesignError(f"The term {term!r} is not among those of the design, {listing(formula[1:], 20)}.")
    return found[0]


def _by_factor(given: Any, sheet: pd.DataFrame, compared: list[str], used: list[str]) -> Mapping[str, Any]:
    """A control or a case by column. A bare label belongs to the one compared column that has it."""
    if given is None or isinstance(given, Mapping):
        unknown = [name for name in given or {} if name not in used]
        if unknown:
            raise DesignError(
                f"Groups are named for {listing(unknown)}, but the design has {listing(used, 20)}."
            )
        return given or {}
    labels = as_names(np.ravel(np.array(given, dtype=object)))
    owners = [name for name in compared if len(compared) == 1 or labels.isin(as_names(sheet[name])).all()]
    if len(owners) != 1:
        cause = f"It is not clear to which of {listing(compared)} the group {given!r} belongs."
        raise DesignError(cause, Remedy("Name the column, as in {}.", "control", {compared[0]: given}))
    return {owners[0]: given}


def _matrix(formula: Any, table: pd.DataFrame, design: str) -> Any:
    from formulaic import errors

    try:
        with np.errstate(all="ignore"):
            matrix = formula.get_model_matrix(table, na_action="ignore")
    except errors.FormulaicError as error:
        raise DesignError(f"The design {design!r} cannot be evaluated: {error}") from error
    for name, column in matrix.items():
        one_column(column, f"The design's column {name!r}")
    return matrix


def _contrasts(entry: Any, compared: pd.DataFrame, block: np.ndarray) -> list[Contrast]:
    """Name each column of a term, and the two groups that show it."""
    levels = {name: list(getattr(kind, "categories", HALVES)) for name, kind in compared.dtypes.items()}
    quantities = [name for name, kind in compared.dtypes.items() if not isinstance(kind, pd.CategoricalDtype)]
    scoped = entry.scoped_terms[0].factors
    names = [next(iter(each.factor.factor.required_variables), "") for each in scoped]
    plain = all(
        each.factor.expr in (name, f"C({name})") or name in quantities
        for each, name in zip(scoped, names, strict=True)
    )
    # A factor that is not reduced keeps all its levels, within each of which the others are compared.
    within = [
        name for each, name in zip(scoped, names, strict=True) if not each.reduced and name not in quantities
    ]
    choices = [levels[name][name not in within :] for name in names if name in levels]
    cells = [dict(zip(names, cell[::-1], strict=False)) for cell in product(*choices[::-1])]
    if not plain or len(entry.scoped_terms) > 1 or len(cells) != len(entry.columns) or within == names:
        raise DesignError(
            f"The term {str(entry.term)!r} must be a factor, a quantity, or an interaction of those beside "
            "their own terms, as in '~ time * arm'. Make any other coding a column of the sample sheet."
        )

    contrasts, first = [], {name: own[0] for name, own in levels.items()}
    for cell, column in zip(cells, block.T, strict=True):
        parts = {
            name: each.factor.expr if name in quantities else contrast_name(cell[name], first[name])
            for each, name in zip(scoped, names, strict=True)
            if name not in within
        }
        title = " x ".join(f"({part})" if len(parts) > 1 else part for part in parts.values())
        case = first | cell
        places = [
            f"{n} = 0" if n in quantities else str(case[n]) for n in levels if n in within or n not in names
        ]
        control = case | {name: first[name] for name in list(parts)[-1:]}
        span = 2 * column.std() if set(parts) & set(quantities) and column.std() else 1.0
        name = f"{title} at {', '.join(places)}" if places else title
        contrasts.append(Contrast(name, cell_name([*control.values()]), cell_name([*case.values()]), span))
    return contrasts

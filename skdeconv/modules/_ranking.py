"""The tables in which MDI is reported."""

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv.modules._mdi import TargetContrast, average, half_width

FEWEST_COMPARATORS = 4  # other cell types that Pollara et al. ask of a dataset
_DIGITS = 12  # closer values are tied


def per_dataset_table(contrasts: dict[str, TargetContrast], targets: pd.Series) -> pd.DataFrame:
    """A row for each module in each dataset where its target can be compared with another type."""
    tables = [
        pd.DataFrame(
            {
                "module": targets.index,
                "dataset": name,
                "cell_type": targets.to_numpy(),
                "target_score": contrast.target,
                "other_score": contrast.other,
                "mdi": contrast.mdi,
                "max_diff": contrast.max_diff,
                "rival": contrast.rival,
                "n_comparators": contrast.n_comparators,
            }
        )[contrast.usable]
        for name, contrast in contrasts.items()
    ]
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def ranking_table(
    contrasts: dict[str, TargetContrast], targets: pd.Series, draws: np.ndarray | None
) -> pd.DataFrame:
    """A row for each module, in the order of ``targets``. ``draws`` holds bootstrap draws of MDI."""
    each = list(contrasts.values())
    table = pd.DataFrame({"cell_type": targets, "rank": pd.Series(pd.NA, targets.index, "Int64")})
    table["mdi"] = average(each, [contrast.mdi for contrast in each])
    table[["mdi_low", "mdi_high", "rank_stability"]] = np.nan
    table["max_diff"] = average(each, [contrast.max_diff for contrast in each])
    table["n_datasets"] = sum(contrast.usable for contrast in each)
    rows = list(enumerate(zip(targets, table.max_diff, strict=True)))
    table["excluded"] = [_why_excluded(contrasts, module, *row) for module, row in rows]
    table["note"] = [_note(contrasts, module) for module, _ in rows]

    replicated = np.any([contrast.replicated for contrast in each], axis=0) & table.mdi.notna().to_numpy()
    if draws is not None:
        margin = np.where(replicated, half_width(each, draws), np.nan)
        table["mdi_low"], table["mdi_high"] = table.mdi - margin, np.minimum(table.mdi + margin, 1)
    # In order of name, so that ties do not depend on the order of the modules.
    ranked = table.assign(column=np.arange(len(table)))[table.excluded == ""].sort_index()
    for _, rivals in ranked.groupby("cell_type"):
        ranks = _ranks(rivals.mdi.to_numpy())
        table.loc[rivals.index, "rank"] = ranks
        if draws is not None:
            stability = (_ranks(draws[:, rivals.column]) == ranks).mean(axis=0)
            table.loc[rivals.index, "rank_stability"] = np.where(replicated[rivals.column], stability, np.nan)
    return table


def _ranks(mdi: np.ndarray) -> np.ndarray:
    return np.argsort(-mdi.round(_DIGITS), kind="stable").argsort() + 1


def _why_excluded(contrasts: dict[str, TargetContrast], module: int, target: str, max_diff: float) -> str:
    used = {name: contrast for name, contrast in contrasts.items() if contrast.usable[module]}
    if not any(contrast.dataset.counts[:, module].any() for contrast in contrasts.values()):
        return "not scored in any dataset"
    if not any((contrast.dataset.means[:, module] > 0).any() for contrast in contrasts.values()):
        return "MDI is undefined: it scores 0 in every type"
    if not target:
        return "no target"
    if not used:
        return f"no dataset scores it in both {target!r} and another type"
    zero = [name for name, contrast in used.items() if contrast.target[module] == 0]
    if zero:
        return f"MDI is undefined: {target!r} scores 0 in {listing(zero)}"
    if round(max_diff, _DIGITS) <= 0:
        worst = min(used, key=lambda name: used[name].max_diff[module])
        return f"{target!r} is not the highest type: see {used[worst].rival[module]!r} in {worst!r}"
    return ""


def _note(contrasts: dict[str, TargetContrast], module: int) -> str:
    used = {name: contrast for name, contrast in contrasts.items() if contrast.usable[module]}
    if not used:
        return ""
    unused = {name: contrast for name, contrast in contrasts.items() if name not in used}
    unscored = [name for name, contrast in unused.items() if not contrast.dataset.counts[:, module].any()]
    findings = {
        f"fewer than {FEWEST_COMPARATORS} comparators": [
            name for name, contrast in used.items() if contrast.n_comparators[module] < FEWEST_COMPARATORS
        ],
        "not scored": unscored,
        "no target to compare": [name for name in unused if name not in unscored],
        "no replicates": [name for name, contrast in used.items() if not contrast.replicated[module]],
    }
    return "; ".join(
        finding if len(contrasts) == 1 else f"{finding} in {', '.join(names)}"
        for finding, names in findings.items()
        if names
    )

"""What either method finds for one contrast, and the tables made from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

ALTERNATIVES = ("two-sided", "greater", "less")
_FIELDS = ["mean_control", "mean_case", "effect", "se", "log2_fold_change", "statistic", "fdr"]


@dataclass(frozen=True)
class Findings:
    """Arrays of shape (n_types, n_genes), unless noted.

    Attributes
    ----------
    control, case, effect, se, statistic : ndarray
    fdr : ndarray
        Under the chosen alternative.
    curve_fdr, curve_calls : ndarray of shape (n_alternatives, n_types, n_points)
    detectable : ndarray
        The smallest effect that would usually be called.
    """

    control: np.ndarray
    case: np.ndarray
    effect: np.ndarray
    se: np.ndarray
    statistic: np.ndarray
    fdr: np.ndarray
    curve_fdr: np.ndarray
    curve_calls: np.ndarray
    detectable: np.ndarray


def errors_to_detect(fdr: float, n_genes: int) -> float:
    """Standard errors by which a lone gene must change to pass ``fdr`` among all genes, 4 times in 5."""
    return float(ndtri(0.8) - ndtri(fdr / 2 / n_genes))


def gene_table(found: Findings, shares: pd.Series, tested: np.ndarray, genes: pd.Index) -> pd.DataFrame:
    """A row for each tested type and gene. ``shares`` are the mean fractions of the model's types."""
    # A hundredth of the gene's bulk level keeps the ratio finite where a type does not express it.
    floor = np.maximum(shares.to_numpy() @ (found.control + found.case) / 200, np.finfo(float).tiny)
    columns = {
        "mean_control": found.control,
        "mean_case": found.case,
        "effect": found.effect,
        "se": found.se,
        "log2_fold_change": np.log2((found.case + floor) / (found.control + floor)),
        "statistic": found.statistic,
        "signal_to_noise": np.divide(found.effect, found.se, out=np.zeros_like(found.se), where=found.se > 0),
        "fdr": found.fdr,
    }
    types = shares.index[tested]
    names = {"gene": genes[np.tile(np.arange(len(genes)), len(types))], "cell_type": types.repeat(len(genes))}
    return pd.DataFrame(
        names | {name: values[tested].ravel() for name, values in columns.items()}, copy=False
    )


def curve_table(found: Findings, types: pd.Index, tested: np.ndarray) -> pd.DataFrame:
    """For each tested type and alternative, the most calls that can be made at each FDR, in rising order."""
    fdr, calls = (a[:, tested].swapaxes(0, 1)[..., ::-1] for a in (found.curve_fdr, found.curve_calls))
    last = np.diff(fdr, axis=2, append=np.inf) > 0
    which_type, alternative, _ = np.nonzero(last)
    names = {"cell_type": types[tested][which_type], "alternative": np.array(ALTERNATIVES)[alternative]}
    return pd.DataFrame(names | {"fdr": fdr[last], "n_calls": calls[last]})


def type_table(found: Findings, shares: pd.Series, tested: np.ndarray, fdr: float) -> pd.DataFrame:
    """The calls in each tested type, and the fold change that it could detect."""
    called = found.fdr <= fdr
    with np.errstate(divide="ignore", invalid="ignore"):
        folds = np.nan_to_num(
            1 + 2 * found.detectable / (found.control + found.case), nan=np.inf, posinf=np.inf
        )
    best, typical = np.quantile(folds, [0.05, 0.5], axis=1, method="higher")
    columns = {
        "n_up": (called & (found.statistic > 0)).sum(axis=1),
        "n_down": (called & (found.statistic < 0)).sum(axis=1),
        "detectable_fold_change": typical,
        "best_detectable_fold_change": best,
    }
    return pd.DataFrame(columns, shares.index)[tested]


def wide_table(results: pd.DataFrame, genes: Any) -> pd.DataFrame:
    """The long table with a row for each of ``genes``, under column names that HDF5 accepts."""
    parts, several = [], results["contrast"].nunique() > 1
    for (contrast, cell_type), part in results.groupby(["contrast", "cell_type"], sort=False):
        prefix = f"{contrast}: {cell_type}: " if several else f"{cell_type}: "
        parts.append(part.set_index("gene")[_FIELDS].add_prefix(prefix.replace("/", "\N{DIVISION SLASH}")))
    return pd.concat(parts, axis=1).reindex(genes)

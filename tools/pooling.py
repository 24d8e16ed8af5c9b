"""What the scripts that build bundled bases share: joining studies, and finishing a basis."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from public_data import Data

from skdeconv._expression import current_symbols
from skdeconv.basis import Basis
from skdeconv.basis._bundled import FOLDER

PER_MILLION = 1e6
_NOT_GENES = r"no_feature|ambiguous|alignment_not_unique|\d+/\d+/\d+|\d+-[A-Z][a-z]{2}"  # totals, and dates
_MANTISSA_BITS = 8  # an error of 0.2% at most, for a file a fifth of the size


def per_million(table: pd.DataFrame) -> pd.DataFrame:
    return table.div(table.sum(axis=1), axis=0) * PER_MILLION


def study_means(data: Data, folder: str, types: Mapping[str, str], column: str = "cell_type") -> pd.DataFrame:
    """Types x genes: a study's mean profiles at one depth, under current gene symbols.

    ``types`` gives each of our types a regular expression that the publishers' whole labels must match. A
    type that no label matches is left out, so that one mapping can serve all studies.
    """
    values, labels = data.labelled(folder, column)
    values = values.loc[:, ~values.columns.str.fullmatch(_NOT_GENES)]
    if not folder.startswith("single_cell/") and not data.is_array(folder):
        values = values.div(values.sum(axis=1), axis=0)
    members = {name: labels.index[labels.str.fullmatch(pattern)] for name, pattern in types.items()}
    means = pd.DataFrame({name: values.loc[rows].mean() for name, rows in members.items() if len(rows)}).T
    if not data.is_array(folder):
        means = per_million(means)
    return pd.DataFrame(means.to_numpy(dtype=float), means.index, current_symbols(means.columns))


def stacked(studies: Mapping[str, pd.DataFrame], order: list[str], least_studies: int = 1) -> dict[str, Any]:
    """The arguments X, labels and studies of ``learn_basis``, with the types in ``order``.

    A gene is kept if ``least_studies`` measure it.
    """
    absent = [name for name in order if not any(name in study.index for study in studies.values())]
    if absent:
        warnings.warn(
            f"No study has {absent}, so the basis will lack them. Check their patterns.", stacklevel=2
        )
    counts = pd.concat([study.columns.to_series() for study in studies.values()]).value_counts()
    genes = counts.index[counts >= least_studies].sort_values()
    rows = pd.MultiIndex.from_tuples(
        [(name, label) for name, study in studies.items() for label in study.index]
    )
    joined = pd.DataFrame(
        np.vstack([study.reindex(columns=genes) for study in studies.values()]), rows, genes
    )
    origin, labels = (joined.index.get_level_values(level).to_numpy() for level in (0, 1))
    return {
        "X": joined.reset_index(drop=True),
        "labels": pd.Categorical(labels, order, ordered=True),
        "studies": origin,
    }


def mean_agreement(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """A basis's ``agreement``, from what ``metrics.agreement`` gave for each cohort."""
    by_type = pd.concat(tables).fillna({"r": 0}).groupby(level=0)
    figures = {"r": by_type.r.mean(), "rmse": by_type.rmse.agg(lambda errors: np.sqrt((errors**2).mean()))}
    return pd.DataFrame(figures).round(3).assign(cohorts=by_type.size())


def save(basis: Basis) -> None:
    """Write a basis into the package, as shares of a million and with no more digits than it deserves."""
    if not (basis.name and basis.description and basis.sources):
        raise ValueError("A bundled basis needs a name, a description and its sources.")
    _tidied(basis, PER_MILLION / basis.profiles.sum().mean()).write(FOLDER / f"{basis.name}.h5ad")


def _tidied(basis: Basis, unit: float) -> Basis:
    return replace(
        basis,
        profiles=_rounded(basis.profiles * unit),
        uncounted=_rounded(basis.uncounted * unit),
        directions=_rounded(basis.directions),
        lone=(),  # all are public profiles
        coarse=None if basis.coarse is None else _tidied(basis.coarse, unit),
    )


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    mantissa, exponent = np.frexp(table.to_numpy(dtype=float))
    values = np.ldexp(np.round(mantissa * 2**_MANTISSA_BITS), exponent - _MANTISSA_BITS)
    return pd.DataFrame(values, table.index, table.columns)

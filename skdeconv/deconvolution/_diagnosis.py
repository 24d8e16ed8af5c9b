"""Put the verdict on samples into a table and into words."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from skdeconv._expression import Expression, listing, match_genes
from skdeconv.basis import Basis, load_basis
from skdeconv.basis._bundled import bundled_names
from skdeconv.basis._evidence import N_BETRAYING
from skdeconv.basis._mixture import FIGURES, Mixture
from skdeconv.basis._verdict import is_explained, missing_types
from skdeconv.exceptions import MissingTypeWarning, Remedy, UnexplainedWarning

_SAMPLES_TO_TRY = 10  # against the other bundled bases


def diagnostics(fits: np.ndarray, explained: np.ndarray, basis: Basis, mixture: Mixture) -> pd.DataFrame:
    """The table of `QPDeconvolver.diagnose`, with numbered rows."""
    figures = {"explained": explained} | {name: fits[name] for name in FIGURES}
    figures["residual"] = fits["residual"] / np.log(2)
    missing = missing_types(fits, basis.profiles.index[mixture.read])
    figures |= {"missing": missing["type"].to_numpy(), "betrayed by": missing["genes"].to_numpy()}
    for k in np.flatnonzero(mixture.counted):
        figures[f"coverage {basis.profiles.columns[k]}"] = fits["markers"][:, k] / (
            mixture.n_markers[k] or np.nan
        )
    return pd.DataFrame(figures)


def warn_of_unexplained(expression: Expression, doubtful: np.ndarray, basis: Basis, blanked: bool) -> None:
    cause = (
        f"The basis does not explain the samples {listing(expression.index[doubtful])}, so their fractions "
        f"{'are NaN' if blanked else 'are not to be trusted'}. They may be another tissue, failed, or "
        "labelled with other gene ids."
    )
    remedies = [Remedy("diagnose(X) gives the figures.")]
    if blanked:
        remedies.append(Remedy("{} keeps the fractions regardless.", "on_unexplained", "warn"))
    other = _bundled_basis_that_fits(expression, doubtful, basis)
    if other is not None:
        advice = f"They pass as samples for the bundled basis of {other.description}: if they are, use {{}}."
        remedies.insert(0, Remedy(advice, "basis", other.name))
    warnings.warn(UnexplainedWarning(cause, *remedies), stacklevel=4)


def warn_of_missing_type(fits: np.ndarray, samples: pd.Index, genes: pd.Index) -> None:
    missing = missing_types(fits, genes).set_axis(samples).loc[lambda table: table["type"] != ""]
    if missing.empty:
        return
    name = missing["type"].mode()[0]
    worst = missing[missing["type"] == name]
    betraying = worst["genes"].str.split(", ").explode().value_counts().index
    cause = (
        f"The samples {listing(worst.index)} hold much of a cell type that the basis lacks"
        f"{'' if name == 'unknown' else f', which looks like {name}'}: none of its types accounts for their "
        f"{listing(betraying[:N_BETRAYING], N_BETRAYING)}. Its RNA is counted as that of the most similar "
        "types, whose fractions are then too high. Add the type to the reference."
    )
    warnings.warn(MissingTypeWarning(cause), stacklevel=4)


def _bundled_basis_that_fits(expression: Expression, doubtful: np.ndarray, basis: Basis) -> Basis | None:
    """Of the other bundled bases, the first that explains most of some doubtful samples."""
    if basis.name not in bundled_names() or expression.genes is None:
        return None
    tried = np.isin(np.arange(len(doubtful)), np.flatnonzero(doubtful)[:_SAMPLES_TO_TRY])
    values = np.vstack(list(expression.map_blocks(partial(_some_rows, tried))))
    for other in (load_basis(name) for name in bundled_names() if name != basis.name):
        mixture = Mixture(other)
        columns = match_genes(other.profiles.index, expression.genes)[mixture.read]
        fits = mixture.fit("quality", np.where(columns >= 0, values[:, columns], np.nan))
        if is_explained(fits, other, partly=False).mean() > 0.5:
            return other
    return None


def _some_rows(wanted: np.ndarray, block: np.ndarray, rows: slice) -> np.ndarray:
    return block[wanted[rows]]

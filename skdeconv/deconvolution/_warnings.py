"""Put the verdict into words."""

import warnings

import numpy as np
import pandas as pd

from skdeconv._expression import Expression, listing, species_of
from skdeconv.basis import Basis
from skdeconv.deconvolution._diagnosis import FEW_MARKERS, FEW_READS, NOT_LINEAR, OTHER_TISSUE
from skdeconv.deconvolution._known import N_BETRAYING
from skdeconv.deconvolution._other_bases import best_bundled_basis
from skdeconv.exceptions import DataWarning, MissingTypeWarning, Remedy, UnexplainedWarning

_ADVICE = {
    FEW_MARKERS: "NaN means not measured: if it stands for no reads, fill it with 0.",
    FEW_READS: "Sum neighbouring spots or repeated libraries, or leave them out.",
    NOT_LINEAR: "Their range is as narrow as that of logs. Undo the log, or go back to the counts.",
    OTHER_TISSUE: "They may also have failed, or be labelled with other gene ids.",
}


def warn_of_basis(table: pd.DataFrame, basis: Basis, expression: Expression, blanked: bool) -> None:
    """Warn of another species, and once for each reason in the diagnostics, with any basis that fits."""
    # Orthologs match, which works well enough to go unnoticed. Rats are meant to use the bases of mice.
    species = basis.species and species_of(expression.genes)
    other_species = species is not None and (species == "human") != (basis.species == "human")
    doubtful = np.flatnonzero((table["reason"] == OTHER_TISSUE) | other_species)
    better = _better_basis(expression, doubtful, basis) if doubtful.size else []
    if other_species:
        cause = (
            f"The samples have {species} genes, and match the {basis.species} ones of the basis through "
            "orthologs alone. Many markers differ between species, so the fractions are a rough guide at "
            "best. Use a basis of the same species."
        )
        warnings.warn(DataWarning(cause, *better), stacklevel=4)
    for reason, advice in _ADVICE.items():
        samples = table.index[table["reason"] == reason]
        if samples.empty:
            continue
        cause = (
            f"The basis does not explain the samples {listing(samples)}, so their fractions "
            f"{'are NaN' if blanked else 'are not to be trusted'}. The reason: {reason}. {advice}"
        )
        remedies = [Remedy("diagnose(X) gives the figures.")]
        if reason == OTHER_TISSUE:
            keep = [Remedy("{} keeps the fractions regardless.", "on_unexplained", "warn")] if blanked else []
            remedies = [*better, *remedies, *keep]
        warnings.warn(UnexplainedWarning(cause, *remedies), stacklevel=4)


def _better_basis(expression: Expression, rows: np.ndarray, tried: Basis) -> list[Remedy]:
    other = best_bundled_basis(expression, rows, tried)
    if other is None:
        return []
    passing = f"They pass as samples for the bundled basis of {other.description}: if they are, use {{}}."
    remedies = [Remedy(passing, "basis", other.name)]
    if other.species == "human" and other.parenchyma and other.remainder is None:  # its tumours pass too
        remedies.append(Remedy("If they are tumours, use {}.", "basis", "tumour"))
    return remedies


def warn_of_missing_type(table: pd.DataFrame) -> None:
    missing = table[table["explained"] & (table["missing"] != "")]
    if missing.empty:
        return
    name = missing["missing"].mode()[0]
    worst = missing[missing["missing"] == name]
    betraying = worst["betrayed by"].str.split(", ").explode().value_counts().index
    likeness = "" if name == "unknown" else f", which looks like {name}"
    cause = (
        f"The samples {listing(worst.index)} hold much of a cell type that the basis lacks{likeness}: "
        f"none of its types accounts for their {listing(betraying[:N_BETRAYING], N_BETRAYING)}. Its RNA "
        "is counted as that of the most similar types, whose fractions are then too high. Add the type "
        "to the reference."
    )
    warnings.warn(MissingTypeWarning(cause), stacklevel=4)

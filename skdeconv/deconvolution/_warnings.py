"""Put the verdict into words."""

import warnings

import numpy as np
import pandas as pd

from skdeconv._expression import Expression, listing
from skdeconv.basis import Basis
from skdeconv.deconvolution._diagnosis import FEW_MARKERS, FEW_READS, NOT_LINEAR, OTHER_TISSUE
from skdeconv.deconvolution._known import N_BETRAYING
from skdeconv.deconvolution._other_bases import best_bundled_basis
from skdeconv.exceptions import MissingTypeWarning, Remedy, UnexplainedWarning

_ADVICE = {
    FEW_MARKERS: "NaN means not measured: if it stands for no reads, fill it with 0.",
    FEW_READS: "Sum neighbouring spots or repeated libraries, or leave them out.",
    NOT_LINEAR: "Their range is as narrow as that of logs. Undo the log, or go back to the counts.",
    OTHER_TISSUE: "They may also have failed, or be labelled with other gene ids.",
}


def warn_of_unexplained(table: pd.DataFrame, basis: Basis, expression: Expression, blanked: bool) -> None:
    """One warning for each reason in the diagnostics. ``blanked`` says whether those samples get NaN."""
    for reason, advice in _ADVICE.items():
        rows = np.flatnonzero(table["reason"] == reason)
        if not rows.size:
            continue
        cause = (
            f"The basis does not explain the samples {listing(table.index[rows])}, so their fractions "
            f"{'are NaN' if blanked else 'are not to be trusted'}. The reason: {reason}. {advice}"
        )
        remedies = [Remedy("diagnose(X) gives the figures.")]
        if reason == OTHER_TISSUE and blanked:
            remedies.append(Remedy("{} keeps the fractions regardless.", "on_unexplained", "warn"))
        other = best_bundled_basis(expression, rows, basis) if reason == OTHER_TISSUE else None
        if other is not None:
            passing = (
                f"They pass as samples for the bundled basis of {other.description}: if they are, use {{}}."
            )
            remedies.insert(0, Remedy(passing, "basis", other.name))
            if other.species == "human" and other.parenchyma and other.remainder is None:
                # An organ's tumours pass for it.
                remedies.insert(1, Remedy("If they are tumours, use {}.", "basis", "tumour"))
        warnings.warn(UnexplainedWarning(cause, *remedies), stacklevel=4)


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

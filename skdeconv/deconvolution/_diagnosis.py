"""From a sample's record to its verdict. This is the one place where a sample is judged."""

import numpy as np
import pandas as pd

from skdeconv.basis import Basis, known_types
from skdeconv.deconvolution._model import Model

FEW_MARKERS, FEW_READS = "too few markers", "too few reads"
NOT_LINEAR, OTHER_TISSUE = "not linear", "another tissue"

# The limits lie between what a tissue's own samples and others give; docs/accuracy.md has the margins.
_FEWEST_DETECTED, _SPARSE = 30, 0.1  # genes above 0, in a sample that has under this share of its markers
_LEAST_RANGE = 0.36  # of the fit's, on the log scale; logs have about a fifth, and poor arrays a half
_FOREIGN_WEIGHT = 2.5
_MOST_CHANCE_R, _CHANCE = 0.25, 3  # a sample's r must be so many standard errors above 0, or reach this
_MOST_FOREIGN_CELLS = 0.03  # share of the RNA from types that the tissue never holds
_LEAST_COUNTED = 0.1  # share of the RNA; sorted platelets and red cells seem to hold some percent of others
_CLOSE_FIT, _CLOSE_SCATTER = 0.03, 0.3  # a misfit and a scatter that no other organ has both of
_TRACE = 0.003  # share of the RNA that an absent compartment may seem to give
_LARGE_TYPE = 0.1  # share of the RNA from which a known type counts as missing
_MANY_FOREIGN = 0.14  # share of the high genes from which an unknown type is missing, at a scatter of 1
_LEAST_SCATTER = 0.3  # so that a few stray genes make no missing type in a close fit


def reasons(records: np.ndarray, basis: Basis, partly: bool = False) -> np.ndarray:
    """Why each sample is not explained, or an empty text. With ``partly``, it may hold other cells too."""
    fewest = np.minimum(_FEWEST_DETECTED, _SPARSE * records["markers"].sum(axis=1))
    causes = {
        FEW_MARKERS: ~records["enough"],
        FEW_READS: (records["detected"] < fewest) | np.isnan(records["shares"][:, 0]),
        NOT_LINEAR: records["range"] < _LEAST_RANGE,
        OTHER_TISSUE: _is_other_tissue(records, basis, partly),
    }
    return np.select(list(causes.values()), list(causes), "").astype(object)


def _is_other_tissue(records: np.ndarray, basis: Basis, partly: bool) -> np.ndarray:
    shares, columns = records["shares"], basis.profiles.columns
    least_r = np.minimum(_CHANCE / np.sqrt(records["detected"] + 1), _MOST_CHANCE_R)
    other = (records["r"] < least_r) & ~records["shallow"]
    counted = shares[:, columns.isin(basis.types)].sum(axis=1)
    other |= counted < _LEAST_COUNTED
    if partly:
        other |= 1 - records["support"] > basis.misfit_limit
    else:
        other |= misfit(records) > basis.misfit_limit
        other |= records["known"][:, known_types().isin(basis.foreign)].sum(axis=1) > _MOST_FOREIGN_CELLS
    # A lymph node lacks a remainder as blood does, but has no platelets. Another organ brings foreign genes,
    # which a spot of the organ's own stroma does not.
    close = (misfit(records) <= _CLOSE_FIT) & (records["shallow"] | (records["residual"] < _CLOSE_SCATTER))
    may_lack = close if basis.remainder is None else 1 - counted < _TRACE
    for types, least in basis.parenchyma.items():
        other |= (shares[:, columns.isin(types)].sum(axis=1) < least) & ~may_lack
    return other


def misfit(records: np.ndarray) -> np.ndarray:
    """One figure for both signs of another tissue. Either counts for nothing where it could not be judged."""
    parts = np.array([1 - records["support"], _FOREIGN_WEIGHT * records["foreign"]])
    return np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts, axis=0))


def diagnostics(records: np.ndarray, basis: Basis, model: Model, partly: bool) -> pd.DataFrame:
    """The table of `QPDeconvolver.diagnose`, with numbered rows."""
    reason = reasons(records, basis, partly)
    table = {"explained": reason == "", "reason": reason}
    table |= {name: records[name] for name in ("r", "support", "foreign")}
    table |= {"misfit": misfit(records), "residual": records["residual"] / np.log(2)}
    table |= {"unexplained": records["unexplained"]}
    table["missing"], table["betrayed by"] = _missing_types(records, model)
    for k in np.flatnonzero(model.counted):
        coverage = records["markers"][:, k] / (model.markers.n_markers[k] or np.nan)
        table[f"coverage {basis.profiles.columns[k]}"] = coverage
    return pd.DataFrame(table)


def _missing_types(records: np.ndarray, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """For each sample, a large type that the basis lacks and the genes that betray it, or empty texts."""
    is_known = records["known"].max(axis=1) > _LARGE_TYPE
    # The closer the platform is to the reference's, the fewer genes it makes foreign by itself.
    scatter = np.where(records["shallow"], 1, records["residual"].clip(_LEAST_SCATTER, 1))
    names = np.where(records["foreign"] > _MANY_FOREIGN * scatter**2, "unknown", "").astype(object)
    names[is_known] = known_types()[records["known"][is_known].argmax(axis=1)]
    if model.examiner.markers_alone:  # such a table has too few genes of any other type
        names[:] = ""
    genes = np.full(len(records), "", dtype=object)
    for row in np.flatnonzero(names):
        positions = records["known_genes" if is_known[row] else "foreign_genes"][row]
        genes[row] = ", ".join(map(str, model.genes[positions[positions >= 0]]))
    return names, genes

"""What `QPDeconvolver.fit` makes of its parameters: the basis, and what the fractions are shares of."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import Expression
from skdeconv.basis import (
    WHOLE_TRANSCRIPTOME,
    Basis,
    Reference,
    as_basis,
    checked_rna_per_cell,
    checked_table,
    from_reference,
    from_table,
)
from skdeconv.deconvolution._evidence import FEWEST_CONTROLS
from skdeconv.deconvolution._selection import fingerprint, handed_basis
from skdeconv.exceptions import GeneError, InputError, Remedy

UNEXPLAINED = "Unexplained"
_CHOICES = {
    "method": ("robust", "linear", "log2"),
    "share": (None, "cell", "rna"),
    "on_unexplained": ("nan", "warn"),
}
_EQUAL_TOTALS = 1.1  # a table's largest column total over its smallest, up to which they count as equal
_FEWEST_FOR_OFFSETS = 5  # samples
_HALF_TRUST = 4  # samples at which a gene's mean residual counts for half


def check_parameters(model: Any) -> None:
    for name, choices in _CHOICES.items():
        value = getattr(model, name)
        if value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    if (model.unexplained or model.learn_offsets) and model.method != "robust":
        raise ValueError(f'unexplained and learn_offsets need method="robust", not {model.method!r}.')
    if model.learn_offsets and model.basis is None:
        raise ValueError(
            "learn_offsets needs fit to see the bulk samples, but with basis=None it sees the reference. "
            "Learn the basis first, then fit QPDeconvolver(basis=basis, learn_offsets=True)."
        )
    if model.solver is not None:
        from qpsolvers import available_solvers  # slow to import

        if model.solver not in available_solvers:
            raise ValueError(f"solver must be None or one of {available_solvers}, not {model.solver!r}.")


def check_unexplained(basis: Basis, n_controls: int) -> None:
    """Refuse ``unexplained=True`` where it cannot work. The samples have ``n_controls`` of the even genes."""
    if basis.remainder is not None:
        raise InputError(
            f"The basis gives the share of other cells itself, as {basis.remainder!r}.",
            Remedy("Leave out {}.", "unexplained", True),
        )
    if UNEXPLAINED in list(basis.types):
        raise InputError(f"A cell type is named {UNEXPLAINED!r}, like the added column. Rename it.")
    if n_controls < FEWEST_CONTROLS:
        raise GeneError(
            f"The unexplained share needs at least {FEWEST_CONTROLS} measured genes that all types "
            "express alike. Give the whole reference or table, and not only its markers."
        )


def find_basis(
    model: Any, X: Any, expression: Expression, y: Any, donors: Any, studies: Any
) -> tuple[Basis, np.ndarray | None]:
    """The basis, and the column of X that holds each of its genes, or None to find them by name."""
    if model.basis is not None:
        return _given_basis(model, expression)
    if y is None:
        raise InputError(
            "Without a basis, QPDeconvolver requires y to be passed, but the target y is None. Give the cell "
            "type of each reference sample as y.",
            Remedy("For bulk samples of blood, set {}.", "basis", "blood"),
        )
    basis = handed_basis(X)
    if basis is None:
        return _learned_basis(model, expression, y, donors, studies, None)
    if model.unexplained:
        raise InputError(
            "The unexplained share needs all genes, and a selector hands on only some.",
            Remedy("Leave the selector out, or give the deconvolver its fitted_basis_ as the basis."),
        )
    origin = X.attrs["origin"]
    is_own = donors is None and studies is None and fingerprint(expression, y) == origin.fingerprint
    # The log2 method wants means of the logs, but only the selector knows how its rows are grouped.
    if not is_own or (model.method == "log2" and not origin.is_grouped):
        learned, places = _learned_basis(model, expression, y, donors, studies, basis)
        # The totals of a selection of genes say nothing of a cell's RNA.
        return replace(learned, rna_per_cell=basis.rna_per_cell if is_own else None), places
    if basis.has_gene_names and expression.genes is not None:
        return basis, None
    return basis, np.where(basis.used, basis.used.cumsum() - 1, -1)  # X holds the used genes, in order


def _learned_basis(
    model: Any, expression: Expression, y: Any, donors: Any, studies: Any, handed: Basis | None
) -> tuple[Basis, np.ndarray]:
    """The basis of a labelled reference, which may be the genes that a selector ``handed`` on."""
    reference = Reference(expression, y, donors=donors, studies=studies, log=model.method == "log2")
    genes, only = reference.table.index, None
    if model.method != "robust":
        only = np.ones(len(genes), dtype=bool)
        if handed is not None:
            only = handed.profiles.index[handed.used].isin(handed.markers)
    compartments = [] if handed is None else handed.compartments.intersection(reference.types)
    learned = from_reference(reference, compartments=compartments, only=only)
    return learned, genes.get_indexer(learned.profiles.index)


def _given_basis(model: Any, expression: Expression) -> tuple[Basis, np.ndarray | None]:
    if _is_table(model.basis):
        table = checked_table(model.basis, model.check_scale)
        basis, genes = from_table(table, every_gene=model.method != "robust"), table.index
    else:
        basis = as_basis(model.basis)
        genes = basis.profiles.index
    if basis.has_gene_names and expression.genes is not None:
        return basis, None
    if len(genes) != expression.shape[1]:
        raise GeneError(
            f"The samples have {expression.shape[1]:,} genes and the basis {len(genes):,}, and they cannot "
            "be matched by name.",
            Remedy("Pass a DataFrame or AnnData of samples x genes, and name the genes."),
        )
    return basis, genes.get_indexer(basis.profiles.index)


def _is_table(basis: Any) -> bool:
    return isinstance(basis, pd.DataFrame | np.ndarray | list)


def find_share(model: Any, basis: Basis) -> tuple[str, pd.Series | None]:
    """What the fractions are shares of, and the RNA per cell if that is cells."""
    totals = basis.profiles.sum()
    is_whole_table = _is_table(model.basis) and len(basis.profiles) >= WHOLE_TRANSCRIPTOME
    if model.mrna_per_cell is not None and model.share != "rna":
        mrna = checked_rna_per_cell(model.mrna_per_cell, basis.types)
        if is_whole_table and mrna.nunique() == 1:  # equal factors say that the columns are per cell already
            mrna *= pd.DataFrame(model.basis).dropna().sum() / totals
        return "cell", mrna
    if (model.share or basis.share) == "rna":
        unequal = is_whole_table and totals.max() > _EQUAL_TOTALS * totals.min()
        return "profile" if unequal else "rna", None
    if basis.rna_per_cell is None:
        raise InputError(
            "Shares of cells need the RNA per cell, and this reference does not show it: only raw UMI counts "
            "of single cells or nuclei do. Give it, or calibrate to measured samples.",
            Remedy("For a table of means per cell, {} is each type's total.", "mrna_per_cell"),
        )
    return "cell", basis.rna_per_cell.copy()


def mean_offsets(residuals: np.ndarray) -> np.ndarray:
    """Each gene's mean residual over some samples, drawn towards 0 where they are few."""
    if len(residuals) < _FEWEST_FOR_OFFSETS:
        raise InputError(
            f"learn_offsets needs at least {_FEWEST_FOR_OFFSETS} samples that the basis explains, but "
            f"there are {len(residuals)}. Fit on the whole cohort, or leave it False."
        )
    return np.nansum(residuals, axis=0) / ((~np.isnan(residuals)).sum(axis=0) + _HALF_TRUST)

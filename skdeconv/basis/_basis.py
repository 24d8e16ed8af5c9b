"""The value that holds a reference."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from skdeconv._expression import listing
from skdeconv.basis._tree import ancestors
from skdeconv.exceptions import InputError

AGREEMENT = ["r", "rmse", "cohorts"]
MISFIT_LIMIT = 0.37  # between what own and other tissues give; docs/accuracy.md has the margins


@dataclass(frozen=True, eq=False, repr=False)
class Basis:
    """All that is known of a reference, ready to deconvolve bulk samples.

    Make one with :func:`learn_basis`, :func:`load_basis` or :func:`read_basis`. It is frozen:
    ``dataclasses.replace`` gives a changed copy.

    Attributes
    ----------
    profiles : DataFrame of shape (n_genes, n_types + n_compartments)
        The expression of all genes on the linear scale, for equal amounts of RNA.
    ranking : DataFrame
        The genes that tell the types apart, each with the ``group`` of types that it marks, its ``weight``
        in the fit, and whether it is ``chosen``. The others are reserves, best first, for a sample that lacks
        chosen genes or has few reads.
    roles : Series
        The control genes: ``"even"`` in all types, ``"silent"`` in all, or ``"watched"`` because they mark a
        well-known human cell type.
    directions : DataFrame of shape (n_ranked_genes, n_directions)
        The ways in which the pooled studies differ. It has no columns for a single study.
    compartments : Index
        What gives RNA but is not counted among the cells, such as platelets.
    remainder : str or None
        The type, if any, that stands for all other cells, whose profile is only an example.
    parents : dict
        The lineage of each type or lineage that has one.
    coarse : Basis or None
        For a basis from :func:`refine_basis`, the one that gives each lineage's total.
    usual : Series or None
        For such a basis, the usual share of the RNA that each type gives.
    uncounted : DataFrame of shape (n_genes, n_other_types)
        Profiles of rare types that the tissue also holds, and that are not fitted. A test of genes uses them,
        so as not to lay their genes on other types.
    rna_per_cell : Series or None
    share : {"rna", "cell"}
        What fractions are shares of by default.
    misfit_limit : float
        A sample with a greater misfit is not explained.
    foreign : tuple of str
        Well-known cell types that the tissue never holds. A sample with them is not explained.
    parenchyma : dict
        For a tuple of types that make the organ what it is, the least share of the RNA that they give
        together. A sample with less is not explained, unless it fits closely.
    species : {"human", "mouse", "rat"} or None
    agreement : DataFrame of shape (n_types, 3)
        Each type's ``r`` and ``rmse`` against measured fractions, and the number of ``cohorts`` behind them.
        The figures are NaN where none was measured.
    spread : Series or None
        Each type's error in those cohorts, as the root mean square on the arcsine scale. Its intervals are at
        least that wide.
    checks : dict
        For a type that was not measured against counted cells, what it was checked on instead, in words.
    lone : tuple
        The types whose profile was learned from a single sample or donor. :meth:`write` warns of them.
    name, description : str or None
    sources : tuple of str
        Credits and licence notices.

    See Also
    --------
    skdeconv.QPDeconvolver : Fits bulk samples to a basis.

    Examples
    --------
    >>> from skdeconv.basis import load_basis
    >>> load_basis("blood").members("T")
    ['CD4 T', 'CD8 T']
    """

    profiles: pd.DataFrame
    ranking: pd.DataFrame
    roles: pd.Series
    directions: pd.DataFrame
    misfit_limit: float = MISFIT_LIMIT
    compartments: pd.Index = field(default_factory=lambda: pd.Index([]))
    remainder: str | None = None
    parents: Mapping[Any, Any] = field(default_factory=dict)
    coarse: "Basis | None" = None
    usual: pd.Series | None = None
    uncounted: pd.DataFrame = field(default_factory=pd.DataFrame)
    rna_per_cell: pd.Series | None = None
    share: Literal["rna", "cell"] = "rna"
    foreign: tuple[str, ...] = ()
    parenchyma: Mapping[tuple[Any, ...], float] = field(default_factory=dict)
    species: str | None = None
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)
    spread: pd.Series | None = None
    checks: Mapping[Any, str] = field(default_factory=dict)
    lone: tuple[Any, ...] = ()
    name: str | None = None
    description: str | None = None
    sources: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Its own copies, so that no later change to the caller's tables reaches the basis.
        own = {item.name: getattr(self, item.name) for item in fields(self)}
        own = {name: value.copy() for name, value in own.items() if hasattr(value, "copy")}
        values = self.profiles.to_numpy(dtype=float, copy=True)
        values.flags.writeable = False
        own["profiles"] = pd.DataFrame(values, self.profiles.index, self.profiles.columns, copy=False)
        own["uncounted"] = self.uncounted.reindex(self.profiles.index, fill_value=0.0)
        agreement = self.agreement.reindex(index=self.types, columns=AGREEMENT).astype(float)
        own["agreement"] = agreement.fillna({"cohorts": 0}).astype({"cohorts": int})
        for name, value in own.items():
            object.__setattr__(self, name, value)

    @property
    def types(self) -> pd.Index:
        """The cell types that are counted."""
        return self.profiles.columns.drop(self.compartments)

    @property
    def markers(self) -> pd.Index:
        """The genes that are fitted in a sample that has them all."""
        genes = self.profiles.index
        chosen = genes.isin(self.ranking.index[self.ranking["chosen"]])
        if self.coarse is not None:
            chosen |= genes.isin(self.coarse.markers)
        return genes[chosen]

    @property
    def has_gene_names(self) -> bool:
        """False for a basis from an array, whose genes are only numbered."""
        return self.profiles.index.dtype.kind != "i"

    @property
    def used(self) -> np.ndarray:
        """A mask of the genes that a fit may read: markers, their reserves and controls."""
        own = self.profiles.index.isin(self.ranking.index.union(self.roles.index, sort=False))
        return own if self.coarse is None else own | self.coarse.used

    def members(self, node: Any) -> list[Any]:
        """The types that make up a node of the tree.

        Parameters
        ----------
        node : str
            A lineage, or a type or compartment, which is its own only member.

        Returns
        -------
        list
        """
        found = [name for name in self.profiles.columns if node in ancestors(name, self.parents)]
        if not found:
            nodes = dict.fromkeys([*self.profiles.columns, *self.parents.values()])
            raise InputError(f"The basis has no type or lineage {node!r}. It has {listing(nodes, 40)}.")
        return found

    def write(self, path: str | PathLike[str]) -> None:
        """Save the basis as an h5ad file, which :func:`read_basis` opens.

        Parameters
        ----------
        path : str or Path
            An earlier basis file there is replaced. Any other file is left alone, with an error.
        """
        from skdeconv.basis._file import write_basis  # that module builds a Basis, so it imports this one

        write_basis(self, path)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        return f"<Basis{name} of {len(self.types)} types, {len(self.markers):,} markers>"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # scikit-learn copies parameters and pandas copies attrs, and a frozen value needs neither.
        return self

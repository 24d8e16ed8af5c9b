"""What a two-stage analysis was given, and what it found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from skdeconv._results import UNRESOLVED, surest_first
from skdeconv.basis import Basis
from skdeconv.datasets import Cohort
from skdeconv.differential import CellTypeSpecificDE
from skdeconv.differential._design import halves
from skdeconv.differential._fractions import apply_merge
from skdeconv.metrics import agreement
from skdeconv.plotting._groups import by_lineage
from skdeconv.plotting._text import shown_genes
from skdeconv.report._pathways import telling_sets

_SURE = 0.1  # of the FDR that was asked for


@dataclass(frozen=True)
class Design:
    """A comparison of groups, or along a quantity. Samples whose group is NaN take no part."""

    de: CellTypeSpecificDE
    groups: pd.Series
    covariates: pd.DataFrame | None = None
    subjects: pd.Series | None = None
    gene_sets: dict[str, list[str]] = field(default_factory=dict)
    merge: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Analysis:
    """Results, filled in stage by stage. A stage that was not run leaves None.

    ``basis`` is that of the run, and ``expression`` the bulk that ``design.de`` was fitted on.
    """

    fractions: pd.DataFrame
    origin: str
    n_genes: int
    seed: int
    title: str = ""
    deconvolver: Any = None
    quality: Any = None
    intervals: Any = None
    design: Design | None = None
    composition: Any = None
    enrichment: Any = None
    truth: Cohort | None = None
    basis: Basis | None = None
    expression: Any = None

    @property
    def share_of(self) -> str:
        """What the fractions are shares of."""
        return "RNA" if self.deconvolver is not None and self.deconvolver.share_ == "rna" else "cells"

    @property
    def de(self) -> Any:
        return None if self.design is None else self.design.de

    @property
    def continuous(self) -> bool:
        return self.de is not None and self.de.outcome_ == "continuous"

    @property
    def known_basis(self) -> Basis | None:
        """The basis of the run, or else that of either stage."""
        bases = self.basis, getattr(self.deconvolver, "fitted_basis_", None), getattr(self.de, "basis_", None)
        return next((basis for basis in bases if basis is not None), None)

    def compared_fractions(self) -> pd.DataFrame:
        """The fractions, with each merged type in the place of its members."""
        return apply_merge(self.fractions, None if self.design is None else self.design.merge)[0]

    @cached_property
    def symbols(self) -> dict[Any, str]:
        """The name under which each tested gene is shown: its symbol, if it is a human gene's id."""
        return shown_genes(next(iter(self.de.profiles_.values())).index)

    def by_lineage(self) -> pd.Index:
        """The basis's types, with those of a lineage together."""
        basis: Any = self.known_basis
        return basis.types[by_lineage(self.fractions[basis.types], basis.parents)]

    def ordered_groups(self) -> pd.Series:
        """Every sample's group, as categories that start with the control."""
        design: Any = self.design
        groups = design.groups
        if self.continuous:
            groups = halves(groups.dropna()).reindex(groups.index)
        groups = groups.astype(object).where(groups.notna(), "no group")
        order = dict.fromkeys([*self.de.profiles_, *groups])
        return groups.astype(pd.CategoricalDtype(list(order), ordered=True))

    def ranked_genes(self) -> pd.DataFrame:
        """Every test, the surest first."""
        return surest_first(self.de.results_)

    def ranked_verdicts(self) -> pd.DataFrame:
        """The verdict on every gene, the surest change first."""
        return surest_first(self.de.genes_, "log2_fold_change")

    def called_genes(self) -> pd.DataFrame:
        results = self.de.results_
        return surest_first(results[results["fdr"] <= self.de.fdr])

    def largest_unresolved(self, contrast: str) -> pd.DataFrame:
        """The genes of unresolved type, the largest change first. Borderline ones come last."""
        genes = self.de.genes_
        genes = genes[(genes["contrast"] == contrast) & (genes["verdict"] == UNRESOLVED)]
        keys = {"borderline": genes["fdr"] > _SURE * self.de.fdr, "size": -genes["log2_fold_change"].abs()}
        return genes.loc[pd.DataFrame(keys).sort_values(list(keys)).index]

    @cached_property
    def enriched_sets(self) -> pd.DataFrame:
        """The telling ones of the over-represented sets, the clearest first. ``where`` names the list."""
        design: Any = self.design
        found = telling_sets(self.enrichment, self.de, design.gene_sets)
        several = len(self.de.cases_) > 1
        where = [
            f"{row.direction}, type unresolved"
            if row.cell_type == UNRESOLVED
            else f"{row.direction} in {row.cell_type}"
            for row in found.itertuples()
        ]
        return found.assign(
            where=[f"{w}, {c}" if several else w for w, c in zip(where, found["contrast"], strict=True)]
        )

    def recovery(self) -> pd.DataFrame:
        """For each type of a simulated cohort, how close the fractions are and which calls are true."""
        truth: Any = self.truth
        pairs = self.called_genes().merge(truth.changes, "outer", ["gene", "cell_type"], indicator=True)
        counts = pd.crosstab(pairs["cell_type"], pairs["_merge"].astype(str))
        counts = counts.reindex(self.fractions.columns, fill_value=0).reindex(
            columns=["both", "left_only", "right_only"], fill_value=0
        )
        table = agreement(truth.fractions, self.fractions).loc[self.fractions.columns, ["r", "rmse"]]
        return table.assign(
            changed=counts["both"] + counts["right_only"], found=counts["both"], false=counts["left_only"]
        ).rename_axis("cell_type")

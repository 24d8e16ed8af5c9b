"""What a two-stage analysis was given, and what it found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression import Expression
from skdeconv._results import UNRESOLVED
from skdeconv.basis import Basis
from skdeconv.datasets import Cohort
from skdeconv.differential import CellTypeSpecificDE
from skdeconv.metrics import agreement
from skdeconv.plotting import by_lineage, shown_genes
from skdeconv.report._pathways import telling_sets

_FEWEST_READS, _LEAST_PER_MILLION = 10, 1
# An outlier's share of some type is this far from its group's, in robust deviations and as a share.
_OUTLYING, _FAR = 5.0, 0.1


@dataclass(frozen=True)
class Design:
    """A comparison. ``outcome`` is groups, a quantity or a formula's columns. NaN takes no part."""

    de: CellTypeSpecificDE
    outcome: Any
    covariates: pd.DataFrame | None = None
    subjects: pd.Series | None = None
    gene_sets: dict[str, list[str]] = field(default_factory=dict)
    merge: dict[str, list[str]] = field(default_factory=dict)

    @property
    def compared(self) -> pd.Series:
        return pd.DataFrame(self.outcome).notna().all(axis=1)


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
    enrichment: Any = None
    truth: Cohort | None = None
    basis: Basis | None = None
    expression: Any = None
    merge: Any = None
    type_expression: dict[Any, pd.DataFrame] = field(default_factory=dict)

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
    def kind(self) -> str:
        """Whether "groups", a "slope" or an "interaction" is tested, as the contrasts' names show."""
        contrast = self.de.cell_types_["contrast"].iloc[0]
        if self.de.design is not None and ") x (" in contrast:
            return "interaction"
        return "slope" if self.continuous and " vs " not in contrast else "groups"

    def compared_fractions(self) -> pd.DataFrame:
        """The compared samples' fractions, with each merged type in the place of its members."""
        return self.de.proportions_.drop(columns=self.de.compartments_).loc[self.de.groups_.index]

    @cached_property
    def symbols(self) -> dict[Any, str]:
        """The name under which each tested gene is shown: its symbol, if it is named by an id."""
        return shown_genes(next(iter(self.de.profiles_.values())).index)

    def by_lineage(self) -> pd.Index:
        """The basis's types, with those of a lineage together."""
        basis: Any = self.basis
        return basis.types[by_lineage(self.fractions[basis.types], basis.parents)]

    def ordered_groups(self) -> pd.Series:
        """Every sample's group, as categories that start with the control."""
        groups = self.de.groups_.reindex(self.fractions.index).astype(object)
        groups = groups.where(groups.notna(), "not compared")
        order = dict.fromkeys([*self.de.profiles_, *groups])
        return groups.astype(pd.CategoricalDtype(list(order), ordered=True))

    def crossed_factors(self) -> pd.DataFrame | None:
        """The two factors of an interaction that is tested. A quantity is cut at its mean."""
        if self.kind != "interaction" or self.de.factors_.shape[1] != 2:
            return None
        factors = self.de.factors_.copy()
        for name, column in factors.select_dtypes("number").items():
            halves = [f"low {name}", f"high {name}"]
            factors[name] = pd.cut(column, [-np.inf, column.mean(), np.inf], labels=halves)
        return factors

    @cached_property
    def outliers(self) -> pd.DataFrame:
        """The samples far from their group in composition, the farthest first, each with its oddest type."""
        fractions = self.fractions.dropna()
        groups = pd.Series(0, fractions.index)
        if self.de is not None:  # those that were not compared have no group to be far from
            groups = self.de.groups_
            fractions = fractions[fractions.index.isin(groups.index)]
        usual = fractions.groupby(groups).transform("median")
        gaps = (fractions - usual).abs()
        spread = 1.5 * gaps.groupby(groups).transform("median").clip(lower=gaps.median(), axis=1)
        far = gaps.where((gaps > _OUTLYING * spread) & (gaps > _FAR)).dropna(how="all")
        rows = [
            (sample, name, fractions.at[sample, name], usual.at[sample, name])
            for sample, name in far.idxmax(axis=1).items()
        ]
        table = pd.DataFrame(rows, columns=["sample", "cell_type", "share", "usual"])
        return table.iloc[np.argsort(-far.max(axis=1).to_numpy())]

    @cached_property
    def faint_genes(self) -> pd.Index:
        """The tested genes that have hardly any reads in any group."""
        shares = self.de.proportions_.mean()
        levels = [own @ shares[own.columns] for own in self.de.profiles_.values()]
        level = pd.concat(levels, axis=1).max(axis=1)
        first_sample = Expression(self.expression, check_scale=False).dense_rows([0])
        are_reads = not np.nan_to_num(first_sample % 1).any()
        least = max(_FEWEST_READS if are_reads else 0, _LEAST_PER_MILLION * level.sum() / 1e6)
        return level.index[level < least]

    def _leading(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows by the sum of their ranks in FDR and in size of change. Faint genes come last."""
        ranks = table["fdr"].rank() + table["log2_fold_change"].abs().rank(ascending=False)
        order = np.lexsort((table["fdr"], ranks, table["gene"].isin(self.faint_genes)))
        return table.iloc[order].reset_index(drop=True)

    def called_genes(self) -> pd.DataFrame:
        """The calls, with the large and sure ones first."""
        return self._leading(self.de.results_[self.de.results_["fdr"] <= self.de.fdr])

    def shown_calls(self, n_genes: int = 6) -> list[Any]:
        """The leading genes, with the types taking turns."""
        calls = self.called_genes().drop_duplicates("gene")
        last = calls["cell_type"].isin(self.de.compartments_) | calls["gene"].isin(self.faint_genes)
        turn = calls.groupby("cell_type").cumcount() + n_genes * last
        return calls["gene"][turn.sort_values(kind="stable").index[:n_genes]].tolist()

    def leading_unresolved(self, contrast: str) -> pd.DataFrame:
        """The genes of unresolved type, with the large and sure changes first."""
        genes = self.de.genes_
        return self._leading(genes[(genes["contrast"] == contrast) & (genes["verdict"] == UNRESOLVED)])

    @cached_property
    def enriched_sets(self) -> pd.DataFrame:
        """The telling ones of the over-represented sets, the clearest first. ``where`` names the list."""
        design: Any = self.design
        found = telling_sets(self.enrichment, self.de, design.gene_sets)
        place = (" in " + found["cell_type"].astype(str)).replace(f" in {UNRESOLVED}", ", type unresolved")
        contrast = ", " + found["contrast"] if self.de.cell_types_["contrast"].nunique() > 1 else ""
        return found.assign(where=found["direction"] + place + contrast)

    def recovery(self) -> pd.DataFrame:
        """For each type of a simulated cohort, how close the fractions are and which calls are true."""
        truth: Any = self.truth
        types, calls = self.fractions.columns, self.called_genes()
        n_changed, n_called, n_found = (
            table["cell_type"].value_counts().reindex(types, fill_value=0)
            for table in (truth.changes, calls, calls.merge(truth.changes, on=["gene", "cell_type"]))
        )
        table = agreement(truth.fractions, self.fractions).loc[types, ["r", "rmse"]].rename_axis("cell_type")
        return table.assign(changed=n_changed, found=n_found, false=n_called - n_found)

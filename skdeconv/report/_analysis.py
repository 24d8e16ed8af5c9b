"""What a two-stage analysis was given, and what it found."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from skdeconv.datasets import Cohort
from skdeconv.differential import CellTypeSpecificDE
from skdeconv.metrics import agreement, merge_types


@dataclass(frozen=True)
class Design:
    """A comparison of groups. Samples whose group is NaN take no part."""

    de: CellTypeSpecificDE
    groups: pd.Series
    covariates: pd.DataFrame | None = None
    subjects: pd.Series | None = None
    gene_sets: dict[str, list[str]] = field(default_factory=dict)
    merge: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Analysis:
    """Results, filled in stage by stage. A stage that was not run leaves None."""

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

    @property
    def share_of(self) -> str:
        """What the fractions are shares of."""
        return "RNA" if self.deconvolver is not None and self.deconvolver.share_ == "rna" else "cells"

    @property
    def de(self) -> Any:
        return None if self.design is None else self.design.de

    def compared_fractions(self) -> pd.DataFrame:
        """The fractions, with each merged type in the place of its members."""
        merge = {} if self.design is None else self.design.merge
        members = [member for members in merge.values() for member in members]
        return merge_types(self.fractions, merge).drop(columns=[m for m in members if m not in merge])

    def ordered_groups(self) -> pd.Series:
        """Every sample's group, as categories that start with the control."""
        design: Any = self.design
        groups = design.groups.fillna("no group")
        order = dict.fromkeys([self.de.control_, *self.de.cases_, *groups])
        return groups.astype(pd.CategoricalDtype(list(order), ordered=True))

    def ranked_genes(self) -> pd.DataFrame:
        """Every test, the surest first."""
        results = self.de.results_
        return results.iloc[np.lexsort((-results["statistic"].abs(), results["fdr"]))].reset_index(drop=True)

    def called_genes(self) -> pd.DataFrame:
        genes = self.ranked_genes()
        return genes[genes["fdr"] <= self.de.fdr]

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

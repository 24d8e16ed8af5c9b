"""Figures, one call each.

Every function takes ``ax``: None for a new pyplot figure; an Axes, or one for each panel; or an empty
``matplotlib.figure.Figure``, which is sized to fit and needs no pyplot. A single Axes given to a plot with
several panels is replaced by them. Plots with one panel return its Axes, and the others a list of Axes.
"""

from skdeconv.plotting._composition import (
    plot_composition,
    plot_composition_over_time,
    plot_interaction,
    plot_scores,
)
from skdeconv.plotting._deconvolution import plot_agreement, plot_alpha_curve, plot_basis
from skdeconv.plotting._differential import plot_fdr_curves, plot_volcano
from skdeconv.plotting._enrichment import plot_enrichment, plot_overlap
from skdeconv.plotting._fractions import plot_fractions
from skdeconv.plotting._genes import plot_gene, plot_verdicts
from skdeconv.plotting._groups import by_lineage as by_lineage
from skdeconv.plotting._modules import (
    plot_jaccard,
    plot_mdi,
    plot_mdi_validation,
    plot_module_types,
    plot_scores_against_cells,
)
from skdeconv.plotting._text import shown_genes as shown_genes

__all__ = [
    "plot_agreement",
    "plot_alpha_curve",
    "plot_basis",
    "plot_composition",
    "plot_composition_over_time",
    "plot_enrichment",
    "plot_fdr_curves",
    "plot_fractions",
    "plot_gene",
    "plot_interaction",
    "plot_jaccard",
    "plot_mdi",
    "plot_mdi_validation",
    "plot_module_types",
    "plot_overlap",
    "plot_scores",
    "plot_scores_against_cells",
    "plot_verdicts",
    "plot_volcano",
]

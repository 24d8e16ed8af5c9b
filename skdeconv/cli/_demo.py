"""``skdeconv demo``: the whole analysis of a simulated blood cohort, against its truth."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv.basis import Basis, load_basis
from skdeconv.cli._analysis import compare, estimate
from skdeconv.cli._console import collected_warnings, step
from skdeconv.cli._folder import check_folder
from skdeconv.cli._output import save
from skdeconv.cli._record import DEMO_FILES
from skdeconv.datasets import Cohort, make_cohort
from skdeconv.deconvolution import QPDeconvolver
from skdeconv.differential import CellTypeSpecificDE
from skdeconv.report import Design

_PLATFORM_BIAS, _PROFILE_ERROR = 0.3, 0.15  # standard deviations of natural logs
_N_GENES = 6000  # the most highly expressed ones, to which the markers are added
_READS = 20_000_000  # in a sample
_COMPARTMENT_SHARE, _COMPARTMENT_SPREAD = 0.02, 0.5  # the typical RNA of each, and the SD of its log


def main(options: Namespace) -> None:
    check_folder(options, DEMO_FILES)
    basis = load_basis("blood")
    with collected_warnings(options) as messages:
        with step("Simulating a blood cohort"):
            cohort = _simulate(basis, options.seed)
            bulk = AnnData(cohort.expression, cohort.groups.to_frame())
        design = Design(CellTypeSpecificDE(control="control", random_state=options.seed), cohort.groups)
        origin = f"the bundled basis of {basis.description}"
        analysis = estimate(bulk, QPDeconvolver(basis).fit(bulk), origin, options.seed)
        compare(analysis, design, bulk)
        analysis.title, analysis.truth = "a simulated cohort", cohort
        save(analysis, bulk, messages, options)


def _simulate(basis: Basis, seed: int) -> Cohort:
    """Counts of whole blood, from cells that are like the basis's but not the same."""
    rng = np.random.default_rng(seed)
    highest = basis.profiles[basis.types].mean(axis=1).nlargest(_N_GENES).index
    profiles = basis.profiles[basis.profiles.index.isin(highest.union(basis.markers))]
    platform = rng.lognormal(0, _PLATFORM_BIAS, (len(profiles), 1))
    profiles = profiles * platform * rng.lognormal(0, _PROFILE_ERROR, profiles.shape)

    per_cell = profiles[basis.types] * basis.rna_per_cell
    cohort = make_cohort(
        per_cell, n_per_group=30, changed=["Monocyte", "Neutrophil"], shift=0.6, random_state=seed
    )
    white_rna = (cohort.fractions @ basis.rna_per_cell).to_numpy()[:, None]
    scatter = rng.lognormal(0, _COMPARTMENT_SPREAD, (len(white_rna), len(basis.compartments)))
    others = _COMPARTMENT_SHARE * scatter * white_rna @ profiles[basis.compartments].to_numpy().T
    rna = cohort.expression + others
    counts = rng.poisson(_READS * rna.div(rna.sum(axis=1), axis=0))
    return replace(cohort, expression=pd.DataFrame(counts, *rna.axes, dtype=float))

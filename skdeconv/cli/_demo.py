"""``skdeconv demo``: the whole analysis of a simulated blood cohort, against its truth."""

from argparse import Namespace

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv.cli import _output
from skdeconv.cli._analysis import analyse
from skdeconv.cli._console import collected_warnings, step
from skdeconv.cli._folder import check_folder
from skdeconv.datasets import Cohort, make_cohort, make_profiles
from skdeconv.deconvolution import QPDeconvolver, load_blood_basis, load_blood_mrna
from skdeconv.differential import CellTypeSpecificDE
from skdeconv.report import Design

_PLATFORM_BIAS, _PROFILE_ERROR = 0.3, 0.15  # standard deviations of natural logs


def main(options: Namespace) -> None:
    check_folder(
        options,
        [*_output.FRACTION_FILES, *_output.BASIS_FILES, *_output.COMPARISON_FILES, *_output.TRUTH_FILES],
    )
    with collected_warnings(options) as messages:
        with step("Simulating a blood cohort"):
            cohort = _simulate(options.seed)
            bulk = AnnData(cohort.expression, cohort.groups.to_frame())
        design = Design(CellTypeSpecificDE(control="control", random_state=options.seed), cohort.groups)
        deconvolver = QPDeconvolver(basis="blood").fit(bulk)
        analysis = analyse(bulk, deconvolver, "the bundled basis of human blood", design, options.seed)
        analysis.title, analysis.truth = "a simulated cohort", cohort
        _output.save(analysis, bulk, messages, options)


def _simulate(seed: int) -> Cohort:
    """Cells that are like the bundled basis but not the same, with made-up genes beside its own."""
    rng, basis = np.random.default_rng(seed), load_blood_basis()
    basis *= rng.lognormal(0, _PLATFORM_BIAS, (len(basis), 1)) * rng.lognormal(0, _PROFILE_ERROR, basis.shape)
    others = make_profiles(list(basis.columns), n_genes=2000, random_state=seed) / 10
    per_cell = pd.concat([basis, others]) * load_blood_mrna()
    return make_cohort(
        per_cell, n_per_group=30, changed=["Monocyte", "Neutrophil"], shift=0.6, random_state=seed
    )

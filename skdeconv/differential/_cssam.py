"""The published test: csSAM's statistic, with false discovery rates from permuted labels."""

from functools import partial
from typing import Any

import numpy as np

from skdeconv._solvers.permutations import fdr_at_cutoffs, sum_over_permutations, tail_counts
from skdeconv.differential._design import Plan
from skdeconv.differential._findings import Findings, Outcome

_N_CUTOFFS = 100  # evenly spaced, from 0 to a type's largest statistic
_BATCH_SIZE = 25  # permutations that share a random stream, so a change here changes what a seed gives


def find_by_cssam(plan: Plan, X: np.ndarray, W: np.ndarray, **options: Any) -> Outcome:
    """Test each contrast on its own samples, and on the genes that vary among them."""
    findings = []
    for contrast in plan.contrasts:
        rows = plan.of(contrast.control, contrast.case)
        own = X if rows.all() else X[rows]
        lowest = np.fmin.reduce(own)
        varied = np.fmax.reduce(own) > lowest
        found = _test(
            own if varied.all() else own[:, varied], W[rows], plan.of(contrast.case)[rows], **options
        )
        idle = {
            "control": lowest,
            "case": lowest,
            "se": 0.0,
            "statistic": 0.0,
            "fdr": 1.0,
            "detectable_fold": np.inf,
        }
        spread = {
            name: np.where(varied, getattr(found, name)[:, varied.cumsum() - 1], idle[name]) for name in idle
        }
        findings.append(found._replace(**spread))
    control = np.mean([found.control for found in findings], axis=0)
    return Outcome(findings, [control.T, *(found.case.T for found in findings)])


def _test(
    X: np.ndarray,
    W: np.ndarray,
    case: np.ndarray,
    *,
    alternative: int,
    errors_to_detect: float,
    n_permutations: int,
    seed: int,
    n_jobs: int | None,
) -> Findings:
    """Test expression X (n_samples, n_genes) given the fractions W (n_samples, n_types)."""
    from skdeconv._solvers.cssam import Regressions  # numba is slow to import

    regressions = Regressions(X, W)
    control, treated, se, statistic = regressions.observed(case)
    cutoffs = np.linspace(0, np.abs(statistic).max(axis=1), _N_CUTOFFS, axis=1)
    permuted = sum_over_permutations(
        partial(regressions.count_beyond, cutoffs),
        case,
        n_permutations=n_permutations,
        batch_size=_BATCH_SIZE,
        seed=seed,
        n_jobs=n_jobs,
    )
    observed = np.stack(list(map(tail_counts, np.sort(statistic), cutoffs)), axis=1)
    permuted, observed = _by_alternative(*permuted), _by_alternative(*observed)
    curves = fdr_at_cutoffs(permuted / n_permutations, observed)

    evidence = (np.abs(statistic), statistic, -statistic)[alternative]
    fdr = [
        np.append(1, curve)[cuts.searchsorted(values, "right")]
        for curve, cuts, values in zip(curves[alternative], cutoffs, evidence, strict=True)
    ]
    # csSAM's se is a mean of the two groups' errors; that of their difference is larger by root 2.
    level = (control + treated) / 2
    detectable = errors_to_detect * np.sqrt(2) * se
    rise = np.divide(detectable, level, out=np.full(se.shape, np.inf), where=level > 0)
    return Findings(control, treated, se, statistic, np.array(fdr), curves, observed, 1 + rise)


def _by_alternative(up: np.ndarray, down: np.ndarray) -> np.ndarray:
    """The counts of calls, in the order of `ALTERNATIVES`."""
    return np.stack([up + down, up, down])

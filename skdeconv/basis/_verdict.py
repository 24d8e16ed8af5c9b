"""Judge whether a sample is a mixture of a basis's types, and what else it holds.

Platforms differ in range and background, but keep the rough order of the genes. So each gene of a sample is
first given the value that has its rank in the fitted mixture. What is still many times too low or too high
is then down to the cells.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from skdeconv.basis._basis import Basis
from skdeconv.basis._known import find_known, known_markers, known_types
from skdeconv.basis._markers import robust_total, typical_level

# The limits lie between what a tissue's own samples and other tissues give; docs/accuracy.md has the margins.
MISFIT_LIMIT = 0.37
FOREIGN_WEIGHT, MOST_FOREIGN = 6.0, 0.035  # a tissue's own samples can pass that too, if a type is missing
LEAST_R = 0.2
LEAST_SUPPORT = 0.3  # where there are no control genes
CLOSE_FIT = 0.5  # a residual that needs no such support, even where the markers hardly vary
FEWEST_TO_JUDGE = 50  # markers
MOST_UNEXPLAINED = 0.6  # share of the RNA
MOST_FOREIGN_CELLS = 0.03  # share of the RNA from types that the tissue never holds
LARGE_TYPE = 0.1  # share of the RNA from which a known type counts as missing
MANY_FOREIGN_GENES = 0.06  # share of the high genes from which an unknown type counts as missing
# Under the tumour basis, blood shows up to 0.05 of the remainder's common genes, is fitted with up to 0.23 of
# remainder, and as a rule has over 0.4% of platelet RNA.
LEAST_COMMON_GENES, LEAST_REMAINDER, TRACE_OF_COMPARTMENTS = 0.1, 0.3, 0.002

N_BETRAYING = 8
FEWEST_CONTROLS = 20
_USUALLY_DEAD, _STRAY_PER_DEAD = 0.05, 0.2  # a share of the even genes, and foreign genes for each one more
_FOREIGN_GAP, _SCATTERS = 0.5, 1.5  # a foreign gene exceeds every type by this log ratio and so many scatters
_FEWEST_FOREIGN = 5  # genes; fewer are stray values
_FEWEST_KNOWN = 6  # markers of a known type
_FLOOR, _EXPRESSED, _EXPECTED, _HIGH = 0.05, 0.75, 2.0, 2.5  # in units of the typical gene
_LEAST_GAP, _WIDEST_GAP = 0.7, 2.5  # log ratios, between which the platform's scatter sets what is absent
_SCATTER_QUANTILE = 0.05
_LEAST_VARIANCE = 0.01  # of log expression
_REPRESENTED = 0.2  # a type of the basis has a known type's markers at this share of their level, or more
_KNOWN_RATIO = 3.0  # a known type's markers must stand this far above the fit


class Evidence(NamedTuple):
    """What one sample shows."""

    support: float  # share of the expected markers that are there
    foreign: float  # share of the high genes that no type expresses
    betraying: np.ndarray  # the positions of the most telling of those, padded with -1
    known: np.ndarray  # share of the RNA from each known type, beyond what the fit accounts for


class Examiner:
    """Gathers the evidence on samples that hold the genes ``read`` of a basis."""

    def __init__(self, basis: Basis, read: np.ndarray) -> None:
        everything, genes = basis.profiles.to_numpy(), basis.profiles.index[read]
        self.unit = typical_level(everything)
        self.total = robust_total(everything) / self.unit
        self.top = everything[read].max(axis=1) / self.unit
        self.even = (basis.roles.reindex(genes) == "even").to_numpy()
        positions = find_known(genes) if len(basis.roles) else np.full(len(known_markers()), -1)
        found = known_markers()[positions >= 0]
        self.known_genes, self.known_shares = positions[positions >= 0], found["share"].to_numpy()
        self.known_groups = [np.flatnonzero(found["cell_type"] == name) for name in known_types()]
        # A known type is watched for only if no type of the basis has its markers at a like level.
        likeness = everything[read][self.known_genes] / (self.known_shares[:, None] * self.total * self.unit)
        for number, group in enumerate(self.known_groups):
            if group.size and np.median(likeness[group], axis=0).max() > _REPRESENTED:
                self.known_groups[number] = group[:0]

    def __call__(self, values: np.ndarray, fitted: np.ndarray, markers: np.ndarray) -> Evidence:
        """Examine a sample that has control genes, given its fit and a mask of its clear markers."""
        measured, fitted = ~np.isnan(values), fitted / self.unit
        ours, theirs = np.sort(values[measured]), np.sort(fitted[measured])

        def at_least(genes: np.ndarray) -> np.ndarray:
            return theirs[np.minimum(ours.searchsorted(values[genes]), len(ours) - 1)]

        def shortfall(genes: np.ndarray) -> np.ndarray:
            # Ties, such as the zeros of a shallow sample, get the benefit of the doubt.
            at_most = theirs[ours.searchsorted(values[genes], "right") - 1]
            return np.log((fitted[genes] + _FLOOR) / (at_most + _FLOOR))

        even = np.sort(shortfall(self.even & measured))
        scatter = even[int((1 - _SCATTER_QUANTILE) * even.size)]
        expected = shortfall(markers & measured & (fitted > _EXPECTED))
        absent = expected > min(_LEAST_GAP + scatter, _WIDEST_GAP)
        support = 1 - absent.mean() if expected.size >= FEWEST_CONTROLS else np.nan

        first_high = theirs.searchsorted(_HIGH)
        high = (
            np.flatnonzero(values >= ours[first_high]) if first_high < len(ours) else np.empty(0, dtype=int)
        )
        excess = np.log(at_least(high) / (self.top[high] + _FLOOR) + 1e-12)
        is_foreign = excess > _FOREIGN_GAP + _SCATTERS * scatter
        is_foreign &= is_foreign.sum() >= _FEWEST_FOREIGN
        # A platform with many dead probes has others that bind the wrong gene.
        stray = _STRAY_PER_DEAD * max((even > _WIDEST_GAP).mean() - _USUALLY_DEAD, 0)
        foreign = max(is_foreign.mean() - stray, 0) if high.size >= FEWEST_CONTROLS else np.nan
        worst = high[is_foreign][np.argsort(-excess[is_foreign], kind="stable")[:N_BETRAYING]]
        betraying = np.concatenate([worst, np.full(N_BETRAYING - worst.size, -1)])
        return Evidence(
            support, foreign, betraying, self._known(at_least(self.known_genes), fitted, measured)
        )

    def _known(self, seen: np.ndarray, fitted: np.ndarray, measured: np.ndarray) -> np.ndarray:
        shares = np.zeros(len(self.known_groups))
        if not self.known_genes.size:
            return shares
        fitted, measured = fitted[self.known_genes], measured[self.known_genes]
        stands_out = seen > np.maximum(_KNOWN_RATIO * fitted, _EXPRESSED)
        implied = np.where(stands_out, (seen - fitted) / (self.known_shares * self.total), 0)
        for number, genes in enumerate(self.known_groups):
            found = np.sort(implied[genes[measured[genes]]])
            if found.size >= _FEWEST_KNOWN:
                shares[number] = found[found.size // 2]
        return shares


def correlation(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Each sample's Pearson r on the log scale, over its measured genes."""
    measured = ~np.isnan(observed)
    floor = _FLOOR * np.sqrt(expected).mean(axis=1, where=measured, keepdims=True) ** 2 + 1e-300
    x, y = (_centred(np.log(values + floor), measured) for values in (observed, expected))
    least = _LEAST_VARIANCE * measured.sum(axis=1)  # so that a flat sample agrees with a flat fit
    xx, yy, xy = (_dot(*pair) + least for pair in ((x, x), (y, y), (x, y)))
    return xy / np.sqrt(xx * yy)


def support_without_controls(observed: np.ndarray, expected: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """How far some markers follow the fitted mixture, beyond the ``baseline`` that all types share.

    Markers alone have no level to be absent from, so only their pattern can be judged. This is the fit's
    standardised coefficient in a regression of ranks on both, plus two standard errors, so it is low only
    where the genes show that the sample is something else.
    """
    measured = ~np.isnan(observed)
    ranks = (
        rankdata(np.where(measured, values, np.inf), axis=1) for values in (observed, expected, baseline)
    )
    x, fit, shared = (_centred(values, measured) for values in ranks)
    x, fit, shared = (values / np.sqrt(_dot(values, values) + 1e-18)[:, None] for values in (x, fit, shared))
    x, fit = (values - shared * _dot(values, shared)[:, None] for values in (x, fit))
    size = _dot(fit, fit) + 1e-12
    slope = _dot(x, fit) / size
    left = np.maximum(_dot(x, x) - slope**2 * size, 0)
    return np.minimum(slope + 2 * np.sqrt(left / size / measured.sum(axis=1)), 1)


def _centred(values: np.ndarray, measured: np.ndarray) -> np.ndarray:
    return np.where(measured, values - values.mean(axis=1, where=measured, keepdims=True), 0)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ng,ng->n", a, b)


def misfit(support: np.ndarray, foreign: np.ndarray) -> np.ndarray:
    """One figure for both signs of another tissue. Either counts for nothing where it could not be judged."""
    return np.nan_to_num(1 - support) + FOREIGN_WEIGHT * np.minimum(np.nan_to_num(foreign), MOST_FOREIGN)


def is_elsewhere(common_genes: np.ndarray, remainder: np.ndarray, compartments: np.ndarray) -> np.ndarray:
    """Whether samples are from a place that an open remainder is not for, as blood is for that of tumours.

    Such a sample is fitted with little remainder, and lacks the genes that the remainder's examples have in
    common, or has lost them to a filter on expression. So does a lymph node that a tumour has hardly reached,
    so the sample must also hold RNA from the basis's compartments, such as platelets.
    """
    no_remainder = (np.nan_to_num(common_genes) < LEAST_COMMON_GENES) & (remainder < LEAST_REMAINDER)
    return no_remainder & (compartments > TRACE_OF_COMPARTMENTS)


def is_explained(fits: np.ndarray, basis: Basis, partly: bool) -> np.ndarray:
    """Whether each sample is a mixture of the basis's types or, if ``partly``, holds one."""
    has_controls = ~np.isnan(fits["misfit"])
    fits_at_all = (fits["r"] >= LEAST_R) & (has_controls | ~(fits["support"] < LEAST_SUPPORT))
    if partly:
        return fits_at_all & ~(has_controls & (1 - fits["support"] > basis.misfit_limit))
    foreign_cells = fits["known"][:, known_types().isin(basis.foreign)].sum(axis=1)
    holds_other_cells = (foreign_cells > MOST_FOREIGN_CELLS) | (fits["unexplained"] > MOST_UNEXPLAINED)
    return fits_at_all & ~(fits["misfit"] > basis.misfit_limit) & ~holds_other_cells & ~fits["elsewhere"]


def missing_types(fits: np.ndarray, genes: pd.Index) -> pd.DataFrame:
    """For each sample, the ``type`` that the basis lacks and the ``genes`` that betray it, or empty texts."""
    shares = pd.DataFrame(fits["known"], columns=known_types())
    names = shares.idxmax(axis=1).where(shares.max(axis=1) > LARGE_TYPE, "")
    if (names == "").all() and not (fits["foreign"] > MANY_FOREIGN_GENES).any():
        return pd.DataFrame({"type": names, "genes": names})
    markers = known_markers()[find_known(genes) >= 0].groupby("cell_type").head(N_BETRAYING)
    betraying = names.map(markers.reset_index().groupby("cell_type")["gene"].agg(", ".join)).astype(object)
    for row in np.flatnonzero((names == "") & (fits["foreign"] > MANY_FOREIGN_GENES)):
        positions = fits["betraying"][row]
        names[row], betraying[row] = "unknown", ", ".join(map(str, genes[positions[positions >= 0]]))
    return pd.DataFrame({"type": names, "genes": betraying.where(names != "", "")})

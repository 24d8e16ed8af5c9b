"""Judge the scale of a matrix by its own values: linear, logged, or scaled gene by gene.

Every function takes a block of some samples, dense or CSR, in which NaN means not measured.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skdeconv._expression._blocks import like, stored, to_dense
from skdeconv._expression._ids import ALIAS, identify
from skdeconv._expression._names import as_names, listing
from skdeconv._expression._species import likeliest_species
from skdeconv._expression._storage import some_rows
from skdeconv.exceptions import Remedy, ScaleError

LARGEST_LOG = 32  # no log2 of an expression value is larger
FEWEST_GENES = 12  # fewer are not judged
_LARGEST_SHARE = 1.5  # values that all stay below this are shares of the sample

# A logged table may have a few columns that are no genes, such as age or weight. Most of them pass
# LARGEST_LOG and are set aside: up to this share of the columns, or ten that are a tenth of them at most.
_STRAY_SHARE, _SOME_STRAYS = 0.02, 10
_UNSEEN_STRAYS = 2  # those that stay below it, as a child's age does, must not pass for the highest gene
# A tail is the highest gene over the mean of the expressed ones.
_PLAIN_LOG_TAIL = 10  # no linear sample has so short a one
_BULK_LOG_TAIL = 25  # logs of counts, TPM and intensities stay below it
_LONGEST_LOG_TAIL = 120  # per 10,000, most genes are too low for log(x + 1) to shrink, and tails reach 100
_WIDEST_LOG_RANGE = 20  # in log2: no gene is a million times higher than the typical one
_NEAR_THE_LIMIT = 0.75 * LARGEST_LOG

_GENES_OF_A_DEEP_SAMPLE, _GENES_OF_A_TRANSCRIPTOME = 200, 5000
_SAMPLES_FOR_A_SPREAD = 4
_VALUES_TO_JUDGE = 30_000
_BASES = (2, math.e, 10)
_USUAL_TOTALS = (1e4, 1e6)
_FILTERED_SHARE = 0.022  # of such a total, which the removal of rare genes may have cost

_OTHER_MATRIX = Remedy("An h5ad file may hold them in another matrix, to be read with {}.", "layer", "raw")
_OVERRULE = Remedy("If the values really are as they should be, use {}.", "check_scale", False)


def judge_scale(block: Any, samples: pd.Index, genes: pd.Index, note: float | None, check: bool) -> Any:
    """The base of the ``log(x + 1)`` to undo, or None for linear values. Other scales are refused.

    ``note`` is the base that AnnData declares. scanpy writes that note whichever matrix it logs, and keeps it
    when X is replaced, so it counts only as far as the values bear it out. Without ``check``, only negative
    and infinite values are refused.
    """
    check_values(block)
    base = None
    if note is not None and not _is_plainly_linear(block):
        base = evident_base(block) or note
    if check and block.shape[1] >= FEWEST_GENES:
        # The logs of counts may all have a spread near 1, but only logs give counts when they are undone.
        if _looks_scaled(block) and not evident_base(_without(block, stray_columns(block))):
            raise ScaleError(
                "These look like scaled values, in which each gene is divided by its spread, as after "
                "scanpy's pp.scale. Such values do not mix, so start from counts or other unscaled values.",
                _OTHER_MATRIX,
                _OVERRULE,
            )
        if base is None:
            _refuse_logs(block, samples, genes)
        else:
            _refuse_other_logs(block, genes, base)
    return base


def note_describes(layer: Any, main: Any) -> bool:
    """Whether scanpy's note of a log, which names no matrix, holds for a layer. ``main`` is X, or None."""
    block = some_rows(layer)
    if _is_plainly_linear(block) or (stored(block) < 0).any():
        return False
    if evident_base(block) or main is None:
        return True
    # The note is about X, unless X has since been scaled or never was logged. It holds for copies of X too.
    main = some_rows(main)
    values = stored(main).astype("float32")
    if _is_plainly_linear(main) or (values < 0).any() or _looks_scaled(main):
        return True
    return bool(np.isin(values[values > 0], stored(block).astype("float32")).all())


def check_values(block: Any) -> None:
    """Refuse values that linear expression cannot have."""
    lowest = np.fmin.reduce(stored(block), axis=None, initial=0)
    if lowest < 0:
        raise ScaleError(
            f"Negative values in data (down to {lowest:.3g}), but expression must be on the linear scale. "
            "Z-scores and log ratios cannot be used: start from unscaled values.",
            _OTHER_MATRIX,
            Remedy("If the values are logs, read them with {}.", "log_base", 2),
            Remedy("skdeconv.preprocessing.unlog undoes a log in memory."),
            Remedy("Clip background-subtracted intensities at 0."),
        )
    if _top(block) == np.inf:
        raise ScaleError("The expression holds infinite values. Set them to NaN, which means not measured.")


def refuse_flat_samples(block: Any, samples: pd.Index) -> None:
    """Refuse any whole transcriptome that lacks the long tail of linear expression, whatever its unit.

    This is for analyses that have no basis, the fit to which tells a log better.
    """
    n_expressed = (block > 0).sum(axis=1)
    for row in np.flatnonzero(n_expressed >= _GENES_OF_A_TRANSCRIPTOME):
        values = block[[row]]
        is_flat = _top(values) < _PLAIN_LOG_TAIL * np.nansum(stored(values)) / n_expressed[row]
        if is_flat and not is_whole(values):  # imaging counts may be as flat
            raise ScaleError(
                f"The sample {str(samples[row])!r} looks logged, and perhaps rescaled since: no gene "
                f"is {_PLAIN_LOG_TAIL} times above the mean. Start from the values before the log.",
                _OVERRULE,
            )


def looks_logged(block: Any, longest_tail: float = _LONGEST_LOG_TAIL) -> bool:
    """Whether values could be logs, a few stray columns apart.

    Linear expression is seldom so small, and a log that passes unseen gives wrong results. Small values are
    therefore taken for logs unless they show that they are none.
    """
    stray = stray_columns(block)
    if not _are_few(stray.size, block):
        return False
    genes = _without(block, stray)
    if _top(genes) < _LARGEST_SHARE or _are_counts(block) or _are_percentages(block):
        return False
    values = stored(genes)
    typical = values[values > 0].mean()
    highest = np.sort(_column_tops(genes))[-1 - _UNSEEN_STRAYS :][0]
    if stray.size > _SOME_STRAYS and highest > _NEAR_THE_LIMIT:  # the strays are only the highest genes
        return False
    return bool(highest < longest_tail * typical and highest - typical < _WIDEST_LOG_RANGE)


def _is_plainly_linear(block: Any) -> bool:
    """Whether values cannot be logs: they are too large, or they are counts."""
    if _top(block) >= LARGEST_LOG:
        return not looks_logged(block)
    return block.shape[1] >= FEWEST_GENES and _top(block) > 0 and _are_counts(block)


def is_whole(block: Any) -> bool:
    """Whether nearly all values above zero are whole numbers."""
    values = stored(_thinned(block, _VALUES_TO_JUDGE))
    expressed = values[values > 0]
    gaps = abs(expressed - np.maximum(expressed.round(), 1))
    return bool(expressed.size and np.mean(gaps < 0.002) > 0.95)  # counts that were logged come back rounded


def evident_base(block: Any) -> float | None:
    """The one base for which undoing ``log(x + 1)`` gives counts, or gives all samples the same total."""
    if not _LARGEST_SHARE < _top(block) < LARGEST_LOG or _are_counts(block) or (stored(block) < 0).any():
        return None
    found = []
    for base in _BASES:
        linear = undo_log1p(block, base)
        if _have_one_total(linear) or (block.shape[1] >= FEWEST_GENES and _are_counts(linear)):
            found.append(base)
    return found[0] if len(found) == 1 else None


def undo_log1p(block: Any, base: float) -> Any:
    """A block with ``log(x + 1)`` undone."""
    return like(block, np.expm1(stored(block) * np.log(base)))


def stray_columns(block: Any, limit: float = LARGEST_LOG) -> np.ndarray:
    """The positions of the columns that reach ``limit``."""
    if sparse.issparse(block):
        return np.unique(block.indices[block.data >= limit])
    return np.flatnonzero((block >= limit).any(axis=0))


def off_round_totals(linear: Any) -> float:
    """How far, as a share, the samples' totals are from all being 10,000 or a million."""
    return float(abs(_totals(linear)[:, None] / _USUAL_TOTALS - 1).max(axis=0).min())


def _refuse_logs(block: Any, samples: pd.Index, genes: pd.Index) -> None:
    stray = stray_columns(block)
    is_low = _are_few(stray.size, block)
    base = evident_base(_without(block, stray)) if is_low else None
    if base or (is_low and looks_logged(block, _tail_to_allow(block, genes))):
        cause = f"The expression looks logged (its largest value is about {_top(_without(block, stray)):.3g}"
        cause += f", apart from {listing(genes[stray])}, which should be removed)" if stray.size else ")"
        cause += ", but cells mix on the linear scale."
        if base is None:
            cause += " The base is usually 2, but e after scanpy or Seurat; a wrong one biases the results."
        name = "numpy.e" if base == math.e else base or 2
        raise ScaleError(
            cause,
            Remedy("Read it with {}.", "log_base", base or 2),
            Remedy(f"skdeconv.preprocessing.unlog(X, base={name}) converts it in memory."),
            _OVERRULE,
        )
    logged = _logged_rows(block)
    # A linear study beside a logged one is a hundred times higher at its top.
    if logged and _top(block) > 100 * _top(block[logged]):
        raise ScaleError(
            f"Some samples, such as {str(samples[logged[0]])!r}, look logged while others do not. Undo the "
            "log of each study before joining them.",
            _OVERRULE,
        )


def _tail_to_allow(block: Any, genes: pd.Index) -> float:
    """Only logs per 10,000 have a long tail. A known gene that is too high for those rules them out."""
    too_high = as_names(genes[stray_columns(block, math.log2(1e4 + 1))]).tolist()
    if too_high and (identify(too_high, likeliest_species(too_high)).kinds < ALIAS).any():
        return _BULK_LOG_TAIL
    return _LONGEST_LOG_TAIL


def _refuse_other_logs(block: Any, genes: pd.Index, base: float) -> None:
    """Refuse a matrix that is declared to be logged, if undoing that log does not give expression."""
    stray = stray_columns(block, LARGEST_LOG / np.log2(base))
    if stray.size:
        raise ScaleError(
            f"The expression is noted as logs to base {base:.4g}, but the values of {listing(genes[stray])} "
            "are too large for that. Remove the columns that are no genes, or correct the base in "
            'uns["log1p"].',
            _OVERRULE,
        )
    if 2 * len(_logged_rows(undo_log1p(block, base))) > block.shape[0]:
        raise ScaleError(
            'The expression still looks logged once the log in uns["log1p"] is undone, so it was logged '
            "twice. Start from the values before scanpy's log1p, and undo their log.",
            _OVERRULE,
        )


def _logged_rows(block: Any) -> list[int]:
    """The samples that look logged on their own. Mostly empty rows are single cells, too shallow to judge."""
    low = np.flatnonzero(_are_few((block >= LARGEST_LOG).sum(axis=1), block))
    deep = low[(block[low] > 0).sum(axis=1) >= max(_GENES_OF_A_DEEP_SAMPLE, 0.3 * block.shape[1])]
    return [int(row) for row in deep if looks_logged(block[[row]], _PLAIN_LOG_TAIL)]


def _looks_scaled(block: Any) -> bool:
    """Whether each gene was divided by its standard deviation, or its root mean square, without centring."""
    if block.shape[0] < _SAMPLES_FOR_A_SPREAD or block.shape[1] < _GENES_OF_A_DEEP_SAMPLE:
        return False
    values = to_dense(_thinned(block, _VALUES_TO_JUDGE))
    if np.isnan(values).any():  # joined studies, in which a gene that few measure is not a rare one
        return False
    if _are_cut_off(values):
        return True
    if _are_counts(values):
        return False
    seen = (values > 0).mean(axis=0)
    common = values[:, seen > 0.5]
    rare = values[:, (seen > 0) & (seen < 0.1)]
    if rare.shape[1] > common.shape[1] >= FEWEST_GENES:
        # In cells, a gene that is seldom seen has low values. Scaling gives it the highest of all.
        return bool(np.median(rare[rare > 0]) > 1.5 * np.median(common[common > 0]))
    if common.shape[1] < _GENES_OF_A_DEEP_SAMPLE:
        return False
    spreads = common.std(axis=0, ddof=1), np.sqrt((common**2).mean(axis=0))
    quartiles = np.quantile(spreads, [0.25, 0.75], axis=1)
    if (abs(quartiles - 1) < 0.15).all(axis=0).any():
        return True
    # Some rows of skewed values show a gene's spread only roughly, but linear genes differ far more.
    is_near_one = any(spread.max() < 3 and 0.7 < spread.mean() < 1.2 for spread in spreads)
    return is_near_one and not looks_logged(block, _PLAIN_LOG_TAIL)


def _are_cut_off(values: np.ndarray) -> bool:
    """Whether fractional values stop at one whole number in many genes, as at scanpy's ``max_value``."""
    top = values.max()
    is_shared = (values == top).any(axis=0).mean() > 0.1
    return bool(top < LARGEST_LOG and top % 1 == 0 and is_shared and (values % 1).any())


def _are_counts(block: Any) -> bool:
    """Whether values are whole numbers, or shallow counts times a factor for each sample."""
    if is_whole(block):
        return True
    rows = range(0, block.shape[0], max(1, block.shape[0] // 8))
    votes = [_are_multiples(stored(block[[row]])) for row in rows]
    return votes.count(True) > votes.count(False)


def _are_multiples(row: np.ndarray) -> bool | None:
    """Whether the lowest value is common and the others are multiples of it. None if too few differ."""
    levels, sizes = np.unique(row[row > 0], return_counts=True)
    if levels.size < 3:
        return None
    steps = levels[1:100] / levels[0]
    is_common = sizes[0] > 0.1 * sizes.sum()
    return bool(is_common and steps[0] > 1.5 and np.mean(abs(steps - steps.round()) < 0.02) > 0.9)


def _have_one_total(linear: Any) -> bool:
    """Whether samples were normalised to one total. A round one may have lost a few filtered genes since."""
    totals = _totals(linear)
    if totals.size > 2 and np.ptp(totals) < 1e-4 * totals.mean():
        # Samples that were given the same quantiles have the same top, and the same total for any base.
        tops = [_top(linear[[row]]) for row in range(totals.size)]
        return bool(np.ptp(tops) > 0.01 * max(tops))
    return off_round_totals(linear) < _FILTERED_SHARE


def _are_percentages(block: Any) -> bool:
    return bool(np.allclose(_totals(block), 100, rtol=0.005))


def _are_few(n_columns: Any, block: Any) -> Any:
    """Whether so many columns could be strays."""
    width = block.shape[1]
    return n_columns <= max(1, _STRAY_SHARE * width, min(_SOME_STRAYS, width / 10))


def _thinned(block: Any, n_values: int) -> Any:
    """Evenly spaced columns that hold about so many stored values."""
    step = stored(block).size // n_values
    return block[:, ::step] if step > 1 else block


def _totals(block: Any) -> np.ndarray:
    return like(block, np.nan_to_num(stored(block))).sum(axis=1)


def _top(block: Any) -> float:
    return np.fmax.reduce(stored(block), axis=None, initial=0)


def _column_tops(block: Any) -> np.ndarray:
    return to_dense(like(block, np.nan_to_num(stored(block))).max(axis=0)).ravel()


def _without(block: Any, columns: np.ndarray) -> Any:
    return block[:, np.delete(np.arange(block.shape[1]), columns)] if columns.size else block

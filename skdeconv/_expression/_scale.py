"""Tell linear expression from logged, and undo a declared log."""

from typing import Any

import numpy as np
from scipy import sparse

from skdeconv._expression._blocks import like, stored

# No log2 of an expression value passes 32. Linear values stay under it only when rescaled or shallow,
# and then keep their long tail: the largest is far more than 25 times the mean of the expressed genes.
LARGEST_LOG = 32
_LONGEST_LOG_TAIL = 25
_FEWEST_GENES = 12
_FEWEST_GENES_FOR_ONE_SAMPLE = 200
_BASES = {2: "2", np.e: "numpy.e", 10: "10"}
_USUAL_TOTALS = (1e4, 1e6)

_OVERRULE = "If the values really are as they should be, pass check_scale=False."


def check_values(block: Any) -> None:
    """Refuse values that linear expression cannot have. NaN means not measured."""
    values = stored(block)
    if (lowest := np.fmin.reduce(values, axis=None, initial=0)) < 0:
        raise ValueError(
            f"Negative values in data (down to {lowest:.3g}), but expression must be on the linear scale. "
            "Undo a log with skdeconv.preprocessing.unlog(X, base=2). Clip background-subtracted "
            "intensities at 0. Z-scores and log ratios cannot be used: start from unscaled values."
        )
    if np.fmax.reduce(values, axis=None, initial=0) == np.inf:
        raise ValueError("The expression holds infinite values. Set them to NaN, which means not measured.")


def looks_logged(values: np.ndarray) -> bool:
    """Whether values are small, fractional and short-tailed. Counts and shares of 1 are linear."""
    top = np.fmax.reduce(values, axis=None, initial=0)
    if not 1.5 < top < LARGEST_LOG:
        return False
    expressed = values[values > 0]
    return bool(top < _LONGEST_LOG_TAIL * expressed.mean() and (expressed % 1 != 0).any())


def evident_base(block: Any) -> float | None:
    """The base that turns every row into 10,000 or a million in all, as after Seurat or ``log(TPM + 1)``.

    Logs of 10,000 spread over a bulk sample's genes keep a long tail, so nothing else shows them.
    """
    values = stored(block)
    if not 1.5 < np.fmax.reduce(values, axis=None, initial=0) < LARGEST_LOG or not (values % 1 > 0).any():
        return None
    for base in _BASES:
        linear = undo_log1p(block, base)
        totals = linear.sum(axis=1) if sparse.issparse(linear) else np.nansum(linear, axis=1)
        if any(np.all(abs(totals / usual - 0.99) < 0.012) for usual in _USUAL_TOTALS):  # less filtered genes
            return base
    return None


def check_sample(block: Any, names: list[str], declared_log: float | None, check_scale: bool) -> None:
    """Judge the scale of a matrix by some of its rows, which ``names`` names."""
    check_values(block)
    if not check_scale or block.shape[1] < _FEWEST_GENES:
        return
    values = stored(block)
    top = np.fmax.reduce(values, axis=None, initial=0)
    if declared_log is not None:
        if top > LARGEST_LOG or (top > 0 and not (values % 1 > 0).any()):
            raise ValueError(
                f'uns["log1p"] says that X is logged, but X holds counts or other linear values (up to '
                f'{top:.3g}). Remove the stale note with del adata.uns["log1p"]. If X really is logged, '
                "pass check_scale=False."
            )
        if _logged_rows(undo_log1p(block, declared_log), names):
            raise ValueError(
                'X still looks logged once the log in uns["log1p"] is undone, so it was logged twice. Start '
                f"from the values before scanpy's log1p, and undo their log. {_OVERRULE}"
            )
    elif (base := evident_base(block)) or looks_logged(values):
        doubt = "" if base else "The base may also be e (scanpy, Seurat) or 10; a wrong one biases results. "
        name = _BASES[base or 2]
        raise ValueError(
            f"The expression looks logged (its largest value is about {top:.3g}), but cells "
            f"mix on the linear scale. Convert it with skdeconv.preprocessing.unlog(X, base={name}), or read "
            f"it with log_base={name}. {doubt}{_OVERRULE}"
        )
    elif top > LARGEST_LOG**2 and (logged := _logged_rows(block, names)):
        raise ValueError(
            f"Some samples, such as {logged[0]!r}, look logged while others do not. Convert each study "
            f"with skdeconv.preprocessing.unlog before joining them. {_OVERRULE}"
        )


def _logged_rows(block: Any, names: list[str]) -> list[str]:
    """The samples that look logged on their own. Mostly empty rows are single cells, too shallow to judge."""
    deep = (block > 0).sum(axis=1) >= max(_FEWEST_GENES_FOR_ONE_SAMPLE, 0.3 * block.shape[1])
    rows = {names[i]: block[[i]].data if sparse.issparse(block) else block[i] for i in np.flatnonzero(deep)}
    return [name for name, values in rows.items() if looks_logged(values)]


def undo_log1p(block: Any, base: float) -> Any:
    """A block with ``log(x + 1)`` undone."""
    return like(block, np.expm1(stored(block) * np.log(base)))

"""Tell linear expression from logged, and undo a declared log."""

from typing import Any

import numpy as np
from scipy import sparse

# No log2 of an expression value passes 32. Linear values stay under it only when rescaled or shallow,
# and then keep their long tail: the largest is far more than 25 times the mean of the expressed genes.
LARGEST_LOG = 32
_LONGEST_LOG_TAIL = 25
_FEWEST_GENES = 12
_FEWEST_GENES_FOR_ONE_SAMPLE = 200

_OVERRULE = "If the values really are as they should be, pass check_scale=False."


def check_values(block: Any) -> None:
    """Refuse values that linear expression cannot have. NaN means not measured."""
    values = block.data if sparse.issparse(block) else block
    if (lowest := np.fmin.reduce(values, axis=None, initial=0)) < 0:
        raise ValueError(
            f"Negative values in data (down to {lowest:.3g}), but expression must be on the linear scale. "
            "Undo a log with skdeconv.preprocessing.unlog(X, base=2), and clip background-subtracted "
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


def check_sample(block: Any, names: list[str], declared_log: bool, check_scale: bool) -> None:
    """Judge the scale of a matrix by some of its rows, which ``names`` names."""
    check_values(block)
    if not check_scale or block.shape[1] < _FEWEST_GENES:
        return
    values = block.data if sparse.issparse(block) else block
    top = np.fmax.reduce(values, axis=None, initial=0)
    if declared_log:
        if top > LARGEST_LOG or (top > 0 and not (values % 1 > 0).any()):
            raise ValueError(
                f'uns["log1p"] says that X is logged, but X holds counts or other linear values (up to '
                f'{top:.3g}). Remove the stale note with del adata.uns["log1p"]. {_OVERRULE}'
            )
    elif looks_logged(values):
        raise ValueError(
            f"The expression looks logged (its largest value is about {top:.3g}), but cells "
            "mix on the linear scale. Convert it with skdeconv.preprocessing.unlog(X, base=2), or read it "
            f"with log_base=2. {_OVERRULE}"
        )
    elif not sparse.issparse(block) and top > LARGEST_LOG**2:
        # Joined studies may be logged in part. Mostly empty rows are single cells, too shallow to judge.
        deep = (block > 0).sum(axis=1) >= max(_FEWEST_GENES_FOR_ONE_SAMPLE, 0.3 * block.shape[1])
        if logged := [names[row] for row in np.flatnonzero(deep) if looks_logged(block[row])]:
            raise ValueError(
                f"Some samples, such as {logged[0]!r}, look logged while others do not. Convert each study "
                f"with skdeconv.preprocessing.unlog before joining them. {_OVERRULE}"
            )


def undo_log1p(block: Any, base: float) -> Any:
    """A copy of a block with ``log(x + 1)`` undone."""
    if not sparse.issparse(block):
        return np.expm1(block * np.log(base))
    block = block.copy()
    block.data = np.expm1(block.data * np.log(base))
    return block

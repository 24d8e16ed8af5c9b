"""Compile a kernel at its first call."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit`` that releases the GIL, and caches on disk if there is anywhere to write."""
    jit = partial(njit, nogil=True, error_model="numpy", **options)

    def decorate(kernel: Callable[..., Any]) -> Any:
        try:
            return jit(cache=True)(kernel)
        except RuntimeError:  # neither the package's folder nor the user's cache is writable
            return jit()(kernel)

    return decorate

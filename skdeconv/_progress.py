"""Let a caller watch the library's long loops. Unless one does, nothing is shown."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Watcher = Callable[[Iterable[Any], int, str], Iterable[Any]]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def tracked(items: Iterable[Item], total: int, what: str) -> Iterable[Item]:
    """The same items, of which there are ``total``. ``what`` names them, as in "blocks of genes"."""
    watcher = _watcher.get()
    return items if watcher is None else watcher(items, total, what)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """Pass the arguments of each ``tracked`` to ``watcher``, which hands the items on as it counts them."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)

"""CPU threads. On a small record a pool costs more than it saves, and far more on a busy machine."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from threading import Lock

from threadpoolctl import ThreadpoolController

_LARGE_RECORD = 4_000_000  # samples times channels


def threads_for(values: int) -> int | None:
    return 1 if values < _LARGE_RECORD else None


@contextmanager
def limited_threads(count: int | None) -> Iterator[None]:
    """Hold BLAS and torch to `count` threads within the block; None leaves them as they are."""
    with ExitStack() as stack:
        if count:
            stack.enter_context(_blas_limit.held(count))
            if torch := sys.modules.get("torch"):
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(count)
        yield


class _SharedLimit:
    """BLAS has one thread count for the whole process, so the first block to start sets it and the last restores it.

    Otherwise a block that ends would change the order of sums, and so the results, in one that still runs.
    """

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = Lock(), 0, ExitStack()

    @contextmanager
    def held(self, count: int) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(_blas().limit(limits=count))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


_blas_limit = _SharedLimit()


@cache
def _blas() -> ThreadpoolController:
    import_module("scipy.linalg")  # it brings a BLAS of its own, which must be loaded to be found
    return ThreadpoolController().select(user_api="blas")

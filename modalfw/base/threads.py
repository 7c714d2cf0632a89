"""CPU threads. On a small record a pool costs more than it saves, and far more on a busy machine."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController

_LARGE_RECORD = 4_000_000  # samples times channels


def threads_for(values: int) -> int | None:
    return 1 if values < _LARGE_RECORD else None


@contextmanager
def limited_threads(count: int | None) -> Iterator[None]:
    """Hold BLAS and torch to `count` threads within the block; None leaves them as they are."""
    with ExitStack() as stack:
        if count:
            stack.enter_context(_blas().limit(limits=count))
            if torch := sys.modules.get("torch"):
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(count)
        yield


@cache
def _blas() -> ThreadpoolController:
    import_module("scipy.linalg")  # it brings a BLAS of its own, which must be loaded to be found
    return ThreadpoolController().select(user_api="blas")

"""The size of the largest record, checked before a file is loaded."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

from modalfw.base.errors import InputError

MAX_VALUES = 2_000_000_000  # samples times channels; a day of 64 channels at 200 Hz is 1.1 billion
_BYTES_PER_VALUE = 24  # the parsed file, the record and one working copy
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")  # cgroups 2 and 1


def check_size(values: float) -> None:
    """Refuse a file of this many values if it is over the limit, or could not fit in this machine's memory."""
    limit = min([MAX_VALUES, *(size / _BYTES_PER_VALUE for size in _memory_sizes())])
    if values > limit:
        where = "" if limit == MAX_VALUES else " for this machine's memory"
        raise InputError(
            f"It holds about {values / 1e6:,.0f} million values, and the limit{where} is {limit / 1e6:,.0f} million; "
            "split it into shorter records."
        )


def _memory_sizes() -> list[int]:
    """The bytes of the machine, and any limits of the container and of the process."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own size, then the physical memory
        sizes = [status[1]] if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else []
    else:
        import resource

        sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or "max"
            sizes.append(int(Path(path).read_bytes()))
    return [size for size in sizes if size > 0]

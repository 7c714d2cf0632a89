"""Keeping the memory that one record frees for the next."""

import numpy as np

_BLOCK_BYTES = 30 << 20  # derived: just under the 32 MiB up to which glibc's threshold follows


def reuse_freed_memory() -> None:
    """glibc returns freed memory to the system, until the process has once freed a larger block; see mallopt(3).

    Faulting those pages in again takes up to a tenth of a record's time. The block is never touched, so it is free.
    """
    np.empty(_BLOCK_BYTES, np.uint8)

"""The size of the largest record, checked before a file is loaded."""

import os

from modalfw.errors import InputError

MAX_VALUES = 2_000_000_000  # samples times channels; a day of 64 channels at 200 Hz is 1.1 billion
_BYTES_PER_VALUE = 24  # the parsed file, the record and one working copy


def check_size(values: float) -> None:
    """Refuse a file of this many values if it is over the limit, or could not fit in this machine's memory."""
    limit: float = MAX_VALUES
    if hasattr(os, "sysconf"):
        limit = min(limit, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / _BYTES_PER_VALUE)
    if values > limit:
        where = "" if limit == MAX_VALUES else " for this machine's memory"
        raise InputError(
            f"It holds about {values / 1e6:,.0f} million values, and the limit{where} is {limit / 1e6:,.0f} million; "
            "split it into shorter records."
        )

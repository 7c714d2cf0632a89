"""The sampling rate: what the data show of it, against what the user says."""

import math
from typing import Any

import numpy as np

from modalfw.base.arrays import checked_rate
from modalfw.base.errors import InputError

_TOLERANCE = 1e-3  # chosen: a nominal rate against the one that a logger's clock shows


class FoundRate(float):
    """A rate that was worked out from the data, with what else that told. Any other number is a stated rate."""

    inferred: bool  # a unit or a pattern was assumed, so the user may know better
    offset_s: float | None  # of the first sample, after the start time or else after the zero of the file's clock
    rows: np.ndarray | None  # as the file has them, if the samples hold only at this rate

    def __new__(
        cls, fs: float, inferred: bool = True, offset_s: float | None = None, rows: np.ndarray | None = None
    ) -> "FoundRate":
        rate = super().__new__(cls, f"{fs:.10g}")
        rate.inferred, rate.offset_s, rate.rows = inferred, offset_s, rows
        return rate


def at_rate(arguments: dict[str, Any], given: Any) -> dict[str, Any]:
    """The arguments of `Record` with the user's rate, which overrules an inferred one and must agree with any other."""
    found = arguments.get("fs")
    if given is None or found is None:
        return arguments | {"fs": found if given is None else given}
    given, own = checked_rate(given), checked_rate(found)
    if math.isclose(given, own, rel_tol=_TOLERANCE):
        return arguments | {"fs": given}
    if not (isinstance(found, FoundRate) and found.inferred):
        raise InputError(f"--fs says {given:g} Hz, but the file says {own:g} Hz; leave out --fs.")
    rows = {} if found.rows is None else {"acceleration": found.rows}
    note = f"Took the rows at the {given:g} Hz of --fs, though the file suggests {own:g} Hz."
    return arguments | rows | {"fs": given, "warnings": [*arguments.get("warnings", ()), note]}

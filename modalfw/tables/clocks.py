"""Columns that count time or samples. A clock gives a rate only when the file states its unit."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.tables.labels import Label

_TIME_OF_DAY = r"(?:(?P<h>\d{1,2}):)?(?P<m>\d{1,2}):(?P<s>\d\d(?:[.,]\d+)?)"
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(?P<zone>Z|[+-]\d\d(:?\d\d)?)?")
_UNIX_YEARS = 1e9, 4e9  # 2001 to 2096, in seconds


@dataclass(frozen=True)
class Clock:
    title: str  # the column, for messages
    ticks: np.ndarray  # one a row; NaN for an empty cell
    seconds: float | None  # of one tick
    start_time: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def rises_throughout(self) -> bool:
        """By whole or mostly equal steps; a quantity that drifts upwards must not be taken to time the rows."""
        steps = np.diff(self.ticks[np.isfinite(self.ticks)])
        if len(steps) <= len(self.ticks) // 4 or not (steps > 0).all():
            return False
        return bool((steps == steps.round()).all() or np.isclose(steps, np.median(steps), 1e-3, 0).mean() > 0.7)


def counts_on(column: Any) -> bool:
    """Whether the values run one way, as no vibration does. A counter may start over now and then."""
    for part in (column[:4096], column):  # the cheap test first
        values = np.asarray(part, float)
        steps = np.diff(values[np.isfinite(values)])
        against, along = sorted([np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)])
        if against > along / 12 and np.count_nonzero(steps == 1) < 0.7 * len(steps):
            return False
    return bool(along >= max(7, len(steps) / 5000))


def best_clock(clocks: list[Clock]) -> Clock | None:
    """The finest clock with a known unit; without one, a counter that never starts over still shows missing rows."""
    usable = [clock for clock in clocks if clock.seconds] or [clock for clock in clocks if clock.rises_throughout]
    if len(usable) < 2:
        return usable[0] if usable else None
    return max(usable, key=lambda clock: len(np.unique(clock.ticks[:4096])))


def stamp_clock(stamps: np.ndarray, title: str, zone: str = "") -> Clock:
    """From NumPy's dates or durations. `zone` is the dates' offset, such as `+00:00`."""
    known = stamps[~np.isnat(stamps)][:1]
    if not len(known):
        return Clock(title, np.full(len(stamps), np.nan), None)
    start_time = iso_time(known[0]) + zone if stamps.dtype.kind == "M" else None
    return Clock(title, (stamps - known) / np.timedelta64(1, "ns"), 1e-9, start_time)


def iso_time(stamp: np.datetime64) -> str:
    return str(stamp.astype("datetime64[us]")).removesuffix(".000000")


def numeric_clock(ticks: np.ndarray, label: Label, title: str, first: bool) -> Clock:
    """Seconds are assumed only for fractions that step by less than 1, under a heading for time or none at all."""
    head = ticks[:4096][np.isfinite(ticks[:4096])]
    named = label.is_time or label.words == ["t"]
    seconds, start_time, notes = label.seconds, None, []
    if not len(head):
        return Clock(title, ticks, None)
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if named and seconds in (None, unit) and _UNIX_YEARS[0] < head[0] * unit < _UNIX_YEARS[1]:
            elapsed = abs(head[-1] - head[0])
            if seconds or unit < 1 or elapsed < 0.9 * (len(head) - 1):  # or else it may be a large count
                seconds, start_time = unit, datetime.fromtimestamp(head[0] * unit, UTC).isoformat()
    fractions = (head != np.round(head)).any() and abs(head[-1] - head[0]) < 0.9 * (len(head) - 1)
    if seconds is None and fractions and not label.unit and (named or (first and not label.name)):
        seconds = 1.0
        notes = [] if named else [f"Took {title}, which has no heading, for time in seconds."]
    return Clock(title, ticks, seconds, start_time, tuple(notes))


def text_clock(column: Any, title: str) -> Clock | None:
    """From an Arrow column of text. A date that is not ISO 8601 may be ambiguous, so only its time of day is read."""
    import pyarrow as pa
    import pyarrow.compute as pc

    head = [cell.strip() for cell in column.drop_null()[:1].to_pylist()]
    if not head or not (time := re.search(_TIME_OF_DAY, head[0])):
        return None
    column = pc.ascii_trim_whitespace(column)
    try:
        if iso := _ISO.fullmatch(head[0]):
            stamps = column.cast(pa.timestamp("ns", "UTC" if iso["zone"] else None)).cast(pa.int64())
            ticks = pc.subtract(stamps, stamps.drop_null()[0]).cast(pa.float64(), safe=False)
            return Clock(title, ticks.to_numpy(), 1e-9, head[0].replace(" ", "T"))
    except pa.ArrowInvalid as error:
        raise InputError(f"Column {title} holds something other than a timestamp ({str(error)[:100]!r}).") from error
    parts = pc.extract_regex(column, _TIME_OF_DAY)
    ticks = np.zeros(len(column))
    for key, seconds in (("h", 3600), ("m", 60), ("s", 1)):
        digits = pc.utf8_lpad(pc.replace_substring(pc.struct_field(parts, key), ",", "."), 1, "0")
        ticks += seconds * digits.cast(pa.float64()).to_numpy()
    known = np.isfinite(ticks)
    ticks[known] = np.unwrap(ticks[known], period=43200 if time["h"] else 3600)  # over midnight, and 12-hour clocks
    return Clock(title, ticks, 1.0)

"""Columns that count time or samples. A clock gives a rate only when the file shows its unit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.tables.dates import DATE, TIME_OF_DAY, day_readings, later_time, zone_of
from modalfw.tables.labels import Label

_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(?P<zone>Z|[+-]\d\d(:?\d\d)?)?")
_CALENDAR = {word: word for word in ("year", "month", "day", "hour", "minute", "second")}
_CALENDAR |= {"hr": "hour", "hh": "hour", "hours": "hour", "min": "minute", "minutes": "minute"}
_CALENDAR |= {"sec": "second", "ss": "second", "seconds": "second"}
_HEAD = 4096  # rows that tell a clock's kind
_DAY = 86400.0
_UNIX_YEARS = 1e9, 4e9  # 2001 to 2096, in seconds
_DAY_NUMBERS_OF_1970 = 25569, 719529  # in spreadsheets, and in MATLAB
_DAYS_TO_2050 = 29220
_LONGEST_STEP_IN_DAYS = 2.4e-5  # chosen: 0.5 Hz, which would be over 40 kHz in seconds


@dataclass(frozen=True, eq=False)
class Clock:
    title: str  # the column, for messages
    ticks: np.ndarray  # one a row; NaN for an empty cell
    seconds: float | None  # of one tick
    starts: tuple[str, ...] = ()  # the readings of the first tick in ISO 8601; see `dates`
    notes: tuple[str, ...] = ()
    assumed: bool = False  # the file does not state the unit
    zone: str | None = None  # not None for a time of day, whose ticks are seconds since midnight

    @property
    def known(self) -> np.ndarray:
        return self.ticks if np.isfinite(self.ticks).all() else self.ticks[np.isfinite(self.ticks)]

    @property
    def rises_throughout(self) -> bool:
        """By whole or mostly equal steps; a quantity that drifts upwards must not be taken to time the rows."""
        steps = np.diff(self.known)
        if len(steps) <= len(self.ticks) // 4 or not (steps > 0).all():
            return False
        return bool((steps == steps.round()).all() or np.isclose(steps, np.median(steps), 1e-3, 0).mean() > 0.7)

    def counts_whole(self, seconds: float) -> bool:
        return not (np.round(self.known * (self.seconds or 1), 6) % seconds).any()

    def starts_at(self, tick: float) -> list[str | None]:
        return [later_time(start, (tick - self.known[0]) * (self.seconds or 0)) for start in self.starts]


def counts_on(column: Any, restarts: float = 1 / 12) -> bool:
    """Whether the values run one way, as no vibration does. A counter may start over in this share of its steps."""
    for part in (column[:_HEAD], column):  # the cheap test first
        values = np.asarray(part, float)
        steps = np.diff(values[np.isfinite(values)])
        against, along = sorted([np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)])
        if against > along * restarts and np.count_nonzero(steps == 1) < 0.7 * len(steps):
            return False
    return bool(along >= max(7, len(steps) / 5000))


def best_clock(clocks: Sequence[Clock], starts: Sequence[str] = ()) -> tuple[Clock | None, list[Clock]]:
    """The table's clock, and those that are no part of it. `starts` is what the table's heading says.

    A date, a time of day and a fraction of a second make one clock. The finest with a known unit is best; without
    one, a counter still shows missing rows.
    """
    timed, parts = [clock for clock in clocks if clock.seconds and len(clock.known)], []
    dates = [clock for clock in timed if clock.starts and re.search(r"^.{10}(T[0:.]+)?([Z+-].*)?$", clock.starts[0])]
    dates = [clock for clock in dates if clock.counts_whole(_DAY)]
    whole = []
    for clock in timed:
        parts.append([clock])
        if clock.zone is not None and dates:
            parts[-1].append(dates[0])
            clock = _on_days(clock, dates[0])
        elif clock.zone is not None:
            clock = _on_days(clock, Clock("", np.zeros(1), _DAY, tuple(starts)))
        for fraction in timed:
            if fraction is not parts[-1][0] and _is_fraction(fraction) and clock.counts_whole(1):
                parts[-1].append(fraction)
                clock = _with_fraction(clock, fraction)
        whole.append(clock)
    if not whole:
        counters = [counter for counter in map(_unwrapped, clocks) if counter.rises_throughout]
        return (counters[0] if counters else None), list(clocks)
    best = int(np.argmax([len(np.unique(clock.ticks[:_HEAD])) for clock in whole])) if whole[1:] else 0
    chosen = _unwrapped(whole[best])
    if not chosen.starts and (dated := [clock for clock in whole if clock.starts and "T" in clock.starts[0]]):
        chosen = replace(chosen, ticks=chosen.ticks - chosen.known[0], starts=dated[0].starts)
    return chosen, [clock for clock in clocks if clock not in parts[best]]


def _on_days(time: Clock, date: Clock) -> Clock:
    days = (date.ticks - date.known[0]) * (date.seconds or 0)
    midnights = [f"{start[:10]}T00:00:00{time.zone}" for start in date.starts]
    starts = tuple(filter(None, (later_time(midnight, time.known[0] % _DAY) for midnight in midnights)))
    return replace(
        time, ticks=time.ticks % _DAY + days if np.nanmax(np.abs(days)) else time.ticks, starts=starts, zone=None
    )


def _is_fraction(clock: Clock) -> bool:
    seconds = clock.seconds or 1
    return seconds < 1 and not clock.starts and clock.known.min() >= 0 and clock.known.max() * seconds < 1


def _with_fraction(clock: Clock, fraction: Clock) -> Clock:
    seconds = fraction.ticks * (fraction.seconds or 0)
    starts = tuple(filter(None, (later_time(start, np.nan_to_num(seconds[0])) for start in clock.starts)))
    return replace(clock, ticks=clock.ticks * (clock.seconds or 0) + seconds, seconds=1.0, starts=starts)


def _unwrapped(clock: Clock) -> Clock:
    """A counter starts over at a power of two or ten, and the step across is then like the others."""
    known = clock.known
    steps = np.diff(known)
    back = steps < 0
    if not back.any() or back.mean() > 0.25 or (known % 1).any():
        return clock
    period = min(base ** np.ceil(np.log(np.ptp(known) + 0.5) / np.log(base)) for base in (2, 10))
    if (steps[back] + period > 1.25 * steps.max()).any():
        return clock
    ticks = clock.ticks.copy()
    ticks[np.isfinite(ticks)] += period * np.r_[0, back.cumsum()]
    return replace(clock, ticks=ticks)


def stamp_clock(stamps: np.ndarray, title: str, zone: str = "") -> Clock:
    """From NumPy's dates or durations. `zone` is the dates' offset, such as `+00:00`."""
    known = stamps[~np.isnat(stamps)][:1]
    if not len(known):
        return Clock(title, np.full(len(stamps), np.nan), None)
    if stamps.dtype.kind == "m":
        return Clock(title, stamps / np.timedelta64(1, "ns"), 1e-9)
    return Clock(title, (stamps - known) / np.timedelta64(1, "ns"), 1e-9, (iso_time(known[0]) + zone,))


def iso_time(stamp: np.datetime64) -> str:
    return str(stamp.astype("datetime64[us]")).removesuffix(".000000")


def numeric_clock(ticks: np.ndarray, label: Label, title: str, first: bool) -> Clock:
    """Without a unit, a column for time may be Unix time, day numbers, or seconds if its fractions step by under 1."""
    head = ticks[:_HEAD][np.isfinite(ticks[:_HEAD])]
    named, seconds = label.is_time or label.words in (["t"], ["date"]), label.seconds
    if len(head) < 2:
        return Clock(title, ticks, None)
    step = abs(head[-1] - head[0]) / (len(head) - 1)
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        unix = (named or seconds == 1) and seconds in (None, unit) and _UNIX_YEARS[0] < head[0] * unit < _UNIX_YEARS[1]
        if unix and (seconds or unit < 1 or step < 0.9):  # or else it may be a large count
            start = datetime.fromtimestamp(head[0] * unit, UTC).isoformat()
            return Clock(title, ticks, unit, (start,), assumed=not seconds)
    if label.words == ["date"] and not (head % 1).any() and (days := _in_days(ticks, head[0], title)).starts:
        return days
    unitless = not seconds and not label.unit and (named or (first and not label.name))
    if not (unitless and (head != np.round(head)).any() and step < 0.9):
        return _in_days(ticks, head[0], title) if seconds == _DAY else Clock(title, ticks, seconds)
    # A fast logger's seconds start near zero, and none takes a million samples a second.
    if 0 < step < _LONGEST_STEP_IN_DAYS and (step < 9e-7 or head[0] > 1000):
        return replace(_in_days(ticks, head[0], title), notes=(f"Took {title} for time in days.",), assumed=True)
    notes = () if named else (f"Took {title}, which has no heading, for time in seconds.",)
    return Clock(title, ticks, 1.0, notes=notes, assumed=True)


def _in_days(days: np.ndarray, first: float, title: str) -> Clock:
    since = [first - number for number in _DAY_NUMBERS_OF_1970 if 0 < first - number < _DAYS_TO_2050]
    starts = [datetime(1970, 1, 1) + timedelta(milliseconds=round(1e3 * _DAY * one)) for one in since]
    return Clock(title, (days - np.floor(first)) * _DAY, 1.0, tuple(start.isoformat() for start in starts))


def calendar_clocks(columns: Sequence[Any], labels: Sequence[Label]) -> dict[int, Clock]:
    """From columns for the hour, minute and second, and perhaps the year, month and day. Each goes by its position."""
    places = {_CALENDAR.get(label.name.casefold()): index for index, label in enumerate(labels)}
    if not places.keys() >= {"hour", "minute", "second"}:
        return {}
    import pandas as pd

    parts = {key: pd.to_numeric(np.asarray(columns[index]), errors="coerce") for key, index in places.items() if key}
    time = _time_of_day(3600.0 * parts["hour"] + 60.0 * parts["minute"] + parts["second"], "the time of day", _DAY)
    if parts.keys() >= {"year", "month", "day"}:
        days = {"year": parts["year"] % 100 + 2000, "month": parts["month"], "day": parts["day"]}
        date = stamp_clock(pd.to_datetime(days, errors="coerce").to_numpy(), "the date")
        time = _on_days(time, date) if date.starts and len(time.known) else time
    return {places[key]: time for key in parts}


def _time_of_day(seconds: np.ndarray, title: str, period: float, zone: str = "") -> Clock:
    known = np.isfinite(seconds)
    seconds[known] = np.unwrap(seconds[known], period=period)
    return Clock(title, seconds, 1.0, zone=zone) if period > 3600 else Clock(title, seconds, 1.0, assumed=True)


def text_clock(column: Any, title: str) -> Clock | None:
    """From an Arrow column of dates, of times of day, or of both."""
    import pyarrow as pa
    import pyarrow.compute as pc

    head = "".join(column.drop_null()[:1].to_pylist()).strip()
    if not (time := re.search(TIME_OF_DAY, head)):
        return _date_clock(column, title) if re.fullmatch(DATE, head) else None
    column = pc.ascii_trim_whitespace(column)
    try:
        if iso := _ISO.fullmatch(head):
            stamps = column.cast(pa.timestamp("ns", "UTC" if iso["zone"] else None)).cast(pa.int64())
            ticks = pc.subtract(stamps, stamps.drop_null()[0]).cast(pa.float64(), safe=False)
            return Clock(title, ticks.to_numpy(), 1e-9, (head.replace(" ", "T"),))
    except pa.ArrowInvalid as error:
        raise InputError(f"Column {title} holds something other than a timestamp ({str(error)[:100]!r}).") from error
    date = _date_clock(column, title) if re.search(DATE, head[: time.start()]) else None
    parts = pc.extract_regex(column, TIME_OF_DAY)
    hours, minutes, seconds = (_numbers(pc.struct_field(parts, key)) for key in "hms")
    if date and not time["h"]:
        hours, minutes, seconds = minutes, seconds, hours
    if time["half"]:
        afternoon = pc.starts_with(pc.struct_field(parts, "half"), "p", ignore_case=True)
        hours = hours % 12 + 12 * afternoon.cast(pa.float64()).to_numpy()
    twelve_hours = not time["half"] and np.nanmax(hours) <= 12
    period = _DAY / (1 + twelve_hours) if date or time["h"] else 3600
    clock = _time_of_day(3600 * hours + 60 * minutes + seconds, title, period, zone_of(head))
    return _on_days(clock, date) if date else clock


def _numbers(digits: Any) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.compute as pc

    pointed = pc.replace_substring(pc.replace_substring(digits, ",", "."), ":", ".")
    return pc.utf8_lpad(pointed, 1, "0").cast(pa.float64()).to_numpy()


def _date_clock(column: Any, title: str) -> Clock | None:
    import pyarrow.compute as pc

    def dates(cells: Any) -> Any:
        return pc.struct_field(pc.extract_regex(cells, DATE), "date")

    filled = column.drop_null()
    one_day = len(dates(filled.take([0, len(filled) - 1])).unique()) == 1
    found = dates(filled[:1] if one_day else column)
    distinct = found.drop_null().unique()
    if not len(distinct) or not (readings := day_readings(distinct.to_pylist())):
        return None
    days = np.append((readings[0] - readings[0][0]).astype(float), np.nan)
    ticks = np.zeros(len(column)) if one_day else days[pc.index_in(found, distinct).fill_null(-1).to_numpy()]
    return Clock(title, ticks, _DAY, tuple(str(reading[0]) for reading in readings))

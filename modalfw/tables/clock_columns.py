"""Columns of stamps, numbers or text as clocks. A column has a unit only if the file shows it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.tables.clocks import DAY, HEAD, Clock, on_days
from modalfw.tables.dates import DATE, TIME_OF_DAY, day_readings, zone_of
from modalfw.tables.labels import Label

_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(?P<zone>Z|[+-]\d\d(:?\d\d)?)?")
_CALENDAR = {word: word for word in ("year", "month", "day", "hour", "minute", "second")}
_CALENDAR |= {"hr": "hour", "hh": "hour", "hours": "hour", "min": "minute", "minutes": "minute"}
_CALENDAR |= {"sec": "second", "ss": "second", "seconds": "second"}
_UNIX_YEARS = 1e9, 4e9  # 2001 to 2096, in seconds
_DAY_NUMBERS_OF_1970 = 25569, 719529  # in spreadsheets, and in MATLAB
_DAYS_TO_2050 = 29220
_LONGEST_STEP_IN_DAYS = 2.4e-5  # chosen: 0.5 Hz, which would be over 40 kHz in seconds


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
    head = ticks[:HEAD][np.isfinite(ticks[:HEAD])]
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
        return _in_days(ticks, head[0], title) if seconds == DAY else Clock(title, ticks, seconds)
    # A fast logger's seconds start near zero, and none takes a million samples a second.
    if 0 < step < _LONGEST_STEP_IN_DAYS and (step < 9e-7 or head[0] > 1000):
        return replace(_in_days(ticks, head[0], title), notes=(f"Took {title} for time in days.",), assumed=True)
    notes = () if named else (f"Took {title}, which has no heading, for time in seconds.",)
    return Clock(title, ticks, 1.0, notes=notes, assumed=True)


def _in_days(days: np.ndarray, first: float, title: str) -> Clock:
    since = [first - number for number in _DAY_NUMBERS_OF_1970 if 0 < first - number < _DAYS_TO_2050]
    starts = [datetime(1970, 1, 1) + timedelta(milliseconds=round(1e3 * DAY * one)) for one in since]
    return Clock(title, (days - np.floor(first)) * DAY, 1.0, tuple(start.isoformat() for start in starts))


def calendar_clocks(columns: Sequence[Any], labels: Sequence[Label]) -> dict[int, Clock]:
    """From columns for the hour, minute and second, and perhaps the year, month and day. Each goes by its position."""
    places = {_CALENDAR.get(label.name.casefold()): index for index, label in enumerate(labels)}
    if not places.keys() >= {"hour", "minute", "second"}:
        return {}
    import pandas as pd

    parts = {key: pd.to_numeric(np.asarray(columns[index]), errors="coerce") for key, index in places.items() if key}
    time = _time_of_day(3600.0 * parts["hour"] + 60.0 * parts["minute"] + parts["second"], "the time of day", DAY)
    if parts.keys() >= {"year", "month", "day"}:
        days = {"year": parts["year"] % 100 + 2000, "month": parts["month"], "day": parts["day"]}
        date = stamp_clock(pd.to_datetime(days, errors="coerce").to_numpy(), "the date")
        time = on_days(time, date) if date.starts and len(time.known) else time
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
    period = DAY / (1 + twelve_hours) if date or time["h"] else 3600
    clock = _time_of_day(3600 * hours + 60 * minutes + seconds, title, period, zone_of(head))
    return on_days(clock, date) if date else clock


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
    return Clock(title, ticks, DAY, tuple(str(reading[0]) for reading in readings))

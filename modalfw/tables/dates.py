"""Dates and times as people and loggers write them.

Day and month cannot always be told apart, so a date has one reading or two: day first, then month first.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Both also go to Arrow, whose patterns cannot look ahead or behind.
DATE = (
    r"(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[/.]\d\d?[/.]\d\d\b|\b20\d{6}\b"
    rf"|(?:\d{{4}}|\d\d?)[- /]?{_MONTH}[- /,]*\d\d(?:\d\d)?\b|{_MONTH} \d\d?,? \d{{4}})"
)
TIME_OF_DAY = r"(?:(?P<h>\d\d?):)?(?P<m>\d\d?):(?P<s>\d\d(?:[.,:]\d+)?) ?(?P<half>[AaPp][Mm])?"
_ZONE = re.compile(r":\d\d(?:[.,]\d+)? ?(?:(Z|UTC|GMT)|(?:UTC|GMT)?([+-]\d\d):?(\d\d))$")
_CLOCK_TIME = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?", re.IGNORECASE)


def day_readings(dates: Sequence[str]) -> list[np.ndarray]:
    """The days of one recording, in each order that may hold. Where they pass midnight, the closer days are right."""
    from dateutil import parser

    readings: dict[bytes, np.ndarray] = {}
    for day_first in (True, False):
        with suppress(ValueError, OverflowError):
            # A year that leads is followed by the month, and nobody puts the month first between points.
            orders = [not date[:4].isdigit() and (day_first or "." in date) for date in dates]
            days = np.array(
                [parser.parse(date, dayfirst=one) for date, one in zip(dates, orders, strict=True)], "M8[D]"
            )
            readings[days.tobytes()] = days
    return [days for days in readings.values() if np.ptp(days) == min(map(np.ptp, readings.values()))]


def zone_of(stamp: str) -> str:
    """Such as `+02:00`, or nothing."""
    match = _ZONE.search(stamp)
    return "" if not match else "+00:00" if match[1] else f"{match[2]}:{match[3]}"


def start_times(text: str) -> tuple[str, ...]:
    """The readings in ISO 8601 of the first date in a text, with the time that follows it."""
    if not (date := re.search(DATE, text)):
        return ()
    from dateutil import parser

    days = day_readings([date["date"]])
    if time := _CLOCK_TIME.search(text, date.end()):
        with suppress(ValueError, OverflowError):
            return tuple(f"{day[0]}T{parser.parse(time[0]).time()}{zone_of(text)}" for day in days)
    return tuple(str(day[0]) for day in days)


def start_arguments(readings: Sequence[str | None]) -> dict[str, Any]:
    """The arguments of `Record` for a start with no, one or two readings."""
    if len(readings) == 2:
        return {"start_time": None, "possible_start_times": tuple(filter(None, readings))}
    return {"start_time": readings[0] if readings else None}


def later_time(start_time: str | None, seconds: float) -> str | None:
    """None for anything but ISO 8601: free text cannot be moved."""
    if not start_time or not seconds:
        return start_time
    try:
        return (datetime.fromisoformat(start_time) + timedelta(seconds=seconds)).isoformat()
    except (ValueError, OverflowError):
        return None

"""What counts time or samples in a table, and making one clock of several."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modalfw.tables.dates import later_time

HEAD = 4096  # chosen: rows that tell a clock's kind
DAY = 86400.0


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
    for part in (column[:HEAD], column):  # the cheap test first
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
    dates = [clock for clock in dates if clock.counts_whole(DAY)]
    whole = []
    for clock in timed:
        parts.append([clock])
        if clock.zone is not None and dates:
            parts[-1].append(dates[0])
            clock = on_days(clock, dates[0])
        elif clock.zone is not None:
            clock = on_days(clock, Clock("", np.zeros(1), DAY, tuple(starts)))
        for fraction in timed:
            if fraction is not parts[-1][0] and _is_fraction(fraction) and clock.counts_whole(1):
                parts[-1].append(fraction)
                clock = _with_fraction(clock, fraction)
        whole.append(clock)
    if not whole:
        counters = [counter for counter in map(_unwrapped, clocks) if counter.rises_throughout]
        return (counters[0] if counters else None), list(clocks)
    best = int(np.argmax([len(np.unique(clock.ticks[:HEAD])) for clock in whole])) if whole[1:] else 0
    chosen = _unwrapped(whole[best])
    if not chosen.starts and (dated := [clock for clock in whole if clock.starts and "T" in clock.starts[0]]):
        chosen = replace(chosen, ticks=chosen.ticks - chosen.known[0], starts=dated[0].starts)
    return chosen, [clock for clock in clocks if clock not in parts[best]]


def on_days(time: Clock, date: Clock) -> Clock:
    days = (date.ticks - date.known[0]) * (date.seconds or 0)
    midnights = [f"{start[:10]}T00:00:00{time.zone}" for start in date.starts]
    starts = tuple(filter(None, (later_time(midnight, time.known[0] % DAY) for midnight in midnights)))
    return replace(
        time, ticks=time.ticks % DAY + days if np.nanmax(np.abs(days)) else time.ticks, starts=starts, zone=None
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

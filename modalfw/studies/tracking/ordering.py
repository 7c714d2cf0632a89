"""Putting a series in order of time, also where day and month of a date such as 01/02/2025 may be swapped."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modalfw.base.errors import InputError
from modalfw.studies.tracking.observation import Observation, moment_of

_DAY_S, _MONTHS = 86400, 12
_NEAR_DAYS = 31  # chosen: within a month, a regular series has a day above the 12th
_NEAR_DAYS_ALONE = 8  # chosen: one date alone is too often within a month by chance; a weekly series still passes
_READINGS = (0, 1)  # day first, month first


def in_time_order(observations: Sequence[Observation]) -> tuple[Observation, ...]:
    """As given, unless every record has a time and both readings of the dates agree on their order."""
    orders = [_order(observations, reading) for reading in _READINGS]
    return (
        tuple(observations[index] for index in orders[0]) if orders[0] and orders[0] == orders[1] else (*observations,)
    )


def with_dates_settled(observations: Sequence[Observation], reading: int | None = None) -> list[Observation]:
    """With a start time for the unclear dates, if the series shows how they are meant. Refuses to guess an order.

    `reading` is that of earlier records.
    """
    unclear = [one for one in observations if is_unclear(one)]
    if not unclear or not _order(observations, 0):
        return list(observations)
    if reading is not None or (reading := _reading(observations)) is not None:
        return [
            replace(one, start_time=one.possible_start_times[reading]) if is_unclear(one) else one
            for one in observations
        ]
    if _order(observations, 0) != _order(observations, 1):
        one, suffix = unclear[0], unclear[0].origin.get("reader")
        remedy = f"--option {suffix}.day_first=true" if suffix else "the reader's option day_first as true"
        raise InputError(
            f"Day and month cannot be told apart ({one.name} is of {one.possible_start_times[0][:10]} or "
            f"{one.possible_start_times[1][:10]}), and the order of the records depends on it. "
            f"If the day comes first, give {remedy}, or else false."
        )
    return list(observations)


def _reading(observations: Sequence[Observation]) -> int | None:
    """That of the dates settled earlier. Else the only one that keeps near the clear dates, or in the given order."""
    for one in observations:
        if (settled := settled_reading(one)) is not None:
            return settled
    unclear, moments = list(filter(is_unclear, observations)), [one.moment for one in observations]
    clear = np.sort([moment.timestamp() for moment in moments if moment and moment.day != moment.month])
    is_alone = len({one.possible_start_times[0][:10] for one in unclear}) == 1
    reach = _DAY_S * (_NEAR_DAYS_ALONE if is_alone else _NEAR_DAYS)

    def is_near(reading: int) -> bool:
        times = np.array(_times(unclear, reading))
        return bool((clear.searchsorted(times + reach) > clear.searchsorted(times - reach)).all())

    fitting = list(filter(is_near, _READINGS))
    if len(fitting) != 1:
        # Files named by such dates come with all late days last, and their order then shows nothing.
        early = moments[: observations.index(unclear[-1])]
        is_telling = any(moment and moment.day > _MONTHS for moment in early)
        fitting = [one for one in _READINGS if is_telling and _order(observations, one) == [*range(len(moments))]]
    return fitting[0] if len(fitting) == 1 else None


def settled_reading(one: Observation) -> int | None:
    """0 if its unclear date was taken day first, and 1 if month first."""
    return one.possible_start_times.index(one.start_time) if one.start_time in one.possible_start_times else None


def is_unclear(one: Observation) -> bool:
    return one.start_time is None and len(one.possible_start_times) == len(_READINGS)


def _times(observations: Sequence[Observation], reading: int) -> list[float]:
    """Empty unless all have one."""
    moments = [moment_of(one.possible_start_times[reading]) if is_unclear(one) else one.moment for one in observations]
    return [moment.timestamp() for moment in moments if moment] if all(moments) else []


def _order(observations: Sequence[Observation], reading: int) -> list[int]:
    return np.argsort(_times(observations, reading), kind="stable").tolist()

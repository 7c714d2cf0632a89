"""A run's records while it is being changed: in their order, and found quickly by their origins."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from modalfw.studies.tracking.observation import Observation, moment_of
from modalfw.tables.dates import start_times

_KEYS = ("file", "sha256", "content", "fingerprint", "slot")


class Ledger:
    def __init__(self, observations: Iterable[Observation] = ()) -> None:
        self._places: dict[Observation, tuple[int, int]] = {}
        self._index: defaultdict[tuple[str, Any], dict[Observation, None]] = defaultdict(dict)
        self._numbers = count(1)
        for one in observations:
            self.put(one)

    def __contains__(self, one: Observation) -> bool:
        return one in self._places

    def in_order(self) -> list[Observation]:
        return sorted(self._places, key=self._places.__getitem__)

    def first(self) -> Observation | None:
        """Any of the earliest that were put."""
        return next(iter(self._places), None)

    def having(self, key: str, value: Any) -> list[Observation]:
        return [] if value is None else sorted(self._index.get((key, value), ()), key=self._places.__getitem__)

    def twins(self, identity: Mapping[str, Any]) -> list[Observation]:
        """Those that are the same measurement, under whatever name."""
        return [one for key in ("content", "fingerprint") for one in self.having(key, identity.get(key))]

    def put(self, new: Observation, instead: Observation | None = None, after: Observation | None = None) -> None:
        """Last, unless it goes `instead` of another or `after` one."""
        number = next(self._numbers)
        place = self._places[instead] if instead else (self._places[after][0] if after else number, number)
        if instead:
            self.remove(instead)
        self._places[new] = place
        for entry in _entries(new):
            self._index[entry][new] = None

    def remove(self, one: Observation) -> None:
        del self._places[one]
        for entry in _entries(one):
            del self._index[entry][one]


def slot_of(file: str | None, name: str, start_time: str | None, possible: Iterable[str] = ()) -> tuple:
    """A changed record replaces the one with its file, name and start."""
    start = next(iter(possible), start_time)
    if start and not moment_of(start):  # free text, which the first release stored as it found it
        start = next(iter(start_times(start)), start)
    return file, name, moment_of(start) or start


def _entries(one: Observation) -> list[tuple[str, Any]]:
    slot = slot_of(one.origin.get("file"), one.name, one.start_time, one.possible_start_times)
    return [(key, slot if key == "slot" else one.origin.get(key)) for key in _KEYS]

"""A run's records while it is being changed: in their order, and found quickly by their origins."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from modalfw.studies.tracking.observation import Observation
from modalfw.studies.tracking.storage.settled import Settled, digests

_KEYS = ("file", "sha256", "content", "fingerprint", "slot")


class Ledger:
    """The `settled` records come first. They are read only when asked for, or once one of them changes."""

    def __init__(self, observations: Iterable[Observation] = (), settled: Settled | None = None) -> None:
        self.settled = settled
        self._places: dict[Observation, tuple[int, int]] = {}
        self._fetched: set[Observation] = set()
        self._index: defaultdict[tuple[str, Any], dict[Observation, None]] = defaultdict(dict)
        self._numbers = count(1)
        for one in observations:
            self.put(one)

    def __contains__(self, one: Observation) -> bool:
        return one in self._places or one in self._fetched

    def __len__(self) -> int:
        return len(self._places) + len(self.settled or ())

    def latest(self) -> list[Observation]:
        """In order, after the settled ones."""
        return sorted(self._places, key=self._places.__getitem__)

    def measured(self) -> Observation | None:
        """An early one that has sensors, or else a late one."""
        early = [self.settled[0]] if self.settled else []
        some = (*early, next(iter(self._places), None), next(reversed(self._places), None))
        return next((one for one in some if one and one.sensors), None)

    def having(self, key: str, value: Any, but_settings: str | None = None) -> list[Observation]:
        """Those with the `settings_digest` of `but_settings` may be left out."""
        if value is None:
            return []
        found = []
        if self.settled:
            matches = self.settled.matches(key, value)
            if but_settings:
                matches &= ~self.settled.matches("settings_digest", but_settings)
            found = [self.settled[position] for position in np.flatnonzero(matches).tolist()]
            self._fetched.update(found)
        return found + sorted(self._index.get((key, value), ()), key=self._places.__getitem__)

    def lacks(self, contents: Sequence[str]) -> list[bool]:
        """For many at once, whether no record has that `content`."""
        early = np.isin(digests(contents), self.settled.column("content")) if self.settled else [False] * len(contents)
        return [not (held or self._index.get(("content", one))) for held, one in zip(early, contents, strict=True)]

    def twins(self, identity: Mapping[str, Any]) -> list[Observation]:
        """Those that are the same measurement, under whatever name."""
        return [one for key in ("content", "fingerprint") for one in self.having(key, identity.get(key))]

    def put(self, new: Observation, instead: Observation | None = None, after: Observation | None = None) -> None:
        """Last, unless it goes `instead` of another or `after` one."""
        if instead in self._fetched or after in self._fetched:
            self.unsettle()
        number = next(self._numbers)
        place = self._places[instead] if instead else (self._places[after][0] if after else number, number)
        if instead:
            self.remove(instead)
        self._enter(new, place)

    def remove(self, one: Observation) -> None:
        if one in self._fetched:
            self.unsettle()
        del self._places[one]
        for key in _KEYS:
            del self._index[key, one.key(key)][one]

    def unsettle(self) -> None:
        if settled := self.settled:
            self.settled, self._fetched = None, set()
            for place, one in enumerate(settled.between(0, len(settled)), -len(settled)):
                self._enter(one, (place, 0))

    def _enter(self, one: Observation, place: tuple[int, int]) -> None:
        self._places[one] = place
        for key in _KEYS:
            self._index[key, one.key(key)][one] = None

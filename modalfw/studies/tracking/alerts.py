"""Alerts: episodes, each with its start, its worst change and its state."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from math import ceil, expm1, log, sqrt
from statistics import median
from typing import Any, Literal, NamedTuple

import numpy as np

Kind = Literal["frequency", "damping", "shape", "missing", "sensor", "blind", "structure"]
# All chosen.
_QUIET = 10  # records that show the mode as normal, and end its alert
_FIRM = 8  # records in alert, from which lower limits keep it open
_MEDIANS = (1, 3, 9, 27)  # the numbers of records over which the worst change is sought
_MOST_ABSENCE = 100  # records that a limit may grow to


@dataclass(frozen=True)
class Alert:
    """The first three fields are of the record that raised it. Indices count the series' records from 0."""

    record: str
    index: int
    start_time: str | None
    mode: int | None
    kind: Kind
    baseline_hz: float | None
    expected_hz: float | None  # in the worst record
    frequency_hz: float | None
    change_percent: float | None  # the worst: of the frequency, the damping or a sensor's gain; of a shape, MAC - 1
    score: float | None  # that change, in standard deviations of one healthy record
    records: int  # in alert
    message: str
    state: Literal["open", "ended"]
    onset_record: str  # the first that it rests on
    onset_index: int
    onset_time: str | None
    last_record: str
    last_index: int
    last_time: str | None
    worst_record: str
    worst_index: int
    sensor: str | None
    place: tuple[float, ...] | None  # [x, y, z] in metres, where the structure most likely changed
    id: str  # the same for as long as it lasts


class Stamp(NamedTuple):
    position: int
    name: str
    time: str | None


@dataclass(eq=False)
class Episode:
    """An alert while it grows."""

    kind: Kind
    subject: int | str | None  # a mode from 0, or a sensor
    sign: int
    first: Stamp
    last: Stamp
    worst: Stamp
    onset: Stamp
    records: int = 0
    quiet: int = 0
    is_open: bool = True
    change: float = 0.0  # in the logarithm, but a gain or 1 - MAC as it is
    score: float | None = None
    weight: float = -1e9  # of that change, less what chance may have added
    hz: tuple[float, float] | None = None  # expected and found
    detail: str = ""
    recent: list[float] = field(default_factory=list)
    state: list[np.ndarray] | None = None  # of the modes, until the `place` is found from it
    place: tuple[float, ...] | None = None

    @property
    def id(self) -> str:
        return digest_of(self.kind, self.subject, self.sign, self.first.time or self.first.name)

    @property
    def is_firm(self) -> bool:
        return self.records >= _FIRM

    def extend(self, stamp: Stamp) -> None:
        self.last, self.records, self.quiet = stamp, self.records + 1, 0

    def rest(self) -> None:
        self.quiet += 1
        self.is_open = self.quiet < _QUIET

    def weigh(self, changes: Sequence[float], std: float, least: int) -> bool:
        """Take the latest changes, and say whether it is now at its worst. A median needs the `least` records."""
        self.recent = [*self.recent, *changes][-_MEDIANS[-1] :]
        spans = {min(max(span, least), len(self.recent)) for span in _MEDIANS}
        medians = [(median(self.recent[-span:]), span) for span in sorted(spans)]
        weight, change = max((self.sign * change - 4 * std / sqrt(span), change) for change, span in medians)
        if is_worse := weight > self.weight:
            self.weight, self.change, self.score, self.worst = weight, change, change / std, self.last
        return is_worse

    def alert(self, baseline_hz: Mapping[int, float]) -> Alert:
        mode = self.subject if isinstance(self.subject, int) else None
        sensor = self.subject if isinstance(self.subject, str) else None
        percent, says = None, self.detail.replace("{records}", f"{self.records} record{'s' * (self.records > 1)}")
        if self.kind in ("frequency", "damping"):
            percent = 100 * expm1(self.change)
            size = f"{abs(percent):.2f}" if self.kind == "frequency" else f"{abs(percent):.0f}"
            says = f"{'fell' if percent < 0 else 'rose'}{' in damping' * (self.kind == 'damping')} by {size} %{says}"
        elif self.kind == "shape":
            percent, says = -100 * self.change, f"changed its shape, to a MAC of {1 - self.change:.3f}"
        elif self.kind == "sensor" and self.change:
            percent, says = 100 * (self.change - 1), f"reads {self.change:.3g} times what it did{says}: a sensor fault"
        subject = (
            f"Sensor {sensor} " if sensor else "" if mode is None else f"Mode {mode + 1} ({baseline_hz[mode]:.4g} Hz) "
        )
        expected, found = self.hz or (None, None)
        where = (
            f" The change is most likely near ({', '.join(f'{x + 0:.3g}' for x in self.place)}) m."
            if self.place
            else ""
        )
        return Alert(
            self.first.name,
            self.first.position,
            self.first.time,
            None if mode is None else mode + 1,
            self.kind,
            None if mode is None else baseline_hz[mode],
            expected,
            None if found is None or np.isnan(found) else found,
            percent,
            None if self.kind == "shape" else self.score,
            self.records,
            f"{subject}{says}.{where}",
            "open" if self.is_open else "ended",
            self.onset.name,
            self.onset.position,
            self.onset.time,
            self.last.name,
            self.last.position,
            self.last.time,
            self.worst.name,
            self.worst.position,
            sensor,
            self.place,
            self.id,
        )


@dataclass
class Episodes:
    every: list[Episode] = field(default_factory=list)
    stamps: list[Stamp] = field(default_factory=list)  # of the latest records
    open: list[Episode] = field(init=False)

    def __post_init__(self) -> None:
        self.open = [one for one in self.every if one.is_open]

    def enter(self, stamps: Sequence[Stamp]) -> None:
        """The records that are judged next."""
        self.stamps = [*self.stamps[-_MOST_ABSENCE:], *stamps]

    def find(self, kind: Kind, subject: int | str | None, sign: int = 0) -> Episode | None:
        return next((one for one in self.open if (one.kind, one.subject, one.sign) == (kind, subject, sign)), None)

    def flag(self, kind: Kind, subject: int | str | None, sign: int, stamp: Stamp, span: int = 1) -> Episode:
        """This record is in alert, on the evidence of the last `span`."""
        if not (episode := self.find(kind, subject, sign)):
            onset = self.stamps[max(stamp.position + 1 - span - self.stamps[0].position, 0)]
            episode = Episode(kind, subject, sign, stamp, stamp, stamp, onset)
            self.every.append(episode)
            self.open.append(episode)
        episode.extend(stamp)
        return episode

    def rest(self, kind: Kind, subject: int | str | None, position: int) -> None:
        """Count this record against the subject's open alerts that it has not extended."""
        for episode in list(self.open):
            if (episode.kind, episode.subject) == (kind, subject) and episode.last.position != position:
                episode.rest()
                if not episode.is_open:
                    self.open.remove(episode)

    def end(self, episode: Episode) -> None:
        episode.is_open = False
        self.open.remove(episode)

    def in_alert(self, kind: Kind, modes: Iterable[int]) -> np.ndarray:
        subjects = {one.subject for one in self.open if one.kind == kind}
        return np.array([mode in subjects for mode in modes], bool)


@dataclass
class Absence:
    """Raises an alert when something stays away for longer than it did while healthy."""

    kind: Kind
    subject: int | str | None
    says: str
    limit: int
    missed: int = 0

    @classmethod
    def of(cls, kind: Kind, subject: int | str | None, says: str, seen: np.ndarray, least: int) -> "Absence":
        """`seen` is of the baseline's records."""
        longest = int(np.diff(np.flatnonzero(np.r_[True, seen, True])).max()) - 1
        by_chance = ceil(log(1e-5) / log(1 - (seen.sum() + 1) / (len(seen) + 2))) if longest else 0
        return cls(kind, subject, says, max(least, 3 * longest, by_chance))

    def count(self, seen: bool, stamp: Stamp, episodes: Episodes) -> Episode | None:
        if not seen:
            self.missed += 1
            if self.missed >= self.limit:
                episode = episodes.flag(self.kind, self.subject, 0, stamp, self.missed)
                episode.records, episode.detail, episode.worst = self.missed, self.says, stamp
                return episode
        elif self.missed:
            if ended := episodes.find(self.kind, self.subject):
                episodes.end(ended)
            elif self.kind == "missing":  # a mode that came back in time may stay away so long again
                self.limit = max(self.limit, min(3 * self.missed, _MOST_ABSENCE))
            self.missed = 0
        return None


def digest_of(*facts: Any) -> str:
    return blake2b(json.dumps(facts).encode(), digest_size=8).hexdigest()

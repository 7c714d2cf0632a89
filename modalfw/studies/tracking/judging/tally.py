"""Counts over a whole series, for the warnings about it."""

from dataclasses import dataclass, field

from modalfw.studies.tracking.observation import Observation
from modalfw.studies.tracking.ordering import is_unclear, settled_reading

_LISTED = 50  # kinds of warning about records
_STALLED = 10  # chosen: repeated rows, from which they are no chance


@dataclass
class Tally:
    records: int = 0
    dated: int = 0
    unclear: int = 0  # dates that may be day first or month first
    worded: int = 0  # start times that are no dates
    settled: int = 0  # unclear dates that the series has settled
    reading: int | None = None  # of those
    last_time: float | None = None
    versions: list[str] = field(default_factory=list)
    given: dict[str, int] = field(default_factory=dict)  # the records with a usable value of each covariate
    repeated: dict[str, tuple[str, int]] = field(default_factory=dict)  # each warning's first record, and their number
    further: int = 0  # warnings that are not listed
    last_hz: list[float] = field(default_factory=list)
    stalled: int = 0  # rows of a table with the very frequencies of the one before

    def add(self, one: Observation, name: str) -> None:
        self.records += 1
        self.dated += bool(one.moment)
        self.unclear += is_unclear(one)
        self.worded += bool(one.start_time and not one.moment)
        self.last_time = one.moment.timestamp() if one.moment else None
        if (reading := settled_reading(one)) is not None:
            self.settled, self.reading = self.settled + 1, reading
        if one.version and one.version not in self.versions:
            self.versions.append(one.version)
        hz = one.figures[:, 0].tolist()
        self.stalled, self.last_hz = self.stalled + (one.is_row and len(hz) > 2 and hz == self.last_hz), hz
        for warning in one.warnings:
            first, count = self.repeated.get(warning, (name, 0))
            if count or len(self.repeated) < _LISTED:
                self.repeated[warning] = first, count + 1
            else:
                self.further += 1

    def warnings(self, used: list[str], asked: list[str]) -> list[str]:
        """`used` are the covariates that are taken out, and `asked` those that the user named."""
        found = []
        for name, count in self.given.items():
            if name in used and count < self.records:
                missing = self.records - count
                found.append(f"No usable {name} in {missing} of {self.records} records; they have wide limits.")
            elif name not in used and (count or name in asked):
                found.append(f"Most of the baseline's records have no {name}, or the same, so it was not taken out.")
        timed = self.dated + self.unclear
        if timed < self.records and (timed or self.worded):
            found.append("Not every record has a start time in ISO 8601, so the records are not ordered by time.")
        if self.settled:
            first = "month" if self.reading else "day"
            found.append(f"The unclear dates of {self.settled} records are taken {first} first, to fit the series.")
        if self.stalled >= _STALLED:
            found.append(f"{self.stalled} rows repeat the one before exactly, so the table's source may have stalled.")
        if len(self.versions) > 1:
            found.append(
                f"The records were identified by modalfw {' and '.join(sorted(self.versions))}, and a change of method "
                "can look like damage. Give the older ones again, to identify them anew."
            )
        return found

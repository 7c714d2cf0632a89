"""What was found in each record: a row for each sighting of a mode."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from modalfw.studies.tracking.alerts import Stamp

MEASURES = ("frequency_hz", "frequency_std_hz", "damping_ratio", "damping_std", "mac", "expected_hz", "expected_std_hz")
FLAGS = ("alert", "damping_alert", "shape_alert")
COLUMNS = ("record", "mode", *MEASURES, "own_change_percent", *FLAGS)  # `mode` is a track's key until it is listed
UNSETTLED = 64  # records whose rows may yet be listed, when a new mode has shown often enough
_SHOWN = 1024  # records at least, of a long series; and the latest quarter as many
_LISTED_SHARE = 0.2  # of the records from a track's first to its last


@dataclass(frozen=True, eq=False)
class Trend:
    """One mode through the series. Each array has an entry for each record, NaN where the mode was not found.

    A mode is `watched` if the baseline showed it often enough, or from when it became common. Only then has it expected
    values and alerts.
    """

    mode: int  # the baseline's modes come first, numbered from 1 in rising frequency
    watched: bool
    baseline_hz: float  # the median of its baseline; for a mode that is not watched, of all its records
    detectable_percent: float | None  # the least lasting fall of this mode alone that would now show within 24 records
    frequency_hz: np.ndarray
    frequency_std_hz: np.ndarray
    damping_ratio: np.ndarray
    damping_std: np.ndarray
    mac: np.ndarray  # with the baseline's shape; for a mode that the baseline lacks, with that in the records before
    expected_hz: np.ndarray  # of the healthy structure, at the record's covariates and in its season
    expected_std_hz: np.ndarray  # of one healthy record about that
    own_change_percent: np.ndarray  # the part of the change that the other modes do not share
    alert: np.ndarray  # of the frequency
    damping_alert: np.ndarray
    shape_alert: np.ndarray

    @property
    def change_percent(self) -> np.ndarray:
        return 100 * (self.frequency_hz / self.expected_hz - 1)


class Watched(NamedTuple):
    baseline_hz: float
    sightings: int
    detectable_percent: float


@dataclass
class History:
    chunks: list[np.ndarray] = field(default_factory=list)  # [sightings, COLUMNS]
    stamps: list[Stamp] = field(default_factory=list)
    temperatures: list[float] = field(default_factory=list)
    listed: list[list[int]] = field(default_factory=list)  # each mode's track, and the record from which it has rows

    def list_frequent(self, start: int, stop: int, least: float) -> None:
        """List the tracks that show often enough between these records."""
        chunks = (chunk for chunk in self.chunks[-UNSETTLED:] if len(chunk) and chunk[-1, 0] >= start)
        rows = np.vstack([np.zeros((0, 2)), *(chunk[chunk[:, 0] >= start, :2] for chunk in chunks)]).astype(int)
        keys, counts = np.unique(rows[:, 1], return_counts=True)
        for key in sorted(set(keys[counts >= least].tolist()) - {key for key, _ in self.listed}):
            records = rows[rows[:, 1] == key, 0]
            if len(records) >= _LISTED_SHARE * np.ptp(records):
                self.listed.append([key, start])

    def rows(self, start: int = 0) -> np.ndarray:
        """Those of the listed modes from this record on, by record and mode."""
        rows = np.vstack([np.zeros((0, len(COLUMNS))), *self.chunks])
        keys, firsts = np.array(self.listed, int).reshape(-1, 2).T
        rows = rows[np.isin(rows[:, 1], keys) & (rows[:, 0] >= start)]
        order = np.argsort(keys)
        modes = order[np.searchsorted(keys[order], rows[:, 1])]
        rows[:, 1] = modes + 1
        rows = rows[rows[:, 0] >= firsts[modes]]
        return rows[np.lexsort((rows[:, 1], rows[:, 0]))]

    def thinned(self) -> "History":
        """Enough to plot, however long the series. To thin early and again later gives the same as to thin once."""
        count = self.stamps[-1].position + 1
        stride = 1 << max((count // _SHOWN).bit_length() - 1, 0)

        def kept(positions: np.ndarray) -> np.ndarray:
            return (positions % stride == 0) | (positions >= count - _SHOWN // 4)

        places = np.flatnonzero(kept(np.array([stamp.position for stamp in self.stamps]))).tolist()
        rows = np.vstack([np.zeros((0, len(COLUMNS))), *self.chunks])
        stamps, temperatures = ([values[place] for place in places] for values in (self.stamps, self.temperatures))
        return History([rows[kept(rows[:, 0])]], stamps, temperatures, list(self.listed))  # type: ignore[arg-type]

    def trends(self, watched: Mapping[int, Watched]) -> Iterator[Trend]:
        """With an entry for each of the `stamps`."""
        rows, positions = self.rows(), np.array([stamp.position for stamp in self.stamps])
        for mode in range(len(self.listed)):
            own, columns = rows[rows[:, 1] == mode + 1], np.full((len(COLUMNS) - 2, len(positions)), np.nan)
            columns[:, np.searchsorted(positions, own[:, 0])] = own[:, 2:].T
            named = {name: one == 1 if name in FLAGS else one for name, one in zip(COLUMNS[2:], columns, strict=True)}
            if known := watched.get(mode):
                yield Trend(mode + 1, True, known.baseline_hz, known.detectable_percent, **named)
            elif len(own):
                yield Trend(mode + 1, False, float(np.median(own[:, 2])), None, **named)

"""Some records in a row, as arrays over the watched modes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modalfw.studies.tracking.alerts import Stamp
from modalfw.studies.tracking.following.starting import Sightings
from modalfw.studies.tracking.judging.history import COLUMNS, FLAGS, MEASURES
from modalfw.studies.tracking.observation import Observation

_MAC = COLUMNS.index("mac")


class Block(NamedTuple):
    """Arrays hold NaN for what a record lacks."""

    observations: Sequence[Observation]
    stamps: Sequence[Stamp]
    foreign: list[bool]  # whether a record is of another structure
    rows: np.ndarray  # [sightings, COLUMNS], of every track
    places: tuple[np.ndarray, np.ndarray, np.ndarray]  # of the watched sightings: their rows, records and modes
    doubted: np.ndarray  # [sightings] whether a shape is too unlike its track's to be that mode's for sure
    shapes: np.ndarray  # [records, M, S]
    shape_stds: np.ndarray

    @classmethod
    def of(
        cls,
        observations: Sequence[Observation],
        stamps: Sequence[Stamp],
        sightings: Sequence[Sightings],
        keys: Sequence[int],
        sensors: Sequence[str],
    ) -> "Block":
        """`keys` are those of the watched tracks, and `sensors` those of the baseline."""
        modes, columns = {key: mode for mode, key in enumerate(keys)}, {name: at for at, name in enumerate(sensors)}
        shapes, stds = np.full((2, len(stamps), len(keys), len(sensors)), np.nan)
        amiss, places = [], []
        listed: list[tuple[float, ...]] = []
        for record, (one, stamp, found) in enumerate(zip(observations, stamps, sightings, strict=True)):
            figures = one.figures[:, :4].tolist()
            own = [at for at, name in enumerate(one.sensors) if name in columns]
            shared = [columns[one.sensors[at]] for at in own]
            for track, row, mismatch, is_amiss in found or ():
                if (mode := modes.get(track.key)) is not None:
                    places.append((len(listed), record, mode))
                    if own:
                        shapes[record, mode, shared] = one.shapes[row, own]
                        stds[record, mode, shared] = one.shape_stds[row, own]
                listed.append((stamp.position, track.key, *figures[row], 1 - mismatch))
                amiss.append(is_amiss)
        rows = np.full((len(listed), len(COLUMNS)), np.nan)
        rows[:, : _MAC + 1], rows[:, -len(FLAGS) :] = np.reshape(listed, (-1, _MAC + 1)), 0
        at, records, watched = np.array(places, int).reshape(-1, 3).T
        foreign = [found is None for found in sightings]
        return cls(observations, stamps, foreign, rows, (at, records, watched), np.array(amiss, bool), shapes, stds)

    def of_track(self, key: int) -> "Block":
        """The same records and rows, with this track as the only mode, and without shapes."""
        at, nothing = np.flatnonzero(self.rows[:, 1] == key), np.zeros((len(self.stamps), 1, 0))
        places = at, self.rows[at, 0].astype(int) - self.stamps[0].position, np.zeros(len(at), int)
        return self._replace(places=places, shapes=nothing, shape_stds=nothing)

    def column(self, name: str) -> np.ndarray:
        """[records, M]"""
        return self._spread(self.rows[:, COLUMNS.index(name)], np.nan)

    @property
    def amiss(self) -> np.ndarray:
        """[records, M]"""
        return self._spread(self.doubted, False)

    def logarithms(self, quantity: str) -> tuple[np.ndarray, np.ndarray]:
        """[records, M] twice: those of the `frequency` or `damping`, and their stated variances or 0."""
        values, stds = map(self.column, MEASURES[:2] if quantity == "frequency" else MEASURES[2:4])
        values = np.where(values > 0, values, np.nan)
        return np.log(values), np.nan_to_num((stds / values) ** 2, posinf=1.0)

    def fill(self, column: str, values: np.ndarray) -> None:
        """Put values [records, M] into the rows."""
        self.rows[self.places[0], COLUMNS.index(column)] = values[self.places[1:]]

    def fill_expected(self, expected: np.ndarray, std: np.ndarray, own: np.ndarray) -> None:
        """Each is [records, M], in log frequency."""
        self.fill("expected_hz", np.exp(expected))
        self.fill("expected_std_hz", np.exp(expected) * std)
        self.fill("own_change_percent", 100 * np.expm1(own))

    def _spread(self, values: np.ndarray, missing: float) -> np.ndarray:
        table = np.full(self.shapes.shape[:2], missing)
        table[self.places[1:]] = values[self.places[0]]
        return table

"""Following each mode from one record to the next."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from modalfw.data.pairing import ModeTable, ShapeComparison, best_pairs, common_shift, frequency_evidence

_FIRST_SCATTER = 0.005  # of frequency from record to record, until a track has shown its own
_LEAST_SCATTER = 0.002
_WANDER = 0.001  # of the frequency itself, in one record
_SLOPE_STD = 0.001  # of frequency, for one degree
_FIRST_MISMATCH = 0.003
_LEAST_MISMATCH = 0.001
_MOST_MISMATCH = 0.6
_FURTHEST = 0.3  # in log frequency
_STRENGTH_DB = 6.0  # the usual change of a mode's height over its background
_MEMORY = 20  # records that a track's averages span
_PATIENCE = 15  # records that a track is awaited, for each time that it was seen


class Sighting(NamedTuple):
    record: int
    mode: int
    mismatch: float  # 1 - MAC with the track's shape until then


@dataclass
class Track:
    """What is expected of one mode. A Kalman filter holds its log frequency, and the slope of that with temperature."""

    level: float  # at a warmth of 0
    shape: np.ndarray
    shape_std: np.ndarray
    strength_db: float
    covariance: np.ndarray
    slope: float = 0.0
    scatter: float = _FIRST_SCATTER**2
    mismatch: float = _FIRST_MISMATCH
    sightings: list[Sighting] = field(default_factory=list)

    @property
    def gain(self) -> float:
        return 1 / min(len(self.sightings) + 1, _MEMORY)

    def learn_frequency(self, gap: float, shift: float, variance: float, warmth: float) -> None:
        terms = np.array([1.0, warmth])
        pull = self.covariance @ terms
        spread = pull @ terms + variance + self.scatter
        bounded = min(max(gap, -3 * spread**0.5), 3 * spread**0.5)
        self.level += pull[0] * bounded / spread
        self.slope += pull[1] * bounded / spread
        self.covariance = self.covariance - np.outer(pull, pull) / spread
        if bounded != gap:  # an outlier or a jump; if it lasts, the level soon follows
            self.covariance[0, 0] += spread
        self.scatter += self.gain * (min((gap - shift) ** 2, 9 * spread) - self.scatter)

    def learn_shape(self, shape: np.ndarray, mismatch: float) -> None:
        both = np.isfinite(shape) & np.isfinite(self.shape)
        known, seen = self.shape[both], shape[both]
        scale = np.copysign(np.sqrt((known @ known + 1e-12) / (seen @ seen + 1e-12)), known @ seen)
        blend = np.where(both, self.shape + self.gain * (scale * shape - self.shape), self.shape)
        self.shape = np.where(np.isnan(blend), scale * shape, blend)
        self.shape_std = self.shape_std * np.sqrt(1 - self.gain)
        self.mismatch += self.gain * (min(mismatch, 9 * (self.mismatch + _LEAST_MISMATCH)) - self.mismatch)


class Follower:
    """Takes the records' modes in order. Each goes to the likeliest track, or starts a new one."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._awaited: list[Track] = []
        self._record = 0

    def add(self, modes: ModeTable, strengths_db: np.ndarray, warmth: float) -> None:
        """`warmth` is the temperature over that of the first record. `strengths_db` [M] may hold NaN."""
        self._awaited = [
            track
            for track in self._awaited
            if self._record - track.sightings[-1].record <= _PATIENCE * len(track.sightings) ** 2
        ]
        for track in self._awaited:
            track.covariance[0, 0] += _WANDER**2
        taken = self._continue(modes, strengths_db, warmth) if self._awaited and len(strengths_db) else set()
        for mode in sorted(set(range(len(strengths_db))) - taken):
            doubt = _SLOPE_STD**2 * np.array([[warmth**2, -warmth], [-warmth, 1]])
            doubt[0, 0] += modes.frequency_std[mode] ** 2
            track = Track(
                modes.log_frequency[mode], modes.shapes[mode], modes.shape_stds[mode], strengths_db[mode], doubt
            )
            track.sightings.append(Sighting(self._record, mode, 0.0))
            self.tracks.append(track)
            self._awaited.append(track)
        self._record += 1

    def _continue(self, modes: ModeTable, strengths_db: np.ndarray, warmth: float) -> set[int]:
        tracks, terms = self._awaited, np.array([1.0, warmth])
        expected, scatter, mismatch, strength, seen, age = np.array(
            [
                (
                    t.level + t.slope * warmth,
                    t.scatter,
                    t.mismatch,
                    t.strength_db,
                    len(t.sightings),
                    t.sightings[0].record,
                )
                for t in tracks
            ]
        ).T[..., None]
        doubt = (np.array([track.covariance for track in tracks]) @ terms @ terms)[:, None]
        shapes = ShapeComparison.of(
            np.array([track.shape for track in tracks]),
            np.array([track.shape_std for track in tracks]),
            modes.shapes,
            modes.shape_stds,
        )
        # A vague shape may differ a lot, but that must not make a wrong track likely.
        shapes = shapes._replace(noise=np.minimum(shapes.noise, 0.05))
        evidence = shapes.evidence(mismatch + _LEAST_MISMATCH)
        evidence -= 2 * np.log1p(np.nan_to_num((strengths_db - strength) / _STRENGTH_DB) ** 2 / 2)
        evidence += np.log(seen / (self._record - age - seen + 1)).clip(-3, 2.5)
        gaps = modes.log_frequency - expected
        evidence[(np.abs(gaps) > _FURTHEST) | (shapes.mismatch > _MOST_MISMATCH)] = -np.inf
        spread = np.sqrt(doubt + scatter + _LEAST_SCATTER**2 + modes.frequency_std**2)
        shift = common_shift(gaps, spread, evidence)
        # A mode may also stay behind when the others move.
        evidence += np.maximum(frequency_evidence(gaps - shift, spread), frequency_evidence(gaps, spread) - 2)

        pairs = best_pairs(evidence)
        for row, mode in pairs:
            track = tracks[row]
            track.learn_frequency(gaps[row, mode], shift, modes.frequency_std[mode] ** 2, warmth)
            track.learn_shape(modes.shapes[mode], shapes.mismatch[row, mode])
            track.strength_db += track.gain * np.nan_to_num(strengths_db[mode] - track.strength_db)
            track.sightings.append(Sighting(self._record, mode, shapes.mismatch[row, mode]))
        return {mode for _, mode in pairs}

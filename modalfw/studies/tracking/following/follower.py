"""Following each mode from one record to the next. Constants are chosen."""

from dataclasses import dataclass, field
from math import isfinite
from typing import NamedTuple

import numpy as np

from modalfw.data.mode import mac
from modalfw.studies.tracking.following.matching import FURTHEST, SAME_SHAPE, Matcher
from modalfw.studies.tracking.following.tracks import Track
from modalfw.studies.tracking.observation import FIGURES, Observation

_WANDER = 0.001  # of the frequency itself, in one record
_SLOPE_STD = 0.001  # of frequency, for one degree
_HEALTHY_REACH = 0.08  # in log frequency
_FADING = 0.998  # of a track's turns, in one record
_PATIENCE, _MOST_PATIENCE = 15, 2000  # records that a track is awaited, for the square of its sightings
_TAKING_OVER, _STEADY = 2, 0.8  # sightings of a new track, and the share of the records that had shown the lost one
_STRENGTH = FIGURES.index("signal_to_noise_db")


class Sighting(NamedTuple):
    track: Track
    mode: int
    mismatch: float  # 1 - MAC with the track's shape until then, or NaN
    amiss: bool  # whether that is too much for this to be the track's mode for sure


@dataclass
class Follower:
    """Takes the records in order. Each mode goes to the likeliest track, or starts a new one."""

    tracks: list[Track] = field(default_factory=list)  # that are awaited
    sensors: dict[str, int] = field(default_factory=dict)
    records: int = 0
    modes: int = 0
    started: int = 0  # tracks
    is_healthy: bool = True  # so that a record far from the others is of another structure

    def add(self, observation: Observation, warmth: float) -> list[Sighting] | None:
        """None, with nothing learnt, if it is of another structure. `warmth` is the temperature over a fixed one."""
        if not (count := len(observation.figures)):
            return []
        self._admit(observation.sensors)
        modes, labels = observation.table(self.sensors), observation.labels or (None,) * count
        strengths, usual = observation.figures[:, _STRENGTH], self.modes / max(self.records, 1)
        reach = _HEALTHY_REACH if self.is_healthy else FURTHEST
        pairing = Matcher(self.tracks, self.records, reach, labels, strengths, warmth).pairing(modes, usual)
        if count >= max(2, usual / 2) and usual >= 2 and 3 * pairing.known < min(count, usual):
            return None
        sightings, frequencies, stds = [], modes.log_frequency.tolist(), modes.frequency_std.tolist()
        for row, mode in pairing.pairs:
            track, mismatch, amiss = self.tracks[row], np.nan, False
            if track.seen == _TAKING_OVER and not track.watched and track.label is None:
                track = self._continued(track, [self.tracks[row] for row, _ in pairing.pairs])
            track.learn_frequency(frequencies[mode] - track.expected(warmth), pairing.shift, stds[mode] ** 2, warmth)
            if pairing.mismatch is not None and pairing.mixed is not None:
                mismatch, is_mixed = pairing.mismatch.item(row, mode), pairing.mixed.item(row, mode)
                amiss = mismatch > min(SAME_SHAPE, 0.02 + 10 * track.mismatch)
                track.turns = _FADING * track.turns + is_mixed
                if not (is_mixed or pairing.is_spoilt):
                    track.learn_shape(modes.shapes[mode], mismatch if isfinite(mismatch) else 0.0)
                if isfinite(change := strengths[mode] - track.strength_db):
                    track.strength_db += track.gain * change
            sightings.append(Sighting(track, mode, mismatch, amiss))
        for mode in sorted(set(range(count)) - {mode for _, mode in pairing.pairs}):
            doubt = [stds[mode] ** 2 + (_SLOPE_STD * warmth) ** 2, -warmth * _SLOPE_STD**2, _SLOPE_STD**2]
            shape = modes.shapes[mode], modes.shape_stds[mode]
            self.tracks.append(Track(self.started, self.records, frequencies[mode], doubt, *shape, strengths[mode]))
            self.started += 1
            sightings.append(Sighting(self.tracks[-1], mode, 0.0 if observation.sensors else np.nan, False))
        for track, mode, *_ in sightings:
            track.last, track.seen = self.records, track.seen + 1
            if track.label is None and labels[mode] and all(labels[mode] != other.label for other in self.tracks):
                track.label = labels[mode]
        self.records, self.modes = self.records + 1, self.modes + count
        self._wait()
        return sightings

    def _continued(self, young: Track, paired: list[Track]) -> Track:
        """The watched track that was lost just as this one began, now in its place, if there is one. Else itself."""

        def has_jumped(track: Track) -> bool:
            shared = np.isfinite(track.shape + young.shape)
            return (
                self.records - _TAKING_OVER <= young.first <= track.last + _TAKING_OVER
                and track.last < young.first
                and track.seen > _STEADY * (track.last - track.first)
                and abs(track.level - young.level) < 2 * FURTHEST
                and (not shared.any() or float(mac(track.shape[shared], young.shape[shared])) > 1 - 2 * SAME_SHAPE)
            )

        if not (
            lost := [track for track in self.tracks if track.watched and track not in paired and has_jumped(track)]
        ):
            return young
        track = min(lost, key=lambda track: abs(track.level - young.level))
        track.level, track.slope, track.covariance = young.level, young.slope, list(young.covariance)
        young.last = -_MOST_PATIENCE  # it is no longer awaited
        return track

    def _wait(self) -> None:
        def is_awaited(track: Track) -> bool:
            patience = min(_PATIENCE * track.seen**2, _MOST_PATIENCE)
            return track.watched or track.label is not None or self.records - track.last <= patience

        self.tracks = list(filter(is_awaited, self.tracks))
        for track in self.tracks:
            track.covariance[0] += _WANDER**2

    def _admit(self, sensors: tuple[str, ...]) -> None:
        for sensor in sensors:
            if sensor not in self.sensors:
                self.sensors[sensor] = len(self.sensors)
                for track in self.tracks:
                    track.shape, track.shape_std = np.append(track.shape, np.nan), np.append(track.shape_std, 0)

"""Which of a record's modes continue which tracks, by the evidence of `modalfw.data.pairing`. Constants are chosen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modalfw.data.pairing import ModeTable, ShapeComparison, best_pairs, common_shift, frequency_evidence
from modalfw.studies.tracking.following.tracks import LEAST_MISMATCH, Track

CLOSE = 0.03  # in log frequency; the shapes of modes so close may mix
FURTHEST = 0.3  # in log frequency
SAME_SHAPE = 0.1  # the mismatch under which a shape vouches for its mode
_SAME_FREQUENCY = 0.015  # and the gap, beyond two standard deviations
_MOST_MISMATCH = 0.6
_LEAST_SCATTER = 0.002
_STRENGTH_DB = 6.0  # the usual change of a mode's height over its background
_TURNING = 2.5  # mixed shapes, from which a track's own shape no longer tells it from its neighbours
_HEADING = 3.0  # the evidence that a table's column gives; some tools fill the columns from the left
_MOST = 0.7  # of the modes


class Pairing(NamedTuple):
    pairs: list[tuple[int, int]]  # of a track and a mode
    known: int = 0  # modes that are beyond doubt those of established tracks
    alike: int = 0  # of those, the ones with their tracks' shapes
    shift: float = 0.0
    mismatch: np.ndarray | None = None  # [tracks, modes]
    mixed: np.ndarray | None = None  # where a shape is a mix of close tracks', and unlike this one's
    is_spoilt: bool = False  # by a faulty channel


@dataclass
class Matcher:
    """For one record, after a number of `records`."""

    tracks: list[Track]
    records: int
    reach: float  # in log frequency, of a mode whose shape or column shows that its record is of this structure
    labels: tuple[int | str | None, ...]
    strengths_db: np.ndarray
    warmth: float

    def pairing(self, modes: ModeTable, usual_count: float) -> Pairing:
        if not self.tracks:
            return Pairing([])
        levels, sensors = np.array([track.expected(self.warmth) for track in self.tracks]), modes.shapes.shape[1]
        if not sensors and (by_labels := self._by_labels(levels, modes)):
            return by_labels
        shapes, pairing = np.array([track.shape for track in self.tracks]), self._likeliest(levels, modes)
        if sensors < 3 or pairing.alike >= _MOST * min(len(self.labels), usual_count):
            return pairing
        # One faulty channel can spoil every shape.
        established = self._are_established(np.array([track.seen for track in self.tracks]))
        if (sensor := _odd_sensor(levels[established], shapes[established], modes)) is None:
            return pairing
        other = self._likeliest(
            levels, modes._replace(shapes=np.where(np.arange(sensors) == sensor, np.nan, modes.shapes))
        )
        return other._replace(mismatch=pairing.mismatch, is_spoilt=True) if other.alike > pairing.alike else pairing

    def _are_established(self, seen: np.ndarray) -> np.ndarray:
        return seen >= min(3, self.records / 2)

    def _by_labels(self, levels: np.ndarray, modes: ModeTable) -> Pairing | None:
        """For a row of a table that is full, or has each mode nearest to the track of its column."""
        rows = {track.label: row for row, track in enumerate(self.tracks)}
        if None in self.labels or not rows.keys() >= set(self.labels):
            return None
        gaps = np.abs(levels[:, None] - modes.log_frequency)
        pairs = [(rows[label], mode) for mode, label in enumerate(self.labels)]
        if len(pairs) < len(rows) and gaps.argmin(0).tolist() != [row for row, _ in pairs]:
            return None
        return Pairing(pairs, sum(gaps.item(pair) < self.reach for pair in pairs))

    def _likeliest(self, levels: np.ndarray, modes: ModeTable) -> Pairing:
        tracks, gaps = self.tracks, modes.log_frequency - levels[:, None]
        doubt, usual, strength, turns, seen, first = np.array(
            [(t.doubt(self.warmth) + t.scatter, t.mismatch, t.strength_db, t.turns, t.seen, t.first) for t in tracks]
        ).T[..., None]
        known, stds = np.array([track.shape for track in tracks]), np.array([track.shape_std for track in tracks])
        shapes = ShapeComparison.of(known, stds, modes.shapes, modes.shape_stds)
        mismatch = np.where(shapes.sensors > 0, shapes.mismatch, np.nan)
        # A vague shape may differ a lot, but that must not make a wrong track likely.
        evidence = shapes._replace(noise=np.minimum(shapes.noise, 0.05)).evidence(usual + LEAST_MISMATCH)
        evidence[mismatch > _MOST_MISMATCH] = -np.inf
        alike, mixed = mismatch < SAME_SHAPE, _mixed(known, levels, seen[:, 0], modes.shapes) & (np.abs(gaps) < CLOSE)
        evidence[mixed & ((evidence < 0) | (turns > _TURNING))] = 0
        evidence -= 2 * np.log1p(np.nan_to_num((self.strengths_db - strength) / _STRENGTH_DB) ** 2 / 2)
        # The odds that a track shows. One that has shown often may come back, however long it was away, and a watched
        # one comes before a young twin, which a weak mode's errors may start.
        least = np.where([[track.watched] for track in tracks], 2, np.log(seen / 20).clip(-3, -1))
        evidence += np.log(seen / (self.records - first - seen + 1)).clip(least, 2.5)
        evidence[np.abs(gaps) > FURTHEST] = -np.inf
        spread = np.sqrt(doubt + _LEAST_SCATTER**2 + modes.frequency_std**2)
        shift = common_shift(gaps, spread, evidence)
        # A mode may also stay behind when the others move.
        evidence += np.maximum(frequency_evidence(gaps - shift, spread), frequency_evidence(gaps, spread) - 2)

        near = np.minimum(np.abs(gaps), np.abs(gaps - shift)) < _SAME_FREQUENCY + 2 * modes.frequency_std
        in_reach = np.abs(gaps) < self.reach
        sure = (near | (alike & (shapes.sensors > 2) & in_reach)) & self._are_established(seen)
        if any(self.labels):
            same = np.array([[bool(label) and track.label == label for label in self.labels] for track in tracks])
            numbered = np.array([isinstance(label, int) for label in self.labels])
            evidence[np.array([isinstance(track.label, int) for track in tracks])[:, None] & numbered] = -np.inf
            evidence = np.where(same, np.where(numbered, 1e3, np.maximum(evidence, 0.1) + _HEADING), evidence)
            sure |= same & (numbered | in_reach)
        pairs = best_pairs(evidence)
        fitting = [bool(alike[pair] or mixed[pair]) for pair in pairs if sure[pair]]
        return Pairing(pairs, len(fitting), sum(fitting), shift, mismatch, mixed & ~alike)


def _odd_sensor(levels: np.ndarray, shapes: np.ndarray, modes: ModeTable) -> int | None:
    """The one without which the modes are most like the tracks at their frequencies, if several then are."""
    rows, columns = np.nonzero(np.abs(modes.log_frequency - levels[:, None]) < CLOSE)
    both = np.isfinite(shapes[rows] + modes.shapes[columns])
    known, seen = np.where(both, shapes[rows], 0), np.where(both, modes.shapes[columns], 0)
    cross, *sizes = (one.sum(1, keepdims=True) - one for one in (known * seen, known**2, seen**2))
    gains = (cross**2 / (sizes[0] * sizes[1] + 1e-30) - 1 + SAME_SHAPE).clip(0)
    sensor = int(gains.sum(0).argmax())
    return sensor if np.count_nonzero(gains[:, sensor]) > 1 else None


def _mixed(shapes: np.ndarray, levels: np.ndarray, seen: np.ndarray, modes: np.ndarray) -> np.ndarray:
    """[tracks, modes] where a mode is a mix of a track's shape and its close neighbours', as a mast's pairs turn."""
    mixed = np.zeros((len(levels), len(modes)), bool)
    close = (np.abs(levels - levels[:, None]) < CLOSE) & (seen >= seen[:, None] / 5)
    for row in np.flatnonzero(close.sum(1) > 1).tolist():
        shared = np.isfinite(shapes[close[row]]).all(0) & np.isfinite(modes).all(0)
        basis, own = shapes[close[row]][:, shared], modes[:, shared]
        gram = basis @ basis.T
        parts = own @ basis.T
        ridge = (0.01 * gram.max() + 1e-12) * np.eye(len(gram))
        inside = (np.linalg.solve(gram + ridge, parts.T).T * parts).sum(1)
        mixed[row] = inside > (1 - 2 * SAME_SHAPE) * (own**2).sum(1)
    return mixed

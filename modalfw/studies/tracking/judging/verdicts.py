"""From the watches' verdicts on a block to the episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from modalfw.studies.tracking.alerts import Episode, Episodes, Kind
from modalfw.studies.tracking.judging.block import Block
from modalfw.studies.tracking.judging.limits import SPANS, median_of
from modalfw.studies.tracking.judging.shapes import Gain, ShapeWatch
from modalfw.studies.tracking.judging.watch import Verdicts

_GAIN_RECORDS = 12  # chosen: the most that a gain is fitted to
_PLACING = 24  # chosen: records of an alert, from which its place is found


@dataclass
class Recent:
    """The latest block, after as many records as a rule can rest on. Arrays are [records, M, ...], by their names."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    stop: int = 0  # the position after the last record
    size: int = 0  # of the block
    warmth: float = 0.0  # the last that was known

    def add(self, block: Block) -> None:
        self.stop, self.size = block.stamps[-1].position + 1, len(block.stamps)
        self.extend("shapes", block.shapes)

    def extend(self, name: str, values: np.ndarray) -> None:
        self.arrays[name] = np.concatenate([self.arrays.get(name, values[:0])[-SPANS[-1] :], values])

    def between(self, name: str, first: int, last: int) -> np.ndarray:
        """By positions in the series."""
        array = self.arrays[name]
        return array[max(len(array) + first - self.stop, 0) : len(array) + last + 1 - self.stop]

    def latest(self, name: str, mode: int, position: int, count: int) -> list[float]:
        """Of the mode's last sightings up to this record."""
        values = self.between(name, 0, position)[:, mode]
        return values[np.isfinite(values)][-count:].tolist()

    def furthest(self, name: str, mode: int, position: int, sign: int, count: int) -> list[float]:
        """The last values that a rule counted, which may lie among others. The least of them is first."""
        values = self.latest(name, mode, position, 3 * count if count > 1 else 1)
        return sorted(values, key=lambda value: sign * value)[-count:]

    def keep_states(self, episodes: Sequence[Episode], shapes: ShapeWatch) -> None:
        """Give each young alert of a changed structure the modes as they have been since it began."""
        start, modes = self.stop - self.size, range(len(shapes.reference))
        for episode in takewhile(lambda one: one.first.position >= start - 2 * SPANS[-1], reversed(episodes)):
            first, last = episode.onset.position, min(episode.last.position, episode.first.position + _PLACING)
            if episode.kind in ("frequency", "shape") and last >= start and episode.subject in modes:
                changes, seen = self.between("frequency", first, last), self.between("shapes", first, last)
                stds = median_of(self.between("frequency std", first, last))
                figures = np.array([median_of(changes), stds, np.isfinite(changes).sum(0)])
                episode.state = [figures, median_of(shapes.aligned(seen))]


def raise_changes(
    kind: Kind,
    block: Block,
    values: np.ndarray,
    verdicts: Verdicts,
    remarks: Sequence[str],
    recent: Recent,
    episodes: Episodes,
    modes: Sequence[int],
) -> np.ndarray:
    """Of frequency or damping, in the M `modes`. Returns [records, M] where there is an alert."""
    recent.extend(kind, values - verdicts.expected)
    recent.extend(f"own {kind}", verdicts.own)
    recent.extend(f"{kind} std", np.where(np.isfinite(values), verdicts.own_std, np.nan))
    flags = np.zeros(values.shape, bool)
    for mode in np.flatnonzero(verdicts.fires.any(0) | episodes.in_alert(kind, modes)).tolist():
        for record in np.flatnonzero(np.isfinite(values[:, mode])).tolist():
            fires, holds = int(verdicts.fires[record, mode]), int(verdicts.holds[record, mode])
            stamp, sign = block.stamps[record], int(np.sign(fires or holds))
            known = episodes.find(kind, modes[mode], sign)
            if fires or (holds and known and known.is_firm):
                span, std = abs(fires or holds), float(verdicts.own_std[record, mode])
                episode, count = episodes.flag(kind, modes[mode], sign, stamp, span), 1 if known else span
                changes = recent.furthest(f"own {kind}", mode, stamp.position, sign, count)
                if verdicts.together[record, mode] or (not known and sign * changes[0] < std):
                    changes = recent.furthest(kind, mode, stamp.position, sign, count)
                    std = float(verdicts.std[record, mode])
                if episode.weigh(changes, std, span):
                    episode.detail = remarks[record]
                    found = float(block.column("frequency_hz")[record, mode])
                    change = recent.latest("frequency", mode, stamp.position, 1)[0]
                    episode.hz = found * float(np.exp(-change)), found
                flags[record, mode] = True
            episodes.rest(kind, modes[mode], stamp.position)
    return flags


def raise_shapes(
    watch: ShapeWatch, block: Block, sensors: Sequence[str], recent: Recent, episodes: Episodes
) -> tuple[np.ndarray, np.ndarray]:
    """[records, M] twice: where a shape is off, and where no sensor's gain explains that."""
    fires, holds = watch.judge(block.shapes, block.shape_stds)
    recent.extend("mismatch", 1 - watch.mac(block.shapes))
    flags, changed = np.zeros((2, *fires.shape), bool)
    gain: Gain | None = None
    is_explained = None  # until this block has been looked into
    for record, stamp in enumerate(block.stamps):
        fault = next((one for one in episodes.open if one.kind == "sensor" and one.sign), None)
        shaped = [one for one in episodes.open if one.kind == "shape"]
        if not (fault or shaped or fires[record].any()):
            is_explained = None
            continue
        firm = np.array([any(one.is_firm and one.subject == mode for one in shaped) for mode in range(fires.shape[1])])
        flags[record] = (fires[record] > 0) | ((holds[record] > 0) & (firm | bool(fault and fault.is_firm)))
        if flags[record].any():
            span = int(holds[record][flags[record]].min())
            if is_explained is None:
                onset = min([stamp.position + 1 - span, *(one.onset.position for one in [*shaped, fault] if one)])
                gain = watch.gain(recent.between("shapes", onset, stamp.position)[-_GAIN_RECORDS:])
                is_explained = gain is not None
            if gain:
                episode = episodes.flag("sensor", sensors[gain.sensor], 1, stamp, span)
                episode.detail = " against the other" if len(sensors) == 2 else ""
                if (weight := abs(gain.factor - 1)) > episode.weight:
                    episode.weight, episode.change, episode.worst = weight, gain.factor, stamp
            else:
                changed[record] = flags[record]
        for mode in np.flatnonzero(changed[record]).tolist():
            span, known = int(holds[record, mode]), episodes.find("shape", mode, 1)
            episode = episodes.flag("shape", mode, 1, stamp, span)
            episode.weigh(recent.latest("mismatch", mode, stamp.position, 1 if known else span), 1e-3, span)
        shown = np.isfinite(block.shapes[record]).any(1)
        for one in shaped:
            if isinstance(one.subject, int) and shown[one.subject]:
                episodes.rest("shape", one.subject, stamp.position)
        for one in [one for one in episodes.open if one.kind == "sensor" and one.sign and shown.any()]:
            episodes.rest("sensor", one.subject, stamp.position)
    return flags, changed

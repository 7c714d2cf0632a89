"""From the records' modes to the alerts. A monitor's state has a fixed size, but for its history and its alerts.

It judges the records after the baseline in blocks, and learns between them. A block's bounds depend only on its place
in the series, so to go on from a stored monitor gives the same as to start again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from modalfw.studies.tracking.alerts import Absence, Episodes, Kind, Stamp
from modalfw.studies.tracking.following.follower import Follower
from modalfw.studies.tracking.following.starting import follow_baseline, watched_tracks
from modalfw.studies.tracking.judging.baseline import LEVEL, SHIFT, TEMPERATURE, Covariates
from modalfw.studies.tracking.judging.block import Block
from modalfw.studies.tracking.judging.history import UNSETTLED, History, Watched
from modalfw.studies.tracking.judging.latecomers import Latecomer
from modalfw.studies.tracking.judging.limits import median_of
from modalfw.studies.tracking.judging.shapes import ShapeWatch
from modalfw.studies.tracking.judging.tally import Tally
from modalfw.studies.tracking.judging.verdicts import Recent, raise_changes, raise_shapes
from modalfw.studies.tracking.judging.watch import DAMPING, FREQUENCY, Quantity, Watch
from modalfw.studies.tracking.observation import FIGURES, Observation

# All chosen.
_LEAST_ABSENCE, _LEAST_SILENCE = 10, 2  # records without one mode or sensor, and without any mode
_HIDING = 0.03  # in log frequency: the furthest that another peak can hide a mode
_DAMPING = FIGURES.index("damping_ratio")
_QUANTITIES: dict[Kind, Quantity] = {"frequency": FREQUENCY, "damping": DAMPING}
_FOREIGN = "The modes of {records} are not the baseline's: another structure, or one changed beyond recognition"


def block_size(position: int) -> int:
    """A short series still has much to learn, so its blocks are short."""
    return min(max(1 << position.bit_length() >> 5, 4), 32)


@dataclass
class Monitor:
    follower: Follower
    covariates: Covariates
    asked: list[str]  # the covariates that the user named
    baseline: int  # records
    keys: list[int] = field(default_factory=list)  # of the watched tracks, in rising frequency
    baseline_hz: list[float] = field(default_factory=list)
    sensors: list[str] = field(default_factory=list)  # of the baseline
    typical: int = 0  # the baseline's record that shows it best
    watches: dict[Kind, Watch] = field(default_factory=dict)
    shapes: ShapeWatch | None = None
    absences: list[Absence] = field(default_factory=list)  # of any mode, of each mode, and of each sensor
    recent: Recent = field(default_factory=Recent)
    episodes: Episodes = field(default_factory=Episodes)
    history: History = field(default_factory=History)
    tally: Tally = field(default_factory=Tally)
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # [M] sightings
    latecomers: list[Latecomer] = field(default_factory=list)

    @classmethod
    def of(cls, baseline: Sequence[Observation], stamps: Sequence[Stamp], asked: Sequence[str]) -> "Monitor":
        monitor = cls(Follower(), Covariates.of(_readings(baseline, asked)), list(asked), len(baseline))
        monitor._start(baseline, stamps)
        return monitor

    def watched(self) -> tuple[dict[int, Watched], float | None]:
        """The watched modes by their numbers from 0, and the least lasting fall of all together that would show."""
        if not self.keys:
            return {}, None
        alone, together = self.watches["frequency"].detectable()
        modes = dict(enumerate(map(Watched, self.baseline_hz, self.counts.tolist(), alone)))
        for late in self.latecomers:
            if late.watch:
                modes[late.mode] = Watched(late.baseline_hz, late.sightings, late.watch.detectable()[0][0])
        return modes, together

    def judge(self, observations: Sequence[Observation], stamps: Sequence[Stamp]) -> None:
        """The next block. After one that is short of its size, the monitor can take no more."""
        readings, scaled, warmths = self._surroundings(observations, stamps)
        sightings = [self.follower.add(one, warmth) for one, warmth in zip(observations, warmths, strict=True)]
        block, modes = Block.of(observations, stamps, sightings, self.keys, self.sensors), range(len(self.keys))
        is_whole, remarks = len(stamps) == block_size(stamps[0].position), self._novelty(scaled)
        self.recent.add(block)
        for kind, watch in self.watches.items():
            values, stated = block.logarithms(kind)
            verdicts = watch.judge(values, stated, scaled, block.amiss, self.episodes.in_alert(kind, modes))
            flags = raise_changes(kind, block, values, verdicts, remarks, self.recent, self.episodes, modes)
            block.fill("alert" if kind == "frequency" else "damping_alert", flags)
            if kind == "frequency":
                block.fill_expected(verdicts.expected, verdicts.std, verdicts.own)
                self.counts += np.isfinite(values).sum(0)
                self._take_latecomers(block, readings, np.where(flags, verdicts.expected, values), verdicts.expected)
                self._count_missing(block, verdicts.expected)
            if is_whole:
                watch.learn(flags, self.episodes.in_alert(kind, modes))
        if self.shapes:
            flags, changed = raise_shapes(self.shapes, block, self.sensors, self.recent, self.episodes)
            self.recent.keep_states(self.episodes.every, self.shapes)
            block.fill("shape_alert", changed)
            block.fill("mac", self.shapes.mac(block.shapes))
            if is_whole:
                faulty = any(one.kind == "sensor" and one.sign for one in self.episodes.open)
                self.shapes.learn(flags, self.episodes.in_alert("shape", modes) | faulty)
        for one, stamp, foreign in zip(observations, stamps, block.foreign, strict=True):
            self._count_foreign(stamp, foreign)
            self.absences[0].count(bool(len(one.figures)), stamp, self.episodes)
        self.history.chunks.append(block.rows)
        stop = stamps[-1].position + 1
        self._list_frequent(max(stop - UNSETTLED, 0), stop, min(3 + stop // 100, 10))

    def _start(self, baseline: Sequence[Observation], stamps: Sequence[Stamp]) -> None:
        readings, scaled, warmths = self._surroundings(baseline, stamps)
        self.follower, sightings = follow_baseline(baseline, warmths)
        self.sensors, keys = list(self.follower.sensors), [t.key for t in watched_tracks(self.follower, sightings)]
        medians = median_of(Block.of(baseline, stamps, sightings, keys, ()).column("frequency_hz"))
        self.keys, self.baseline_hz = [keys[mode] for mode in np.argsort(medians)], np.sort(medians).tolist()
        block = Block.of(baseline, stamps, sightings, self.keys, self.sensors)
        self.history.chunks, self.history.listed = [block.rows], [[key, 0] for key in self.keys]
        self._list_frequent(0, len(baseline), min(3, len(baseline) / 2))
        seen = np.isfinite(hz := block.column("frequency_hz"))
        self.counts = seen.sum(0)
        heard, shown = np.array([found != [] for found in sightings]), seen.any(1)
        self.absences = [Absence.of("blind", None, "Blind: no mode was found in {records}", heard, _LEAST_SILENCE)]
        for stamp, foreign in zip(stamps, block.foreign, strict=True):
            self._count_foreign(stamp, foreign)
        if not keys:
            self.episodes.flag("blind", None, 1, stamps[-1]).detail = "Blind: the baseline has no mode to watch"
            return
        for kind, quantity in _QUANTITIES.items():
            values, stated = block.logarithms(kind)
            if np.isfinite(values).any():
                self.watches[kind] = Watch.of(quantity, self.covariates, values, stated, scaled)
        expected, std, own = self.watches["frequency"].fitted(*block.logarithms("frequency"), scaled)
        block.fill_expected(expected, std, own)
        self._take_latecomers(block, readings, np.log(hz), expected)
        misfits = np.where(seen, np.abs(np.log(hz / self.baseline_hz)), 1).sum(1)
        self.typical = int((misfits + [not one.spectrum for one in baseline]).argmin())
        if len(self.sensors) > 1:
            self.shapes = ShapeWatch.of(block.shapes, block.shape_stds, np.log(self.baseline_hz))
            block.fill("mac", self.shapes.mac(block.shapes))
        for mode, own_seen in enumerate(seen[shown].T):
            self.absences.append(
                Absence.of("missing", mode, "has been missing for {records}", own_seen, _LEAST_ABSENCE)
            )
        for name, working in zip(self.sensors, np.isfinite(block.shapes[shown]).any(1).T, strict=True):
            says = "has given no usable signal for {records}: a sensor fault"
            self.absences.append(
                Absence.of("sensor", name, says, working, _LEAST_ABSENCE if working.any() else 1 << 60)
            )

    def _surroundings(
        self, observations: Sequence[Observation], stamps: Sequence[Stamp]
    ) -> tuple[dict[str, np.ndarray], np.ndarray, list[float]]:
        """Enter the records. Returns their usable readings, those scaled, and each one's warmth for the follower."""
        names, usable = self.covariates.names, _readings(observations, self.asked)
        scaled = self.covariates.scaled(usable)
        for name, column in zip(names, scaled.T, strict=True):
            usable[name][np.isnan(column)] = np.nan
        for name in dict.fromkeys([TEMPERATURE, *self.asked]):
            self.tally.given[name] = self.tally.given.get(name, 0) + int(np.isfinite(usable[name]).sum())
        for one, stamp in zip(observations, stamps, strict=True):
            self.tally.add(one, stamp.name)
        self.episodes.enter(stamps)
        self.history.stamps += stamps
        self.history.temperatures += usable[TEMPERATURE].tolist()
        warmths = []
        for reading in usable[TEMPERATURE].tolist():
            if TEMPERATURE in names and not np.isnan(reading):
                self.recent.warmth = reading - float(self.covariates.centres[0])
            warmths.append(self.recent.warmth)
        return usable, scaled, warmths

    def _list_frequent(self, start: int, stop: int, least: float) -> None:
        known, awaited = len(self.history.listed), {track.key for track in self.follower.tracks}
        self.history.list_frequent(start, stop, least)
        new = [Latecomer(mode, key) for mode, (key, _) in enumerate(self.history.listed[known:], known)]
        self.latecomers = [late for late in (*self.latecomers, *new) if late.watch or late.key in awaited]

    def _take_latecomers(
        self, block: Block, readings: dict[str, np.ndarray], healthy: np.ndarray, expected: np.ndarray
    ) -> None:
        """The watched modes' log frequencies [records, M] are `healthy` ones, or else the `expected`."""
        if self.latecomers:
            shifts = (median_of((one - np.log(self.baseline_hz)).T) for one in (healthy, expected))
            readings = readings | {SHIFT: np.where(np.isfinite(healthy).any(1), *shifts)}
            for late in self.latecomers:
                late.take(block, readings, self.episodes, self.baseline)

    def _novelty(self, scaled: np.ndarray) -> list[str]:
        """For each record, a remark on a covariate that the baseline never saw."""
        covariates, remarks = self.covariates, [""] * len(scaled)
        for record, column in np.argwhere(covariates.are_new(scaled))[::-1].tolist():
            name = covariates.names[column]
            value = covariates.centres[column] + covariates.steps[column] * scaled[record, column]
            remarks[record] = f", at a {name}{f' ({value:.3g})' * (name != LEVEL)} outside the baseline's"
        return remarks

    def _count_foreign(self, stamp: Stamp, foreign: bool) -> None:
        if foreign:
            self.episodes.flag("structure", None, 0, stamp).detail = _FOREIGN
        elif self.episodes.open:
            self.episodes.rest("structure", None, stamp.position)

    def _count_missing(self, block: Block, expected: np.ndarray) -> None:
        present = np.hstack([np.isfinite(block.column("frequency_hz")), np.isfinite(block.shapes).any(1)]).tolist()
        for record, (one, stamp, foreign) in enumerate(
            zip(block.observations, block.stamps, block.foreign, strict=True)
        ):
            if foreign or not len(one.figures):
                continue
            for place, (absence, seen) in enumerate(zip(self.absences[1:], present[record], strict=False)):
                is_mode = place < len(self.keys)
                if not seen and (
                    _may_hide(one, expected[record, place]) if is_mode else not any(present[record][len(self.keys) :])
                ):
                    continue
                if (episode := absence.count(seen, stamp, self.episodes)) and is_mode:
                    episode.hz = float(np.exp(expected[record, place])), np.nan


def _readings(observations: Sequence[Observation], asked: Sequence[str]) -> dict[str, np.ndarray]:
    return {name: np.array([one.reading(name) for one in observations], float) for name in (TEMPERATURE, *asked, LEVEL)}


def _may_hide(one: Observation, log_frequency: float) -> bool:
    """Whether another peak lies on the mode's, as when two modes cross."""
    gaps = np.abs(np.log(one.figures[:, 0]) - log_frequency)
    return bool((gaps < np.minimum(one.figures[:, _DAMPING], _HIDING)).any())

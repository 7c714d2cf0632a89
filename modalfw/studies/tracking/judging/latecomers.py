"""A mode that the baseline seldom showed. Once it is common, its frequency is watched against a baseline of its own.

It is measured against the shift of the baseline's modes, which also serves as a covariate. Its watch is given only the
records that show it. Constants are chosen.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import hypot

import numpy as np

from modalfw.studies.tracking.alerts import Episodes
from modalfw.studies.tracking.judging.baseline import SHIFT, Covariates
from modalfw.studies.tracking.judging.block import Block
from modalfw.studies.tracking.judging.limits import median_of
from modalfw.studies.tracking.judging.memory import REFERENCE
from modalfw.studies.tracking.judging.verdicts import Recent, raise_changes
from modalfw.studies.tracking.judging.watch import FREQUENCY, Verdicts, Watch

_FEWEST, _MOST = 20, 200  # sightings that it needs; between these, as many as the run's baseline has records
_SHARE = 0.25  # of the records that those span
_WARY = FREQUENCY._replace(likely=0, first_rule=2)  # its place may be taken by another mode for a spell


@dataclass
class Latecomer:
    mode: int  # from 0
    key: int  # of its track
    early: np.ndarray | None = None  # [sightings, 3 + C] position, log frequency, its variance, and the readings
    watch: Watch | None = None
    baseline_hz: float = 0.0
    sightings: int = 0
    recent: Recent = field(default_factory=Recent)

    def take(self, block: Block, readings: Mapping[str, np.ndarray], episodes: Episodes, baseline: int) -> None:
        """The `readings` of the block's covariates include the `SHIFT`. `baseline` is the length of the run's."""
        block = block.of_track(self.key)
        values, stated = block.logarithms("frequency")
        seen = np.isfinite(values[:, 0])
        self.sightings += int(seen.sum())
        if self.watch:
            self.recent.add(block)
            self._judge(self.watch, block, values, stated, readings, episodes)
        elif seen.any():
            positions = [stamp.position for stamp in block.stamps]
            rows = np.column_stack([positions, values, stated, *readings.values()])[seen]
            rows = rows if self.early is None else np.vstack([self.early, rows])
            self.early = rows[np.diff(rows[:, 1], prepend=np.nan) != 0][-REFERENCE:]  # a stalled tool repeats itself
            needed = min(max(baseline, _FEWEST), _MOST)
            if len(self.early) >= needed and needed >= _SHARE * np.ptp(self.early[-needed:, 0]):
                self._start(self.early, list(readings))

    def _start(self, early: np.ndarray, names: Sequence[str]) -> None:
        readings = dict(zip(names, early[:, 3:].T, strict=True))
        covariates, values = Covariates.of(readings), early[:, 1:2] - readings[SHIFT][:, None]
        # What makes a mode come and go may also move it, so a later spell may lie anywhere that these records did.
        spread = float(np.ptp(np.quantile(values, [0.16, 0.84]))) / 2
        bias, drift = hypot(FREQUENCY.unexplained_bias, spread / 2), hypot(FREQUENCY.own_drift, 2 * spread)
        quantity = _WARY._replace(least_bias=bias, unexplained_bias=bias, own_drift=drift, seasons=drift)
        self.watch = Watch.of(quantity, covariates, values, early[:, 2:3], covariates.scaled(readings))
        self.baseline_hz, self.early = float(np.exp(median_of(early[:, 1]))), None

    def _judge(
        self,
        watch: Watch,
        block: Block,
        values: np.ndarray,
        stated: np.ndarray,
        readings: Mapping[str, np.ndarray],
        episodes: Episodes,
    ) -> None:
        seen, shifts, modes = np.isfinite(values[:, 0]), readings[SHIFT][:, None], [self.mode]
        columns = [np.full(values.shape, np.nan) for _ in range(4)] + [np.zeros(values.shape, int) for _ in range(3)]
        if seen.any():
            scaled, in_alert = watch.baseline.covariates.scaled(readings), episodes.in_alert("frequency", modes)
            found = watch.judge((values - shifts)[seen], stated[seen], scaled[seen], block.amiss[seen], in_alert)
            for column, part in zip(columns, found, strict=True):
                column[seen] = part
        verdicts = Verdicts(columns[0] + shifts, *columns[1:])
        flags = raise_changes("frequency", block, values, verdicts, [""] * len(seen), self.recent, episodes, modes)
        block.fill("alert", flags)
        block.fill_expected(verdicts.expected, verdicts.std, verdicts.own)
        if seen.any():
            watch.learn(flags[seen], episodes.in_alert("frequency", modes))

"""What the follower knows of one mode. Constants are chosen."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

_FIRST_SCATTER = 0.005  # of frequency from record to record, until a track has shown its own
_FIRST_MISMATCH, LEAST_MISMATCH = 0.003, 0.001
_MEMORY = 20  # records that a track's averages span


@dataclass(eq=False)
class Track:
    """What is expected of one mode. A Kalman filter holds its log frequency, and the slope of that with temperature."""

    key: int
    first: int  # record
    level: float  # at a warmth of 0
    covariance: list[float]  # of the level, of both, and of the slope
    shape: np.ndarray
    shape_std: np.ndarray
    strength_db: float
    label: int | str | None = None
    slope: float = 0.0
    scatter: float = _FIRST_SCATTER**2
    mismatch: float = _FIRST_MISMATCH
    turns: float = 0.0  # its recent shapes that were mixes of close tracks' shapes
    last: int = 0
    seen: int = 0
    watched: bool = False

    @property
    def gain(self) -> float:
        return 1 / min(self.seen + 1, _MEMORY)

    def expected(self, warmth: float) -> float:
        return self.level + self.slope * warmth

    def doubt(self, warmth: float) -> float:
        level, both, slope = self.covariance
        return level + 2 * warmth * both + warmth**2 * slope

    def learn_frequency(self, gap: float, shift: float, variance: float, warmth: float) -> None:
        level, both, slope = self.covariance
        on_level, on_slope = level + warmth * both, both + warmth * slope
        spread = on_level + warmth * on_slope + variance + self.scatter
        bounded = min(max(gap, -3 * sqrt(spread)), 3 * sqrt(spread))
        self.level += on_level * bounded / spread
        self.slope += on_slope * bounded / spread
        level += spread * (bounded != gap)  # an outlier or a jump; if it lasts, the level soon follows
        self.covariance = [
            level - on_level**2 / spread,
            both - on_level * on_slope / spread,
            slope - on_slope**2 / spread,
        ]
        self.scatter += self.gain * (min((gap - shift) ** 2, 9 * spread) - self.scatter)

    def learn_shape(self, shape: np.ndarray, mismatch: float) -> None:
        both = np.isfinite(shape + self.shape)
        known, seen = self.shape[both], shape[both]
        scale = np.copysign(sqrt((known @ known + 1e-12) / (seen @ seen + 1e-12)), known @ seen)
        blend = np.where(both, self.shape + self.gain * (scale * shape - self.shape), self.shape)
        self.shape = np.where(np.isnan(blend), scale * shape, blend)
        self.shape_std = self.shape_std * sqrt(1 - self.gain)
        self.mismatch += self.gain * (min(mismatch, 9 * (self.mismatch + LEAST_MISMATCH)) - self.mismatch)

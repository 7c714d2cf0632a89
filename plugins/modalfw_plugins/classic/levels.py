"""A record at falling sampling rates, so that every mode is seen at a rate that suits it.

A level is the inverse transform of the lowest bins of the record's spectrum, which is decimation by an ideal filter.
Its channels are the principal components of the band that it answers for, after each is scaled by its noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from modalfw import Signals
from modalfw.dsp import outer_products

# All chosen.
_DECIMATION = 4
_TOP, _FIRST_TOP = 0.4, 0.49  # of a level's rate; above it, the level before is in charge
_OVERLAP = 1.05  # so that a mode on a border is not lost between two levels
_FEWEST_SAMPLES = 400  # in a level
_FEWEST_CYCLES = 5  # of the lowest mode
_MEDIAN_BINS = 20_000  # no more are read for a channel's scale
_LEAST_SCALE, _TINY = 1e-3, 1e-20  # the first is a share of the median channel's


@dataclass(frozen=True)
class Level:
    values: np.ndarray  # [R, T] principal components
    missing: np.ndarray  # [T] True where the record has a gap
    fs: float
    low_hz: float  # the band that this level answers for
    high_hz: float
    to_sensors: np.ndarray  # [S, R]

    def covers(self, frequency_hz: np.ndarray) -> np.ndarray:
        return (self.low_hz <= frequency_hz) & (frequency_hz <= self.high_hz)


def noise_scales(signals: Signals) -> np.ndarray:
    """[S] each channel's median spectral amplitude. Dividing by it keeps a loud or noisy channel from ruling."""
    scales = np.array([np.median(np.abs(row[:: 1 + len(row) // _MEDIAN_BINS])) for row in signals.spectrum], float)
    return np.maximum(scales, _LEAST_SCALE * np.median(scales) + _TINY)


def levels(signals: Signals, scales: np.ndarray, most_channels: int) -> Iterator[Level]:
    """From the full rate downwards. Each level keeps at most `most_channels` components, which bounds the work."""
    length, top = len(signals.values), _FIRST_TOP
    while True:
        following = 2 * (length // (2 * _DECIMATION))
        last = following < _FEWEST_SAMPLES
        low, high = _FEWEST_CYCLES if last else _TOP * following / _OVERLAP, top * length  # in bins
        spectrum = signals.spectrum[:, : length // 2 + 1]
        covariance = outer_products(spectrum[:, int(low) : int(high)]).real
        directions = np.linalg.eigh(covariance / np.outer(scales, scales))[1][:, ::-1][:, :most_channels]
        values = fft.irfft((directions.T / scales).astype(np.float32) @ spectrum, length, norm="ortho")
        duration_s = signals.duration_s
        missing = signals.missing[np.arange(length) * len(signals.missing) // length]
        yield Level(
            values.astype(float),
            missing,
            length / duration_s,
            low / duration_s,
            high / duration_s,
            scales[:, None] * directions,
        )
        if last:
            return
        length, top = following, _TOP * _OVERLAP

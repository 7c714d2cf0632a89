"""A cleaned record, as plugins receive it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from modalfw.base.arrays import read_only
from modalfw.data.geometry import Geometry

MIN_SAMPLES = 256
_STRETCHES = 16  # of a spectrum, of which the second quietest is a channel's floor; chosen


@dataclass(frozen=True, eq=False)
class Signals:
    """A record's usable channels as accelerations: finite, without offset, drift or tones, and of unit overall size.

    One factor scales all channels, so shapes keep their proportions. The arrays are read-only.
    """

    values: np.ndarray  # [T, S] float32
    fs: float  # Hz
    missing: np.ndarray  # [T] True where some channel's sample is only a stand-in for one that was absent
    geometry: Geometry | None = None  # its sensors are these S channels
    ground: np.ndarray | None = None  # [T, G] the supports' acceleration, on the same scale; none of the S channels
    foreign: tuple[int, ...] = ()  # positions among the S channels of those that share no motion with the rest

    @property
    def duration_s(self) -> float:
        return len(self.values) / self.fs

    @cached_property
    def spectrum(self) -> np.ndarray:
        """[S, T // 2 + 1] orthonormal FFT of each channel, computed once for all stages. Bin k is k / duration_s Hz."""
        return read_only(np.ascontiguousarray(fft.rfft(self.values.T, norm="ortho")))

    @cached_property
    def floors(self) -> np.ndarray:
        """[S] the `channel_scales` of `spectrum`, likewise computed once."""
        return read_only(channel_scales(self.spectrum))


def channel_scales(spectrum: np.ndarray) -> np.ndarray:
    """[S] each channel's amplitude in a quiet stretch of its spectrum [S, F]. It evens out noise and gain."""
    width = (spectrum.shape[1] - 1) // _STRETCHES
    stretches = spectrum[:, 1 : 1 + width * _STRETCHES].reshape(len(spectrum), _STRETCHES, width)
    parts = stretches.view(stretches.real.dtype)
    power = np.sort(np.einsum("sbk,sbk->sb", parts, parts), axis=1) / width
    return np.sqrt(power[:, 1] + 1e-12 * power[:, -1] + np.finfo(power.dtype).tiny)

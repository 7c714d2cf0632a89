"""A band of a spectrum as a short time series of its own: complex demodulation and decimation in one inverse FFT.

    z[n] = N^-1/2 sum over k of g(k) X[centre + k] exp(2 pi i k n / N),    n = 0 .. N - 1

The taper g is 1 near the centre, and g(k)^2 + g(N - k)^2 = 1 on its edges, which fold onto each other. So the band of
white noise is white.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from modalfw import _native

ROLL_OFF = 0.25  # chosen: of the rate, shared between the two edges' insides and outsides
TRIM = 2  # tuned: samples dropped at each end, where the record's end rings into its start
_MOSTLY_PRESENT = 0.05  # tuned: share of missing samples that a baseband sample may rest on


def unit_turns(phases: np.ndarray) -> np.ndarray:
    """exp(i phases) in single precision, which is ten times as fast."""
    phases, turns = phases.astype(np.float32), np.empty(phases.shape, np.complex64)
    turns.real, turns.imag = np.cos(phases), np.sin(phases)
    return turns


@dataclass(frozen=True)
class Baseband:
    """The band around FFT bin `centre` of a real record of `length` samples, shifted to zero, as `size` samples.

    The edges are tapered and folded so that white noise stays white and a knock stays short. A pole within
    `flat_reach` bins of the centre keeps its place. The band may reach past zero or Nyquist, into the mirror image.
    """

    length: int
    centre: int
    size: int

    @classmethod
    def around(cls, length: int, centre: float, flat_reach: float) -> "Baseband":
        size = fft.next_fast_len(int(2 * flat_reach / (1 - ROLL_OFF)) + 1)
        return cls(length, round(centre), min(size, int(length / (1 + ROLL_OFF)) - 1))

    @property
    def flat_reach(self) -> float:
        return self.size * (1 - ROLL_OFF) / 2

    @property
    def is_real(self) -> bool:
        return 2 * self.centre % self.length == 0

    @property
    def reach(self) -> int:
        return int(self.size * (1 + ROLL_OFF) / 2)

    @property
    def bins(self) -> slice:
        """The bins of a one-sided spectrum that the band rests on."""
        return slice(max(self.centre - self.reach, 0), min(self.centre + self.reach, self.length // 2) + 1)

    def gain(self, offsets: ArrayLike) -> np.ndarray:
        """The taper at these distances from the centre, in bins."""
        along = np.minimum(np.maximum(np.abs(offsets) - self.flat_reach, 0) / (ROLL_OFF * self.size), 1)
        return np.cos(np.pi / 2 * np.sin(np.pi / 2 * along) ** 2)

    def samples(self, part: np.ndarray, equaliser: ArrayLike = ()) -> np.ndarray:
        """[..., size - 2 TRIM] from `spectrum[..., self.bins]`, with the spectrum's own power density.

        `equaliser` holds the rising coefficients of a further gain: a polynomial in the offset over `size` / 2.
        """
        rows = part.reshape(-1, part.shape[-1])
        folded = np.empty((len(rows) + (0, 0, 2, 1)[len(rows) % 4], self.size), part.dtype)  # SciPy does four at once
        folded[len(rows) :] = 0
        fold = _native.fold_band if part.dtype == np.complex64 else _native.fold_double_band
        fold(rows, self.length, self.centre, ROLL_OFF, equaliser, folded[: len(rows)])
        series = fft.ifft(folded, norm="ortho", overwrite_x=True)[: len(rows), TRIM:-TRIM].reshape(*part.shape[:-1], -1)
        return series.real if self.is_real else series

    def missing(self, missing: np.ndarray) -> np.ndarray:
        """Which of `samples` rest on the record's `missing` ones."""
        times = missing.nonzero()[0]
        if not len(times):
            return np.zeros(self.size - 2 * TRIM, bool)
        edges = np.rint((np.arange(TRIM - 1, self.size - TRIM + 2) - 0.5) * self.length / self.size).astype(int)
        before = np.bincount(edges.searchsorted(times, "right"), minlength=len(edges))[: len(edges)].cumsum()
        return before[3:] - before[:-3] > _MOSTLY_PRESENT * 3 * self.length / self.size

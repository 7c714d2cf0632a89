"""A band of a spectrum as a short time series of its own: complex demodulation and decimation in one inverse FFT.

    z[n] = N^-1/2 sum over k of g(k) X[centre + k] exp(2 pi i k n / N),    n = 0 .. N - 1

The taper g is 1 near the centre, and g(k)^2 + g(N - k)^2 = 1 on its edges, which fold onto each other. So the band of
white noise is white.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

ROLL_OFF = 0.25  # chosen: of the rate, shared between the two edges' insides and outsides
TRIM = 2  # tuned: samples dropped at each end, where the record's end rings into its start
_CACHED = 1 << 19  # chosen: values; more are done a channel at a time
_MOSTLY_PRESENT = 0.05  # tuned: share of missing samples that a baseband sample may rest on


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
    def bins(self) -> slice:
        """The bins of a one-sided spectrum that the band rests on."""
        reach = int(self.size * (1 + ROLL_OFF) / 2)
        return slice(max(self.centre - reach, 0), min(self.centre + reach, self.length // 2) + 1)

    def gain(self, offsets: np.ndarray) -> np.ndarray:
        """The taper at these distances from the centre, in bins."""
        along = np.clip((np.abs(offsets) - self.flat_reach) / (ROLL_OFF * self.size), 0, 1)
        return np.cos(np.pi / 2 * np.sin(np.pi / 2 * along) ** 2)

    def samples(self, part: np.ndarray) -> np.ndarray:
        """[..., size - 2 TRIM] from `spectrum[..., self.bins]`, with the spectrum's own power density."""
        if part.ndim == 2 and part.size > _CACHED:
            series = np.empty((len(part), self.size - 2 * TRIM), part.real.dtype if self.is_real else part.dtype)
            for row, own in zip(series, part, strict=True):
                row[:] = self.samples(own)
            return series
        reach, bins = int(self.size * (1 + ROLL_OFF) / 2), self.bins
        below, above = reach - self.centre + bins.start, self.centre + reach + 1 - bins.stop
        top = part.shape[-1] - 1 + self.length % 2
        mirrors = part[..., 1 : below + 1][..., ::-1].conj(), part[..., top - above : top][..., ::-1].conj()
        whole = np.concatenate([mirrors[0], part, mirrors[1]], axis=-1) if below or above else part
        flat = int(self.flat_reach)
        taper = self.gain(np.arange(flat + 1, reach + 1, dtype=part.real.dtype))
        folded = np.zeros((*part.shape[:-1], self.size), part.dtype)
        folded[..., flat + 1 : reach + 1] = whole[..., reach + flat + 1 :] * taper
        folded[..., self.size - reach : self.size - flat] += whole[..., : reach - flat] * taper[::-1]
        folded[..., : flat + 1] = whole[..., reach : reach + flat + 1]
        folded[..., self.size - flat :] = whole[..., reach - flat : reach]
        series = fft.ifft(folded, norm="ortho", overwrite_x=True)[..., TRIM:-TRIM]
        return series.real if self.is_real else series

    def missing(self, missing: np.ndarray) -> np.ndarray:
        """Which of `samples` rest on the record's `missing` ones."""
        if not missing.any():
            return np.zeros(self.size - 2 * TRIM, bool)
        total = np.concatenate([[0], np.cumsum(missing)])
        edges = np.rint((np.arange(TRIM - 1, self.size - TRIM + 2) - 0.5) * self.length / self.size).astype(int)
        return total[edges[3:]] - total[edges[:-3]] > _MOSTLY_PRESENT * 3 * self.length / self.size

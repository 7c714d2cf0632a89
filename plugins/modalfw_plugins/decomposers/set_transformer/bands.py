"""Octave bands, so that every mode is seen at a few samples a cycle whatever the record's rate."""

from typing import NamedTuple

from modalfw.dsp import Baseband

_OVERLAP = 0.06  # of frequency, by which neighbouring bands both answer for a pole; tuned
_LEAST_BINS = 170  # an octave that ends below this has too few samples, and takes in all that lies under it; tuned
_LEAST_HALF = 480  # derived: bins that give the 720 samples from which a band affords its largest model


class Octave(NamedTuple):
    low: float  # FFT bins
    high: float
    baseband: Baseband

    @classmethod
    def between(cls, length: int, low: float, high: float) -> "Octave":
        reach = high * (1 + _OVERLAP / 2) - low * (1 - _OVERLAP)
        return cls(low, high, Baseband.around(length, (low + high) / 2, reach / 2))

    def halves(self) -> list["Octave"]:
        """The upper and the lower half, or nothing if they would be too short."""
        middle, length = (self.low + self.high) / 2, self.baseband.length
        if self.high - middle < max(_LEAST_HALF, _OVERLAP * self.high):
            return []
        return [self.between(length, middle, self.high), self.between(length, self.low, middle)]

    @property
    def covered(self) -> tuple[float, float]:
        """The bins between which it answers for a pole."""
        return self.low * (1 - _OVERLAP / 2), self.high * (1 + _OVERLAP / 2)


def octaves(length: int, first_ratio: float = 2.0) -> list[Octave]:
    """From Nyquist down, for a record of `length` samples. The top band spans `first_ratio` in frequency."""
    found, high, low = [], length / 2, length / 2 / first_ratio
    while high > _LEAST_BINS:
        found.append(Octave.between(length, low, high))
        high, low = low, low / 2
    return [*found, Octave(0, high, Baseband.around(length, 0, high * (1 + _OVERLAP)))]

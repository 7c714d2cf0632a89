"""One mode's signal: the spatially filtered band around it, shifted to zero and sampled at the band's own rate.

There a resonance with its centre at c bins and a half-width of w bins is the complex autoregression

    x[n+1] = a x[n] + load[n],    a = exp((i (c - c0) - w) 2 pi / size)

where c0 is the band's centre.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from modalfw.dsp import Baseband
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra

# How far the band reaches to each side, all tuned. A wider band tells more sharply when the load stops.
_REACH_SHARE, _REACH_WIDTHS = 0.35, 40  # at most this share of the frequency, and these half-widths
_AMPLE_BINS, _AMPLE_WIDTHS = 800, 7  # in a long record, the greater of these is enough
_LEAST_BINS, _LEAST_WIDTHS = 64, 3
_FLAT_SHARE = 0.75  # of the reach, that the taper leaves as it is
_SKIRT_BEND = 0.2  # tuned


@dataclass(frozen=True, eq=False)
class Band:
    """Frequencies are in FFT bins of the record."""

    index: int  # of the mode
    natural: float  # where its pole is thought to be
    width: float
    reach: float
    baseband: Baseband
    signal: np.ndarray  # [N] complex, of unit power
    power: float  # that it had
    missing: np.ndarray  # [N]
    joined: tuple[int, ...] = ()  # other candidates that are this mode at another time

    @classmethod
    def of(cls, spectra: ModalSpectra, index: int, least_reach: float = 0.0) -> "Band":
        natural, width = spectra.natural[index], spectra.widths[index]
        reach = min(_REACH_SHARE * natural, _REACH_WIDTHS * width, max(_AMPLE_BINS, _AMPLE_WIDTHS * width))
        reach = max(reach, _LEAST_WIDTHS * width, _LEAST_BINS, least_reach / _FLAT_SHARE)
        centre = max(min(spectra.damped[index], spectra.length // 2 - 1), 1)
        baseband = Baseband.around(spectra.length, centre, _FLAT_SHARE * reach)
        part = spectra.filters[index].astype(np.float32) @ spectra.spectrum[:, baseband.bins]
        if baseband.bins.start:
            part *= _skirt_correction(baseband)
        signal = baseband.samples(part)
        power = float(np.vdot(signal, signal).real) / len(signal) + 1e-30
        missing = baseband.missing(spectra.signals.missing)
        return cls(index, natural, width, reach, baseband, signal / np.sqrt(power), power, missing)

    @property
    def to_radians(self) -> float:
        """From bins to radians a sample."""
        return 2 * np.pi / self.baseband.size

    def transition(self, natural: float, width: float) -> complex:
        """The factor a of a pole."""
        damped = np.sqrt(max(natural**2 - width**2, 0))
        return complex(np.exp((1j * (damped - self.baseband.centre) - width) * self.to_radians))

    def share_of_record(self, samples: np.ndarray) -> np.ndarray:
        """When these samples are, from 0 at the record's start to 1 at its end."""
        return (samples + (self.baseband.size - len(self.signal)) / 2) / self.baseband.size

    def steadied(self, frequencies: np.ndarray, joined: tuple[int, ...]) -> "Band":
        """Demodulated, so that a pole that moves along the damped `frequencies` [N] rests at their mean."""
        mean = float(frequencies.mean())
        signal = self.signal * np.exp(-1j * self.to_radians * np.cumsum(frequencies - mean))
        return replace(self, natural=float(np.hypot(mean, self.width)), signal=signal, joined=joined)


def hann(size: int) -> np.ndarray:
    return np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2


def short_spectra(signal: np.ndarray, size: int) -> np.ndarray:
    """[B, size] spectra of Hann frames of an even `size` that overlap by half."""
    return fft.fft(sliding_window_view(signal, size)[:: size // 2] * hann(size))


def _skirt_correction(baseband: Baseband) -> np.ndarray:
    """1 + b u^3 (u - size / c0), for u from -1 to 1 across the band.

    A resonator in discrete time has skirts that level off and meet at the band's edges. An acceleration's fall on,
    and are higher above the peak than below it. The even term mends the first, and the odd term the second.
    """
    bins = baseband.bins
    across = (np.arange(bins.start, bins.stop, dtype=np.float32) - baseband.centre) * (2 / baseband.size)
    return 1 + _SKIRT_BEND * across * across * across * (across - baseband.size / baseband.centre)

"""One mode's signal: the spatially filtered band around it, shifted to zero and sampled at the band's own rate.

There a resonance with its centre at c bins and a half-width of w bins is the complex autoregression

    x[n+1] = a x[n] + load[n],    a = exp((i (c - c0) - w) 2 pi / size)

where c0 is the band's centre.
"""

import cmath
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from modalfw.dsp import Baseband, Loudness, loudness, unit_turns
from modalfw_plugins.estimators.likelihood.spectra import LEAST_WIDTH, ModalSpectra

# How far the band reaches to each side, all tuned. A wider band tells more sharply when the load stops.
_REACH_SHARE, _REACH_WIDTHS = 0.35, 40  # at most this share of the frequency, and these half-widths
_AMPLE_BINS, _AMPLE_WIDTHS = 800, 7  # in a long record, the greater of these is enough
_LEAST_BINS, _LEAST_WIDTHS = 64, 3
_FLAT_SHARE = 0.75  # of the reach, that the taper leaves as it is
_SKIRT_BEND = 0.2  # tuned
LOUDNESS_SPANS, _LOUD = 40, 0.25  # power is smoothed over this part of the record, and loud from this share; chosen


class Ringing(NamedTuple):
    """A pole in a band's signal."""

    offset: float  # from the band's centre
    width: float
    peak: float
    mode: int | None  # None for a mirror image, and for the drift at zero frequency


@dataclass(frozen=True, eq=False)
class Band:
    """Frequencies are in FFT bins of the record."""

    spectra: ModalSpectra
    index: int  # of the mode
    natural: float  # where its pole is thought to be
    width: float
    reach: float
    baseband: Baseband
    signal: np.ndarray  # [N] complex, of unit power
    power: float  # that it had
    missing: np.ndarray  # [N]
    joined: tuple[int, ...] = ()  # other candidates that are this mode at another time
    is_steadied: bool = False

    @classmethod
    def of(cls, spectra: ModalSpectra, index: int, least_reach: float = 0.0) -> "Band":
        natural, width = spectra.natural.item(index), spectra.widths.item(index)
        reach = min(_REACH_SHARE * natural, _REACH_WIDTHS * width, max(_AMPLE_BINS, _AMPLE_WIDTHS * width))
        reach = max(reach, _LEAST_WIDTHS * width, _LEAST_BINS, least_reach / _FLAT_SHARE)
        centre = max(min(spectra.damped.item(index), spectra.length // 2 - 1), 1)
        baseband = Baseband.around(spectra.length, centre, _FLAT_SHARE * reach)
        bins = baseband.bins
        part = spectra.mixed(spectra.filters[index], bins)
        signal = baseband.samples(part, _skirt_correction(baseband) if bins.start else ()).astype(complex)
        power = float(np.vdot(signal, signal).real) / len(signal) + 1e-30
        signal *= power**-0.5
        return cls(
            spectra, index, natural, width, reach, baseband, signal, power, baseband.missing(spectra.signals.missing)
        )

    @cached_property
    def ringing(self) -> list[Ringing]:
        """The band's own mode first. Then the others as far as they leak in, their mirror images, and drift."""
        spectra, index, baseband = self.spectra, self.index, self.baseband
        damped, widths, leaks = spectra.damped.tolist(), spectra.widths.tolist(), spectra.leaks[index].tolist()
        damped[index], widths[index] = math.sqrt(max(self.natural**2 - self.width**2, 0)), self.width
        modes = [index, *(other for other in range(len(leaks)) if other != index and other not in self.joined)]
        poles: list[tuple[float, float, float, int | None]] = [(damped[m], widths[m], leaks[m], m) for m in modes]
        if baseband.bins.stop - baseband.bins.start <= 2 * baseband.reach:
            poles += [(end - at, width, peak, None) for end in (0, spectra.length) for at, width, peak, _ in poles]
        poles.append((0, LEAST_WIDTH, spectra.drifts.item(index), None))
        centre, reach, flat = baseband.centre, baseband.reach, baseband.flat_reach
        return [
            Ringing(offset, width, peak if abs(offset) < flat else peak * float(baseband.gain(offset)) ** 2, mode)
            for at, width, peak, mode in poles
            if abs(offset := at - centre) < reach or mode == index
        ]

    @cached_property
    def loudness(self) -> Loudness:
        return loudness(self.signal, len(self.signal) // LOUDNESS_SPANS + 1, _LOUD)

    def spectrum(self, low: int, high: int) -> np.ndarray:
        """These bins of the mode's signal, steadied as far as the band reaches."""
        bins = self.spectra.mixed(self.spectra.filters[self.index], slice(low, high))
        if self.is_steadied:
            offsets = np.arange(low, low + len(bins)) - self.baseband.centre
            inside = np.abs(offsets) < self.baseband.flat_reach
            bins[inside] = fft.fft(self.signal, self.baseband.size, norm="ortho")[offsets[inside]] * self.power**0.5
        return bins

    @property
    def to_radians(self) -> float:
        """From bins to radians a sample."""
        return 2 * np.pi / self.baseband.size

    def transition(self, natural: float, width: float) -> complex:
        """The factor a of a pole."""
        damped = math.sqrt(max(natural**2 - width**2, 0))
        return cmath.exp(self.exponent(damped - self.baseband.centre, width))

    def exponent(self, offset: Any, width: float) -> Any:
        """The logarithm of a, for one offset from the band's centre or an array of them."""
        return (1j * offset - width) * self.to_radians

    def share_of_record(self, samples: np.ndarray) -> np.ndarray:
        """When these samples are, from 0 at the record's start to 1 at its end."""
        return (samples + (self.baseband.size - len(self.signal)) / 2) / self.baseband.size

    def steadied(self, frequencies: np.ndarray, joined: tuple[int, ...]) -> "Band":
        """Demodulated, so that a pole that moves along the damped `frequencies` [N] rests at their mean."""
        mean = float(frequencies.mean())
        signal = self.signal * unit_turns(self.to_radians * np.cumsum(mean - frequencies))
        return replace(self, natural=float(np.hypot(mean, self.width)), signal=signal, joined=joined, is_steadied=True)


def _skirt_correction(baseband: Baseband) -> tuple[float, ...]:
    """The coefficients of 1 + b u^3 (u - size / c0), for u from -1 to 1 across the band.

    A resonator in discrete time has skirts that level off and meet at the band's edges. An acceleration's fall on,
    and are higher above the peak than below it. The even term mends the first, and the odd term the second.
    """
    return 1, 0, 0, -_SKIRT_BEND * baseband.size / baseband.centre, _SKIRT_BEND

"""The paper's estimator: the peak of each response's Welch spectrum, and the decrement of its random decrement."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy import fft
from scipy.signal import welch

from modalfw import Decomposition, Mode, Rejected, Setup, Signals, option
from modalfw.dsp import modal_responses
from modalfw_plugins.classic.decay import fit_decay

_SEGMENT_CYCLES, _SIGNATURE_CYCLES = 128, 60
_SHORTEST_SEGMENT, _PADDING = 256, 8
_LONGEST_TRANSFORM = 1 << 20  # beyond this, padding adds only work
_REACH = 0.1  # of the frequency: how far from a filtered response's mode its peak is sought


@dataclass(frozen=True)
class Options:
    segment_length: int | None = option(None, "Samples in a Welch segment; by default 128 cycles.", above=0)
    segment_share: float = option(0.0, "A segment as a share of the response, in place of its length.", above=0)


class PeakRdt:
    """Gives no uncertainty. A decomposer's own responses are used; without them, a Wiener filter's."""

    def __init__(self, setup: Setup) -> None:
        self.options = setup.parse(Options)

    def estimate(self, signals: Signals, decomposition: Decomposition) -> Decomposition:
        responses = modal_responses(signals, decomposition.modes)
        found = [self._estimated(*pair, signals.fs) for pair in zip(decomposition.modes, responses, strict=True)]
        return replace(
            decomposition,
            modes=tuple(item for item in found if isinstance(item, Mode)),
            rejected=decomposition.rejected + tuple(item for item in found if isinstance(item, Rejected)),
        )

    def _estimated(self, mode: Mode, response: np.ndarray, fs: float) -> Mode | Rejected:
        if response.any():  # a decomposer that reads one stretch of the record leaves zeros around it
            response = np.trim_zeros(response)
        frequency_hz = self._peak(mode, response, fs)
        if frequency_hz is None:
            return Rejected(mode.frequency_hz, "the spectrum of its response has no peak there", mode.damping_ratio)
        length = min(round(_SIGNATURE_CYCLES * fs / frequency_hz), len(response) // 3)
        decay = fit_decay(_random_decrement(_near(response, frequency_hz / fs), length), fs)
        if decay is None:
            return Rejected(frequency_hz, "its random decrement signature does not decay")
        return replace(mode, frequency_hz=frequency_hz, damping_ratio=decay[1], frequency_std_hz=None, damping_std=None)

    def _peak(self, mode: Mode, response: np.ndarray, fs: float) -> float | None:
        automatic = max(min(round(_SEGMENT_CYCLES * fs / mode.frequency_hz), len(response) // 2), _SHORTEST_SEGMENT)
        segment = min(
            self.options.segment_length or ceil(self.options.segment_share * len(response)) or automatic, len(response)
        )
        padded = max(min(_PADDING * segment, _LONGEST_TRANSFORM), segment)
        # In pieces, since Welch's method holds all of its padded segments at once.
        pieces = np.array_split(response, max(1, min(len(response) // 2**18, len(response) // (8 * segment))))
        power = sum(welch(piece, fs, nperseg=segment, nfft=padded)[1] for piece in pieces)
        frequencies = fft.rfftfreq(padded, 1 / fs)
        reach = np.inf if mode.response is not None else _REACH * mode.frequency_hz + fs / segment
        lines = np.flatnonzero(np.abs(frequencies - mode.frequency_hz) <= reach)
        best = np.argmax(np.asarray(power)[lines]) if len(lines) else 0
        return float(frequencies[lines[best]]) if 0 < best < len(lines) - 1 else None


def _near(response: np.ndarray, cycles_per_sample: float) -> np.ndarray:
    """The analytic signal within half the frequency of a peak. An acceleration's flat tail would swamp the triggers."""
    size = fft.next_fast_len(len(response))
    inside = np.abs(fft.fftfreq(size) / cycles_per_sample - 1) < 0.5
    return fft.ifft(fft.fft(response, size) * inside)[: len(response)]


def _random_decrement(analytic: np.ndarray, length: int) -> np.ndarray:
    """The sum of the stretches that start where the response exceeds its standard deviation, signs made alike."""
    starts = analytic.real[: len(analytic) - length]
    triggers = np.sign(starts) * (np.abs(starts) > starts.std())
    size = fft.next_fast_len(len(analytic))
    return fft.ifft(fft.fft(analytic, size) * fft.fft(triggers, size).conj())[:length]

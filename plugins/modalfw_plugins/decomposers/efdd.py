"""Enhanced frequency domain decomposition, with automatic peak picking.

A mode is a peak of a singular value of the cross-spectrum, and its shape is the singular vector there. The spectrum
along that shape, as far as the shape holds, is a one-mode bell whose inverse transform is a free decay.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal import find_peaks

from modalfw import Decomposition, Mode, Rejected, Setup, Signals, mac, option
from modalfw_plugins.classic.decay import fit_decay
from modalfw_plugins.classic.levels import Level, levels, noise_scales
from modalfw_plugins.classic.screening import MAX_DAMPING, screened

_MOST_CHANNELS = 12
_SEGMENT, _AVERAGES = (128, 512), 12
_STANDARD_ERRORS, _LEAST_PROMINENCE = 5.0, 0.7  # of a peak in the logarithm of a singular value
_LEAKAGE = 0.01  # of the first singular value: below this, the second is no mode
_BELL_MAC, _BELL_REACH = 0.7, 0.25  # the reach is a share of the frequency


@dataclass(frozen=True)
class Options:
    segment_length: int | None = option(None, "Samples in a Welch segment; by default 128 to 512.", above=0)
    max_damping: float = option(MAX_DAMPING, "The largest damping ratio of a mode.", above=0)


class Efdd:
    def __init__(self, setup: Setup) -> None:
        self.options = setup.parse(Options)

    def decompose(self, signals: Signals) -> Decomposition:
        scales = noise_scales(signals)
        peaks = [peak for level in levels(signals, scales, _MOST_CHANNELS) for peak in self._peaks(level)]
        found = [candidate for _, candidate in sorted(peaks, key=lambda peak: -peak[0])]
        modes = [candidate for candidate in found if isinstance(candidate, Mode)]
        rejected = [candidate for candidate in found if isinstance(candidate, Rejected)]
        return screened(signals, scales, modes, rejected, self.options.max_damping)

    def _peaks(self, level: Level) -> Iterator[tuple[float, Mode | Rejected]]:
        """Each candidate, after its singular value."""
        length = level.values.shape[1]
        wanted = self.options.segment_length or np.clip(2 * length // _AVERAGES, *_SEGMENT)
        segment = int(np.clip(wanted, 16, length // 2))
        density, averages = _cross_spectrum(level, segment)
        powers, directions = np.linalg.eigh(density)
        powers, directions = powers[:, ::-1][:, :2], directions.transpose(0, 2, 1)[:, ::-1][:, :2]
        heights = np.log(np.maximum(powers, 1e-12 * powers.max()))
        spectrum = fft.rfft(level.values, 2 * length)  # padded, so that correlations do not wrap around
        for rank, curve in enumerate(heights.T):
            for peak in find_peaks(curve, prominence=max(_STANDARD_ERRORS / np.sqrt(averages), _LEAST_PROMINENCE))[0]:
                frequency_hz, shape = peak * level.fs / segment, directions[peak, rank]
                if not level.covers(frequency_hz):
                    continue
                if rank and powers[peak, 1] < _LEAKAGE * powers[peak, 0]:
                    yield 0.0, Rejected(frequency_hz, "it is the leakage of a far stronger mode")
                    continue
                first, last = _bell(density, directions, peak, shape)
                bins = slice(
                    max(int((first - 0.5) * 2 * length / segment), 1), int((last + 0.5) * 2 * length / segment)
                )
                bell = np.zeros(2 * length)
                bell[: spectrum.shape[1]][bins] = np.abs(shape.conj() @ spectrum[:, bins]) ** 2
                decay = fit_decay(fft.ifft(bell)[: length // 2], level.fs)
                yield (
                    powers[peak, rank],
                    (
                        Mode(*decay, level.to_sensors @ shape)
                        if decay
                        else Rejected(frequency_hz, "its correlation does not decay")
                    ),
                )


def _cross_spectrum(level: Level, segment: int) -> tuple[np.ndarray, float]:
    """Welch's estimate [F, R, R], and the number of independent averages in it."""

    def framed(rows: np.ndarray) -> np.ndarray:
        padded = np.pad(rows, ((0, 0), (segment // 2, segment // 2)))
        return np.lib.stride_tricks.sliding_window_view(padded, segment, 1)[:, :: segment // 3]

    frames, broken = framed(level.values), framed(level.missing[None])[0].any(1)
    used = np.flatnonzero(~broken | (broken.mean() > 0.5))  # a gap's edges put side lobes beside each peak
    density = np.zeros((segment // 2 + 1, len(frames), len(frames)), complex)
    for part in np.array_split(used, 1 + len(used) // 256):
        lines = fft.rfft(frames[:, part] * np.hanning(segment)).transpose(2, 0, 1)
        density += lines @ lines.conj().transpose(0, 2, 1)
    return density / (len(used) * segment), 2 * len(level.missing) / segment * len(used) / len(broken)


def _bell(density: np.ndarray, directions: np.ndarray, peak: int, shape: np.ndarray) -> tuple[int, int]:
    """The lines around a peak in which a singular vector keeps its shape, up to the valley before any other peak."""
    along = np.einsum("i,fij,j->f", shape.conj(), density, shape).real
    alike = mac(directions.reshape(-1, len(shape)), shape).reshape(len(density), -1).max(1) > _BELL_MAC
    ends = []
    for step in (-1, 1):
        line = lowest = peak
        while 0 < line + step < len(along) and abs(line - peak) < max(_BELL_REACH * peak, 3):
            line += step
            if abs(line - peak) > 2 and (not alike[line] or along[line] > 3 * along[lowest]):
                break
            lowest = line if along[line] < along[lowest] else lowest
        ends.append(lowest)
    return ends[0], ends[1]

"""Enhanced frequency domain decomposition, with automatic peak picking.

At each frequency the cross-spectrum is G(f) = U(f) S(f) U(f)^H. A mode is a peak of one of the first two singular
values, and its shape u is the singular vector there (Brincker, Zhang and Andersen, "Modal identification of output-only
systems using frequency domain decomposition", 2001). As far as a singular vector keeps that shape, the spectrum is the
bell of one mode, whose inverse transform is a free decay.

The bell here is not the singular value but |u^H Y(f)|^2, from the transform Y of the whole record, so that no segment's
window adds to the damping. The logarithm of an average of n spectra has a standard error of about 1 / sqrt(n).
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

# All chosen.
_MOST_CHANNELS = 12
_SEGMENT, _LEAST_SEGMENT, _AVERAGES = (128, 512), 16, 12  # the pair is the range of the default, in samples
_HOPS = 3  # segments that start within the length of one
_INDEPENDENT = 2  # Hann-windowed averages that count as independent, in that length
_MOST_BROKEN = 0.5  # segments with a gap are left out, unless they are a larger share
_SEGMENTS_AT_ONCE = 256
_RANKS, _DYNAMIC_RANGE = 2, 1e-12  # singular values that are searched, down to this share of the largest
_STANDARD_ERRORS, _LEAST_PROMINENCE = 5.0, 0.7  # of a peak in the logarithm of a singular value
_LEAKAGE = 0.01  # of the first singular value: below this, the second is no mode
_BELL_MAC, _BELL_REACH = 0.7, 0.25  # the reach is a share of the frequency
_PEAK_LINES = 2  # on each side, which belong to the bell whatever their shape
_NEXT_PEAK = 3  # a bell ends where the power rises to this many times the valley's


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
        wanted = self.options.segment_length or np.clip(_INDEPENDENT * length // _AVERAGES, *_SEGMENT)
        segment = int(np.clip(wanted, _LEAST_SEGMENT, length // 2))
        density, averages = _cross_spectrum(level, segment)
        powers, directions = np.linalg.eigh(density)
        powers, directions = powers[:, ::-1][:, :_RANKS], directions.transpose(0, 2, 1)[:, ::-1][:, :_RANKS]
        heights = np.log(np.maximum(powers, _DYNAMIC_RANGE * powers.max()))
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
        return np.lib.stride_tricks.sliding_window_view(padded, segment, 1)[:, :: segment // _HOPS]

    frames, broken = framed(level.values), framed(level.missing[None])[0].any(1)
    used = np.flatnonzero(~broken | (broken.mean() > _MOST_BROKEN))  # a gap's edges put side lobes beside each peak
    density = np.zeros((segment // 2 + 1, len(frames), len(frames)), complex)
    for part in np.array_split(used, 1 + len(used) // _SEGMENTS_AT_ONCE):
        lines = fft.rfft(frames[:, part] * np.hanning(segment)).transpose(2, 0, 1)
        density += lines @ lines.conj().transpose(0, 2, 1)
    return density / (len(used) * segment), _INDEPENDENT * len(level.missing) / segment * len(used) / len(broken)


def _bell(density: np.ndarray, directions: np.ndarray, peak: int, shape: np.ndarray) -> tuple[int, int]:
    """The lines around a peak in which a singular vector keeps its shape, up to the valley before any other peak."""
    along = np.einsum("i,fij,j->f", shape.conj(), density, shape).real
    alike = mac(directions.reshape(-1, len(shape)), shape).reshape(len(density), -1).max(1) > _BELL_MAC
    ends = []
    for step in (-1, 1):
        line = lowest = peak
        while 0 < line + step < len(along) and abs(line - peak) < max(_BELL_REACH * peak, _PEAK_LINES + 1):
            line += step
            if abs(line - peak) > _PEAK_LINES and (not alike[line] or along[line] > _NEXT_PEAK * along[lowest]):
                break
            lowest = line if along[line] < along[lowest] else lowest
        ends.append(lowest)
    return ends[0], ends[1]

"""How the channels move together at the record's strongest resonances."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from modalfw.dsp import energy

STEPS = 128  # chosen: bins of a peak's band at most, and so its samples in time
_MOST_PEAKS = 12  # chosen
_INCOHERENCE = 1e-3  # chosen: the least, so that no band counts without bound
_CHANCE = 10.0  # tuned: nats of dependence that chance hardly reaches, in one band and again in their sum
_TELLING = 2 * _CHANCE / np.log(2)  # derived: independent values at which a coherence of a half at one peak shows
_PARTNERS = 8  # chosen: channels against which one is set
_GROUP_SHARE = 0.012  # chosen: width of a group of bins over its frequency, about a half-width of a mode
_LEAST_GROUP = 6  # chosen: bins
_FLANK = 12  # chosen: groups on either side in which a peak's valleys are sought
_FLANKS = np.outer(np.arange(1, _FLANK + 1), [-1, 1])[..., None]
_PROMINENCE = 3.0  # tuned: power of a peak over the higher of its valleys
_SLOPE_GROUPS = 4  # chosen: over which a peak's fall is read
_LOUDEST = 2.5  # tuned: the most that a moment counts, over the mean
_BAND_GROUPS = 2.0  # tuned: groups on either side that belong to a peak


@dataclass(frozen=True)
class Peaks:
    centres: np.ndarray  # [M] in FFT bins, weighted by power
    distances: np.ndarray  # [M, STEPS] of a band's bins from its centre
    series: np.ndarray  # [M, S, STEPS] complex: each peak's band in time, of unit length
    sizes: np.ndarray  # [M, S] the lengths that were divided out
    counts: np.ndarray  # [M] the independent values in each band
    damping: np.ndarray  # [M] a rough ratio, from how fast each peak falls; noise raises it

    @property
    def rates(self) -> np.ndarray:
        """[M] in radians over the record."""
        return 2 * np.pi * self.centres

    @cached_property
    def likeness(self) -> np.ndarray:
        """[S, S] how far two channels are loud at the same peaks. No clock changes it."""
        shares = self.sizes / np.linalg.norm(self.sizes, axis=1, keepdims=True)
        return shares.T @ shares

    @cached_property
    def against_loudest(self) -> tuple[np.ndarray, np.ndarray]:
        """[M, S, STEPS] each channel's products with its peak's loudest one, in time and in frequency."""
        loudest = np.arange(len(self.series)), self.sizes.argmax(1)
        in_time, in_frequency = (
            z * z[loudest][:, None].conj() for z in (self.series, fft.fft(self.series, norm="ortho"))
        )
        in_time[loudest] = in_frequency[loudest] = 0
        return in_time, in_frequency

    @cached_property
    def alone(self) -> np.ndarray:
        """[S] True for a channel that is coherent with none of the loudest at any peak."""
        loudest = np.argsort(-self.sizes)[:, :_PARTNERS]  # [M, J]
        others = self.series[np.arange(len(loudest))[:, None], loudest]
        coherences = np.abs(others.conj() @ self.series.swapaxes(1, 2)) ** 2  # [M, J, S]
        coherences[loudest[..., None] == np.arange(self.sizes.shape[1])] = 0
        return (link(self.dependence(coherences.max(1))) <= 0) & (self.counts.mean() > _TELLING)

    def dependence(self, coherences: np.ndarray) -> np.ndarray:
        """Of coherences [M, ...] at the peaks."""
        return dependence(coherences.T, self.counts.astype(coherences.dtype)).T

    def partners(self, channel: int, among: np.ndarray, count: int | None = None) -> np.ndarray:
        """The few channels that are most like this one."""
        return among[np.argsort(-self.likeness[channel, among])[: count or _PARTNERS]]


def dependence(coherences: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The log likelihood ratio -n log(1 - g) of a coherence g from n values. Without any, it is about 1."""
    return -counts * np.log1p(_INCOHERENCE - coherences)


def link(dependences: np.ndarray) -> np.ndarray:
    """Positive where the bands along the first axis show that two channels share some motion."""
    return np.maximum(dependences - _CHANCE, 0).sum(0) - _CHANCE


class Survey(NamedTuple):
    """What the searches for clocks, foreign channels and tones start from."""

    spectrum: np.ndarray  # [S, F] one-sided
    scales: np.ndarray  # [S, 1] factors that make each channel count alike
    power: np.ndarray  # [F] of the channels so scaled
    peaks: Peaks

    @classmethod
    def of(cls, spectrum: np.ndarray) -> "Survey":
        parts = spectrum.view(np.float32)
        weights = spectrum.shape[1] / np.array([row @ row for row in parts])
        squares = np.einsum("s,sk,sk->k", weights, parts, parts)
        power, scales = squares[::2] + squares[1::2], np.sqrt(weights)[:, None]
        return cls(spectrum, scales, power, _find_peaks(spectrum, power, scales))


@lru_cache(maxsize=1)
def group_edges(bins: int) -> np.ndarray:
    """Groups of bins that widen with frequency."""
    knee = round(_LEAST_GROUP / _GROUP_SHARE)
    wide = knee * (1 + _GROUP_SHARE) ** np.arange(np.log(bins / knee) / np.log1p(_GROUP_SHARE))
    return np.concatenate([np.arange(1, min(knee, bins) - _LEAST_GROUP, _LEAST_GROUP), wide.astype(int)])


def _find_peaks(spectrum: np.ndarray, power: np.ndarray, scales: np.ndarray) -> Peaks:
    edges = group_edges(len(power))
    widths = np.diff(edges)
    # A mean of logarithms passes over a machine's narrow lines.
    levels = np.add.reduceat(np.log(power[: edges[-1]] + np.float32(1e-30)), edges[:-1]) / widths
    flanks = levels.take(np.arange(len(levels)) + _FLANKS, mode="clip")
    valleys = np.where(np.maximum.accumulate(flanks) > levels, levels, flanks).min(0)  # before any higher ground
    prominence = levels - valleys.max(0)
    tops = np.flatnonzero(prominence > np.log(_PROMINENCE))
    tops = tops[np.argsort(-prominence[tops])[:_MOST_PEAKS]]

    offsets = np.arange(STEPS) - STEPS // 2
    bins = (edges[tops] + widths[tops] // 2)[:, None] + offsets
    inside = (np.abs(offsets) <= _BAND_GROUPS * widths[tops, None]) & (bins > 0) & (bins < len(power))
    weights = power.take(bins, mode="clip").astype(float) * inside
    factors = (inside * weights.sum(1, keepdims=True) ** -0.5).astype(np.float32)[:, None] * scales
    series = fft.ifft(spectrum.take(bins, axis=1, mode="clip").swapaxes(0, 1) * factors, norm="ortho")
    # One gain for all channels changes no phase between them, and lets the quiet moments count beside a blow.
    energies = energy(series)
    in_time = energies.sum(1)
    gains = np.minimum(_LOUDEST * in_time.mean(1, keepdims=True) / in_time, 1)
    # A tone fills few bins, and a blow few moments.
    counts = np.minimum(2 * _participation(weights), _participation(in_time * gains) * inside.mean(1) * 2)
    sizes = np.sqrt(energies @ gains[..., None])[..., 0] + np.float32(1e-20)
    centres = (weights * bins).sum(1) / weights.sum(1)
    # A resonance falls as 1 / (1 + (distance / half-width)^2).
    fall = np.exp(levels[tops] - flanks[:_SLOPE_GROUPS, :, tops].min(0).mean(0)) - 1
    damping = _SLOPE_GROUPS * widths[tops] / centres / np.sqrt(np.maximum(fall, 1e-3))
    counts = np.minimum(counts, inside.sum(1))
    return Peaks(
        centres, bins - centres[:, None], series * (np.sqrt(gains)[:, None] / sizes[..., None]), sizes, counts, damping
    )


def _participation(weights: np.ndarray) -> np.ndarray:
    return weights.sum(1) ** 2 / (weights**2).sum(1)

"""The faults that one channel shows on its own: gaps, stuck and clipped stretches, drift and spikes."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from modalfw_plugins.cleaners.standard.images import held_share
from modalfw_plugins.cleaners.standard.stretches import NONE, lengths, runs

_STUCK = 32  # chosen: equal samples in a row
_LIVELY = 8  # chosen: different values among as many samples beside them
_BLOCK = 32  # chosen: samples over which a spike's surroundings are judged, on either side
_SPIKE_OVER_SURROUNDINGS = 12.0  # tuned: times their mean size
_SPIKE_OVER_CHANNEL = 6.0  # derived: standard deviations, which a Gaussian sample passes twice in 10^9
_CLIPPED = 8  # chosen: samples on the extreme value
_ROUNDING = 1e-13  # chosen: of a channel's peak, what subtracting a trend leaves in float64


@dataclass(frozen=True)
class Channel:
    """Stretches are [n, 2], and hold a first guess."""

    size: float  # root mean square in the channel's unit; 0 if it holds no vibration
    gaps: np.ndarray
    absent_share: float
    spikes: np.ndarray
    clipped: np.ndarray
    fresh_share: float = 1.0  # of the samples, where a slower sensor's values are held or spaced out

    @property
    def unknown(self) -> np.ndarray:
        return np.concatenate([self.gaps, self.spikes, self.clipped])


def prepare_channel(raw: np.ndarray, out: np.ndarray) -> Channel:
    """Write the samples to `out` [T], without their trend and of unit size."""
    samples = raw.astype(float)
    absent = ~np.isfinite(samples)
    for start, stop in _stuck(samples):
        absent[start:stop] = True
    gaps = runs(absent)
    absent_share = float(lengths(gaps).sum() / len(raw))
    present = samples[~absent] if len(gaps) else samples
    if len(present) < 2 or (low := present.min()) == (high := present.max()):
        return Channel(0.0, gaps, absent_share, NONE, NONE)
    fresh_share = held_share(samples, len(gaps))
    limits = _limits(present, low, high, _CLIPPED / fresh_share)
    clipped = runs(np.isin(samples, limits) & ~absent) if limits else NONE
    peak = max(-low, high)
    samples /= peak  # squares of any unit then stay in range

    samples[absent] = 0.0
    samples -= trend(samples, absent if len(gaps) else None)
    _bridge(samples, absent, gaps)
    spiked = _spikes(samples)
    spikes = runs(spiked)
    if len(spikes):
        _bridge(samples, spiked, spikes)
        samples -= trend(samples, absent if len(gaps) else None)
        clipped = clipped[~spiked[clipped[:, 0]]]

    size = np.sqrt(samples @ samples / len(samples))
    if size < max(_ROUNDING, np.finfo(raw.dtype).eps / 2):
        return Channel(0.0, gaps, absent_share, NONE, NONE)
    np.multiply(samples, 1 / size, out=out)
    gaps = gaps[lengths(gaps) > 1 / fresh_share] if fresh_share < 1 else gaps  # the blanks between values are no gaps
    return Channel(float(size * peak), gaps, float(lengths(gaps).sum() / len(raw)), spikes, clipped, fresh_share)


def _stuck(samples: np.ndarray) -> list[tuple[int, int]]:
    """Stretches of one value that interrupt a lively signal. A quiet signal on a coarse scale has innocent ones."""
    repeats = samples[1:] == samples[:-1]
    if np.count_nonzero(repeats) < _STUCK:
        return []
    level = runs(repeats)
    return [
        (start, stop + 1)
        for start, stop in level[lengths(level) >= _STUCK]
        if len(np.unique(samples[max(0, start - _STUCK) : start] if start else samples[stop:][:_STUCK])) > _LIVELY
    ]


def _limits(samples: np.ndarray, low: float, high: float, fewest: float) -> list[float]:
    """The extremes on which samples pile up: over twice as many as on the value just inside, on a fine scale."""
    limits = []
    for extreme in (low, high):
        piled = np.count_nonzero(samples == extreme)
        if piled >= fewest:
            distance = np.abs(samples - extreme)
            step = distance[distance > 0].min()
            if piled > 2 * np.count_nonzero(distance == step) + fewest and step * _LIVELY < high - low:
                limits.append(extreme)
    return limits


@lru_cache(maxsize=1)
def _trend_basis(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A line's basis [2, T], its tapered copy, and their products. The taper keeps vibration out of the fit."""
    time = np.linspace(-1, 1, length)
    basis = np.array([np.ones(length), time])
    tapered = basis * ((1 - time * time) ** 3 + 1e-9)
    return basis, tapered, tapered @ basis.T


def trend(samples: np.ndarray, absent: np.ndarray | None = None) -> np.ndarray:
    """[T] the line through the samples that are not absent."""
    basis, tapered, products = _trend_basis(len(samples))
    if absent is None:
        offset, slope = tapered @ samples / products.diagonal()
    else:
        tapered = tapered * ~absent
        offset, slope = np.linalg.lstsq(tapered @ basis.T, tapered @ samples, rcond=None)[0]
    return offset + slope * basis[1]


def _bridge(samples: np.ndarray, absent: np.ndarray, gaps: np.ndarray) -> None:
    """A first guess: a line across a short gap, and between the levels on the two sides of a long one."""
    if len(gaps) and not absent.all():
        samples[absent] = np.interp(np.flatnonzero(absent), np.flatnonzero(~absent), samples[~absent])
    for start, stop in gaps[lengths(gaps) > _BLOCK]:
        sides = samples[max(2 * start - stop, 0) : start], samples[stop : 2 * stop - start]
        levels = [side.mean() for side in sides if len(side)] or [0.0]
        samples[start:stop] = np.linspace(levels[0], levels[-1], stop - start)


def _spikes(samples: np.ndarray) -> np.ndarray:
    """Lone samples far above both the channel and their surroundings. A knock rings on, so it stays."""
    sizes = np.abs(samples)
    large = sizes > _SPIKE_OVER_CHANNEL * np.sqrt(samples @ samples / len(samples))
    at = np.flatnonzero(large)
    if len(at):
        around = at[:, None] + np.arange(-_BLOCK, _BLOCK + 1)
        inside = (around >= 0) & (around < len(sizes))
        surroundings = ((sizes.take(around, mode="clip") * inside).sum(1) - sizes[at]) / (inside.sum(1) - 1)
        large[at] = sizes[at] > _SPIKE_OVER_SURROUNDINGS * surroundings
    return large

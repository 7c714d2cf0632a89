"""The faults that one channel shows on its own: gaps, stuck and clipped stretches, drift and spikes."""

import math
from dataclasses import dataclass

import numpy as np

from modalfw.dsp import remove_trend, runs
from modalfw_plugins.cleaners.standard.images import held_share
from modalfw_plugins.cleaners.standard.stretches import NONE, lengths

_STUCK = 32  # chosen: equal samples in a row
_LIVELY = 8  # chosen: different values among as many samples beside them
_BLOCK = 32  # chosen: samples over which a spike's surroundings are judged, on either side
_SPIKE_OVER_SURROUNDINGS = 12.0  # tuned: times their mean size
_SPIKE_OVER_CHANNEL = 6.0  # derived: standard deviations, which a Gaussian sample passes twice in 10^9
_RINGING = 3.0  # chosen: mean size after a blow over that before it
_CLIPPED = 8  # chosen: samples on the extreme value
_ROUNDING = 1e-13  # chosen: of a channel's peak, what subtracting a trend leaves in float64
_LEAST_PEAK = 1e-308  # derived: the inverse of less is not finite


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
    def is_whole(self) -> bool:
        return not (len(self.gaps) or len(self.spikes) or len(self.clipped))

    @property
    def unknown(self) -> np.ndarray:
        return np.concatenate([self.gaps, self.spikes, self.clipped])


def prepare_channel(raw: np.ndarray, out: np.ndarray) -> Channel:
    """Write the samples to `out` [T], without their trend and of unit size."""
    raw = np.ascontiguousarray(raw)
    low, high, repeats = float(raw.min()), float(raw.max()), raw[1:] == raw[:-1]
    stuck, absent, gaps, present = _stuck(raw, repeats), None, NONE, raw
    if stuck or not (math.isfinite(low) and math.isfinite(high)):
        absent = ~np.isfinite(raw)
        for start, stop in stuck:
            absent[start:stop] = True
        gaps, present = runs(absent), raw[~absent]
        low, high = float(present.min(initial=np.inf)), float(present.max(initial=-np.inf))
    unusable = Channel(0.0, gaps, 1 - len(present) / len(raw), NONE, NONE)
    if not low < high:
        return unusable
    fresh_share = held_share(raw, repeats, len(gaps))
    clipped = NONE
    if limits := _limits(present, low, high, _CLIPPED / fresh_share):
        clipped = runs(np.isin(raw, limits) if absent is None else np.isin(raw, limits) & ~absent)
    peak = max(-low, high, _LEAST_PEAK)
    samples = raw.astype(float)
    samples *= 1 / peak  # squares of any unit then stay in range

    power, largest = remove_trend(samples, absent)
    if absent is not None:
        _bridge(samples, absent, gaps)
        power = samples @ samples
    spikes = NONE
    if largest > (least := _SPIKE_OVER_CHANNEL**2 * power / len(raw)):
        spiked = _spikes(samples, least**0.5)
        if len(spikes := runs(spiked)):
            _bridge(samples, spiked, spikes)
            remove_trend(samples, absent)
            if absent is not None:
                _bridge(samples, absent, gaps)
            power, clipped = samples @ samples, clipped[~spiked[clipped[:, 0]]]

    size = math.sqrt(power / len(raw))
    if size < max(_ROUNDING, np.finfo(raw.dtype).eps / 2):
        return unusable
    samples *= 1 / size
    out[:] = samples
    if fresh_share < 1:
        gaps = gaps[lengths(gaps) > 1 / fresh_share]  # the blanks between values are no gaps
    absent_share = float(lengths(gaps).sum() / len(raw)) if len(gaps) else 0.0
    return Channel(size * peak, gaps, absent_share, spikes, clipped, fresh_share)


def _stuck(samples: np.ndarray, repeats: np.ndarray) -> list[tuple[int, int]]:
    """Stretches of one value that interrupt a lively signal. A quiet signal on a coarse scale has innocent ones."""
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
            distance = np.abs(samples.astype(float) - extreme)
            step = distance[distance > 0].min()
            if piled > 2 * np.count_nonzero(distance == step) + fewest and step * _LIVELY < high - low:
                limits.append(extreme)
    return limits


def _bridge(samples: np.ndarray, absent: np.ndarray, gaps: np.ndarray) -> None:
    """A first guess: a line across a short gap, and between the levels on the two sides of a long one."""
    if len(gaps) and not absent.all():
        samples[absent] = np.interp(np.flatnonzero(absent), np.flatnonzero(~absent), samples[~absent])
    for start, stop in gaps[lengths(gaps) > _BLOCK]:
        sides = samples[max(2 * start - stop, 0) : start], samples[stop : 2 * stop - start]
        levels = [side.mean() for side in sides if len(side)] or [0.0]
        samples[start:stop] = np.linspace(levels[0], levels[-1], stop - start)


def _spikes(samples: np.ndarray, least: float) -> np.ndarray:
    """Lone samples above `least` and far above their surroundings. A knock rings on, so it stays."""
    sizes = np.abs(samples)
    large = sizes > least
    (at,) = large.nonzero()
    if len(at):
        around = at[:, None] + np.arange(-_BLOCK, _BLOCK + 1)
        inside = (around >= 0) & (around < len(sizes))
        near = sizes.take(around, mode="clip") * inside
        before, after = (
            near[:, side].sum(1) / inside[:, side].sum(1).clip(1) for side in (np.s_[:_BLOCK], np.s_[-_BLOCK:])
        )
        rings_on = (after > _RINGING * before) & (at > 0)
        large[at] = (sizes[at] > _SPIKE_OVER_SURROUNDINGS * (near.sum(1) - sizes[at]) / (inside.sum(1) - 1)) & ~rings_on
    return large

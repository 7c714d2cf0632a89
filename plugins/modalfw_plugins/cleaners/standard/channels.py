"""Repairing one channel: gaps, stuck stretches, drift and spikes."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

_STUCK = 32  # equal samples in a row
_BLOCK = 32  # samples over which a spike's surroundings are judged, on either side
_SPIKE_OVER_SURROUNDINGS = 12.0  # times their mean size
_SPIKE_OVER_CHANNEL = 6.0  # times its standard deviation
_CLIPPED = 8  # samples on the extreme value
_NONE = np.zeros((0, 2), int)


@dataclass(frozen=True)
class Channel:
    samples: np.ndarray  # [T] float32, of unit size
    size: float  # root mean square in the record's unit; 0 if the channel holds no vibration
    gaps: np.ndarray  # [n, 2] start and stop of each filled stretch
    spikes: np.ndarray  # [n, 2] likewise
    clipped: int = 0
    fresh_share: float = 1.0  # of the samples, where a slower sensor's values are held or spaced out

    @property
    def absent_share(self) -> float:
        return float((self.gaps[:, 1] - self.gaps[:, 0]).sum() / len(self.samples))


def prepare_channel(raw: np.ndarray, unit_factor: float) -> Channel:
    samples = raw.astype(float)
    absent = ~np.isfinite(samples)
    for start, stop in _stuck(samples):
        absent[start:stop] = True
    gaps = _runs(absent)
    present = samples[~absent] if len(gaps) else samples
    if len(present) < 2 or (low := present.min()) == (high := present.max()):
        return Channel(np.zeros(len(raw), np.float32), 0.0, gaps, _NONE)
    clipped = _clipped(present, low, high)
    fresh_share = _fresh_share(samples, gaps)
    peak = max(-low, high)
    samples /= peak  # squares of any unit then stay in range

    samples[absent] = 0.0
    _remove_trend(samples, absent if len(gaps) else None)
    _bridge(samples, absent, gaps)
    spiked = _spikes(samples)
    spikes = _runs(spiked)
    if len(spikes):
        _bridge(samples, spiked, spikes)
        _remove_trend(samples, absent if len(gaps) else None)

    if fresh_share < 1:
        samples = _without_images(samples, fresh_share)

    size = np.sqrt(samples @ samples / len(samples))
    if size < max(1e-13, np.finfo(raw.dtype).eps / 2):  # only rounding is left
        return Channel(np.zeros(len(raw), np.float32), 0.0, gaps, _NONE)
    return Channel(
        (samples / size).astype(np.float32), float(size * peak * unit_factor), gaps, spikes, clipped, fresh_share
    )


def _runs(mask: np.ndarray) -> np.ndarray:
    """[n, 2] start and stop of each stretch of True."""
    if not mask.any():
        return _NONE
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _stuck(samples: np.ndarray) -> list[tuple[int, int]]:
    """Stretches of one value that interrupt a lively signal. A quiet signal on a coarse scale has innocent ones."""
    repeats = samples[1:] == samples[:-1]
    if np.count_nonzero(repeats) < _STUCK:
        return []
    runs = _runs(repeats)
    return [
        (start, stop + 1)
        for start, stop in runs[runs[:, 1] - runs[:, 0] >= _STUCK]
        if len(np.unique(samples[max(0, start - _STUCK) : start] if start else samples[stop:][:_STUCK])) > _STUCK // 4
    ]


def _fresh_share(samples: np.ndarray, gaps: np.ndarray) -> float:
    """The rate of new values over the record's rate, if nearly every new value is followed by a copy or a blank."""
    blanked = len(gaps) > len(samples) / 64
    fresh = np.isfinite(samples) if blanked else samples[1:] != samples[:-1]
    if np.count_nonzero(fresh[1:] & fresh[:-1]) > 0.01 * np.count_nonzero(fresh):
        return 1.0
    spacings = np.diff(np.flatnonzero(fresh))
    if len(spacings) < _STUCK:
        return 1.0
    regular = spacings[np.abs(spacings - np.median(spacings)) <= 1]
    return float(1 / regular.mean()) if len(regular) > 0.9 * len(spacings) else 1.0


def _without_images(samples: np.ndarray, fresh_share: float) -> np.ndarray:
    """Above its own Nyquist frequency, a slower sensor shows mirror images of its modes."""
    spectrum = fft.rfft(samples)
    spectrum *= np.clip(10 * (1 - np.linspace(0, 1 / fresh_share, len(spectrum))), 0, 1) ** 2
    return fft.irfft(spectrum, len(samples))


def _clipped(samples: np.ndarray, low: float, high: float) -> int:
    """How many samples pile up on an extreme: more than on the values just inside it."""
    count = 0
    for extreme in (low, high):
        piled = np.count_nonzero(samples == extreme)
        if piled >= _CLIPPED:
            distance = np.abs(samples - extreme)
            if piled > 2 * np.count_nonzero(distance == distance[distance > 0].min()) + _CLIPPED:
                count += int(piled)
    return count


@lru_cache(maxsize=1)
def _trend_basis(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A line's basis [2, T], its tapered copy, and their products. The taper keeps vibration out of the fit."""
    time = np.linspace(-1, 1, length)
    basis = np.array([np.ones(length), time])
    tapered = basis * ((1 - time * time) ** 3 + 1e-9)
    return basis, tapered, tapered @ basis.T


def _remove_trend(samples: np.ndarray, absent: np.ndarray | None) -> None:
    basis, tapered, products = _trend_basis(len(samples))
    if absent is None:
        offset, slope = tapered @ samples / products.diagonal()
    else:
        tapered = tapered * ~absent
        offset, slope = np.linalg.lstsq(tapered @ basis.T, tapered @ samples, rcond=None)[0]
    samples -= offset + slope * basis[1]


def _bridge(samples: np.ndarray, absent: np.ndarray, runs: np.ndarray) -> None:
    """Fill a short run between its neighbours, and a long one between the levels on its two sides."""
    if len(runs) and not absent.all():
        samples[absent] = np.interp(np.flatnonzero(absent), np.flatnonzero(~absent), samples[~absent])
    for start, stop in runs[runs[:, 1] - runs[:, 0] > _BLOCK]:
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

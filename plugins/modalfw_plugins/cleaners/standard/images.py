"""Channels whose values come more slowly than the record's rate, and are held, spaced out or interpolated.

If new values come r times a second, all that lies above r / 2 is a mirror image, X(r - f) = c(f) conj(X(f)), where c
depends only on how the samples between were made. Each mode then shows again, with its own shape.
"""

import numpy as np
from scipy import fft

_FEWEST_VALUES = 32  # chosen
_STRETCH = 1024  # chosen: samples that are searched for images
_MOST_FACTOR = 64  # derived: a slower rate leaves under 8 bins of the stretch to compare
_LINE_OVER_MEDIAN = 8.0  # derived: a Rayleigh variable exceeds this once in 2^64
_MIRRORED = 0.55  # tuned: coherence of a band with its mirror image
_SAME_RATE = 0.01  # chosen
_ROLL_OFF = 0.1  # chosen: share of the kept band over which it fades out
KEPT_BAND = (1 - _ROLL_OFF) / 2  # of the rate of new values


def held_share(samples: np.ndarray, gaps: int) -> float:
    """The rate of new values over the record's rate, if nearly every new value is followed by a copy or a blank."""
    blanked = gaps > len(samples) / _MOST_FACTOR
    fresh = np.isfinite(samples) if blanked else samples[1:] != samples[:-1]
    if np.count_nonzero(fresh[1:] & fresh[:-1]) > 0.01 * np.count_nonzero(fresh):
        return 1.0
    spacings = np.diff(np.flatnonzero(fresh))
    if len(spacings) < _FEWEST_VALUES:
        return 1.0
    regular = spacings[np.abs(spacings - np.median(spacings)) <= 1]
    return float(1 / regular.mean()) if len(regular) > 0.9 * len(spacings) else 1.0


def interpolated_shares(rows: np.ndarray) -> np.ndarray:
    """[S] the rate from which each of `rows` [S, T] was interpolated, over the record's rate; or 1.

    With its spectrum made flat, such a channel is a train of pulses, so its square has a line at r. That line may be
    an alias, or come from a machine that rattles, so the mirror image itself decides.
    """
    size = min(_STRETCH, rows.shape[1] // 2 * 2)
    start = (rows.shape[1] - size) // 2
    spectra = fft.rfft(rows[:, start : start + size] * np.hanning(size).astype(np.float32))
    phases = spectra / (np.abs(spectra) + np.finfo(np.float32).tiny)
    lines = np.abs(fft.rfft(fft.irfft(phases) ** 2))
    lines[:, : _STRETCH // _MOST_FACTOR] = 0
    tops, shares = lines.max(1), np.ones(len(rows))
    for channel in np.flatnonzero(tops > _MIRRORED / 3):
        own = lines[channel]
        found = np.flatnonzero(own > max(tops[channel] / 2, _LINE_OVER_MEDIAN * np.median(own)))
        circle = np.concatenate([phases[channel], phases[channel, -2:0:-1].conj()])
        for rate in np.union1d(found, size - found):
            products = circle[1 : rate // 2] * circle[rate - 1 : rate - rate // 2 : -1]
            if abs(products.mean()) > _MIRRORED:
                shares[channel] = _centre(own, min(rate, size - rate), rate > size / 2) / size
                break
    alike = np.abs(shares / shares[:, None] - 1) < _SAME_RATE
    return alike @ shares / alike.sum(1)


def _centre(lines: np.ndarray, near: int, aliased: bool) -> float:
    """The rate in bins, between those of the line."""
    size = 2 * (len(lines) - 1)
    bins = np.arange(near - 3, near + 4)
    centre = np.average(bins, weights=lines[np.minimum(bins, size - bins)] ** 2)
    return float(size - centre if aliased else centre)


def without_images(samples: np.ndarray, share: float) -> np.ndarray:
    spectrum = fft.rfft(samples)
    spectrum *= np.clip((1 - np.linspace(0, 1 / share, len(spectrum))) / _ROLL_OFF, 0, 1) ** 2
    return fft.irfft(spectrum, len(samples))

"""Channels whose values come more slowly than the record's rate, and are held, spaced out or interpolated.

If new values come r times a second, all that lies above r / 2 is a mirror image, X(r - f) = c(f) conj(X(f)), where c
depends only on how the samples between were made. Each mode then shows again, with its own shape.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

_FEWEST_VALUES = 32  # chosen
_MOST_SPACING = 64  # chosen: of values between blanks
_STRETCH = 2048  # chosen: samples that are searched for images
_MOST_FACTOR = 32  # tuned: a slower rate leaves too few bins of the stretch to compare
_LINE = 0.2  # tuned: height of a line over the mean square; noise reaches 0.1
_LOBE = np.arange(-3, 4)  # derived: bins of a line under the square of a Hann window
_LINE_OVER_MEDIAN = 4.0  # derived: a Rayleigh variable exceeds this once in 2^16
_WEAKER = 0.7  # chosen: the most that interpolation leaves of an image's amplitude
_MIRRORED = 0.6  # tuned, also on real records: coherence of a band with its mirror image
_SAME_RATE = 0.01  # chosen
_ROLL_OFF = 0.1  # chosen: share of the kept band over which it fades out
_TINY = 1e-37
KEPT_BAND = (1 - _ROLL_OFF) / 2  # of the rate of new values


def held_share(samples: np.ndarray, repeats: np.ndarray, gaps: int) -> float:
    """The rate of new values over the record's rate, if nearly every new value is followed by a copy or a blank.

    `repeats` [T - 1] is True where a sample equals the one before.
    """
    blanked = gaps > len(samples) / _MOST_SPACING
    fresh = np.isfinite(samples) if blanked else ~repeats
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
    taper, starts = _hann(size), (rows.shape[1] - size) * np.array([2, 1, 3]) // 4
    lines = np.abs(fft.rfft(fft.irfft(_flattened(fft.rfft(rows[:, starts[0] :][:, :size] * taper))) ** 2))
    lines[:, : _STRETCH // _MOST_FACTOR] = 0
    shares = np.ones(len(rows))
    for channel in np.flatnonzero(lines.max(1) > _LINE):
        stretches = rows[channel, starts[:, None] + np.arange(size)] * taper
        rates = _rates(lines[channel])
        for rate, following in zip(rates, np.append(rates[1:], np.inf), strict=False):
            if _mirroring(stretches, rate) > _MIRRORED:
                # A lone knock is mirrored too, but about any rate, and even blows about each multiple of theirs.
                others = rate + len(_LOBE), following if following < 1.5 * rate else 1.5 * rate
                if 2 * max(_mirroring(stretches, other) for other in others) < _MIRRORED:
                    shares[channel] = rate / size
                break
    if shares.min() == 1:
        return shares
    rates, which, counts = np.unique(shares, return_inverse=True, return_counts=True)
    alike = (np.abs(rates / rates[:, None] - 1) < _SAME_RATE) * counts
    return (alike @ rates / alike.sum(1))[which]


@lru_cache(maxsize=2)
def _hann(size: int) -> np.ndarray:
    return np.hanning(size).astype(np.float32)


def _mirroring(stretches: np.ndarray, rate: float) -> float:
    """The mean coherence of the band under half of `rate`, in bins, with its mirror image."""
    size, band = stretches.shape[1], slice(1, int(rate / 2))
    own, images = fft.fft([stretches, stretches * np.exp(2j * np.pi * rate * np.arange(size) / size)])[..., band]
    if np.linalg.norm(images) > _WEAKER * np.linalg.norm(own):
        return 0.0
    return float(np.abs(_flattened(own * images.conj()).mean(1)).mean())


def _flattened(spectrum: np.ndarray) -> np.ndarray:
    return spectrum * (1 / (np.abs(spectrum) + _TINY))


def _rates(lines: np.ndarray) -> np.ndarray:
    """In bins and rising: the strong lines of a one-sided spectrum, and the rates of which they may be aliases."""
    size = 2 * (len(lines) - 1)
    near = np.flatnonzero(lines > max(lines.max() / 2, _LINE_OVER_MEDIAN * np.median(lines)))[:, None] + _LOBE
    weights = lines[np.minimum(near, size - near)] ** 2
    centres = ((weights * near).sum(1) / weights.sum(1))[weights.argmax(1) == len(_LOBE) // 2]
    return np.union1d(centres, size - centres)


def without_images(samples: np.ndarray, share: float) -> np.ndarray:
    spectrum = fft.rfft(samples)
    spectrum *= np.clip((1 - np.linspace(0, 1 / share, len(spectrum))) / _ROLL_OFF, 0, 1) ** 2
    return fft.irfft(spectrum, len(samples))

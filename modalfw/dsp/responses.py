"""Each mode's response in time, by a Wiener filter over channels and frequencies.

    q = (P Phi' N^-1 Phi + I)^-1 P Phi' N^-1 y

in each bin, for the channels y, the shapes Phi, and the diagonal spectra P of the modes and N of the noise.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from modalfw.data.mode import Mode
from modalfw.data.signals import Signals

_CHUNK = 1 << 20  # matrix entries solved at a time; chosen
_MIN_DAMPING = 1e-4  # chosen


def modal_responses(signals: Signals, modes: Sequence[Mode], kept: np.ndarray | None = None) -> np.ndarray:
    """[M, T] responses, such that the signals are about the sum of `sensor_shape` times response.

    A mode's own `response` is used where it has one. `kept` selects the signals' channels in longer shapes.
    """
    length = len(signals.values)
    if all(mode.response is not None and len(mode.response) == length for mode in modes):
        return np.array([mode.response for mode in modes], np.float32).reshape(len(modes), length)
    shapes = np.array([mode.sensor_shape if kept is None else mode.sensor_shape[kept] for mode in modes])
    natural = np.array([mode.frequency_hz for mode in modes]) * signals.duration_s  # in bins
    damping = np.clip([mode.damping_ratio for mode in modes], np.maximum(_MIN_DAMPING, 0.5 / natural), 1.0)
    spectrum = signals.spectrum
    bins = np.arange(spectrum.shape[1])

    def accelerance_power(at: np.ndarray) -> np.ndarray:
        ratio = (at[:, None] / natural) ** 2
        return ratio**2 / ((1 - ratio) ** 2 + 4 * damping**2 * ratio)

    # Each channel's noise is taken as its quietest stretch of spectrum.
    stretches = np.array_split(np.abs(spectrum) ** 2, np.clip(len(bins) // 32, 16, 64), axis=1)
    noise = np.min([stretch.mean(1) for stretch in stretches], axis=0) + 1e-6 * np.mean(signals.values**2, axis=0)
    weighted = shapes / noise
    gram, projected = weighted @ shapes.T, weighted.astype(np.float32) @ spectrum

    # Each mode's strength comes from the bins around its peak.
    strength = np.empty(len(modes))
    for index, (centre, reach) in enumerate(zip(natural, np.maximum(damping * natural, 1.5), strict=True)):
        near = bins[np.abs(bins - min(centre, bins[-1])) <= reach]
        observed = (np.abs(projected[index, near] / gram[index, index]) ** 2).sum()
        strength[index] = observed / accelerance_power(near)[:, index].sum()

    filtered = np.empty_like(projected)
    for part in np.array_split(bins, 1 + len(bins) * len(modes) ** 2 // _CHUNK):
        prior = strength * accelerance_power(part)  # [bins, M]
        system = prior[:, :, None] * gram + np.eye(len(modes))
        filtered[:, part] = np.linalg.solve(system, (prior * projected[:, part].T)[..., None])[..., 0].T
    return fft.irfft(filtered, length, norm="ortho")

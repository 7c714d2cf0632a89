"""A load with narrow lines that come and go, such as the harmonics of walkers' steps.

The load is what the pole a leaves, e[n] = x[n+1] - a x[n]. Its spectrum is let vary in both time and frequency, and is
only taken to be smooth over a few cells of the short spectra X and Y of x[n] and x[n+1]. With that level fitted,
Whittle's likelihood leaves

    J(a) = sum_cells log < |Y - a X|^2 >

where < > is the local mean. Reweighted least squares finds its minimum, in which a cell under a line counts for little.
The variance is the sandwich J''^-1 var(J') J''^-1, with var(J') summed over frames under Bartlett's weights (Newey and
West, 1987), as a line spans several.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from modalfw.dsp import ResonanceFit, passing_lines
from modalfw_plugins.estimators.likelihood.band import Band

_TEST_CYCLES, _FIT_CYCLES = 30, 45  # of the mode, in a frame; tuned
_LEAST_SIZE, _LEAST_FRAMES = 8, 12  # chosen
_LEAST_CORRELATION, _LEAST_SCORE = 0.12, 5.0  # of the load's spectrum in successive frames; tuned
_STEPS = 60  # chosen
_LAGS = 7  # frames; tuned
_INFLATION = 1.6  # of the deviations, for lines too narrow to tell from the mode's own peak; tuned


def line_strength(band: Band, fit: ResonanceFit) -> float:
    """The correlation of the load's log spectrum between frames that just do not overlap, or 0 if it is slight."""
    size = _frame_size(band, _TEST_CYCLES)
    if len(band.signal) < _LEAST_FRAMES * size:
        return 0.0
    correlation = passing_lines(band.signal, band.transition(fit.centre, fit.width), size)
    return (
        correlation if correlation > max(_LEAST_CORRELATION, _LEAST_SCORE / (len(band.signal) - size) ** 0.5) else 0.0
    )


def fit_under_lines(band: Band, start: ResonanceFit) -> ResonanceFit:
    """The natural frequency and half-width in bins."""
    size = _frame_size(band, _FIT_CYCLES)
    series = np.array([band.signal[:-1], band.signal[1:], band.missing[1:]])
    hann = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    frames = sliding_window_view(series, size, axis=1)[:, :: size // 2] * hann
    (before, after), present = fft.fft(frames[:2]), frames[2].real.sum(1, keepdims=True) < 0.01
    xx, yy, yx = (_local_mean(part) for part in (np.abs(before) ** 2, np.abs(after) ** 2, after * before.conj()))
    pole = band.transition(start.centre, start.width)
    moments = (np.array([xx, yx.real, yx.imag, yy]) * present).reshape(4, -1)
    for _ in range(_STEPS):
        weights = 1 / (np.abs(np.array([abs(pole) ** 2, -2 * pole.real, -2 * pole.imag, 1]) @ moments) + 1e-30)
        information, real, imaginary, _ = (moments @ weights + 1e-30).tolist()
        pole, last = complex(real, imaginary) / information, pole
        if abs(pole - last) < 1e-3 * start.width * band.to_radians:
            break
    if not pole or not present.any():
        return start
    gradient = (pole * xx - yx) * present * weights.reshape(xx.shape) * (abs(pole) / pole)
    deviations = []
    for part in (gradient.imag, gradient.real):
        scores = part.sum(1)
        variance = scores @ np.convolve(scores, np.bartlett(2 * _LAGS + 1))[_LAGS:-_LAGS]
        curvature = max(information - 2 * np.vdot(part, part), 1e-30)
        deviations.append(float(_INFLATION * np.sqrt(variance) / (curvature * abs(pole) * band.to_radians)))
    width = float(-np.log(abs(pole)) / band.to_radians)
    centre = float(np.hypot(band.baseband.centre + np.angle(pole) / band.to_radians, width))
    return start._replace(centre=centre, width=width, centre_std=deviations[0], width_std=deviations[1])


def _frame_size(band: Band, cycles: float) -> int:
    return max(2 * round(cycles * band.baseband.size / band.natural / 2), _LEAST_SIZE)


def _local_mean(cells: np.ndarray) -> np.ndarray:
    """Over three frames, and three cells in frequency with half the weight on the outer two."""
    around = np.hstack([cells[:, -1:], cells, cells[:, :1]])
    cells = cells + (around[:, :-2] + around[:, 2:]) * 0.5
    padded = np.vstack([cells[:1], cells, cells[-1:]])
    return padded[:-2] + cells + padded[2:]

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

from modalfw.dsp import ResonanceFit
from modalfw_plugins.estimators.likelihood.band import Band, short_spectra

_TEST_CYCLES, _FIT_CYCLES = 30, 45  # of the mode, in a frame; tuned
_LEAST_SIZE, _LEAST_FRAMES = 8, 12  # chosen
_LEAST_CORRELATION, _LEAST_SCORE = 0.12, 5.0  # of the load's spectrum in successive frames; tuned
_STEPS = 60  # chosen
_LAGS = 7  # frames; tuned
_INFLATION = 1.6  # of the deviations, for lines too narrow to tell from the mode's own peak; tuned


def line_strength(band: Band, fit: ResonanceFit) -> float:
    """The correlation of the load's log spectrum between frames that just do not overlap, or 0 if it is slight.

    The load's level in time and its lasting colour are taken out first, so only passing features remain.
    """
    size = _frame_size(band, _TEST_CYCLES)
    if len(band.signal) < _LEAST_FRAMES * size:
        return 0.0
    load = band.signal[1:] - band.transition(fit.centre, fit.width) * band.signal[:-1]
    power = np.abs(short_spectra(load, size)) ** 2
    level = np.log(power + np.roll(power, 1, 1) + 1e-30)
    level -= level.mean(0)
    level -= level.mean(1, keepdims=True)
    correlation = float(np.vdot(level[2:], level[:-2]) / (np.vdot(level, level) + 1e-30))
    return correlation if correlation > max(_LEAST_CORRELATION, _LEAST_SCORE / np.sqrt(level.size / 2)) else 0.0


def fit_under_lines(band: Band, start: ResonanceFit) -> ResonanceFit:
    """The natural frequency and half-width in bins."""
    size = _frame_size(band, _FIT_CYCLES)
    before, after = short_spectra(band.signal[:-1], size), short_spectra(band.signal[1:], size)
    present = np.abs(short_spectra(band.missing[1:], size)[:, :1]) < 0.01
    xx, yy, yx = (_local_mean(part) for part in (np.abs(before) ** 2, np.abs(after) ** 2, after * before.conj()))
    pole = band.transition(start.centre, start.width)
    for _ in range(_STEPS):
        weights = present / (np.abs(yy - 2 * (yx * pole.conjugate()).real + abs(pole) ** 2 * xx) + 1e-30)
        information = np.vdot(weights, xx) + 1e-30
        pole, last = complex(np.vdot(weights, yx) / information), pole
        if abs(pole - last) < 1e-3 * start.width * band.to_radians:
            break
    if not pole:
        return start
    gradient = (pole * xx - yx) * weights * (abs(pole) / pole)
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
    cells = cells + (np.roll(cells, 1, 1) + np.roll(cells, -1, 1)) / 2
    padded = np.pad(cells, ((1, 1), (0, 0)), "edge")
    return padded[:-2] + cells + padded[2:]

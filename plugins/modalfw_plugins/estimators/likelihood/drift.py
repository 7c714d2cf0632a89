"""A frequency that moves in time.

A hidden Markov model on the mode's short spectra gives its path; csrc/cpu/resonance_path.cpp has the equations. Turned
back along that path, the signal has one fixed pole with the true damping.
"""

from dataclasses import dataclass

import numpy as np

from modalfw.dsp import ResonanceFit, resonance_path, wavering
from modalfw_plugins.estimators.likelihood.band import Band
from modalfw_plugins.estimators.likelihood.changing import fit_changing
from modalfw_plugins.estimators.likelihood.spectra import LEAST_WIDTH

# Lengths of time are in decay times, 1 / (zeta omega), and frequencies in half-widths.
_FRAME = 4.0  # tuned
_LEAST_FRAMES = 8  # chosen
_TRAVEL, _SKIRTS = 7.0, 6.0  # how far beyond the candidates the path may go, and the spectrum is read; tuned
_GRID, _MOST_STATES = 0.4, 96  # chosen
_LEAST_SCORE = 2.5  # standard deviations of the quick test; tuned
_QUICK_STEP = 0.4  # between the samples of the quick test; chosen
_SAME_SHAPE_SPAN = 0.15  # of the frequency, within which candidates of one shape may be one mode; chosen
_AWAY, _PERSISTING = 2.5, 0.7  # a peak stays if it is this far over the model, in nats, when the path is away; tuned
_BLUR, _BLUR_ERROR = 0.15, 1.3  # widening, in the path's variance over the half-width, and its relative error; tuned
_PATH_ERROR = 1.5  # the error of the path's mean, over that for independent frames; tuned


@dataclass(frozen=True, eq=False)
class Drift:
    band: Band  # steadied
    fit: ResonanceFit  # at the mean frequency
    shares: np.ndarray  # [B] of the record's length
    offsets: np.ndarray  # [B] from the mean frequency, in bins


def follow(band: Band, free: np.ndarray) -> Drift | None:
    """The mode's path, if it moves.

    A `free` [M] candidate of its shape that does not ring on is a part of it, if the path goes there.
    """
    if np.pi * band.width < _LEAST_FRAMES:
        return None
    spectra, index = band.spectra, band.index
    apart = np.abs(spectra.natural - band.natural)
    near = (apart < _SAME_SHAPE_SPAN * band.natural) & free & ~spectra.separable[index]
    alike = [other for other in near.nonzero()[0].tolist() if other != index]
    run = max(round(_QUICK_STEP / (band.width * band.to_radians)), 1)
    if not (alike or wavering(band.signal, run) > _LEAST_SCORE):
        return None
    reach = max(map(apart.item, alike), default=0) + (_TRAVEL + _SKIRTS) * band.width
    if band.baseband.flat_reach < reach < band.natural / 2:
        band = Band.of(spectra, index, reach)
    return _followed(band, alike)


def _followed(band: Band, alike: list[int]) -> Drift | None:
    spectra, width, flat = band.spectra, band.width, band.baseband.flat_reach
    size = 2 * max(round(_FRAME / (2 * width * band.to_radians)), 4)
    own, *others = (pole for pole in band.ringing if pole.mode not in alike)  # the others stay where they are
    homes = [own.offset, *(spectra.damped.item(other) - band.baseband.centre for other in alike)]
    low, high = max(min(homes) - _TRAVEL * width, -flat), min(max(homes) + _TRAVEL * width, flat)
    cells, cell_bins = np.arange(-size // 2, size // 2), band.baseband.size / size
    first, last = max(low - _SKIRTS * width, -flat), min(high + _SKIRTS * width, flat)
    cells = cells[(cells > first / cell_bins) & (cells < last / cell_bins)]
    if high - low < width or len(cells) < 4 or len(band.signal) < 3 * size:
        return None
    count = min(round((high - low) / (_GRID * width)), _MOST_STATES)
    states = band.exponent(low + (high - low) / (count - 1) * np.arange(count), width)
    fixed = [band.exponent(pole.offset, max(pole.width, LEAST_WIDTH)) for pole in others]
    peaks = [pole.peak / spectra.heights[band.index] for pole in others]
    found = resonance_path(band.signal, band.missing, size, cells, states, fixed, peaks)
    if not found:
        return None

    # A resonance that rings on at its own frequency while the path is elsewhere has not moved there.
    path = found.centres / band.to_radians
    distances = np.abs(path[:, None] - homes)
    away = (distances > _AWAY * width) & (found.weights > 0)[:, None]
    at_home = found.residuals[:, np.abs(cells[:, None] * cell_bins - homes).argmin(0)]
    ranked = np.sort(found.residuals)
    median = (ranked[:, (len(cells) - 1) // 2] + ranked[:, len(cells) // 2]) / 2
    frames = away.sum(0)
    stays = ((at_home - median[:, None]) * away).sum(0) > _PERSISTING * frames + 2 * np.sqrt(frames)
    if stays[0]:
        return None
    if stays.any():
        return _followed(band, [other for other, stay in zip(alike, stays[1:], strict=True) if not stay])
    joined = tuple(
        other
        for other, nearest in zip(alike, distances.min(0)[1:], strict=True)
        if nearest < max(spectra.widths[other], width)
    )

    along = np.interp(np.arange(len(band.signal)), found.middles, path)
    steadied = band.steadied(band.baseband.centre + along, joined)
    fit = fit_changing(steadied)
    moves = path - along.mean()
    meets = moves.min() - width / 2 < band.natural - fit.centre < moves.max() + width / 2
    if not (fit.converged and fit.width > 0 and meets):
        return None  # a path that never meets its candidate has followed something else
    # What is not known of the path still blurs the peak, and leaves its mean unsure.
    variance = found.variances.mean() / band.to_radians**2
    blur = _BLUR * min(variance / fit.width, fit.width)
    fit = fit._replace(
        width=float(fit.width - blur),
        centre_std=float(np.hypot(fit.centre_std, _PATH_ERROR * np.sqrt(variance / len(path)))),
        width_std=float(np.hypot(fit.width_std, _BLUR_ERROR * blur)),
    )
    return Drift(steadied, fit, band.share_of_record(found.middles), moves)

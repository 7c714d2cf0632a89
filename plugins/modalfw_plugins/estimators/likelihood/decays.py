"""Frequency and damping against amplitude, from the longest stretch in which a mode rings freely.

In a free decay the signal's logarithm moves at the pole of its present amplitude (as in Feldman's FREEVIB, 1994):

    d[n] = log(x[n+1] / x[n]) = i omega(A) - zeta(A) omega(A),    A = |x[n]|

The mode rings freely where d hardly changes from sample to sample, and those changes give its error. The steps d are
averaged in classes of amplitude. A curve is reported if frequency or damping has a trend with log A or sqrt A that is
both sure and large enough to matter. Misfit counts against a trend, so that two modes that beat give no curve.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modalfw.dsp import ResonanceFit
from modalfw_plugins.estimators.likelihood.band import Band, hann
from modalfw_plugins.estimators.likelihood.changing import ringing
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra

_STEP = 0.3  # nepers of decay from sample to sample, after a low-pass over three such steps; tuned
_FINER, _MOST_SOONER = 8, 4  # times as many steps (up to one a cycle) at its start, and how far back; chosen
_LEAST_STEPS = 24  # in a record; chosen
_NULLS, _NULL_DISTANCE = 2, 4.0  # neighbours that the low-pass shuts out, if they turn this many radians in it; chosen
_MOST_ROUGHNESS = 0.45  # the error of a step d in a free decay, over its decay; tuned
_LEAST_DECAY = 1.5  # nepers that a free decay spans; chosen
_CLASS = 0.25  # nepers in a class of amplitude; chosen
_LEAST_CLASSES, _MOST_CLASSES = 4, 24  # chosen
_MOST_ERROR = 0.07  # of a class's damping; tuned
_LEAST_SCORE = 5.0  # standard deviations of a trend; tuned
_LEAST_CHANGE = 0.2  # in half-widths, of the frequency or the half-width; chosen


@dataclass(frozen=True, eq=False)
class Backbone:
    fit: ResonanceFit  # the mean over the classes, with their spread in its deviations
    amplitudes: np.ndarray  # [P] of the mode's filtered signal, rising
    centres: np.ndarray  # [P] natural frequencies in bins
    widths: np.ndarray  # [P]


class _Steps(NamedTuple):
    poles: np.ndarray  # d, in bins
    variances: np.ndarray  # of these
    levels: np.ndarray  # log A
    shares: np.ndarray  # of the record's length
    free: np.ndarray


def backbone(spectra: ModalSpectra, band: Band, fit: ResonanceFit) -> Backbone | None:
    """The mode's dependence on amplitude, if the record shows one."""
    hop = min(_STEP / (2 * np.pi * _width(band)), 1 / _LEAST_STEPS)
    coarse = _steps(spectra, band, hop)
    runs = np.flatnonzero(np.diff(coarse.free, prepend=False, append=False)).reshape(-1, 2).tolist()
    start, stop = max(runs, key=lambda run: coarse.levels[run[0]] - coarse.levels[run[1] - 1], default=(0, 1))
    if coarse.levels[start] - coarse.levels[stop - 1] < _LEAST_DECAY:
        return None
    decay = [part[start:stop] for part in coarse[:3]]
    levels, centres, widths, errors = _in_classes(*decay)
    if len(levels) < _LEAST_CLASSES or not any(_has_trend(levels, one, errors, widths) for one in (centres, widths)):
        return None

    # The low-pass cuts off the decay's start, where the signal is clear enough for a shorter one on a wider band.
    fine_hop = max(hop / _FINER, 1 / band.natural)
    fine = _steps(spectra, Band.of(spectra, band.index, 1 / fine_hop), fine_hop)
    sooner = (coarse.shares[start] - fine.shares) / hop
    early = fine.free & (sooner > 0) & (sooner < _MOST_SOONER) & (fine.levels > levels[-1] + _CLASS / 2)
    if early.any():
        loudest = _in_classes(*(part[early] for part in fine[:3]))
        levels, centres, widths, errors = np.hstack([(levels, centres, widths, errors), loudest])
    error = np.sqrt(errors @ errors) / len(errors)
    fit = fit._replace(
        centre=float(centres.mean()),
        width=float(widths.mean()),
        centre_std=float(np.hypot(centres.std(), error)),
        width_std=float(np.hypot(widths.std(), error)),
    )
    return Backbone(fit, np.exp(levels), centres, widths)


def _width(band: Band) -> float:
    return max(band.width, _LEAST_DECAY / (2 * np.pi))


def _steps(spectra: ModalSpectra, band: Band, hop: float) -> _Steps:
    """The steps d, about a share `hop` of the record apart."""
    stride = max(round(hop * band.baseband.size), 1)
    taps, expected = _isolating_filter(spectra, band, 3 * stride), band.transition(band.natural, band.width)
    signal = np.convolve(band.signal, taps, "valid")[::stride] + 1e-30
    missing = np.convolve(band.missing, np.ones(len(taps)), "valid")[::stride] > 0
    poles = (np.log(signal[1:] / signal[:-1] / expected**stride) / stride + np.log(expected)) / band.to_radians
    changes = np.pad(np.abs(np.diff(poles)) ** 2 / 2, 1, "edge")
    variances = (changes[1:] + changes[:-1]) / 2 + 1e-12
    free = (variances < (_MOST_ROUGHNESS * _width(band)) ** 2) & ~missing[1:] & ~missing[:-1]
    # A cosine of amplitude A is a sample of size A / 2 sqrt(length / size) in the band.
    levels = np.log(np.abs(signal[1:] * signal[:-1]) * 4 * band.power * band.baseband.size / spectra.length) / 2
    shares = band.share_of_record(stride * (np.arange(len(poles)) + 2))
    return _Steps(poles + 1j * band.baseband.centre, variances, levels, shares, free)


def _in_classes(poles: np.ndarray, variances: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """[4, P] the level, natural frequency, half-width and error of each class that is sure enough, rising."""
    classes = ((levels.max() - levels) / max(_CLASS, np.ptp(levels) / _MOST_CLASSES)).astype(int)
    members = (classes == np.unique(classes)[::-1, None]) / variances
    precisions = members.sum(1)
    poles, errors = members @ poles / precisions, np.sqrt(0.5 / precisions)
    table = np.array([members @ levels / precisions, np.abs(poles), -poles.real, errors])
    return table[:, errors < -_MOST_ERROR * poles.real]


def _isolating_filter(spectra: ModalSpectra, band: Band, size: int) -> np.ndarray:
    """Taps for the mode's amplitude in the middle of a window, by least squares on its decay and its neighbours'."""
    offsets, widths, peaks = ringing(spectra, band)
    apart = np.abs(offsets - offsets[band.index]) > _NULL_DISTANCE / (size * band.to_radians)
    strongest = np.argsort(-peaks * apart)[:_NULLS]
    poles = (1j * offsets - widths)[[band.index, *strongest[(peaks * apart)[strongest] > 1e-6 * peaks[band.index]]]]
    root = np.sqrt(hann(size))
    decays = np.exp(np.outer(size - 1 - np.arange(size), poles) * band.to_radians)
    decays[:, 0] /= np.exp(poles[0] * band.to_radians * (size - 1) / 2)
    return np.linalg.pinv(decays * root[:, None], 1e-6)[0] * root


def _has_trend(levels: np.ndarray, values: np.ndarray, errors: np.ndarray, widths: np.ndarray) -> bool:
    width = widths.mean()
    # No class is trusted so far that it alone decides.
    weights = 1 / (errors**2 + (_LEAST_CHANGE * width / _LEAST_SCORE / 2) ** 2)
    for along in (levels, np.exp((levels - levels.max()) / 2)):
        along = along - np.average(along, weights=weights)
        slope = (weights * along) @ values / (weights @ along**2)
        residuals = values - np.average(values, weights=weights) - slope * along
        misfit = max(weights @ residuals**2 / (len(levels) - 2), 1)
        if slope**2 * (weights @ along**2) > _LEAST_SCORE**2 * misfit:
            return bool(abs(slope) * np.ptp(along) > _LEAST_CHANGE * width)
    return False

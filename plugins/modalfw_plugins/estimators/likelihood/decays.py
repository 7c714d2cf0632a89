"""Frequency and damping against amplitude, from the longest stretch in which a mode rings freely.

In a free decay the signal's logarithm moves at the pole of its present amplitude (as in Feldman's FREEVIB, 1994):

    d[n] = log(x[n+1] / x[n]) = i omega(A) - zeta(A) omega(A),    A = |x[n]|

The mode rings freely where d hardly changes from sample to sample, and those changes give its error. The steps d are
averaged in classes of amplitude. A curve is reported if frequency or damping has a trend with log A or sqrt A that is
both sure and large enough to matter. Misfit counts against a trend, so that two modes that beat give no curve.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modalfw.dsp import ResonanceFit, local_poles, runs
from modalfw_plugins.estimators.likelihood.band import Band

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


def backbone(band: Band, fit: ResonanceFit) -> Backbone | None:
    """The mode's dependence on amplitude, if the record shows one."""
    hop = min(_STEP / (2 * np.pi * _width(band)), 1 / _LEAST_STEPS)
    coarse = _steps(band, hop)
    starts, stops = runs(coarse.free).T
    falls = coarse.levels[starts] - coarse.levels[stops - 1]
    if falls.max(initial=0) < _LEAST_DECAY:
        return None
    start, stop = starts[falls.argmax()], stops[falls.argmax()]
    decay = [part[start:stop] for part in coarse[:3]]
    levels, centres, widths, errors = _in_classes(*decay)
    if len(levels) < _LEAST_CLASSES or not _has_trend(levels, centres, widths, errors):
        return None

    # The low-pass cuts off the decay's start, where the signal is clear enough for a shorter one on a wider band.
    fine_hop = max(hop / _FINER, 1 / band.natural)
    fine = _steps(Band.of(band.spectra, band.index, 1 / fine_hop), fine_hop)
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


def _steps(band: Band, hop: float) -> _Steps:
    """The steps d, about a share `hop` of the record apart."""
    stride, to_radians = max(round(hop * band.baseband.size), 1), band.to_radians
    own, *others = band.ringing
    least = _NULL_DISTANCE / (3 * stride * to_radians)
    apart = [pole for pole in others if abs(pole.offset - own.offset) > least and pole.peak > 1e-6 * own.peak]
    nulled = sorted(apart, key=lambda pole: -pole.peak)[:_NULLS]
    poles = [band.exponent(pole.offset, pole.width) for pole in (own, *nulled)]
    found = local_poles(band.signal, band.missing, poles, stride)
    variances = found.variances / to_radians**2 + 1e-12
    free = (variances < (_MOST_ROUGHNESS * _width(band)) ** 2) & (found.missing == 0)
    # A cosine of amplitude A is a sample of size A / 2 sqrt(length / size) in the band.
    levels = found.levels + math.log(4 * band.power * band.baseband.size / band.baseband.length) / 2
    shares = band.share_of_record(np.arange(2 * stride, (len(free) + 2) * stride, stride))
    return _Steps(found.poles / to_radians + 1j * band.baseband.centre, variances, levels, shares, free)


def _in_classes(poles: np.ndarray, variances: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """[4, P] the level, natural frequency, half-width and error of each class that is sure enough, rising."""
    below = levels.max() - levels
    classes = (below / max(_CLASS, below.max() / _MOST_CLASSES)).astype(int)
    members = (classes == np.bincount(classes).nonzero()[0][::-1, None]) / variances
    precisions = members.sum(1)
    poles, errors = members @ poles / precisions, np.sqrt(0.5 / precisions)
    table = np.array([members @ levels / precisions, np.abs(poles), -poles.real, errors])
    return table[:, errors < -_MOST_ERROR * poles.real]


def _has_trend(levels: np.ndarray, centres: np.ndarray, widths: np.ndarray, errors: np.ndarray) -> bool:
    width = widths.sum() / len(widths)
    # No class is trusted so far that it alone decides.
    weights = 1 / (errors**2 + (_LEAST_CHANGE * width / _LEAST_SCORE / 2) ** 2)
    table = np.array([levels, np.exp((levels - levels[-1]) / 2), centres, widths])
    table -= (table @ weights / weights.sum())[:, None]
    sums = ((table * weights) @ table.T).tolist()
    for values in (2, 3):
        for along in (0, 1):
            slope = sums[along][values] / sums[along][along]
            explained = slope * sums[along][values]
            if explained > _LEAST_SCORE**2 * max((sums[values][values] - explained) / (len(levels) - 2), 1):
                if abs(slope) * (table[along, -1] - table[along, 0]) > _LEAST_CHANGE * width:
                    return True
                break
    return False

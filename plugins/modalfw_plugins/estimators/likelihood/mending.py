"""Leaving out the part of a mode's signal that a resonance under a random load cannot explain.

In frequency, that is where the check finds surely more power than the poles give, as under a machine's lines. Whittle's
likelihood is fitted to the rest, until both settle. The search starts from a broad pole, since a narrow one would sit
on a line and leave the mode out. In time, it is where the amplitude holds for longer than the damping allows; or where
it stands far over that of the quietest moments.
"""

from dataclasses import replace

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from modalfw.dsp import ResonanceFit, energy
from modalfw_plugins.estimators.likelihood.band import LOUDNESS_SPANS, Band
from modalfw_plugins.estimators.likelihood.changing import fit_changing
from modalfw_plugins.estimators.likelihood.check import Check, Periodogram, check
from modalfw_plugins.estimators.likelihood.steady import fit_groups

_BROAD = 0.02  # damping ratio; chosen
_ROUNDS, _FIRST_ROUNDS = 8, 2  # in all, and before the pole moves; chosen
_LEAST_GROUPS = 12  # chosen
_LEAST_CLEAR, _STAYING = 0.6, 4.0  # share of the band, and kurtosis; tuned
_HELD = 0.06  # variance of the log amplitude while it is loud; a Rayleigh variable's is 0.41; tuned
_MOST_HELD, _DECAY_TIMES = 0.85, 3.0  # share of the record, and the least time; chosen
_QUIET = 0.25  # the usual power outside that time, over the least that is loud; chosen
_QUIETEST, _OVER_QUIETEST, _LEAST_LOUD = 0.05, 20.0, 0.3  # share of time, power over theirs, share of time; tuned
_FIRST_WIDTH = 2.0  # bins; chosen


def fit_between_lines(band: Band, start: ResonanceFit) -> Check | None:
    """None if there are no lines, or no resonance beside them."""
    fit = start._replace(width=max(start.width, _BROAD * start.centre))
    seen = Periodogram.of(band, fit)
    checked, fitted = check(seen, fit), False
    for number in range(_ROUNDS):
        used = ~checked.lines
        if (settled := (used == checked.used).all()) and fitted:
            break
        if used.sum() < _LEAST_GROUPS:
            return None
        if fitted := settled or number >= _FIRST_ROUNDS:
            groups = seen.centres[used], np.full(used.sum(), float(seen.size)), seen.power[used]
            fit = fit_groups(groups, (fit.centre, fit.width), seen.neighbours, start.burstiness)
            if not (fit.converged and seen.centres[0] < fit.centre < seen.centres[-1]):
                return None
        checked = check(seen, fit, used)
    return None if checked.used.all() else checked


def lines_stay(checked: Check) -> bool:
    """Lines that pass fill more of the band, and their sum has more kurtosis than the 2 of many steady ones."""
    power = energy(fft.ifft(checked.seen.spectrum * np.repeat(~checked.used, checked.seen.size).astype(float)))
    return bool(checked.used.mean() > _LEAST_CLEAR and np.mean(power**2) < _STAYING * power.mean() ** 2)


def fit_when_free(band: Band) -> ResonanceFit | None:
    """None if the amplitude is never held, as it is by vortices that lock in; or nearly always."""
    _, smooth, least, variance = band.loudness
    if variance > _HELD or (share := np.mean(smooth > least)) > _MOST_HELD or share < 1 - _MOST_HELD:
        return None
    quiet = np.median(smooth[smooth <= least])
    held = maximum_filter1d(smooth, 2 * len(smooth) // LOUDNESS_SPANS + 2) > np.sqrt(least * quiet)
    if held.mean() > _MOST_HELD or quiet > _QUIET * least:
        return None
    fit = fit_changing(replace(band, width=max(band.width, _FIRST_WIDTH), missing=band.missing | held))
    return fit if fit.converged and 2 * np.pi * fit.width * share > _DECAY_TIMES else None


def fit_when_quiet(band: Band) -> ResonanceFit | None:
    """A broad mode that passing lines hide. It forgets them quickly, so it shows between them. None if it does not."""
    wide, width = Band.of(band.spectra, band.index, band.natural / 4), max(band.width, 2 * _BROAD * band.natural)
    span = round(1 / (width * wide.to_radians)) + 1  # a decay time
    smooth = uniform_filter1d(energy(wide.signal), 2 * span)
    loud = maximum_filter1d(smooth, span) > _OVER_QUIETEST * np.quantile(smooth, _QUIETEST)
    if not _LEAST_LOUD < loud.mean() < 1 - _QUIETEST:
        return None
    fit = fit_changing(replace(wide, width=width, missing=wide.missing | loud))
    return fit if fit.converged and fit.width > max(_BROAD * fit.centre, 2 * fit.width_std) else None

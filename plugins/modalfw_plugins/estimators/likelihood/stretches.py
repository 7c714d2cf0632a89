"""A damping that changes in time, as the wind's does on a turbine.

A resonator's power over that of its load is 1 / (1 - |a|^2), about 1 / (2 zeta omega) a sample. Steps in that ratio cut
the record into stretches, which are then fitted one by one and kept if their widths surely differ.
"""

from dataclasses import dataclass, replace

import numpy as np

from modalfw.dsp import ResonanceFit, amplification, variance_levels
from modalfw_plugins.estimators.likelihood.band import Band
from modalfw_plugins.estimators.likelihood.changing import fit_changing

_BLOCK = 4.0  # decay times; the mean power of a block has as many degrees of freedom; chosen
_STEP_PENALTY = 7.0  # nats; tuned
_LEAST_BLOCKS, _MOST_STRETCHES = 8, 6  # chosen
_LEAST_SCORE = 4.0  # standard deviations between the extreme widths; tuned
_LEAST_RATIO = 1.3  # of the extreme widths; chosen


@dataclass(frozen=True, eq=False)
class Stretches:
    fit: ResonanceFit  # with the mean width over time, and the widths' spread in its deviation
    edges: np.ndarray  # [P + 1] shares of the record's length
    widths: np.ndarray  # [P] in bins


def damping_stretches(band: Band, fit: ResonanceFit) -> Stretches | None:
    """The stretches of different damping, if there are any."""
    size = int(_BLOCK / (max(fit.width, 1) * band.to_radians)) + 1
    count = (len(band.signal) - 1) // size
    if count < _LEAST_BLOCKS:
        return None
    ratios = amplification(band.signal, band.transition(fit.centre, fit.width), size)
    levels = variance_levels(ratios, _BLOCK, _STEP_PENALTY)
    (steps,) = (levels[1:] != levels[:-1]).nonzero()
    if not 0 < len(steps) < _MOST_STRETCHES:
        return None
    edges = np.array([0, *(size * (steps + 1)), len(band.signal)])
    stretch = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    fits = [fit_changing(replace(band, missing=band.missing | (stretch != one))) for one in np.unique(stretch)]
    if not all(one.converged and one.width > 0 for one in fits):
        return None
    least, most = min(fits, key=lambda one: one.width), max(fits, key=lambda one: one.width)
    error = np.hypot(least.width_std / least.width, most.width_std / most.width)
    if np.log(most.width / least.width) < max(_LEAST_SCORE * error, np.log(_LEAST_RATIO)):
        return None
    widths = np.array([one.width for one in fits])
    spread = float(np.hypot(widths[stretch].std(), fit.width_std))
    fit = fit._replace(width=float(widths[stretch].mean()), width_std=spread)
    return Stretches(fit, band.share_of_record(edges), widths)

"""One mode under a load that comes and goes: a Kalman filter's likelihood on the band around it.

    -log L = sum_n |e[n]|^2 / v[n] + log v[n]

where e are the filter's innovations and v their variances (Schweppe, 1965). The states are the mode and the strongest
of what else rings in its signal. csrc/cpu/kalman.h has the model, and csrc/cpu/changing_load.cpp the fit.
"""

import math

import numpy as np

from modalfw.dsp import ResonanceFit, fit_changing_resonance
from modalfw_plugins.estimators.likelihood.band import Band, Ringing
from modalfw_plugins.estimators.likelihood.spectra import LEAST_WIDTH

_NEIGHBOURS = 3  # chosen
_LEAST_PROMINENCE = 0.5  # of a neighbour over the mode's skirt and the noise; tuned
_OWN_LEEWAY, _NEIGHBOUR_LEEWAY = 3.0, 0.5  # prior standard deviations of the poles, in half-widths; tuned
_FLOOR_QUANTILE, _NOISE_SHARE = 0.25, 0.5  # the noise starts at this share of the spectrum's floor; chosen
_SKEW = -1.5  # over the frequency in radians a sample, since an acceleration's peak leans upwards; tuned


def fit_changing(band: Band, worthwhile_gain: float = 0.0) -> ResonanceFit:
    """The natural frequency and half-width in bins; none if weighting by the load gains less than asked."""
    spectra, to_radians = band.spectra, band.to_radians
    levels = np.sort(spectra.powers[band.index, spectra.groups(band.natural - band.reach, band.natural + band.reach)])
    noise = _NOISE_SHARE * (levels.item(round(_FLOOR_QUANTILE * (len(levels) - 1))) if len(levels) else band.power)
    own, *others = band.ringing

    def shown(pole: Ringing) -> float:
        return max(pole.width, LEAST_WIDTH)

    def prominence(pole: Ringing) -> float:
        return pole.peak / (own.peak / (1 + ((pole.offset - own.offset) / shown(own)) ** 2) + noise)

    others.sort(key=lambda pole: -prominence(pole) * math.sqrt(shown(pole)))
    tracked = [(own, _OWN_LEEWAY)]
    tracked += [(pole, _NEIGHBOUR_LEEWAY) for pole in others[:_NEIGHBOURS] if prominence(pole) > _LEAST_PROMINENCE]
    poles = [
        (pole.offset * to_radians, pole.width * to_radians, pole.peak / band.power, leeway * shown(pole) * to_radians)
        for pole, leeway in tracked
    ]
    skew = _SKEW / (band.natural * to_radians) if band.natural > band.reach else 0.0
    fit = fit_changing_resonance(band.signal, band.missing, poles, noise / band.power, skew, worthwhile_gain)
    width = fit.width / to_radians
    return fit._replace(
        centre=math.hypot(band.baseband.centre + fit.centre / to_radians, width),
        width=width,
        centre_std=math.hypot(fit.centre_std, fit.width_std * width / band.natural) / to_radians,
        width_std=fit.width_std / to_radians,
    )

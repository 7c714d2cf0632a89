"""One mode under a load that comes and goes: a Kalman filter's likelihood on the band around it.

    -log L = sum_n |e[n]|^2 / v[n] + log v[n]

where e are the filter's innovations and v their variances (Schweppe, 1965). The states are the mode and the strongest
of what else rings in its signal. csrc/cpu/kalman.h has the model, and csrc/cpu/changing_load.cpp the fit.
"""

import numpy as np

from modalfw.dsp import ResonanceFit, fit_changing_resonance
from modalfw_plugins.estimators.likelihood.band import Band
from modalfw_plugins.estimators.likelihood.spectra import LEAST_WIDTH, ModalSpectra

_NEIGHBOURS = 3  # chosen
_LEAST_PROMINENCE = 0.5  # of a neighbour over the mode's skirt and the noise; tuned
_OWN_LEEWAY, _NEIGHBOUR_LEEWAY = 3, 0.5  # prior standard deviations of the poles, in half-widths; tuned
_FLOOR_QUANTILE, _NOISE_SHARE = 0.25, 0.5  # the noise starts at this share of the spectrum's floor; chosen
_SKEW = -1.5  # over the frequency in radians a sample, since an acceleration's peak leans upwards; tuned


def fit_changing(spectra: ModalSpectra, band: Band, worthwhile_gain: float = 0.0) -> ResonanceFit:
    """The natural frequency and half-width in bins; none if weighting by the load gains less than asked."""
    index, to_radians = band.index, band.to_radians
    within = np.abs(spectra.centres - band.natural) < band.reach
    levels = np.sort(spectra.powers[index, within]) if within.any() else [band.power]
    noise = _NOISE_SHARE * levels[round(_FLOOR_QUANTILE * (len(levels) - 1))]

    offsets, widths, peaks = ringing(spectra, band)
    shown = np.maximum(widths, LEAST_WIDTH)
    skirt = peaks[index] / (1 + ((offsets - offsets[index]) / shown[index]) ** 2)
    prominence = peaks / (skirt + noise)
    prominence[index] = np.inf
    tracked = np.argsort(-prominence * np.sqrt(shown))[: 1 + _NEIGHBOURS]
    tracked = tracked[prominence[tracked] > _LEAST_PROMINENCE]

    leeway = shown[tracked] * np.where(tracked == index, _OWN_LEEWAY, _NEIGHBOUR_LEEWAY)
    poles = np.column_stack([offsets[tracked], widths[tracked], peaks[tracked], leeway])
    poles *= [to_radians, to_radians, 1 / band.power, to_radians]
    skew = _SKEW / (band.natural * to_radians) if band.natural > band.reach else 0.0
    fit = fit_changing_resonance(band.signal, band.missing, poles, noise / band.power, skew, worthwhile_gain)
    width = fit.width / to_radians
    return fit._replace(
        centre=float(np.hypot(band.baseband.centre + fit.centre / to_radians, width)),
        width=width,
        centre_std=float(np.hypot(fit.centre_std, fit.width_std * width / band.natural)) / to_radians,
        width_std=fit.width_std / to_radians,
    )


def ringing(spectra: ModalSpectra, band: Band) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Offset from the band's centre, half-width and peak [3M + 1] of each pole in the band's signal.

    These are the modes as far as they leak in, their mirror images about zero and Nyquist, and drift at zero frequency.
    """
    own_filter, damped, widths = spectra.filters[band.index], spectra.damped.copy(), spectra.widths.copy()
    damped[band.index], widths[band.index] = np.sqrt(max(band.natural**2 - band.width**2, 0)), band.width
    offsets = np.concatenate([damped, -damped, spectra.length - damped, [0]]) - band.baseband.centre
    leaked = (spectra.shapes @ own_filter) ** 2 * spectra.heights
    leaked[list(band.joined)] = 0
    drift = (np.abs(own_filter @ spectra.spectrum[:, :3]) ** 2).mean() / 4
    peaks = np.append(np.tile(leaked, 3), drift) * band.baseband.gain(offsets) ** 2
    return offsets, np.append(np.tile(widths, 3), LEAST_WIDTH), peaks

"""One mode under a load that comes and goes: a Kalman filter's likelihood on the band around it."""

import numpy as np

from modalfw.dsp import Baseband, ResonanceFit, fit_changing_resonance
from modalfw_plugins.estimators.likelihood.scene import LEAST_WIDTH, Scene

_LEAST_SAMPLES, _AMPLE_SAMPLES = 128, 1600  # of the band; a wider band tells more sharply when the load stops
_NEIGHBOURS = 3


def fit_changing(scene: Scene, index: int, worthwhile_gain: float) -> ResonanceFit:
    """The natural frequency and half-width in bins."""
    natural, width = scene.natural[index], scene.widths[index]
    reach = min(0.35 * natural, 40 * width, max(_AMPLE_SAMPLES / 2, 7 * width))
    reach = max(reach, 3 * width, _LEAST_SAMPLES / 2)
    damped = np.sqrt(scene.natural**2 - scene.widths**2)
    baseband = Baseband.around(scene.length, max(min(damped[index], scene.length // 2 - 1), 1), 0.75 * reach)
    bins = baseband.bins
    part = scene.filters[index].astype(np.float32) @ scene.spectrum[:, bins]
    if bins.start:  # bend an acceleration's far skirts towards those of a resonator in discrete time
        edgeward = (np.arange(bins.start, bins.stop, dtype=np.float32) - baseband.centre) * (2 / baseband.size)
        part *= 1 + 0.2 * edgeward * edgeward * edgeward * (edgeward - baseband.size / baseband.centre)
    signal = baseband.samples(part)
    power = np.vdot(signal, signal).real / len(signal) + 1e-30
    within = np.abs(scene.centres - natural) < reach
    floor = np.quantile(scene.powers[index, within], 0.25) if within.any() else power

    # What else rings in this signal: the other modes' leakage, mirror images, and drift at zero frequency.
    offsets = np.concatenate([damped, -damped, scene.length - damped, [0]]) - baseband.centre
    widths = np.append(np.tile(scene.widths, 3), LEAST_WIDTH)
    leaked = (scene.shapes @ scene.filters[index]) ** 2 * scene.heights
    drift = (np.abs(scene.filters[index] @ scene.spectrum[:, :3]) ** 2).mean() / 4
    peaks = np.append(np.tile(leaked, 3), drift) * baseband.gain(offsets) ** 2
    shown = np.maximum(widths, LEAST_WIDTH)
    tail = peaks[index] / (1 + ((offsets - offsets[index]) / shown[index]) ** 2)
    prominence = peaks / (tail + 0.5 * floor)
    prominence[index] = np.inf
    tracked = np.argsort(-prominence * np.sqrt(shown))[: 1 + _NEIGHBOURS]
    tracked = tracked[prominence[tracked] > 0.5]

    to_radians = 2 * np.pi / baseband.size
    leeway = shown[tracked] * np.where(tracked == index, 3, 0.5)
    poles = np.column_stack([offsets[tracked], widths[tracked], peaks[tracked], leeway])
    poles *= [to_radians, to_radians, 1 / power, to_radians]
    skew = -1.5 / (natural * to_radians) if natural > reach else 0.0  # an acceleration's peak leans upwards
    missing = baseband.missing(scene.signals.missing)
    fit = fit_changing_resonance(signal / np.sqrt(power), missing, poles, 0.5 * floor / power, skew, worthwhile_gain)
    width = fit.width / to_radians
    return fit._replace(
        centre=float(np.hypot(baseband.centre + fit.centre / to_radians, width)),
        width=width,
        centre_std=float(np.hypot(fit.centre_std, fit.width_std * width / natural)) / to_radians,
        width_std=fit.width_std / to_radians,
    )

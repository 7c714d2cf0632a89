"""One mode under a load that comes and goes: a Kalman filter's likelihood on the band around it."""

import numpy as np

from modalfw.dsp import Baseband, ResonanceFit, fit_changing_resonance
from modalfw_plugins.estimators.likelihood.scene import E, Scene

_LEAST_WIDTH = 0.7  # bins; a finite record shows no narrower peak


def fit_changing(scene: Scene, index: int, worthwhile_gain: float) -> ResonanceFit:
    """The natural frequency and half-width in bins."""
    natural, width = scene.natural[index], scene.widths[index]
    reach = max(min(E["B"] * natural, E["W"] * width), 3 * width, E["minN"] / 2)
    damped = np.sqrt(scene.natural**2 - scene.widths**2)
    baseband = Baseband.around(scene.length, max(min(damped[index], scene.length // 2 - 1), 1), 0.75 * reach)
    signal = baseband.samples(scene.filters[index].astype(np.float32) @ scene.spectrum[:, baseband.bins])
    power = np.vdot(signal, signal).real / len(signal) + 1e-30
    within = np.abs(scene.centres - natural) < reach
    floor = np.quantile(scene.powers[index, within], 0.25) if within.any() else power

    # What else rings in this signal: the other modes' leakage, mirror images, and drift at zero frequency.
    offsets = np.concatenate([damped, -damped, scene.length - damped, [0]]) - baseband.centre
    widths = np.append(np.tile(scene.widths, 3), _LEAST_WIDTH)
    leaked = (scene.shapes @ scene.filters[index]) ** 2 * scene.heights
    drift = (np.abs(scene.filters[index] @ scene.spectrum[:, :3]) ** 2).mean() / 4
    peaks = np.append(np.tile(leaked, 3), drift) * baseband.gain(offsets) ** 2
    shown = np.maximum(widths, _LEAST_WIDTH)
    tail = peaks[index] / (1 + ((offsets - offsets[index]) / shown[index]) ** 2)
    prominence = peaks / (tail + 0.5 * floor)
    prominence[index] = np.inf
    tracked = np.argsort(-prominence * np.sqrt(shown))[: 1 + E["nb"]]
    tracked = tracked[prominence[tracked] > E["thr"]]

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

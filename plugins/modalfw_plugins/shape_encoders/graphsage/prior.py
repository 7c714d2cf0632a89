"""The fixed rule that the network has to beat: the same nominal shapes, weighed by marginal likelihood."""

import numpy as np

from modalfw_plugins.shape_encoders.graphsage.inputs import Readings

# Tuned, one at a time, for the least error against the true shapes of simulated structures.
_CENTRES = 16  # the lowest nominal modes, each tried as the resonance
_WIDTH, _FADING_ABOVE, _RISING_BELOW = 0.05, 0.5, 1.0
_NOISES = np.array([1e-6, 3e-5])  # added to the stated variances
_UNSTATED_VARIANCE = 1e-4
_SHARPNESS, _ORDER, _POOLING = 2.0, 10.0, 0.25


def likeliest_coefficients(
    at_sensors: np.ndarray, log_stiffness: np.ndarray, present: np.ndarray, readings: Readings
) -> np.ndarray:
    """[M, H, R] each mode's posterior mean, averaged over a model, a resonance within it, and a level of noise.

    The k-th mode found is likelier near the k-th nominal one, and a model that suits one mode is likelier for all.
    """
    models, _, sensors = at_sensors.shape
    # A drawing without its supports has rigid motions. They go just below its first mode, and need not count as modes.
    rigid = present & (log_stiffness < 0.1)
    first = np.min(log_stiffness, axis=1, where=present & ~rigid, initial=30, keepdims=True)
    log_stiffness = np.where(rigid, first - 1, log_stiffness)
    distance = log_stiffness[:, None] - log_stiffness[:, :_CENTRES, None]
    fading = np.exp(-_FADING_ABOVE * distance.clip(0) - _RISING_BELOW * distance.clip(None, 0))
    band = present[:, None] * fading / (_WIDTH + 4 * np.sinh(distance / 2) ** 2)  # [H, centres, R]
    covariance = (band[..., None] * at_sensors[:, None]).swapaxes(2, 3) @ at_sensors[:, None]
    level = np.einsum("hcss->hc", covariance)[..., None] / sensors + 1e-200
    band, covariance = band / level, covariance / level[..., None]

    places, rigid_count = np.arange(band.shape[1]), rigid.sum(1, keepdims=True)
    fits, pulls = [], []
    ranks = readings.frequencies_hz.argsort().argsort()
    for values, variances, rank in zip(readings.values, readings.variances, ranks, strict=True):
        noise = _NOISES[:, None] + np.where(variances > 0, variances, _UNSTATED_VARIANCE)
        total = covariance[:, :, None] + noise[..., None] * np.eye(sensors)
        pulls.append(np.linalg.solve(total, np.broadcast_to(values, total.shape[:-1])[..., None])[..., 0])
        evidence = -np.linalg.slogdet(total)[1] / 2 - sensors / 2 * np.log(pulls[-1] @ values)
        nearest = np.clip(rank, places - rigid_count, places)
        belief = -_ORDER * np.log((1 + nearest) / (1 + rank)) ** 2 - 1e9 * ~present[:, :_CENTRES]
        fits.append(_SHARPNESS * evidence + belief[..., None])
    fit = np.array(fits)  # [M, H, centres, noises]
    by_model = np.logaddexp.reduce(fit.reshape(len(fit), models, -1), 2)
    fit += _POOLING * (by_model.sum(0) - by_model)[..., None, None]
    weights = np.exp(fit - fit.max((1, 2, 3), keepdims=True))
    pull = np.einsum("mhcn,mhcns->mhcs", weights / weights.sum((1, 2, 3), keepdims=True), np.array(pulls))
    return (band * (pull @ at_sensors.swapaxes(1, 2))).sum(2)

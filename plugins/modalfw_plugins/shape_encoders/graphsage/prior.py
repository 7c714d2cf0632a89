"""The fixed rule that the network has to beat: the same nominal shapes, weighed by marginal likelihood.

A hypothesis names a model, a level of noise, and the nominal mode k at which the measured mode resonates. With l a
squared nominal frequency and x = ln(l_r / l_k), the prior variance of shape r follows a resonance curve:

    v_r = exp(-slope x) / (width + (l_r - l_k)^2 / (l_r l_k))

with one slope above the resonance and another below. With C as in `posterior.py`, and the scale of the S readings y
at its likeliest, the log marginal likelihood is -ln det(C) / 2 - S / 2 ln(y' C^-1 y). The result is the average of the
hypotheses' posterior means, each weighted by a power of its likelihood and by its prior.
"""

import numpy as np

from modalfw_plugins.shape_encoders.graphsage.inputs import Readings

# Tuned, one at a time, for the least error against the true shapes of simulated structures.
_CENTRES = 16  # the lowest nominal modes, each tried as the resonance
_WIDTH, _SLOPE_ABOVE, _SLOPE_BELOW = 0.05, 0.5, 1.0
_NOISES = np.array([1e-6, 3e-5])  # added to the stated variances
_UNSTATED_VARIANCE = 1e-4
_LIKELIHOOD_POWER = 2.0
_RANK_PENALTY = 10.0  # nats, on the squared logarithm of the nominal mode's rank over the measured one's
_POOLING = 0.25  # the weight of the other modes' evidence for a model

# Chosen. The first three are logarithms of squared frequencies, where rigid motion has 0.
_RIGID_BELOW, _RIGID_GAP, _ABOVE_ALL = 0.1, 1, 30
_PADDING_PENALTY = 1e9  # nats
_TINY = 1e-200


def likeliest_coefficients(
    at_sensors: np.ndarray, log_stiffness: np.ndarray, present: np.ndarray, readings: Readings
) -> np.ndarray:
    """[M, H, R] each mode's posterior mean, averaged over a model, a resonance within it, and a level of noise.

    The k-th mode found is likelier near the k-th nominal one, and a model that suits one mode is likelier for all.
    """
    models, _, sensors = at_sensors.shape
    # A drawing without its supports has rigid motions. They go just below its first mode, and need not count as modes.
    rigid = present & (log_stiffness < _RIGID_BELOW)
    first = np.min(log_stiffness, axis=1, where=present & ~rigid, initial=_ABOVE_ALL, keepdims=True)
    log_stiffness = np.where(rigid, first - _RIGID_GAP, log_stiffness)
    distance = log_stiffness[:, None] - log_stiffness[:, :_CENTRES, None]
    tilt = np.exp(-_SLOPE_ABOVE * distance.clip(0) - _SLOPE_BELOW * distance.clip(None, 0))
    prior_variances = present[:, None] * tilt / (_WIDTH + 4 * np.sinh(distance / 2) ** 2)  # [H, centres, R]
    covariance = (prior_variances[..., None] * at_sensors[:, None]).swapaxes(2, 3) @ at_sensors[:, None]
    level = np.einsum("hcss->hc", covariance)[..., None] / sensors + _TINY
    prior_variances, covariance = prior_variances / level, covariance / level[..., None]

    places, rigid_count = np.arange(prior_variances.shape[1]), rigid.sum(1, keepdims=True)
    log_posteriors, dual_weights = [], []  # the second holds C^-1 y
    ranks = readings.frequencies_hz.argsort().argsort()
    for values, variances, rank in zip(readings.values, readings.variances, ranks, strict=True):
        noise = _NOISES[:, None] + np.where(variances > 0, variances, _UNSTATED_VARIANCE)
        total = covariance[:, :, None] + noise[..., None] * np.eye(sensors)
        dual_weights.append(np.linalg.solve(total, np.broadcast_to(values, total.shape[:-1])[..., None])[..., 0])
        evidence = -np.linalg.slogdet(total)[1] / 2 - sensors / 2 * np.log(dual_weights[-1] @ values)
        nearest = np.clip(rank, places - rigid_count, places)
        log_prior = -_RANK_PENALTY * np.log((1 + nearest) / (1 + rank)) ** 2 - _PADDING_PENALTY * ~present[:, :_CENTRES]
        log_posteriors.append(_LIKELIHOOD_POWER * evidence + log_prior[..., None])
    log_posterior = np.array(log_posteriors)  # [M, H, centres, noises]
    by_model = np.logaddexp.reduce(log_posterior.reshape(len(log_posterior), models, -1), 2)
    log_posterior += _POOLING * (by_model.sum(0) - by_model)[..., None, None]
    weights = np.exp(log_posterior - log_posterior.max((1, 2, 3), keepdims=True))
    mean_dual = np.einsum("mhcn,mhcns->mhcs", weights / weights.sum((1, 2, 3), keepdims=True), np.array(dual_weights))
    return (prior_variances * (mean_dual @ at_sensors.swapaxes(1, 2))).sum(2)

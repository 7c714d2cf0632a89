"""The fixed rule that the network has to beat: the same nominal shapes, weighed by marginal likelihood.

A hypothesis names a model, a level of noise, and the nominal mode at which the measured mode resonates, which gives
the prior variances (`Bases.resonances`). With C as in `posterior.py`, and the scale of the S readings y at its
likeliest, the log marginal likelihood is -ln det(C) / 2 - S / 2 ln(y' C^-1 y). The result is the average of the
hypotheses' posterior means, each weighted by a power of its likelihood and by its prior. Its covariance is taken for
that under their average prior.
"""

import numpy as np

from modalfw_plugins.shape_encoders.graphsage.inputs import Readings, SensedDrawing
from modalfw_plugins.shape_encoders.graphsage.posterior import Posterior

# Tuned, one at a time, for the least error against the true shapes of simulated structures.
_CENTRES = 16  # the lowest nominal modes, each tried as the resonance
_NOISES = np.array([1e-6, 3e-5])  # added to the stated variances
_UNSTATED_VARIANCE = 1e-4
_LIKELIHOOD_POWER = 2.0
_RANK_PENALTY = 10.0  # nats, on the squared logarithm of the nominal mode's rank over the measured one's
_POOLING = 0.25  # the weight of the other modes' evidence for a model

# Chosen.
_PADDING_PENALTY = 1e9  # nats
_TINY = 1e-200


def likeliest_posterior(drawing: SensedDrawing, readings: Readings) -> Posterior:
    """Averaged over a model, a resonance within it, and a level of noise.

    The k-th mode found is likelier near the k-th nominal one, and a model that suits one mode is likelier for all.
    """
    at_sensors, present = drawing.at_sensors, drawing.bases.present
    models, _, sensors = at_sensors.shape
    prior_variances = drawing.bases.resonances(_CENTRES)  # [H, centres, R]
    covariance = (prior_variances[..., None] * at_sensors[:, None]).swapaxes(2, 3) @ at_sensors[:, None]
    level = np.einsum("hcss->hc", covariance)[..., None] / sensors + _TINY
    prior_variances, covariance = prior_variances / level, covariance / level[..., None]

    # Rigid motions need not count as modes.
    places, rigid_count = np.arange(prior_variances.shape[1]), drawing.bases.rigid.sum(1, keepdims=True)
    log_posteriors, dual_weights = [], []  # the second holds C^-1 y
    ranks = readings.frequencies_hz.argsort().argsort()
    stated = np.where(readings.variances > 0, readings.variances, _UNSTATED_VARIANCE)
    for values, variances, rank in zip(readings.values, stated, ranks, strict=True):
        noise = _NOISES[:, None] + variances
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
    weights /= weights.sum((1, 2, 3), keepdims=True)
    mean_dual = np.einsum("mhcn,mhcns->mhcs", weights, np.array(dual_weights))
    mean = (prior_variances * (mean_dual @ at_sensors.swapaxes(1, 2))).sum(2)

    average = np.einsum("mhcn,hcr->mhr", weights, prior_variances)
    total = np.einsum("mhcn,hcst->mst", weights, covariance) + (_NOISES[-1] + stated)[..., None] * np.eye(sensors)
    gains = np.ones((len(mean), models, len(drawing.graph.positions)))
    return Posterior(mean, gains, average, average[..., None] * at_sensors, np.linalg.inv(total))

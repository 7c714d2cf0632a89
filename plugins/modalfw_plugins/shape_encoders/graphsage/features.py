"""What the network is told of each mode, and of each pairing of a mode with a nominal shape.

The first round sees how alike a shape u and the readings y are. The second sees the posterior under the first round's
variances. With C as in `posterior.py`, and v the shape's prior variance:

    projection q = u' C^-1 y        information s = u' C^-1 u        squared Mahalanobis distance d = y' C^-1 y

The shape's mean coefficient is v q, the readings determine the share v s of it, and alone it would explain the share
q^2 / (s d) of them. Axes are as in `network.py`; stiffness means the logarithm of a squared nominal frequency.

Every constant is chosen, and the shipped weights were trained with them and with the features in this order. The
offset and the factor after a feature only bring it near unit size.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from modalfw_plugins.shape_encoders.graphsage.posterior import precision

MODE_FEATURES, LIKENESS_FEATURES, POSTERIOR_FEATURES = 6, 8, 14

_MOST_LOG_FREQUENCY, _MOST_SENSORS, _MOST_MODES, _MOST_DISTANCE = 5, 32, 12, 12  # larger ones look the same
_STATED_PRECISION = 1e5  # a stated variance well under its inverse looks like none
_RIGID_SHARPNESS, _NEAR_SHARPNESS = 4, 8  # k in the bell 1 / (1 + k x^2) of a stiffness x, and of a difference in it
_ATTENTION_POWER = 4  # of the MAC
_WHOLE = 1.001  # stands for 1 in ln(1 - share)
_LEAST_POWER, _LEAST_SHARE, _LEAST_UNEXPLAINED = 1e-3, 1e-7, 1e-4  # floors under logarithms
_TINY, _TINY_SQUARE, _TINY_SUM = 1e-8, 1e-20, 1e-30  # against division by zero


def mode_features(batch: Mapping[str, Tensor], lower: Tensor, sensors: Tensor) -> Tensor:
    """[B,M,MODE_FEATURES], given the number of `lower` modes [B,M] and of `sensors` [B,1,1,1]."""
    stated = batch["variances"].sum(2) / sensors.view(-1, 1)
    return _stacked(
        rank=torch.log1p(lower) - 1,
        frequency=batch["log_frequencies"].clamp(max=_MOST_LOG_FREQUENCY) - 1,
        sensor_count=sensors.view(-1, 1).clamp(max=_MOST_SENSORS).log() - 2,
        mode_count=batch["mode_mask"].sum(1, keepdim=True).clamp(max=_MOST_MODES).log() - 1.5,
        has_variance=(stated > 0).float(),
        variance=torch.log1p(stated * _STATED_PRECISION) / 4,
    )


def stiffness_beyond_resolved(batch: Mapping[str, Tensor], sensors: Tensor) -> Tensor:
    """[B,1,H,R] each shape's stiffness, less that about rank S / 2: the middle of what S sensors can tell apart."""
    mask, stiffness = batch["basis_mask"].unsqueeze(1), batch["log_stiffness"].unsqueeze(1)
    ranks = torch.arange(mask.shape[3], device=mask.device)
    resolved = mask * torch.exp(-((ranks - sensors / 2) ** 2) / sensors) + _TINY
    return stiffness - (resolved * stiffness).sum(3, keepdim=True) / resolved.sum(3, keepdim=True)


def likeness_features(
    batch: Mapping[str, Tensor], lower: Tensor, sensors: Tensor, beyond: Tensor
) -> tuple[Tensor, Tensor]:
    """[B,M,H,R,LIKENESS_FEATURES], and attention [B,M,H,R] to the low shapes that resemble the readings."""
    at_sensors, values, mask = batch["at_sensors"], batch["values"], batch["basis_mask"].unsqueeze(1)
    ranks = torch.arange(mask.shape[3], device=mask.device)
    power = at_sensors.square().sum(3).unsqueeze(1) / sensors + _TINY
    products = (values @ at_sensors.flatten(1, 2).mT).view(*values.shape[:2], *mask.shape[2:])
    mac, log_ranks = products.square() / (power * sensors**2), torch.log(ranks + 1.0)
    features = _stacked(
        mac=mac,
        rigid=1 / (1 + _RIGID_SHARPNESS * batch["log_stiffness"].unsqueeze(1) ** 2),
        mismatch=torch.log(_WHOLE - mac) / 3,
        beyond_resolved=torch.asinh(beyond) / 2,
        rank_over_sensors=log_ranks - sensors.log(),
        rank_over_modes=log_ranks - torch.log1p(lower)[..., None, None],
        power_at_sensors=torch.log(power + _LEAST_POWER) / 3,
        power_on_observed_axes=torch.log(batch["visible_power"].unsqueeze(1) + _LEAST_POWER) / 3,
    )
    return features, _normalised(mask * (mac**_ATTENTION_POWER + _TINY) / (1 + ranks), 3)


def posterior_features(
    batch: Mapping[str, Tensor], variances: Tensor, noise: Tensor, sensors: Tensor, mode_shares: Tensor
) -> tuple[Tensor, Tensor]:
    """[B,M,H,R,POSTERIOR_FEATURES], and attention [B,M,H,R] to the shapes with the largest coefficients."""
    seen, values = batch["at_sensors"].unsqueeze(1), batch["values"].unsqueeze(3)
    inverse = precision(batch, seen, variances, noise).float()
    seen = seen.flatten(2, 3)
    weighted = seen @ inverse
    mahalanobis = (values * (inverse @ values)).sum(2, keepdim=True) + _TINY
    squared_projection = (weighted @ values).view_as(variances).square()
    information = (weighted * seen).sum(3).view_as(variances).abs() + _TINY
    squared_coefficients = variances**2 * squared_projection + _TINY_SQUARE
    shares, attention = _normalised(squared_coefficients, (2, 3)), _normalised(squared_coefficients, 3)
    explained = squared_projection / (information * mahalanobis)

    stiffness = batch["log_stiffness"].unsqueeze(1)
    centres = (attention * stiffness).sum(3, keepdim=True)
    distance = stiffness - centres
    # Under the right model, every mode has the same ratio of nominal to measured frequency.
    squares = 2 * batch["log_frequencies"][..., None, None]
    in_use = mode_shares > 0
    gaps = (stiffness - squares).unsqueeze(2) - (centres - squares).unsqueeze(1)
    agreement = in_use.unsqueeze(1) / (1 + _NEAR_SHARPNESS * gaps**2)
    near = 1 / (1 + _NEAR_SHARPNESS * distance**2)
    claimed = attention * in_use
    features = _stacked(
        variance=variances.log() / 8 + 1,
        share_of_mode=torch.log(shares + _LEAST_SHARE) / 6 + 1,
        share_of_model=attention,
        determined=variances * information,
        explained=torch.sqrt(explained * sensors + _TINY),
        unexplained=torch.log((_WHOLE - explained).abs() + _LEAST_UNEXPLAINED) / 2,
        signed_distance=torch.asinh(distance) / 2,
        near=near,
        distance=distance.abs().clamp(max=_MOST_DISTANCE) / 4,
        log_near=near.log() / 3 + 1,
        agrees_with_other_modes=(agreement.sum(2) - near) * mode_shares * 2,
        claimed_by_other_modes=torch.tanh(claimed.sum(1, keepdim=True) - claimed),
        misfit=torch.log(mahalanobis / sensors) / 2,
        models_share=shares.sum(3, keepdim=True),
    )
    return features, attention


def _normalised(weights: Tensor, axes: int | tuple[int, ...]) -> Tensor:
    return weights / (weights.sum(axes, keepdim=True) + _TINY_SUM)


def _stacked(**features: Tensor) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*features.values())).movedim(0, -1)  # faster than stacking there

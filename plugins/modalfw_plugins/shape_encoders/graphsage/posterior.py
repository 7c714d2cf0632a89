"""The posterior of a mode's coefficients: Bayesian linear regression on the nominal shapes.

The readings y [S] are U' c + e, where U [H R, S] holds what the sensors read of each nominal shape. With c ~ N(0, V)
and e ~ N(0, N), both diagonal,

    C = U' V U + N        mean of c = V U C^-1 y

(Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006, section 2.1). The network gives V, and two
factors that set N = a floor + b (the readings' stated variances).
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

# All chosen. The shipped weights were trained with them.
_NOISE_FLOOR = 5e-5  # a variance, for readings of unit mean square
_MOST_LOG_FACTOR, _SATURATION = 6, 3  # ln a and ln b are 6 tanh(output / 3)
_LEAST_VARIANCE = 1e-12
_PADDING_PENALTY = 1e4  # off the logarithm of a variance


class Posterior(NamedTuple):
    """Arrays for one record, or tensors with a batch axis in front."""

    coefficients: Any  # [M, H, R] the mean of c
    gains: Any  # [M, H, J] of each model at each joint; U includes them
    variances: Any  # [M, H, R] the diagonal of V
    cross: Any  # [M, H, R, S] V U
    precision: Any  # [M, S, S] C^-1


def prior_variances(log_variances: Tensor, mask: Tensor) -> Tensor:
    """[B,M,H,R] the diagonal of V. It sums to 1, since the mean depends only on its ratio to the noise."""
    masked = log_variances + _PADDING_PENALTY * (mask - 1)
    return torch.softmax(masked.flatten(2), 2).view_as(log_variances) + _LEAST_VARIANCE


def precision(batch: Mapping[str, Tensor], seen: Tensor, variances: Tensor, noise: Tensor) -> Tensor:
    """[B,M,S,S] C^-1 in double precision, for U = `seen` [B,M,H,R,S] and the network's output `noise` [B,M,2]."""
    seen = seen.flatten(2, 3).double()
    covariance = (seen * variances.flatten(2).unsqueeze(3)).mT @ seen
    factors = torch.exp(_MOST_LOG_FACTOR * torch.tanh(noise / _SATURATION))
    padding = (1 - batch["sensor_mask"]).unsqueeze(1)
    errors = _NOISE_FLOOR * factors[..., :1] + factors[..., 1:] * batch["variances"] + padding
    return torch.linalg.inv_ex(covariance + torch.diag_embed(errors))[0]


def conditioned(batch: Mapping[str, Tensor], gains: Tensor, variances: Tensor, noise: Tensor) -> Posterior:
    seen = (batch["at_sensors"].unsqueeze(1) * gains_at(gains, batch["sensor_joints"]).unsqueeze(3)).double()
    inverse, cross = precision(batch, seen, variances, noise), seen * variances.unsqueeze(4)
    mean = cross.flatten(2, 3) @ (inverse @ batch["values"].unsqueeze(3).double())
    return Posterior(mean.view_as(variances).float(), gains, variances, cross, inverse)


def gains_at(gains: Tensor, joints: Tensor) -> Tensor:
    """[B,M,H,S] the gains [B,M,H,J] on these joints [B,S]."""
    return gains.gather(3, joints[:, None, None].expand(*gains.shape[:3], -1))

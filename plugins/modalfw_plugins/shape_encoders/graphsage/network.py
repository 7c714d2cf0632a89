"""The network that writes each mode's prior.

A mode is a sum of nominal shapes u, from H models, with Gaussian coefficients c and a local gain g for each model:

    shape(joint) = sum over h and r of g[h, joint] c[h, r] u[h, r, joint],    c[h, r] ~ N(0, exp(v[h, r]))

The network chooses v, g and the sensors' noise; the posterior mean then follows exactly. GraphSAGE reads the drawing.
The variances are guessed once, then revised in the light of how that guess explains this mode and the others.
Axes: B records, M modes, H models, R nominal shapes, J joints, E edges, S sensors. Masks are 1, and 0 on padding.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from modalfw_plugins.shape_encoders.graphsage.inputs import JOINT_FEATURES

MODELS = 3
_TINY = 1e-8


class SageLayer(nn.Module):
    """GraphSAGE with the mean aggregator (Hamilton et al., 2017): x' = silu(W [x, mean of the neighbours' x])."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * inputs, outputs)

    def forward(self, features: Tensor, sources: Tensor, targets: Tensor, shares: Tensor) -> Tensor:
        around = torch.zeros_like(features).index_add_(0, targets, features.index_select(0, sources) * shares)
        return silu(self.linear(torch.cat([features, around], 1)))


class Revision(nn.Module):
    """One round: update each pairing of a mode with a nominal shape, then read off its variance and the noise."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(features, width)
        self.context = nn.Linear(3 * width, width, bias=False)
        self.mix = nn.Linear(width, width)
        self.variance = nn.Linear(width, 1)
        self.variance.bias.requires_grad_(False)  # stored, but without effect: a softmax ignores a common shift
        self.shortcut = nn.Linear(features, 1, bias=False)
        nn.init.zeros_(self.shortcut.weight)
        self.noise = nn.Linear(width, 2)

    def forward(self, state: Tensor, features: Tensor, focus: Tensor, mode_shares: Tensor) -> tuple[Tensor, ...]:
        """`focus` [B,M,H,R] sums to 1 over R, and says which pairings speak for a model."""
        state = silu(state + self.own(features))
        models = (focus.unsqueeze(3) @ state).squeeze(3)  # [B, M, H, width]
        modes = models.mean(2, keepdim=True)
        record = (models * mode_shares).sum(1, keepdim=True)
        context = self.context(torch.cat(torch.broadcast_tensors(models, modes, record), 3))
        state = silu(self.mix(state) + context.unsqueeze(3))
        modes = silu(context.mean(2))
        return state, modes, 4 * (self.variance(state) + self.shortcut(features)).squeeze(4), self.noise(modes)


class ShapeNetwork(nn.Module):
    def __init__(self, width: int = 24, graph_width: int = 16) -> None:
        super().__init__()
        self.sage = nn.ModuleList([SageLayer(JOINT_FEATURES, graph_width), SageLayer(graph_width, graph_width)])
        self.drawing = nn.Linear(graph_width, MODELS * width)
        self.mode = nn.Linear(6, width)
        self.first = Revision(8, width)
        self.second = Revision(14, width)
        self.local_mode = nn.Linear(width, graph_width)
        self.local_spread = nn.Linear(1, graph_width)
        self.gains = nn.Linear(graph_width, MODELS)

    def forward(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The coefficients [B,M,H,R] and the gains [B,M,H,J], from padded `network_inputs`."""
        joints = self._joints(batch)
        joint_mask, mode_mask = batch["joint_mask"].unsqueeze(2), batch["mode_mask"]
        drawing = self.drawing((joints * joint_mask).sum(1) / joint_mask.sum(1))
        at_sensors, values = batch["at_sensors"], batch["values"]
        mask, stiffness = batch["basis_mask"].unsqueeze(1), batch["log_stiffness"].unsqueeze(1)
        sensors = batch["sensor_mask"].sum(1).view(-1, 1, 1, 1)
        frequencies = batch["log_frequencies"]
        lower = ((frequencies.unsqueeze(2) > frequencies.unsqueeze(1)) * mode_mask.unsqueeze(1)).sum(2)
        mode_shares = (mode_mask / mode_mask.sum(1, keepdim=True))[..., None, None]
        state = self.mode(_mode_features(batch, lower, sensors))[:, :, None, None]
        state = state + drawing.view(len(values), 1, MODELS, 1, -1)

        # To begin with, shapes that the sensors can tell apart are alike, and stiffer ones fade.
        ranks = torch.arange(mask.shape[3], device=mask.device)
        resolved = mask * torch.exp(-((ranks - sensors / 2) ** 2) / sensors) + _TINY
        beyond = stiffness - (resolved * stiffness).sum(3, keepdim=True) / resolved.sum(3, keepdim=True)
        power = at_sensors.square().sum(3).unsqueeze(1) / sensors + _TINY
        likeness = (values @ at_sensors.flatten(1, 2).mT).view(*values.shape[:2], *mask.shape[2:]).square()
        likeness = likeness / (power * sensors**2)
        log_ranks = torch.log(ranks + 1.0)
        features = [
            likeness,
            1 / (1 + 4 * stiffness**2),  # marks rigid motion
            torch.log(1.001 - likeness) / 3,
            torch.asinh(beyond) / 2,
            log_ranks - sensors.log(),
            log_ranks - torch.log1p(lower)[..., None, None],
            torch.log(power + 1e-3) / 3,
            torch.log(batch["visible_power"].unsqueeze(1) + 1e-3) / 3,
        ]
        focus = _normalised(mask * (likeness**4 + _TINY) / (1 + ranks), 3)
        state, modes, change, noise = self.first(state, _stacked(features), focus, mode_shares)
        log_variances = change - 1.5 * softplus(beyond)

        features, focus = _evidence(batch, _variances(log_variances, mask), noise, sensors, mode_shares)
        _, modes, change, noise = self.second(state, _stacked(features), focus, mode_shares)
        variances = _variances(log_variances + change, mask)

        local = joints.unsqueeze(1) + self.local_mode(modes).unsqueeze(2)
        local = silu(local + self.local_spread(batch["spread"].unsqueeze(3)))
        gains = torch.exp(2 * torch.tanh(self.gains(local) / 2)).mT
        seen = at_sensors.unsqueeze(1) * gains_at(gains, batch["sensor_joints"]).unsqueeze(3)
        pull = _precision(batch, seen, variances, noise) @ values.unsqueeze(3).double()
        return variances * (seen.flatten(2, 3).double() @ pull).view_as(variances).float(), gains

    def _joints(self, batch: Mapping[str, Tensor]) -> Tensor:
        """[B, J, graph width]"""
        records, count, _ = batch["joints"].shape
        edges = batch["edges"] + count * torch.arange(records, device=batch["edges"].device).view(-1, 1, 1)
        sources, targets = edges.flatten(), edges.flip(2).flatten()
        shares = batch["edge_mask"].repeat_interleave(2)
        degrees = shares.new_zeros(records * count).index_add_(0, targets, shares)
        shares = (shares / degrees[targets].clamp(min=1)).unsqueeze(1)
        features = batch["joints"].flatten(0, 1)
        for layer in self.sage:
            features = layer(features, sources, targets, shares)
        return features.view(records, count, -1)


def gains_at(gains: Tensor, joints: Tensor) -> Tensor:
    """[B,M,H,S] the gains [B,M,H,J] on these joints [B,S]."""
    return gains.gather(3, joints[:, None, None].expand(*gains.shape[:3], -1))


def _mode_features(batch: Mapping[str, Tensor], lower: Tensor, sensors: Tensor) -> Tensor:
    stated = batch["variances"].sum(2) / sensors.view(-1, 1)
    return _stacked(
        [
            torch.log1p(lower) - 1,
            batch["log_frequencies"].clamp(max=5) - 1,
            sensors.view(-1, 1).clamp(max=32).log() - 2,
            batch["mode_mask"].sum(1, keepdim=True).clamp(max=12).log() - 1.5,
            (stated > 0).float(),
            torch.log1p(stated * 1e5) / 4,
        ]
    )


def _variances(log_variances: Tensor, mask: Tensor) -> Tensor:
    """They sum to 1: the posterior mean depends only on their ratios to the noise."""
    return torch.softmax((log_variances + 1e4 * (mask - 1)).flatten(2), 2).view_as(log_variances) + 1e-12


def _precision(batch: Mapping[str, Tensor], seen: Tensor, variances: Tensor, noise: Tensor) -> Tensor:
    """[B,M,S,S] the inverse of the readings' covariance, in double precision."""
    seen = seen.flatten(2, 3).double()
    covariance = (seen * variances.flatten(2).unsqueeze(3)).mT @ seen
    levels = torch.exp(6 * torch.tanh(noise / 3))
    errors = 5e-5 * levels[..., :1] + levels[..., 1:] * batch["variances"] + (1 - batch["sensor_mask"]).unsqueeze(1)
    return torch.linalg.inv_ex(covariance + torch.diag_embed(errors))[0]


def _evidence(
    batch: Mapping[str, Tensor], variances: Tensor, noise: Tensor, sensors: Tensor, mode_shares: Tensor
) -> tuple[list[Tensor], Tensor]:
    """What the posterior under these variances says of each pairing [B,M,H,R], and where each model's weight lies."""
    seen, values = batch["at_sensors"].unsqueeze(1), batch["values"].unsqueeze(3)
    precision = _precision(batch, seen, variances, noise).float()
    seen = seen.flatten(2, 3)
    whitened = seen @ precision
    surprise = (values * (precision @ values)).sum(2, keepdim=True) + _TINY
    pull = (whitened @ values).view_as(variances).square()
    leverage = (whitened * seen).sum(3).view_as(variances).abs() + _TINY
    energy = variances**2 * pull + 1e-20
    shares, focus = _normalised(energy, (2, 3)), _normalised(energy, 3)
    wanted = pull / (leverage * surprise)  # the part of the readings that this shape alone would explain

    stiffness = batch["log_stiffness"].unsqueeze(1)
    centres = (focus * stiffness).sum(3, keepdim=True)
    distance = stiffness - centres
    # Under the right model, every mode has the same ratio of nominal stiffness to squared frequency.
    squares = 2 * batch["log_frequencies"][..., None, None]
    in_use = mode_shares > 0
    agreement = in_use.unsqueeze(1) / (
        1 + 8 * ((stiffness - squares).unsqueeze(2) - (centres - squares).unsqueeze(1)) ** 2
    )
    near = 1 / (1 + 8 * distance**2)
    claimed = focus * in_use
    features = [
        variances.log() / 8 + 1,
        torch.log(shares + 1e-7) / 6 + 1,
        focus,
        variances * leverage,
        torch.sqrt(wanted * sensors + _TINY),
        torch.log((1.001 - wanted).abs() + 1e-4) / 2,
        torch.asinh(distance) / 2,
        near,
        distance.abs().clamp(max=12) / 4,
        near.log() / 3 + 1,
        (agreement.sum(2) - near) * mode_shares * 2,
        torch.tanh(claimed.sum(1, keepdim=True) - claimed),
        torch.log(surprise / sensors) / 2,
        shares.sum(3, keepdim=True),
    ]
    return features, focus


def _normalised(weights: Tensor, axes: int | tuple[int, ...]) -> Tensor:
    return weights / (weights.sum(axes, keepdim=True) + 1e-30)


def _stacked(features: list[Tensor]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*features), -1)

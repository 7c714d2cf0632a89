"""The network that writes each mode's prior.

A mode is a sum of nominal shapes u, from H models, with Gaussian coefficients c and a local gain g for each model:

    shape(joint) = sum over h and r of g[h, joint] c[h, r] u[h, r, joint],    c[h, r] ~ N(0, exp(v[h, r]))

The network chooses v, g and the sensors' noise; the mean of c then follows exactly (`posterior.py`). GraphSAGE reads
the drawing. The variances are guessed once, then revised by how that guess explains this mode and the others.
Axes: B records, M modes, H models, R nominal shapes, J joints, E edges, S sensors. Masks are 1, and 0 on padding.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from modalfw_plugins.shape_encoders.graphsage import features
from modalfw_plugins.shape_encoders.graphsage.inputs import JOINT_FEATURES
from modalfw_plugins.shape_encoders.graphsage.posterior import Posterior, conditioned, prior_variances

MODELS = 3  # derived: as many as `nominal_models` gives
# All chosen. The shipped weights were trained with them.
_WIDTH, _GRAPH_WIDTH = 24, 16
_VARIANCE_SCALE = 4  # from a layer's output to a change in v
_FADING = 1.5  # before any change, variances fall as this power of the squared frequency, beyond the resolved shapes
_MOST_LOG_GAIN = 2


class SageLayer(nn.Module):
    """GraphSAGE with the mean aggregator (Hamilton et al., 2017): x' = silu(W [x, mean of the neighbours' x])."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * inputs, outputs)

    def forward(self, state: Tensor, sources: Tensor, targets: Tensor, shares: Tensor) -> Tensor:
        around = torch.zeros_like(state).index_add_(0, targets, state.index_select(0, sources) * shares)
        return silu(self.linear(torch.cat([state, around], 1)))


class Revision(nn.Module):
    """One round: update each pairing of a mode with a nominal shape, then read off its variance and the noise."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(inputs, width)
        self.context = nn.Linear(3 * width, width, bias=False)
        self.mix = nn.Linear(width, width)
        self.variance = nn.Linear(width, 1)
        self.variance.bias.requires_grad_(False)  # stored, but without effect: a softmax ignores a common shift
        self.shortcut = nn.Linear(inputs, 1, bias=False)
        nn.init.zeros_(self.shortcut.weight)
        self.noise = nn.Linear(width, 2)

    def forward(self, state: Tensor, inputs: Tensor, attention: Tensor, mode_shares: Tensor) -> tuple[Tensor, ...]:
        """`attention` [B,M,H,R] sums to 1 over R, and says which pairings speak for a model."""
        state = silu(state + self.own(inputs))
        models = (attention.unsqueeze(3) @ state).squeeze(3)  # [B, M, H, width]
        modes = models.mean(2, keepdim=True)
        record = (models * mode_shares).sum(1, keepdim=True)
        context = self.context(torch.cat(torch.broadcast_tensors(models, modes, record), 3))
        state = silu(self.mix(state) + context.unsqueeze(3))
        modes = silu(context.mean(2))
        change = _VARIANCE_SCALE * (self.variance(state) + self.shortcut(inputs)).squeeze(4)
        return state, modes, change, self.noise(modes)


class ShapeNetwork(nn.Module):
    def __init__(self, width: int = _WIDTH, graph_width: int = _GRAPH_WIDTH) -> None:
        super().__init__()
        self.sage = nn.ModuleList([SageLayer(JOINT_FEATURES, graph_width), SageLayer(graph_width, graph_width)])
        self.drawing = nn.Linear(graph_width, MODELS * width)
        self.mode = nn.Linear(features.MODE_FEATURES, width)
        self.first = Revision(features.LIKENESS_FEATURES, width)
        self.second = Revision(features.POSTERIOR_FEATURES, width)
        self.local_mode = nn.Linear(width, graph_width)
        self.local_spread = nn.Linear(1, graph_width)
        self.gains = nn.Linear(graph_width, MODELS)

    def forward(self, batch: Mapping[str, Tensor]) -> Posterior:
        """From padded `network_inputs`."""
        joints = self._joints(batch)
        joint_mask, mode_mask = batch["joint_mask"].unsqueeze(2), batch["mode_mask"]
        drawing = self.drawing((joints * joint_mask).sum(1) / joint_mask.sum(1))
        mask = batch["basis_mask"].unsqueeze(1)
        sensors = batch["sensor_mask"].sum(1).view(-1, 1, 1, 1)
        frequencies = batch["log_frequencies"]
        lower = ((frequencies.unsqueeze(2) > frequencies.unsqueeze(1)) * mode_mask.unsqueeze(1)).sum(2)
        mode_shares = (mode_mask / mode_mask.sum(1, keepdim=True))[..., None, None]
        state = self.mode(features.mode_features(batch, lower, sensors))[:, :, None, None]
        state = state + drawing.view(len(joints), 1, MODELS, 1, -1)

        beyond = features.stiffness_beyond_resolved(batch, sensors)
        likeness = features.likeness_features(batch, lower, sensors, beyond)
        state, _, change, noise = self.first(state, *likeness, mode_shares)
        log_variances = change - _FADING * softplus(beyond)

        evidence = features.posterior_features(batch, prior_variances(log_variances, mask), noise, sensors, mode_shares)
        _, modes, change, noise = self.second(state, *evidence, mode_shares)
        variances = prior_variances(log_variances + change, mask)

        local = joints.unsqueeze(1) + self.local_mode(modes).unsqueeze(2)
        local = silu(local + self.local_spread(batch["spread"].unsqueeze(3)))
        gains = torch.exp(_MOST_LOG_GAIN * torch.tanh(self.gains(local) / _MOST_LOG_GAIN)).mT
        return conditioned(batch, gains, variances, noise)

    def _joints(self, batch: Mapping[str, Tensor]) -> Tensor:
        """[B, J, graph width]"""
        records, count, _ = batch["joints"].shape
        edges = batch["edges"] + count * torch.arange(records, device=batch["edges"].device).view(-1, 1, 1)
        sources, targets = edges.flatten(), edges.flip(2).flatten()
        shares = batch["edge_mask"].repeat_interleave(2)
        degrees = shares.new_zeros(records * count).index_add_(0, targets, shares)
        shares = (shares / degrees[targets].clamp(min=1)).unsqueeze(1)
        state = batch["joints"].flatten(0, 1)
        for layer in self.sage:
            state = layer(state, sources, targets, shares)
        return state.view(records, count, -1)

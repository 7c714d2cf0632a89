"""The Set Transformer that gates candidates (Lee et al., ICML 2019), with attention biased by how two poles relate.

    a[i, j] = softmax over j of (q[i] · k[j] / √d + b(r[i, j])),    x[i] += W Σ_j a[i, j] (v[j], r[i, j])

It departs from the source in the relations r, a null key that lets a pole attend to nothing, and normalising first.
"""

import torch
from torch import Tensor, nn

from modalfw_plugins.decomposers.set_transformer.features import LOAD_FEATURES, POLE_FEATURES, RELATIONS

_WIDTH, _HEADS, _LAYERS = 48, 4, 2  # chosen
_BIAS_GAIN = 4  # chosen, so that the relations steer attention from the first steps of training


class Gelu(nn.Module):
    """`nn.GELU`, without the set-up that it spends on each new size of input."""

    def forward(self, values: Tensor) -> Tensor:
        return values * torch.special.ndtr(values)


class SetAttention(nn.Module):
    """Each pole attends to the others, or to nothing, and hears both what they are and how they relate to it."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(_WIDTH)
        self.project = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.bias = nn.Linear(RELATIONS, _HEADS)
        self.merge = nn.Linear(_WIDTH + _HEADS * RELATIONS, _WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH), Gelu(), nn.Linear(2 * _WIDTH, _WIDTH)
        )

    def forward(self, poles: Tensor, related: Tensor, hidden: Tensor) -> Tensor:
        """[B,P,W], [B,P,P,RELATIONS], and [B,1,P,P] True where a pole may not look."""
        query, key, value = self.project(self.norm(poles)).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        scores = query @ key.mT * query.shape[-1] ** -0.5 + _BIAS_GAIN * self.bias(related).permute(0, 3, 1, 2)
        attention = nn.functional.pad(scores.masked_fill(hidden, -torch.inf), (1, 0)).softmax(-1)[..., 1:]
        heard = torch.cat([(attention @ value).transpose(1, 2), attention.transpose(1, 2) @ related], -1)
        poles = poles + self.merge(heard.flatten(2))
        return poles + self.feed(poles)


class GateNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(POLE_FEATURES, _WIDTH), Gelu(), nn.Linear(_WIDTH, _WIDTH))
        self.layers = nn.ModuleList(SetAttention() for _ in range(_LAYERS))
        self.gate = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 1))
        self.forcing = nn.Linear(LOAD_FEATURES, _WIDTH, bias=False)  # last, since checkpoints number the weights
        self.register_load_state_dict_pre_hook(_complete_weights)

    def forward(self, features: Tensor, related: Tensor, present: Tensor) -> Tensor:
        """[B,P] the log odds that each pole is a mode. `present` [B,P] is False for padding."""
        hidden = ~present[:, None, None] | torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
        poles = self.embed[0](features[..., :POLE_FEATURES]) + self.forcing(features[..., POLE_FEATURES:])
        poles = self.embed[2](self.embed[1](poles))
        for layer in self.layers:
            poles = layer(poles, related, hidden)
        return self.gate(poles)[..., 0]


def _complete_weights(network: GateNetwork, stored: dict[str, Tensor], prefix: str, *rest: object) -> None:
    """Models of version 0.1 saw no evidence on the load. With zeros for it, they judge as they did."""
    stored.setdefault(f"{prefix}forcing.weight", torch.zeros_like(network.forcing.weight))

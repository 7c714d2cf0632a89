"""The Set Transformer that gates candidates (Lee et al. 2019), with attention biased by how two poles relate."""

import numpy as np
import torch
from torch import Tensor, nn

from modalfw import mac
from modalfw_plugins.decomposers.set_transformer.candidates import FEATURES, Candidates

RELATIONS = 6
_WIDTH, _HEADS, _LAYERS = 48, 4, 2


def relations(found: Candidates) -> np.ndarray:
    """[P, P, RELATIONS] how alike two poles' shapes are, and how far apart they lie in widths and in octaves."""
    likeness = np.minimum(mac(found.shapes, found.shapes), 1) * (found.shapes.shape[1] > 1)
    octaves = np.log2(found.cycles[:, None] / found.cycles)
    reach = np.maximum(np.abs(found.damping) + found.deviation, 0.5 / found.cycles)
    nearness = 1 / (1 + (octaves * np.log(2) / (reach[:, None] + reach) / 2) ** 2)
    parts = likeness, likeness**8, nearness, nearness * likeness, np.exp(-2 * np.abs(octaves)), np.tanh(8 * octaves)
    return np.stack(parts, -1)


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
        scores = query @ key.mT * query.shape[-1] ** -0.5 + 4 * self.bias(related).permute(0, 3, 1, 2)
        attention = nn.functional.pad(scores.masked_fill(hidden, -torch.inf), (1, 0)).softmax(-1)[..., 1:]
        heard = torch.cat([(attention @ value).transpose(1, 2), attention.transpose(1, 2) @ related], -1)
        poles = poles + self.merge(heard.flatten(2))
        return poles + self.feed(poles)


class GateNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(FEATURES, _WIDTH), Gelu(), nn.Linear(_WIDTH, _WIDTH))
        self.layers = nn.ModuleList(SetAttention() for _ in range(_LAYERS))
        self.gate = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 1))

    def forward(self, features: Tensor, related: Tensor, present: Tensor) -> Tensor:
        """[B,P] the log odds that each pole is a mode. `present` [B,P] is False for padding."""
        hidden = ~present[:, None, None] | torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
        poles = self.embed(features)
        for layer in self.layers:
            poles = layer(poles, related, hidden)
        return self.gate(poles)[..., 0]

"""GraphSAGE reads a drawing, and says how the stiffness and mass of each part differ from uniform sections.

A joint starts from its supports, its members' directions and its place in the design. A member is judged at a few
points, from the states of its two ends. Its flexibility and its mass are the means over those points, so that a joint
or a load that is shorter than a member counts the same however finely the structure is drawn.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from modalfw.mechanics import MASS, PROPERTIES, Graph, Patches, aligned_positions, along_members, supports
from modalfw_plugins.shape_encoders.graphsage.network import SageLayer

# All chosen.
_WIDTH, _LAYERS, _POINTS = 32, 2, 3
_JOINT_FEATURES, _MEMBER_FEATURES = 12, 5
_MOST_CHANGE = 9.0  # in a property's logarithm
_SIGNS = torch.where(torch.arange(PROPERTIES) == MASS, 1.0, -1.0)  # masses add up, and so do flexibilities


class Inputs(NamedTuple):
    joints: Tensor  # [J, features + patches]
    members: Tensor  # [E, features]
    points: Tensor  # [E, points, patches]
    edges: Tensor  # [E, 2]

    @classmethod
    def of(cls, graph: Graph, patches: Patches, log_size: float) -> "Inputs":
        """`log_size` is over the design's usual size."""
        aligned, directions = aligned_positions(graph), (graph.spans / graph.lengths[:, None]) ** 2
        around = np.array([graph.per_joint(axis) for axis in directions.T]).T
        joints = [
            graph.fixed,
            supports(graph.fixed),
            np.log(graph.degrees),
            around / 2,
            np.full(len(aligned), log_size),
        ]
        joints.append(10 * (graph.positions - aligned * graph.positions.max(0)))  # tells how long its span is
        members = [directions, directions.max(1) < 0.95, np.log(graph.lengths / graph.typical_length)]
        points = patches.at(along_members(graph, aligned, _POINTS))
        arrays = np.column_stack([*joints, patches.at(aligned)]), np.column_stack(members), points
        return cls._make([*(torch.from_numpy(one.astype(np.float32)) for one in arrays), torch.from_numpy(graph.edges)])


class PropertyNetwork(nn.Module):
    def __init__(self, patches: int, message_passing: bool = True) -> None:
        super().__init__()
        self.message_passing = message_passing
        self.joint = nn.Linear(_JOINT_FEATURES + patches, _WIDTH)
        self.sage = nn.ModuleList(SageLayer(_WIDTH, _WIDTH) for _ in range(_LAYERS))
        self.member = nn.Linear(_WIDTH + _MEMBER_FEATURES, _WIDTH)
        self.point = nn.Linear(patches, _WIDTH, bias=False)
        self.of_point = nn.Linear(_WIDTH, PROPERTIES + 1)  # the last is common to all rigidities
        self.of_joint = nn.Linear(_WIDTH, PROPERTIES)
        for weights in (*self.of_point.parameters(), *self.of_joint.parameters()):
            nn.init.zeros_(weights)

    def forward(self, drawings: Sequence[Inputs]) -> tuple[Tensor, Tensor, Tensor]:
        """The changes of all drawings' members [E,7] and joints [J,7], and those at the members' points [E,3,7]."""
        counts = [len(one.joints) for one in drawings]
        edges = torch.cat([one.edges + start for one, start in zip(drawings, np.cumsum([0, *counts]), strict=False)])
        state = self.joint(torch.cat([one.joints for one in drawings]))
        sources, targets = edges.flatten(), edges.flip(1).flatten()
        shares = self.message_passing / torch.bincount(targets)[targets, None]
        for layer in self.sage:
            state = state + layer(state, sources, targets, shares)
        ends = state.index_select(0, sources).view(-1, 2, _WIDTH).mean(1)
        members = self.member(torch.cat([ends, torch.cat([one.members for one in drawings])], 1))
        points = self.of_point(silu(members[:, None] + self.point(torch.cat([one.points for one in drawings]))))
        points = _bounded(points[..., :-1] + points[..., -1:] * (_SIGNS < 0))
        return _SIGNS * (_SIGNS * points).exp().mean(1).log(), _bounded(self.of_joint(state)), points


def _bounded(changes: Tensor) -> Tensor:
    return _MOST_CHANGE * torch.tanh(changes / _MOST_CHANGE)

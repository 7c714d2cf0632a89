"""A trained network with what it needs to make any member's elastic model, and to name that model's modes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch

from modalfw import Geometry, mac
from modalfw.mechanics import (
    Graph,
    Patches,
    Skeleton,
    Solution,
    Updatable,
    aligned_positions,
    along_members,
    best_pairs,
    boxed,
    graph_of,
    uniform_properties,
)
from modalfw.weights import seeded_network
from modalfw_plugins.populations.elastic.drawings import log_size
from modalfw_plugins.populations.elastic.network import Inputs, PropertyNetwork

# All chosen.
_POINTS = 5  # along each member of the reference, at which its shapes are looked up
_LEAST_MAC, _FREQUENCY_GAP = 0.25, 0.4  # two modes are the same if their MAC is higher, less (gap / this)^2


@dataclass(frozen=True, eq=False)
class Blueprint:
    reference: Geometry  # a typical member, by whose modes those of the others are ranked
    hand: int  # of the box round a stick; 0 for none
    axes: np.ndarray  # [3] along which some member is measured
    count: int  # of modes
    patches: Patches
    sections: np.ndarray
    message_passing: bool
    weights: dict[str, np.ndarray]

    @cached_property
    def network(self) -> PropertyNetwork:
        network = seeded_network(lambda: PropertyNetwork(len(self.patches.radii), self.message_passing), 0)
        network.load_state_dict({name: torch.tensor(array) for name, array in self.weights.items()})
        return network

    def graph(self, geometry: Geometry) -> Graph:
        return graph_of(boxed(geometry, self.hand))

    def relative_size(self, geometry: Geometry) -> float:
        """Its logarithm."""
        return log_size(geometry) - log_size(self.reference)

    def model(self, geometry: Geometry) -> Updatable:
        return _model(self, geometry)

    def ranks(self, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        """[count] the reference's mode that each of a member's is, or -1; and their MAC. Their order may differ."""
        graph, (points, shapes, log_frequency) = solution.skeleton.graph, self._known
        places = aligned_positions(graph) * self._extents
        nearest = ((points**2).sum(1) - 2 * places @ points.T).argmin(1)
        likeness = mac(solution.shapes.reshape(solution.count, -1), shapes[:, nearest].reshape(len(shapes), -1))
        gaps = solution.log_frequency[:, None] - log_frequency
        gaps -= np.median(gaps.diagonal())
        ranks = np.full(solution.count, -1)
        for own, rank in best_pairs(likeness - _LEAST_MAC - (gaps / _FREQUENCY_GAP) ** 2):
            ranks[own] = rank
        return ranks, np.where(ranks >= 0, likeness[np.arange(len(ranks)), ranks], 0)

    def stiffness(self, modes: np.ndarray) -> np.ndarray:
        """[N] at the reference's nodes, over the median: how much less the members give than uniform ones would."""
        model, graph = self.model(self.reference), self.graph(self.reference)
        uniform = model.solution.skeleton.solve(uniform_properties(graph, self.sections), 1)
        logs = (
            graph.per_joint(np.log(model.solution.stiffness_over(uniform, modes))[: len(graph.edges)]) / graph.degrees
        )
        logs = logs[graph.joint_of].reshape(-1, len(self.reference.nodes)).mean(0)  # over the edges of a box
        return np.exp(logs - np.median(logs))

    @cached_property
    def _extents(self) -> np.ndarray:
        return self.graph(self.reference).positions.max(0)

    @cached_property
    def _known(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points [P,3] all over the reference, its shapes there [count,P,3], and its log frequencies."""
        model = self.model(self.reference)
        graph, solution = model.graph, model.solution
        at_joints = np.hstack([aligned_positions(graph) * self._extents, *solution.shapes])
        values = np.vstack([at_joints, *along_members(graph, at_joints, _POINTS)]).reshape(-1, 1 + solution.count, 3)
        return values[:, 0], values[:, 1:].swapaxes(0, 1), solution.log_frequency


@lru_cache(maxsize=4)  # a record's modes are revised, and then given their shapes
def _model(blueprint: Blueprint, geometry: Geometry) -> Updatable:
    graph = blueprint.graph(geometry)
    with torch.inference_mode():
        members, joints, _ = blueprint.network([Inputs.of(graph, blueprint.patches, blueprint.relative_size(geometry))])
    properties = uniform_properties(graph, blueprint.sections) + torch.cat([members, joints]).numpy()
    return Updatable(properties, Skeleton(graph, blueprint.axes).solve(properties, blueprint.count), blueprint.patches)

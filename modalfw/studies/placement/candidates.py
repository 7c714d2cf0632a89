"""The places at which a sensor may go."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.geometry import Geometry
from modalfw.io.drawings import Drawing
from modalfw.io.drawings.drawing import Sensor
from modalfw.mechanics.coarse import coarsened
from modalfw.mechanics.graph import graph_of
from modalfw.studies.placement.choices import named, parallel

# All chosen.
_JOINTS, _JOINTS_A_SENSOR = 400, 2  # a drawing with twice as many nodes is coarsened to about this: whichever is more
_MOVABLE = 0.1  # a sensor needs this share of its direction's square along axes that no support holds


class Site(NamedTuple):
    geometry: Geometry  # the drawing, or a coarser one, with the kept sensors
    nodes: np.ndarray  # [N] each node's number in the whole drawing
    allowed: np.ndarray  # [N] True where a new sensor may go

    @classmethod
    def of(cls, drawing: Drawing, kept: Sequence[Sensor], nodes: Any, avoid: Any, count: int) -> "Site":
        geometry = drawing.with_sensors(kept)
        names = list(drawing.node_names or map(str, range(len(geometry.nodes))))
        allowed = np.full(len(names), nodes is None)
        allowed[named([] if nodes is None else nodes, names, "node")] = True
        allowed[named([] if avoid is None else avoid, names, "node")] = False
        if len(names) <= 2 * (joints := max(_JOINTS, _JOINTS_A_SENSOR * count)):
            return cls(geometry, np.arange(len(names)), allowed)
        sample = None if allowed.all() else np.random.default_rng(0).permutation(np.flatnonzero(allowed))[:joints]
        coarse = coarsened(geometry, joints, sample)
        return cls(coarse.geometry, coarse.nodes, allowed[coarse.nodes])

    def candidates(self, directions: np.ndarray, count: int) -> Geometry:
        """With the kept sensors, and then every other that is possible. Nodes in one place count once."""
        geometry, graph = self.geometry, graph_of(self.geometry)
        allowed = np.flatnonzero(self.allowed)
        joints, first = np.unique(graph.joint_of[allowed], return_index=True)
        taken = (joints[:, None] == graph.sensor_joints) @ parallel(graph.sensor_directions, directions)
        joint, direction = np.nonzero((~graph.fixed[joints] @ directions.T**2 > _MOVABLE) & ~taken)
        if len(joint) < (new := count - len(graph.sensor_joints)):
            raise InputError(
                f"The {len(joints)} allowed nodes have room for {len(joint)} new sensors in the allowed directions, "
                f"not {new}; a direction that a support holds, or that a kept sensor measures, does not count."
            )
        return replace(
            geometry,
            sensor_nodes=np.r_[geometry.sensor_nodes, allowed[first[joint]]],
            sensor_directions=np.vstack([geometry.sensor_directions, directions[direction]]),
        )

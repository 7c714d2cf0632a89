"""Records as the networks take them: one by one, and joined."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from modalfw import Geometry
from modalfw.learning import Example


def make_example(geometry: Geometry, sensors: np.ndarray, spread: np.ndarray) -> Example:
    """The propagated field [N,T] is kept as its factors, `spread` [N,S] times `sensors` [S,T].

    The sensors are sorted by position, for the variant that reads them in order.
    """
    order = np.lexsort(geometry.nodes[geometry.sensor_nodes].T[::-1])
    edges = np.unique(np.vstack([geometry.edges, geometry.edges[:, ::-1]]), axis=0)
    return {
        "sensors": torch.tensor(sensors[order], dtype=torch.float32),
        "spread": torch.tensor(spread[:, order], dtype=torch.float32),
        "edges": torch.tensor(edges[edges[:, 0] != edges[:, 1]], dtype=torch.int64),
    }


@dataclass(frozen=True)
class Batch:
    """B graphs with M nodes in all. Node values are either packed, [M, ...], or padded with zeros, [B, N, ...]."""

    sensors: Tensor  # [B, S, T] padded
    spread: Tensor  # [B, N, S] padded
    edges: Tensor  # [E, 2] between packed nodes, both ways, sorted
    node_counts: Tensor  # [B]
    sensor_counts: Tensor  # [B]

    @classmethod
    def of(cls, examples: Sequence[Example], like: Tensor) -> "Batch":
        """Join examples, with the device and the precision of `like`."""
        nodes, sensors = torch.tensor([example["spread"].shape for example in examples]).T
        spread = like.new_zeros(len(examples), int(nodes.max()), int(sensors.max()))
        for padded, example in zip(spread, examples, strict=True):
            padded[: len(example["spread"]), : len(example["sensors"])] = example["spread"]
        starts = nodes.cumsum(0) - nodes
        edges = torch.cat([example["edges"] + start for example, start in zip(examples, starts, strict=True)])
        signals = pad_sequence([example["sensors"] for example in examples], batch_first=True).to(like)
        return cls(signals, spread, *(part.contiguous().to(like.device) for part in (edges, nodes, sensors)))

    @cached_property
    def field(self) -> Tensor:
        """[B, N, T] the propagated field."""
        return self.spread @ self.sensors

    @cached_property
    def is_node(self) -> Tensor:
        """[B, N] False for padding."""
        return torch.arange(self.spread.shape[1], device=self.spread.device) < self.node_counts[:, None]

    @cached_property
    def neighbours(self) -> tuple[Tensor, Tensor]:
        """[M, largest degree] each node's neighbours, the last repeated to fill its row, and the degrees [M]."""
        degrees = torch.bincount(self.edges[:, 0], minlength=len(self._node_places))
        slots = torch.arange(max(int(degrees.max()), 1), device=degrees.device)
        places = (degrees.cumsum(0) - degrees)[:, None] + slots.minimum(degrees[:, None] - 1)
        return torch.cat([self.edges[:, 1], degrees.new_zeros(1)])[places], degrees

    @cached_property
    def packed_sensors(self) -> Tensor:
        """[sensors in all, T]."""
        return _packed(self.sensors, self._sensor_places)

    def propagated(self, per_sensor: Tensor) -> Tensor:
        """Spread packed rows, one a sensor, over the nodes: [M, ...]."""
        return self.packed(self.spread @ _padded(per_sensor, self._sensor_places, self.sensors))

    def packed(self, padded: Tensor) -> Tensor:
        return _packed(padded, self._node_places)

    def padded(self, packed: Tensor) -> Tensor:
        return _padded(packed, self._node_places, self.spread)

    @cached_property
    def _node_places(self) -> Tensor:
        return self.is_node.flatten().nonzero()[:, 0]

    @cached_property
    def _sensor_places(self) -> Tensor:
        slots = torch.arange(self.sensors.shape[1], device=self.sensors.device)
        return (slots < self.sensor_counts[:, None]).flatten().nonzero()[:, 0]


def _packed(padded: Tensor, places: Tensor) -> Tensor:
    return padded.flatten(0, 1).index_select(0, places)


def _padded(packed: Tensor, places: Tensor, like: Tensor) -> Tensor:
    rows = packed.new_zeros(like.shape[0] * like.shape[1], packed.shape[1])
    return rows.index_copy_(0, places, packed).unflatten(0, like.shape[:2])

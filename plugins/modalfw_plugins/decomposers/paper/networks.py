"""The `torch` back end. Each network takes a `Batch`, and gives shapes [B,N,P] and responses [B,P,T]."""

import torch
from torch import Tensor, nn

from modalfw_plugins.decomposers.paper.batch import Batch
from modalfw_plugins.decomposers.paper.factored import Factored
from modalfw_plugins.decomposers.paper.mlp import Mlp
from modalfw_plugins.decomposers.paper.options import WIDTH
from modalfw_plugins.decomposers.paper.products import linear
from modalfw_plugins.decomposers.paper.sage import GraphSage
from modalfw_plugins.decomposers.paper.sensor_transformer import SensorTransformer, fixed_sensors
from modalfw_plugins.decomposers.paper.set2set import Set2Set
from modalfw_plugins.decomposers.paper.set_transformer import Decoder, Encoder


class WithSetTransformer(nn.Module):
    def __init__(self, samples: int, modes: int) -> None:
        super().__init__()
        self.sage, self.encoder, self.decoder = GraphSage(samples), Encoder(samples), Decoder(samples)
        self.to_shapes, self.to_responses = Mlp(samples, modes), Mlp(WIDTH, modes)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        nodes = self.sage(batch)
        parts = self.decoder(batch, self.encoder(batch, nodes))
        # As published, [128, T] is viewed as [T, 128], not transposed.
        responses = torch.cat([self.to_responses.fast(part.view(len(part), -1, WIDTH)) for part in parts])
        return _shapes(self.to_shapes, batch, nodes), responses.mT


class WithSet2Set(nn.Module):
    def __init__(self, samples: int, modes: int) -> None:
        super().__init__()
        self.sage, self.set2set = GraphSage(samples), Set2Set(samples)
        self.to_shapes, self.to_responses = Mlp(samples, modes), Mlp(2, modes)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        nodes = self.sage(batch)
        responses = self.to_responses.fast(self.set2set(batch, nodes).unflatten(1, (-1, 2)))
        return _shapes(self.to_shapes, batch, nodes), responses.mT


class WithoutGnn(nn.Module):
    def __init__(self, samples: int, modes: int) -> None:
        super().__init__()
        self.to_shapes, self.to_responses = Mlp(samples, modes), SensorTransformer(modes)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        first = self.to_shapes.first
        hidden = (batch.propagated(linear(batch.packed_sensors, first.weight)) + first.bias).tanh()
        shapes = unit_peaks(batch, self.to_shapes.after_first(hidden))
        return shapes, self.to_responses.fast(fixed_sensors(batch)).mT


def unit_peaks(batch: Batch, shapes: Tensor) -> Tensor:
    """[B, N, P] from packed shapes, each divided by its largest absolute value in its graph."""
    padded = batch.padded(shapes)
    return padded / padded.abs().amax(1, keepdim=True)


def _shapes(mlp: Mlp, batch: Batch, nodes: Factored) -> Tensor:
    return unit_peaks(batch, mlp.after_first(nodes.through(mlp.first.weight, mlp.first.bias).tanh()))


NETWORKS = {"set-transformer": WithSetTransformer, "set2set": WithSet2Set, "no-gnn": WithoutGnn}

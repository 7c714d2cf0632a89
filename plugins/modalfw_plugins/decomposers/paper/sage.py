"""GraphSAGE with the `pool` aggregator: h_i ← W_self h_i + W_neigh max_j relu(W_pool h_j), over the neighbours j."""

import torch
from torch import Tensor, nn

from modalfw_plugins.decomposers.paper.batch import Batch
from modalfw_plugins.decomposers.paper.factored import Factored
from modalfw_plugins.decomposers.paper.options import WIDTH
from modalfw_plugins.decomposers.paper.products import linear

_CACHED_VALUES = 1 << 19  # gathered at a time on the CPU


class SageLayer(nn.Module):
    """The weights of DGL's `SAGEConv`, under its names and drawn as it draws them."""

    def __init__(self, inputs: int, outputs: int, normalised: bool) -> None:
        super().__init__()
        self.fc_pool, self.fc_self = nn.Linear(inputs, inputs), nn.Linear(inputs, outputs)
        self.fc_neigh = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs) if normalised else nn.Identity()
        for layer in (self.fc_pool, self.fc_self, self.fc_neigh):
            nn.init.xavier_uniform_(layer.weight, nn.init.calculate_gain("relu"))


class GraphSage(nn.Module):
    """Widths T → 128 → 128 → T. The first two layers end in tanh and batch norm."""

    def __init__(self, samples: int) -> None:
        super().__init__()
        self.first = SageLayer(samples, WIDTH, True)
        self.middle = SageLayer(WIDTH, WIDTH, True)
        self.last = SageLayer(WIDTH, samples, False)

    def forward(self, batch: Batch) -> Factored:
        """[M, T] the features of the nodes."""
        first, middle, last = self.first, self.middle, self.last
        # Propagation is linear, so the first layer's products need only the sensors' rows.
        pool, own = (batch.propagated(linear(batch.packed_sensors, fc.weight)) for fc in (first.fc_pool, first.fc_self))
        pooled = _pooled(pool, batch, first.fc_pool.bias)
        hidden = first.norm((own + linear(pooled, first.fc_neigh.weight, first.fc_self.bias)).tanh())
        hidden = middle.norm((middle.fc_self(hidden) + middle.fc_neigh(_pooled(middle.fc_pool(hidden), batch))).tanh())
        rows = Factored(hidden, last.fc_self.weight.T, last.fc_self.bias)
        return rows.plus(_pooled(last.fc_pool(hidden), batch), last.fc_neigh)


def _pooled(values: Tensor, batch: Batch, bias: Tensor | None = None) -> Tensor:
    """[M, C] the largest relu(values + bias) among each node's neighbours; zero for a node with none."""
    neighbours, degrees = batch.neighbours
    slots = neighbours.shape[1]
    winners = torch.empty_like(values, dtype=torch.int64)
    step = max(_CACHED_VALUES // (slots * values.shape[1]), 1) if values.is_cpu else len(values)
    for rows, out in zip(neighbours.split(step), winners.split(step), strict=True):
        # Max pooling of an image with its channels last is the one vectorised argmax that torch has on the CPU.
        image = nn.functional.embedding(rows, values.detach())[:, :, None].permute(0, 3, 1, 2)
        torch.gather(rows, 1, nn.functional.max_pool2d(image, (slots, 1), return_indices=True)[1].flatten(1), out=out)
    largest = values.gather(0, winners)
    largest = (largest if bias is None else largest.add_(bias)).relu_()
    return largest if degrees.all() else largest * (degrees > 0)[:, None]

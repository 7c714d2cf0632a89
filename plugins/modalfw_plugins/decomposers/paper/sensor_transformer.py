"""The variant without a GNN: a plain Transformer layer over the time steps of a fixed number of sensors."""

import torch
from torch import Tensor, nn

from modalfw_plugins.decomposers.paper.batch import Batch
from modalfw_plugins.decomposers.paper.options import FEED_FORWARD, FIXED_SENSORS, HEADS, WIDTH
from modalfw_plugins.decomposers.paper.products import linear

_CACHED_SCORES = 1 << 19  # computed at a time on the CPU


def fixed_sensors(batch: Batch) -> Tensor:
    """[B, T, 7] sensors spread evenly over each graph's own; if it has fewer, some are read twice."""
    steps = torch.linspace(0, 1, FIXED_SENSORS, device=batch.sensors.device)
    chosen = (steps * (batch.sensor_counts[:, None] - 1)).round().long()
    return batch.sensors.take_along_dim(chosen[..., None], 1).mT.contiguous()


class SensorTransformer(nn.Module):
    """[B, T, 7] to [B, T, P]. `forward` is the plain form, and the reference."""

    def __init__(self, modes: int) -> None:
        super().__init__()
        self.embedding, self.last = nn.Linear(FIXED_SENSORS, WIDTH), nn.Linear(WIDTH, modes)
        self.layer = nn.TransformerEncoderLayer(WIDTH, HEADS, FEED_FORWARD, dropout=0.0, batch_first=True)

    def forward(self, sensors: Tensor) -> Tensor:
        return self.last(self.layer(self.embedding(sensors)))

    def fast(self, sensors: Tensor) -> Tensor:
        """Queries, keys and values are all linear in the 7 readings, so attention can work on those alone."""
        layer, attention = self.layer, self.layer.self_attn
        to_query, to_key, to_value = (attention.in_proj_weight @ self.embedding.weight).view(
            3, HEADS, -1, FIXED_SENSORS
        )
        biases = nn.functional.linear(self.embedding.bias, attention.in_proj_weight, attention.in_proj_bias)
        query_bias, _, value_bias = biases.view(3, HEADS, -1)  # the keys' bias cancels in the softmax
        to_key = to_key / to_key.shape[1] ** 0.5
        to_probe, probe_bias = (to_key.mT @ to_query).flatten(0, 1), (query_bias[:, None] @ to_key).flatten()
        to_output = torch.cat([self.embedding.weight, attention.out_proj.weight @ torch.block_diag(*to_value)], 1)
        output_bias = self.embedding.bias + attention.out_proj(value_bias.flatten())

        def one_graph(readings: Tensor) -> Tensor:
            probes = linear(readings, to_probe, probe_bias).view(-1, FIXED_SENSORS)
            attended = _attend(probes, readings).view(len(readings), -1)
            rows = layer.norm1(linear(torch.cat([readings, attended], 1), to_output, output_bias))
            hidden = linear(rows, layer.linear1.weight, layer.linear1.bias).relu()
            rows = layer.norm2(rows + linear(hidden, layer.linear2.weight, layer.linear2.bias))
            return linear(rows, self.last.weight, self.last.bias)

        return torch.stack([one_graph(readings) for readings in sensors])


def _attend(probes: Tensor, readings: Tensor) -> Tensor:
    """softmax(probes @ readings.T) @ readings, for readings [T,7] that need no gradient.

    Its derivative by a probe is the covariance of the readings under that probe's weights. So the same pass also takes
    their second moments, and the scores are neither stored nor computed again.
    """
    powers = torch.cat([readings, (readings[:, :, None] * readings[:, None]).flatten(1)], 1)
    parts = probes.detach().split(max(_CACHED_SCORES // len(readings), 1) if probes.is_cpu else len(probes))
    moments = torch.cat([linear(linear(part, readings).softmax(1), powers.T) for part in parts])
    mean, second = moments[:, :FIXED_SENSORS], moments[:, FIXED_SENSORS:].unflatten(1, (FIXED_SENSORS, -1))
    covariance = second - mean[:, :, None] * mean[:, None]
    return mean + (covariance * (probes - probes.detach())[:, None]).sum(2)

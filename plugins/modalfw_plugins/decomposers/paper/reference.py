"""The `dgl` back end: DGL's own layers on the whole field, as published. It is the reference for `networks.py`."""

from typing import Any

import torch
from torch import Tensor, nn

from modalfw.io import import_dgl
from modalfw_plugins.decomposers.paper.batch import Batch
from modalfw_plugins.decomposers.paper.mlp import Mlp
from modalfw_plugins.decomposers.paper.networks import unit_peaks
from modalfw_plugins.decomposers.paper.options import (
    FEED_FORWARD,
    HEAD_WIDTH,
    HEADS,
    SET2SET_LAYERS,
    SET2SET_STEPS,
    WIDTH,
)
from modalfw_plugins.decomposers.paper.sensor_transformer import SensorTransformer, fixed_sensors

dgl = import_dgl()

# Parts of DGL's names for the weights, and what the stored weights and the `torch` back end call them.
_STORED_NAMES = {
    ".layers.0.mha.": ".block.",
    ".pma.mha.": ".pooling.",
    ".pma.seed_vectors": ".seed_vectors",
    ".pma.ffn.": ".ffn.",
    ".ffn.0.": ".ffn.first.",
    ".ffn.3.": ".ffn.last.",
}


def stored_name(name: str) -> str:
    for theirs, ours in _STORED_NAMES.items():
        name = name.replace(theirs, ours)
    return name


class Reference(nn.Module):
    """Any of the three networks. Its `state_dict` has the stored names, so both back ends share their files."""

    def __init__(self, network: str, samples: int, modes: int) -> None:
        super().__init__()
        self.network, layers = network, dgl.nn
        self.to_shapes = Mlp(samples, modes)
        self.to_responses: nn.Module
        if network == "no-gnn":
            self.to_responses = SensorTransformer(modes)
        else:
            self.sage = nn.ModuleDict(
                {
                    "first": layers.SAGEConv(samples, WIDTH, "pool", activation=torch.tanh, norm=nn.BatchNorm1d(WIDTH)),
                    "middle": layers.SAGEConv(WIDTH, WIDTH, "pool", activation=torch.tanh, norm=nn.BatchNorm1d(WIDTH)),
                    "last": layers.SAGEConv(WIDTH, samples, "pool"),
                }
            )
            self.to_responses = Mlp(2 if network == "set2set" else WIDTH, modes)
        if network == "set2set":
            self.set2set = layers.Set2Set(samples, SET2SET_STEPS, SET2SET_LAYERS)
        elif network == "set-transformer":
            self.encoder = layers.SetTransformerEncoder(samples, HEADS, HEAD_WIDTH, FEED_FORWARD, n_layers=1)
            self.decoder = layers.SetTransformerDecoder(samples, HEADS, HEAD_WIDTH, FEED_FORWARD, n_layers=1, k=WIDTH)
        self._own_names = {stored_name(name): name for name in self.state_dict()}
        self.register_state_dict_post_hook(_to_stored_names)
        self.register_load_state_dict_pre_hook(_to_own_names)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        nodes = batch.packed(batch.field)
        if self.network == "no-gnn":
            pooled = fixed_sensors(batch)
        else:
            graph = dgl.graph(tuple(batch.edges.T.contiguous()), num_nodes=len(nodes))
            graph.set_batch_num_nodes(batch.node_counts)
            owners = torch.repeat_interleave(batch.node_counts)[batch.edges[:, 0]]
            graph.set_batch_num_edges(torch.bincount(owners, minlength=len(batch.node_counts)))
            for layer in self.sage.values():
                nodes = layer(graph, nodes)
            if self.network == "set2set":
                pooled = self.set2set(graph, nodes)
            else:
                pooled = self.decoder(graph, self.encoder(graph, nodes))
            pooled = pooled.view(len(pooled), nodes.shape[1], -1)
        return unit_peaks(batch, self.to_shapes(nodes)), self.to_responses(pooled).mT


def _to_stored_names(module: Reference, state: dict[str, Tensor], *_: Any) -> None:
    for name in list(state):
        state[stored_name(name)] = state.pop(name)


def _to_own_names(module: Reference, state: dict[str, Tensor], *_: Any) -> None:
    for name in list(state):
        state[module._own_names.get(name, name)] = state.pop(name)

"""Set2Set (Vinyals et al., 2016): an LSTM asks, and attention over each graph's nodes answers."""

import torch
from torch import Tensor, nn

from modalfw_plugins.decomposers.paper.batch import Batch
from modalfw_plugins.decomposers.paper.factored import Factored
from modalfw_plugins.decomposers.paper.options import SET2SET_LAYERS, SET2SET_STEPS
from modalfw_plugins.decomposers.paper.products import linear


class Set2Set(nn.Module):
    def __init__(self, samples: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(2 * samples, samples, SET2SET_LAYERS)

    def forward(self, batch: Batch, nodes: Factored) -> Tensor:
        """[B, 2 T] the last query, and its answer."""
        weights = batch.padded(nodes.weights)
        states: list[tuple[Tensor, Tensor] | None] = [None] * SET2SET_LAYERS
        output = None
        for _ in range(SET2SET_STEPS):
            query = output
            for layer, state in enumerate(states):
                states[layer] = state = self._cell(layer, query, state)
                query = state[0]
            assert query is not None
            scores = (weights * linear(query, nodes.basis)[:, None]).sum(2).masked_fill(~batch.is_node, -torch.inf)
            answer = linear((scores.softmax(1)[..., None] * weights).sum(1), nodes.basis.T, nodes.offset)
            output = torch.cat([query.expand_as(answer), answer], 1)
        assert output is not None
        return output

    def _cell(self, layer: int, inputs: Tensor | None, state: tuple[Tensor, Tensor] | None) -> tuple[Tensor, Tensor]:
        """One LSTM cell. None stands for zeros, which spares the first step most of its products."""
        from_inputs, from_state, input_bias, state_bias = self.lstm.all_weights[layer]
        gates = (input_bias + state_bias)[None]
        if inputs is not None:
            gates = gates + linear(inputs, from_inputs)
        if state is not None:
            gates = gates + linear(state[0], from_state)
        admit, keep, new, emit = gates.chunk(4, 1)
        cell = admit.sigmoid() * new.tanh() + keep.sigmoid() * (0 if state is None else state[1])
        return emit.sigmoid() * cell.tanh(), cell

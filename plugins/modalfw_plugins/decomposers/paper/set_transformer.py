"""The Set Transformer (Lee et al., 2019) on factored rows, with the weights that DGL's layers have."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from modalfw_plugins.decomposers.paper.batch import Batch
from modalfw_plugins.decomposers.paper.factored import Factored
from modalfw_plugins.decomposers.paper.options import FEED_FORWARD, HEAD_WIDTH, HEADS, WIDTH
from modalfw_plugins.decomposers.paper.products import linear

_ALL_HEADS = HEADS * HEAD_WIDTH
_CACHED_GRAPHS = 8  # expanded at a time on the CPU


class FeedForward(nn.Module):
    def __init__(self, samples: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(samples, FEED_FORWARD), nn.Linear(FEED_FORWARD, samples)

    def hidden(self, rows: Factored) -> Tensor:
        return rows.through(self.first.weight, self.first.bias).relu()


class Attention(nn.Module):
    """x ← norm_in(x + attention), then x ← norm_inter(x + ffn(x))."""

    def __init__(self, samples: int) -> None:
        super().__init__()
        self.proj_q, self.proj_k, self.proj_v = (nn.Linear(samples, _ALL_HEADS, bias=False) for _ in range(3))
        self.proj_o = nn.Linear(_ALL_HEADS, samples, bias=False)
        self.ffn = FeedForward(samples)
        self.norm_in, self.norm_inter = nn.LayerNorm(samples), nn.LayerNorm(samples)
        for weight in self.parameters():
            if weight.dim() > 1:
                nn.init.xavier_uniform_(weight)

    def projected(self, rows: Factored) -> Tensor:
        """[..., 3 * 16] queries, keys and values."""
        return rows.through(torch.cat([self.proj_q.weight, self.proj_k.weight, self.proj_v.weight]))

    def forward(self, rows: Factored, attended: Tensor) -> Factored:
        """All that follows the attention itself, but for `norm_inter`."""
        rows = rows.plus(attended, self.proj_o).normalised(self.norm_in)
        return rows.plus(self.ffn.hidden(rows), self.ffn.last)


class Encoder(nn.Module):
    """Self-attention among each graph's nodes."""

    def __init__(self, samples: int) -> None:
        super().__init__()
        self.block = Attention(samples)

    def forward(self, batch: Batch, nodes: Factored) -> Factored:
        queries, keys, values = batch.padded(self.block.projected(nodes)).chunk(3, -1)
        attended = batch.packed(_attend(queries, keys, values, batch.is_node))
        return self.block(nodes, attended).normalised(self.block.norm_inter)


class Decoder(nn.Module):
    """128 seeds attend to each graph's nodes, and then to each other."""

    def __init__(self, samples: int) -> None:
        super().__init__()
        self.seed_vectors = nn.Parameter(nn.init.xavier_uniform_(torch.empty(WIDTH, samples)))
        self.ffn = FeedForward(samples)
        self.pooling, self.block = Attention(samples), Attention(samples)

    def forward(self, batch: Batch, nodes: Factored) -> Iterator[Tensor]:
        """[B, 128, T], a few graphs at a time so that the caller finds them in the cache."""
        pooling, block, seeds, graphs = self.pooling, self.block, self.seed_vectors, len(batch.node_counts)
        memory = Factored(self.ffn.hidden(nodes), self.ffn.last.weight.T, self.ffn.last.bias)
        keys, values = batch.padded(memory.through(torch.cat([pooling.proj_k.weight, pooling.proj_v.weight]))).chunk(
            2, -1
        )
        queries = linear(seeds, pooling.proj_q.weight).expand(graphs, -1, -1)
        ones = seeds.new_ones(graphs, WIDTH, 1)
        rows = Factored(ones[..., :0], seeds[:0], torch.zeros_like(seeds[0]), seeds, ones)
        rows = pooling(rows, _attend(queries, keys, values, batch.is_node)).normalised(pooling.norm_inter)
        rows = block(rows, _attend(*block.projected(rows).chunk(3, -1)))
        for part in rows.split(_CACHED_GRAPHS if seeds.is_cpu else graphs):
            yield block.norm_inter(part.expanded())


def _attend(queries: Tensor, keys: Tensor, values: Tensor, present: Tensor | None = None) -> Tensor:
    """[B, queries, 16] from three arrays [B, rows, 16], of which only the keys that are `present` [B, rows] count."""
    queries, keys, values = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in (queries, keys, values))
    mask = None if present is None else present[:, None, None]
    return nn.functional.scaled_dot_product_attention(queries, keys, values, mask).transpose(1, 2).flatten(2)

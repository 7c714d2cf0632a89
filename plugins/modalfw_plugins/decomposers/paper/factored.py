"""Wide rows kept as products of narrow factors.

The Set Transformer's rows have T = 2,000 features, but each is a sum of the outputs of a few layers that are at most
256 wide. Linear layers and layer norms are exact on the factors, at a fraction of the work.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from modalfw_plugins.decomposers.paper.products import linear


@dataclass(frozen=True)
class Factored:
    """The rows `weights @ basis + offset + seed_scale * seeds`."""

    weights: Tensor  # [..., R]
    basis: Tensor  # [R, T]
    offset: Tensor  # [T]
    seeds: Tensor | None = None  # [K, T] for rows [B, K, T], shared by the graphs
    seed_scale: Tensor | None = None  # [B, K, 1]

    def plus(self, inputs: Tensor, layer: nn.Linear) -> "Factored":
        """These rows plus `layer(inputs)`."""
        return replace(
            self,
            weights=torch.cat([self.weights, inputs], -1),
            basis=torch.cat([self.basis, layer.weight.T]),
            offset=self.offset if layer.bias is None else self.offset + layer.bias,
        )

    def through(self, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """A linear layer on these rows, as plain rows."""
        offset = nn.functional.linear(self.offset, weight, bias)
        return self._seeded(linear(self.weights, linear(weight, self.basis), offset), weight)

    def normalised(self, norm: nn.LayerNorm) -> "Factored":
        """A layer norm on these rows. Their variances come from the Gram matrix of the basis."""
        weights = nn.functional.pad(self.weights, (0, 1), value=1.0)
        basis = _centred(torch.cat([self.basis, self.offset[None]]))
        products = linear(weights, linear(basis, basis))
        seeds, scale, squares = self.seeds, self.seed_scale, torch.zeros(())
        if seeds is not None and scale is not None:
            seeds = _centred(seeds)
            products = torch.addcmul(products, scale, 2 * linear(seeds, basis))
            squares = scale.square() * seeds.square().sum(1, keepdim=True)
        variance = ((products * weights).sum(-1, keepdim=True) + squares).clamp(min=0) / basis.shape[1]
        shrink = (variance + norm.eps).rsqrt()
        rows = Factored(weights * shrink, basis * norm.weight, norm.bias)
        return (
            rows
            if seeds is None or scale is None
            else replace(rows, seeds=seeds * norm.weight, seed_scale=scale * shrink)
        )

    def split(self, graphs: int) -> list["Factored"]:
        """Rows [B, K, T] with seeds, in parts of this many graphs."""
        assert self.seed_scale is not None
        parts = zip(self.weights.split(graphs), self.seed_scale.split(graphs), strict=True)
        return [replace(self, weights=weights, seed_scale=scale) for weights, scale in parts]

    def expanded(self) -> Tensor:
        """[..., T] the rows themselves."""
        return self._seeded(linear(self.weights, self.basis.T, self.offset))

    def _seeded(self, rows: Tensor, weight: Tensor | None = None) -> Tensor:
        if self.seeds is None or self.seed_scale is None:
            return rows
        return torch.addcmul(rows, self.seed_scale, self.seeds if weight is None else linear(self.seeds, weight))


def _centred(rows: Tensor) -> Tensor:
    return rows - rows.mean(1, keepdim=True)

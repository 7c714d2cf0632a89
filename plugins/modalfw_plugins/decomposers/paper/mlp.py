"""The MLP that ends each branch."""

from torch import Tensor, nn

from modalfw_plugins.decomposers.paper.options import WIDTH
from modalfw_plugins.decomposers.paper.products import linear


class Mlp(nn.Module):
    """Widths inputs → 128 → 128 → P, with tanh between. `forward` is the plain form, and the reference."""

    def __init__(self, inputs: int, modes: int) -> None:
        super().__init__()
        self.first, self.middle, self.last = nn.Linear(inputs, WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, modes)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.last(self.middle(self.first(inputs).tanh()).tanh())

    def fast(self, inputs: Tensor) -> Tensor:
        return self.after_first(linear(inputs, self.first.weight, self.first.bias, tanh=True))

    def after_first(self, hidden: Tensor) -> Tensor:
        """The rest, for a caller that has a short cut to the first layer's tanh."""
        return linear(linear(hidden, self.middle.weight, self.middle.bias, tanh=True), self.last.weight, self.last.bias)

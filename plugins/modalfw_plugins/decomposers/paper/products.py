"""Dense layers through oneDNN on the CPU. On AMD processors it is twice as fast as the MKL behind torch's products."""

from typing import Any

import torch
from torch import Tensor, nn


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, *, tanh: bool = False) -> Tensor:
    """`inputs @ weight.T + bias`, and its tanh if asked."""
    if inputs.is_cpu and inputs.dtype == torch.float32 and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return _Linear.apply(inputs.flatten(0, -2), weight, bias, tanh).unflatten(0, inputs.shape[:-1])
    outputs = nn.functional.linear(inputs, weight, bias)
    return outputs.tanh() if tanh else outputs


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None, then: str = "none") -> Tensor:
    """`left @ right.T`. oneDNN is fast only for a `right` that is dense by rows or by columns."""
    right = right if right.T.is_contiguous() else right.contiguous()
    return torch.ops.mkldnn._linear_pointwise(left, right, None if bias is None else bias.contiguous(), then, [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, tanh: bool) -> Tensor:
        outputs = _product(inputs, weight, bias, "tanh" if tanh else "none")
        ctx.save_for_backward(inputs, weight, outputs if tanh else None)
        return outputs

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, outputs = ctx.saved_tensors
        gradient = gradient.contiguous() if outputs is None else torch.ops.aten.tanh_backward(gradient, outputs)
        wanted, for_weight = ctx.needs_input_grad, None
        if wanted[1]:  # the left factor gets copied, so the narrower one goes there
            narrow = gradient.shape[1] <= inputs.shape[1]
            for_weight = _product(gradient.T, inputs.T) if narrow else _product(inputs.T, gradient.T).T
        return (
            _product(gradient, weight.T) if wanted[0] else None,
            for_weight,
            gradient.sum(0) if wanted[2] else None,
            None,
        )

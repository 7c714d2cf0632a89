"""Registering a kernel with torch, and reaching it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from modalfw.ops.buffers import sum_dtype
from modalfw.ops.switch import is_fused

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def has_kernel(*tensors: Tensor) -> bool:
    """Whether a fused kernel is on for these tensors. Float64 on CUDA and torch.func transforms have none."""
    if not is_fused(tensors[0].device.type) or torch._C._are_functorch_transforms_active():
        return False
    return tensors[0].is_cpu or sum_dtype(*tensors) == torch.float32


class Operator:
    """`torch.ops.modalfw.NAME`, with its kernel, its fake kernel and, if `backward` is given, its autograd rule.

    A small batch takes no longer than a trip through torch's dispatcher and back to Python. So a call on ordinary
    tensors, when nothing is tracing, goes straight to the same functions.
    """

    def __init__(
        self,
        name: str,
        schema: str,
        kernel: Callable[..., Any],
        fake: Callable[..., Any],
        remember: Callable[..., None] | None = None,
        backward: Callable[..., Any] | None = None,
    ) -> None:
        qualified = f"modalfw::{name}"
        torch.library.define(qualified, schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides))
        torch.library.impl(qualified, ("cpu", "cuda"), kernel)
        torch.library.register_fake(qualified, fake)
        self.registered = getattr(torch.ops.modalfw, name).default
        self.direct = kernel
        if remember and backward:
            torch.library.register_autograd(qualified, backward, setup_context=remember)

            def forward(ctx: Any, *inputs: Any) -> Any:
                output = kernel(*inputs)
                remember(ctx, inputs, output)
                return output

            methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
            function: Any = type(f"Fused{name.title()}", (torch.autograd.Function,), methods)
            self.direct = function.apply

    def __call__(self, *inputs: Any) -> Any:
        if torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack() or torch._C._is_tracing():
            return self.registered(*inputs)
        for value in inputs:
            if isinstance(value, Tensor) and (type(value) not in _PLAIN_TYPES or value.is_neg()):
                return self.registered(*inputs)
        return self.direct(*inputs)

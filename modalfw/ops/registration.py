"""Registering a kernel with torch, and reaching it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from modalfw.ops.buffers import on_cuda, sum_dtype
from modalfw.ops.switch import is_fused

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def has_kernel(*tensors: Tensor) -> bool:
    """Whether a fused kernel is on for these tensors. Float64 on CUDA and torch.func transforms have none."""
    if not is_fused(tensors[0].device.type) or torch._C._are_functorch_transforms_active():
        return False
    return not on_cuda(tensors[0]) or sum_dtype(*tensors) == torch.float32


def is_eager(*inputs: Any) -> bool:
    """Whether these are ordinary tensors, and nothing is tracing.

    A small batch takes no longer than a trip through torch's dispatcher and back to Python, so such a call skips that.
    """
    if torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack() or torch._C._is_tracing():
        return False
    for value in inputs:
        if isinstance(value, Tensor) and (type(value) not in _PLAIN_TYPES or value.is_neg()):
            return False
    return True


def register(
    name: str,
    schema: str,
    kernel: Callable[..., Any],
    fake: Callable[..., Any],
    remember: Callable[..., None] | None = None,
    backward: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """`torch.ops.modalfw.NAME`, with its kernel, its fake kernel and, if `backward` is given, its autograd rule."""
    qualified = f"modalfw::{name}"
    torch.library.define(qualified, schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides))
    torch.library.impl(qualified, ("cpu", "cuda"), kernel)
    torch.library.register_fake(qualified, fake)
    if backward:
        torch.library.register_autograd(qualified, backward, setup_context=remember)
    return getattr(torch.ops.modalfw, name).default
